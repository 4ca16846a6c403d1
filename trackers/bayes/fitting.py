"""Weighing many hypotheses by one frame: which tap is each link's line of sight, and where that puts the
UE."""

import math
from typing import NamedTuple

import numpy as np

from risenv.arrays import BoolArray, FloatArray, IntArray
from trackers.bayes.frame import UNUSED, Frame, by_length, length_variance
from trackers.bayes.likelihood import linearise
from trackers.bayes.links import Heard
from trackers.bayes.motion import Hypotheses

ABSENT = math.log(0.02)
"""The log of the chance that a link has no line of sight at all."""

_ITERATIONS = 6
_LONGEST_STEP, _SETTLED = 0.6, 0.05  # radians of spread in the elements' phases
_SLACK_BEFORE, _SLACK_AFTER = 0.1, 0.02  # of a path's energy: for the prior's error, and for reflections
_DECISIVE = 35.0  # nats for a direction that leaves the cells about it nothing
_REFLECTION = 0.011  # how often a reflection is at a given tap, for each neper of its power


class Association(NamedTuple):
    """Each hypothesis's line of sight on each link. All have the shape (hypotheses, links).

    Attributes:
        used: Whether that tap is likely enough to be taken.
        score: Its log ratio.
        otherwise: The log ratio of all other taps, and of none.
        excess: As in `Match`, as is `clear`.
    """

    tap: IntArray
    used: BoolArray
    score: FloatArray
    otherwise: FloatArray
    excess: FloatArray
    clear: FloatArray


class Weighed(NamedTuple):
    """Hypotheses after their fit to one frame.

    Attributes:
        posterior: Each hypothesis, if its taps are its lines of sight.
        at: The observed states (hypotheses, observed) where the fits ended.
        explained: For each link and tap, the log ratio that some point of the area earns by its direction;
                infinite where a hypothesis has taken the tap for good.
    """

    posterior: Hypotheses
    association: Association
    at: FloatArray
    explained: list[FloatArray]


def associate(
    frame: Frame, at: FloatArray, covariance: FloatArray, blur: FloatArray | None = None
) -> Association:
    """For observed states `at` (n, observed) with their covariances.

    Args:
        blur: The variance in m² of each link's length, shape (n, links), where it is not NaN.
    """
    lengths, jacobian = frame.lengths(at)
    variances = np.vecdot(jacobian @ covariance, jacobian) + frame.jitter.diagonal()
    variances = variances if blur is None else np.where(np.isnan(blur), variances, blur)
    every, points, tap, values = (
        np.arange(len(at)),
        frame.model.points(at),
        np.empty(lengths.shape, int),
        np.empty((4, *lengths.shape)),
    )
    for index, heard in enumerate(frame.heard):
        found = frame.match(heard, points, _SLACK_BEFORE)
        # Past some evidence, a strong reflection's direction must not outweigh its power and its length.
        scores = np.minimum(found.direction, 8 + found.direction / 8) + found.level
        scores += by_length(heard, lengths[:, index], variances[:, index])
        tap[:, index] = scores.argmax(axis=1)
        own = every, tap[:, index]
        best, scores[own] = scores[own], ABSENT
        values[..., index] = best, np.logaddexp.reduce(scores, axis=1), found.excess[own], found.clear[own]
    return Association(tap, values[0] > ABSENT - 2, values[0], np.minimum(values[1], 0), values[2], values[3])


