"""Scatterers as points that are fitted with the track, so that each one's sightings share one place.

The follower compares a bounce only with the frame before. Over a whole period, the way that its length bends
as the UE moves also tells the UE's height, which little else does when there is no line of sight.
"""

import numpy as np

from risenv.arrays import FloatArray, IntArray
from trackers.geometric.jit import compiled, internal
from trackers.geometric.paths.links import DEPARTURE
from trackers.geometric.track.geometry import (
    ZERO,
    Pose,
    Row,
    View,
    arrival,
    by_point,
    by_state,
    direct_row,
    displacement_row,
    pose_of,
    scatterer,
    view_of,
)
from trackers.geometric.track.likelihood import CLUTTER, DEGREES, as_bounce, as_direct, robust_weight
from trackers.geometric.track.sightings import Run
from trackers.geometric.track.state import Widening, widening_at
from trackers.geometric.track.system import System, add_row
from trackers.geometric.track.vectors import Vector, dot, mix, scaled, wrapped

MAX_LANDMARKS = 64
GATE = 16.0  # the misfit under which a sighting joins a scatterer
ROUGH = Widening(0.05, 0.1, 0.05, 0.0)  # how far off the track may be from which they are gathered
TRUST_RADIUS = 3.0  # metres that an iteration may move one along a direction that nothing measures


def find_landmarks(run: Run, track: FloatArray, shared: FloatArray) -> tuple[Run, FloatArray]:
    """The run with its bounces assigned, and the scatterers (n, 3) seen the most, twice at least."""
    if run.complexity > 0.5:
        return run, np.empty((0, 3))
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
        pose = pose_of(link, shared)
        view = view_of(pose, link, track, path.step - run.first)
        bounce, direct = (
            as_bounce(path, link, pose, view, ROUGH, run.complexity),
            as_direct(path, link, pose, view, ROUGH, run.complexity),
        )
        if path.moving or bounce.single < max(CLUTTER / 10, direct.straight + direct.diffracted):
            continue
        ray = bounce.ray
        variance, owner, least = (path.variance[1] + path.variance[2]) / 2, count, GATE
        for group in range(count):
            old = table[latest[group]]
            apart = (path.rays[ray, 0] - cosines[group, 0]) ** 2 + (
                path.rays[ray, 1] - cosines[group, 1]
            ) ** 2
            misfit = apart / (1.5 * variance + 1 / weights[group])
            if misfit < least and old.link == path.link and old.step != path.step:
                before = view_of(pose, link, track, old.step - run.first)
                row = displacement_row(path, old, link, pose, ray, view, before, ROUGH.position**2)
                misfit += row.residual**2 / row.variance
                if misfit < least:
                    owner, least = group, misfit
        count = max(count, owner + 1)
        owners[at], latest[owner] = owner, start + at
        weights[owner] += 1 / variance
        direction, share = arrival(path, ray, pose)[0], 1 / (variance * weights[owner])
        out = scatterer(direction, view, path.value[0], link.periods[0])[0]
        point = mix(1.0, pose.origin, out, direction)
        for k in range(3):
            points[owner, k] += share * (point[k] - points[owner, k])
        for k in range(2):
            cosines[owner, k] += share * (path.rays[ray, k] - cosines[owner, k])
    return owners, points[:count]


@internal
def _landmark_row(
    path: np.record, link: np.record, pose: Pose, k: int, view: View, point: Vector, widening: Widening
) -> Row:
    """Quantity k of a path that bounces at `point`, an offset from the array as the UE's is."""
    if 0 < k < DEPARTURE:
        row = direct_row(path, link, pose, k, View(point, 0.0, ZERO, ZERO), widening)
        return Row(row.residual, row.variance, by_point(ZERO), row.now, row.rotation, row.cosines)
    leaving = mix(1.0, point, -1.0, view.offset)
    out, back = np.sqrt(dot(point, point)) + 1e-9, np.sqrt(dot(leaving, leaving)) + 1e-9
    leaving = scaled(1 / back, leaving)
    if k == 0:
        residual = wrapped(path.value[0] - view.clock - out - back, link.periods[0])
        variance, slope = path.variance[0] + widening.position**2, mix(1 / out, point, 1.0, leaving)
        now = by_state(view, scaled(-1.0, leaving), 1.0, ZERO)
    else:
        cosine = dot(leaving, view.axis)
        residual = wrapped(path.value[k] - cosine, link.periods[k])
        variance = path.variance[k] + (widening.position / back) ** 2 + widening.attitude**2
        slope = mix(1 / back, view.axis, -cosine / back, leaving)
        now = by_state(view, scaled(-1.0, slope), 0.0, leaving)
    return Row(residual, variance, now, by_point(slope), ZERO, (0.0, 0.0))


@internal
def landmark_likelihood(
    run: Run,
    track: FloatArray,
    shared: FloatArray,
    landmarks: FloatArray,
    widenings: FloatArray,
    system: System,
) -> float:
    """Add the rows of the paths that have a landmark, and return their log-likelihood, less a constant."""
    score = 0.0
    for unknown in range(system.landmarks, system.landmarks + landmarks.size):
        system.matrix[unknown, unknown] += 1 / TRUST_RADIUS**2
    for at in range(len(run.owners)):
        owner, path = run.owners[at], run.table[run.starts[0] + at]
        if owner < 0:
            continue
        link, t = run.links[path.link], path.step - run.first
        pose, widening = pose_of(link, shared), widening_at(widenings, t)
        view = view_of(pose, link, track, t)
        point = mix(1.0, (landmarks[owner, 0], landmarks[owner, 1], landmarks[owner, 2]), -1.0, pose.origin)
        misfit, dimensions = 0.0, 0
        for k in range(DEPARTURE + 1):
            if link.periods[k]:
                row = _landmark_row(path, link, pose, k, view, point, widening)
                misfit += row.residual**2 / row.variance
                dimensions += 1
        score -= (DEGREES + dimensions) / 2 * np.log(1 + misfit / DEGREES)
        for k in range(DEPARTURE + 1):
            if link.periods[k]:
                row = _landmark_row(path, link, pose, k, view, point, widening)
                weight = robust_weight(misfit, dimensions)
                add_row(system, row, weight, t * system.width, system.landmarks + 3 * owner, link)
    return score
