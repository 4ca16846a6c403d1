"""Moving paths off the dictionary's grid, all together, to where they fit best.

A path is three phase steps in radians: from one row to the next, one column to the next, and one subcarrier
to the next. Its complex gains are linear, and are projected out (Gauss–Newton with variable projection).
"""

from typing import NamedTuple

import numpy as np

from risenv.arrays import ComplexArray, FloatArray, IntArray
from risenv.numerics.jit import compiler

_compiled = compiler(fastmath={"reassoc", "contract"})


class Manifold(NamedTuple):
    """What a path looks like in the samples.

    Attributes:
        grids: Each aperture's (rows, columns), shape (apertures, 2).
        weights: What the pilots make of each element's field, as float32 (re, im); shape
            (2, pilots, elements), the apertures one after another. Empty where each element is a channel.
        tones: The subcarriers' offsets from their mean, in steps, shape (subcarriers,).
        notched: Whether the mean over the subcarriers has been taken out.
    """

    grids: IntArray
    weights: FloatArray
    tones: FloatArray
    notched: bool


@_compiled
def _wave(step: float, count: int) -> ComplexArray:
    wave, turn = np.empty(count, np.complex128), np.exp(1j * step)
    wave[0] = np.exp(-0.5j * step * (count - 1))
    for index in range(1, count):
        wave[index] = wave[index - 1] * turn
    return wave


