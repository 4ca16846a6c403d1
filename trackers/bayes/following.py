"""Fitting the likeliest hypothesis with the reflections that its taps do not resolve."""

import numpy as np

from risenv.arrays import BoolArray, FloatArray, IntArray
from trackers.bayes.frame import UNUSED, Frame, length_variance
from trackers.bayes.likelihood import linearise
from trackers.bayes.links import Link
from trackers.bayes.motion import Hypotheses
from trackers.bayes.reflections import Fix

_PASSES = 4
_KNOWN_LENGTH = (
    0.15  # of the resolution: how well the rest must place a direct path for its echoes to be learned
)


def follow(
    frame: Frame,
    prior: Hypotheses,
    at: FloatArray,
    tap: IntArray,
    used: BoolArray,
    powers: dict[Link, FloatArray],
) -> Hypotheses:
    """One hypothesis after the frame, by an iterated Kalman update from the observed state `at` (1,
    observed).

    Args:
        tap: Each link's line of sight, shape (links,), if it is `used`.
        powers: Of each link's possible reflections; updated.
    """
    model, axes = frame.model, len(frame.model.basis)
    [mean], [covariance] = model.motion.observe(prior)
    # What a step adds at second order must stay under the noise.
    linear = (
        min(
            max(
                heard.taps.energy[own]
                for heard, own in zip(frame.heard, tap, strict=True)
                if heard.freedom > 1 or len(tap) == 1
            )
            ** -0.25,
            0.3,
        )
        * 1.2
    )
    for left in range(_PASSES - 1, -1, -1):
        gradient, information = _derivatives(frame, at, mean, covariance, tap, used, powers)
        step = np.linalg.solve(
            np.eye(len(mean)) + covariance @ information, covariance @ gradient + mean - at[0]
        )
        [turn] = frame.turn(model.points(at), step[None, :axes] @ model.basis)
        if not left or turn < linear:
            break
        at = model.motion.confine(at + step * min(1, 0.6 / turn))
    return model.motion.update(prior, at, gradient[None], information[None])


def _derivatives(
    frame: Frame,
    at: FloatArray,
    mean: FloatArray,
    covariance: FloatArray,
    tap: IntArray,
    used: BoolArray,
    powers: dict[Link, FloatArray],
) -> tuple[FloatArray, FloatArray]:
    """The gradient and the information of the frame's log likelihood in the observed state."""
    model, basis, axes = frame.model, frame.model.basis, len(frame.model.basis)
    point, doubt = model.points(at), basis.T @ covariance[:axes, :axes] @ basis
    gradient, information = np.zeros(len(mean)), np.zeros((len(mean), len(mean)))
    measured, variance = np.zeros(len(tap)), np.full(len(tap), UNUSED)
    taken = [(index, heard) for index, heard in enumerate(frame.heard) if used[index]]
    for index, heard in taken:
        if reflectors := model.reflectors.get(heard.link):
            fix = reflectors.fit(
                heard,
                tap[index],
                point[0],
                mean[:axes] @ basis,
                doubt,
                powers[heard.link],
                frame.gains[heard.link].mean,
            )
        else:
            [slope], [curvature] = linearise(heard, point, tap[index : index + 1])
            fix = Fix(slope, curvature, heard.taps.lengths[tap[index]], heard.taps.variances[tap[index]])
        gradient[:axes] += basis @ fix.gradient
        information[:axes, :axes] += basis @ fix.information @ basis.T
        measured[index], variance[index] = fix.length, length_variance(heard, fix.variance)
    [lengths], [jacobian] = frame.lengths(at)
    for index, heard in taken:
        if echoes := model.echoes.get(heard.link):
            # All else says where its line of sight should be, and better than its own crowded paths can.
            spread = np.linalg.solve(np.eye(len(mean)) + covariance @ information, covariance)
            expected = lengths + jacobian @ (
                mean - at[0] + spread @ (gradient - information @ (mean - at[0]))
            )
            joint, others = (
                jacobian @ spread @ jacobian.T + frame.jitter,
                np.where(np.arange(len(tap)) == index, UNUSED, variance),
            )
            kalman_gain = np.linalg.solve(joint + np.diag(others), joint[index])
            length = expected[index] + kalman_gain @ frame.excess(measured, expected)
            if (
                0
                < (own := joint[index, index] - kalman_gain @ joint[index])
                < (_KNOWN_LENGTH * heard.resolver.resolution) ** 2
            ):
                measured[index], stated = echoes.fit(heard, length, own, powers[heard.link])
                variance[index] = length_variance(heard, stated)
    weighted = jacobian.T @ np.linalg.inv(frame.jitter + np.diag(variance))
    return gradient + weighted @ frame.excess(measured, lengths), information + weighted @ jacobian
