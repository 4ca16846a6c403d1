"""Which way the UE points."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from risenv.arrays import FloatArray
from risenv.numerics.random import label, normal, uniform
from risenv.scenario.motion.model import Track

Attitude = Callable[[FloatArray], FloatArray]
"""From times (steps,) in seconds to the rotations (steps, 3, 3) that take the UE's frame to the site's."""

FASTEST_TURN = math.radians(90)  # a second
_RATE = label("rate")


def rotations(axis: FloatArray, angles: FloatArray) -> FloatArray:
    """Turns (n, 3, 3) by `angles` (n,) in radians about a unit `axis` (3,): Rodrigues's formula."""
    cross, angles = np.cross(np.eye(3), axis), angles[:, None, None]
    return np.eye(3) + np.sin(angles) * cross + (1 - np.cos(angles)) * (cross @ cross)


def tumbling(key: int) -> Attitude:
    """From a uniform attitude, about a uniform axis, at a uniform rate of up to `FASTEST_TURN`."""
    draws = np.array([normal(key, index) for index in range(7)])
    scalar, vector, axis = draws[0], draws[1:4], draws[4:] / np.linalg.norm(draws[4:])
    length = np.linalg.norm(vector)  # a Gaussian quaternion is a uniform rotation
    [start] = rotations(vector / length, np.array([2 * math.atan2(length, scalar)]))
    rate = FASTEST_TURN * uniform(key, _RATE)
    return lambda times: rotations(axis, rate * times) @ start


def heading(tracks: Sequence[Track], frame: float, key: int) -> Attitude:
    """Upright, with the UE's x axis along its way over the ground. At rest it has a uniform heading.

    Args:
        tracks: Three copies of the track, since each is asked for times in order.
    """

    def attitude(times: FloatArray) -> FloatArray:
        before, now, after = (
            track(np.maximum(times + shift * frame, 0)) for shift, track in enumerate(tracks, -1)
        )
        angles = np.full(len(times), 2 * np.pi * uniform(key, _RATE))
        for east, north, _ in (after - now).T, (after - before).T:  # the first serves where it turns round
            angles = np.where(np.hypot(east, north) > 1e-9, np.arctan2(north, east), angles)
        return rotations(np.array([0.0, 0.0, 1.0]), angles)

    return attitude
