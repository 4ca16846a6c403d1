"""Fit a run of steps to their paths. The cost is the negative log posterior,

    − Σ over paths of log(clutter + line of sight + bounce)     `likelihood`, or `landmarks` for a landmark's
    − log p(motion, attitude, clocks, hardware)                 `priors`

It has many local minima. So its residuals are widened, and each Gauss–Newton step narrows them again:
graduated non-convexity.
"""

import numpy as np

from risenv.arrays import FloatArray
from trackers.geometric.cholesky import factor, solve
from trackers.geometric.jit import compiled, internal
from trackers.geometric.track.landmarks import landmark_likelihood
from trackers.geometric.track.likelihood import Score, log_likelihood
from trackers.geometric.track.priors import Prior, log_prior
from trackers.geometric.track.sightings import Run
from trackers.geometric.track.state import attitude_at, set_attitude, widening_at
from trackers.geometric.track.system import System, empty_system
from trackers.geometric.track.vectors import composed, dot, scaled

NEGLIGIBLE = (0.015, 0.015, 0.015, 5e-4)  # widenings that count as none
TRUST_RADIUS = 2.0  # metres that a step may move the track along a direction that nothing measures
LARGEST_TURN = 0.8  # radians in one iteration
NO_LANDMARKS = np.empty((0, 3))


@internal
def _linearise(
    run: Run,
    prior: Prior,
    track: FloatArray,
    shared: FloatArray,
    landmarks: FloatArray,
    widenings: FloatArray,
) -> tuple[System, Score]:
    """The normal equations, and the score with the log posterior."""
    system = empty_system(track, prior.attitude.rate > 0, len(prior.precision), len(landmarks))
    score, sighted, hits, misses = log_likelihood(run, track, shared, widenings, system)
    score += landmark_likelihood(run, track, shared, landmarks, widenings, system)
    score += log_prior(prior, run.times, track, shared, widenings, system)
    return system, (score, sighted, hits, misses)


@compiled
def move_steps(track: FloatArray, moves: FloatArray) -> None:
    """Add a row of unknowns to each step. If they are as wide as the track, they end with a turn."""
    for t in range(len(track)):
        for k in range(track.shape[1] - 3):
            track[t, k] += moves[t, k]
        if moves.shape[1] == track.shape[1]:
            turn = attitude_at(moves, t)
            turn = scaled(LARGEST_TURN / max(np.sqrt(dot(turn, turn)), LARGEST_TURN), turn)
            set_attitude(track, t, composed(turn, attitude_at(track, t)))


@compiled
def gauss_newton(
    run: Run,
    prior: Prior,
    track: FloatArray,
    shared: FloatArray,
    landmarks: FloatArray,
    widenings: FloatArray,
    shrink: float,
    polish: int,
) -> Score:
    """Improve `track`, `shared` and `landmarks` in place.

    Args:
        widenings: Used up.
        shrink: What each iteration multiplies them by.
        polish: The iterations to make once nothing is widened.

    Returns:
        The score with the log evidence, by Laplace's approximation.
    """
    steps = len(track)
    evidence = sighted = hits = misses = 0.0
    while polish:
        system, (evidence, sighted, hits, misses) = _linearise(
            run, prior, track, shared, landmarks, widenings
        )
        width, move = system.width, system.gradient
        for t in range(steps):
            damping = 1 / (TRUST_RADIUS + 3 * widening_at(widenings, t).position) ** 2 / steps
            for k in range(3):
                system.matrix[t * width + k, t * width + k] += damping
        evidence -= factor(system.matrix)
        solve(system.matrix, move)
        if not np.isfinite(evidence + move.sum()):
            return -np.inf, 0.0, 0.0, 0.0
        move_steps(track, move[: system.shared].reshape(steps, width))
        widened = False
        for t in range(steps):
            for k in range(4):
                widened |= widenings[t, k] > 0
                widenings[t, k] = (
                    widenings[t, k] * shrink if widenings[t, k] * shrink > NEGLIGIBLE[k] else 0.0
                )
        for k in range(len(prior.precision)):
            shared[k] += move[system.shared + k]
        for i in range(len(landmarks)):
            for k in range(3):
                landmarks[i, k] += move[system.landmarks + 3 * i + k]
        polish -= not widened
    return evidence, sighted, hits, misses


@compiled
def state_covariance(
    run: Run, prior: Prior, track: FloatArray, shared: FloatArray, weights: FloatArray
) -> FloatArray:
    """Of a weighted sum of the steps' unknowns, by Laplace's approximation: from the inverse of Jᵀ W J."""
    system = _linearise(run, prior, track, shared, np.empty((0, 3)), np.zeros((len(track), 4)))[0]
    factor(system.matrix)
    width = system.width
    covariance = np.zeros((width, width))
    for i in range(width):
        column = np.zeros(len(system.gradient))
        for t in range(len(track)):
            column[t * width + i] = weights[t]
        solve(system.matrix, column)
        for t in range(len(track)):
            for j in range(width):
                covariance[i, j] += weights[t] * column[t * width + j]
    return covariance


@compiled
def score_states(run: Run, states: FloatArray, shared: FloatArray, widenings: FloatArray) -> FloatArray:
    """The log-likelihood ratio of a run of one step, for each row of `states`."""
    none = np.int64(0)  # a literal would compile the function anew
    scores, system = np.empty(len(states)), empty_system(states[:0], none > 0, none, none)
    for i in range(len(states)):
        scores[i] = log_likelihood(run, states[i : i + 1], shared, widenings, system)[0]
    return scores
