"""The extended Kalman filter's update, for a line of sight at one aperture.

A state is the position and the velocity along the area's free axes, and then the clocks and the gains.
A measurement is a path's three phase steps, which wrap, and its level in dB.
"""

import math
from typing import NamedTuple

import numpy as np

from risenv.arrays import FloatArray, IntArray
from risenv.numerics.jit import compiled

IGNORED = 1e6
"""The variance of a level that says nothing."""
_ITERATIONS = 6


class Sensor(NamedTuple):
    """The measurement model of one aperture.

    Attributes:
        centre: In metres from the area's centre, less the offset of the UE's antennas; shape (3,).
        steps: As in `Aperture`, and so is `per_metre`.
        constant: What the measurement has besides the terms of the state, shape (4,).
        linear: How it depends on the clocks and the gains, shape (4, state).
        floor: The variances (4,) that the hardware's errors and unresolved paths add.
        misplacement: The variance in m² of where the aperture is, as seen from the UE's antennas.
    """

    axes: IntArray
    centre: FloatArray
    steps: FloatArray
    per_metre: float
    constant: FloatArray
    linear: FloatArray
    floor: FloatArray
    misplacement: float


@compiled
def measure(sensor: Sensor, state: FloatArray) -> tuple[FloatArray, FloatArray]:
    """h(x) and its Jacobian H, shapes (4,) and (4, state)."""
    way = -sensor.centre
    for index, axis in enumerate(sensor.axes):
        way[axis] += state[index]
    length = max(math.sqrt(np.dot(way, way)), 1e-3)
    expected, jacobian = sensor.constant + np.dot(sensor.linear, state), sensor.linear.copy()
    angles = np.dot(sensor.steps, way) / length
    expected[2] += sensor.per_metre * length
    expected[3] -= 20 * math.log10(length)
    for side in range(2):
        expected[side] += angles[side]
    for index, axis in enumerate(sensor.axes):
        along = way[axis] / length
        for side in range(2):
            jacobian[side, index] = (sensor.steps[side, axis] - angles[side] * along) / length
        jacobian[2, index], jacobian[3, index] = sensor.per_metre * along, -20 / math.log(10) * along / length
    return expected, jacobian


@compiled
def _wrapped(value: FloatArray, expected: FloatArray) -> FloatArray:
    innovation = value - expected
    for axis in range(3):
        innovation[axis] -= 2 * math.pi * np.rint(innovation[axis] / (2 * math.pi))
    return innovation


@compiled
def _noise(sensor: Sensor, jacobian: FloatArray, covariance: FloatArray) -> FloatArray:
    noise = covariance.copy()
    for row in range(4):
        noise[row, row] += sensor.floor[row]
        for index in range(len(sensor.axes)):
            noise[row, row] += sensor.misplacement * jacobian[row, index] ** 2
    return noise


@compiled
def _fit(innovation: FloatArray, innovation_covariance: FloatArray) -> FloatArray:
    """The squared Mahalanobis distance and log √|2πS|: of the phase steps, and of the level given them."""
    matrix, rest, fit = innovation_covariance.copy(), innovation.copy(), np.zeros(4)
    for i in range(4):
        pivot = max(matrix[i, i], 1e-30)
        fit[2 * (i // 3)] += rest[i] ** 2 / pivot
        fit[2 * (i // 3) + 1] += 0.5 * math.log(2 * math.pi * pivot)
        for j in range(i + 1, 4):
            rest[j] -= matrix[j, i] / pivot * rest[i]
            for k in range(i + 1, 4):
                matrix[j, k] -= matrix[j, i] / pivot * matrix[i, k]
    return fit


@compiled
def gate(
    sensor: Sensor, mean: FloatArray, covariance: FloatArray, values: FloatArray, noises: FloatArray
) -> FloatArray:
    """How each of some measurements (n, 4) with covariances (n, 4, 4) fits a prediction: `_fit`, (n, 4)."""
    expected, jacobian = measure(sensor, mean)
    projected, fits = np.dot(np.dot(jacobian, covariance), jacobian.T), np.empty((len(values), 4))
    for index in range(len(values)):
        fit = _fit(_wrapped(values[index], expected), projected + _noise(sensor, jacobian, noises[index]))
        for column in range(4):
            fits[index, column] = fit[column]
    return fits


@compiled
def update(
    sensor: Sensor,
    mean: FloatArray,
    covariance: FloatArray,
    value: FloatArray,
    noise: FloatArray,
    start: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The iterated update, first linearised at `start`. It returns the mean, the covariance and `_fit`."""
    state = start
    for _ in range(_ITERATIONS):
        expected, jacobian = measure(sensor, state)
        innovation = _wrapped(value, expected) + np.dot(jacobian, state - mean)  # z − h(x) + H(x − x⁻)
        cross_covariance, whole_noise = np.dot(covariance, jacobian.T), _noise(sensor, jacobian, noise)
        innovation_covariance = np.dot(jacobian, cross_covariance) + whole_noise  # S = H P Hᵀ + R
        kalman_gain = np.dot(cross_covariance, np.linalg.inv(innovation_covariance))  # K = P Hᵀ S⁻¹
        previous, state = state, mean + np.dot(kalman_gain, innovation)
        moved = (state - previous)[: len(sensor.axes)]
        if np.dot(moved, moved) < 1e-2:
            break
    # Joseph's form, which stays positive where a measurement is far more certain than the prediction.
    kept = np.eye(len(mean)) - np.dot(kalman_gain, jacobian)
    posterior = np.dot(np.dot(kept, covariance), kept.T) + np.dot(
        np.dot(kalman_gain, whole_noise), kalman_gain.T
    )
    return state, posterior, _fit(innovation, innovation_covariance)


@compiled
def mismatch(expected: FloatArray, variances: FloatArray, value: FloatArray, noise: FloatArray) -> FloatArray:
    """How far a measurement is from what each of some places (places, 4) would give, in variances."""
    squares = np.zeros(len(expected))
    for place in range(len(expected)):
        for row in range(4):
            gap = value[row] - expected[place, row]
            gap -= 2 * math.pi * np.rint(gap / (2 * math.pi)) if row < 3 else 0.0
            square = gap**2 / (variances[place, row] + noise[row, row])
            squares[place] += square if row < 3 else min(square, 9.0)  # a level may be far off
    return squares
