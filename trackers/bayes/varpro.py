"""Fitting paths' lengths to a frame by variable projection (Golub and Pereyra, 1973).

The amplitudes are projected out, and Gauss–Newton steps move all lengths at once. That tells apart paths that
are much closer than c / bandwidth. A frame has the shape (rows, subcarriers), and its noise has unit
variance.
"""

import cmath

import numpy as np

from risenv.arrays import ComplexArray, FloatArray
from risenv.numerics.jit import compiler

_ITERATIONS = 12
compiled = compiler(fastmath={"reassoc", "contract", "nsz"})

Fit = tuple[ComplexArray, ComplexArray, FloatArray, FloatArray, float]
"""The dual basis (paths, subcarriers) and the residual frame; the lengths' gradient and information; the
misfit."""


@compiled
def _inner(left: ComplexArray, right: ComplexArray) -> complex:
    total = 0j
    for index in range(len(left)):
        total += left[index].conjugate() * right[index]
    return total


@compiled
def _subtract(target: ComplexArray, factor: complex, source: ComplexArray) -> None:
    for index in range(len(target)):
        target[index] -= factor * source[index]


@compiled
def fit(frame: ComplexArray, slopes: FloatArray, lengths: FloatArray, resolution: float) -> Fit:
    """Fit paths' lengths and amplitudes to a frame.

    Args:
        slopes: Each subcarrier's phase for a metre of length, in radians.
    """
    paths, (rows, subcarriers) = len(lengths), frame.shape
    ramps, turns = (
        np.empty((paths, subcarriers), np.complex128),
        np.empty((paths, subcarriers), np.complex128),
    )
    duals = np.empty((paths, subcarriers), np.complex128)
    for path in range(paths):
        for index in range(subcarriers):
            ramps[path, index] = duals[path, index] = cmath.rect(1.0, slopes[index] * lengths[path])
            turns[path, index] = ramps[path, index] * (1j * slopes[index])
        # Greville's recursion: each dual is orthogonal to every ramp but its own.
        for _ in range(2):
            for other in range(path):
                _subtract(duals[path], _inner(duals[other], duals[path]), ramps[other])
        scale = 1 / (_inner(duals[path], duals[path]).real + 1e-12)
        for index in range(subcarriers):
            duals[path, index] *= scale
        for other in range(path):
            _subtract(duals[other], _inner(ramps[path], duals[other]), duals[path])
    residual, amplitudes = frame.copy(), np.empty((paths, rows), np.complex128)
    for path in range(paths):
        for other in range(paths):
            _subtract(turns[path], _inner(duals[other], turns[path]), ramps[other])
        for row in range(rows):
            amplitudes[path, row] = _inner(duals[path], frame[row])
            _subtract(residual[row], amplitudes[path, row], ramps[path])
    gradient, information, misfit = np.zeros(paths), np.zeros((paths, paths)), 0.0
    for row in range(rows):
        misfit += _inner(residual[row], residual[row]).real
        for path in range(paths):
            gradient[path] += (
                2 * (amplitudes[path, row].conjugate() * _inner(turns[path], residual[row])).real
            )
    for path in range(paths):
        for other in range(paths):
            both = _inner(turns[path], turns[other]) * _inner(amplitudes[path], amplitudes[other])
            information[path, other] = 2 * both.real + (path == other) / resolution**2
    return duals, residual, gradient, information, misfit


@compiled
def _solve(matrix: FloatArray, vector: FloatArray) -> FloatArray:
    """For a small positive matrix, by Gauss–Jordan elimination. LAPACK's call would take longer."""
    rest, found = matrix.copy(), vector.copy()
    for pivot in range(len(found)):
        for row in range(len(found)):
            factor = (row != pivot) * rest[row, pivot] / rest[pivot, pivot]
            found[row] -= factor * found[pivot]
            for column in range(len(found)):
                rest[row, column] -= factor * rest[pivot, column]
    for row in range(len(found)):
        found[row] /= rest[row, row]
    return found


@compiled
def refine(
    frame: ComplexArray, slopes: FloatArray, lengths: FloatArray, resolution: float
) -> tuple[FloatArray, Fit]:
    """The lengths near these that fit best, and their fit."""
    best, reach = fit(frame, slopes, lengths, resolution), resolution / 3
    for _ in range(_ITERATIONS):
        step, gain, longest = _solve(best[3], best[2]), 0.0, 1e-12
        for path in range(len(step)):
            gain, longest = gain + step[path] * best[2][path], max(longest, abs(step[path]))
        if gain < 0.2 + 0.005 * (best[4] - frame.size):
            break
        for path in range(len(step)):
            step[path] = lengths[path] + step[path] * min(1.0, reach / longest)
        tried = fit(frame, slopes, step, resolution)
        if tried[4] < best[4]:
            lengths, best = step, tried
        else:
            reach = min(reach, longest) / 3
    return lengths, best
