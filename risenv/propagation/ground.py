"""Where a UE may stand in a traced scene."""

import numpy as np
from scipy.spatial import KDTree

from risenv.arrays import BoolArray, FloatArray, IntArray
from risenv.site import Area

_SAME_PLACE = 1e-3  # metres: tracers store positions as float32


class Ground:
    """A scene's points, which form a grid or are scattered.

    Attributes:
        area: Their bounding box.
        is_grid: Whether they are evenly spaced, so that a UE may walk between them.
        is_whole: Whether they fill their bounding box.
    """

    def __init__(self, points: FloatArray) -> None:
        self.points = points
        self._tree = KDTree(points, balanced_tree=False)
        low, high = points.min(axis=0), points.max(axis=0)
        self.area = Area(low, np.where(high - low < _SAME_PLACE, low, high))

        sample = points[:: len(points) // 2000 + 1]
        gaps = self._tree.query(sample, k=2)[0][:, 1]
        spacing = np.median(gaps)
        self.is_grid = bool(len(points) > 2 and spacing > 0 and np.mean(abs(gaps / spacing - 1) < 0.02) > 0.9)

        steps = [np.diff(np.sort(axis)) for axis in points.T]
        steps = [step[step > _SAME_PLACE] for step in steps]
        cell = np.array([np.median(step) if len(step) else 0.0 for step in steps])
        even = all((step < 1.02 * size).all() for step, size in zip(steps, cell, strict=True))
        self.is_whole = self.is_grid and even and np.prod([len(step) + 1.0 for step in steps]) == len(points)
        # Half a cell's diagonal; the spacing stands in for the cell of a grid that is turned.
        self._reach = 0.51 * max(np.linalg.norm(cell), 2**0.5 * spacing) if self.is_grid else 10 * _SAME_PLACE

    def nearest(self, positions: FloatArray) -> IntArray:
        """The index of the point nearest to each of `positions` (n, 3)."""
        return self._tree.query(positions)[1]

    def neighbours(self, indices: IntArray) -> IntArray:
        """The nearest other point to each of some points."""
        return self._tree.query(self.points[indices], k=2)[1][:, 1]

    def covers(self, positions: FloatArray) -> BoolArray:
        """Whether each of `positions` (n, 3) is in a point's cell, or on a scattered point."""
        return self._tree.query(positions, distance_upper_bound=self._reach)[1] < len(self.points)
