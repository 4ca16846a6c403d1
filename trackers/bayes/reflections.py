"""Reflections that arrive too soon after the line of sight to be told from it by their delay.

Such a path pulls the estimate toward itself, as glint does in radar. But reflectors stand still, so what they
are can be learned over the frames: a surface learns their places, and a direct path their extra lengths.
"""

import math
from typing import NamedTuple

import numpy as np

from risenv.arrays import ComplexArray, FloatArray, IntArray
from trackers.bayes.cells import bin_points, fill
from trackers.bayes.delays import Resolver
from trackers.bayes.likelihood import rivals
from trackers.bayes.links import Heard, Link
from trackers.bayes.sparse import Problem, fit_among

MOST_ROWS, _MOST_ECHOES = 32, 200
_PLACE_STEP = 0.45  # radians of spread in the elements' phases
_REACH, _ECHO_STEP = 0.9, 0.05  # of the resolution: the longest excess at a surface, and between echoes
_MISMATCH = 5e-3  # of a reflection's power, since it is never exactly at a place
_DRIFT = 0.2  # of an echo's power moves to each neighbour in a frame
_DEGREE, _NEIGHBOURHOOD = 4, 7.0  # of the polynomials across a beam, and the radians of spread that they hear
_TAPER_ABOVE = 1e5  # the SNR at which far reflections' side lobes cost more than a taper does


class Fix(NamedTuple):
    """What a link's line of sight says about a point.

    Attributes:
        gradient: Of the log likelihood, shape (3,), with its Fisher `information` (3, 3).
        length: In metres, with its `variance`.
    """

    gradient: FloatArray
    information: FloatArray
    length: float
    variance: float


class Reflectors:
    """The places in the area at which one surface can tell a reflector from its neighbours.

    Attributes:
        points: From the area's centre, in metres, shape (places, 3).
    """

    def __init__(self, link: Link, size: FloatArray, resolution: float) -> None:
        assert link.surface is not None
        self._link, aperture, samples = link, link.aperture, fill(size)
        self._axes, lines = link.grid_axes()
        distance, ray = aperture.rays(samples)
        steps = _PLACE_STEP / (
            2 * np.pi * aperture.wavenumber * np.array([line.std() + 1e-6 for line in lines])
        )
        self.points, places, self._shares = bin_points(
            samples,
            np.c_[
                ray @ self._axes.T / steps + 0.5,
                distance / resolution,
                aperture.curvature / distance / _PLACE_STEP,
            ],
        )
        cells = np.floor(places[:, :2]).astype(int)
        self._cells, (self._distance, self._rays) = cells - cells.min(axis=0), aperture.rays(self.points)
        self._plane_waves = [
            np.exp(
                2j * np.pi * aperture.wavenumber * step * np.outer(np.arange(own.min(), own.max() + 1), line)
            ).astype("F")
            for step, own, line in zip(steps, cells.T, lines, strict=True)
        ]
        self._beams = [_beams(lines, taper) for taper in (0, 2)]

    def _signatures(
        self, weights: ComplexArray, wave: ComplexArray, ray: FloatArray, chosen: IntArray
    ) -> ComplexArray:
        """Of the chosen places (rows, places), as plane waves with the line of sight's curvature."""
        aperture, (across, upward) = self._link.aperture, self._plane_waves
        flat = np.exp(-2j * np.pi * aperture.wavenumber * (aperture.offsets @ ray).astype("f"), dtype="F")
        curved = (weights.T * (wave * flat)).reshape(-1, upward.shape[1], across.shape[1])
        x, y = self._cells[chosen].T
        beams = (upward @ curved).reshape(-1, across.shape[1]) @ across[x.min() : x.max() + 1].T
        return beams.reshape(len(curved), -1)[:, y * beams.shape[1] + x - x.min()]

    def fit(
        self,
        heard: Heard,
        tap: int,
        point: FloatArray,
        mean: FloatArray,
        doubt: FloatArray,
        powers: FloatArray,
        gain: float,
    ) -> Fix:
        """Fit the line of sight near `point` (3,), and update the places' `powers` over its own.

        Args:
            mean: The prior's, shape (3,), with its covariance `doubt` (3, 3).
            gain: `Gain.mean`.
        """
        link, resolver, aperture = self._link, heard.resolver, self._link.aperture
        [distance], [ray] = aperture.rays(point[None])
        [waves], data, weights = (
            aperture.waves(point[None], True),
            resolver.around(heard.taps, tap),
            heard.weights,
        )
        if weights is None:  # per-element CSI has far more rows than matter
            weights = (
                self._beams[int(heard.taps.energy[tap] > _TAPER_ABOVE)] * _unit(waves[0].conj())[:, None]
            )
            data = weights.T @ data
        antennas, rows, orders = data.shape
        depth = aperture.offsets @ -(ray + link.toward * (heard.weights is not None))
        own = (np.vstack([waves, waves[0] * depth.astype("f")]) @ weights).astype(complex)
        flat, sloped = resolver.shape(np.zeros(1))[0], resolver.slope
        sight = (own[0, :, None] * flat + own[4, :, None] * sloped).ravel()  # the second term is beam squint
        slopes = np.vstack(
            [(own[1:4, :, None] * flat).reshape(3, -1), (own[0, :, None] * sloped).reshape(1, -1)]
        )
        data = data.reshape(antennas, -1)

        def candidates() -> tuple[IntArray, ComplexArray, FloatArray]:
            apart = self.points - point
            excess = np.sqrt(np.vecdot(apart, apart)) + self._distance - distance
            if heard.weights is None:  # these beams hear only their neighbourhood, but every detail of it
                turn = self._rays - ray
                excess = np.where(np.vecdot(turn @ aperture.spread, turn) < _NEIGHBOURHOOD**2, excess, np.inf)
            chosen = np.flatnonzero(excess <= max(_REACH * resolver.resolution, excess.min()))
            signatures: ComplexArray
            if heard.weights is None:
                signatures = weights.T @ aperture.waves(self.points[chosen])[:, 0].T
            else:
                signatures = self._signatures(weights, waves[0], ray, chosen)
            atoms = signatures[:, None] * resolver.shape(np.minimum(excess[chosen], resolver.resolution)).T
            return chosen, atoms.reshape(rows * orders, -1), self._shares[chosen]

        noise = np.eye(rows * orders)
        if (basis := rivals(heard, point[None])) is not None:
            noise = noise + np.kron(basis[0].T @ basis[0].conj(), np.eye(orders)) * (
                1 + np.vdot(data, data).real
            )
        prior = np.zeros((4, 4))
        prior[:3, :3], prior[3, 3] = np.linalg.inv(doubt + 1e-10 * np.eye(3)), resolver.resolution**-2
        clear = math.sqrt(link.power(np.array([distance]), ray[None])[0] * math.exp(gain) / heard.taps.noise)
        spare = antennas * (min(rows, heard.freedom) * orders - 1) - 1.5
        problem = Problem(
            data, sight, slopes, noise, prior, prior[:, :3] @ (mean - point), max(spare, 1), clear, _MISMATCH
        )
        gradient, information = fit_among(problem, candidates, powers)
        posterior = np.linalg.inv(information + prior)
        coupling = information[:3, 3] / (information[3, 3] + prior[3, 3])
        return Fix(
            gradient[:3] - coupling * gradient[3],
            information[:3, :3] - coupling[:, None] * information[3, :3],
            heard.taps.lengths[tap] + posterior[3] @ (gradient + problem.pull),
            posterior[3, 3],
        )


