"""One tracking period of one UE."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from risenv.arrays import BoolArray, ComplexArray, FloatArray, Observation

Patterns = dict[int, ComplexArray]
"""Coefficients (pilots, elements) that replace the codebook's, by their band's place in `site.bands`."""


@dataclass(frozen=True, eq=False)
class Episode:
    """The steps of one period, or a run of them. A step is a frame in which the UE transmits.

    Attributes:
        id: `<split>/<index>`, as in `test/12`.
        time: Seconds into the period, float64, shape (steps,).
        scheduled: 1 or 0 for each of `site.bands`, float32, shape (steps, bands).
        streams: CSI by stream, float32, shape (steps, *stream.shape); zero where its band is silent.
        position: The truth in metres, float64, shape (steps, 3). None if the episode is unlabelled,
            and NaN in the gaps of a recording.
        los: Line of sight by stream, shape (steps,). Empty where it is unknown or withheld.
        has_pilots: Whether its site has pilots, and so its observations `probed`.
    """

    id: str
    time: FloatArray
    scheduled: FloatArray
    streams: dict[str, FloatArray]
    position: FloatArray | None
    los: dict[str, BoolArray]
    has_pilots: bool = False

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        return f"Episode({self.id!r}, steps={len(self)}, streams={list(self.streams)})"

    def observation(self, step: int, patterns: Patterns | None = None) -> Observation:
        """What a tracker sees at one step, in fresh arrays: a view's `.base` would show the future.

        Its pilots are already measured, so `patterns` change nothing and `probed` is 0.
        """
        obs = {name: csi[step].copy() for name, csi in self.streams.items()}
        obs["time"] = self.time[step : step + 1 or None].astype(np.float32)
        obs["scheduled"] = self.scheduled[step].copy()
        if self.has_pilots:
            obs["probed"] = np.zeros(self.scheduled.shape[1], np.float32)
        return obs

    def observations(self) -> Iterator[Observation]:
        """Every step's observation, in order."""
        return map(self.observation, range(len(self)))

    def unlabelled(self) -> "Episode":
        """The same CSI with no truth."""
        return replace(self, position=None, los={})


def join(blocks: Sequence[Episode]) -> Episode:
    """Consecutive runs of one period's steps as one episode."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    return Episode(
        first.id,
        np.concatenate([block.time for block in blocks]),
        np.concatenate([block.scheduled for block in blocks]),
        {name: np.concatenate([block.streams[name] for block in blocks]) for name in first.streams},
        None if first.position is None else np.concatenate([np.asarray(block.position) for block in blocks]),
        {name: np.concatenate([block.los[name] for block in blocks]) for name in first.los},
        first.has_pilots,
    )
