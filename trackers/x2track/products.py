"""Products of a few rows with a fixed matrix. BLAS would pack the matrix anew for each; this does so once."""

from typing import Any

import numpy as np

from risenv.arrays import FloatArray
from risenv.numerics.jit import compiled, inlined
from risenv.numerics.simd import LANES, fabs, load, store

PANEL = 4 * LANES  # columns that are summed at once, for each of four rows


@compiled
def aligned(rows: int, columns: int) -> FloatArray:
    """An empty matrix that starts on a cache line: a vector that straddles two loads at half the speed."""
    memory = np.empty(rows * columns + LANES, np.float32)
    start = LANES - np.int64(memory.ctypes.data) // 4 % LANES
    return memory[start : start + rows * columns].reshape(rows, columns)


def pack(weight: FloatArray, bias: FloatArray) -> FloatArray:
    """Lay out a weight (outputs, inputs) and its bias in the order that `multiply` reads them."""
    whole = np.pad(np.column_stack([bias, weight]), ((0, -len(bias) % PANEL), (0, 0)))
    panels = aligned(whole.size // PANEL, PANEL).reshape(-1, whole.shape[1], PANEL)
    panels[:] = whole.reshape(len(panels), PANEL, -1).transpose(0, 2, 1)
    return panels


@inlined
def load_panel(array: FloatArray, at: int) -> Any:
    return load(array, at), load(array, at + LANES), load(array, at + 2 * LANES), load(array, at + 3 * LANES)


@inlined
def add_scaled(total: Any, factor: Any, panel: Any) -> Any:
    a, b, c, d = total
    return a + factor * panel[0], b + factor * panel[1], c + factor * panel[2], d + factor * panel[3]


@inlined
def store_panel(array: FloatArray, at: int, panel: Any) -> None:
    store(array, at, panel[0])
    store(array, at + LANES, panel[1])
    store(array, at + 2 * LANES, panel[2])
    store(array, at + 3 * LANES, panel[3])


@compiled
def multiply(x: FloatArray, panels: FloatArray, relu: bool) -> FloatArray:
    """x·Wᵀ + b, and optionally its ReLU, with columns of zeros up to a whole panel."""
    (rows, inputs), columns = x.shape, len(panels) * PANEL
    out = aligned(rows + 3, columns)
    for panel in range(len(panels)):
        bias_at = panel * (inputs + 1) * PANEL
        for row in range(0, rows, 4):
            second, third, fourth = min(row + 1, rows - 1), min(row + 2, rows - 1), min(row + 3, rows - 1)
            a = b = c = d = load_panel(panels, bias_at)
            for k in range(inputs):
                weights = load_panel(panels, bias_at + (k + 1) * PANEL)
                a = add_scaled(a, x.flat[row * inputs + k], weights)
                b = add_scaled(b, x.flat[second * inputs + k], weights)
                c = add_scaled(c, x.flat[third * inputs + k], weights)
                d = add_scaled(d, x.flat[fourth * inputs + k], weights)
            at = row * columns + panel * PANEL
            store_panel(out, at, a)
            store_panel(out, at + columns, b)
            store_panel(out, at + 2 * columns, c)
            store_panel(out, at + 3 * columns, d)
    for at in range(0, rows * columns if relu else 0, LANES):
        store(out, at, (load(out, at) + fabs(load(out, at))) * 0.5)
    return out[:rows]
