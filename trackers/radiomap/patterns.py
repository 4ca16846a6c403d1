"""Learning a DMA's patterns: its pilots as a differentiable function of them and the channel."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np
import torch
from torch import Tensor, nn

from risenv.episodes.episode import Episode
from risenv.site import Site
from trackers.frames import Streams, streams_of
from trackers.radiomap.beams import leading_modes, power_of
from trackers.training.precision import seeded

_NEGLIGIBLE = 0.01  # of the noise: a mode of the channel that is weaker is left out
_START_UPDATES = 300


def can_learn_patterns(site: Site) -> bool:
    """Whether all that the site gives is DMAs' pilots. A RIS's channel has too many modes to hold."""
    return all(each.kind == "pilots" and site.pilots[each.band].waveguide for each in site.streams.values())


class Patterns(nn.Module):
    """One band's phases, the same in every frame. There are none where the codebook is used.

    Attributes:
        angles: The phases are π/2 times their sines, so a step never leaves the elements' range. Flat.
    """

    def __init__(self, pilots: int) -> None:
        super().__init__()
        self.pilots, self.angles = pilots, nn.Parameter(torch.zeros(0))

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        self.angles.data = self.angles.new_zeros(state[f"{prefix}angles"].shape)
        super()._load_from_state_dict(state, prefix, *rest)

    def forward(self) -> Tensor:
        """In radians, shape (pilots, elements)."""
        return math.pi / 2 * self.angles.sin().view(self.pilots, -1)


class Measurement(nn.Module):
    """One stream's pilots under its band's `Patterns`, from the channel's strongest modes.

    Args:
        sample: Frames of the noise-free channel, shape (frames, antennas · elements, subcarriers).

    Attributes:
        spatial: Orthonormal modes, complex, shape (elements, modes). `spectral` has the subcarriers'.
    """

    spatial: Tensor
    spectral: Tensor
    guide: Tensor

    def __init__(self, site: Site, name: str, patterns: Patterns, sample: Tensor) -> None:
        super().__init__()
        self.patterns, self._pilots = patterns, site.pilots[site.streams[name].band]
        assert self._pilots.waveguide
        self._waveguide, self._strips = self._pilots.waveguide, site.streams[name].shape[1]
        self._evm = 0.0 if site.tolerances.evm_db is None else 10 ** (site.tolerances.evm_db / 10)
        guide = self._waveguide.amplitude * np.exp(1j * self._waveguide.phase)
        self.register_buffer("guide", torch.tensor(guide, dtype=torch.complex64), persistent=False)

        frames = sample.reshape(-1, len(guide), sample.shape[-1])
        self._floor = max(self._pilots.noise, 1e-5 * power_of(frames).mean().item(), 1e-20)
        for basis in "spectral", "spatial":
            modes = leading_modes(frames.flatten(0, 1), min(frames.shape[-1], 512))
            frames = frames @ modes
            count = max(int((power_of(frames).sum(1).mean(0) > _NEGLIGIBLE * self._floor).sum()), 1)
            self.register_buffer(basis, modes[:, :count].contiguous(), persistent=False)
            frames = frames[..., :count].mT
        self._start(frames[..., 0])

    def compress(self, csi: Tensor) -> Tensor:
        """From the channel to its modes, shape (frames, antennas, spectral modes, spatial modes)."""
        by_delay = csi.view(len(csi), -1, len(self.spatial), len(self.spectral)) @ self.spectral
        return by_delay.mT.contiguous() @ self.spatial

    def forward(self, modes: Tensor) -> Tensor:
        """Pilots with fresh noise, shape (frames, antennas · strips · pilots, subcarriers)."""
        matrix, variance = self._operator()
        clean = (modes @ matrix).mT @ self.spectral.mH
        variance = variance[:, None]
        if self._evm:
            variance = variance + self._evm * power_of(clean).mean((1, 2, 3), keepdim=True)
        sent = modes.flatten(1)[:, :1, None, None] != 0  # a silent frame has no noise either
        return (clean + torch.randn_like(clean) * ((variance + 1e-30).sqrt() * sent)).flatten(1, 2)

    def _operator(self) -> tuple[Tensor, Tensor]:
        """From spatial modes to each strip's pilots (modes, strips · pilots), and their noise variances."""
        by_strip = self._coefficients().view(self.patterns.pilots, self._strips, -1)
        matrix = torch.einsum("tse,sem->mst", by_strip, self.spatial.conj().unflatten(0, by_strip.shape[1:]))
        gains = power_of(by_strip).sum(-1).T + self._waveguide.chain_noise
        return matrix.flatten(1), self._pilots.noise * gains.flatten()

    def _coefficients(self) -> Tensor:
        """The site's own, with the slope that they would have if phases were not quantised."""
        phases = self.patterns()
        smooth = torch.complex(phases.cos(), -1 - phases.sin()) / 2 * self.guide
        if (limit := self._waveguide.power_limit) is not None:
            smooth = smooth * (limit / power_of(smooth).sum(1, keepdim=True).clamp_min(limit)).sqrt()
        exact = torch.from_numpy(self._pilots.coefficients(phases.numpy(force=True))).to(smooth.device)
        return exact + smooth - smooth.detach()

    def _start(self, modes: Tensor) -> None:
        """Begin with the patterns that tell most about a Gaussian channel like `modes` (frames, modes)."""
        covariance, angles = modes.mH @ modes / len(modes), self.patterns.angles
        angles.data = 0.5 * torch.randn(math.prod(self._pilots.shape))
        optimiser = torch.optim.Adam([angles], 0.1)
        for _ in range(_START_UPDATES):
            matrix, variance = self._operator()
            white = matrix * (variance + 0.01 * self._floor).rsqrt()
            information = torch.linalg.slogdet(torch.eye(len(variance)) + white.mH @ covariance @ white)[1]
            optimiser.zero_grad()
            (-information).backward()
            optimiser.step()


