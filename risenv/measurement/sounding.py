"""Sounding a link: from its paths to the noisy CSI of eq. (6) in Hu et al. (2024)."""

import cmath
import math

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, ComplexArray, FloatArray, IntArray
from risenv.numerics.elementary import multiply
from risenv.numerics.jit import compiled, inlined
from risenv.numerics.random import add_noise, derive, label, normal, uniform
from risenv.propagation.kernel import Layout, channel, lay_out, radiate
from risenv.propagation.model import Arrivals, PropagationModel, Steps
from risenv.scenario.link import Link
from risenv.site import Site

_FLOAT32_UP_TO_DB = 60  # of SNR: float32 errs at −110 dB, which leaves room for a UE that is near
_BIAS, _JITTER, _PHASE, _DIFFUSE, _NOISE = map(label, ("bias", "jitter", "phase", "diffuse", "noise"))

_Clock = tuple[int, float, float, float, bool]
"""The band's label and carrier, the deviations of bias and jitter, and whether the phase is random."""


def response(link: Link, propagation: PropagationModel) -> ComplexArray | None:
    """What multiplies each element's field on its way to each port; shape (ports, elements, subcarriers).

    A receiver's elements are its ports, so it has one row, or None if that would be all ones.
    """
    aperture, frequencies = link.aperture, link.band.frequencies
    if link.kind == "ris":
        paths = propagation.return_paths(link)
        aperture.apply_pattern(paths, propagation.spherical)
        gains = channel(paths, propagation.spherical, aperture.elements, frequencies)
    elif aperture.response is None:
        return None
    else:
        gains = np.ones((1, len(aperture.elements), len(frequencies)), np.complex64)
    if aperture.response is not None:
        gains *= aperture.response[:, None]
    return gains


class Sounder:
    """Makes one stream."""

    def __init__(self, link: Link, site: Site, propagation: PropagationModel) -> None:
        stream, limits = site.streams[link.stream_name], site.tolerances
        gains = response(link, propagation)
        variances = np.ravel(stream.noise_variance)
        sensitive = link.kind == "direct" or 0 < variances.min() < 10 ** (-_FLOAT32_UP_TO_DB / 10)
        clock = (limits.clock_bias, limits.timing_jitter, limits.random_phase)
        self._aperture, self._spherical, self._shape = link.aperture, propagation.spherical, stream.shape
        self._fixed = (
            site.bands.index(link.band_name),
            link.label,
            propagation.spherical,
            1 / stream.scale,
            lay_out(link.aperture.elements, stream.frequencies),
            np.empty(0, np.float64 if sensitive else np.float32),
            np.empty((0, 0), np.complex64) if gains is None else gains.reshape(len(gains), -1),
            (label("clock", link.band_name), stream.carrier, *clock),
            np.array(variances),
            0.0 if limits.evm_db is None else 10 ** (limits.evm_db / 10),
        )

    def sound(self, steps: Steps, arrivals: Arrivals) -> FloatArray:
        """The CSI in observed units, float32, shape (steps, *stream.shape); zero where the band is silent."""
        self._aperture.apply_pattern(arrivals.paths, self._spherical)
        count = len(steps.frames)
        csi = np.empty((count, *self._shape), np.float32)
        flat = csi.reshape(count, -1).view(np.complex64)
        _sound(flat, steps.key, steps.frames, steps.scheduled, arrivals.paths, arrivals.diffuse, *self._fixed)
        return csi


@compiled
def _clock_error(key: int, frame: int, clock: _Clock) -> tuple[complex, float]:
    """A frame's common phasor and its lag in metres. The lag turns no phase at the carrier."""
    band, carrier, bias, jitter, random_phase = clock
    own = derive(derive(key, band), frame)
    delay = bias * normal(key, _BIAS) + jitter * normal(own, _JITTER) if bias or jitter else 0.0
    turns = carrier * delay + (uniform(own, _PHASE) if random_phase else 0.0)
    return cmath.rect(1.0, 2 * math.pi * turns), delay * SPEED_OF_LIGHT


@compiled
def _disturb(csi: ComplexArray, key: int, variances: FloatArray, evm: float, antennas: int) -> None:
    """Add a frame's noise. `variances` has one entry, or one for each element."""
    distortion = evm * _mean_power(csi) if evm else 0.0
    runs = 1 if len(variances) == 1 else antennas * len(variances)
    size = len(csi) // runs
    for run in range(runs):
        variance = variances[run % len(variances)] + distortion
        if variance:
            add_noise(csi[run * size : (run + 1) * size], derive(key, run), math.sqrt(variance))


@inlined
def _mean_power(csi: ComplexArray) -> float:
    total = 0.0
    for sample in csi:
        total += sample.real * sample.real + sample.imag * sample.imag
    return total / len(csi)


@compiled
def _sound(
    csi: ComplexArray,
    key: int,
    frames: IntArray,
    scheduled: FloatArray,
    paths: FloatArray,
    diffuse: FloatArray,
    band: int,
    link: int,
    spherical: bool,
    gain: float,
    layout: Layout,
    precision: FloatArray,
    onward: ComplexArray,
    clock: _Clock,
    variances: FloatArray,
    evm: float,
) -> None:
    antennas, ports = paths.shape[1], max(len(onward), 1)
    size = csi.shape[1] // (antennas * ports)
    noise_key, diffuse_key = derive(derive(key, link), _NOISE), derive(derive(key, link), _DIFFUSE)
    for step in range(len(frames)):
        frame = csi[step]
        if not scheduled[step, band]:
            frame[:] = 0
            continue
        turn, lag = _clock_error(key, frames[step], clock)
        for antenna in range(antennas):
            first = antenna * ports * size
            field, own = frame[first : first + size], derive(derive(diffuse_key, frames[step]), antenna)
            radiate(
                field,
                paths[step, antenna],
                spherical,
                gain * turn,
                lag,
                layout,
                precision,
                diffuse[step],
                own,
            )
            for port in range(len(onward) - 1, -1, -1):  # port 0 last, since it holds the field
                multiply(frame[first + port * size : first + (port + 1) * size], field, onward[port])
        _disturb(frame, derive(noise_key, frames[step]), variances, evm, antennas)
