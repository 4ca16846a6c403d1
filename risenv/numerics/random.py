"""Counter-based random numbers: every draw is a pure function of a key and an index.

Keys are derived from names and numbers (split, episode, purpose, band, link, frame), so a draw depends
neither on what else was drawn nor on block sizes. The generator is SplitMix64 (Steele, Lea and Flood, 2014).
"""

import hashlib
import math
from typing import Any

import numpy as np

from risenv.arrays import ComplexArray, FloatArray
from risenv.numerics.elementary import log, phasor
from risenv.numerics.jit import compiled, inlined
from risenv.numerics.simd import LANES, convert, load, load_complex, sqrt, store_complex

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LANE_STEPS = np.arange(LANES, dtype=np.uint64) * _GOLDEN


def label(*names: str) -> int:
    """A number that stands for these names in `derive`, the same in every process."""
    digest = hashlib.blake2b("/".join(names).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


@inlined
def _scramble(state: Any) -> Any:
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@compiled
def derive(key: int, index: int) -> Any:
    """A new key, different for every `index` under one `key`."""
    return np.int64(_scramble(np.uint64(key) + np.uint64(index) * _GOLDEN))


@compiled
def uniform(key: int, index: int) -> float:
    """A draw from the open interval (0, 1)."""
    return float((np.uint64(derive(key, index)) >> np.uint64(12)) + 0.5) * 2.0**-52


@compiled
def uniforms(key: int, count: int) -> FloatArray:
    """The first `count` of a key's uniform draws."""
    draws = np.empty(count)
    for index in range(count):
        draws[index] = uniform(key, index)
    return draws


@compiled
def complex_normal(key: int, index: int) -> complex:
    """A draw from CN(0, 1)."""
    pair = derive(key, index)
    radius, angle = math.sqrt(-math.log(uniform(pair, 0))), 2 * math.pi * uniform(pair, 1)
    return complex(radius * math.cos(angle), radius * math.sin(angle))


@compiled
def normal(key: int, index: int) -> float:
    """A draw from N(0, 1)."""
    return math.sqrt(2) * complex_normal(key, index).real


@compiled
def direction(key: int, low: FloatArray, high: FloatArray) -> FloatArray:
    """A unit vector (3,), uniform over the axes along which a box is not flat."""
    vector = np.zeros(3)
    length = 1e-300
    for axis in range(3):
        if high[axis] > low[axis]:
            vector[axis] = normal(key, axis)
            length += vector[axis] ** 2
    for axis in range(3):
        vector[axis] /= math.sqrt(length)
    return vector


@inlined
def _box_muller(states: Any, deviation: float) -> tuple[Any, Any]:
    bits = _scramble(states)
    high = convert(convert(bits >> 32, np.uint32), np.float32)
    low = convert(convert(bits, np.uint32) >> 8, np.float32)
    radius = sqrt(0.0 - log((high + 0.5) * 2.0**-32)) * deviation
    cosine, sine = phasor(low * 2.0**-24, np.float32)
    return radius * cosine, radius * sine


@inlined
def complex_normals(key: int, indices: Any, deviation: float) -> tuple[Any, Any]:
    """The parts of CN(0, deviation²) draws, one for each lane of the uint64 vector `indices`."""
    return _box_muller(indices * _GOLDEN + np.uint64(key), deviation)


@compiled
def add_noise(samples: ComplexArray, key: int, deviation: float) -> None:
    """Add CN(0, deviation²) to a contiguous complex64 array. The tails reach 6.7 standard deviations."""
    states = load(_LANE_STEPS, 0) + np.uint64(key)
    for start in range(0, samples.size, LANES):
        count = samples.size - start
        re, im = load_complex(samples, start, count)
        noise_re, noise_im = _box_muller(states, deviation)
        store_complex(samples, start, count, re + noise_re, im + noise_im)
        states = states + np.uint64(LANES) * _GOLDEN
