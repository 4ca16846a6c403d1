"""A forward and a backward GRU over each period of a packed batch, with the equations of `torch.nn.GRU`.

On a CPU, torch dispatches a dozen small operations for each sample, which makes a step of a busy period
take over 10 ms. Here the recurrence is one compiled loop. Other devices use torch's own.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from risenv.arrays import FloatArray, IntArray
from risenv.numerics.jit import compiled, inlined
from risenv.numerics.simd import LANES, fabs, load, store
from trackers.x2track.attention import exp
from trackers.x2track.frames import FEATURES
from trackers.x2track.inference import Affine, Layer, snapshot
from trackers.x2track.products import add_scaled, aligned, load_panel, store_panel
from trackers.x2track.sequence import quieten

STATE = FEATURES // 2  # of one direction: one panel
RESET, UPDATE, NEW, GATES = 0, STATE, 2 * STATE, 3 * STATE


class GRUPair(nn.Module):
    """Shape (samples, FEATURES) in and out: the forward state, then the backward one."""

    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(FEATURES, STATE, bidirectional=True)
        quieten(*(parameter[NEW:] for parameter in self.gru.parameters()))

    def forward(self, x: Tensor, starts: IntArray) -> Tensor:
        if not x.is_cpu:
            return self.with_torch(x, starts)
        driven = functional.linear(x, self._both("weight_ih").flatten(0, 1), self._both("bias_ih").flatten())
        return _Recurrence.apply(driven.float(), self._both("weight_hh"), self._both("bias_hh"), starts)

    def with_torch(self, x: Tensor, starts: IntArray) -> Tensor:
        lengths = np.diff(starts)
        place = np.arange(len(x)) - np.repeat(starts[:-1], lengths)
        # torch wants every period's first sample, longest period first, then every second sample, and so on.
        order = torch.from_numpy(np.lexsort((-np.repeat(lengths, lengths), place))).to(x.device)
        packed = PackedSequence(x.index_select(0, order), torch.from_numpy(np.bincount(place)))
        return self.gru(packed)[0].data.index_select(0, order.argsort())

    def as_numpy(self) -> Layer:
        drive = Affine(self._both("weight_ih").flatten(0, 1), self._both("bias_ih").flatten())
        weights, bias = _matrices(self._both("weight_hh").mT), snapshot(self._both("bias_hh"))
        return lambda x: _forward(drive(x), weights, bias, np.array([0, len(x)]))[0]

    def _both(self, name: str) -> Tensor:
        return torch.stack([getattr(self.gru, f"{name}_l0"), getattr(self.gru, f"{name}_l0_reverse")])


def _matrices(weights: Tensor) -> FloatArray:
    copy = aligned(1, weights.numel()).reshape(weights.shape)
    copy[:] = weights.detach().numpy()
    return copy


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, driven: Tensor, weights: Tensor, bias: Tensor, starts: IntArray) -> Tensor:
        ctx.driven, ctx.weights, ctx.starts = driven.detach().numpy(), _matrices(weights), starts
        states, ctx.before, ctx.fed_back = _forward(ctx.driven, _matrices(weights.mT), snapshot(bias), starts)
        return torch.from_numpy(states)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        slopes = _backward(ctx.driven, ctx.weights, ctx.starts, ctx.before, ctx.fed_back, snapshot(upstream))
        driven, fed_back = map(torch.from_numpy, slopes)
        fed_back, before = fed_back.view(-1, 2, GATES), torch.from_numpy(ctx.before).view(-1, 2, STATE)
        return driven, fed_back.permute(1, 2, 0) @ before.transpose(0, 1), fed_back.sum(0), None


@inlined
def _sigmoid(x: Any) -> Any:
    return exp((x - fabs(x)) * 0.5) / (1.0 + exp(0.0 - fabs(x)))


@inlined
def _gates(driven: FloatArray, fed_back: FloatArray, at: int) -> tuple[Any, Any, Any]:
    reset = _sigmoid(load(driven, at + RESET) + load(fed_back, at + RESET))
    update = _sigmoid(load(driven, at + UPDATE) + load(fed_back, at + UPDATE))
    new = load(driven, at + NEW) + reset * load(fed_back, at + NEW)
    return reset, update, 2.0 * _sigmoid(2.0 * new) - 1.0


@inlined
def _add_product(out: FloatArray, at: int, x: FloatArray, x_at: int, matrix: FloatArray, column: int) -> None:
    """Add `STATE` columns of a vector's product with a matrix to `out`."""
    rows, columns = matrix.shape
    total = load_panel(out, at)
    for row in range(rows):
        total = add_scaled(total, x.flat[x_at + row], load_panel(matrix, row * columns + column))
    store_panel(out, at, total)


