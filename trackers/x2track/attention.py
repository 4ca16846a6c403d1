"""Self-attention within each period of a packed batch.

The paper has 16 heads of 8 numbers and about 10 samples in a period. On a CPU, torch spends most of a
training step dispatching those tiny products. Here the 16 heads are the lanes of one vector.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from risenv.arrays import FloatArray, IntArray
from risenv.numerics.jit import compiled, inlined
from risenv.numerics.simd import LANES, convert, fabs, load, reinterpret, rint, store
from trackers.x2track.products import PANEL, add_scaled, aligned, load_panel, store_panel

HEADS = LANES  # A of Table I
DEPTH = 8
WIDTH = HEADS * DEPTH
KEY, VALUE, ROW = WIDTH, 2 * WIDTH, 3 * WIDTH
SCALE = DEPTH**-0.5
_POWER_OF_TWO = np.array([math.log(2) ** n / math.factorial(n) for n in range(7)])


def attend(projections: Tensor, starts: IntArray) -> Tensor:
    """Eq. (18) for every head.

    Args:
        projections: Queries, keys and values, shape (samples, 3 · WIDTH), each ordered (DEPTH, HEADS).
        starts: Where each period starts and the last one ends, shape (periods + 1,).
    """
    if projections.is_cpu:
        return _Attention.apply(projections.float().contiguous(), starts)
    return attend_with_torch(projections, starts)


def attend_in_numpy(projections: FloatArray) -> FloatArray:
    """The same for one period."""
    return _forward(projections, np.array([0, len(projections)]))


def attend_with_torch(projections: Tensor, starts: IntArray) -> Tensor:
    """The same on any device."""
    period = torch.from_numpy(np.repeat(np.arange(len(starts) - 1), np.diff(starts))).to(projections.device)
    query, key, value = projections.view(1, -1, 3, DEPTH, HEADS).permute(2, 0, 4, 1, 3).contiguous()
    mixed = functional.scaled_dot_product_attention(query, key, value, period[:, None] == period)
    return mixed[0].permute(1, 2, 0).flatten(1)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, projections: Tensor, starts: IntArray) -> Tensor:
        mixed = torch.from_numpy(_forward(projections.detach().numpy(), starts))
        ctx.save_for_backward(projections, mixed)
        ctx.starts = starts
        return mixed

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        projections, mixed = (saved.detach().numpy() for saved in ctx.saved_tensors)
        gradient = torch.zeros(projections.shape)
        _backward(projections, ctx.starts, mixed, upstream.contiguous().numpy(), gradient.numpy())
        return gradient, None


@inlined
def _load(array: FloatArray, at: int) -> Any:
    """A query, key or value of all heads, to be held in registers."""
    return load_panel(array, at), load_panel(array, at + PANEL)


@inlined
def _store(array: FloatArray, at: int, row: Any) -> None:
    store_panel(array, at, row[0])
    store_panel(array, at + PANEL, row[1])


@inlined
def _zeros() -> Any:
    zero = convert(0.0, np.float32)
    return (zero, zero, zero, zero), (zero, zero, zero, zero)


@inlined
def _plus(total: Any, factor: Any, row: Any) -> Any:
    return add_scaled(total[0], factor, row[0]), add_scaled(total[1], factor, row[1])


@inlined
def _dot(left: Any, right: Any) -> Any:
    ((a, b, c, d), (e, f, g, h)), (low, high) = left, right
    return (a * low[0] + b * low[1] + c * low[2] + d * low[3]) + (
        e * high[0] + f * high[1] + g * high[2] + h * high[3]
    )


@inlined
def exp(x: Any) -> Any:
    """e^x for x ≤ 0, never below 2^−40: smaller weights would bring in slow denormal numbers."""
    x = x * math.log2(math.e)
    x = x + (fabs(x + 40.0) - (x + 40.0)) * 0.5
    whole = rint(x)
    value = convert(_POWER_OF_TWO[6], np.float32)
    for term in range(6):
        value = value * (x - whole) + _POWER_OF_TWO[5 - term]
    return value * reinterpret(reinterpret(whole + (127.0 + 2.0**23), np.uint32) * (1 << 23), np.float32)


@inlined
def _scores(projections: FloatArray, query: int, start: int, end: int, weights: FloatArray) -> Any:
    """Fill `weights[start:end]` with one query's softmax, and return the factor that normalises it."""
    asked = _load(projections, query * ROW)
    top = _dot(asked, _load(projections, query * ROW + KEY))
    for key in range(start, end):
        score = _dot(asked, _load(projections, key * ROW + KEY))
        store(weights, key * HEADS, score)
        top = (top + score + fabs(top - score)) * 0.5
    total = convert(0.0, np.float32)
    for key in range(start, end):
        weight = exp((load(weights, key * HEADS) - top) * SCALE)
        store(weights, key * HEADS, weight)
        total = total + weight
    return 1.0 / total


@compiled
def _forward(projections: FloatArray, starts: IntArray) -> FloatArray:
    weights, mixed = aligned(len(projections), HEADS), aligned(len(projections), WIDTH)
    for period in range(len(starts) - 1):
        start, end = starts[period], starts[period + 1]
        for query in range(start, end):
            norm, total = _scores(projections, query, start, end, weights), _zeros()
            for key in range(start, end):
                total = _plus(total, load(weights, key * HEADS), _load(projections, key * ROW + VALUE))
            _store(mixed, query * WIDTH, _plus(_zeros(), norm, total))
    return mixed


@compiled
def _backward(
    projections: FloatArray, starts: IntArray, mixed: FloatArray, upstream: FloatArray, gradient: FloatArray
) -> None:
    weights, slopes = aligned(len(projections), HEADS), aligned(len(projections), HEADS)
    for period in range(len(starts) - 1):
        start, end = starts[period], starts[period + 1]
        for query in range(start, end):
            norm, above = _scores(projections, query, start, end, weights), _load(upstream, query * WIDTH)
            mean = _dot(above, _load(mixed, query * WIDTH))
            for key in range(start, end):
                weight, at = load(weights, key * HEADS) * norm, key * ROW + VALUE
                store(slopes, key * HEADS, weight * SCALE * (_dot(above, _load(projections, at)) - mean))
                _store(gradient, at, _plus(_load(gradient, at), weight, above))
            asked, total = _load(projections, query * ROW), _zeros()
            for key in range(start, end):
                slope, at = load(slopes, key * HEADS), key * ROW + KEY
                total = _plus(total, slope, _load(projections, at))
                _store(gradient, at, _plus(_load(gradient, at), slope, asked))
            _store(gradient, query * ROW, total)
