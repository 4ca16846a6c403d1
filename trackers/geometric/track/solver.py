"""Fit a run of steps to their paths, by Gauss–Newton steps while the slack is taken in."""

import numpy as np

from risenv.arrays import FloatArray
from trackers.geometric.cholesky import factor, solve
from trackers.geometric.jit import compiled
from trackers.geometric.track.evidence import weigh
from trackers.geometric.track.landmarks import weigh_landmarks
from trackers.geometric.track.priors import Prior, believe
from trackers.geometric.track.sightings import Run
from trackers.geometric.track.system import empty_system

TAUT = 0.015  # metres of slack that count as none
TRUST = 2.0  # metres that a step may move the track along a direction that nothing measures
NO_LANDMARKS = np.empty((0, 3))


@compiled
def settle(
    run: Run,
    prior: Prior,
    track: FloatArray,
    shared: FloatArray,
    landmarks: FloatArray,
    slack: FloatArray,
    shrink: float,
    polish: int,
) -> tuple[float, float]:
    """Improve `track`, `shared` and `landmarks` in place.

    Args:
        slack: As `weigh` takes it; used up. It widens every likelihood, so that a far start feels it.
        shrink: What each iteration multiplies the slack by.
        polish: The iterations to make once no slack is left.

    Returns:
        The log evidence, by Laplace's approximation, and the number of lines of sight to a surface.
    """
    (steps, width), solved = track.shape, len(prior.precision)
    beyond = track.size + solved
    evidence = sighted = 0.0
    while polish:
        system = empty_system(steps, width, solved, len(landmarks))
        evidence, sighted = weigh(run, track, shared, slack, system)
        evidence += weigh_landmarks(run, track, shared, landmarks, slack, system, beyond)
        evidence += believe(prior, run.times, track, shared, slack, system.matrix, system.gradient)
        for t in range(steps):
            for k in range(3):
                system.matrix[t * width + k, t * width + k] += 1 / (TRUST + 3 * slack[t, 1]) ** 2 / steps
        evidence -= factor(system.matrix)
        move = system.gradient
        solve(system.matrix, move)
        if not np.isfinite(evidence + move.sum()):
            return -np.inf, 0.0
        loosest = 0.0
        for t in range(steps):
            for k in range(width):
                track[t, k] += move[t * width + k]
            for k in range(3):
                loosest = max(loosest, slack[t, k])
                slack[t, k] = slack[t, k] * shrink if slack[t, k] * shrink > TAUT else 0.0
        for k in range(len(prior.precision)):
            shared[k] += move[track.size + k]
        for i in range(len(landmarks)):
            for k in range(3):
                landmarks[i, k] += move[beyond + 3 * i + k]
        polish -= loosest == 0.0
    return evidence, sighted


@compiled
def score_states(run: Run, states: FloatArray, shared: FloatArray, slack: FloatArray) -> FloatArray:
    """The log-likelihood ratio of a run of one step, for each row of `states`."""
    none = np.int64(0)  # a literal would compile the function anew
    scores, system = np.empty(len(states)), empty_system(none, none, none, none)
    for i in range(len(states)):
        scores[i] = weigh(run, states[i : i + 1], shared, slack, system)[0]
    return scores
