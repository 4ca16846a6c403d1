"""Per-element CSI: the measurement with one element on at a time, as in eq. (6) of Hu et al. (2024)."""

from typing import Any, NamedTuple

import numpy as np

from risenv.arrays import ComplexArray, FloatArray, IntArray
from risenv.measurement.radio import Radio, clock_error, disturb
from risenv.numerics.elementary import multiply
from risenv.numerics.jit import compiled
from risenv.propagation.channel import Channel
from risenv.propagation.kernel import Layout, diffuse_key, lay_out, radiate
from risenv.propagation.model import Arrivals, Steps
from risenv.propagation.paths import Paths

_FLOAT32_UP_TO_DB = 60  # of SNR: float32 errs at −110 dB, which leaves room for a UE that is near


class _Hardware(NamedTuple):
    """What a link's sounding needs in every frame.

    Attributes:
        band: Its column in the schedule.
        link: The label of its diffuse term.
        precision: An empty array of the type to sum paths in.
        onward: `Channel.onward`, shape (ports, elements · subcarriers); no rows if there is none.
        variances: Of the noise, shape (1,) or (ports · elements,).
    """

    band: int
    link: int
    layout: Layout
    precision: FloatArray
    onward: ComplexArray
    variances: FloatArray


class Sounder:
    """Makes one link's per-element stream.

    Args:
        band: Its column in the schedule.
        noise_variance: In observed units: a number, or of shape (ports, elements).
    """

    def __init__(self, channel: Channel, band: int, radio: Radio, noise_variance: float | FloatArray) -> None:
        link, gains, variances = channel.link, channel.onward(), np.array(noise_variance, float).ravel()
        sensitive = link.kind == "direct" or 0 < variances.min() < 10 ** (-_FLOAT32_UP_TO_DB / 10)
        self._radio, self._shape = tuple(radio), link.shape
        self._hardware = _Hardware(
            band,
            link.label,
            lay_out(link.aperture.elements, link.band.frequencies),
            np.empty(0, np.float64 if sensitive else np.float32),
            np.empty((0, 0), np.complex64) if gains is None else gains.reshape(len(gains), -1),
            variances,
        )

    def sound(self, steps: Steps, arrivals: Arrivals) -> FloatArray:
        """The CSI in observed units, float32, shape (steps, *stream.shape); zero where the band is silent."""
        hardware, count = self._hardware, len(steps.frames)
        if arrivals.fading is not None:
            hardware = hardware._replace(onward=hardware.onward * arrivals.fading.repeat(self._shape[3], 1))
        csi = np.empty((count, *self._shape), np.float32)
        flat = csi.reshape(count, -1).view(np.complex64)
        _sound(flat, steps[:3], arrivals[:3], hardware[:], self._radio)
        return csi


@compiled
def _sound(
    csi: ComplexArray,
    steps: tuple[int, IntArray, FloatArray],
    arrivals: tuple[Paths, FloatArray, IntArray],
    link: tuple[Any, ...],
    receiver: tuple[Any, ...],
) -> None:
    """Fill `csi` (steps, ue antennas · ports · elements · subcarriers), a frame at a time."""
    hardware, radio = _Hardware(*link), Radio(*receiver)  # numba takes plain tuples several times faster
    key, frames, scheduled = steps
    paths, diffuse, draws = arrivals
    antennas, onward = paths.shape[1], hardware.onward
    ports = max(len(onward), 1)
    size = csi.shape[1] // (antennas * ports)
    for step in range(len(frames)):
        frame = csi[step]
        if not scheduled[step, hardware.band]:
            frame[:] = 0
            continue
        gain, lag = clock_error(radio, key, frames[step])
        for antenna in range(antennas):
            first, own = antenna * ports * size, diffuse_key(key, hardware.link, draws[step], antenna)
            field = frame[first : first + size]
            radiate(
                field,
                paths[step, antenna],
                gain,
                lag,
                hardware.layout,
                hardware.precision,
                diffuse[step],
                own,
            )
            for port in range(len(onward) - 1, -1, -1):  # port 0 last, since it holds the field
                multiply(frame[first + port * size : first + (port + 1) * size], field, onward[port])
        disturb(frame, hardware.variances, antennas, radio, key, frames[step])
