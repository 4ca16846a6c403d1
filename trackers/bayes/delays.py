"""Resolving a frame into paths by their lengths, which all its rows share. Paths are added one at a time."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, ComplexArray, FloatArray
from trackers.bayes import varpro

_MOST_PATHS = 8
_FALSE_ALARM = 9.0  # minus the log of the chance that noise at one length passes for a path
_CLOSEST = 0.04  # of the resolution: closer paths count as one
_FAINT_ROWS = 256  # in all the taps that may hide a faint path
_SHAPES = 129


class Taps(NamedTuple):
    """The lengths at which a line of sight may be: the resolved paths, then the strongest of what is left.

    Attributes:
        amplitudes: Over their noise's deviation, shape (taps, ue antennas, rows).
        energy: The sum of their squares, shape (taps,).
        lengths: In metres, with the clock's error, shape (taps,); `variances` in m².
        gains: What a path of unit amplitude adds to a row's |amplitude|², shape (taps,).
        widths: The range of lengths that each stands for, in metres.
        paths: The resolved paths' amplitudes in `frame`, shape (paths, ue antennas · rows).
        frame: Over its noise's deviation, shape (ue antennas · rows, subcarriers).
        noise: That noise's variance in observed units.
    """

    amplitudes: ComplexArray
    energy: FloatArray
    lengths: FloatArray
    variances: FloatArray
    gains: FloatArray
    widths: FloatArray
    paths: ComplexArray
    frame: ComplexArray
    noise: float


class Resolver:
    """For one set of subcarriers.

    Args:
        frequencies: From the carrier, in Hz.
        window: The shortest and the longest length to look at, in metres.
        mismatch: The share of a path's energy that one length cannot explain, because of beam squint.

    Attributes:
        resolution: c / bandwidth, in metres.
        period: Lengths this far apart look the same.
        slope: The derivative of `shape` at no excess, shape (orders,).
    """

    def __init__(self, frequencies: FloatArray, window: tuple[float, float], mismatch: float) -> None:
        self.slopes, self._mismatch = -2 * np.pi * frequencies / SPEED_OF_LIGHT, mismatch
        self.resolution = SPEED_OF_LIGHT / (math.sqrt(12) * frequencies.std() + 1)
        self.period = SPEED_OF_LIGHT / np.diff(frequencies).min() if len(frequencies) > 1 else 1e12
        self._grid = window[0] + np.arange(0, min(window[1] - window[0], self.period), self.resolution / 2)
        self._matched = (self.ramps(self._grid).conj() / len(frequencies) ** 0.5).astype(np.complex64)
        # Just after a path, a few polynomials over the band hold all that any length can give.
        powers = np.vander(frequencies / (frequencies.std() + 1), min(3, len(frequencies)), increasing=True)
        self._polynomials = np.linalg.qr(powers)[0]
        self._shapes = (self.ramps(np.linspace(0, self.resolution, _SHAPES)) @ self._polynomials).astype(
            np.complex64
        )
        self.slope = 1j * self.slopes @ self._polynomials

    def ramps(self, lengths: FloatArray) -> ComplexArray:
        """Unit paths of these lengths (n,) in metres, shape (n, subcarriers)."""
        return np.exp(1j * (lengths[:, None] * self.slopes))

    def __call__(self, frame: ComplexArray, noise: float) -> Taps:
        """From a frame (ue antennas, rows, subcarriers) whose samples have the variance `noise`."""
        antennas, _, subcarriers = frame.shape
        rows = np.multiply(frame.reshape(-1, subcarriers), noise**-0.5, dtype=complex)
        # Lengths depend on the rows only through their Gram matrix, so a root of it does for many rows.
        lengths, (duals, _, _, information, misfit), profile = self._resolve(
            rows if len(rows) <= subcarriers else _root(rows), len(rows)
        )
        paths, gains = duals.conj() @ rows.T, 1 / np.vecdot(duals, duals).real
        faint = np.argsort(-profile)[: _FAINT_ROWS // len(rows) + 1 if len(paths) < subcarriers else 0]
        matched = self._matched[faint]
        left = matched @ rows.T - matched @ self.ramps(lengths).T @ paths
        amplitudes, counts = (
            np.concatenate([paths * gains[:, None] ** 0.5, left], dtype=np.complex64),
            [len(paths), len(faint)],
        )
        variances = np.linalg.inv(information).diagonal() * max(misfit / rows.size, 1)
        return Taps(
            amplitudes.reshape(-1, antennas, len(rows) // antennas),
            np.vecdot(amplitudes, amplitudes).real.astype(float),
            np.concatenate([lengths, self._grid[faint]]),
            np.concatenate([variances, np.full(len(faint), self.resolution**2 / 16)]),
            np.concatenate([gains, np.full(len(faint), subcarriers)]) / noise,
            np.repeat([self.resolution, self.resolution / 2], counts),
            paths,
            rows,
            noise,
        )

    def _resolve(self, rows: ComplexArray, count: int) -> tuple[FloatArray, varpro.Fit, FloatArray]:
        """The paths' lengths, their fit, and the energy that it leaves at each length of the grid."""
        lengths = np.empty(0)
        fit = varpro.fit(rows, self.slopes, lengths, self.resolution)
        least = count + math.sqrt(2 * count * _FALSE_ALARM) + _FALSE_ALARM + self._mismatch * fit[4]
        while True:
            matched = self._matched @ fit[1].T.astype(np.complex64)
            profile = np.vecdot(matched, matched).real
            peak = profile.argmax()
            # A path between the grid's lengths loses up to a fifth.
            if profile[peak] < 0.8 * least or len(lengths) == min(_MOST_PATHS, (rows.shape[1] + 1) // 2):
                return lengths, fit, profile
            more, grown = varpro.refine(
                rows, self.slopes, np.append(lengths, self._grid[peak]), self.resolution
            )
            ordered = sorted(more.tolist())
            closest = min((b - a for a, b in itertools.pairwise(ordered)), default=math.inf)
            if fit[4] - grown[4] < least or closest < _CLOSEST * self.resolution:
                return lengths, fit, profile
            lengths, fit = more, grown

    def around(self, taps: Taps, tap: int) -> ComplexArray:
        """A frame near one tap's length, without the paths that are far from it: (ue antennas, rows,
        orders)."""
        lengths, own = taps.lengths[: len(taps.paths)], taps.lengths[tap]
        far, matched = (
            np.abs(lengths - own) > 0.8 * self.resolution,
            self._polynomials * np.exp(-1j * own * self.slopes)[:, None],
        )
        near = taps.frame @ matched
        if far.any():
            near -= taps.paths[far].T @ (self.ramps(lengths[far]) @ matched)
        return near.reshape(*taps.amplitudes.shape[1:], -1)

    def shape(self, excess: FloatArray) -> ComplexArray:
        """What `around` makes of unit paths that are `excess` (n,) metres longer than its tap: (n,
        orders)."""
        return self._shapes.take(
            (excess * ((_SHAPES - 1) / self.resolution) + 0.5).astype(int), axis=0, mode="clip"
        )


def _root(rows: ComplexArray) -> ComplexArray:
    gram = rows.T @ rows.conj()
    return np.linalg.cholesky(gram + 1e-12 * (gram.trace().real + 1) * np.eye(len(gram))).T.copy()
