"""What episodes stand on, so that none that was learned from is scored.

A source whose splits can be divided anew has a method `held(split, count)`. For the first `count` episodes of
a split it gives, by *ground*, ranges [start, stop) of shape (ranges, 2). A ground names a numbered set of
things, such as one recording's periods or one scene's points, and does not depend on the splits. The most
exact ground comes first, and only the first that two sources share counts.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from risenv.arrays import IntArray
from risenv.episodes.sources import Source
from risenv.episodes.splits import episode_number

SIMULATED = "simulator"
"""The ground of an endless simulator: its episodes' numbers."""
MOST_RANGES = 512
"""A record keeps a sample of any more."""

Held = dict[str, list[tuple[int, int]]]


def held(source: Source | None, counts: Mapping[str, int]) -> dict[str, IntArray]:
    """What the first episodes of some splits stand on, in rising order. None stands for any simulator."""
    parts = defaultdict(list)
    for split, count in counts.items():
        if count:
            first = episode_number(split, 0)
            own = source.held(split, count) if source is not None and hasattr(source, "held") else None
            for ground, ranges in (own or {SIMULATED: [(first, first + count)]}).items():
                parts[ground].append(np.reshape(np.asarray(ranges, np.int64), (-1, 2)))
    return {ground: _joined(np.concatenate(ranges)) for ground, ranges in parts.items()}


def for_record(grounds: Mapping[str, IntArray]) -> Held:
    sampled = {
        ground: ranges[:: max(1, -(-len(ranges) // MOST_RANGES))] for ground, ranges in grounds.items()
    }
    return {ground: [(start, stop) for start, stop in ranges.tolist()] for ground, ranges in sampled.items()}


def overlap(learned: Mapping[str, ArrayLike], tested: Mapping[str, IntArray]) -> bool:
    """Whether anything that was learned from is among what `held` gave for a test."""
    ground = next((ground for ground in learned if ground in tested), None)
    if ground is None:
        return False
    (starts, stops), test = np.reshape(learned[ground], (-1, 2)).T, tested[ground]
    return bool((np.searchsorted(test[:, 0], stops) > np.searchsorted(test[:, 1], starts, "right")).any())


def _joined(ranges: IntArray) -> IntArray:
    """The same numbers as the fewest ranges."""
    if not len(ranges := ranges[ranges[:, 0] < ranges[:, 1]]):
        return ranges
    starts, stops = np.sort(ranges, axis=0).T
    gaps = starts[1:] > stops[:-1]
    return np.column_stack([starts[np.r_[True, gaps]], stops[np.r_[gaps, True]]])
