"""The maximum-likelihood fit of a given number of plane waves to one frame.

A path is gain · exp(j cosines · slopes[:, channel]) · exp(−j wavenumber · length). The gains are solved
for outright (variable projection), and every inner product splits into a spatial and a spectral factor.
Complex matrices are planar, with a column for each path. Sums over the samples are in single precision.
"""

from typing import NamedTuple

import numpy as np

from risenv.arrays import FloatArray
from risenv.numerics.elementary import phasor
from risenv.numerics.simd import LANES, convert, load, store
from trackers.geometric.cholesky import factor, padded, solve
from trackers.geometric.jit import internal
from trackers.geometric.paths.planar import add_product, get, in_fours, inner, inverse, put, times, widened

RIDGE = 3e-6  # stops two paths from merging into huge gains that cancel
MAX_ITERATIONS = 5
TURN = 2 * np.pi


class Frame(NamedTuple):
    """One stream's CSI, ready to fit.

    Attributes:
        csi: Weighted and planar, with a row for each subcarrier and a column for each channel.
        weights: Of each channel; 0 for a dead element.
        slopes: Phase per unit of each direction cosine, in radians, shape (cosines, channels).
        wavenumbers: From the band's centre, in rad/m, shape (subcarriers,).
        diffuse: Real orthonormal spectra that the fit ignores, shape (spectra, subcarriers).
        model_error: The share of the energy under which a peak may be the plane-wave model's own error.
    """

    csi: FloatArray
    weights: FloatArray
    slopes: FloatArray
    wavenumbers: FloatArray
    diffuse: FloatArray
    model_error: float


class Fit(NamedTuple):
    """Some paths and how well they fit. The last two run quantity by quantity, then path by path."""

    paths: FloatArray  # (paths, quantities): the length, then the cosines
    gains: FloatArray  # one planar row
    explained: float  # energy
    unique: FloatArray  # the energy that each path alone explains
    spatial: FloatArray  # the responses, then their derivatives by each cosine
    spectral: FloatArray  # the responses, then their derivatives by length
    gradient: FloatArray
    curvature: FloatArray


@internal
def remove_diffuse(spectra: FloatArray, diffuse: FloatArray) -> None:
    """Project the diffuse spectra out of each column."""
    zero = convert(0.0, spectra.dtype)
    for d in range(len(diffuse)):
        for at in range(0, spectra.shape[2], LANES):
            share = (zero, zero)
            for k in range(len(spectra)):
                share = add_product(share, diffuse[d, k], 0.0, get(spectra, k, at))
            for k in range(len(spectra)):
                put(spectra, k, at, add_product(get(spectra, k, at), -diffuse[d, k], 0.0, share))


