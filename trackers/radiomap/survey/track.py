"""A fitted survey, and one period of one UE on it."""

from collections.abc import Mapping

import numpy as np

from risenv.arrays import FloatArray, Observation
from trackers.fingerprints import Stored, evidence, unit
from trackers.radiomap.survey.chain import Chain, Motion, normalised


class Survey(Stored):
    """The map.

    Attributes:
        cells: Offsets in metres, shape (cells, axes).
        templates: By view, the unit vector to expect in each cell, shape (cells, dimensions).
        levels: By view, the weight of its evidence and the misfit under which all are alike.
        prior: Each cell's log-likelihood before any evidence, by its distance from the labelled places.
        bandwidth: In seconds, of the line that is fitted to the track in hindsight; 0 for none.
        noise: The covariance (axes, axes) in m² that a belief within one cell still has.
        inflation: What the covariance is multiplied by, so that its 95% region holds 95%.
    """

    def prepare(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.cells, self.prior, self.noise = arrays["cells"], arrays["prior"], arrays["noise"]
        self.templates = {name: unit(arrays[f"templates/{name}"]) for name in self.metrics}  # after rounding
        self.levels = {name: arrays[f"levels/{name}"].tolist() for name in self.metrics}
        size, self.bandwidth, self.inflation, *motion = arrays["settings"].tolist()
        self.chain = Chain(self.cells, size, arrays["moves"], Motion(*motion))

    def log_likelihood(self, vectors: Mapping[str, np.ndarray]) -> FloatArray:
        """From unit vectors by view (frames, dimensions) to shape (frames, cells)."""
        total = self.prior[None]
        for name, (weight, floor) in self.levels.items():
            total = total + weight * evidence(vectors[name], self.templates[name], floor)
        return total


class Follower:
    """The forward and backward passes over a period's steps."""

    def __init__(self, cells: FloatArray, chain: Chain) -> None:
        self._cells, self._chain = cells, chain
        self.times: list[float] = []
        self.beliefs: list[FloatArray] = []

    def add(self, time: float, log_likelihood: FloatArray) -> None:
        weights = np.exp(np.maximum(log_likelihood - log_likelihood.max(), -40))
        if self.beliefs:
            weights *= self._chain.predict(self.beliefs[-1], time - self.times[-1])
        self.beliefs.append(normalised(weights))
        self.times.append(time)

    def in_hindsight(self) -> FloatArray:
        """Offsets, shape (steps, axes)."""
        track = np.empty((len(self.times), self._cells.shape[1]))
        for step in reversed(range(len(track))):
            if step == len(track) - 1:
                later = self.beliefs[step]
            else:
                later = self._chain.retrodict(
                    self.beliefs[step], later, self.times[step + 1] - self.times[step]
                )
            track[step] = self.place(later)
        return track

    def place(self, belief: FloatArray) -> FloatArray:
        """The point with the least mean distance from the belief, by Weiszfeld's iteration."""
        likely = np.flatnonzero(belief > 1e-3 * belief.max())
        cells, weights = self._cells[likely], belief[likely]
        point = weights @ cells / weights.sum()
        for _ in range(4):
            distances = np.linalg.norm(cells - point, axis=1)
            # Within the likeliest cells it stays a mean, which is finer than the cells are.
            pulls = weights / np.maximum(distances, self._chain.size)
            point = pulls @ cells / pulls.sum()
        return point

    def spread(self, point: FloatArray) -> FloatArray:
        """The latest belief's second moments about a point, shape (axes, axes)."""
        apart = self._cells - point
        return (apart.T * self.beliefs[-1]) @ apart


def straightened(track: FloatArray, times: FloatArray, bandwidth: float) -> FloatArray:
    """Each offset (steps, axes) from a line through its neighbours in time, under a Gaussian window."""
    if not bandwidth:
        return track
    found = track.copy()
    for step, (first, last) in enumerate(np.searchsorted(times, times[:, None] + bandwidth * np.r_[-3, 3])):
        lags = (times[first:last] - times[step]) / bandwidth
        weights = np.exp(-(lags**2) / 2)
        weights *= weights @ lags**2 - lags * (weights @ lags) + 1e-9
        found[step] = weights @ track[first:last] / weights.sum()
    return found


class SurveyTrack:
    """As `FilteredTrack`, from observations."""

    def __init__(self, survey: Survey) -> None:
        self._survey, self._follower = survey, Follower(survey.cells, survey.chain)
        self.offset: FloatArray = survey.cells.mean(0)

    def observe(self, obs: Observation) -> None:
        vectors = self._survey.embed({name: obs[name][None] for name in self._survey.layout.streams})
        self._follower.add(float(obs["time"][0]), self._survey.log_likelihood(vectors)[0])
        self.offset = self._follower.place(self._follower.beliefs[-1])

    @property
    def covariance(self) -> FloatArray:
        survey = self._survey
        if not self._follower.beliefs:
            return np.diag(survey.cells.var(0)) + survey.noise
        return survey.inflation * (self._follower.spread(self.offset) + survey.noise)

    def smooth(self) -> FloatArray:
        return straightened(
            self._follower.in_hindsight(), np.array(self._follower.times), self._survey.bandwidth
        )