def weigh(frame: Frame, prior: Hypotheses, starts: FloatArray, blur: FloatArray) -> Weighed:
    """Fit each hypothesis to a frame.

    Args:
        starts: Where each hypothesis's fit begins, shape (hypotheses, axes).
        blur: As in `associate`, about those.
    """
    model, every, axes = frame.model, np.arange(len(prior)), starts.shape[1]
    mean, covariance = model.motion.observe(prior)
    at = np.hstack([starts, mean[:, axes:]])
    chosen = associate(frame, at, covariance, blur)
    at, gradient, information, directions, score = _refine(frame, at, mean, covariance, chosen)
    explained = []
    for index, heard in enumerate(frame.heard):
        found, own = frame.match(heard, model.points(at), _SLACK_AFTER), (every, chosen.tap[:, index])
        narrowing = np.linalg.slogdet(
            np.eye(axes) + directions[index] * model.motion.prior.diagonal()[:axes]
        )[1]
        explained.append(np.full(len(heard.taps.lengths), -np.inf))
        np.maximum.at(explained[-1], own[1], found.direction[own] - narrowing / 2)
        fit = found.direction[own] + found.level[own] - discount(heard, explained[-1])[own[1]]
        explained[-1][own[1][found.direction[own] > _DECISIVE]] = np.inf
        score = score + np.where(chosen.used[:, index], fit, chosen.otherwise[:, index])
        chosen.excess[:, index], chosen.clear[:, index] = (
            found.excess[own],
            found.clear[own] * chosen.used[:, index],
        )
    posterior = model.motion.update(prior, at, gradient, information)
    posterior.weight = np.where(chosen.used.any(axis=1), posterior.weight + score, -np.inf)
    return Weighed(posterior, chosen, at, explained)


def discount(heard: Heard, anywhere: FloatArray) -> FloatArray:
    """What each tap's ratio loses because a reflection has a direction too, from the area's mean log
    ratio."""
    return np.logaddexp(
        0, math.log(_REFLECTION / (heard.freedom * heard.taps.amplitudes.shape[1] + 3)) + anywhere
    )


def _refine(
    frame: Frame, at: FloatArray, mean: FloatArray, covariance: FloatArray, chosen: Association
) -> tuple[FloatArray, FloatArray, FloatArray, list[FloatArray], FloatArray]:
    """Gauss–Newton steps toward each posterior's peak.

    Returns:
        The last point, the log likelihood's gradient and information there, each link's information from its
        direction alone, and the log chance of the taps' lengths.
    """
    model, basis, axes, used = frame.model, frame.model.basis, len(frame.model.basis), chosen.used
    pairs = list(zip(frame.heard, chosen.tap.T, strict=True))
    measured, variance, width = np.transpose(
        [
            (h.taps.lengths[tap], length_variance(h, h.taps.variances[tap]), h.taps.widths[tap])
            for h, tap in pairs
        ],
        (1, 2, 0),
    )
    noise = frame.jitter + np.where(used, variance, UNUSED)[..., None] * np.eye(len(pairs))
    precision, identity = np.linalg.inv(noise), np.eye(at.shape[1])
    for iteration in range(_ITERATIONS):
        lengths, jacobian = frame.lengths(at)
        residual, weighted = frame.excess(measured, lengths)[..., None], jacobian.mT @ precision
        gradient, information = (weighted @ residual)[..., 0], weighted @ jacobian
        points, directions = model.points(at), []
        for (heard, tap), counts in zip(pairs, used.T, strict=True):
            slope, curvature = linearise(heard, points, tap)
            directions.append(basis @ curvature @ basis.T * counts[:, None, None])
            gradient[:, :axes] += slope @ basis.T * counts[:, None]
            information[:, :axes, :axes] += directions[-1]
        pull = covariance @ gradient[..., None] + (mean - at)[..., None]
        step = np.linalg.solve(identity + covariance @ information, pull)[..., 0]
        turn = frame.turn(points, step[:, :axes] @ basis)
        if iteration == _ITERATIONS - 1 or turn.max() < _SETTLED:
            break
        at = model.motion.confine(at + step * np.minimum(1, _LONGEST_STEP / turn)[:, None])
    spread = np.linalg.slogdet(noise)[1] + np.where(
        used, np.log(2 * np.pi / width**2), -math.log(UNUSED)
    ).sum(axis=1)
    return (
        at,
        gradient,
        information,
        directions,
        -((residual.mT @ precision @ residual)[:, 0, 0] + spread) / 2,
    )
