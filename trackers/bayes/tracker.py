"""The tracker."""

import math

import numpy as np

from risenv.arrays import FloatArray, Observation
from risenv.errors import RisenvError, Unsupported
from risenv.site import Site
from trackers.bayes.belief import Belief
from trackers.bayes.model import Model
from trackers.bayes.motion import mix
from trackers.bayes.probing import Designer


class Bayes:
    """A Bayesian filter that chooses the pilots' patterns. It needs no training.

    Args:
        active: Whether to choose the patterns; if not, the codebook is used.
        speed: The UE's typical speed in m/s.
    """

    reads_geometry = True

    def __init__(self, active: bool = True, speed: float = 2.0) -> None:
        if not isinstance(active, bool):
            raise RisenvError(f"active should be true or false, not {active!r}.")
        if isinstance(speed, bool) or not isinstance(speed, int | float) or not 0 < speed < 1e4:
            raise RisenvError(f"speed should be a positive number of m/s, not {speed!r}.")
        self.active, self.speed = active, speed
        self._site: Site | None = None

    def reset(self, site: Site) -> None:
        if site is not self._site:
            self._model = model = Model(site, self.speed)
            by_band = {
                each.stream.band: each for each in reversed(model.listeners) if each.pilots and self.active
            }
            self._designers = {
                band: [Designer(model, listener, link, order) for order, link in enumerate(listener.surfaces)]
                for band, listener in by_band.items()
            }
            self._site = site
        self.belief, self._time, self._steps = Belief(self._model), 0.0, 0
        self._plan(site.frame)

    def _plan(self, gap: float) -> None:
        """Predict the next step, `gap` seconds on. Its patterns are chosen when they are first asked for."""
        self._gap, self._predicted = gap, self._model.motion.predict(self.belief.hypotheses, gap)
        self._phases: dict[str, FloatArray] = {}

    def _patterns(self, band: str) -> FloatArray:
        if band not in self._phases:
            parts = [
                each.patterns(self.belief, self._predicted, self._steps) for each in self._designers[band]
            ]
            self._phases[band] = np.hstack(parts)
        return self._phases[band]

    def probe(self) -> dict[str, FloatArray]:
        return {f"{band}_phases": self._patterns(band).copy() for band in self._designers}

    def observe(self, obs: Observation) -> None:
        heard, time = [], float(obs["time"][0])
        for listener in self._model.listeners:
            if not obs["scheduled"][listener.band]:
                continue
            coefficients = None
            if pilots := listener.pilots:
                band = listener.stream.band
                own = obs["probed"][listener.band] and band in self._designers
                if not own and obs["probed"][listener.band]:
                    raise Unsupported(f"{listener.name} was measured with patterns that it did not choose.")
                assert pilots.codebook is not None
                coefficients = pilots.coefficients(self._patterns(band) if own else pilots.codebook)
            heard += listener.hear(obs, coefficients)
        if not heard:
            return
        gap, predicted = max(time - self._time, 0), self._predicted
        if abs(gap - self._gap) > 1e-5:
            predicted = self._model.motion.predict(self.belief.hypotheses, gap)
        self.belief.update(predicted, heard)
        self._time, self._steps = time, self._steps + 1
        self._sum_up()
        self.belief.doubt_a_weak_path()
        self._plan(max(time / max(self._steps - 1, 1), self._model.site.frame))

    def _sum_up(self) -> None:
        """The point that is nearest to the belief on average, and the spread of its likeliest 95% about
        it."""
        model, belief, axes = self._model, self.belief, len(self._model.basis)
        mean, covariance = belief.hypotheses.moments
        shares, mean, covariance = (
            np.exp(belief.hypotheses.weight),
            mean[:, :axes],
            covariance[:, :axes, :axes],
        )
        if not len(shares) or shares[0] < 0.93:
            cells, density = model.cells.points @ model.basis.T, model.cells.shares * np.exp(belief.cells)
            elsewhere = mix(density[None] / density.sum(), cells, np.zeros((len(cells), axes, axes)))
            shares = np.append(shares, math.exp(belief.lost))
            mean, covariance = np.vstack([mean, elsewhere[0]]), np.vstack([covariance, elsewhere[1]])
            order = np.argsort(-shares)
            order = order[: np.searchsorted(np.cumsum(shares[order]), 0.93) + 1]
            shares, mean, covariance = shares[order] / shares[order].sum(), mean[order], covariance[order]
            point, sizes = shares @ mean, np.trace(covariance, axis1=1, axis2=2)
            for _ in range(12):  # Weiszfeld's iteration for the geometric median
                pulls = shares / np.sqrt(np.vecdot(mean - point, mean - point) + sizes)
                point = pulls @ mean / pulls.sum()
            spread = np.tensordot(shares, covariance, 1) + (mean - point).T * shares @ (mean - point)
        else:
            point, spread = mean[0], covariance[0]
        self._estimate = (
            model.site.area.centre + point.clip(-model.motion.half, model.motion.half) @ model.basis
        )
        self._covariance = model.basis.T @ spread @ model.basis

    def estimate(self) -> FloatArray:
        return self._estimate.copy()

    def covariance(self) -> FloatArray:
        return self._covariance.copy()

    def places(self) -> tuple[FloatArray, FloatArray]:
        """The belief, for pictures: points (n, 3) in metres, and the probability (n,) of each."""
        model, belief = self._model, self.belief
        points = np.vstack([model.cells.points, model.points(belief.hypotheses.moments[0])])
        chances = np.append(
            model.cells.shares * np.exp(belief.cells + belief.lost), np.exp(belief.hypotheses.weight)
        )
        return model.site.area.centre + points, chances
