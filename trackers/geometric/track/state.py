"""The unknowns of a track, and how far its likelihoods are widened.

A *track* has a row for each step: the UE's position in metres (3), the offset of each receiver's clock in
metres (none if the clocks are perfect), and the rotation vector of the UE's attitude (3). The steps have
the *shared* unknowns in common: each receiver's clock bias, then each link's errors.
"""

from typing import NamedTuple

from risenv.arrays import FloatArray
from trackers.geometric.jit import internal
from trackers.geometric.track.vectors import Vector

POSITION, CLOCKS, ATTITUDE = slice(3), slice(3, -3), slice(-3, None)


class Widening(NamedTuple):
    """Standard deviations that are added to a step's residuals, so that a far start feels the optimum.

    An array of widenings has a row of these for each step. The attitude's is in radians, the rest in metres.
    """

    motion: float
    position: float
    clock: float
    attitude: float


@internal
def widening_at(widenings: FloatArray, t: int) -> Widening:
    return Widening(widenings[t, 0], widenings[t, 1], widenings[t, 2], widenings[t, 3])


@internal
def clock_count(track: FloatArray) -> int:
    return track.shape[1] - 6


@internal
def position_at(track: FloatArray, t: int) -> Vector:
    return track[t, 0], track[t, 1], track[t, 2]


@internal
def attitude_at(track: FloatArray, t: int) -> Vector:
    return track[t, -3], track[t, -2], track[t, -1]


@internal
def set_attitude(track: FloatArray, t: int, attitude: Vector) -> None:
    track[t, -3], track[t, -2], track[t, -1] = attitude
