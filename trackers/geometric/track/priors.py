"""What is believed before any path is seen: of the motion, the area, the clocks and the hardware."""

from typing import NamedTuple

import numpy as np

from risenv.arrays import FloatArray
from trackers.geometric.jit import compiled, internal

TURN_DEGREES = 1.0  # of freedom of a change of velocity: so heavy a tail allows a sharp turn now and then
SPEED_MEMORY = 0.1  # seconds over which the prior on speed counts once
WALL = 0.01  # metres by which the area's faces give


class Prior(NamedTuple):
    """Lengths are in metres, clock offsets too.

    Attributes:
        area: The low and high corners, shape (2, 3).
        speed: The standard deviation of the velocity along each axis, in m/s.
        agility: The variance that each axis of the velocity typically gains in a second, in m²/s³.
        jitter: The standard deviation of a frame's clock about the bias.
        shared: The mean of the clock bias and the links' errors.
        precision: The inverse covariance of as many of those as are solved for.
    """

    area: FloatArray
    speed: float
    agility: float
    jitter: float
    shared: FloatArray
    precision: FloatArray


@compiled
def believe(
    prior: Prior,
    times: FloatArray,
    track: FloatArray,
    shared: FloatArray,
    slack: FloatArray,
    matrix: FloatArray,
    gradient: FloatArray,
) -> float:
    """Add the prior's rows to the normal equations, and return its log density."""
    steps, width = track.shape
    area, score = prior.area, 0.0
    for t in range(steps):
        for k in range(3):
            at, x = t * width + k, track[t, k]
            middle = 12 / ((area[1, k] - area[0, k]) ** 2 + 1e-8) / steps
            wall = 0.0 if area[0, k] < x < area[1, k] else 1 / (WALL + slack[t, 1]) ** 2
            for weight, target in (
                (middle, (area[0, k] + area[1, k]) / 2),
                (wall, min(max(x, area[0, k]), area[1, k])),
            ):
                matrix[at, at] += weight
                gradient[at] += weight * (target - x)
                score -= weight * (target - x) ** 2 / 2
        for k in range(3, width):
            score += _tie(
                matrix, gradient, t * width + k, track.size, shared[0] - track[t, k], prior.jitter**2
            )
        if t:
            gap = max(times[t] - times[t - 1], 1e-4)
            variance = prior.speed**2 * gap * max(gap, SPEED_MEMORY)
            for k in range(3):
                at = t * width + k
                score += _tie(matrix, gradient, at - width, at, track[t, k] - track[t - 1, k], variance)
        if t > 1:
            score += _turn(prior.agility, times, track, slack, t, matrix, gradient)
    for i in range(len(prior.precision)):
        for j in range(len(prior.precision)):
            pull = prior.precision[i, j] * (prior.shared[j] - shared[j])
            matrix[track.size + i, track.size + j] += prior.precision[i, j]
            gradient[track.size + i] += pull
            score -= pull * (prior.shared[i] - shared[i]) / 2
    return score


@internal
def _tie(
    matrix: FloatArray, gradient: FloatArray, i: int, j: int, difference: float, variance: float
) -> float:
    """A Gaussian on unknown j less unknown i, for i < j."""
    matrix[i, i] += 1 / variance
    matrix[j, j] += 1 / variance
    matrix[i, j] -= 1 / variance
    gradient[i] += difference / variance
    gradient[j] -= difference / variance
    return -difference * difference / (2 * variance)


@internal
def _turn(
    agility: float,
    times: FloatArray,
    track: FloatArray,
    slack: FloatArray,
    t: int,
    matrix: FloatArray,
    gradient: FloatArray,
) -> float:
    """A Student-t on the change of velocity at step t − 1."""
    before, after = max(times[t - 1] - times[t - 2], 1e-4), max(times[t] - times[t - 1], 1e-4)
    taps = (1 / before, -1 / before - 1 / after, 1 / after)
    variance = agility * (before + after) / 2
    for i in range(3):
        variance += (taps[i] * slack[t - 2 + i, 0]) ** 2
    misfit = 0.0
    for k in range(3):
        misfit += (
            taps[0] * track[t - 2, k] + taps[1] * track[t - 1, k] + taps[2] * track[t, k]
        ) ** 2 / variance
    weight, width = (TURN_DEGREES + 3) / (TURN_DEGREES + misfit) / variance, track.shape[1]
    for k in range(3):
        change = taps[0] * track[t - 2, k] + taps[1] * track[t - 1, k] + taps[2] * track[t, k]
        for i in range(3):
            gradient[(t - 2 + i) * width + k] -= weight * taps[i] * change
            for j in range(i + 1):
                matrix[(t - 2 + j) * width + k, (t - 2 + i) * width + k] += weight * taps[i] * taps[j]
    return -(TURN_DEGREES + 3) / 2 * np.log(1 + misfit / TURN_DEGREES) - 1.5 * np.log(variance)
