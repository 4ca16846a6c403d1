"""The interacting multiple model filter of Blom and Bar-Shalom (1988), for fixes that are mixtures.

A belief holds, for each manoeuvre, a probability and a Gaussian over the state: the position, then the
velocity, then any acceleration. A Gaussian is an array (size + 1, size): its covariance, with its mean as
the last row. Time is counted in typical steps.
"""

import math

import numpy as np
from numba import njit

from risenv.arrays import FloatArray
from risenv.numerics.jit import compiled

_helper = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy")


@_helper
def _merge(weights: FloatArray, gaussians: FloatArray, merged: FloatArray) -> None:
    """The Gaussian with the moments of a mixture whose weights sum to one."""
    size = merged.shape[1]
    for row in range(size + 1):
        for column in range(size):
            merged[row, column] = 0.0
    for index in range(len(weights)):
        for column in range(size):
            merged[size, column] += weights[index] * gaussians[index, size, column]
    for index in range(len(weights)):
        for row in range(size):
            apart = gaussians[index, size, row] - merged[size, row]
            for column in range(size):
                spread = apart * (gaussians[index, size, column] - merged[size, column])
                merged[row, column] += weights[index] * (gaussians[index, row, column] + spread)


@_helper
def _normalise(scores: FloatArray) -> float:
    """Turn log weights into weights that sum to one, and return the log of their sum."""
    top, total = -math.inf, 0.0
    for score in scores:
        top = max(top, score)
    for index in range(len(scores)):
        scores[index] = math.exp(scores[index] - top)
        total += scores[index]
    for index in range(len(scores)):
        scores[index] /= total
    return top + math.log(total)


@_helper
def _drift(gaussian: FloatArray, axes: int, time: float) -> None:
    """Move on, with the highest derivative constant."""
    size = gaussian.shape[1]
    for low in range(size - axes):
        factor = 1.0
        for high in range(low + axes, size, axes):
            factor *= time * axes / (high - low)
            for row in range(size + 1):
                gaussian[row, low] += factor * gaussian[row, high]
            for column in range(size):
                gaussian[low, column] += factor * gaussian[high, column]


@_helper
def _diffuse(gaussian: FloatArray, axes: int, time: float, along: float, across: float) -> None:
    """Add what white noise on the highest derivative does: one variance along the track, one across."""
    size = gaussian.shape[1]
    order, velocity = size // axes, gaussian[size, axes : 2 * axes]
    doubt = square = 0.0
    for axis in range(axes):
        doubt += gaussian[axes + axis, axes + axis]
        square += velocity[axis] ** 2
    for one in range(axes):
        for other in range(axes):
            same = 1.0 if one == other else 0.0
            # Near the mean of ûûᵀ: isotropic while the heading is unknown.
            heading = (velocity[one] * velocity[other] + same * doubt / axes) / (square + doubt)
            left = time * (along * heading + across * (same - heading))
            for i in range(order):  # integrations below the highest derivative
                term = left
                for j in range(order):
                    gaussian[size - axes * (i + 1) + one, size - axes * (j + 1) + other] += term / (i + j + 1)
                    term *= time / (j + 1)
                left *= time / (i + 1)


@_helper
def _update(
    prior: FloatArray, mean: FloatArray, root: FloatArray, gaussian: FloatArray, cross: FloatArray
) -> float:
    """Condition `prior` on one component of a fix, and return its log-likelihood, less a constant.

    The root whitens the fix, so that its coordinates are taken in one at a time and nothing is inverted.
    """
    size, axes = prior.shape[1], len(mean)
    for row in range(size + 1):
        for column in range(size):
            gaussian[row, column] = prior[row, column]
    score = 0.0
    for white in range(axes):
        for row in range(size + 1):
            cross[row] = 0.0
            for axis in range(axes):
                cross[row] += gaussian[row, axis] * root[axis, white]
        variance = 1.0
        for axis in range(axes):
            variance += cross[axis] * root[axis, white]
            cross[size] -= mean[axis] * root[axis, white]
        for row in range(size + 1):
            for column in range(size):
                gaussian[row, column] -= cross[row] * cross[column] / variance
        score += (math.log(root[white, white] ** 2 / variance) - float(cross[size]) ** 2 / variance) / 2
    return score


@compiled
def advance(
    weights: FloatArray,
    gaussians: FloatArray,
    elapsed: FloatArray,
    log_weight: FloatArray,
    mean: FloatArray,
    root: FloatArray,
    start: FloatArray,
    noise: FloatArray,
    switching: FloatArray,
) -> FloatArray:
    """Take in fixes, and return each step's Gaussian before and after, shape (steps, 2, size + 1, size).

    Args:
        weights: The belief's, shape (manoeuvres,). Changed in place, as are its `gaussians`.
        elapsed: Since the fix before, shape (steps,). NaN starts afresh from `start` (1, size + 1, size).
        log_weight: With `mean` and `root`, as in `Fixes`.
        noise: Variances along and across the track, shape (manoeuvres, 2).
        switching: The chance of each manoeuvre (row) after each other (column).
    """
    steps, components, axes = mean.shape
    manoeuvres, rows, size = gaussians.shape
    track = np.empty((steps, 2, rows, size))
    priors, posteriors = np.empty((manoeuvres, rows, size)), np.empty((components, rows, size))
    chances, mixing = np.empty(manoeuvres), np.empty(manoeuvres)
    scores, cross = np.empty(components), np.empty(rows)
    for step in range(steps):
        for new in range(manoeuvres):
            if math.isnan(elapsed[step]):
                chances[new], mixing[0] = 1 / manoeuvres, 1.0
                _merge(mixing[:1], start, priors[new])
                continue
            chances[new] = 0.0
            for old in range(manoeuvres):
                chances[new] += switching[new, old] * weights[old]
            for old in range(manoeuvres):
                mixing[old] = switching[new, old] * weights[old] / chances[new]
            _merge(mixing, gaussians, priors[new])
            _drift(priors[new], axes, elapsed[step])
            _diffuse(priors[new], axes, elapsed[step], noise[new, 0], noise[new, 1])
        _merge(chances, priors, track[step, 0])

        for new in range(manoeuvres):
            for k in range(components):
                fit = _update(priors[new], mean[step, k], root[step, k], posteriors[k], cross)
                scores[k] = log_weight[step, k] + fit
            weights[new] = math.log(chances[new]) + _normalise(scores)
            _merge(scores, posteriors, gaussians[new])
        _normalise(weights)
        _merge(weights, gaussians, track[step, 1])
    return track
