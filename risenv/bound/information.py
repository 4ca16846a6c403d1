"""Fisher information as its square root, and the unknowns that a receiver's streams share.

Links' SNRs differ by 110 dB, which the information itself would lose to rounding. So it is kept as rows R
with a column for each unknown, such that the information is RᵀR. The unknowns of most interest come last.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, FloatArray
from risenv.site import Site, Tolerances

NO_NOISE = 1e-30
_SINGULAR = 1e-11  # of the largest entry: below that, only rounding tells two positions apart
_NEGLIGIBLE = 1e-13  # of its column: a prior that keeps an unknown without effect from taking another's row
_TURN_DEVIATION = 1.0  # radians about each axis, since no turn takes an antenna further than its offset


class StreamRoot(NamedTuple):
    """What one stream says at each of n positions.

    Attributes:
        rows: Shape (n, ports or 1, rows, unknowns). The ports are apart where their phases are uncertain. The
            unknowns are the port's phase, `gains` of the stream's own, its delay in metres, and the pose:
            the UE's turn in radians if that is unknown, then its position.
    """

    rows: FloatArray
    gains: int


def pose_slopes(site: Site, offsets: FloatArray, slopes: FloatArray) -> FloatArray:
    """Derivatives (..., 3 or 6) by the pose, from `slopes` (..., 3) by where antennas at `offsets` are."""
    return slopes if site.orientation_known else np.concatenate([np.cross(offsets, slopes), slopes], axis=-1)


def triangular(rows: FloatArray) -> FloatArray:
    """The same information in no more rows than columns."""
    return np.asarray(np.linalg.qr(rows, mode="r"))


def marginalise(rows: FloatArray, deviations: Sequence[float]) -> FloatArray:
    """What is left when the first unknowns are estimated too, given their priors' standard deviations."""
    count = len(deviations)
    if not count:
        return rows
    least = _NEGLIGIBLE * np.abs(rows[..., :count]).max(axis=-2) + 1e-100
    priors = np.maximum(1 / np.array(deviations), least)[..., None] * np.eye(count, rows.shape[-1])
    return triangular(np.concatenate([rows, priors], axis=-2))[..., count:, count:]


def receiver_root(streams: Sequence[StreamRoot], tolerances: Tolerances) -> FloatArray:
    """Rows (n, rows, 1 + pose) on the clock and the pose, from one receiver's streams in a band."""
    cable = [tolerances.cable_delay * SPEED_OF_LIGHT] * (tolerances.cable_delay > 0)
    deviations = [each for stream in streams for each in [math.inf] * stream.gains + cable]
    spread, first = [], 0
    for rows, gains in streams:
        count = gains + len(cable)  # a cable's delay acts as the clock's does, which is the next column
        own = np.zeros((*rows.shape[:-1], len(deviations)))
        own[..., first : first + count] = rows[..., 1 : 1 + count]
        spread.append(np.concatenate([rows[..., :1], own, rows[..., 1 + gains :]], axis=-1))
        first += count
    by_port, phase = np.concatenate(spread, axis=-2), math.radians(tolerances.antenna_phase_deg)
    by_port = marginalise(by_port, [phase]) if phase else by_port[..., 1:]
    return marginalise(by_port.reshape(len(by_port), -1, by_port.shape[-1]), deviations)


def least_error(site: Site, streams: dict[str, StreamRoot]) -> FloatArray:
    """The root of the trace of the position's least covariance, in metres, shape (n,)."""
    tolerances = site.tolerances
    by_clock: dict[tuple[str, str], dict[str, list[StreamRoot]]] = {}
    for name, root in streams.items():
        stream = site.streams[name]
        clock = stream.receiver, stream.band if tolerances.timing_jitter else ""
        by_clock.setdefault(clock, {}).setdefault(stream.band, []).append(root)
    on_pose = []
    for bands in by_clock.values():
        rows = np.concatenate([receiver_root(roots, tolerances) for roots in bands.values()], axis=1)
        unknown = tolerances.timing_jitter or tolerances.clock_bias
        on_pose.append(marginalise(rows, [math.inf]) if unknown else rows[..., 1:])
    rows = marginalise(
        np.concatenate(on_pose, axis=1), [] if site.orientation_known else [_TURN_DEVIATION] * 3
    )
    rows = np.pad(rows[..., site.area.free_axes], ((0, 0), (0, max(3 - rows.shape[1], 0)), (0, 0)))
    values = np.linalg.svd(rows, compute_uv=False)
    largest = np.max([np.abs(root.rows[..., -3:]).max(axis=(1, 2, 3)) for root in streams.values()], axis=0)
    known = (values > _SINGULAR * largest[:, None] + 1e-90).all(axis=1)
    return np.where(known, np.sqrt((np.maximum(values, 1e-100) ** -2).sum(axis=1)), np.inf)
