"""The line of sight among a traced scene's paths."""

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, BoolArray, FloatArray
from risenv.propagation.scene import PathTable

TOLERANCE = 0.005  # metres, between a path's length and the straight line: tracers store float32
_AIR = 4e-4  # Wireless InSite's delays are those of air, about 320 ppm over a vacuum's
_ANGLE = np.radians(0.3)


def excess_lengths(table: PathTable, points: FloatArray, end: FloatArray) -> FloatArray:
    """How much longer in metres each path (points, paths) is than the straight line to `end` (3,)."""
    lengths = np.where(table.gain != 0, table.delay * SPEED_OF_LIGHT, np.inf)
    return lengths - np.linalg.norm(points - end, axis=1, keepdims=True)


def find_sight(table: PathTable, points: FloatArray, end: FloatArray) -> BoolArray:
    """Which paths (points, paths) are as long as the straight line, and lie along it at both ends."""
    excess, distance = excess_lengths(table, points, end), np.linalg.norm(points - end, axis=1)
    sight = (excess > -TOLERANCE) & (excess < TOLERANCE + _AIR * distance[:, None])
    point, path = np.nonzero(sight)
    span = np.maximum(distance[point], 1e-9)
    outward = (points[point] - end) / span[:, None]
    misses = table.arrival[point, path] - outward, table.departure[point, path] + outward
    sight[point, path] = np.linalg.norm(misses, axis=-1).max(axis=0, initial=0) < _ANGLE + TOLERANCE / span
    return sight


def move_sight(
    rows: PathTable, sight: BoolArray, points: FloatArray, positions: FloatArray, end: FloatArray
) -> None:
    """Make the lines of sight among `rows`, which were traced from `points`, those from `positions`."""
    row, path = np.nonzero(sight)
    old, new = points[row] - end, positions[row] - end
    was, now = (np.maximum(np.linalg.norm(each, axis=1), 1e-3) for each in (old, new))
    turn = new / now[:, None] - old / was[:, None]
    rows.arrival[row, path] += turn
    rows.departure[row, path] -= turn
    rows.delay[row, path] *= now / was
    rows.gain[row, path] *= was / now