@_compiled
def _spatial(out: ComplexArray, manifold: Manifold, aperture: int, steps: FloatArray) -> None:
    """A path's response and its derivatives by the row and column steps, shape (3, channels)."""
    rows, columns = manifold.grids[aperture, 0], manifold.grids[aperture, 1]
    down, across = _wave(steps[0], rows), _wave(steps[1], columns)
    first = 0
    for earlier in range(aperture):
        first += manifold.grids[earlier, 0] * manifold.grids[earlier, 1]
    fields = np.empty((4, rows * columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            field, n = down[row] * across[column], row * columns + column
            fields[0, n], fields[1, n] = field.real, field.imag
            fields[2, n], fields[3, n] = row - (rows - 1) / 2, column - (columns - 1) / 2
            if manifold.weights.size == 0:
                out[0, n], out[1, n], out[2, n] = field, 1j * fields[2, n] * field, 1j * fields[3, n] * field
    for pilot in range(manifold.weights.shape[1]):
        w_re, w_im = manifold.weights[0, pilot, first:], manifold.weights[1, pilot, first:]
        re = im = row_re = row_im = column_re = column_im = np.float32(0)
        for n in range(rows * columns):
            x, y = (
                w_re[n] * fields[0, n] - w_im[n] * fields[1, n],
                w_re[n] * fields[1, n] + w_im[n] * fields[0, n],
            )
            re, im = re + x, im + y
            row_re, row_im = row_re + x * fields[2, n], row_im + y * fields[2, n]
            column_re, column_im = column_re + x * fields[3, n], column_im + y * fields[3, n]
        out[0, pilot], out[1, pilot] = complex(re, im), complex(-row_im, row_re)
        out[2, pilot] = complex(-column_im, column_re)


@_compiled
def _linearise(samples: ComplexArray, manifold: Manifold, apertures: IntArray, steps: FloatArray) -> tuple:
    """The energy that paths explain, its gradient, the Fisher information, the gains and the atoms."""
    (snapshots, channels, tones), count = samples.shape, len(steps)
    spatial, spectral = (
        np.empty((3 * count, channels), np.complex128),
        np.empty((2 * count, tones), np.complex128),
    )
    for path in range(count):
        _spatial(spatial[3 * path : 3 * path + 3], manifold, apertures[path], steps[path])
        mean = slope_mean = 0j
        for tone in range(tones):
            angle = steps[path, 2] * manifold.tones[tone]
            spectral[2 * path, tone] = wave = complex(np.cos(angle), np.sin(angle))
            spectral[2 * path + 1, tone] = slope = 1j * manifold.tones[tone] * wave
            mean, slope_mean = mean + wave / tones, slope_mean + slope / tones
        for tone in range(tones if manifold.notched else 0):
            spectral[2 * path, tone] -= mean
            spectral[2 * path + 1, tone] -= slope_mean

    # The atoms and then their derivatives are products of the two parts, and so are their inner products.
    left, right = np.empty(4 * count, np.int64), np.empty(4 * count, np.int64)
    for path in range(count):
        left[path], right[path] = 3 * path, 2 * path
        for axis in range(3):
            left[count + 3 * path + axis] = 3 * path + (axis + 1) % 3
            right[count + 3 * path + axis] = 2 * path + axis // 2
    in_space, in_frequency = np.dot(np.conj(spatial), spatial.T), np.dot(np.conj(spectral), spectral.T)
    by_channel = np.dot(np.conj(spectral), samples.reshape(-1, tones).T)
    gram = np.empty((4 * count, 4 * count + snapshots), np.complex128)
    for i in range(4 * count):
        for j in range(4 * count):
            gram[i, j] = in_space[left[i], left[j]] * in_frequency[right[i], right[j]]
        for snapshot in range(snapshots):
            total = 0j
            for channel in range(channels):
                total += (
                    np.conj(spatial[left[i], channel]) * by_channel[right[i], snapshot * channels + channel]
                )
            gram[i, 4 * count + snapshot] = total

    # Eliminating the atoms leaves their gains above, and below the derivatives projected away from them.
    explained = 0.0
    for path in range(count):
        pivot = gram[path, path].real + 1e-9 * in_space[3 * path, 3 * path].real * tones + 1e-300
        for snapshot in range(snapshots):
            explained += abs(gram[path, 4 * count + snapshot]) ** 2 / pivot
        for j in range(path + 1, gram.shape[1]):
            gram[path, j] /= pivot
        for i in range(4 * count):
            for j in range(path + 1, gram.shape[1] if i != path else 0):
                gram[i, j] -= gram[i, path] * gram[path, j]
    gains = gram[:count, 4 * count :].copy()
    gradient, information = np.zeros(3 * count), np.zeros((3 * count, 3 * count))
    for i in range(3 * count):
        for snapshot in range(snapshots):
            own = 2 * np.conj(gains[i // 3, snapshot])
            gradient[i] += (own * gram[count + i, 4 * count + snapshot]).real
            for j in range(3 * count):
                information[i, j] += (own * gains[j // 3, snapshot] * gram[count + i, count + j]).real
    return explained, gradient, information, gains, spatial[::3].copy(), spectral[::2].copy()


@_compiled
def refine(
    samples: ComplexArray,
    manifold: Manifold,
    apertures: IntArray,
    start: FloatArray,
    tolerance: float,
    iterations: int,
) -> tuple:
    """Levenberg–Marquardt steps from `start` (paths, 3), while one explains `tolerance` more energy.

    Args:
        samples: Complex128, shape (snapshots, channels, subcarriers). The snapshots share the paths.

    Returns:
        The phase steps, the energy explained, the Fisher information (3 · paths, 3 · paths) at unit noise,
        the gains (paths, snapshots), and the atoms' parts (paths, channels) and (paths, subcarriers).
    """
    steps, damping = start, 1e-4
    best = _linearise(samples, manifold, apertures, steps)
    for _ in range(iterations):
        damped = best[2].copy()
        for i in range(len(damped)):
            damped[i, i] += damping * abs(damped[i, i]) + tolerance
        change = np.linalg.solve(damped, best[1])
        if np.dot(change, best[1]) / 2 < tolerance:
            break
        moved = steps + change.reshape(-1, 3)
        trial = _linearise(samples, manifold, apertures, moved)
        if trial[0] > best[0]:
            steps, best, damping = moved, trial, damping / 10
        else:
            damping = max(30 * damping, 1e-2)
    return steps, best[0], best[2], best[3], best[4], best[5]
