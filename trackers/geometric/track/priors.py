"""The prior on the motion, the attitude, the area, the clocks and the hardware."""

from typing import NamedTuple

import numpy as np

from risenv.arrays import FloatArray, IntArray
from trackers.geometric.jit import compiled, internal
from trackers.geometric.track.attitude import ANY_HEADING, AttitudePrior, turn_from
from trackers.geometric.track.state import attitude_at, position_at, widening_at
from trackers.geometric.track.system import System
from trackers.geometric.track.vectors import Vector, dot, mix, turn_between, turned

TURN_DEGREES = 1.0  # of freedom of a change of velocity: so heavy a tail allows a sharp turn now and then
SPEED_MEMORY = 0.1  # seconds over which the prior on speed counts once
WALL = 0.01  # metres by which the area's faces give
UP = (0.0, 0.0, 1.0)


class Prior(NamedTuple):
    """Lengths are in metres, clock offsets too.

    Attributes:
        area: The low and high corners, shape (2, 3).
        speed: The standard deviation of the velocity along each axis, in m/s.
        process_noise: The variance that each axis of the velocity typically gains in a second, in m²/s³.
        jitter: The standard deviation of a frame's clock about its bias.
        biases: For each clock, the index of its bias in `shared`.
        shared: The mean of the shared unknowns.
        precision: The inverse covariance of as many of those as are solved for.
    """

    area: FloatArray
    speed: float
    process_noise: float
    attitude: AttitudePrior
    jitter: float
    biases: IntArray
    shared: FloatArray
    precision: FloatArray


@compiled
def log_prior(
    prior: Prior,
    times: FloatArray,
    track: FloatArray,
    shared: FloatArray,
    widenings: FloatArray,
    system: System,
) -> float:
    """The prior's log density, less a constant. Its rows are added to `system`."""
    steps, width, area, score = len(track), system.width, prior.area, 0.0
    for t in range(steps):
        for k in range(3):
            at, x, low, high = t * width + k, track[t, k], area[0, k], area[1, k]
            score += _pull(system, at, (low + high) / 2 - x, ((high - low) ** 2 + 1e-8) * steps / 12)
            if not low < x < high:
                variance = (WALL + widening_at(widenings, t).position) ** 2
                score += _pull(system, at, min(max(x, low), high) - x, variance)
        for k in range(system.clocks):
            apart = shared[prior.biases[k]] - track[t, 3 + k]
            score += _tie(system, t * width + 3 + k, system.shared + prior.biases[k], apart, prior.jitter**2)
        if t:
            gap, step = _gap(times, t), mix(1.0, position_at(track, t), -1.0, position_at(track, t - 1))
            variance = prior.speed**2 * gap * max(gap, SPEED_MEMORY)
            for k in range(3):
                score += _tie(system, (t - 1) * width + k, t * width + k, step[k], variance)
            if t > 1:
                last = mix(1.0, position_at(track, t - 1), -1.0, position_at(track, t - 2))
                score += _acceleration(
                    system, times, widenings, t, False, last, step, prior.process_noise, TURN_DEGREES
                )
    for i in range(len(prior.precision)):
        for j in range(len(prior.precision)):
            pull = prior.precision[i, j] * (prior.shared[j] - shared[j])
            system.matrix[system.shared + i, system.shared + j] += prior.precision[i, j]
            system.gradient[system.shared + i] += pull
            score -= pull * (prior.shared[i] - shared[i]) / 2
    return score + (_attitude(prior.attitude, times, track, widenings, system) if system.turning else 0.0)


@internal
def _attitude(
    prior: AttitudePrior, times: FloatArray, track: FloatArray, widenings: FloatArray, system: System
) -> float:
    """Normalised so that an attitude which nothing measures adds nothing to the evidence."""
    width, column = system.width, system.width - 3
    righting = turn_between(turned(UP, attitude_at(track, 0)), UP)
    score = -np.log(prior.tilt**2 * ANY_HEADING)
    for k in range(3):
        score += _pull(system, column + k, righting[k], (prior.tilt if k < 2 else ANY_HEADING) ** 2)
    last = UP
    for t in range(1, len(track)):
        turn, gap = turn_from(track, t - 1, t), _gap(times, t)
        if t == 1:
            score -= 3 * np.log(prior.rate * gap)
            for k in range(3):
                score += _tie(system, column + k, width + column + k, turn[k], (prior.rate * gap) ** 2)
        else:
            score += _acceleration(
                system, times, widenings, t, True, last, turn, prior.process_noise, prior.degrees
            )
            score += 1.5 * np.log((1 + 3 / prior.degrees) / gap**2)
        last = turn
    return score


@internal
def _gap(times: FloatArray, t: int) -> float:
    return max(times[t] - times[t - 1], 1e-4)


@internal
def _pull(system: System, i: int, residual: float, variance: float) -> float:
    """A Gaussian on unknown i."""
    system.matrix[i, i] += 1 / variance
    system.gradient[i] += residual / variance
    return -residual * residual / (2 * variance)


@internal
def _tie(system: System, i: int, j: int, difference: float, variance: float) -> float:
    """A Gaussian on unknown j less unknown i, for i < j."""
    system.matrix[i, j] -= 1 / variance
    _pull(system, j, -difference, variance)
    return _pull(system, i, difference, variance)


@internal
def _acceleration(
    system: System,
    times: FloatArray,
    widenings: FloatArray,
    t: int,
    angular: bool,
    last: Vector,
    step: Vector,
    process_noise: float,
    degrees: float,
) -> float:
    """A Student-t on the change of velocity between `last`, into step t − 1, and `step`, out of it."""
    before, after, width = _gap(times, t - 1), _gap(times, t), system.width
    taps, change = (1 / before, -1 / before - 1 / after, 1 / after), mix(1 / after, step, -1 / before, last)
    variance = process_noise * (before + after) / 2
    for i in range(3 if degrees == TURN_DEGREES else 0):  # a Gaussian has no false optimum to widen away
        widening = widening_at(widenings, t - 2 + i)
        variance += (taps[i] * (widening.attitude if angular else widening.motion)) ** 2
    misfit = dot(change, change) / variance
    weight, first = (degrees + 3) / (degrees + misfit) / variance, (t - 2) * width + angular * (width - 3)
    for k in range(3):
        for i in range(3):
            system.gradient[first + i * width + k] -= weight * taps[i] * change[k]
            for j in range(i + 1):
                system.matrix[first + j * width + k, first + i * width + k] += weight * taps[i] * taps[j]
    return -(degrees + 3) / 2 * np.log1p(misfit / degrees) - 1.5 * np.log(variance)
