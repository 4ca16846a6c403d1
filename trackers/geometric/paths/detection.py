"""Find the paths in a frame: add the strongest that the residual holds, refit them all, and repeat."""

import numpy as np

from risenv.arrays import FloatArray
from risenv.numerics.simd import LANES, convert, load, store
from trackers.geometric.cholesky import factor, inverse_diagonal, padded
from trackers.geometric.jit import compiled, internal
from trackers.geometric.paths.codebook import Codebook
from trackers.geometric.paths.fitting import Fit, Frame, linearise, refine, remove_diffuse, responses
from trackers.geometric.paths.planar import add_product, get, in_fours, inner, put

MAX_ROUNDS = 8
FALSE_ALARM = 16.0  # a path's least energy over one sample's noise: noise passes it in about 1 frame of 300
SIDELOBES = 0.1  # peaks weaker than this share of a round's strongest wait for the next round


@internal
def _profile(frame: Frame, fit: Fit, codebook: Codebook) -> tuple[FloatArray, FloatArray]:
    """What a fit leaves of the CSI at each length, conjugated (a row a channel), and its energy."""
    csi, channels, count = frame.csi, len(frame.weights), len(fit.paths)
    gains, spatial, spectral = fit.gains, fit.spatial, fit.spectral
    weighted = np.zeros((count, 2, csi.shape[2]), np.float32)
    for i in range(count):
        for c in range(channels):
            value = complex(gains[0, 0, i], gains[0, 1, i]) * complex(
                spatial[0, c, 0, i], spatial[0, c, 1, i]
            )
            weighted[i, 0, c], weighted[i, 1, c] = value.real, value.imag
    residual = np.empty(csi.shape, np.float32)
    for k in range(len(csi)):
        for at in range(0, channels, LANES):
            left = get(csi, k, at)
            for i in range(count):
                left = add_product(left, -spectral[0, k, 0, i], -spectral[0, k, 1, i], get(weighted, i, at))
            put(residual, k, at, left)
    echoes = np.empty((in_fours(channels), 2, codebook.spectra.shape[2]), np.float32)
    inner(residual, codebook.spectra, len(csi), echoes)
    return echoes, _energy(echoes)[: len(codebook.lengths)]


@internal
def _energy(matrix: FloatArray) -> FloatArray:
    """Of each column."""
    energy = np.zeros(matrix.shape[2], np.float32)
    for at in range(0, len(energy), LANES):
        for row in range(len(matrix)):
            re, im = get(matrix, row, at)
            store(energy, at, load(energy, at) + re * re + im * im)
    return energy


@internal
def _strongest(values: FloatArray) -> int:
    best = 0
    for i in range(len(values)):
        if values[i] > values[best]:
            best = i
    return best


@internal
def _direction(echoes: FloatArray, length: int, codebook: Codebook) -> tuple[int, int, float]:
    """The best arrival and departure at one of the profile's lengths, and the energy from there."""
    elements, antennas = len(codebook.arrivals), len(codebook.departures)
    echo = np.zeros((elements, 2, padded(antennas)), np.float32)
    for u in range(antennas):
        for e in range(elements):
            echo[e, 0, u], echo[e, 1, u] = (
                echoes[u * elements + e, 0, length],
                -echoes[u * elements + e, 1, length],
            )
    beams = np.empty((in_fours(antennas), 2, codebook.arrivals.shape[2]), np.float32)
    inner(echo, codebook.arrivals, elements, beams)
    arrival, departure, most = _strongest(_energy(beams)), 0, 0.0
    for w in range(codebook.cosines.shape[1]):
        beam = 0j
        for u in range(antennas):
            sent = complex(codebook.departures[u, 0, w], codebook.departures[u, 1, w])
            beam += sent * complex(beams[u, 0, arrival], beams[u, 1, arrival])
        if beam.real**2 + beam.imag**2 > most:
            departure, most = w, beam.real**2 + beam.imag**2
    return arrival, departure, most


@internal
def _add_peaks(
    paths: FloatArray, room: int, echoes: FloatArray, energy: FloatArray, codebook: Codebook, threshold: float
) -> FloatArray:
    """`paths`, and a new one in the best direction at each strong peak of the profile, up to `room`."""
    count, lengths = len(paths), codebook.lengths
    grown, peaks = np.empty((room, paths.shape[1])), np.zeros(len(energy), np.float32)
    for i in range(count):
        for axis in range(paths.shape[1]):
            grown[i, axis] = paths[i, axis]
    for g in range(len(energy)):
        if energy[g] >= energy[g - 1] and energy[g] >= energy[g + 1 - len(energy)]:
            peaks[g] = energy[g]
    misses = 0
    while count < room and misses < 2:
        g = _strongest(peaks)
        if not peaks[g] > threshold:
            break
        peaks[g] = 0.0
        arrival, departure, most = _direction(echoes, g, codebook)
        if not most > threshold:
            misses += 1
            continue
        threshold = max(threshold, SIDELOBES * most)
        before, after = energy[g - 1], energy[g + 1 - len(energy)]
        shift = 0.5 * (after - before) / (2 * energy[g] - before - after + 1e-30)
        grown[count, 0] = lengths[g] + shift * (lengths[1] - lengths[0])
        for axis in range(1, paths.shape[1]):
            grown[count, axis] = codebook.cosines[arrival, departure, axis - 1]
        count += 1
    return grown[:count]


