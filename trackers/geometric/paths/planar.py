"""Small complex matrices, laid out for vector registers.

A *planar* matrix has the shape (rows, 2, width): each row's real parts, then its imaginary parts, padded to
whole vectors. At these sizes a product in this form takes under half the time that BLAS does.
"""

from typing import Any

import numpy as np

from risenv.arrays import ComplexArray, FloatArray
from risenv.numerics.elementary import product
from risenv.numerics.jit import inlined
from risenv.numerics.simd import LANES, convert, load, store
from trackers.geometric.cholesky import padded
from trackers.geometric.jit import internal

Lanes = tuple[Any, Any]
"""The real and imaginary parts of `LANES` neighbours in a row."""


def to_planar(matrix: ComplexArray) -> FloatArray:
    """A complex matrix in planar form and single precision."""
    rows, columns = matrix.shape
    planar = np.zeros((rows, 2, -(-columns // LANES) * LANES), np.float32)
    planar[:, 0, :columns], planar[:, 1, :columns] = matrix.real, matrix.imag
    return planar


@inlined
def get(matrix: FloatArray, row: int, at: int) -> Lanes:
    """Columns `at` onward. In a stack of matrices, `row` counts on through the stack."""
    start = 2 * row * matrix.shape[-1] + at
    return load(matrix, start), load(matrix, start + matrix.shape[-1])


@inlined
def put(matrix: FloatArray, row: int, at: int, values: Lanes) -> None:
    start = 2 * row * matrix.shape[-1] + at
    store(matrix, start, convert(values[0], matrix.dtype))
    store(matrix, start + matrix.shape[-1], convert(values[1], matrix.dtype))


@inlined
def widened(values: Lanes) -> Lanes:
    return convert(values[0], np.float64), convert(values[1], np.float64)


@inlined
def times(a: Lanes, b: Lanes) -> Lanes:
    return product(a[0], a[1], b[0], b[1])


@inlined
def add_product(total: Lanes, re: Any, im: Any, values: Lanes) -> Lanes:
    """total + (re + j·im) · values."""
    return total[0] + re * values[0] - im * values[1], total[1] + re * values[1] + im * values[0]


@internal
def inner(left: FloatArray, right: FloatArray, terms: int, out: FloatArray) -> None:
    """out = leftᴴ · right, over their first `terms` rows. `out` has a multiple of 4 rows."""
    zero = convert(0.0, right.dtype)
    for at in range(0, right.shape[2], LANES):
        for i in range(0, len(out), 4):
            a = b = c = d = (zero, zero)
            for k in range(terms):
                values = get(right, k, at)
                a = add_product(a, left[k, 0, i], -left[k, 1, i], values)
                b = add_product(b, left[k, 0, i + 1], -left[k, 1, i + 1], values)
                c = add_product(c, left[k, 0, i + 2], -left[k, 1, i + 2], values)
                d = add_product(d, left[k, 0, i + 3], -left[k, 1, i + 3], values)
            put(out, i, at, a)
            put(out, i + 1, at, b)
            put(out, i + 2, at, c)
            put(out, i + 3, at, d)


@inlined
def in_fours(count: int) -> int:
    """The rows that `inner` needs for `count` results."""
    return (count + 3) & -4


@internal
def inverse(matrix: FloatArray, size: int) -> FloatArray:
    """The inverse of a positive definite matrix, by Gauss–Jordan elimination. The matrix is used up."""
    inverted = np.zeros((size, 2, padded(size)))
    for i in range(size):
        inverted[i, 0, i] = 1.0
    for i in range(size):
        pivot = 1 / matrix[i, 0, i]
        for j in range(size):
            re, im = pivot * matrix[j, 0, i], pivot * matrix[j, 1, i]
            if j != i:
                for at in range(0, size, LANES):
                    put(matrix, j, at, add_product(get(matrix, j, at), -re, -im, get(matrix, i, at)))
                    put(inverted, j, at, add_product(get(inverted, j, at), -re, -im, get(inverted, i, at)))
    for i in range(size):
        for at in range(0, size, LANES):
            put(inverted, i, at, times((1 / matrix[i, 0, i], 0.0), get(inverted, i, at)))
    return inverted
