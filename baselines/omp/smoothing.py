"""The whole track in hindsight, by the Rauch–Tung–Striebel smoother."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from baselines.omp.association import Decision, Hypothesis, Scan, associate, predict
from baselines.omp.kalman import update
from baselines.omp.model import Model
from risenv.arrays import FloatArray

_SMOOTHNESS = 0.03, 0.3, 1.0  # times the filter's acceleration; the likeliest is used


def smooth(
    model: Model, best: Hypothesis, times: Sequence[float], scans: Sequence[list[Scan]], acceleration: float
) -> FloatArray:
    """The states (steps, state) along a hypothesis, which is first carried back to before it began."""
    decisions = _listed(best)
    if not decisions:
        return np.zeros((len(times), len(model.prior)))
    if first := decisions[0].step:
        _, means, covariances = _smoothed(model, decisions, times[first:], first, acceleration)
        rivals = [Hypothesis(0.0, means[0], covariances, 0, 0)]
        for step in reversed(range(first)):
            rivals = predict(model, rivals, round(times[step] - times[step + 1], 6), acceleration)
            for scan in scans[step]:
                rivals = associate(model, rivals, scan, may_start=False)
        decisions += _listed(rivals[0])
    fits = [_smoothed(model, decisions, times, 0, share * acceleration) for share in _SMOOTHNESS]
    return max(fits, key=lambda fit: fit[0])[1]


def _listed(hypothesis: Hypothesis) -> list[Decision]:
    decisions, link = [], hypothesis.decisions
    while link is not None:
        decisions.append(link[0])
        link = link[1]
    return decisions[::-1]


def _smoothed(
    model: Model, decisions: list[Decision], times: Sequence[float], first: int, acceleration: float
) -> tuple[float, FloatArray, FloatArray]:
    """The decisions' log-likelihood, the smoothed states from step `first`, and that step's covariance."""
    by_step = defaultdict(list)
    for decision in decisions:
        by_step[decision.step - first].append(decision)
    mean, covariance, log_likelihood = np.zeros(len(model.prior)), model.prior, 0.0
    filtered, predicted = [], []
    for step, time in enumerate(times):
        if step:
            transition, noise = model.motion(round(time - times[step - 1], 6), acceleration)
            cross_covariance = covariance @ transition.T
            mean, covariance = transition @ mean, transition @ cross_covariance + noise
            predicted.append((mean, covariance, cross_covariance))
        for _, aperture, value, noise, state in by_step[step]:
            mean, covariance, fit = update(model.sensors[aperture], mean, covariance, value, noise, state)
            log_likelihood -= fit[0] / 2 + fit[1]
        filtered.append((mean, covariance))

    means = [mean]
    for (before, spread), (ahead, spread_ahead, cross_covariance) in zip(
        filtered[-2::-1], predicted[::-1], strict=True
    ):
        smoother_gain = np.linalg.solve(spread_ahead, cross_covariance.T).T  # G = P Fᵀ (P⁻)⁻¹
        means.append(before + smoother_gain @ (means[-1] - ahead))
        covariance = spread + smoother_gain @ (covariance - spread_ahead) @ smoother_gain.T
    return log_likelihood, np.array(means[::-1]), covariance
