"""Cells that cover the area, each as large as the links cannot see across."""

import math

import numpy as np

from risenv.arrays import BoolArray, FloatArray, IntArray
from trackers.bayes.links import Link

_STEP = 0.7  # radians: how much the elements' phases spread from one cell to the next
_SAMPLES = 2**12, 2**16, 2**18  # along a line, over a floor, in a room
_MOST_CELLS = 40_000


class Cells:
    """A division of the area into places that the streams can tell apart.

    Attributes:
        points: One in each cell, from the area's centre, in metres, shape (cells, 3).
        shares: Of the area, shape (cells,).
        places: Where the links see each, in units of a cell, shape (cells, features).
        blur: For each link, the standard deviation of its length across a cell, in metres.
    """

    def __init__(self, size: FloatArray, links: list[Link], resolutions: list[float]) -> None:
        """Divide an area.

        Args:
            size: Of the area, shape (3,).
            resolutions: For each link, the least difference of length in metres that it can tell.
        """
        samples = fill(size)
        seen = np.hstack(
            [_features(link, samples, each) for link, each in zip(links, resolutions, strict=True)]
        )
        lengths = np.stack([link.aperture.rays(samples)[0] for link in links], axis=1)
        while len((binned := bin_points(np.hstack([samples, lengths, lengths**2]), seen))[2]) > _MOST_CELLS:
            seen /= 1.2
        means, self.places, self.shares = binned
        self.points, length, square = np.split(means, [3, 3 + len(links)], axis=1)
        self.blur = np.sqrt(np.maximum(square - length**2, 0)).T

    def peaks(self, weights: FloatArray, most: int, depth: float) -> list[int]:
        """The heaviest cells that are not neighbours, down to `depth` nats below the first."""
        order = np.argsort(-weights)[: 30 * most]
        order = order[weights[order] > weights[order[0]] - depth]
        found: list[int] = []
        while len(order) and len(found) < most:
            found.append(order[0])
            order = order[~self.near(order[0], order)]
        return found

    def near(self, cell: int, others: IntArray | slice = slice(None)) -> BoolArray:
        """Which cells touch this one."""
        apart = self.places[others] - self.places[cell]
        return np.vecdot(apart, apart) < 1.6**2


def fill(size: FloatArray) -> FloatArray:
    """Points (n, 3) that cover a box about the origin evenly: a random one in each cube of a grid."""
    sides = size[size > 0]
    cube = (sides.prod() / _SAMPLES[len(sides) - 1]) ** (1 / len(sides))
    counts = np.clip(np.ceil(size / cube), 1, _SAMPLES[0]).astype(int)
    corners = np.indices(counts).reshape(3, -1).T
    return ((corners + np.random.default_rng(0).random(corners.shape)) / counts - 0.5) * size


def bin_points(values: FloatArray, places: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Over each unit cube of `places` (n, features) that has any: the mean values and place, and its
    share."""
    keys = np.floor(places) @ np.sqrt(np.arange(places.shape[1]) + math.pi)  # equal only within a cube
    _, cube, counts = np.unique(keys, return_inverse=True, return_counts=True)
    means = np.stack([np.bincount(cube, column) / counts for column in np.hstack([values, places]).T], axis=1)
    return means[:, : values.shape[1]], means[:, values.shape[1] :], counts / len(values)


def _features(link: Link, points: FloatArray, resolution: float) -> FloatArray:
    """A point's direction along the aperture's two widest axes, its wave's curvature and its distance."""
    aperture = link.aperture
    # Rounded, or a square's axes would turn with the last bit of its coordinates.
    (distance, ray), (spreads, axes) = aperture.rays(points), np.linalg.eigh(aperture.spread.round(2))
    turns = ray @ (axes * np.sqrt(np.maximum(spreads, 0)))
    seen = np.column_stack([turns / _STEP, aperture.curvature / distance / _STEP, 2 * distance / resolution])
    seen -= seen.min(axis=0)
    return seen[:, seen.max(axis=0) > 1]
