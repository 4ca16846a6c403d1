"""One frame's links, and what they should show of a UE in a given state."""

import numpy as np

from risenv.arrays import FloatArray
from trackers.bayes.likelihood import Gain, Match, match, rivals, signatures
from trackers.bayes.links import Heard, Link
from trackers.bayes.model import Model

UNUSED = 1e12
"""The variance in m² of a length that was not measured."""


class Frame:
    """An observed state has the position along the free axes, then each stream's clock offset.

    Attributes:
        gains: What is believed of each link's.
        jitter: The covariance of the links' clock errors in this frame, in m², shape (links, links).
    """

    def __init__(self, model: Model, heard: list[Heard], gains: dict[Link, Gain]) -> None:
        self.model, self.heard, self.gains = model, heard, gains
        self._streams = [each.link.stream for each in heard]
        self._periods = np.array([each.resolver.period for each in heard])
        self.jitter = model.jitter[self._streams][:, self._streams]

    def match(self, heard: Heard, points: FloatArray, slack: float) -> Match:
        """How points (n, 3) fit a link's taps; see `likelihood.match`."""
        power = heard.link.power(*heard.link.aperture.rays(points))
        signature = signatures(heard, points)[:, 0]
        return match(heard, signature, rivals(heard, points), power, self.gains[heard.link], slack)

    def lengths(self, at: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each link's length (n, links) in observed states (n, observed), and its Jacobian (n, links,
        observed)."""
        points, basis = self.model.points(at), self.model.basis
        lengths, jacobian = (
            np.empty((len(at), len(self.heard))),
            np.zeros((len(at), len(self.heard), at.shape[1])),
        )
        for index, heard in enumerate(self.heard):
            (distance, ray), clock = heard.link.aperture.rays(points), len(basis) + heard.link.stream
            lengths[:, index] = distance + heard.link.tail + at[:, clock]
            jacobian[:, index, : len(basis)], jacobian[:, index, clock] = ray @ basis.T, 1
        return lengths, jacobian

    def excess(self, measured: FloatArray, expected: FloatArray) -> FloatArray:
        """Differences of the links' lengths (..., links), each within half its period."""
        return _wrapped(measured - expected, self._periods)

    def turn(self, points: FloatArray, step: FloatArray) -> FloatArray:
        """How far steps (n, 3) go from what is linear: the spread in radians that they add to a link's
        phases."""
        squares = np.full(len(points), 1e-12)
        for heard in self.heard:
            distance, ray = heard.link.aperture.rays(points)
            across = step - np.vecdot(step, ray)[:, None] * ray
            turn = np.vecdot(across @ heard.link.aperture.spread, across) + 4 * np.vecdot(step, step)
            squares = np.maximum(squares, turn / distance**2)
        return np.sqrt(squares)


def by_length(heard: Heard, expected: FloatArray, variance: FloatArray) -> FloatArray:
    """The log chance (n, taps) that the line of sight is at each tap, if its length (n,) is expected so."""
    taps, period = heard.taps, heard.resolver.period
    spread = np.minimum(variance[:, None] + taps.variances, period**2 / (2 * np.pi))
    squares = _wrapped(taps.lengths - expected[:, None], period) ** 2 / spread
    return -3 * np.log1p(squares / 5) - np.log1p(2 * np.pi * spread / taps.widths**2) / 2


def length_variance(heard: Heard, variance: FloatArray | float) -> FloatArray | float:
    """What to allow for a length whose fit states this variance: paths that it missed err too."""
    return 1.5 * variance + (0.003 * heard.resolver.resolution) ** 2


def _wrapped(lengths: FloatArray, period: float | FloatArray) -> FloatArray:
    return lengths - np.rint(lengths / period) * period
