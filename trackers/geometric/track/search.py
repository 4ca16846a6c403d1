"""Propose where the UE may be, from one step alone."""

import numpy as np

from risenv.arrays import FloatArray
from trackers.geometric.jit import compiled
from trackers.geometric.track.geometry import (
    pose_of,
)
from trackers.geometric.track.model import Model
from trackers.geometric.track.sightings import Run
from trackers.geometric.track.solver import NO_LANDMARKS, score_states, settle
from trackers.geometric.track.vectors import mix

CLOUD = 400  # points that cover the area, for steps with no line of sight to a surface
CLOUDS = 8  # different ones, taken in turn
RANGES = 12  # points along a ray, where the clock hides the range
PROPOSALS = 3
LEAD = 0.0  # of log-likelihood, by which a state on a ray must beat the held one to be worth settling

Proposal = tuple[float, FloatArray]
"""A log-likelihood ratio and its state."""


class Search:
    """Scores a coarse set of states with wide likelihoods, then settles the best few."""

    def __init__(self, model: Model) -> None:
        self._model = model
        area, clock = model.site.area, float(np.hypot(model.jitter, model.bias))
        # A Kronecker sequence: evenly spread in every dimension, and the same every time.
        unit = np.outer(np.arange(CLOUD * CLOUDS) + 0.5, 1.1673039782614187 ** -np.arange(1.0, 5.0)) % 1
        clocks = np.repeat(4 * clock * (unit[:, 3:] - 0.5), model.width - 3, axis=1)
        self._clouds = np.hstack([area.low + area.size * unit[:, :3], clocks]).reshape(CLOUDS, CLOUD, -1)
        extents = np.append(area.size, 4 * clock)
        spacing = max(float(extents.max()) / CLOUD, 0.1)
        while np.prod(np.maximum(extents / spacing, 1)) > CLOUD:
            spacing *= 1.1
        self._coarse = np.array([[0.0, np.hypot(spacing / 2, model.doubt), min(spacing / 2, clock)]])
        self._fine = self._coarse if clock else np.array([[0.0, np.hypot(spacing / 12, model.doubt), 0.0]])
        self._spacing, self._clock = spacing, clock

    def anywhere(self, run: Run, shared: FloatArray, sweep: int) -> list[Proposal]:
        """The best distinct states for a run of one step, best first. Each `sweep` tries other points."""
        rays = _along_rays(run, shared, self._model.width, self._clock)
        states = np.concatenate([rays, self._clouds[sweep % CLOUDS]])
        scores = score_states(run, states, shared, self._coarse)
        found: list[Proposal] = []
        while len(found) < PROPOSALS and scores.max() > -np.inf:
            state = states[scores.argmax()]
            scores[((states[:, :3] - state[:3]) ** 2).sum(1) < (2 * self._spacing) ** 2] = -np.inf
            found.append(self._settled(run, state, shared, self._coarse))
        found.sort(key=lambda proposal: -proposal[0])
        return [*self.on_rays(run, shared, found[0][1]), *found] if found else []

    def on_rays(self, run: Run, shared: FloatArray, held: FloatArray) -> list[Proposal]:
        """The best state on the strongest paths' rays, if it looks better than the state `held`."""
        states = np.concatenate([held[None], _along_rays(run, shared, self._model.width, self._clock)])
        scores = score_states(run, states, shared, self._fine)
        scores[0] += LEAD
        best = scores.argmax()
        return [self._settled(run, states[best], shared, self._fine)] if best else []

    def _settled(self, run: Run, state: FloatArray, shared: FloatArray, slack: FloatArray) -> Proposal:
        track, own = state[None].copy(), shared.copy()
        settle(run, self._model.prior, track, own, NO_LANDMARKS, slack.copy(), 0.5, 1)
        return float(score_states(run, track, own, np.zeros((1, 3)))[0]), track[0]


@compiled
def _along_rays(run: Run, shared: FloatArray, width: int, clock: float) -> FloatArray:
    """The states in which a strong path at a surface would be the line of sight."""
    paths, count = run.table[run.starts[0] : run.starts[1]], 0
    for path in paths:
        count += path.ray_count * RANGES if path.direct_odds else 0
    states, count = np.empty((count, width)), 0
    for path in paths:
        link = run.links[path.link]
        pose = pose_of(link, shared, path.link)
        for index in range(path.ray_count if path.direct_odds else 0):
            ray = path.rays[index]
            direction = mix(
                1.0, mix(1.0 * ray[0], pose.first, 1.0 * ray[1], pose.second), 1.0 * ray[2], pose.normal
            )
            for i in range(RANGES):
                if clock:
                    distance = ray[3] + (ray[4] - ray[3]) * (i + 0.5) / RANGES
                else:
                    distance = path.value[0] - pose.offsets[0] + (i - 1) * link.periods[0]
                if ray[3] <= distance <= ray[4]:
                    late = path.value[0] - distance
                    for k in range(3):
                        states[count, k] = pose.origin[k] + distance * direction[k]
                    for k in range(3, width):
                        states[count, k] = late - link.periods[0] * np.rint(late / link.periods[0])
                    count += 1
    return states[:count]
