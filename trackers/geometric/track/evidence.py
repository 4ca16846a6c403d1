"""How well a track explains the paths of a step, and the Gauss–Newton rows that would improve it.

A path is the line of sight, a single bounce, or clutter. Each explanation has a Student-t likelihood, as a
ratio to clutter's, and pulls on the track in proportion to its share of the sum.
"""

import numpy as np

from risenv.arrays import FloatArray
from trackers.geometric.jit import compiled, internal
from trackers.geometric.track.geometry import (
    NOWHERE,
    Pose,
    Row,
    bounce_row,
    direct_row,
    pose_of,
    seen_from,
    stride_row,
)
from trackers.geometric.track.sightings import Run
from trackers.geometric.track.system import System, add_row, errors_column
from trackers.geometric.track.vectors import Vector

DEGREES = 4  # of freedom of every Student-t; the densities below are written out for 4
T_PEAKS = (1.0, 0.375, 0.1592, 0.0746, 0.0380)  # its density at zero, by dimension
CLUTTER = 0.2  # the share of paths that are neither direct nor a single bounce
OUTSIDE = 0.1  # the odds that a scatterer stands outside the area
MISMATCH = 0.2  # the share of paths matched to a wrong earlier one
SWING = 0.02  # how much a scatterer's cosine of departure changes between two frames
LEAST_SHARE = 0.01


@internal
def _student(residual: float, variance: float) -> float:
    spread = 1 + residual * residual / (DEGREES * variance)
    return T_PEAKS[1] / (spread * spread * np.sqrt(spread * variance))


@internal
def trust(misfit: float, dimensions: int) -> float:
    """The weight of a Student-t residual in reweighted least squares."""
    return (DEGREES + dimensions) / (DEGREES + misfit)


@internal
def _repeated(path: np.record, link: np.record, k: int, variance: float) -> float:
    """How much likelier quantity k is for having been seen in the last frame, wherever the UE is.

    A line of sight earns no credit for that much, or a scatterer near it would win anew in every frame.
    At a surface the length and the departure are left out, since the bounce's own likelihood has them.
    """
    if k in (1, 2):
        return min(link.periods[k], 2.0) * _student(path.change[k], 2 * variance)
    if link.periods[2]:
        return 1.0
    span, drift = (
        (min(link.periods[0], link.reach / 4), path.gate / 2)
        if k == 0
        else (min(link.periods[3], 2.0), SWING)
    )
    return span * _student(path.change[k], 2 * variance + drift * drift)


@internal
def as_direct(
    path: np.record, link: np.record, pose: Pose, offset: Vector, clock: float, slack: Vector
) -> tuple[float, float]:
    """A path's likelihood ratio as the line of sight, and the weight of its rows."""
    ratio, misfit, dimensions, repeated = path.direct_odds, 0.0, 0, 1.0
    if not ratio:
        return 0.0, 0.0
    for k in range(4):
        if link.periods[k]:
            row = direct_row(path, link, pose, k, offset, clock, slack)
            misfit += row.residual**2 / row.variance
            ratio *= min(link.periods[k], 2.0 if k else link.reach / 4) / np.sqrt(row.variance)
            dimensions += 1
            repeated *= _repeated(path, link, k, row.variance) if path.earlier >= 0 else 1.0
    ratio *= T_PEAKS[dimensions] / np.sqrt(1 + misfit / DEGREES) ** (DEGREES + dimensions)
    return ratio / (MISMATCH + (1 - MISMATCH) * repeated), trust(misfit, dimensions)


@internal
def as_bounce(
    path: np.record, link: np.record, pose: Pose, offset: Vector, clock: float, slack: Vector
) -> tuple[float, int, Row]:
    """A path's likelihood ratio as a single bounce, the likeliest of its rays (or −1), and that ray's row."""
    best, ray, row = 0.0, -1, Row(0.0, 1.0, NOWHERE, 0.0, NOWHERE, 0.0, NOWHERE, (0.0, 0.0))
    for index in range(path.ray_count):
        candidate, outside = bounce_row(path, link, pose, index, offset, clock, slack)
        odds = OUTSIDE + (1 - OUTSIDE) / (1 + outside)
        if link.periods[3]:
            odds *= min(link.periods[3], 2.0) * _student(candidate.residual, candidate.variance)
        if odds > best:
            best, ray, row = odds, index, candidate
    return best * (1 - CLUTTER), ray, row


@compiled
def weigh(
    run: Run, track: FloatArray, shared: FloatArray, slack: FloatArray, system: System
) -> tuple[float, float]:
    """The log-likelihood ratio of a run's paths, and how many lines of sight to a surface it explains.

    Args:
        track: A row a step: the position, then each band's clock offset in metres if they are unknown.
        shared: The clock bias, then each link's errors.
        slack: A row a step: how far off its motion, position and clock may still be, in metres.
        system: Takes the rows, unless it is empty.
    """
    table, links, first, starts, _, owners = run
    width, solving = track.shape[1], len(system.gradient) > 0
    score, ratio, sighted, posed = 0.0, 1.0, 0.0, -1
    pose = Pose(NOWHERE, NOWHERE, NOWHERE, NOWHERE, NOWHERE, NOWHERE)
    for at in range(starts[0], starts[-1]):
        if len(owners) and owners[at - starts[0]] >= 0:
            continue
        path = table[at]
        link, t = links[path.link], path.step - first
        if path.link != posed:
            pose, posed = pose_of(link, shared, path.link), path.link
        offset, clock = seen_from(pose, link, track, t)
        loose = (slack[t, 0], slack[t, 1], slack[t, 2])
        direct, weight = as_direct(path, link, pose, offset, clock, loose)
        bounce, ray, row = as_bounce(path, link, pose, offset, clock, loose)

        matched, stride, then = 0.0, row, table[path.earlier].step - first
        if ray >= 0 and path.earlier >= 0 and then >= 0:
            before, earlier_clock = seen_from(pose, link, track, then)
            moved = loose[0] ** 2 + loose[2] ** 2 + slack[then, 0] ** 2 + slack[then, 2] ** 2
            stride = stride_row(
                path, table[path.earlier], link, pose, ray, (offset, before), (clock, earlier_clock), moved
            )
            matched = bounce * (1 - MISMATCH) * path.gate * _student(stride.residual, stride.variance)
            bounce = bounce * MISMATCH + matched

        total = CLUTTER + direct + bounce
        ratio *= total
        if not 1e-200 < ratio < 1e200:  # a logarithm for each path would take a tenth of the time
            score, ratio = score + np.log(ratio), 1.0
        sighted += direct / total if link.periods[2] else 0.0
        if not solving:
            continue
        now, errors = t * width, errors_column(system, path.link)
        for k in range(4 if direct > LEAST_SHARE * total else 0):
            if link.periods[k]:
                own = direct_row(path, link, pose, k, offset, clock, loose)
                add_row(system, own, direct / total * weight, now, -1, link, errors)
        if bounce > LEAST_SHARE * total and link.periods[3]:
            add_row(
                system, row, bounce / total * trust(row.residual**2 / row.variance, 1), now, -1, link, errors
            )
        if matched > LEAST_SHARE * total:
            weight = matched / total * trust(stride.residual**2 / stride.variance, 1)
            add_row(system, stride, weight, now, then * width, link, errors)
    return score + np.log(ratio), sighted
