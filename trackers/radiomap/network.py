"""From beam powers to where the UE may be: a mixture, since distant places can look alike."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from trackers.filtering import MotionFilter
from trackers.frames import Axes, Streams
from trackers.layout import Layout
from trackers.radiomap.beams import Beams
from trackers.radiomap.patterns import Patterns
from trackers.training import ExactLinear

SHAPE_GAIN = 3.0  # sharpness spans more octaves than the other outputs
LOG_SHARPNESS = (-5.0, 12.0)

_DEGREES_OF_FREEDOM = 8


class Mixture(NamedTuple):
    """As `Fixes`, in tensors."""

    log_weight: Tensor
    mean: Tensor
    root: Tensor

    def surprise(self, truth: Tensor) -> Tensor:
        """The mean negative log-likelihood, less a constant. Student's t, so that no frame swamps a batch."""
        distance = (self.root * (truth[:, None] - self.mean)[..., None]).sum(-2).square().sum(-1)
        tail = (_DEGREES_OF_FREEDOM + truth.shape[-1]) / 2 * torch.log1p(distance / _DEGREES_OF_FREEDOM)
        return -(self.log_weight + self.root.diagonal(0, -2, -1).log().sum(-1) - tail).logsumexp(-1).mean()

    def centre(self) -> Tensor:
        return (self.log_weight.exp()[..., None] * self.mean).sum(1)


class Locator(nn.Module):
    """Places single frames."""

    def __init__(
        self, layout: Layout, axes: Axes, modes: int, beams: int, width: int, layers: int, components: int
    ) -> None:
        super().__init__()
        self.names, self.axes, self.radius = list(layout.streams), axes.count, axes.radius
        self.sharpness = 10 / axes.radius  # of an untrained component, per metre
        self.banks = nn.ModuleList(Beams(stream, modes, beams) for stream in layout.streams.values())
        self.entry = nn.Linear(beams * len(self.names), width)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))
        self.exit = ExactLinear(width, components * (1 + axes.count + axes.count**2))
        self.exit.weight.data *= 0.1

    def by_stream(self) -> list[tuple[str, Beams]]:
        return [
            (name, bank) for name, bank in zip(self.names, self.banks, strict=True) if isinstance(bank, Beams)
        ]

    def compress(self, streams: Streams) -> Streams:
        """The part that is fixed once calibrated, so that training can keep its small result."""
        return {name: bank.compression(streams[name]) for name, bank in self.by_stream()}

    def forward(self, modes: Streams) -> Mixture:
        # A stream whose band is silent is all zeros, and should say nothing.
        features = [bank(modes[name]) * (modes[name][:, :1] != 0) for name, bank in self.by_stream()]
        hidden = self.entry(torch.cat(features, 1)).float()
        for layer in self.layers:
            hidden = hidden + layer(nn.functional.silu(hidden))
        outputs = self.exit(nn.functional.silu(hidden)).unflatten(1, (-1, 1 + self.axes + self.axes**2))
        logit, mean, shape = outputs.split([1, self.axes, self.axes**2], -1)
        shape = SHAPE_GAIN * shape.unflatten(-1, (self.axes, self.axes))
        sharpness = shape.diagonal(0, -2, -1).clamp(*LOG_SHARPNESS).exp() * self.sharpness
        root = sharpness[..., None, :] * (shape.tril(-1) + torch.eye(self.axes, device=shape.device))
        return Mixture(logit[..., 0].log_softmax(-1), self.radius * mean, root)

    def locate(self, streams: Streams) -> dict[str, Tensor]:
        """From CSI to the parts of a `Mixture`, by name."""
        return self(self.compress(streams))._asdict()


class Stages(nn.Module):
    def __init__(self, layout: Layout, **sizes: int) -> None:
        super().__init__()
        self.axes = Axes(layout)
        self.locator = Locator(layout, self.axes, **sizes)
        self.motion = MotionFilter(self.axes.count, self.axes.radius, order=3, manoeuvres=3)
        streams = layout.streams.items()
        self.by_stream = {name: Patterns(each.shape[2]) for name, each in streams if each.kind == "pilots"}
        self.patterns = nn.ModuleList(self.by_stream.values())
