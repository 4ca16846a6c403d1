"""Propose where the UE may be, from one step alone."""

import numpy as np

from risenv.arrays import FloatArray
from trackers.geometric.jit import compiled
from trackers.geometric.track.attitude import RESOLUTION, STATED, AttitudePrior, orient
from trackers.geometric.track.geometry import pose_of
from trackers.geometric.track.model import Hypothesis, Model
from trackers.geometric.track.sightings import Run
from trackers.geometric.track.solver import score_states
from trackers.geometric.track.state import POSITION
from trackers.geometric.track.vectors import mix, wrapped

CLOUD = 400  # points that cover the area, for steps with no line of sight to a planar array
CLOUDS = 8  # different ones, taken in turn
RANGES = 12  # points along a ray, where the clock hides the range
PROPOSALS, TURNED_PROPOSALS = 3, 6
SHARP = np.zeros((1, 4))

Proposal = tuple[float, FloatArray]
"""A log-likelihood ratio and its state."""


class Search:
    """Scores a coarse set of states with wide likelihoods, then fits the best few."""

    def __init__(self, model: Model) -> None:
        self._model = model
        area, clock = model.site.area, float(np.hypot(model.jitter, model.bias))
        # A Kronecker sequence: evenly spread in every dimension, and the same every time.
        unit = np.outer(np.arange(CLOUD * CLOUDS) + 0.5, 1.1673039782614187 ** -np.arange(1.0, 5.0)) % 1
        clocks = np.repeat(4 * clock * (unit[:, 3:] - 0.5), model.width - 6, axis=1)
        states = np.hstack([area.low + area.size * unit[:, :3], clocks, np.zeros((len(unit), 3))])
        self._clouds = states.reshape(CLOUDS, CLOUD, -1)
        self._several_biases = model.prior.biases.any()
        extents = np.append(area.size, 0.0 if self._several_biases else 4 * clock)
        spacing = max(float(extents.max()) / CLOUD, 0.1)
        while np.prod(np.maximum(extents / spacing, 1)) > CLOUD:
            spacing *= 1.1
        coarse, fine = np.hypot(spacing / np.array([2, 12]), model.hardware_error)
        self._coarse = np.array([[0.0, coarse, min(spacing / 2, clock), 0.0]])
        self._fine = self._coarse if clock else np.array([[0.0, fine, 0.0, 0.0]])
        self._spacing, self._clock = spacing, clock

    def anywhere(self, run: Run, shared: FloatArray, attitude: AttitudePrior, sweep: int) -> list[Proposal]:
        """The best distinct states for a run of one step, best first. Each `sweep` tries other points."""
        states = np.concatenate([self._rays(run, shared), self._clouds[sweep % CLOUDS]])
        widening = self._complete(run, states, shared, attitude, self._coarse)
        scores = score_states(run, states, shared, widening)
        found: list[Proposal] = []
        while len(found) < (PROPOSALS if attitude == STATED else TURNED_PROPOSALS) and scores.max() > -np.inf:
            state = states[scores.argmax()]
            apart = ((states[:, POSITION] - state[POSITION]) ** 2).sum(1)
            scores[apart < (2 * self._spacing) ** 2] = -np.inf
            found.append(self._fitted(run, state, shared, attitude, widening))
        found.sort(key=lambda proposal: -proposal[0])
        return [*self.on_rays(run, shared, attitude, found[0][1]), *found] if found else []

    def on_rays(
        self, run: Run, shared: FloatArray, attitude: AttitudePrior, held: FloatArray
    ) -> list[Proposal]:
        """The best state on the strongest paths' rays, if it looks better than the state `held`."""
        states = np.concatenate([held[None], self._rays(run, shared)])
        widening = self._complete(run, states[1:], shared, attitude, self._fine)
        best = score_states(run, states, shared, widening).argmax()
        return [self._fitted(run, states[best], shared, attitude, widening)] if best else []

    def _rays(self, run: Run, shared: FloatArray) -> FloatArray:
        return _along_rays(run, shared, self._model.width, self._clock)

    def _complete(
        self, run: Run, states: FloatArray, shared: FloatArray, attitude: AttitudePrior, widening: FloatArray
    ) -> FloatArray:
        """Fill in the clocks and the attitude that suit each position, and return the widening they need."""
        if self._several_biases:  # too many dimensions to cover with points
            _synchronise(run, states, shared)
        if attitude == STATED or not self._model.ue_axis.any():
            return widening
        orient(run, states, shared, widening, self._model.ue_axis)
        return np.add(widening, [0.0, 0.0, 0.0, RESOLUTION])

    def _fitted(
        self, run: Run, state: FloatArray, shared: FloatArray, attitude: AttitudePrior, widening: FloatArray
    ) -> Proposal:
        fit = self._model.fit(run, Hypothesis(state[None], shared, attitude), widening, 0.5)
        return float(score_states(run, fit.track, fit.shared, SHARP)[0]), fit.track[0]


@compiled
def _synchronise(run: Run, states: FloatArray, shared: FloatArray) -> None:
    """Set each clock so that the path likeliest to be its line of sight has the right length."""
    odds = np.zeros(states.shape[1])
    for path in run.table[run.starts[0] : run.starts[1]]:
        link = run.links[path.link]
        if path.direct_odds > odds[link.clock]:
            odds[link.clock], pose = path.direct_odds, pose_of(link, shared)
            for state in states:
                x, y, z = mix(1.0, (state[0], state[1], state[2]), -1.0, pose.origin)
                late = path.value[0] - pose.offsets[0] - np.sqrt(x * x + y * y + z * z)
                state[3 + link.clock] = wrapped(late, link.periods[0])


@compiled
def _along_rays(run: Run, shared: FloatArray, width: int, clock: float) -> FloatArray:
    """The states in which a strong path at a planar array would be the line of sight."""
    paths, count = run.table[run.starts[0] : run.starts[1]], 0
    for path in paths:
        count += path.ray_count * RANGES if path.direct_odds else 0
    states, count = np.zeros((count, width)), 0
    for path in paths:
        link = run.links[path.link]
        pose = pose_of(link, shared)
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
                    for k in range(3):
                        states[count, k] = pose.origin[k] + distance * direction[k] - link.ue_centre[k]
                    for k in range(3, width - 3):
                        states[count, k] = wrapped(path.value[0] - distance, link.periods[0])
                    count += 1
    return states[:count]
