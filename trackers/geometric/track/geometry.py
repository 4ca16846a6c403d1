"""The measurement model: what a path should measure, as the line of sight or a single bounce.

A path's quantities are: 0 its length, 1 to 3 its cosines of arrival, and 4 its cosine of departure.
"""

from typing import NamedTuple

import numpy as np

from risenv.arrays import FloatArray
from trackers.geometric.jit import internal
from trackers.geometric.paths.links import DEPARTURE
from trackers.geometric.track.state import Widening, attitude_at, clock_count, position_at
from trackers.geometric.track.vectors import Vector, cross, dot, mix, scaled, turned, vector, wrapped

ERRORS = 9  # of each link: its shift (3), its rotation (3), and offsets of the length and two cosines
ZERO = (0.0, 0.0, 0.0)


class Pose(NamedTuple):
    """A link's array under a hypothesis about its errors."""

    origin: Vector
    first: Vector
    second: Vector
    normal: Vector
    offsets: Vector


class View(NamedTuple):
    """The UE at one step, as a link sees it."""

    offset: Vector  # from the array to the middle of the UE's antennas
    clock: float  # what is added to every path's length
    axis: Vector  # along the UE's antennas
    lever_arm: Vector  # from the UE's position to their middle


class ByState(NamedTuple):
    """Derivatives by one step's state, or by a landmark's position."""

    position: Vector
    clock: float
    attitude: Vector


class Row(NamedTuple):
    """A measurement less its prediction, its variance, and the prediction's Jacobian."""

    residual: float
    variance: float
    now: ByState
    other: ByState  # an earlier step, or a landmark
    rotation: Vector  # of the link
    cosines: tuple[float, float]  # the link's offsets


class Bounce(NamedTuple):
    """A path as a single bounce on one of its rays."""

    row: Row  # of its departure
    outside: float  # the squared, normalised distance of the scatterer from the area
    leaving: Vector  # the direction from the UE to the scatterer
    back: float  # and their distance


@internal
def by_state(view: View, position: Vector, clock: float, axis: Vector) -> ByState:
    """From the derivatives by the position of the UE's antennas, by the clock, and by the antennas' axis."""
    return ByState(position, clock, mix(1.0, cross(view.lever_arm, position), 1.0, cross(view.axis, axis)))


@internal
def by_point(position: Vector) -> ByState:
    return ByState(position, 0.0, ZERO)


@internal
def pose_of(link: np.record, shared: FloatArray) -> Pose:
    at = link.errors
    shift = (shared[at], shared[at + 1], shared[at + 2])
    rotation = (shared[at + 3], shared[at + 4], shared[at + 5])
    first, second = turned(vector(link.axes[0]), rotation), turned(vector(link.axes[1]), rotation)
    offsets = (shared[at + 6], shared[at + 7], shared[at + 8])
    return Pose(mix(1.0, vector(link.origin), 1.0, shift), first, second, cross(first, second), offsets)


@internal
def view_of(pose: Pose, link: np.record, track: FloatArray, t: int) -> View:
    attitude = attitude_at(track, t)
    axis, lever_arm = turned(vector(link.ue_axis), attitude), turned(vector(link.ue_centre), attitude)
    offset = mix(1.0, mix(1.0, position_at(track, t), -1.0, pose.origin), 1.0, lever_arm)
    clock = pose.offsets[0] + (track[t, 3 + link.clock] if clock_count(track) else 0.0)
    return View(offset, clock, axis, lever_arm)


@internal
def direct_row(path: np.record, link: np.record, pose: Pose, k: int, view: View, widening: Widening) -> Row:
    """Quantity k of a path, if it is the line of sight."""
    distance = np.sqrt(dot(view.offset, view.offset)) + 1e-9
    ray, nothing = scaled(1 / distance, view.offset), by_point(ZERO)
    if k == 0:
        residual = wrapped(path.value[0] - distance - view.clock, link.periods[0])
        variance = path.variance[0] + widening.position**2 + widening.clock**2
        return Row(residual, variance, by_state(view, ray, 1.0, ZERO), nothing, ZERO, (0.0, 0.0))
    axis = pose.first if k == 1 else pose.second if k == 2 else pose.normal if k == 3 else view.axis
    axis = scaled(-1.0, axis) if k == DEPARTURE else axis
    cosine = dot(axis, ray)
    slope = mix(1 / distance, axis, -cosine / distance, ray)
    residual = wrapped(path.value[k] - cosine - (pose.offsets[k] if k < 3 else 0.0), link.periods[k])
    variance = path.variance[k] + (widening.position / distance) ** 2
    if k == DEPARTURE:
        now = by_state(view, slope, 0.0, scaled(-1.0, ray))
        return Row(residual, variance + widening.attitude**2, now, nothing, ZERO, (0.0, 0.0))
    now = by_state(view, slope, 0.0, ZERO)
    return Row(residual, variance, now, nothing, cross(axis, ray), (1.0 * (k == 1), 1.0 * (k == 2)))


