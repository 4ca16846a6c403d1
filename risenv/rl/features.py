"""A few numbers a stream in place of thousands."""

import math

import numpy as np

from risenv.arrays import ComplexArray, FloatArray, IntArray, Observation, as_complex
from risenv.numerics.jit import compiled
from risenv.site import Site, Stream

_LAGS = 6
_HALF = 2 * _LAGS + 1
PER_STREAM = 2 * _HALF + 2
BOUND = 10.0


class CsiFeatures:
    """Correlations between neighbours along each axis of the CSI, whose phases are angles and delays.

    A stream's `PER_STREAM` numbers are: for its last frame, six normalised correlations (re, im), between
    neighbouring UE antennas, ports, rows, columns, subcarriers and fourth-next subcarriers, and its power in
    units of 20 dB; the same over the episode so far; whether it is scheduled now; and whether it has been.
    """

    def __init__(self, site: Site) -> None:
        self._streams = [(name, site.bands.index(s.band), _lags(s)) for name, s in site.streams.items()]
        self._sums = np.zeros((len(self._streams), _LAGS + 2), complex)
        self._values = np.zeros((len(self._streams), PER_STREAM), np.float32)
        self.size = self._values.size

    def clear(self) -> None:
        """Forget the episode."""
        self._sums[:] = self._values[:] = 0

    def update(self, obs: Observation) -> FloatArray:
        """Take in a step, and return all streams' features, float32, shape (size,)."""
        self._values[:, -2] = 0
        for index, (name, band, lags) in enumerate(self._streams):
            if obs["scheduled"][band]:
                _describe(self._values[index], self._sums[index], as_complex(obs[name]).ravel(), lags)
        return self._values.flatten()


def _lags(stream: Stream) -> IntArray:
    """For each correlation, how far apart its pairs are in the flat CSI, and the run that they stay in."""
    antennas, ports, _, subcarriers, _ = stream.shape
    sizes = [antennas, 1 if stream.kind == "dma" else ports, *stream.grid, subcarriers]
    lags = [(math.prod(sizes[axis + 1 :]), math.prod(sizes[axis:])) for axis in range(len(sizes))]
    return np.array([*lags, (4, subcarriers)])


@compiled
def _correlation(csi: ComplexArray, lag: int, run: int) -> complex:
    """The mean of x[n + lag]·x*[n] within runs; 0 if a run has no such pair."""
    total = 0j
    for start in range(0, len(csi), run):
        for index in range(start, start + run - lag):
            total += csi[index + lag] * csi[index].conjugate()
    return total / max(len(csi) // run * (run - lag), 1)


@compiled
def _describe(values: FloatArray, sums: ComplexArray, csi: ComplexArray, lags: IntArray) -> None:
    """`sums` keeps the episode's totals: the correlations, the power and the count of frames."""
    frame = np.ones(_LAGS + 2, np.complex128)
    for index in range(_LAGS):
        frame[index] = _correlation(csi, lags[index, 0], lags[index, 1])
    frame[_LAGS] = _correlation(csi, 0, len(csi))
    sums += frame
    for first, totals in ((0, frame), (_HALF, sums)):
        power = totals[_LAGS].real + 1e-30
        for index in range(_LAGS):
            values[first + 2 * index] = totals[index].real / power
            values[first + 2 * index + 1] = totals[index].imag / power
        values[first + 2 * _LAGS] = min(max(math.log10(power / totals[-1].real) / 2, -BOUND), BOUND)
    values[-2] = values[-1] = 1
