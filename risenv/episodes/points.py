"""Dividing a scene's points among the splits, where the UE only ever stands on them."""

import hashlib
from collections.abc import Mapping

import numpy as np

from risenv.arrays import FloatArray, IntArray
from risenv.episodes.splits import FREE_PLAY, SPLITS
from risenv.errors import RisenvError
from risenv.numerics.random import label, uniform
from risenv.scenario.motion.model import FREE


class PointSplits:
    """No point is in two splits.

    Listed points are cut into episodes in the order of the file, and a split is a run of those. Scattered
    points are shuffled, and each of a split's endless episodes stands on one of its points.

    Args:
        points: In metres, in the order of the file, shape (points, 3).
        frames: How many listed points make an episode; None for scattered ones.
    """

    def __init__(self, points: FloatArray, shares: Mapping[str, float] | None, frames: int | None) -> None:
        from risenv.episodes.recording.splits import DEFAULT_SHARES, divide  # loads h5py

        self._points, self._frames = points, frames
        millimetres = np.rint((points - points[0]) * 1e3).astype("<i8")
        self._ground = f"points:{hashlib.sha256(millimetres.tobytes()).hexdigest()[:16]}"
        self._place = np.arange(len(points)) // frames if frames else _shuffled(points)
        codes = divide(np.ones(self._place.max() + 1, bool), shares or DEFAULT_SHARES)[self._place]
        self._members = {split: np.flatnonzero(codes == code) for code, split in enumerate(SPLITS)}
        self._members[FREE_PLAY] = next(filter(len, self._members.values()))

    def count(self, split: str) -> int | None:
        """How many episodes a split has; None if there is no end to them."""
        points = len(self._members[split])
        return -(-points // self._frames) if self._frames else None if points else 0

    def sizes(self) -> dict[str, int]:
        """How many points each split has."""
        return {split: len(self._members[split]) for split in SPLITS}

    def positions(self, split: str, index: int, key: int) -> FloatArray:
        """An episode's points, shape (frames, 3), or (1, 3) if it stands on one."""
        members, count = self._members[split], self.count(split)
        if count is None:
            return self._points[members[[int(uniform(key, FREE) * len(members))]]]
        if index >= count and split != FREE_PLAY:
            raise RisenvError(
                f"There is no episode {split}/{index}: the scene's points give that split {count}."
            )
        return self._points[members[index % count * (self._frames or 1) :][: self._frames]]

    def held(self, split: str) -> dict[str, IntArray]:
        """A split's points as ranges [start, stop) of shape (ranges, 2), by the order that numbers them."""
        members = self._members[split]
        shuffled = (
            {} if self._frames else {f"shuffled {self._ground}": _ranges(np.unique(self._place[members]))}
        )
        return shuffled | {self._ground: _ranges(members)}


def _shuffled(points: FloatArray) -> IntArray:
    """Each point's rank by a hash of its place, so that twins stay together and a crop moves few points."""
    hashes = [label(str(point)) for point in np.rint(points * 1e3).astype(int).tolist()]
    return np.unique(hashes, return_inverse=True)[1]


def _ranges(numbers: IntArray) -> IntArray:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    return np.array([(run[0], run[-1] + 1) for run in runs if len(run)], int).reshape(-1, 2)