@internal
def arrival(path: np.record, index: int, pose: Pose) -> tuple[Vector, Vector, Vector]:
    """The direction of one of a path's rays, and its derivatives by the two cosines."""
    first, second = path.rays[index, 0] - pose.offsets[1], path.rays[index, 1] - pose.offsets[2]
    third = np.sqrt(max(1 - first * first - second * second, 1e-4)) * np.sign(path.rays[index, 2])
    ray = mix(1.0, mix(first, pose.first, second, pose.second), third, pose.normal)
    return (
        ray,
        mix(1.0, pose.first, -first / third, pose.normal),
        mix(1.0, pose.second, -second / third, pose.normal),
    )


@internal
def scatterer(ray: Vector, view: View, length: float, period: float) -> tuple[float, float, Vector]:
    """Where a ray meets a length's ellipsoid: how far from the array and the UE, and the way from the UE."""
    distance = np.sqrt(dot(view.offset, view.offset))
    excess = length - view.clock - distance
    length = distance + 1e-3 + excess - period * np.floor(excess / period)
    out = (length * length - distance * distance) / (2 * (length - dot(ray, view.offset)))
    back = max(length - out, 1e-3)
    return out, back, mix(out / back, ray, -1 / back, view.offset)


@internal
def bounce_on(
    path: np.record, link: np.record, pose: Pose, index: int, view: View, widening: Widening
) -> Bounce:
    """A single bounce has four measurements and three unknowns: the one left over is its departure."""
    ray, by_first, by_second = arrival(path, index, pose)
    out, back, leaving = scatterer(ray, view, path.value[0], link.periods[0])
    cosine, bend = dot(leaving, view.axis), max(1 + dot(ray, leaving), 1e-3)
    swing = mix(1 / back, view.axis, -cosine / back, leaving)
    by_length = dot(swing, ray) / bend
    slope = mix(by_length, leaving, -1.0, swing)
    cosines = (out * dot(slope, by_first), out * dot(slope, by_second))
    length_variance = path.variance[0] + widening.clock**2
    variance = path.variance[DEPARTURE] + widening.attitude**2 + by_length**2 * length_variance
    variance += dot(slope, slope) * widening.position**2
    variance += cosines[0] ** 2 * path.variance[1] + cosines[1] ** 2 * path.variance[2]

    beyond = max(path.rays[index, 3] - out, out - path.rays[index, 4], 0.0) * bend
    period = link.periods[DEPARTURE]
    residual = wrapped(path.value[DEPARTURE] - cosine, period) if period else 0.0
    now = by_state(view, slope, -by_length, leaving)
    row = Row(residual, variance, now, by_point(ZERO), scaled(out, cross(slope, ray)), cosines)
    return Bounce(row, beyond * beyond / (length_variance + widening.position**2 + 0.1), leaving, back)


@internal
def displacement_row(
    path: np.record,
    old: np.record,
    link: np.record,
    pose: Pose,
    index: int,
    view: View,
    before: View,
    added_variance: float,
) -> Row:
    """A scatterer stands still, so the change in its path's length measures the UE's own motion."""
    ray, by_first, by_second = arrival(path, index, pose)
    out, _, left = scatterer(ray, before, old.value[0], link.periods[0])
    leaving = mix(out, ray, -1.0, view.offset)
    back = np.sqrt(dot(leaving, leaving)) + 1e-9
    leaving = scaled(1 / back, leaving)
    carry = (1.001 + dot(ray, leaving)) / (1.001 + dot(ray, left))
    by_ray = mix(out, leaving, -out * carry, left)
    cosines = (-dot(by_ray, by_first), -dot(by_ray, by_second))
    variance = path.variance[0] + carry**2 * old.variance[0] + added_variance
    variance += cosines[0] ** 2 * path.variance[1] + cosines[1] ** 2 * path.variance[2]
    residual = wrapped(path.value[0] - view.clock - out - back, link.periods[0])
    now, then = (
        by_state(view, scaled(-1.0, leaving), 1.0, ZERO),
        by_state(before, scaled(carry, left), -carry, ZERO),
    )
    return Row(residual, variance, now, then, cross(ray, by_ray), cosines)
