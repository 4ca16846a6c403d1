"""Labelled steps for trackers that place each frame by itself, and the axes along which they place it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from risenv.arrays import BoolArray, FloatArray, IntArray, Observation, as_complex
from risenv.episodes.episode import Episode
from risenv.errors import RisenvError, Unsupported
from risenv.site import Area, Site
from trackers.layout import SAME_PLACE, Layout, StreamLayout

Streams = dict[str, Tensor]
"""Complex CSI by stream, shape (steps, antennas · ports · elements, subcarriers)."""

Step = tuple[Episode, int]

_BLOCK_BYTES = 2**22
_MOST_EPOCHS = 30  # past this a small set is only memorised


class Axes:
    """The axes along which the area is not flat. An offset is from its centre along them, in metres."""

    def __init__(self, layout: Layout) -> None:
        low, high = np.array(layout.low), np.array(layout.high)
        self._layout, self.free = layout, np.flatnonzero(high - low > SAME_PLACE)
        if not len(self.free):
            raise Unsupported("The area is a single point, so there is nothing to learn.")
        self.count = len(self.free)
        self.radius = float((high - low).max() / 2)
        self.centre = (low + high)[self.free] / 2

    def offsets(self, position: FloatArray) -> FloatArray:
        """From positions (..., 3) to offsets (..., axes)."""
        return position[..., self.free] - self.centre

    def on(self, site: Site) -> "Placement":
        """For tracking on a site. Refuses one that the layout's weights cannot serve."""
        return Placement(self.free, self.centre + self._layout.require(site)[self.free], site.area)


@dataclass(frozen=True, eq=False)
class Placement:
    """Where the offsets along the `free` axes are measured from, in the coordinates of one site."""

    free: IntArray
    centre: FloatArray
    area: Area

    def position(self, offsets: FloatArray) -> FloatArray:
        """From offsets (..., axes) to positions (..., 3) in the area, which sets any flat axis."""
        position = np.broadcast_to(self.area.centre, (*offsets.shape[:-1], 3)).copy()
        position[..., self.free] = offsets + self.centre
        return np.minimum(np.maximum(position, self.area.low), self.area.high)

    def covariance(self, along_free: FloatArray) -> FloatArray:
        """From (axes, axes) to (3, 3), with no variance along a flat axis."""
        covariance = np.zeros((3, 3))
        covariance[np.ix_(self.free, self.free)] = along_free
        return covariance


def array_shape(stream: StreamLayout) -> tuple[int, ...]:
    """The middle axis of `Streams`, unfolded: (antennas, ports, rows, columns). A DMA's strips are rows.

    Pilots stand in for columns, and a planar receiver's ports for the surface that a direct stream lacks.
    """
    antennas, ports, elements = stream.shape[:3]
    if stream.kind == "pilots":
        return antennas, 1, ports, elements
    if stream.kind == "direct" and stream.port_grid:
        return antennas, 1, *stream.port_grid
    rows, columns = stream.grid
    return antennas, ports * elements // (rows * columns), rows, columns


def _matrices(csi: FloatArray) -> Tensor:
    return torch.from_numpy(as_complex(csi).reshape(len(csi), -1, csi.shape[-2]))


def streams_of(csi: Mapping[str, FloatArray]) -> Streams:
    """From an episode's `streams`."""
    return {name: _matrices(np.require(steps, np.float32, "W")) for name, steps in csi.items()}


def streams_at(obs: Observation, names: Iterable[str]) -> Streams:
    return streams_of({name: obs[name][None] for name in names})


def sounded(streams: Streams, names: Iterable[str]) -> BoolArray:
    """The steps in which any of the named streams is not silent."""
    return np.any([streams[name].flatten(1).numpy().any(1) for name in names], axis=0)


def labelled_steps(episodes: Iterable[Episode]) -> list[Step]:
    """The steps whose truth is known: a recording's may have gaps."""
    return [
        (episode, step)
        for episode in episodes
        for step in np.flatnonzero(np.isfinite(np.asarray(episode.position, float)).all(-1)).tolist()
    ]