class Measurements(nn.Module):
    """A `Measurement` for each stream of a site. A channel's stream has `dma` for `pilots` in its name."""

    def __init__(self, site: Site, patterns: dict[str, Patterns], sample: Streams) -> None:
        super().__init__()
        self.site, self.channel_of = site, {name: name.removesuffix("pilots") + "dma" for name in patterns}
        self.by_stream = {
            name: Measurement(site, name, each, sample[self.channel_of[name]])
            for name, each in patterns.items()
        }
        self.streams = nn.ModuleList(self.by_stream.values())

    def compress(self, channels: Streams) -> Streams:
        return {name: each.compress(channels[self.channel_of[name]]) for name, each in self.by_stream.items()}

    def forward(self, modes: Streams) -> Streams:
        return {name: each(modes[name]) for name, each in self.by_stream.items()}


@dataclass(frozen=True)
class Probed(Sequence[Episode]):
    """The episodes of noise-free channels as they are heard under the patterns of the moment."""

    measurements: Measurements
    channels: Sequence[Episode]

    def __len__(self) -> int:
        return len(self.channels)

    @overload
    def __getitem__(self, index: int) -> Episode: ...

    @overload
    def __getitem__(self, index: slice) -> "Probed": ...

    @torch.no_grad()
    def __getitem__(self, index: int | slice) -> "Episode | Probed":
        if isinstance(index, slice):
            return replace(self, channels=self.channels[index])
        episode, site = self.channels[index], self.measurements.site
        with seeded(zlib.crc32(episode.id.encode())):
            heard = self.measurements(self.measurements.compress(streams_of(episode.streams)))
        streams = {
            name: torch.view_as_real(csi).numpy().reshape(-1, *site.streams[name].shape)
            for name, csi in heard.items()
        }
        return replace(episode, streams=streams)
