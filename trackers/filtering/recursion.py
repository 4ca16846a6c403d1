"""The interacting multiple model filter of Blom and Bar-Shalom (1988), for fixes that are mixtures.

The state is the position, then the velocity, then any acceleration. The filter holds a probability and a
Gaussian over the state for each manoeuvre. Time is counted in typical steps.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from risenv.arrays import FloatArray
from risenv.numerics.jit import compiled

_helper = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy")


class Gaussian(NamedTuple):
    """A state x (size,) with its covariance P (size, size), or a stack of them."""

    mean: FloatArray
    covariance: FloatArray


@_helper
def _empty(count: int, size: int) -> Gaussian:
    return Gaussian(np.empty((count, size)), np.empty((count, size, size)))


@_helper
def _at(stack: Gaussian, index: int) -> Gaussian:
    return Gaussian(stack.mean[index], stack.covariance[index])


@_helper
def _copy(source: Gaussian, target: Gaussian) -> None:
    for row in range(len(source.mean)):
        target.mean[row] = source.mean[row]
        for column in range(len(source.mean)):
            target.covariance[row, column] = source.covariance[row, column]


@_helper
def _merge(weights: FloatArray, stack: Gaussian, merged: Gaussian) -> None:
    """Match the moments of a mixture whose weights sum to one: P = Σ wᵢ (Pᵢ + (xᵢ − x)(xᵢ − x)ᵀ)."""
    (means, covariances), (mean, covariance) = stack, merged
    for row in range(len(mean)):
        mean[row] = 0.0
        for index in range(len(weights)):
            mean[row] += weights[index] * means[index, row]
        for column in range(len(mean)):
            covariance[row, column] = 0.0
    for index in range(len(weights)):
        for row in range(len(mean)):
            apart = means[index, row] - mean[row]
            for column in range(len(mean)):
                spread = apart * (means[index, column] - mean[column])
                covariance[row, column] += weights[index] * (covariances[index, row, column] + spread)


@_helper
def _weighted_sum(weights: FloatArray, values: FloatArray) -> float:
    total = 0.0
    for index in range(len(weights)):
        total += weights[index] * values[index]
    return total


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
def _transition(state: Gaussian, axes: int, time: float) -> None:
    """x ← F x and P ← F P Fᵀ, where F holds the highest derivative constant."""
    mean, covariance = state
    size = len(mean)
    for low in range(size - axes):
        factor = 1.0
        for high in range(low + axes, size, axes):
            factor *= time * axes / (high - low)
            mean[low] += factor * mean[high]
            for row in range(size):
                covariance[row, low] += factor * covariance[row, high]
            for column in range(size):
                covariance[low, column] += factor * covariance[high, column]


@_helper
def _add_process_noise(state: Gaussian, axes: int, time: float, along: float, across: float) -> None:
    """P ← P + Q, for white noise on the highest derivative: one variance along the track, one across."""
    mean, covariance = state
    size, velocity = len(mean), mean[axes : 2 * axes]
    velocity_variance = speed_squared = 0.0
    for axis in range(axes):
        velocity_variance += covariance[axes + axis, axes + axis]
        speed_squared += velocity[axis] ** 2
    for one in range(axes):
        for other in range(axes):
            same = 1.0 if one == other else 0.0
            # Near the mean of ûûᵀ: isotropic while the heading is unknown.
            heading = velocity[one] * velocity[other] + same * velocity_variance / axes
            heading /= speed_squared + velocity_variance
            left = time * (along * heading + across * (same - heading))
            for i in range(size // axes):  # integrations below the highest derivative
                term = left
                for j in range(size // axes):
                    row, column = size - axes * (i + 1) + one, size - axes * (j + 1) + other
                    covariance[row, column] += term / (i + j + 1)
                    term *= time / (j + 1)
                left *= time / (i + 1)


@_helper
def _update(
    state: Gaussian, fix: FloatArray, root: FloatArray, cross_covariance: FloatArray
) -> tuple[float, float]:
    """Condition on one component of a fix. Return its log-likelihood, less a constant, and Σ y² / S.

    Each column h of the root measures one whitened coordinate of the fix z, so nothing is inverted:
    the innovation is y = hᵀ(z − x), its covariance S = hᵀ P h + 1, the Kalman gain K = P h / S,
    and then x ← x + K y and P ← P − K S Kᵀ.
    """
    mean, covariance = state
    size, axes, log_likelihood, squares = len(mean), len(fix), 0.0, 0.0
    for white in range(axes):
        for row in range(size):
            cross_covariance[row] = 0.0
            for axis in range(axes):
                cross_covariance[row] += covariance[row, axis] * root[axis, white]
        innovation, innovation_covariance = 0.0, 1.0
        for axis in range(axes):
            innovation += (fix[axis] - mean[axis]) * root[axis, white]
            innovation_covariance += cross_covariance[axis] * root[axis, white]
        for row in range(size):
            kalman_gain = cross_covariance[row] / innovation_covariance
            mean[row] += kalman_gain * innovation
            for column in range(size):
                covariance[row, column] -= kalman_gain * cross_covariance[column]
        log_likelihood += math.log(root[white, white] ** 2 / innovation_covariance) / 2
        log_likelihood -= innovation**2 / innovation_covariance / 2
        squares += innovation**2 / innovation_covariance
    return log_likelihood, squares


@compiled
def advance(
    probabilities: FloatArray,
    means: FloatArray,
    covariances: FloatArray,
    elapsed: FloatArray,
    log_weight: FloatArray,
    fixes: FloatArray,
    root: FloatArray,
    initial_covariance: FloatArray,
    process_noise: FloatArray,
    switching: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray, FloatArray]:
    """Take in fixes. Return the means and covariances of each step's prediction, then of its posterior.

    Last comes each step's normalised innovation squared (NIS) per axis: one on average, if the model holds.

    Args:
        probabilities: Of the manoeuvres. Changed in place, as are their `means` and `covariances`.
        elapsed: Since the fix before, shape (steps,). NaN starts afresh, at zero with `initial_covariance`.
        fixes: The means of a `Fixes`, beside its `log_weight` and `root`.
        process_noise: Variances along and across the track, shape (manoeuvres, 2).
        switching: The chance of each manoeuvre (row) after each other (column).
    """
    (steps, components, axes), (manoeuvres, size) = fixes.shape, means.shape
    states, initial = Gaussian(means, covariances), Gaussian(np.zeros(size), initial_covariance)
    predicted, filtered = _empty(steps, size), _empty(steps, size)
    predictions, posteriors = _empty(manoeuvres, size), _empty(components, size)
    chances, mixing = np.empty(manoeuvres), np.empty(manoeuvres)
    scores, scratch = np.empty(components), np.empty(size)
    squares, mean_squares, nis = np.empty(components), np.empty(manoeuvres), np.empty(steps)
    for step in range(steps):
        for new in range(manoeuvres):
            prediction = _at(predictions, new)
            if math.isnan(elapsed[step]):
                chances[new] = 1 / manoeuvres
                _copy(initial, prediction)
                continue
            chances[new] = 0.0
            for old in range(manoeuvres):
                chances[new] += switching[new, old] * probabilities[old]
            for old in range(manoeuvres):
                mixing[old] = switching[new, old] * probabilities[old] / chances[new]
            _merge(mixing, states, prediction)
            _transition(prediction, axes, elapsed[step])
            _add_process_noise(prediction, axes, elapsed[step], process_noise[new, 0], process_noise[new, 1])
        _merge(chances, predictions, _at(predicted, step))

        for new in range(manoeuvres):
            for k in range(components):
                posterior = _at(posteriors, k)
                _copy(_at(predictions, new), posterior)
                log_likelihood, squares[k] = _update(posterior, fixes[step, k], root[step, k], scratch)
                scores[k] = log_weight[step, k] + log_likelihood
            probabilities[new] = math.log(chances[new]) + _normalise(scores)
            _merge(scores, posteriors, _at(states, new))
            mean_squares[new] = _weighted_sum(scores, squares)
        _normalise(probabilities)
        _merge(probabilities, states, _at(filtered, step))
        nis[step] = _weighted_sum(probabilities, mean_squares) / axes
    return predicted.mean, predicted.covariance, filtered.mean, filtered.covariance, nis