@dataclass(frozen=True)
class Frames:
    """Labelled steps. `truth` holds offsets, float32, shape (steps, axes)."""

    streams: Streams
    truth: Tensor

    @classmethod
    def of(cls, steps: Sequence[Step], axes: Axes) -> "Frames":
        """A copy of one or more steps."""
        streams = {
            name: _matrices(np.stack([episode.streams[name][step] for episode, step in steps]))
            for name in steps[0][0].streams
        }
        positions = np.array([np.asarray(episode.position)[step] for episode, step in steps])
        return cls(streams, torch.from_numpy(axes.offsets(positions)).float())

    @classmethod
    @torch.no_grad()
    def reduced(
        cls,
        episodes: Sequence[Episode],
        axes: Axes,
        reduce: Callable[[Streams], Streams] = dict,
        every: int = 1,
    ) -> "Frames":
        """What `reduce` makes of one labelled step in `every`, with only a few episodes in memory."""
        blocks, seen, count = [], 0, max(1, _BLOCK_BYTES // survey(episodes)[1])
        for part in parts(episodes, _BLOCK_BYTES):
            steps = labelled_steps(part)
            chosen, seen = steps[-seen % every :: every], seen + len(steps)
            for start in range(0, len(chosen), count):
                frames = cls.of(chosen[start : start + count], axes)
                blocks.append(cls(reduce(frames.streams), frames.truth))
        return cls.joined(blocks)

    @classmethod
    def joined(cls, blocks: Sequence["Frames"]) -> "Frames":
        if not blocks:
            raise RisenvError("No step of these episodes has a known position.")
        streams = {name: torch.cat([block.streams[name] for block in blocks]) for name in blocks[0].streams}
        return cls(streams, torch.cat([block.truth for block in blocks]))

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: Tensor) -> "Frames":
        rows = rows.to(self.truth.device)
        streams = {name: csi.index_select(0, rows) for name, csi in self.streams.items()}
        return Frames(streams, self.truth.index_select(0, rows))

    def to(self, device: torch.device) -> "Frames":
        return Frames({name: csi.to(device) for name, csi in self.streams.items()}, self.truth.to(device))


def survey(episodes: Sequence[Episode]) -> tuple[float, int]:
    """The mean steps of an episode, from the first few, and the bytes of a step."""
    if not len(episodes):
        raise RisenvError("There are no labelled episodes to learn from.")
    first = list(episodes[:8])
    size = sum(csi[0].nbytes for csi in first[0].streams.values())
    return float(np.mean([len(episode) for episode in first])), size


def passes(episodes: Sequence[Episode], frames: int) -> int:
    """How many epochs show a network about that many frames."""
    return int(np.clip(round(frames / (survey(episodes)[0] * len(episodes))), 1, _MOST_EPOCHS))


def parts(episodes: Sequence[Episode], size: int) -> list[Sequence[Episode]]:
    """Slices of about `size` bytes each, still lazy."""
    count = min(len(episodes), math.ceil(len(episodes) * math.prod(survey(episodes)) / size))
    edges = np.linspace(0, len(episodes), count + 1).astype(int).tolist()
    return [episodes[start:stop] for start, stop in pairwise(edges)]


def head(episodes: Sequence[Episode], steps: int) -> Sequence[Episode]:
    """The first episodes, with about that many steps."""
    return episodes[: math.ceil(steps / survey(episodes)[0])]


def sample(episodes: Sequence[Episode], axes: Axes, size: int) -> Frames:
    """About `size` bytes of frames, a few from each of up to 500 episodes."""
    some = episodes[:: math.ceil(len(episodes) / 500) or 1]
    return Frames.reduced(some, axes, every=math.ceil(len(some) * math.prod(survey(some)) / size))


@dataclass(frozen=True)
class Runs:
    """The labelled steps of several episodes, end to end, with what a first stage made of each.

    Attributes:
        elapsed: Seconds since the step before, and NaN at an episode's first; shape (steps,).
        outputs: By name, each of shape (steps, ...).
        truth: Offsets, shape (steps, axes).
    """

    elapsed: FloatArray
    outputs: dict[str, Tensor]
    truth: FloatArray

    @classmethod
    def of(cls, episodes: Sequence[Episode], axes: Axes, stage: Callable[[Streams], Streams]) -> "Runs":
        elapsed, blocks = [], []
        for episode in episodes:
            if steps := [step for _, step in labelled_steps([episode])]:
                elapsed.append(np.diff(episode.time[steps], prepend=np.nan))
                blocks.append(Frames.reduced([episode], axes, stage))
        frames = Frames.joined(blocks)
        return cls(np.concatenate(elapsed), frames.streams, frames.truth.double().numpy())
