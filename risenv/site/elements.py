"""What an element of a RIS or a DMA makes of the phase that it is given. Steering and pilots share it."""

import math
from typing import Any, NamedTuple

import numpy as np

from risenv.arrays import ComplexArray, FloatArray
from risenv.numerics.elementary import phasor, power
from risenv.numerics.jit import compiled, inlined
from risenv.numerics.simd import LANES, convert, fabs, load, rint, store, store_complex

_DIP_COSINE, _DIP_SINE, _DIP_STEEPNESS = math.cos(0.43 * math.pi), math.sin(0.43 * math.pi), 1.6


class Law(NamedTuple):
    """An element's limits.

    Attributes:
        spacing: Between the phases that it can take, in turns; 0 if it can take any.
        min_amplitude: Of a RIS element, at its worst phase.
    """

    is_dma: bool
    spacing: float
    min_amplitude: float


def make_law(is_dma: bool, phase_bits: int | None, min_amplitude: float) -> Law:
    """A RIS spreads its 2^bits phases over a turn, and a DMA from off to fully on."""
    spacing = 0.0 if phase_bits is None else 0.5 / (2**phase_bits - 1) if is_dma else 0.5**phase_bits
    return Law(is_dma, spacing, float(min_amplitude))


@inlined
def _ris_coefficient(turns: Any, spacing: float, least: float) -> tuple[Any, Any]:
    """exp(jθ), times an amplitude that dips to `least` near θ = 0."""
    if spacing:
        turns = rint(turns * (1 / spacing)) * spacing
    cosine, sine = phasor(convert(turns - rint(turns), np.float32), np.float32)
    if least < 1:
        height = (sine * _DIP_COSINE - cosine * _DIP_SINE + 1.0) * 0.5
        amplitude = power(height, _DIP_STEEPNESS) * (1 - least) + least
        cosine, sine = cosine * amplitude, sine * amplitude
    return cosine, sine


@inlined
def _dma_coefficient(turns: Any, spacing: float) -> tuple[Any, Any]:
    """The conjugate of ½(j + e^{jφ}), for φ clipped to a quarter turn either way."""
    turns = (fabs(turns + 0.25) - fabs(turns - 0.25)) * 0.5
    if spacing:
        turns = rint((turns + 0.25) * (1 / spacing)) * spacing - 0.25
    turns = rint(turns * 2.0**20) * 2.0**-20  # so that rounding never leaves an element nearly off
    cosine, sine = phasor(convert(turns, np.float32), np.float32)
    return cosine * 0.5, (sine + 1.0) * -0.5


@inlined
def coefficient(turns: Any, law: Law) -> tuple[Any, Any]:
    """The float32 parts of what multiplies each lane's field, for phases in turns."""
    if law.is_dma:
        return _dma_coefficient(turns, law.spacing)
    return _ris_coefficient(turns, law.spacing, law.min_amplitude)


@compiled
def fill_coefficients(out: ComplexArray, radians: FloatArray, limits: tuple[bool, float, float]) -> bool:
    """The complex64 coefficients of contiguous phases under a `Law`, and whether all are finite."""
    law, phases = Law(*limits), radians.reshape(-1)
    tail = np.zeros(LANES, phases.dtype)
    whole = len(phases) // LANES * LANES
    for index in range(whole, len(phases)):
        tail[index - whole] = phases[index]
    faults = convert(0.0, np.float64)
    for start in range(0, len(phases), LANES):
        # In float64, so that a phase beside the border between two levels takes the right one.
        lanes = convert(load(phases, start) if start < whole else load(tail, 0), np.float64)
        faults = faults + (lanes - lanes)
        re, im = coefficient(lanes * (0.5 / math.pi), law)
        store_complex(out, start, len(phases) - start, re, im)
    store(tail, 0, convert(faults, phases.dtype))
    return bool(tail.sum() == 0)
