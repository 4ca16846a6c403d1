"""Three-vectors as tuples, which compiled code keeps in registers."""

import numpy as np

from risenv.arrays import FloatArray
from trackers.geometric.jit import internal

Vector = tuple[float, float, float]


@internal
def vector(values: FloatArray) -> Vector:
    return values[0], values[1], values[2]


@internal
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@internal
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@internal
def scaled(x: float, a: Vector) -> Vector:
    return x * a[0], x * a[1], x * a[2]


@internal
def mix(x: float, a: Vector, y: float, b: Vector) -> Vector:
    """x · a + y · b."""
    return x * a[0] + y * b[0], x * a[1] + y * b[1], x * a[2] + y * b[2]


@internal
def turned(a: Vector, rotation: Vector) -> Vector:
    """`a` turned by a rotation vector (Rodrigues' formula)."""
    angle = np.sqrt(dot(rotation, rotation))
    if not angle:
        return a
    axis = scaled(1 / angle, rotation)
    swung = mix(np.cos(angle), a, np.sin(angle), cross(axis, a))
    return mix(1.0, swung, (1 - np.cos(angle)) * dot(axis, a), axis)


@internal
def wrapped(difference: float, period: float) -> float:
    """The alias of a difference that is nearest to zero."""
    return difference - period * np.rint(difference / period)


@internal
def _quaternion(rotation: Vector) -> tuple[float, Vector]:
    angle = np.sqrt(dot(rotation, rotation)) + 1e-30
    return np.cos(angle / 2), scaled(np.sin(angle / 2) / angle, rotation)


@internal
def composed(second: Vector, first: Vector) -> Vector:
    """The rotation vector of one turn after another."""
    (s, a), (t, b) = _quaternion(second), _quaternion(first)
    scalar, axis = s * t - dot(a, b), mix(1.0, mix(s, b, t, a), 1.0, cross(a, b))
    sine = np.sqrt(dot(axis, axis)) + 1e-30
    return scaled(np.copysign(2 * np.arctan2(sine, abs(scalar)), scalar) / sine, axis)


@internal
def turn_between(start: Vector, end: Vector) -> Vector:
    """The rotation vector of the shortest turn from one unit vector to another."""
    axis = cross(start, end)
    sine = np.sqrt(dot(axis, axis)) + 1e-30
    return scaled(np.arctan2(sine, dot(start, end)) / sine, axis)
