"""How well a track is known: Laplace's approximation, what that leaves out, and what the area alone says.

The constants were fitted on validation episodes, so that the 95% region holds about 95% of the steps.
"""

import numpy as np

from risenv.arrays import FloatArray
from risenv.site import Area
from trackers.geometric.track.attitude import STATED
from trackers.geometric.track.model import PROCESS_NOISE, Hypothesis, Model
from trackers.geometric.track.sightings import Run
from trackers.geometric.track.solver import state_covariance
from trackers.geometric.track.state import ATTITUDE, POSITION

INFLATION, TURNING_INFLATION = 0.9, 2.4  # with the site's attitude, and with one that is fitted
ERRATIC = 2.5  # more inflation on an erratic track; on a smooth one the motion prior has enough to spare
TEMPERATURE = 3.0  # a path's errors last from frame to frame, which makes the rivals' evidence too sure
LINEAR = 0.3  # metres: a region longer than this curves, or has false optima beside it
CURVED = 0.08  # the share of its variance that such a region has in every direction
MISSED = 15.0  # more inflation, if no departure fits
ASTRAY, BENT = 1.5, 0.015  # metres by which bounces alone then mislead, and a line of sight
KNOWN = 0.25  # the share of the area's own variance up to which a fit is believed outright


def position_covariance(model: Model, run: Run, rivals: list[Hypothesis], weights: FloatArray) -> FloatArray:
    """Of a weighted mean of the first rival's positions, in m², shape (3, 3)."""
    best = rivals[0]
    process_noise = _process_noise(best, run.times)
    prior = model.prior._replace(attitude=best.attitude, process_noise=process_noise)
    state, turning = state_covariance(run, prior, best.track, best.shared, weights), best.attitude != STATED
    inflation = (TURNING_INFLATION if turning else INFLATION) * (1 + MISSED * best.missed)
    inflation *= min(process_noise / PROCESS_NOISE, ERRATIC)
    covariance = inflation * state[POSITION, POSITION] + _between(rivals)

    total = covariance.trace()
    isotropic = CURVED * total**2 / (total + LINEAR**2)
    isotropic += ((ASTRAY if best.blind else BENT) * best.missed) ** 2
    if turning:  # a roll moves the antennas round a circle, and Laplace sees only its tangent
        isotropic += model.lever_arm**2 * min(state[ATTITUDE, ATTITUDE].trace(), 1)
    return (covariance + covariance.T) / 2 + isotropic * np.eye(3)


def within(area: Area, position: FloatArray, covariance: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The same, but the area's own centre and spread in each direction where they say as much."""
    spread = area.size / np.sqrt(12)
    if not np.isfinite(covariance).all():
        return area.centre, np.diag(spread**2)
    whiten = np.divide(1, spread, out=np.zeros(3), where=spread > 0)
    whitened = whiten[:, None] * covariance * whiten
    if whitened.trace() < KNOWN:
        return position, spread[:, None] * whitened * spread
    shares, directions = np.linalg.eigh(whitened)
    believed = np.clip((1 - shares) / (1 - KNOWN), 0, 1)
    offset = believed * ((position - area.centre) * whiten @ directions)
    axes = spread[:, None] * directions
    return area.centre + axes @ offset, axes * np.clip(shares, 0, 1) @ axes.T


def _process_noise(fit: Hypothesis, times: FloatArray) -> float:
    """As large as the window shows: the prior's heavy tail would take the next step to be straight."""
    gaps = np.maximum(times[1:] - times[:-1], 1e-4)[:, None]
    velocity = (fit.track[1:, POSITION] - fit.track[:-1, POSITION]) / gaps
    gained = (velocity[1:] - velocity[:-1]) ** 2 * 2 / (gaps[1:] + gaps[:-1])
    return max(PROCESS_NOISE, float(gained.sum()) / max(gained.size, 1))


def _between(rivals: list[Hypothesis]) -> FloatArray:
    """The rivals' spread about the first."""
    weights = np.exp([(rival.evidence - rivals[0].evidence) / TEMPERATURE for rival in rivals])
    apart = np.array([rival.track[-1, POSITION] for rival in rivals]) - rivals[0].track[-1, POSITION]
    return (weights * apart.T) @ apart / weights.sum()