@internal
def _realigned(frame: Frame, paths: FloatArray, drift: float, spacing: float) -> FloatArray:
    """An earlier frame's paths, all lengthened by the amount that best matches this frame."""
    shifts, moved = int(drift / spacing + 0.5), paths.copy()
    if not shifts:
        return moved
    spatial, spectral = responses(frame, paths)
    csi, wavenumbers, width = frame.csi, frame.wavenumbers, spatial.shape[3]
    heard, zero = np.empty((len(csi), 2, width), np.float32), convert(0.0, csi.dtype)
    turns = np.empty((len(csi), 2, padded(2 * shifts + 1)), np.float32)
    for k in range(len(csi)):
        for at in range(0, width, LANES):
            total = (zero, zero)
            for c in range(len(frame.weights)):
                total = add_product(total, csi[k, 0, c], -csi[k, 1, c], get(spatial, c, at))
            re, im = get(spectral, k, at)
            put(heard, k, at, add_product((zero, zero), re, im, total))
        step = complex(np.cos(spacing * wavenumbers[k]), np.sin(spacing * wavenumbers[k]))
        turn = complex(np.cos(shifts * spacing * wavenumbers[k]), -np.sin(shifts * spacing * wavenumbers[k]))
        for shift in range(turns.shape[2]):
            turns[k, 0, shift], turns[k, 1, shift] = turn.real, turn.imag
            turn *= step
    matches = np.empty((in_fours(2 * shifts + 1), 2, width), np.float32)
    inner(turns, heard, len(csi), matches)
    totals = np.zeros(2 * shifts + 1, np.float32)
    for shift in range(len(totals)):
        for i in range(len(paths)):
            totals[shift] += np.sqrt(matches[shift, 0, i] ** 2 + matches[shift, 1, i] ** 2)
    for i in range(len(paths)):
        moved[i, 0] += (_strongest(totals) - shifts) * spacing
    return moved


@internal
def _without_weakest(fit: Fit, least: float) -> FloatArray:
    """The paths, less the one that explains the least on its own if that is under `least`. One stays."""
    paths, weakest = fit.paths, -1
    for i in range(len(paths) if len(paths) > 1 else 0):
        if fit.unique[i] < least:
            weakest, least = i, fit.unique[i]
    if weakest < 0:
        return paths
    for axis in range(paths.shape[1]):
        paths[weakest, axis] = paths[-1, axis]
    return paths[:-1]


@compiled
def find_paths(
    frame: Frame, codebook: Codebook, noise: float, room: int, start: FloatArray, drift: float
) -> FloatArray:
    """The paths of a frame. Its CSI is used up.

    Args:
        noise: The variance of one weighted sample.
        room: The most paths to find.
        start: A guess at some paths, shape (paths, 1 + cosines); it may have no rows.
        drift: How far the clock may have moved all their lengths, in metres.

    Returns:
        Shape (paths, 3, 1 + cosines): the length in metres and the cosines; their variances; the power.
    """
    remove_diffuse(frame.csi, frame.diffuse)
    energy = 0.0
    for part in frame.csi.reshape(-1):
        energy += float(part * part)
    threshold = max(FALSE_ALARM * noise, frame.model_error * energy, 1e-30)
    signal = energy - noise * len(frame.csi) * len(frame.weights)

    paths = _realigned(
        frame, start, drift if len(start) else 0.0, (codebook.lengths[1] - codebook.lengths[0]) / 2
    )
    fit = linearise(frame, paths)
    for turn in range(MAX_ROUNDS + 1):
        fit = refine(frame, fit, signal, 0.1, threshold / 4)
        paths = _without_weakest(fit, threshold / 2)
        while len(paths) < len(fit.paths):
            fit = linearise(frame, paths)
            paths = _without_weakest(fit, threshold / 2)
        echoes, profile = _profile(frame, fit, codebook)
        paths = _add_peaks(fit.paths, room, echoes, profile, codebook, threshold)
        if len(paths) == len(fit.paths) or turn == MAX_ROUNDS:
            break
        fit = linearise(frame, paths)
    return _describe(refine(frame, fit, signal, 0.0, threshold / 32), codebook, profile, noise)


@internal
def _describe(fit: Fit, codebook: Codebook, profile: FloatArray, noise: float) -> FloatArray:
    """Add each path's Cramér–Rao variances, taking what the fit leaves near its length as noise."""
    count, size = fit.paths.shape
    system = fit.curvature
    for m in range(len(system)):
        system[m, m] += 1e-6 * abs(system[m, m]) + 1e-30
    factor(system)
    spread = inverse_diagonal(system)
    found = np.empty((count, 3, size))
    spacing = codebook.lengths[1] - codebook.lengths[0]
    for i in range(count):
        nearest = int(np.rint((fit.paths[i, 0] - codebook.lengths[0]) / spacing))
        left = noise
        for g in range(nearest - 2, nearest + 3):
            left = max(left, profile[g % len(profile)] / fit.spatial.shape[1])
        for axis in range(size):
            found[i, 0, axis] = fit.paths[i, axis]
            found[i, 1, axis] = left / 2 * spread[axis * count + i]
            found[i, 2, axis] = fit.gains[0, 0, i] ** 2 + fit.gains[0, 1, i] ** 2
    return found
