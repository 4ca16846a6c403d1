"""Trained layers as NumPy functions, for tracking.

A step holds a few samples, on which torch spends twenty times longer dispatching than computing. So each
module has an `as_numpy` method that returns its `forward` on one period in float32, built from these.
"""

from collections.abc import Callable

import numpy as np
from torch import Tensor, nn

from risenv.arrays import FloatArray
from risenv.numerics.jit import compiled
from risenv.numerics.simd import LANES, convert, load, store
from trackers.x2track.products import PANEL, multiply, pack

Layer = Callable[[FloatArray], FloatArray]


def snapshot(tensor: Tensor) -> FloatArray:
    return np.array(tensor.detach().numpy(), order="C")


class Affine:
    """x·Wᵀ + b on rows, with W of shape (outputs, inputs), and optionally a ReLU."""

    def __init__(self, weight: Tensor, bias: Tensor, relu: bool = False) -> None:
        self._panels, self._outputs, self._relu = pack(snapshot(weight), snapshot(bias)), len(bias), relu

    def __call__(self, x: FloatArray) -> FloatArray:
        out = multiply(x, self._panels, self._relu)
        return out[:, : self._outputs].copy() if self._outputs % PANEL else out


class ConvolutionBlock:
    """Convolution, ReLU, normalisation and, unless it strides, pooling; on one sample (length, channels)."""

    def __init__(self, layer: nn.Conv2d) -> None:
        assert layer.bias is not None
        self._affine = Affine(layer.weight[:, :, 0].mT.flatten(1), layer.bias, relu=True)
        self._kernel, self._stride = layer.kernel_size[1], layer.stride[1]

    def __call__(self, x: FloatArray) -> FloatArray:
        return _normalise(self._affine(_patches(x, self._kernel, self._stride)), 2 // self._stride)


class AddAndNorm:
    """A layer's normalisation of x + y, whose rows are a whole number of vectors long. It overwrites y."""

    def __init__(self, norm: nn.LayerNorm) -> None:
        self._parameters = snapshot(norm.weight), snapshot(norm.bias), norm.eps

    def __call__(self, x: FloatArray, y: FloatArray) -> FloatArray:
        _add_and_norm(x, y, *self._parameters)
        return y


def chain(*layers: Layer) -> Layer:
    def run(x: FloatArray) -> FloatArray:
        for layer in layers:
            x = layer(x)
        return x

    return run


@compiled
def _patches(x: FloatArray, kernel: int, stride: int) -> FloatArray:
    length, channels = x.shape
    patches = np.zeros((-(-length // stride), kernel * channels), np.float32)
    for row in range(len(patches)):
        for tap in range(kernel):
            source = row * stride + tap - kernel // 2
            if 0 <= source < length:
                into, values = patches[row, tap * channels :], x[source]
                for channel in range(channels):
                    into[channel] = values[channel]
    return patches


@compiled
def _normalise(x: FloatArray, pool: int) -> FloatArray:
    """Scale all of x to zero mean and unit variance, then average every `pool` rows."""
    length, channels = x.shape
    sums, squares = np.zeros(channels, np.float32), np.zeros(channels, np.float32)
    out = np.zeros((-(-length // pool), channels), np.float32)
    for row in range(length):
        share, into = np.float32(1 / min(pool, length - row // pool * pool)), out[row // pool]
        for channel in range(channels):
            value = x[row, channel]
            sums[channel] += value
            squares[channel] += value * value
            into[channel] += share * value
    mean = np.float32(sums.sum() / x.size)
    factor = np.float32((max(squares.sum() / x.size - mean * mean, 0.0) + 1e-5) ** -0.5)
    for row in range(len(out)):
        for channel in range(channels):
            out[row, channel] = (out[row, channel] - mean) * factor
    return out


@compiled
def _add_and_norm(x: FloatArray, y: FloatArray, scale: FloatArray, shift: FloatArray, eps: float) -> None:
    width, sums = len(scale), np.empty((2, LANES), np.float32)
    for row in range(0, x.size, width):
        total = squares = convert(0.0, np.float32)
        for column in range(0, width, LANES):
            value = load(x, row + column) + load(y, row + column)
            store(y, row + column, value)
            total, squares = total + value, squares + value * value
        store(sums, 0, total)
        store(sums, LANES, squares)
        mean = square = 0.0
        for lane in range(LANES):
            mean, square = mean + sums[0, lane] / width, square + sums[1, lane] / width
        factor = (max(square - mean * mean, 0.0) + eps) ** -0.5
        for column in range(0, width, LANES):
            normalised = (load(y, row + column) - mean) * factor
            store(y, row + column, normalised * load(scale, column) + load(shift, column))
