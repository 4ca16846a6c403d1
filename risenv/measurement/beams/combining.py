"""The hot loops of steering: phases to weights, and weights to each beam's SNR.

Phases are in turns. Arrays along the elements are padded to whole vectors. Beams come in pairs: the agent's
own, its probes, and last the beam that is aimed at the user.
"""

import math

import numpy as np

from risenv.arrays import ComplexArray, FloatArray
from risenv.numerics.elementary import multiply
from risenv.numerics.jit import compiled, inlined
from risenv.numerics.random import add_noise, derive
from risenv.numerics.simd import (
    LANES,
    convert,
    load,
    load_complex,
    rint,
    store,
    store_complex,
)
from risenv.site.elements import Law, coefficient

_Law = tuple[bool, float, float]  # a `Law`: numba takes plain tuples several times faster
_QUIETEST, _LOUDEST = 1e-3, 1e30
POWER_RANGE = math.log10(_QUIETEST), math.log10(_LOUDEST)


@compiled
def weigh(
    weights: FloatArray, turns: FloatArray, slopes: FloatArray, direction: FloatArray, law: _Law
) -> None:
    """One beam's weights, for the phases `turns + direction @ slopes`.

    Args:
        weights: The result's real and imaginary parts, float32, shape (2, elements).
        turns: Float32, shape (elements,).
        slopes: Float32, shape (axes, elements).
    """
    size = len(turns)
    for start in range(0, size, LANES):
        wanted = load(turns, start)
        for axis in range(len(direction)):
            wanted = wanted + load(slopes, axis * size + start) * direction[axis]
        re, im = coefficient(wanted - rint(wanted), Law(*law))
        store(weights, start, re)
        store(weights, size + start, im)


@inlined
def _sum_pair(
    outputs: ComplexArray, field: ComplexArray, weights: FloatArray, beam: int, per_chain: int
) -> None:
    """Two beams' sums over each chain's elements. Lanes past the last subcarrier are computed and dropped."""
    _, chains, subcarriers = outputs.shape
    one, other = weights[beam], weights[beam + 1]
    for chain in range(chains):
        for first in range(0, subcarriers, LANES):
            a = b = c = d = e = f = g = h = convert(0.0, np.float32)
            for element in range(np.uint64(chain * per_chain), np.uint64((chain + 1) * per_chain)):
                re, im = load_complex(field, np.int64(element) * subcarriers + first, LANES)
                real, imag = one[0, element], one[1, element]
                a, b, c, d = a + re * real, b + im * imag, c + re * imag, d + im * real
                real, imag = other[0, element], other[1, element]
                e, f, g, h = e + re * real, f + im * imag, g + re * imag, h + im * real
            store_complex(outputs[beam, chain], first, subcarriers - first, a - b, c + d)
            store_complex(outputs[beam + 1, chain], first, subcarriers - first, e - f, g + h)


@inlined
def _whiten(
    outputs: ComplexArray, weights: FloatArray, leaks: FloatArray, chain_noise: float, limit: float
) -> None:
    """Divide one beam's outputs (strips, subcarriers) by the deviation of each strip's noise."""
    strips = len(outputs)
    per_strip = len(leaks) // strips
    powers = np.zeros(strips)
    for strip in range(strips):
        for element in range(np.uint64(strip * per_strip), np.uint64((strip + 1) * per_strip)):
            powers[strip] += (weights[0, element] ** 2 + weights[1, element] ** 2) * leaks[element]
    # Scaling the weights down to the limit is the same as scaling the chain's noise up.
    chain_noise *= max(powers.sum() / limit, 1.0)
    for strip in range(strips):
        noise = powers[strip] + chain_noise
        scale = np.float32(1 / math.sqrt(noise) if noise > 0 else 0.0)
        for subcarrier in range(outputs.shape[1]):
            outputs[strip, subcarrier] *= scale


@inlined
def _snr(outputs: ComplexArray, subcarrier: int) -> float:
    """Of the chains (chains, subcarriers) under maximum-ratio combining."""
    total = 0.0
    for chain in range(len(outputs)):
        total += (
            np.float64(outputs[chain, subcarrier].real) ** 2
            + np.float64(outputs[chain, subcarrier].imag) ** 2
        )
    return total


@inlined
def _mean_snr(outputs: ComplexArray) -> float:
    total = 0.0
    for subcarrier in range(outputs.shape[1]):
        total += _snr(outputs, subcarrier)
    return total / outputs.shape[1]


@inlined
def _rate(outputs: ComplexArray, evm: float) -> float:
    total, distortion = 0.0, evm * _mean_snr(outputs) if evm else 0.0
    for subcarrier in range(outputs.shape[1]):
        total += math.log2(1 + _snr(outputs, subcarrier) / (1 + distortion))
    return total / outputs.shape[1]


@compiled
def receive(
    powers: FloatArray,
    field: ComplexArray,
    onward: ComplexArray,
    weights: FloatArray,
    leaks: FloatArray,
    chains: int,
    subcarriers: int,
    limits: tuple[float, float, float],
    key: int,
) -> tuple[float, float]:
    """The rates of the first and the last beam, in bit/s/Hz.

    Args:
        powers: Gets log10 of each beam's measured power over the noise floor, but the last's.
        field: At the elements, over the noise's deviation; shape (elements · subcarriers + LANES,). Spoilt.
        onward: What multiplies the field on its way to a chain, shape (elements · subcarriers,).
        weights: Shape (beams, 2, elements).
        leaks: The power gain from each element's noise to its chain; empty if the noise is the chain's alone.
        limits: The chain's noise relative to an element's, the most that Σ|w|² may be, and the EVM.
    """
    chain_noise, limit, evm = limits
    multiply(field[: len(onward)], field[: len(onward)], onward)
    outputs = np.empty((len(weights), chains, subcarriers), np.complex64)
    for beam in range(0, len(weights), 2):
        _sum_pair(outputs, field, weights, beam, len(onward) // (chains * subcarriers))
    if len(leaks):
        for beam in range(len(weights)):
            _whiten(outputs[beam], weights[beam], leaks, chain_noise, limit)
    rates = _rate(outputs[0], evm), _rate(outputs[-1], evm)
    for beam in range(len(powers)):
        distortion = evm * _mean_snr(outputs[beam]) / chains if evm else 0.0
        add_noise(outputs[beam].reshape(-1), derive(key, beam), math.sqrt(1 + distortion))
        powers[beam] = math.log10(min(max(_mean_snr(outputs[beam]) / chains, _QUIETEST), _LOUDEST))
    return rates


@compiled
def weigh_beams(
    weights: FloatArray,
    turns: FloatArray,
    broadside: FloatArray,
    slopes: FloatArray,
    widths: FloatArray,
    direction: FloatArray,
    user: FloatArray,
    law: _Law,
) -> None:
    """The weights (beams, 2, elements) of `turns + direction @ slopes`, its probes and the user's beam."""
    weigh(weights[0], turns, slopes, direction, law)
    probe = direction.copy()
    for axis in range(len(widths)):
        for side in range(2):
            probe[axis] = direction[axis] + (side - 0.5) * widths[axis]
            weigh(weights[1 + 2 * axis + side], turns, slopes, probe, law)
        probe[axis] = direction[axis]
    weigh(weights[-1], broadside, slopes, user, law)