class Echoes:
    """The extra lengths that a direct path's reflections may have.

    Attributes:
        points: In metres, shape (lengths,).
    """

    def __init__(self, resolver: Resolver, longest: float) -> None:
        self._resolver, step = resolver, _ECHO_STEP * resolver.resolution
        self.points = np.arange(2, 2 + min(longest / step + 2, _MOST_ECHOES)) * step
        ramps = resolver.ramps(np.append(self.points, -step * np.arange(4.0))).T
        basis, sizes, _ = np.linalg.svd(ramps, full_matrices=False)
        self._basis = basis[:, sizes > 1e-5 * sizes[0]].conj()
        self._atoms = (self._basis.T @ ramps[:, : len(self.points)]).astype(np.complex64)

    def fit(self, heard: Heard, expected: float, variance: float, powers: FloatArray) -> tuple[float, float]:
        """The line of sight's length in metres and its variance, near one that is `expected` with a
        `variance`."""
        resolver, taps, length = self._resolver, heard.taps, expected
        excess = (taps.lengths[: len(taps.paths)] - expected) % resolver.period
        beyond = np.flatnonzero((excess > self.points[-1]) & (excess < resolver.period / 2))
        frame = taps.frame - taps.paths[beyond].T @ resolver.ramps(taps.lengths[beyond])
        powers[:] = np.convolve(powers, [_DRIFT, 1 - 2 * _DRIFT, _DRIFT], "same")
        sight, slopes = self._basis.sum(axis=0), resolver.slopes[None] * 1j @ self._basis
        for _ in range(2):
            data, prior = (
                frame * resolver.ramps(np.array([-length])) @ self._basis,
                np.array([[1 / variance]]),
            )
            problem = Problem(
                data,
                sight,
                slopes,
                np.eye(len(sight)),
                prior,
                prior[0] * (expected - length),
                data.size - len(data),
            )
            gradient, information = fit_among(problem, self._candidates, powers)
            measured = length + gradient[0] / (information[0, 0] + 1e-9)
            length += float((gradient + problem.pull)[0] / (information + prior)[0, 0])
        return measured, 1 / (information[0, 0] + 1e-9)

    def _candidates(self) -> tuple[IntArray, ComplexArray, FloatArray]:
        return np.arange(len(self.points)), self._atoms.copy(), np.ones(len(self.points))


def _beams(lines: list[FloatArray], taper: int) -> FloatArray:
    """Orthonormal weights (elements, beams) that span a beam's neighbourhood: polynomials under a cosine
    taper."""
    across, upward = (
        np.linalg.qr(
            np.vander(line, min(_DEGREE + 1, len(line)), True)
            * np.sin(np.pi * (np.arange(len(line))[:, None] + 1) / (len(line) + 1)) ** taper
        )[0].T
        for line in lines
    )
    pairs = [(up, side) for i, up in enumerate(upward) for j, side in enumerate(across) if i + j <= _DEGREE]
    return np.array([np.outer(*pair).ravel() for pair in pairs], np.float32).T


def _unit(values: ComplexArray) -> ComplexArray:
    return values / np.abs(values)
