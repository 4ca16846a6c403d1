"""How well a track explains the paths of its steps, and the Gauss–Newton rows that would improve it.

A path is the line of sight, a bounce, or clutter. Each explanation has a Student-t likelihood, as a ratio
to clutter's, and pulls on the track in proportion to its share of the sum.
"""

from typing import NamedTuple

import numpy as np

from risenv.arrays import FloatArray
from trackers.geometric.jit import compiled, internal
from trackers.geometric.paths.links import DEPARTURE
from trackers.geometric.track.geometry import (
    ZERO,
    Bounce,
    Pose,
    Row,
    View,
    bounce_on,
    by_point,
    direct_row,
    displacement_row,
    pose_of,
    view_of,
)
from trackers.geometric.track.sightings import Run
from trackers.geometric.track.state import Widening, widening_at
from trackers.geometric.track.system import System, add_row

DEGREES = 4  # of freedom of every Student-t; the densities below are written out for 4
T_PEAKS = (1.0, 0.375, 0.1592, 0.0746, 0.0380, 0.0208)  # its density at zero, by dimension
CLUTTER = 0.2  # the share of paths that nothing below explains
OUTSIDE = 0.1  # the odds that a scatterer stands outside the area
MISMATCH = 0.2  # the share of paths matched to a wrong earlier one
SWING = 0.02  # how much a scatterer's cosine of departure changes between two frames
DIFFRACTED = 0.02  # in a complex scene, the share of lines of sight that bend at the UE's own body
MULTIPLE = 0.95  # and of bounces that touch their object more than once
EXTENT = 0.5  # metres between those touches
TELLING = 0.04  # the standard deviation of a departure under which it seldom fits by chance
LEAST_SHARE = 0.01

Score = tuple[float, float, float, float]
"""A logarithm; then, at planar arrays, the number of lines of sight and of departures that fit and miss."""


class AsDirect(NamedTuple):
    """A path's likelihood ratios as the line of sight, and the weights of its rows in their sum."""

    straight: float
    diffracted: float  # its length and arrival hold, and its departure does not
    arrival_weight: float
    departure_weight: float


class AsBounce(NamedTuple):
    """A path's likelihood ratios on the likeliest of its rays (−1 for none), and that ray's row."""

    single: float
    multiple: float
    ray: int
    row: Row
    weight: float  # of the row, times the sum of the ratios


@internal
def _student(residual: float, variance: float) -> float:
    spread = 1 + residual * residual / (DEGREES * variance)
    return T_PEAKS[1] / (spread * spread * np.sqrt(spread * variance))


@internal
def _student_shape(misfit: float, dimensions: int) -> float:
    """A multivariate Student-t's density at unit scale; `misfit` is the squared Mahalanobis distance."""
    return T_PEAKS[dimensions] / np.sqrt(1 + misfit / DEGREES) ** (DEGREES + dimensions)


@internal
def robust_weight(misfit: float, dimensions: int) -> float:
    """The weight of a Student-t residual in iteratively reweighted least squares."""
    return (DEGREES + dimensions) / (DEGREES + misfit)


@internal
def clutter_span(link: np.record, k: int) -> float:
    """The range over which clutter's quantity k is uniform."""
    return min(link.periods[k], 2.0 if k else link.reach / 4)


@internal
def _repeated(path: np.record, link: np.record, k: int, variance: float) -> float:
    """How much likelier quantity k is for having been seen in the last frame, wherever the UE is.

    A line of sight earns no credit for that much, or a scatterer near it would win anew in every frame.
    At a surface the length and the departure are left out, since the bounce's own likelihood has them.
    """
    if path.earlier < 0 or (k in (0, DEPARTURE) and link.periods[2]):
        return 1.0
    drift = path.gate / 2 if k == 0 else SWING if k == DEPARTURE else 0.0
    return clutter_span(link, k) * _student(path.change[k], 2 * variance + drift * drift)


@internal
def as_direct(
    path: np.record, link: np.record, pose: Pose, view: View, widening: Widening, complexity: float
) -> AsDirect:
    ratio, misfit, dimensions, repeated = path.direct_odds, 0.0, 0, 1.0
    if not ratio:
        return AsDirect(0.0, 0.0, 0.0, 0.0)
    arriving = arrival_weight = 0.0
    for k in range(DEPARTURE + 1):
        if k == DEPARTURE:
            arriving = ratio * _student_shape(misfit, dimensions) / (MISMATCH + (1 - MISMATCH) * repeated)
            arrival_weight = robust_weight(misfit, dimensions)
        if link.periods[k]:
            row = direct_row(path, link, pose, k, view, widening)
            misfit += row.residual**2 / row.variance
            ratio *= clutter_span(link, k) / np.sqrt(row.variance)
            dimensions += 1
            repeated *= _repeated(path, link, k, row.variance)
    straight = ratio * _student_shape(misfit, dimensions) / (MISMATCH + (1 - MISMATCH) * repeated)
    straight, diffracted = (1 - DIFFRACTED * complexity) * straight, DIFFRACTED * complexity * arriving
    weight = straight * robust_weight(misfit, dimensions)
    return AsDirect(straight, diffracted, weight + diffracted * arrival_weight, weight)


