"""A Markov chain over the cells, whose steps are like those of the labelled walks."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from risenv.arrays import FloatArray, IntArray
from trackers.radiomap.survey.cells import merged

_MOST_NEIGHBOURS = 120
_MOST_STEPS = 16


@dataclass(frozen=True)
class Motion:
    """How the UE moves in one step.

    Attributes:
        seconds: Of a usual step.
        free: The share of moves that go any way at the usual pace, and not as one of the labelled moves did.
        jump: The chance of a move to any cell at all.
    """

    seconds: float
    free: float
    jump: float


class Chain:
    """Beliefs are float32, shape (cells,).

    Args:
        cells: Offsets in metres, shape (cells, axes), about `size` apart.
        moves: Some of the labelled steps' moves in metres, shape (moves, axes).
    """

    def __init__(self, cells: FloatArray, size: float, moves: FloatArray, motion: Motion) -> None:
        self.size = size
        self._motion, longest = motion, float(np.linalg.norm(moves, axis=1).max())
        nodes = cells
        self._node: IntArray = np.arange(len(cells))
        # Where a step crosses many cells, it goes between groups of them.
        while np.median(_around(nodes, 1.2 * longest + 2 * size)) > _MOST_NEIGHBOURS:
            size *= 1.25
            nodes, self._node = merged(cells, size)
        self._members = np.bincount(self._node).astype(np.float32)

        tree = KDTree(nodes)
        pairs = tree.sparse_distance_matrix(tree, 1.2 * longest + 2 * size, output_type="ndarray")
        shifts, which = merged(nodes[pairs["j"]] - nodes[pairs["i"]], size / 4)
        pace = np.square(moves).mean(0).max() + (size / 2) ** 2
        blur = (size / 2) ** 2 + pace / 100
        seen = np.exp(-cdist(shifts, moves, "sqeuclidean") / (2 * blur)).mean(1)
        free = np.exp(-np.square(shifts).sum(1) / (2 * pace))
        density = (1 - motion.free) * seen / seen[which].mean() + motion.free * free / free[which].mean()
        weights = density[which] * self._members[pairs["j"]] + 1e-30
        weights /= np.bincount(pairs["i"], weights)[pairs["i"]]
        self._backward = csr_array((weights.astype(np.float32), (pairs["i"], pairs["j"])), (len(nodes),) * 2)
        self._forward = self._backward.T.tocsr()

    def predict(self, belief: FloatArray, elapsed: float) -> FloatArray:
        """The belief after so many seconds."""
        steps, jump = self._plan(elapsed)
        mass = np.bincount(self._node, belief).astype(np.float32)
        for _ in range(steps):
            mass = self._forward @ mass
        return (1 - jump) * (mass / self._members)[self._node] + jump / len(belief)

    def retrodict(self, belief: FloatArray, later: FloatArray, elapsed: float) -> FloatArray:
        """A step's belief in hindsight, from its own and that in hindsight of the next step."""
        steps, jump = self._plan(elapsed)
        ratio = later / self.predict(belief, elapsed)
        mean = np.bincount(self._node, ratio).astype(np.float32) / self._members
        for _ in range(steps):
            mean = self._backward @ mean
        return normalised(belief * ((1 - jump) * mean[self._node] + jump * ratio.mean()))

    def _plan(self, elapsed: float) -> tuple[int, float]:
        steps = max(round(elapsed / self._motion.seconds), 1)
        if steps > _MOST_STEPS:
            return _MOST_STEPS, max(1 - _MOST_STEPS / steps, self._motion.jump)
        return steps, 1 - (1 - self._motion.jump) ** steps


def normalised(weights: FloatArray) -> FloatArray:
    """With a floor, since subnormal numbers are slow."""
    return np.maximum(weights / weights.sum(), np.float32(1e-20))


def _around(points: FloatArray, radius: float) -> np.ndarray:
    return KDTree(points).query_ball_point(points[:: len(points) // 200 + 1], radius, return_length=True)