@internal
def responses(frame: Frame, paths: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The spatial and the spectral factors of the paths, as a `Fit` holds them."""
    (count, size), width = paths.shape, padded(len(paths))
    weights, slopes, wavenumbers = frame.weights, frame.slopes, frame.wavenumbers
    channels, subcarriers = len(weights), len(wavenumbers)
    turns = np.zeros((size, width))
    for i in range(count):
        for axis in range(size):
            turns[axis, i] = paths[i, axis] / TURN
    spatial, spectral = (
        np.empty((size, channels, 2, width), np.float32),
        np.empty((2, subcarriers, 2, width), np.float32),
    )
    for at in range(0, width, LANES):
        for c in range(channels):
            phase = convert(0.0, turns.dtype)
            for axis in range(1, size):
                phase = phase + slopes[axis - 1, c] * load(turns, axis * width + at)
            re, im = phasor(phase, np.float32)
            re, im = re * weights[c], im * weights[c]
            put(spatial, c, at, (re, im))
            for axis in range(1, size):
                put(spatial, axis * channels + c, at, (-slopes[axis - 1, c] * im, slopes[axis - 1, c] * re))
        for k in range(subcarriers):
            re, im = phasor(-wavenumbers[k] * load(turns, at), np.float32)
            put(spectral, k, at, (re, im))
            put(spectral, subcarriers + k, at, (wavenumbers[k] * im, -wavenumbers[k] * re))
    for order in range(2):
        remove_diffuse(spectral[order], frame.diffuse)
    return spatial, spectral


@internal
def _products(
    frame: Frame, spatial: FloatArray, spectral: FloatArray, count: int
) -> tuple[FloatArray, FloatArray]:
    """The inner products of the basis with itself (on and above the diagonal), and of the CSI with it.

    Block 0 of the basis is the paths, and block 1 + q their derivatives by quantity q.
    """
    size, channels, _, width = spatial.shape
    rows, subcarriers = in_fours(count), spectral.shape[1]
    across, along = (
        np.empty((size, size, rows, 2, width), np.float32),
        np.empty((2, 2, rows, 2, width), np.float32),
    )
    heard = np.empty((2, in_fours(channels), 2, width), np.float32)
    for a in range(size):
        for b in range(a, size):
            inner(spatial[a], spatial[b], channels, across[a, b])
    for a in range(2):
        inner(frame.csi, spectral[a], subcarriers, heard[a])
        for b in range(2):
            if a <= b or size > 1:
                inner(spectral[a], spectral[b], subcarriers, along[a, b])

    gram, match = np.empty((size + 1, size + 1, rows, 2, width)), np.empty((size + 1, 2, width))
    zero = convert(0.0, gram.dtype)
    for b in range(size + 1):
        space, band = max(b - 1, 0), int(b == 1)
        for at in range(0, width, LANES):
            total = (zero, zero)
            for c in range(channels):
                re, im = widened(get(spatial, space * channels + c, at))
                total = add_product(total, re, im, widened(get(heard, band * heard.shape[1] + c, at)))
            put(match, b, at, total)
            for a in range(b + 1):
                in_space, in_band = (max(a - 1, 0) * size + space) * rows, (2 * (a == 1) + band) * rows
                for i in range(count):
                    both = times(widened(get(across, in_space + i, at)), widened(get(along, in_band + i, at)))
                    put(gram, (a * (size + 1) + b) * rows + i, at, both)
    for i in range(count):
        gram[0, 0, i, 0, i] += RIDGE * across[0, 0, i, 0, i] * subcarriers
    return gram, match


@internal
def linearise(frame: Frame, paths: FloatArray) -> Fit:
    """The best gains for `paths`, and Kaufman's Gauss–Newton system for moving them."""
    (count, size), width, rows = paths.shape, padded(len(paths)), in_fours(len(paths))
    spatial, spectral = responses(frame, paths)
    gram, match = _products(frame, spatial, spectral, count)
    inverted = inverse(gram[0, 0], count)
    gains, unique, explained = np.zeros((1, 2, width)), np.empty(count), 0.0
    for i in range(count):
        gain = 0j
        for j in range(count):
            gain += complex(inverted[i, 0, j], inverted[i, 1, j]) * complex(match[0, 0, j], -match[0, 1, j])
        gains[0, 0, i], gains[0, 1, i] = gain.real, gain.imag
        unique[i] = (gain.real**2 + gain.imag**2) / inverted[i, 0, i]
        explained += gain.real * match[0, 0, i] - gain.imag * match[0, 1, i]

    # A vector overhangs its block, and the next block overwrites the excess.
    unknowns = size * count
    span = padded(unknowns + LANES)
    gradient, curvature = np.empty(span), np.zeros((unknowns, span))
    refit, absorbed = np.empty((rows, 2, width)), np.empty((rows, 2, width))
    for b in range(size):
        inner(inverted, gram[0, b + 1], count, refit)
        for at in range(0, width, LANES):
            left = get(match, b + 1, at)
            for i in range(count):
                left = add_product(left, -gains[0, 0, i], gains[0, 1, i], get(gram, (b + 1) * rows + i, at))
            store(gradient, b * count + at, times(left, get(gains, 0, at))[0])
        for a in range(b + 1):
            inner(gram[0, a + 1], refit, count, absorbed)
            for i in range(count):
                for at in range(0, width, LANES):
                    whole, lost = (
                        get(gram, ((a + 1) * (size + 1) + b + 1) * rows + i, at),
                        get(absorbed, i, at),
                    )
                    re, im = times((whole[0] - lost[0], whole[1] - lost[1]), get(gains, 0, at))
                    entries = gains[0, 0, i] * re + gains[0, 1, i] * im
                    store(curvature, (a * count + i) * span + b * count + at, entries)
    return Fit(paths, gains, explained, unique, spatial, spectral, gradient, curvature)


@internal
def refine(frame: Frame, fit: Fit, energy: float, share: float, tolerance: float) -> Fit:
    """Levenberg–Marquardt, until a step promises under `tolerance` plus `share` of what `energy` leaves."""
    count, size = fit.paths.shape
    damping = 1e-3
    for _ in range(MAX_ITERATIONS):
        system, step = fit.curvature.copy(), fit.gradient.copy()
        for m in range(len(system)):
            system[m, m] += damping * abs(system[m, m]) + tolerance
        factor(system)
        solve(system, step)
        moved, promise = fit.paths.copy(), 0.0
        for axis in range(size):
            for i in range(count):
                moved[i, axis] += step[axis * count + i]
                promise += step[axis * count + i] * fit.gradient[axis * count + i]
        if not promise > tolerance + share * max(energy - fit.explained, 0.0):
            break
        trial = linearise(frame, moved)
        if trial.explained > fit.explained:
            fit, damping = trial, damping / 5
        else:
            damping = max(10 * damping, 0.1)
    return fit
