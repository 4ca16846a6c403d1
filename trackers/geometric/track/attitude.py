"""Which way the UE points: the priors to choose among, and a search for the axis of its antennas."""

from typing import NamedTuple

import numpy as np

from risenv.arrays import FloatArray
from trackers.geometric.jit import compiled, internal
from trackers.geometric.paths.links import DEPARTURE
from trackers.geometric.track.geometry import bounce_on, pose_of, view_of
from trackers.geometric.track.likelihood import (
    CLUTTER,
    DIFFRACTED,
    T_PEAKS,
    as_direct,
    bounce_odds,
    clutter_span,
)
from trackers.geometric.track.sightings import Run
from trackers.geometric.track.state import attitude_at, set_attitude, widening_at
from trackers.geometric.track.vectors import (
    Vector,
    composed,
    dot,
    scaled,
    turn_between,
    turned,
    vector,
    wrapped,
)

ANY_TILT, ANY_HEADING = 1.41, 2.5  # radians: Gaussians as dense as uniform laws on the sphere and the circle
GAUSSIAN = 1e6  # degrees of freedom


class AttitudePrior(NamedTuple):
    """Any heading is as likely as another, unless `rate` is 0: then the attitude is the site's.

    Attributes:
        tilt: The standard deviation of the first step's tilt from upright, in radians.
        rate: And of the first angular velocity about each axis, in rad/s.
        process_noise: The variance that it typically gains in a second, in rad²/s³.
        degrees: Of freedom of that change.
    """

    tilt: float
    rate: float
    process_noise: float
    degrees: float


STATED = AttitudePrior(0.0, 0.0, 0.0, 0.0)
TURNING = AttitudePrior(ANY_TILT, 0.7, 0.3, 1.0)
STEADY = AttitudePrior(ANY_TILT, 0.7, 1e-4, GAUSSIAN)
STILL = AttitudePrior(ANY_TILT, 1e-4, 1e-7, GAUSSIAN)
UPRIGHT = AttitudePrior(1e-4, 1e-4, 1e-7, GAUSSIAN)

AXES = 256
RESOLUTION = 0.1  # radians from any axis to the nearest of those, at most


def _fibonacci_sphere(count: int) -> FloatArray:
    heights, azimuths = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.vstack([np.sqrt(1 - heights**2) * [np.cos(azimuths), np.sin(azimuths)], heights])


SPHERE = _fibonacci_sphere(AXES)


@internal
def _add_departure(
    ratios: FloatArray, odds: float, leaving: Vector, variance: float, path: np.record, link: np.record
) -> None:
    """Add one explanation's likelihood ratio under each axis. Heavier tails save a square root."""
    peak = odds * clutter_span(link, DEPARTURE) * T_PEAKS[1] / np.sqrt(variance)
    measured, period = path.value[DEPARTURE], link.periods[DEPARTURE]
    for i in range(AXES):
        residual = wrapped(measured - dot(leaving, (SPHERE[0, i], SPHERE[1, i], SPHERE[2, i])), period)
        ratios[i] += peak / (1 + residual * residual * (0.33 / variance)) ** 2


@compiled
def orient(run: Run, states: FloatArray, shared: FloatArray, widenings: FloatArray, own: FloatArray) -> None:
    """Give each state the attitude, without roll, that best explains the departures of a run of one step.

    Args:
        own: The axis of the UE's antennas, in its own frame.
    """
    widening, along = widening_at(widenings, 0), vector(own)
    blur = widening.position**2 + widening.clock**2
    ratios, products = np.empty(AXES), np.empty(AXES)
    for s in range(len(states)):
        products[:] = 1.0
        for path in run.table[run.starts[0] : run.starts[1]]:
            link = run.links[path.link]
            if dot(vector(link.ue_axis), along) < 0.999:
                continue
            pose = pose_of(link, shared)
            view, variance = view_of(pose, link, states, s), path.variance[DEPARTURE] + RESOLUTION**2 / 2
            ratios[:] = CLUTTER
            sight = as_direct(path, link, pose, view, widening, 1.0).diffracted / DIFFRACTED
            if sight > CLUTTER / 10:
                distance = np.sqrt(dot(view.offset, view.offset)) + 1e-9
                leaving = scaled(-1 / distance, view.offset)
                _add_departure(ratios, sight, leaving, variance + blur / distance**2, path, link)
            for index in range(path.ray_count):
                bounce = bounce_on(path, link, pose, index, view, widening)
                _add_departure(
                    ratios, bounce_odds(bounce), bounce.leaving, variance + blur / bounce.back**2, path, link
                )
            for i in range(AXES):
                products[i] *= ratios[i]
        best = 0
        for i in range(AXES):
            best = i if products[i] > products[best] else best
        axis = (SPHERE[0, best], SPHERE[1, best], SPHERE[2, best])
        heading = (0.0, 0.0, np.arctan2(axis[1], axis[0]) - np.arctan2(along[1], along[0]))
        set_attitude(states, s, composed(turn_between(turned(along, heading), axis), heading))


@internal
def turn_from(track: FloatArray, start: int, end: int) -> Vector:
    """The rotation vector that takes one step's attitude to another's."""
    return composed(attitude_at(track, end), scaled(-1.0, attitude_at(track, start)))


@compiled
def keep_turning(track: FloatArray, start: int, end: int, new: int, share: float, most: float) -> None:
    """Turn step `new` on from `end` by a share of the turn since `start`, and by `most` radians at most."""
    turn = turn_from(track, start, end)
    share = min(share, most / (np.sqrt(dot(turn, turn)) + 1e-30))
    set_attitude(track, new, composed(scaled(share, turn), attitude_at(track, end)))
