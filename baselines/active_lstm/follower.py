"""The network for a UE that moves, or whose clock and phase are unknown."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from baselines.active_lstm.aperture import Aperture
from baselines.active_lstm.cell import Cell, Memory
from baselines.active_lstm.channels import MovingChannels, joined
from baselines.active_lstm.options import ActiveLSTMOptions, Setup
from risenv.site import Site

_DEGREE = 3  # of the polynomials that shape a beam
_HALF_BEAM = 1.5  # as a slope
_LEAST_SCALE = 0.005
_TAPS = (0, -2, 2)  # about the strongest, in halves of the delay resolution
_OPENING_WIDTH = 160
_FULL_CELL = 3.0  # the LSTM has no tanh to bound it over a long episode


class State(NamedTuple):
    """After `frame` frames. Every tensor's first axis is the episodes.

    Attributes:
        offset: The estimate in metres, shape (episodes, axes).
        slopes: The estimate as a direction (see `Aperture`), shape (episodes, 2).
        scale: The median that the network expects of the slopes' errors, shape (episodes, 2).
        move: The last change of the slopes, in the units of that frame's beams; shape (episodes, 2).
    """

    frame: int
    offset: Tensor
    slopes: Tensor
    scale: Tensor
    move: Tensor
    memory: Memory


def invariants(pilots: Tensor) -> Tensor:
    """From complex pilots (episodes, pilots, subcarriers) to features that no clock or common phase changes.

    They are the products of the pilots at their strongest delay, and their sizes there and either side of it.
    """
    count = pilots.shape[1]
    taps = torch.fft.ifft(pilots, 2 * pilots.shape[2], norm="ortho")
    with torch.no_grad():
        peak = (taps * taps.conj()).real.sum(1).argmax(1)
    around = (peak[:, None, None] + peak.new_tensor(_TAPS)) % taps.shape[2]
    near = taps.gather(2, around.expand(-1, count, -1))
    powers = (near * near.conj()).real
    total = powers[:, :, :1].sum(1, keepdim=True) + 1e-6
    products = near[:, :, :1] * near[:, None, :, 0].conj()
    sizes = (count * powers / total + 1e-3).sqrt()
    parts = (products.real + products.imag) * (count / 2 / total), sizes - 0.5, total.log() / 2 - 3
    return torch.cat([part.flatten(1) for part in parts], 1)


class Follower(nn.Module):
    """The LSTM moves a direction, and shapes the next beams about it.

    A beam's phase is a polynomial across the rows plus one across the columns. Beams and moves are in units
    of the expected error, so that what is learned for one place and beam width holds for the others.
    """

    focus: Tensor  # the phases that point at the area's centre; (elements,)
    middle: Tensor  # the slopes' mean over the area; (2,)
    spread: Tensor  # and their standard deviation

    def __init__(self, setup: Setup, axes: int, options: ActiveLSTMOptions) -> None:
        super().__init__()
        self.setup, self.active, width = setup, options.patterns == "active", options.width
        features = setup.pilots * (setup.pilots + len(_TAPS)) + 1
        for name, size in {"focus": setup.elements, "middle": 2, "spread": 2}.items():
            self.register_buffer(name, torch.zeros(size))
        self.aperture = Aperture(axes)
        # The first frame's beams are always the same, and what they mean takes layers of its own.
        self.opening = nn.Sequential(
            nn.Linear(features, _OPENING_WIDTH), nn.SiLU(),
            nn.Linear(_OPENING_WIDTH, _OPENING_WIDTH), nn.SiLU(),
            nn.Linear(_OPENING_WIDTH, width),
        )  # fmt: skip
        self.read, self.cell = nn.Linear(features + 6, width), Cell(width)
        self.place, self.place_first = nn.Linear(width, 4), nn.Linear(width, 4)
        self.shape = nn.Linear(width, setup.pilots * 2 * _DEGREE)
        self.first_shapes = nn.Parameter(torch.zeros(setup.pilots * 2 * _DEGREE))
        self.first_phases = nn.Parameter(torch.zeros(setup.pilots, sum(setup.grid)))
        if not self.active:
            self.codebook = nn.Parameter(
                torch.zeros(setup.pilots, setup.elements), options.patterns == "learned"
            )

    @torch.no_grad()
    def calibrate(self, site: Site) -> None:
        pilots, count = site.pilots[self.setup.band], self.setup.pilots
        self.aperture.calibrate(pilots, site.area)
        self.focus.copy_(torch.from_numpy(pilots.focus(site.area.centre)))
        size = torch.tensor(site.area.size[site.area.free_axes]).float()
        slopes = self.aperture.slopes((torch.rand(10_000, len(size)) - 0.5) * size)
        self.middle.copy_(slopes.mean(0))
        self.spread.copy_(slopes.std(0) + _LEAST_SCALE)
        for layer in self.place, self.place_first, self.shape:
            layer.weight *= 0.1
            layer.bias.zero_()
        # The first beams tile the area along its wider side. Later ones start in a ring about the estimate.
        first, wider = self.first_shapes.view(count, 2, _DEGREE), int(self.spread.argmax())
        first[:, wider, 0] = 1.8 * ((2 * torch.arange(count) + 1) / count - 1)
        first[:, wider, 1], first[:, 1 - wider, 1] = 1.2 / count, 0.9 * (-1) ** torch.arange(count)
        angles = 2 * math.pi * torch.arange(count) / count
        self.shape.bias.view(count, 2, _DEGREE)[:, :, 0] = 0.8 * torch.stack([angles.cos(), angles.sin()], 1)
        if not self.active:
            start = joined(self.focus, self._sides(self.start(1)))[0]
            self.codebook.copy_(
                start if self.codebook.requires_grad else 2 * math.pi * torch.rand_like(start)
            )

    def start(self, episodes: int) -> State:
        slopes, scale = self.middle.expand(episodes, -1), self.spread.expand(episodes, -1)
        return State(0, self.aperture.offsets(slopes), slopes, scale, 0 * slopes, self.cell.start(episodes))

    def phases(self, state: State) -> Tensor:
        """In radians, shape (episodes, pilots, elements)."""
        return joined(self.focus, self._sides(state)) if self.active else self.codebook[None].clone()

    def _sides(self, state: State) -> list[Tensor]:
        """The phases that each row and each column adds to `focus`; (episodes, pilots, rows or columns)."""
        # A gradient round the loop from memory to beams to memory explodes over a long run.
        shapes = self.shape(state.memory.summary.detach()) if state.frame else self.first_shapes[None]
        shapes = (
            shapes.view(len(shapes), -1, 2, _DEGREE) * (state.scale.detach() + _HALF_BEAM)[:, None, :, None]
        )
        tilts = self.aperture.slopes(0 * state.offset[0].detach()) - state.slopes.detach()
        sides = []
        for axis, free in enumerate(self.first_phases.split(self.setup.grid, 1)):
            x = torch.linspace(-1, 1, free.shape[1], device=free.device)
            basis = torch.stack([x, x * x, x * (x * x - 0.6) / 2])
            side = torch.addcmul(shapes[:, :, axis] @ basis, tilts[:, None, axis, None], x)
            sides.append(side if state.frame else side + free)
        return sides

    def forward(self, state: State, pilots: Tensor) -> State:
        """Take in complex pilots (episodes, pilots, subcarriers)."""
        # Each frame learns to mend the estimate that it was given: gradients pass through the memory alone.
        slopes, unit = state.slopes.detach(), state.scale.detach() + _HALF_BEAM
        memory = state.memory._replace(cell=state.memory.cell.clamp(-_FULL_CELL, _FULL_CELL))
        if state.frame and self.active:
            known = (
                (slopes - self.middle) / self.spread,
                state.scale.detach().log() / 2 + 1,
                (3 * state.move).tanh(),
            )
            memory = self.cell(self.read(torch.cat([invariants(pilots), *known], 1)), memory)
            move, doubt = self.place(memory.summary).chunk(2, 1)
        else:
            slopes, unit = self.middle, self.spread + _HALF_BEAM
            memory = self.cell(self.opening(invariants(pilots)), memory)
            move, doubt = self.place_first(memory.summary).chunk(2, 1)
        slopes = (slopes + unit * move).clamp(-self.aperture.steepest, self.aperture.steepest)
        scale = _LEAST_SCALE + self.spread * (2 * doubt - 2).sigmoid()
        return State(state.frame + 1, self.aperture.offsets(slopes), slopes, scale, move.detach(), memory)

    def _play(self, channels: MovingChannels, episodes: Tensor, frames: Tensor) -> list[State]:
        """The states after the `frames` (steps, episodes) of some episodes."""
        states = [self.start(len(episodes))]
        for frame in frames:
            measure = channels[episodes, frame].measure
            heard = measure(self.focus, self._sides(states[-1])) if self.active else measure(self.codebook)
            states.append(self(states[-1], heard))
        return states[1:]

    def error(self, channels: MovingChannels) -> Tensor:
        """The mean error in metres over whole episodes."""
        episodes, frames = (
            torch.arange(count, device=self.focus.device) for count in channels.truth.shape[:2]
        )
        states = self._play(channels, episodes, frames[:, None].expand(-1, len(episodes)))
        return (torch.stack([state.offset for state in states], 1) - channels.truth).norm(dim=2).mean()

    def loss(self, channels: MovingChannels, episodes: Tensor, steps: int) -> Tensor:
        """On runs of frames that start anywhere in the episodes, and go forward or backward in time."""
        length, device = channels.truth.shape[1], episodes.device
        frames = torch.randint(length - steps + 1, episodes.shape, device=device)
        frames = frames + torch.arange(steps, device=device)[:, None]
        frames = frames.where(torch.rand(len(episodes), device=device) < 0.5, length - 1 - frames)
        states, truth = self._play(channels, episodes, frames), channels.truth[episodes, frames]
        offsets, slopes, scale = (
            torch.stack([getattr(state, name) for state in states]) for name in ("offset", "slopes", "scale")
        )
        # A heavy-tailed likelihood teaches fine and coarse frames alike, and the distance is what is scored.
        surprise = ((slopes - self.aperture.slopes(truth)).abs() / scale).log1p() * 2 + scale.log()
        return surprise.mean() + (offsets - truth).norm(dim=2).mean().log()
