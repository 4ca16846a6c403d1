"""Scatterers as points that are fitted with the track, so that each one's sightings share one place.

The follower compares a bounce only with the frame before. Over a whole period, the way that its length bends
as the UE moves also tells the UE's height, which little else does when there is no line of sight.
"""

import numpy as np

from risenv.arrays import FloatArray, IntArray
from trackers.geometric.jit import compiled, internal
from trackers.geometric.track.evidence import CLUTTER, DEGREES, as_bounce, as_direct, trust
from trackers.geometric.track.geometry import (
    NOWHERE,
    Pose,
    Row,
    arrival,
    direct_row,
    pose_of,
    scatterer,
    seen_from,
    stride_row,
)
from trackers.geometric.track.sightings import Run
from trackers.geometric.track.system import System, add_row, errors_column
from trackers.geometric.track.vectors import Vector, dot, mix, scaled, wrapped

MAX_LANDMARKS = 64
GATE = 16.0  # the misfit under which a sighting joins a scatterer
ROUGH = (0.05, 0.1, 0.05)  # the slack of the track from which they are gathered
TRUST = 3.0  # metres that an iteration may move one along a direction that nothing measures


def find_landmarks(run: Run, track: FloatArray, shared: FloatArray) -> tuple[Run, FloatArray]:
    """The run with its bounces assigned, and the scatterers (n, 3) seen the most, twice at least."""
    owners, points = _gather(run, track, shared)
    counts = np.bincount(owners + 1, minlength=len(points) + 1)[1:]
    kept = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts > 1), MAX_LANDMARKS)]
    numbers = np.full(len(points) + 1, -1)
    numbers[kept] = np.arange(len(kept))
    return run._replace(owners=numbers[owners]), points[kept]


@compiled
def _gather(run: Run, track: FloatArray, shared: FloatArray) -> tuple[IntArray, FloatArray]:
    """Group the bounces by their arrival and the run of their lengths, and give each group's mean point."""
    table, start, size = run.table, run.starts[0], run.starts[-1] - run.starts[0]
    owners, latest, count = np.zeros(size, np.int64), np.zeros(size, np.int64), 0
    points, cosines, weights = np.zeros((size, 3)), np.zeros((size, 2)), np.zeros(size)
    for at in range(size):
        path = table[start + at]
        link, owners[at] = run.links[path.link], -1
        pose = pose_of(link, shared, path.link)
        offset, clock = seen_from(pose, link, track, path.step - run.first)
        bounce, ray, _ = as_bounce(path, link, pose, offset, clock, ROUGH)
        if bounce < CLUTTER / 10 or as_direct(path, link, pose, offset, clock, ROUGH)[0] > bounce:
            continue
        variance, owner, least = (path.variance[1] + path.variance[2]) / 2, count, GATE
        for group in range(count):
            old = table[latest[group]]
            apart = (path.rays[ray, 0] - cosines[group, 0]) ** 2 + (
                path.rays[ray, 1] - cosines[group, 1]
            ) ** 2
            misfit = apart / (1.5 * variance + 1 / weights[group])
            if misfit < least and old.link == path.link and old.step != path.step:
                before, earlier_clock = seen_from(pose, link, track, old.step - run.first)
                row = stride_row(
                    path, old, link, pose, ray, (offset, before), (clock, earlier_clock), ROUGH[1] ** 2
                )
                misfit += row.residual**2 / row.variance
                if misfit < least:
                    owner, least = group, misfit
        count = max(count, owner + 1)
        owners[at], latest[owner] = owner, start + at
        weights[owner] += 1 / variance
        direction, share = arrival(path, ray, pose)[0], 1 / (variance * weights[owner])
        out = scatterer(direction, offset, path.value[0] - clock, link.periods[0])[0]
        point = mix(1.0, pose.origin, out, direction)
        for k in range(3):
            points[owner, k] += share * (point[k] - points[owner, k])
        for k in range(2):
            cosines[owner, k] += share * (path.rays[ray, k] - cosines[owner, k])
    return owners, points[:count]


@internal
def _landmark_row(
    path: np.record,
    link: np.record,
    pose: Pose,
    k: int,
    offset: Vector,
    point: Vector,
    clock: float,
    slack: Vector,
) -> Row:
    """Quantity k of a path that bounces at `point`, an offset from the array as the UE's is."""
    if k in (1, 2):
        row = direct_row(path, link, pose, k, point, clock, slack)
        return Row(row.residual, row.variance, NOWHERE, 0.0, row.position, 0.0, row.rotation, row.cosines)
    leaving = mix(1.0, point, -1.0, offset)
    out, back = np.sqrt(dot(point, point)) + 1e-9, np.sqrt(dot(leaving, leaving)) + 1e-9
    leaving = scaled(1 / back, leaving)
    if k == 0:
        residual = wrapped(path.value[0] - clock - out - back, link.periods[0])
        variance, by_point = path.variance[0] + slack[1] ** 2, mix(1 / out, point, 1.0, leaving)
        return Row(residual, variance, scaled(-1.0, leaving), 1.0, by_point, 0.0, NOWHERE, (0.0, 0.0))
    cosine = dot(leaving, pose.ue_axis)
    swing = mix(1 / back, pose.ue_axis, -cosine / back, leaving)
    residual, variance = (
        wrapped(path.value[3] - cosine, link.periods[3]),
        path.variance[3] + (slack[1] / back) ** 2,
    )
    return Row(residual, variance, scaled(-1.0, swing), 0.0, swing, 0.0, NOWHERE, (0.0, 0.0))


@internal
def weigh_landmarks(
    run: Run,
    track: FloatArray,
    shared: FloatArray,
    landmarks: FloatArray,
    slack: FloatArray,
    system: System,
    column: int,
) -> float:
    """Add the rows of the paths that have a landmark, and return their log-likelihood, less a constant.

    Args:
        column: The first landmark's, in `system`.
    """
    score = 0.0
    for unknown in range(column, column + landmarks.size):
        system.matrix[unknown, unknown] += 1 / TRUST**2
    for at in range(len(run.owners)):
        owner, path = run.owners[at], run.table[run.starts[0] + at]
        if owner < 0:
            continue
        link, t = run.links[path.link], path.step - run.first
        pose, loose = pose_of(link, shared, path.link), (slack[t, 0], slack[t, 1], slack[t, 2])
        offset, clock = seen_from(pose, link, track, t)
        point = mix(1.0, (landmarks[owner, 0], landmarks[owner, 1], landmarks[owner, 2]), -1.0, pose.origin)
        misfit, dimensions = 0.0, 4 if link.periods[3] else 3
        for k in range(dimensions):
            row = _landmark_row(path, link, pose, k, offset, point, clock, loose)
            misfit += row.residual**2 / row.variance
        score -= (DEGREES + dimensions) / 2 * np.log(1 + misfit / DEGREES)
        for k in range(dimensions):
            row = _landmark_row(path, link, pose, k, offset, point, clock, loose)
            now, errors = t * track.shape[1], errors_column(system, path.link)
            add_row(system, row, trust(misfit, dimensions), now, column + 3 * owner, link, errors)
    return score
