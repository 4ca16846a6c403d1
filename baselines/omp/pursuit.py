"""Orthogonal matching pursuit (OMP) over an angle-delay dictionary, with refinement off its grid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.fft import fft, next_fast_len

from baselines.omp.refinement import Manifold, refine
from risenv.arrays import ComplexArray, FloatArray, IntArray

_OVERSAMPLING = 3
_MOST_PATHS, _DYNAMIC_RANGE = 12, 1e-4
_FALSE_ALARMS = 0.01  # a frame
_MOST_RIVALS, _RIVAL_SHARE = 3, 0.8
_ITERATIONS = 8
_CANCELLING = 6.0  # the most that the paths' own energies may be over the samples'
_UNRESOLVED_PATHS = 30


class Path(NamedTuple):
    """One path, or one of several directions that could explain it.

    Attributes:
        number: Rivals for one path share it.
        value: The phase steps along rows, columns and subcarriers in radians, and the level in dB; (4,).
        covariance: Of `value`, by the Cramér–Rao bound, shape (4, 4).
        energy: In the samples, over the noise's variance.
        log_likelihood: Relative to its best rival's.
    """

    number: int
    aperture: int
    value: FloatArray
    covariance: FloatArray
    energy: float
    log_likelihood: float


@dataclass(frozen=True)
class Angles:
    """An aperture's grid of directions: the phase steps along rows and along columns, and their waves."""

    steps: tuple[FloatArray, FloatArray]
    waves: tuple[ComplexArray, ComplexArray]

    @classmethod
    def covering(cls, grid: tuple[int, int], seen: FloatArray) -> "Angles":
        """The phase steps `seen` (points, 2) and a beam to each side, or else one whole turn."""
        steps = []
        for count, values in zip(grid, seen.T, strict=True):
            beam = 2 * np.pi / count
            span = min(np.ptp(values) + 2 * beam, 2 * np.pi)
            samples = math.ceil(span / beam * _OVERSAMPLING) if count > 1 else 1
            steps.append(
                values.min() - beam + span * np.arange(samples) / samples if count > 1 else np.zeros(1)
            )
        down, across = (
            np.exp(1j * np.outer(np.arange(count) - (count - 1) / 2, each)).astype(np.complex64)
            for count, each in zip(grid, steps, strict=True)
        )
        return cls((steps[0], steps[1]), (down, across))


class Dictionary:
    """The atoms of one frame: each aperture's directions, times the delays.

    Args:
        slots: Each subcarrier's place on an even grid, from 0.
        weights: What each pilot makes of each element's field, shape (pilots, elements); None where each
            element of the one aperture is a channel.
    """

    def __init__(
        self, angles: Sequence[Angles], slots: IntArray, weights: ComplexArray | None, notched: bool
    ) -> None:
        grids = np.array([[len(wave) for wave in each.waves] for each in angles])
        parts = np.zeros((2, 0, 0)) if weights is None else [weights.real, weights.imag]
        self.manifold = Manifold(grids, np.array(parts, np.float32), slots - slots.mean(), notched)
        self._angles, self._slots, self._atoms = angles, slots, []
        self.delays = next_fast_len(_OVERSAMPLING * (int(slots[-1]) + 1)) if len(slots) > 1 else 1
        self.cells = len(slots) * sum(len(a.steps[0]) * len(a.steps[1]) for a in angles)
        if weights is not None:
            for each, grid, block in zip(
                angles, grids, np.split(weights, grids.prod(1).cumsum(), 1), strict=False
            ):
                atoms = (each.waves[0].T @ block.reshape(-1, *grid) @ each.waves[1]).reshape(len(weights), -1)
                norms = np.square(np.abs(atoms)).sum(axis=0)
                self._atoms.append(atoms * (norms + 1e-9 * norms.max() + 1e-30) ** -0.5)

    def strongest_delay(self, residual: ComplexArray) -> tuple[float, ComplexArray]:
        """The phase step of the delay with the most energy, and the (snapshots, channels) there."""
        padded = np.zeros((*residual.shape[:2], self.delays), np.complex64)
        padded[..., self._slots] = residual
        spectrum = fft(padded, overwrite_x=True)
        delay = int(np.square(np.abs(spectrum)).sum(axis=(0, 1)).argmax())
        return 2 * np.pi * delay / self.delays, spectrum[..., delay] / math.sqrt(len(self._slots))

    def peaks(self, channels: ComplexArray, share: float = 1.0) -> list[tuple[float, int, float, float]]:
        """The energy, aperture and angles of the best atom, and then of other peaks with that share of it."""
        found, flipped = [], channels.conj().astype(np.complex64)
        for aperture, each in enumerate(self._angles):
            down, across = each.waves
            if self._atoms:
                matches = flipped @ self._atoms[aperture]
            else:
                matches = (
                    down.T @ flipped.reshape(-1, len(down), len(across)) @ across / flipped.shape[1] ** 0.5
                )
            energy = np.square(np.abs(matches)).sum(axis=0).reshape(down.shape[1], across.shape[1])
            for _ in range(1 if share == 1 else 1 + _MOST_RIVALS):
                row, column = divmod(int(energy.argmax()), energy.shape[1])
                found.append(
                    (float(energy[row, column]), aperture, each.steps[0][row], each.steps[1][column])
                )
                near = _OVERSAMPLING - 1
                energy[max(row - near, 0) : row + near + 1, max(column - near, 0) : column + near + 1] = 0
        found.sort(reverse=True)
        return [peak for peak in found[: 1 + _MOST_RIVALS] if peak[0] >= share * found[0][0]]