@internal
def bounce_odds(bounce: Bounce) -> float:
    """From where its scatterer stands, before its departure is known."""
    return (1 - CLUTTER) * (OUTSIDE + (1 - OUTSIDE) / (1 + bounce.outside))


@internal
def as_bounce(
    path: np.record, link: np.record, pose: Pose, view: View, widening: Widening, complexity: float
) -> AsBounce:
    best = AsBounce(0.0, 0.0, -1, Row(0.0, 1.0, by_point(ZERO), by_point(ZERO), ZERO, (0.0, 0.0)), 0.0)
    for index in range(path.ray_count):
        bounce = bounce_on(path, link, pose, index, view, widening)
        row, single, multiple, weight = bounce.row, bounce_odds(bounce), 0.0, 0.0
        if link.periods[DEPARTURE]:
            odds, wide = (
                single * clutter_span(link, DEPARTURE),
                row.variance + (EXTENT / bounce.back) ** 2,
            )
            single = odds * (1 - MULTIPLE * complexity) * _student(row.residual, row.variance)
            multiple = odds * MULTIPLE * complexity * _student(row.residual, wide)
            weight = single * robust_weight(row.residual**2 / row.variance, 1)
            weight += multiple * robust_weight(row.residual**2 / wide, 1) * row.variance / wide
        if single + multiple > best.single + best.multiple:
            best = AsBounce(single, multiple, index, row, weight)
    return best


@internal
def _verdict(link: np.record, direct: AsDirect, bounce: AsBounce) -> tuple[float, float]:
    """How much a path's departure can tell, from 0 to 1, and whether it fits, from 0 to 1."""
    sight = direct.straight + direct.diffracted
    if sight > CLUTTER + bounce.single + bounce.multiple:
        return 1.0, direct.straight / sight
    if bounce.ray < 0 or not link.periods[DEPARTURE]:
        return 0.0, 0.0
    variance = bounce.row.variance
    return 1 / (1 + variance / TELLING**2), 1 / (1 + (bounce.row.residual**2 / (8 * variance)) ** 2)


@compiled
def log_likelihood(
    run: Run, track: FloatArray, shared: FloatArray, widenings: FloatArray, system: System
) -> Score:
    """Score a run's paths against clutter, and add their rows to `system` unless it is empty."""
    table, links, first, starts, _, owners, complexity = run
    still = (1 - MISMATCH) * (1 - complexity)
    width, solving = system.width, len(system.gradient) > 0
    score, ratio, sighted, hits, misses, posed, viewed = 0.0, 1.0, 0.0, 0.0, 0.0, -1, -1
    pose, view = Pose(ZERO, ZERO, ZERO, ZERO, ZERO), View(ZERO, 0.0, ZERO, ZERO)
    before, viewed_before = view, -1
    for at in range(starts[0], starts[-1]):
        if len(owners) and owners[at - starts[0]] >= 0:
            continue
        path = table[at]
        link, t = links[path.link], path.step - first
        if path.link != posed:
            pose, posed, viewed = pose_of(link, shared), path.link, -1
        if t != viewed:
            view, viewed, viewed_before = view_of(pose, link, track, t), t, -1
        widening = widening_at(widenings, t)
        direct, bounce = (
            as_direct(path, link, pose, view, widening, complexity),
            as_bounce(path, link, pose, view, widening, complexity),
        )

        # The odds on a bounce rise or fall with how well it continues the last frame's.
        continuing, matched, moved, then = 1.0, 0.0, bounce.row, table[path.earlier].step - first
        if bounce.ray >= 0 and path.earlier >= 0 and then >= 0 and still and not path.moving:
            if then != viewed_before:
                before, viewed_before = view_of(pose, link, track, then), then
            earlier = widening_at(widenings, then)
            added = widening.motion**2 + widening.clock**2 + earlier.motion**2 + earlier.clock**2
            moved = displacement_row(path, table[path.earlier], link, pose, bounce.ray, view, before, added)
            matched = still * path.gate * _student(moved.residual, moved.variance)
            continuing = 1 - still + matched

        sight, bounced = direct.straight + direct.diffracted, bounce.single + bounce.multiple
        total = CLUTTER + sight + bounced * continuing
        ratio *= total
        if not 1e-200 < ratio < 1e200:  # a logarithm for each path would take a tenth of the time
            score, ratio = score + np.log(ratio), 1.0
        if link.periods[2]:
            sighted += sight / total
            telling, fitting = _verdict(link, direct, bounce)
            hits, misses = hits + telling * fitting, misses + telling * (1 - fitting)
        if not solving:
            continue
        for k in range(DEPARTURE + 1 if sight > LEAST_SHARE * total else 0):
            if link.periods[k]:
                weight = direct.departure_weight if k == DEPARTURE else direct.arrival_weight
                add_row(
                    system,
                    direct_row(path, link, pose, k, view, widening),
                    weight / total,
                    t * width,
                    -1,
                    link,
                )
        if bounced * continuing > LEAST_SHARE * total and link.periods[DEPARTURE]:
            add_row(system, bounce.row, bounce.weight * continuing / total, t * width, -1, link)
        if bounced * matched > LEAST_SHARE * total:
            weight = bounced * matched / total * robust_weight(moved.residual**2 / moved.variance, 1)
            add_row(system, moved, weight, t * width, then * width, link)
    return score + np.log(ratio), sighted, hits, misses
