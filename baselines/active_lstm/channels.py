"""The training episodes' per-element channels, reduced to fit in memory, and the pilots that they give.

Channels and pilots are in units of the noise's standard deviation. Pilots are those that the hardware's
rounded phases give, and their gradient is that of unrounded ones. A radio's own distortion is left out.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from risenv.arrays import ComplexArray, as_complex
from risenv.episodes.episode import Episode
from risenv.site import Pilots
from trackers.frames import Axes

MOST_BYTES = 3 * 2**30
"""Episodes past this much memory are not read."""

RANK = 4
"""Of a moving UE's channel over elements and subcarriers: a path adds one, and the weakest are dropped."""

Some = TypeVar("Some", bound="Channels")


def holds_still(episode: Episode) -> bool:
    """Whether an episode's channel is on one subcarrier, and the same in every frame."""
    return all(csi.shape[-2] == 1 and np.allclose(csi, csi[0], atol=0) for csi in episode.streams.values())


def _link(episode: Episode, *, direct: bool) -> ComplexArray:
    """Shape (steps, elements, subcarriers). A direct link has one element, and a missing one is zero."""
    found = (csi for name, csi in episode.streams.items() if name.endswith("_direct") == direct)
    return next((as_complex(csi)[:, 0, 0] for csi in found), np.zeros((1, 1, 1), np.complex64))


def phasors(phases: Tensor) -> Tensor:
    return torch.complex(phases.cos(), phases.sin())


@dataclass(frozen=True)
class Channels:
    """Tensors whose first axis is the episodes. `truth` holds offsets in metres."""

    pilots: Pilots
    truth: Tensor

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self: Some, index: slice | Tensor | tuple[Tensor, Tensor]) -> Some:
        return self._map(lambda tensor: tensor[index])

    def to(self: Some, device: torch.device) -> Some:
        return self._map(lambda tensor: tensor.to(device))

    def _map(self: Some, change: Callable[[Tensor], Tensor]) -> Some:
        tensors = {name: change(value) for name, value in vars(self).items() if isinstance(value, Tensor)}
        return replace(self, **tensors)  # type: ignore[arg-type]

    def _coefficients(self, phases: Tensor) -> Tensor:
        return torch.from_numpy(self.pilots.coefficients(phases.detach().cpu().numpy())).to(phases.device)


@dataclass(frozen=True)
class StillChannels(Channels):
    """Channels that hold for the episode, on one subcarrier. The second axis is real and imaginary parts.

    Attributes:
        direct: Shape (episodes, 2).
        elements: Shape (episodes, 2, elements).
    """

    direct: Tensor
    elements: Tensor

    @classmethod
    def read(cls, episodes: Sequence[Episode], pilots: Pilots, axes: Axes) -> "StillChannels":
        count = min(len(episodes), MOST_BYTES // (16 * pilots.shape[1]))
        truth, direct = np.empty((count, 3)), np.empty(count, np.complex64)
        elements = np.empty((count, pilots.shape[1]), np.complex64)
        for index, episode in enumerate(episodes[:count]):
            truth[index] = np.asarray(episode.position)[0]
            direct[index] = _link(episode, direct=True)[0, 0, 0]
            elements[index] = _link(episode, direct=False)[0, :, 0]
        unit = math.sqrt(pilots.noise)
        return cls(
            pilots,
            torch.from_numpy(axes.offsets(truth)).float(),
            torch.view_as_real(torch.from_numpy(direct)) / unit,
            torch.view_as_real(torch.from_numpy(elements)).mT.contiguous().div_(unit),
        )

    def measure(self, patterns: Tensor) -> Tensor:
        """From unit coefficients (episodes, pilots, 2, elements) to noisy pilots (episodes, pilots, 2)."""
        if self.pilots.phase_bits or self.pilots.min_amplitude < 1:
            rounded = self._coefficients(torch.atan2(patterns[:, :, 1], patterns[:, :, 0]))
            patterns = torch.view_as_real(rounded).mT + (patterns - patterns.detach())
        (real, imag), (h_real, h_imag) = patterns.unbind(2), self.elements[:, None].unbind(2)
        parts = (
            torch.addcmul(real * h_real, imag, h_imag, value=-1),
            torch.addcmul(real * h_imag, imag, h_real),
        )
        heard = self.direct[:, None] + torch.stack([part.sum(2) for part in parts], 2)
        return heard + math.sqrt(0.5) * torch.randn_like(heard)


@dataclass(frozen=True)
class MovingChannels(Channels):
    """Each frame's channel as `elements.mT @ spectra`. The second axis of every tensor is the frames.

    Attributes:
        elements: Complex, shape (episodes, frames, RANK, elements).
        spectra: Complex, shape (episodes, frames, RANK, subcarriers).
    """

    elements: Tensor
    spectra: Tensor

    @classmethod
    def read(cls, episodes: Sequence[Episode], pilots: Pilots, axes: Axes) -> "MovingChannels":
        frames, size, subcarriers = _link(episodes[0], direct=False).shape
        rank = min(RANK, size, subcarriers)
        count = min(len(episodes), max(2, MOST_BYTES // (8 * frames * rank * (size + subcarriers))))
        truth = torch.empty(count, frames, axes.count)
        elements = torch.empty(count, frames, rank, size, dtype=torch.complex64)
        spectra = torch.empty(count, frames, rank, subcarriers, dtype=torch.complex64)
        for index, episode in enumerate(episodes[:count]):
            # Episodes differ in length where the UE skips frames. Going back along a track fills a short one.
            steps = np.pad(np.arange(len(episode)), (0, frames), "reflect")[:frames]
            left, sizes, right = torch.svd_lowrank(torch.from_numpy(_link(episode, direct=False)), rank, 1)
            elements[index] = left.mT[steps]
            spectra[index] = (right.mH * sizes[..., None])[steps] / math.sqrt(pilots.noise)
            truth[index] = torch.from_numpy(axes.offsets(np.asarray(episode.position)[steps]))
        return cls(pilots, truth, elements, spectra)

    def measure(self, phases: Tensor, sides: Sequence[Tensor] = ()) -> Tensor:
        """The noisy pilots (episodes, pilots, subcarriers) of channels that are cut to one frame.

        Args:
            phases: Shape (pilots, elements), or (elements,) if there are `sides`.
            sides: What each row adds to them, shape (episodes, pilots, rows), and what each column adds.
        """
        weights = (
            self._coefficients(joined(phases.detach(), [side.detach() for side in sides])) @ self.elements.mT
        )
        if torch.is_grad_enabled():
            unrounded = self._separable(phases, *sides) if sides else phasors(phases) @ self.elements.mT
            weights = weights + (unrounded - unrounded.detach())
        heard = weights @ self.spectra
        return heard + torch.randn_like(heard)

    def _separable(self, phases: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """The sum over a row, and then over the rows, which needs no phasor for each pilot and element."""
        by_row = phasors(columns) @ (self.elements * phasors(phases)).view(len(self), -1, columns.shape[2]).mT
        return (by_row.unflatten(2, (-1, rows.shape[2])) * phasors(rows)[:, :, None]).sum(3)


def joined(phases: Tensor, sides: Sequence[Tensor]) -> Tensor:
    """Phases (elements,) plus any of the rows (..., rows) and the columns (..., columns)."""
    if not sides:
        return phases
    rows, columns = sides
    return (rows[..., None] + phases.view(rows.shape[-1], -1)).add_(columns[..., None, :]).flatten(-2)