def pursue(samples: ComplexArray, dictionary: Dictionary, noise: float) -> list[Path]:
    """Add the atom that best matches the residual and refit all paths, until only noise is left.

    Args:
        samples: Shape (snapshots, channels, subcarriers).
        noise: The variance of a sample.
    """
    samples = residual = np.ascontiguousarray(samples, complex)
    energy, snapshots, tail = (
        np.vdot(samples, samples).real,
        len(samples),
        math.log(dictionary.cells / _FALSE_ALARMS),
    )
    # The chi-squared tail bound of Laurent and Massart; with one snapshot the tail is exponential.
    threshold = noise * (snapshots - 1 + math.sqrt(2 * (snapshots - 1) * tail) + tail)
    threshold = max(threshold, 1e-12 * energy, 1e-300)
    apertures, steps, explained, fit = np.zeros(0, np.int64), np.zeros((0, 3)), 0.0, None
    while len(steps) < min(_MOST_PATHS, max(samples[0].size // 4, 1)):
        delay, channels = dictionary.strongest_delay(residual)
        match, aperture, row, column = dictionary.peaks(channels)[0]
        if match < 0.8 * threshold:
            break
        owners, start = np.append(apertures, aperture), np.vstack([steps, (row, column, delay)])
        tolerance = max(0.02 * threshold, 1e-3 * match)
        trial = refine(samples, dictionary.manifold, owners, start, tolerance, _ITERATIONS)
        # Two paths may merge into large gains that cancel, which no real pair has.
        if trial[1] - explained < threshold or _energies(trial).sum() > _CANCELLING * energy:
            break
        apertures, (steps, explained, _, gains, spatial, spectral), fit = owners, trial, trial
        threshold = max(threshold, _DYNAMIC_RANGE * explained)
        residual = samples - gains.T[:, None] * spatial.T @ spectral
    if fit is None:
        return []

    # What is left above the noise is weak paths, which disturb a fit far more than white noise would.
    excess = max(energy - explained - noise * (samples.size + 2 * samples.size**0.5), 1e-11 * energy)
    noise += excess / min(_UNRESOLVED_PATHS, samples.size)
    fit = refine(samples, dictionary.manifold, apertures, steps, 0.05 * noise, 2 * _ITERATIONS)
    paths = _describe(fit, apertures, noise)
    if dictionary.manifold.weights.size:
        for path in sorted(paths, key=lambda path: -path.energy)[:3]:
            paths += _rivals(samples, dictionary, fit, path, noise)
    return paths


def _energies(fit: tuple) -> FloatArray:
    """Of each path alone, in the samples."""
    return np.prod([np.square(np.abs(part)).sum(axis=1) for part in fit[3:]], axis=0)


def _describe(fit: tuple, apertures: IntArray, noise: float) -> list[Path]:
    steps, _, information, gains = fit[:4]
    # A phase step is never less certain than a whole turn.
    covariance = np.linalg.inv(information / noise + np.eye(len(information)) / np.pi**2)
    powers = np.square(np.abs(gains)).mean(axis=1) + 1e-300
    energies = _energies(fit) / noise
    paths = []
    for index, aperture in enumerate(apertures.tolist()):
        own = np.zeros((4, 4))
        own[:3, :3] = covariance[3 * index : 3 * index + 3, 3 * index : 3 * index + 3]
        own[3, 3] = (20 / math.log(10)) ** 2 / max(2 * energies[index], 1)
        value = np.array([*steps[index], 10 * math.log10(powers[index])])
        paths.append(Path(index, aperture, value, own, energies[index], 0.0))
    return paths


def _rivals(
    samples: ComplexArray, dictionary: Dictionary, fit: tuple, path: Path, noise: float
) -> list[Path]:
    """A few pilots can look alike from far-apart directions. These fit a path nearly as well."""
    gains, spatial, spectral = fit[3:]
    others = np.arange(len(gains)) != path.number
    alone = samples - gains[others].T[:, None] * spatial[others].T @ spectral[others]
    channels = alone @ spectral[path.number].conj()
    found: list[Path] = []
    beams = 2 * np.pi / dictionary.manifold.grids[path.aperture]

    def is_known(aperture: int, angles: FloatArray, within: float) -> bool:
        same = (known.value[:2] for known in [path, *found] if known.aperture == aperture)
        return any((np.abs(angles - each) < within * beams).all() for each in same)

    for _, aperture, *angles in dictionary.peaks(channels, _RIVAL_SHARE):
        if is_known(aperture, np.array(angles), 0.5):
            continue
        owner, start = np.array([aperture]), np.array([[*angles, path.value[2]]])
        trial = refine(alone, dictionary.manifold, owner, start, 0.1 * noise, _ITERATIONS)
        # Weaker paths that were not resolved count as noise too.
        loss = (path.energy - trial[1] / noise) / (1 + path.energy / 200)
        if loss < 8 and not is_known(aperture, trial[0][0, :2], 0.2):
            found.append(
                _describe(trial, owner, noise)[0]._replace(number=path.number, log_likelihood=-max(loss, 0))
            )
    return found
