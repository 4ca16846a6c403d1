"""What a recording's episodes stand on, whatever the splits, for the harness's check against leaks."""

import numpy as np

from risenv.arrays import IntArray
from risenv.episodes.recording.reader import Contents
from risenv.episodes.splits import SPLITS, episode_number

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def held(stored: Contents, chosen: IntArray) -> dict[str, IntArray]:
    """By ground, ranges of shape (ranges, 2).

    Args:
        stored: The file as it is, without overrides.
        chosen: The episodes' places in it.
    """
    numbers = {f"recording:{stored.digest[:16]}": chosen}
    if stored.header.origin is not None and "recording" not in stored.header.origin:
        simulated = np.empty(len(stored.split), np.int64)
        for code, split in enumerate(SPLITS):
            inside = stored.split == code
            simulated[inside] = episode_number(split, 0) + np.arange(inside.sum())
        numbers["simulator"] = simulated[chosen]
    numbers["steps"] = _marks(stored, chosen)
    return {ground: np.column_stack([each, each + 1]) for ground, each in numbers.items()}


def _marks(stored: Contents, chosen: IntArray) -> IntArray:
    """A hash of each step's CSI and truth, by which it is known in a file that was written again."""
    lengths = np.diff(stored.first_step, append=len(stored.time))
    steps = np.flatnonzero(np.repeat(np.isin(np.arange(len(lengths)), chosen), lengths))
    marks = np.zeros(len(steps), np.uint64)
    for name, stream in stored.site.streams.items():
        rows = stored.rows[steps, stored.site.bands.index(stream.band)]
        marks = (marks + np.append(stored.soundings[name].checksums, np.uint32(0))[rows]) * _MIXER
    for axis in np.nan_to_num(stored.position[steps]).view(np.uint64).T:
        marks = (marks ^ (marks >> np.uint64(32)) ^ axis) * _MIXER
    return (marks >> np.uint64(2)).astype(np.int64)
