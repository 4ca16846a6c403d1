"""The pilots' beams: wide ones that sweep the area, and a ring of narrow ones about each prediction."""

import numpy as np

from baselines.omp.model import Model
from risenv.arrays import FloatArray
from risenv.measurement.beams.widening import WideBeams
from risenv.site import Pilots

_SECTORS = 1, 2, 4  # the whole area first, and then its parts, for a UE that needs more gain
_SWEEP_POINTS = 400
_RING = 0.65  # beam widths
_REACH = 1.0  # standard deviations of the prediction
_GOLDEN = (5**0.5 - 1) / 2


class Sweep:
    """Makes one band's phases. Positions are in metres from `origin`."""

    def __init__(self, pilots: Pilots, model: Model, origin: FloatArray) -> None:
        self._pilots, self._model, self._origin, self._beams = pilots, model, origin, WideBeams(pilots)
        self._wide = _wide_beams(pilots, origin + model.points, self._beams.slopes(origin))

    def search(self, step: int) -> FloatArray:
        return self._wide[step % len(self._wide)]

    def follow(self, step: int, targets: list[tuple[FloatArray, FloatArray]]) -> FloatArray:
        """Share the pilots, four or more each, among predictions: (point (3,), covariance (axes, axes))."""
        shares = np.array_split(range(self._pilots.count), min(len(targets), max(self._pilots.count // 4, 1)))
        return np.concatenate(
            [self._ring(len(share), step, *target) for share, target in zip(shares, targets, strict=False)]
        )

    def are_apart(self, first: FloatArray, second: FloatArray) -> bool:
        """Whether two points (3,) need beams of their own."""
        return bool(np.abs(self._beams.slopes(self._origin + first) @ (first - second)).max() > 1)

    def _ring(self, count: int, step: int, point: FloatArray, covariance: FloatArray) -> FloatArray:
        axes, point = self._model.axes, self._origin + point
        slopes, unsure = self._beams.slopes(point)[:, axes] / _RING, _REACH**2 * covariance
        window = np.linalg.inv(slopes.T @ slopes * 2 / len(slopes) + np.diag(self._model.halves**-2)) + unsure
        # Level directions, which are enough to turn a beam both ways.
        ring, patch = np.zeros((2, len(axes), 3))
        ring[:, axes] = np.linalg.inv(np.linalg.cholesky(np.linalg.inv(window)))
        patch[:, axes] = np.linalg.cholesky(unsure).T
        angles = 2 * np.pi * (np.arange(count) + step * _GOLDEN) / count
        places = np.column_stack([np.cos(angles), np.sin(angles)])[:, : len(axes)]
        # Every other pilot is inverted, so that their mean is the direct path alone.
        return self._beams.phases(point + places @ ring[:2], patch, np.arange(count) % 2 / 2)


def _wide_beams(pilots: Pilots, points: FloatArray, slopes: FloatArray) -> FloatArray:
    """Random beams that put their power on a sector of the area alone, shape (frames, pilots, elements).

    Each is the phase of a random sum of focused beams. Every place then has its own signature over a frame's
    pilots, as compressed sensing needs.
    """
    draws = np.random.default_rng(0)
    points = points[draws.permutation(len(points))[:_SWEEP_POINTS]]
    across = (points - points.mean(axis=0)) @ slopes.T
    points = points[across[:, across.std(axis=0).argmax()].round(6).argsort(kind="stable")]
    focused = np.exp(1j * pilots.focus(points).astype(np.float32))
    sectors = [sector for count in _SECTORS for sector in np.array_split(focused, count) if len(sector)]
    gains = [draws.normal(size=(pilots.count, len(sector), 2)) @ [1, 1j] for sector in sectors]
    return np.angle(list(map(np.matmul, gains, sectors))).astype(np.float32)
