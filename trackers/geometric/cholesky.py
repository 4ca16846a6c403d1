"""Symmetric positive definite systems. At these sizes a call to LAPACK costs more than its work.

A matrix of size n has the shape (n, `padded(n)`) or wider, and only its upper triangle counts.
"""

import numpy as np

from risenv.arrays import FloatArray
from risenv.numerics.jit import inlined
from risenv.numerics.simd import LANES, load, store
from trackers.geometric.jit import internal


@inlined
def padded(count: int) -> int:
    """The least multiple of `LANES` that holds `count`."""
    return (count + LANES - 1) & -LANES


@internal
def factor(matrix: FloatArray) -> float:
    """Overwrite the matrix with the U of Uᵀ U, and return log det U.

    Zeros are skipped, so a band with a dense border takes little more than its entries do.
    """
    size, width = matrix.shape
    columns, runs, log_determinant = np.empty(size, np.int64), np.empty(size, np.int64), 0.0
    least = np.empty(size)
    for j in range(size):
        least[j] = 1e-14 * abs(matrix[j, j]) + 1e-100
    for j in range(size):
        lost = not matrix[j, j] > least[j]  # to rounding: leave that unknown loose, and tied to no other
        pivot = np.sqrt(1e8 * least[j] if lost else matrix[j, j])
        matrix[j, j] = pivot
        log_determinant += np.log(pivot)
        filled = run_count = 0
        for i in range(j + 1, size):
            if lost:
                matrix[j, i] = 0.0
            elif matrix[j, i] != 0.0:
                matrix[j, i] /= pivot
                columns[filled] = i
                filled += 1
                if not run_count or runs[run_count - 1] != i & -LANES:
                    runs[run_count] = i & -LANES
                    run_count += 1
        for run in range(run_count):
            at = runs[run]
            row = load(matrix, j * width + at)
            for entry in range(filled):
                i = columns[entry]
                if i >= at + LANES:
                    break
                store(matrix, i * width + at, load(matrix, i * width + at) - matrix[j, i] * row)
    return log_determinant


@internal
def solve(upper: FloatArray, x: FloatArray) -> None:
    """Overwrite a vector b with the x of Uᵀ U x = b."""
    size = len(upper)
    for j in range(size):
        x[j] = value = x[j] / upper[j, j]
        for i in range(np.uint64(j + 1), np.uint64(size)):  # unsigned, so that the loop vectorises
            x[i] -= upper[j, i] * value
    for j in range(size - 1, -1, -1):
        rest = x[j]
        for i in range(np.uint64(j + 1), np.uint64(size)):
            rest -= upper[j, i] * x[i]
        x[j] = rest / upper[j, j]


@internal
def inverse_diagonal(upper: FloatArray) -> FloatArray:
    """The diagonal of the inverse of Uᵀ U, padded."""
    size, width = len(upper), padded(len(upper))
    inverse, diagonal = np.zeros((size, width)), np.zeros(width)  # the inverse of Uᵀ
    for i in range(size):
        inverse[i, i] = 1.0
        for at in range(0, i + 1, LANES):
            row = load(inverse, i * width + at)
            for k in range(at, i):
                row = row - upper[k, i] * load(inverse, k * width + at)
            row = row * (1 / upper[i, i])
            store(inverse, i * width + at, row)
            store(diagonal, at, load(diagonal, at) + row * row)
    return diagonal
