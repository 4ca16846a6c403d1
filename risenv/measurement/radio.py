"""What a receiver does to any stream: its clock's errors, and its noise."""

import cmath
import math
from typing import NamedTuple

from risenv.arrays import SPEED_OF_LIGHT, ComplexArray, FloatArray
from risenv.numerics.jit import compiled, inlined
from risenv.numerics.random import add_noise, derive, label, normal, uniform
from risenv.scenario.band import Route
from risenv.site import Stream, Tolerances

_JITTER, _PHASE, _NOISE = map(label, ("jitter", "phase", "noise"))


class Radio(NamedTuple):
    """One stream's receiver. Delays are in seconds.

    Attributes:
        gain: From physical to observed units.
        clock: The label of the jitter and phase, which a receiver's streams in a band share.
        oscillator: The label of the bias, which its bands share too.
        noise: The label of the stream's noise.
        bias: A standard deviation, as is `jitter`.
        cable: The stream's fixed delay.
        evm: The power of the distortion over the frame's.
    """

    gain: float
    carrier: float
    clock: int
    oscillator: int
    noise: int
    bias: float
    jitter: float
    cable: float
    random_phase: bool
    evm: float


def make_radio(route: Route, stream: Stream, tolerances: Tolerances) -> Radio:
    receiver = [route.receiver] if route.receiver else []
    return Radio(
        gain=1 / stream.scale,
        carrier=stream.carrier,
        clock=label("clock", route.band, *receiver),
        oscillator=label("bias", *receiver),
        noise=label("link", route.band, *receiver, route.name),
        bias=float(tolerances.clock_bias),
        jitter=float(tolerances.timing_jitter),
        cable=tolerances.cable_delay * normal(label("cable", *route), 0),
        random_phase=tolerances.random_phase,
        evm=0.0 if tolerances.evm_db is None else 10 ** (tolerances.evm_db / 10),
    )


@compiled
def clock_error(radio: Radio, key: int, frame: int) -> tuple[complex, float]:
    """What multiplies a frame's paths, and their lag in metres. Together they turn no phase at the carrier,
    but for the random one."""
    own, delay = derive(derive(key, radio.clock), frame), radio.cable
    if radio.bias or radio.jitter:
        delay += radio.bias * normal(key, radio.oscillator) + radio.jitter * normal(own, _JITTER)
    turns = radio.carrier * delay + (uniform(own, _PHASE) if radio.random_phase else 0.0)
    return radio.gain * cmath.rect(1.0, 2 * math.pi * turns), delay * SPEED_OF_LIGHT


@inlined
def _mean_power(csi: ComplexArray) -> float:
    total = 0.0
    for sample in csi:
        total += sample.real * sample.real + sample.imag * sample.imag
    return total / len(csi)


@compiled
def disturb(
    csi: ComplexArray, variances: FloatArray, antennas: int, radio: Radio, key: int, frame: int
) -> None:
    """Add one frame's noise. Its draws depend on the frame alone, whatever the signal is.

    Args:
        csi: Complex64, shape (antennas · ports · elements · subcarriers,).
        variances: Shape (1,), or (ports · elements,).
    """
    own = derive(derive(derive(key, radio.noise), _NOISE), frame)
    distortion = radio.evm * _mean_power(csi) if radio.evm else 0.0
    runs = 1 if len(variances) == 1 else antennas * len(variances)
    size = len(csi) // runs
    for run in range(runs):
        variance = variances[run % len(variances)] + distortion
        if variance:
            add_noise(csi[run * size : (run + 1) * size], derive(own, run), math.sqrt(variance))
