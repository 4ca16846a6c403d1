"""Our phase reference: CSI by delay, each link referred to its neighbours.

The paper feeds raw phases to the CNN. They turn once per wavelength of range, so the network must first
learn that only their differences matter. This forms those differences, from the CSI's shape alone.
"""

import math
from functools import cache
from itertools import islice

import numpy as np
from scipy import fft

from risenv.arrays import FloatArray, IntArray, as_complex
from trackers.layout import StreamLayout

OVERSAMPLING = 1.4  # at least
BINS_MULTIPLE = 16  # the CNN halves the length four times
KAISER_BETA = 2.0
LAGS = (1, 2, 3, 8, 16)
MOST_PAIRS = 128  # of irregular links
FLOOR = 1e-7  # of power in observed units, so that a silent stream has a logarithm


def delay_shape(stream: StreamLayout) -> tuple[int, int]:
    """The (delay bins, channels) of one sample."""
    bins = BINS_MULTIPLE * math.ceil(OVERSAMPLING * stream.shape[3] / BINS_MULTIPLE)
    return bins, 2 * len(_neighbours(stream)[1])


def delay_features(stream: StreamLayout, csi: FloatArray) -> FloatArray:
    """Features of shape (samples, channels, delay bins) from CSI of shape (samples, *stream.shape).

    With y the windowed inverse DFT over subcarriers, channels 0 and 1 are the logarithm and the value of
    its RMS amplitude over all links. Each further pair is √|z|·(cos ∠z, sin ∠z), with z the mean of y·y'*
    over the links that are one lag apart along one axis: UE antennas, ports, rows or columns. Where
    the links are irregular, a mean would cancel, so pairs of them also have a z of their own.
    """
    bins, channels = delay_shape(stream)
    (later, earlier), mean = _neighbours(stream)
    links = as_complex(np.asarray(csi, np.float32)).reshape(
        len(csi), math.prod(stream.shape[:3]), stream.shape[3]
    )
    features = np.empty((len(csi), channels // 2, 2, bins), np.float32)
    for frame, out in zip(links, features, strict=True):  # one at a time, so that the products stay cached
        y = fft.ifft(frame * _window(stream.shape[3]), bins, norm="forward", overwrite_x=True)
        products = y.conj().take(earlier, 0)
        products *= y.take(later, 0)
        z = mean.dot(products.view(np.float32)).view(np.complex64)
        amplitude = np.sqrt(abs(z) + FLOOR)
        out[:, 0], out[:, 1] = z.real / amplitude, z.imag / amplitude
        out[0] = np.log(amplitude[0]), amplitude[0]
    return features.reshape(len(csi), channels, bins)


def _axes(stream: StreamLayout) -> tuple[int, ...]:
    antennas, ports, elements = stream.shape[:3]
    is_grid = stream.grid[0] * stream.grid[1] == elements
    return antennas, *(stream.port_grid or [ports]), *(stream.grid if is_grid else [elements])


@cache
def _window(subcarriers: int) -> FloatArray:
    window = np.kaiser(subcarriers, KAISER_BETA)
    return (window / window.sum()).astype(np.float32)


@cache
def _neighbours(stream: StreamLayout) -> tuple[IntArray, FloatArray]:
    """Pairs of links (2, pairs), and the matrix (lags, pairs) that averages each lag's. Lag 0 is first."""
    axes = _axes(stream)
    links = np.arange(np.prod(axes)).reshape(axes)
    groups: list[IntArray] = [np.stack([links.ravel(), links.ravel()], axis=1)]
    for axis, size in enumerate(axes):
        line = np.moveaxis(links, axis, 0)
        groups += [np.stack([line[lag:].ravel(), line[:-lag].ravel()], axis=1) for lag in LAGS if lag < size]
    if stream.irregular:
        groups += _separate_pairs(links.reshape(stream.shape[:3]), stream.kind == "pilots")
    counts = np.array([len(group) for group in groups])
    return np.concatenate(groups).T.copy(), np.diag(1 / counts).astype(np.float32).repeat(counts, axis=1)


def _separate_pairs(links: IntArray, pilots: bool) -> list[IntArray]:
    """Each port or pilot with itself and with those after it, the nearest first, from links in 3 axes."""
    units = links.reshape(len(links), -1).T if pilots else links.swapaxes(0, 1).reshape(links.shape[1], -1)
    pairs = ((unit + lag, unit) for lag in range(len(units)) for unit in range(len(units) - lag))
    return [np.stack([units[later], units[earlier]], axis=1) for later, earlier in islice(pairs, MOST_PAIRS)]
