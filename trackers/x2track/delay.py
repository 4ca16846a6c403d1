"""Our phase reference: CSI by delay, each link referred to its neighbours.

The paper feeds raw phases to the CNN. They turn once per wavelength of range, so the network must first
learn that only their differences matter. This forms those differences, from the CSI's shape alone.
"""

import math
from functools import cache

import numpy as np

from risenv.arrays import FloatArray, IntArray
from risenv.numerics.elementary import log, product
from risenv.numerics.jit import compiled
from risenv.numerics.simd import LANES, convert, load, sqrt, store
from trackers.weights import StreamLayout

OVERSAMPLING = 1.4  # at least; the bins then fill whole vectors
KAISER_BETA = 2.0
LAGS = (1, 2, 3, 8, 16)
FLOOR = 1e-7  # of power in observed units, so that a silent stream has a logarithm


def delay_shape(stream: StreamLayout) -> tuple[int, int]:
    """The (delay bins, channels) of one sample."""
    return _transform(stream.shape[3]).shape[0] * LANES, 2 * len(_neighbours(_axes(stream))[1])


def delay_features(stream: StreamLayout, csi: FloatArray) -> FloatArray:
    """Features of shape (samples, channels, delay bins) from CSI of shape (samples, *stream.shape).

    With y the windowed inverse DFT over subcarriers, channels 0 and 1 are the logarithm and the value of
    its RMS amplitude over all links. Each further pair is √|z|·(cos ∠z, sin ∠z), with z the mean of y·y'*
    over the links that are one lag apart along one axis: UE antennas, ports, rows or columns.
    """
    bins, channels = delay_shape(stream)
    links = np.ascontiguousarray(csi, np.float32).reshape(
        len(csi), math.prod(stream.shape[:3]), stream.shape[3], 2
    )
    out = np.empty((len(csi), channels, bins), np.float32)
    _correlate(links, _transform(stream.shape[3]), *_neighbours(_axes(stream)), out)
    return out


def _axes(stream: StreamLayout) -> tuple[int, ...]:
    antennas, ports, elements = stream.shape[:3]
    is_grid = stream.grid[0] * stream.grid[1] == elements
    return (antennas, ports, *stream.grid) if is_grid else (antennas, ports, elements)


@cache
def _transform(subcarriers: int) -> FloatArray:
    """The inverse DFT, shape (blocks of bins, subcarriers, re/im, LANES)."""
    bins = LANES * int(np.ceil(OVERSAMPLING * subcarriers / LANES))
    window = np.kaiser(subcarriers, KAISER_BETA)
    turns = np.arange(bins).reshape(-1, 1, LANES) * np.arange(subcarriers)[:, None] / bins
    weights = np.exp(2j * np.pi * turns) * (window / window.sum())[:, None]
    return np.stack([weights.real, weights.imag], axis=2).astype(np.float32)


@cache
def _neighbours(axes: tuple[int, ...]) -> tuple[IntArray, IntArray]:
    """Pairs of links, shape (pairs, 2), and where each lag's pairs end. Lag 0 comes first."""
    links = np.arange(np.prod(axes)).reshape(axes)
    groups = [np.stack([links.ravel(), links.ravel()], axis=1)]
    for axis, size in enumerate(axes):
        line = np.moveaxis(links, axis, 0)
        groups += [np.stack([line[lag:].ravel(), line[:-lag].ravel()], axis=1) for lag in LAGS if lag < size]
    return np.concatenate(groups), np.cumsum([len(group) for group in groups])


@compiled
def _correlate(
    csi: FloatArray, transform: FloatArray, pairs: IntArray, ends: IntArray, out: FloatArray
) -> None:
    samples, links, subcarriers, _ = csi.shape
    _, channels, bins = out.shape
    y = np.empty((links, 2, LANES), np.float32)
    zero = convert(0.0, np.float32)
    for sample in range(samples):
        for block in range(len(transform)):
            for link in range(links):
                # Four sums rather than two, so that no multiply-add waits for the one before.
                re_re = im_im = re_im = im_re = zero
                for k in range(subcarriers):
                    at = (block * subcarriers + k) * 2 * LANES
                    cosine, sine = load(transform, at), load(transform, at + LANES)
                    re, im = csi[sample, link, k, 0], csi[sample, link, k, 1]
                    re_re, im_im = re_re + cosine * re, im_im + sine * im
                    re_im, im_re = re_im + sine * re, im_re + cosine * im
                store(y, 2 * link * LANES, re_re - im_im)
                store(y, (2 * link + 1) * LANES, re_im + im_re)
            start = 0
            for lag, end in enumerate(ends):
                z_re = z_im = zero
                for pair in range(start, end):
                    a, b = 2 * LANES * pairs[pair, 0], 2 * LANES * pairs[pair, 1]
                    term = product(load(y, a), load(y, a + LANES), load(y, b), 0.0 - load(y, b + LANES))
                    z_re, z_im = z_re + term[0], z_im + term[1]
                z_re, z_im, start = z_re / (end - start), z_im / (end - start), end
                amplitude = sqrt(sqrt(z_re * z_re + z_im * z_im) + FLOOR)
                at = (sample * channels + 2 * lag) * bins + block * LANES
                store(out, at, z_re / amplitude if lag else log(amplitude))
                store(out, at + bins, z_im / amplitude if lag else amplitude)
