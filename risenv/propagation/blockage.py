"""Line of sight in the statistical model, and spells of blockage in any."""

import math

import numpy as np

from risenv.arrays import BoolArray, FloatArray, IntArray
from risenv.numerics.jit import compiled, inlined
from risenv.numerics.random import complex_normal, derive, normal, uniform

CORRELATION_DISTANCE = 50.0  # metres: 3GPP TR 38.901, section 7.6.3
_WAVES = 32


@compiled
def los_probability(distance: float) -> float:
    """At a horizontal distance in metres: the urban macro model in Hu et al. (2024), section V-A."""
    near = 18 / max(distance, 18.0)
    return near + math.exp(-distance / 63) * (1 - near)


@inlined
def sees(draw: float, position: FloatArray, centre: FloatArray) -> bool:
    """Whether a UE at `position` (3,) sees `centre` (3,), given a uniform draw."""
    return draw <= los_probability(math.hypot(position[0] - centre[0], position[1] - centre[1]))


@compiled
def field_draws(key: int, positions: FloatArray) -> FloatArray:
    """A uniform number for each position (steps, 3), from a field that is smooth over the ground.

    The field is a sum of plane waves with Gaussian amplitudes, so it is exactly N(0, 1) at every point.
    Cauchy wave vectors give it the correlation exp(−d / CORRELATION_DISTANCE).
    """
    field = np.zeros(len(positions))
    for wave in range(_WAVES):
        own = derive(key, wave)
        amplitude, spread = complex_normal(own, 0), abs(normal(own, 1)) * CORRELATION_DISTANCE
        along_x, along_y = normal(own, 2) / spread, normal(own, 3) / spread
        for step in range(len(positions)):
            phase = along_x * positions[step, 0] + along_y * positions[step, 1]
            field[step] += amplitude.real * math.cos(phase) + amplitude.imag * math.sin(phase)
    for step in range(len(positions)):
        field[step] = math.erfc(field[step] / math.sqrt(_WAVES)) / 2
    return field


@compiled
def in_sight(draws: FloatArray, positions: FloatArray, centre: FloatArray) -> BoolArray:
    """`sees`, for draws (steps,) and positions (steps, 3)."""
    los = np.empty(len(draws), np.bool_)
    for step in range(len(draws)):
        los[step] = sees(draws[step], positions[step], centre)
    return los


@compiled
def blocked_spells(key: int, frames: IntArray, clear: float, blocked: float, state: IntArray) -> BoolArray:
    """Whether each of ascending frames is blocked, by a two-state Markov process that starts clear.

    Args:
        clear: The mean length of a clear spell in frames; `blocked` likewise.
        state: The last frame reached and whether it was blocked, kept between calls; zeros at first.
    """
    share, memory = blocked / (clear + blocked), math.exp(-1 / clear - 1 / blocked)
    states = np.empty(len(frames), np.bool_)
    for step in range(len(frames)):
        while state[0] < frames[step]:
            state[0] += 1
            state[1] = uniform(key, state[0]) < share + (state[1] - share) * memory
        states[step] = state[1]
    return states
