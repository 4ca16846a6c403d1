"""The places that the UE may be at, and the fingerprint to expect at each."""

import numpy as np
from scipy.spatial import KDTree

from risenv.arrays import FloatArray, IntArray
from trackers.fingerprints import unit
from trackers.fingerprints.metric import turned_to

MOST_CELLS = 8_000

_LINKS, _MOST_PER_LINK = 10, 6
_NEIGHBOURS = 12


def merged(points: FloatArray, size: float) -> tuple[FloatArray, IntArray]:
    """The mean of the points (points, axes) in each cube of that side, and each point's cube."""
    corners = np.floor((points - points.min(0)) / size).astype(np.int64)
    _, cube, counts = np.unique(
        np.ravel_multi_index(tuple(corners.T), corners.max(0) + 1), return_inverse=True, return_counts=True
    )
    return np.column_stack([np.bincount(cube, axis) for axis in points.T]) / counts[:, None], cube


def lay_cells(labelled: FloatArray, size: float, reach: float) -> tuple[FloatArray, float]:
    """Places on the lines between labelled ones up to `reach` apart, and their spacing: `size` or more.

    So a path that was walked gets a line of cells, and a floor that was covered gets a sheet.
    """
    while True:
        points = merged(labelled, size)[0]
        if len(points) <= MOST_CELLS:
            lengths, ends = KDTree(points).query(points, np.arange(2, _LINKS + 2), distance_upper_bound=reach)
            start, rank = np.nonzero(np.isfinite(lengths) & (ends > np.arange(len(points))[:, None]))
            parts = np.clip(np.ceil(lengths[start, rank] / size), 1, _MOST_PER_LINK)
            shares = (np.arange(1, _MOST_PER_LINK) / parts[:, None])[..., None]
            between = points[start, None] + shares * (points[ends[start, rank]] - points[start])[:, None]
            cells = merged(np.vstack([points, between[shares[..., 0] < 1]]), size)[0]
            if len(cells) <= MOST_CELLS:
                return cells, size
        size *= 1.2


class Kriging:
    """Gaussian process regression from the nearest labelled places to some `places` (places, axes)."""

    def __init__(self, labelled: FloatArray, places: FloatArray) -> None:
        ranks = np.arange(min(_NEIGHBOURS, len(labelled))) + 1
        self.distances, self._nearest = KDTree(labelled).query(places, ranks)
        near = labelled[self._nearest]
        self._squares = np.square(near[:, :, None] - near[:, None]).sum(-1)
        self._weights: dict[tuple[float, float], FloatArray] = {}

    def expect(self, vectors: np.ndarray, length: float, noise: float) -> np.ndarray:
        """From the labelled places' unit vectors to those at the places.

        Args:
            length: In metres, over which a fingerprint changes.
            noise: Its variance between visits, over that between places.
        """
        if (length, noise) not in self._weights:
            covariance = np.exp(-self._squares / (2 * length**2)) + noise * np.eye(self._nearest.shape[1])
            # Over that of the nearest, so that none underflows: the result is normalised anyway.
            across = np.exp(-(self.distances**2 - self.distances[:, :1] ** 2) / (2 * length**2))
            self._weights[length, noise] = np.linalg.solve(covariance, across[..., None]).astype(np.float32)
        weights, near = self._weights[length, noise].mT, vectors[self._nearest]
        expected = near[:, :1]
        for _ in range(2 if np.iscomplexobj(vectors) else 1):
            expected = weights @ turned_to(near, expected)
        return unit(expected[:, 0])