@compiled
def _forward(
    driven: FloatArray, weights: FloatArray, bias: FloatArray, starts: IntArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The state after and before each sample, and what the latter feeds back to the gates."""
    states = np.empty((len(driven), FEATURES), np.float32)
    before, fed_back = np.zeros_like(states), np.empty_like(driven)
    for side in range(2):
        matrix = weights[side]
        for period in range(len(starts) - 1):
            count = starts[period + 1] - starts[period]
            for place in range(count):
                sample = starts[period] + (count - 1 - place if side else place)
                state_at, gates_at = (2 * sample + side) * STATE, (2 * sample + side) * GATES
                for unit in range(0, GATES, LANES):
                    store(fed_back, gates_at + unit, load(bias, side * GATES + unit))
                for gate in range(0, GATES, STATE):
                    _add_product(fed_back, gates_at + gate, before, state_at, matrix, gate)
                for unit in range(0, STATE, LANES):
                    _, update, new = _gates(driven, fed_back, gates_at + unit)
                    state = new + update * (load(before, state_at + unit) - new)
                    store(states, state_at + unit, state)
                    if place + 1 < count:
                        store(before, state_at + (1 - 2 * side) * FEATURES + unit, state)
    return states, before, fed_back


@compiled
def _backward(
    driven: FloatArray,
    weights: FloatArray,
    starts: IntArray,
    before: FloatArray,
    fed_back: FloatArray,
    upstream: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """The gradients of `driven` and `fed_back`. `upstream` is overwritten with that of the states."""
    d_driven, d_fed_back = np.empty_like(driven), np.empty_like(driven)
    for side in range(2):
        matrix = weights[side]
        for period in range(len(starts) - 1):
            count = starts[period + 1] - starts[period]
            for place in range(count - 1, -1, -1):
                sample = starts[period] + (count - 1 - place if side else place)
                state_at, gates_at = (2 * sample + side) * STATE, (2 * sample + side) * GATES
                earlier = state_at - (1 - 2 * side) * FEATURES
                for unit in range(0, STATE, LANES):
                    at, slope = gates_at + unit, load(upstream, state_at + unit)
                    reset, update, new = _gates(driven, fed_back, at)
                    d_new = slope * (1.0 - update) * (1.0 - new * new)
                    d_update = slope * (load(before, state_at + unit) - new) * update * (1.0 - update)
                    d_reset = d_new * load(fed_back, at + NEW) * reset * (1.0 - reset)
                    store(d_driven, at + RESET, d_reset)
                    store(d_driven, at + UPDATE, d_update)
                    store(d_driven, at + NEW, d_new)
                    store(d_fed_back, at + RESET, d_reset)
                    store(d_fed_back, at + UPDATE, d_update)
                    store(d_fed_back, at + NEW, d_new * reset)
                    if place:
                        store(upstream, earlier + unit, load(upstream, earlier + unit) + slope * update)
                if place:
                    _add_product(upstream, earlier, d_fed_back, gates_at, matrix, 0)
    return d_driven, d_fed_back
