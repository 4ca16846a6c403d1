"""A Kalman filter whose noise levels are fitted to labelled tracks.

With one manoeuvre, one component to a fix and no acceleration, it is the constant-velocity filter.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from risenv.arrays import FloatArray
from risenv.files import PathLike
from risenv.site import Site
from trackers.filtering.recursion import Gaussian, advance
from trackers.filtering.widening import Widening, noise_level, recorded_noise_level

_LOG_LIMIT = 9.0
COVERAGE = 0.95


class Fixes(NamedTuple):
    """What single frames say, as mixtures of K Gaussians over offsets in metres.

    Attributes:
        log_weight: Shape (steps, K).
        mean: Shape (steps, K, axes).
        root: Lower triangular, with root · rootᵀ the precision; shape (steps, K, axes, axes).
    """

    log_weight: FloatArray
    mean: FloatArray
    root: FloatArray


class MotionFilter(nn.Module):
    """Holds the fitted levels beside a network's weights.

    Args:
        radius: Of the area, in metres: the standard deviation before the first fix is several times that.
        order: 2 for a state of position and velocity, 3 to add acceleration.
        manoeuvres: How many levels of process noise it switches between.

    Attributes:
        units: The seconds and the metres of a typical step.
        levels: Logarithms, in those units: of a factor on the fixes' spread, of the odds of leaving a
            manoeuvre, of each derivative's first standard deviation, and of each manoeuvre's two noises.
        inflation: What the filter's covariance is multiplied by, so that its 95% region holds 95%.
        noise: The `noise_level` of the site that it was fitted on, or 0 if that is not known.
    """

    units: Tensor
    levels: Tensor
    inflation: Tensor
    noise: Tensor

    def __init__(self, axes: int, radius: float, *, order: int, manoeuvres: int) -> None:
        super().__init__()
        self.axes, self.radius, self.order, self.manoeuvres = axes, radius, order, manoeuvres
        across = np.linspace(-5, -1.5, manoeuvres) if manoeuvres > 1 else np.array([-2.0])
        levels = [0, -2.5, *[-0.3, -2.5][: order - 1], *np.column_stack([across - 1, across]).flat]
        self.register_buffer("units", torch.ones(2, dtype=torch.float64))
        self.register_buffer("levels", torch.tensor(levels, dtype=torch.float64))
        self.register_buffer("inflation", torch.ones((), dtype=torch.float64))
        self.register_buffer("noise", torch.zeros((), dtype=torch.float64))

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        state.setdefault(f"{prefix}inflation", torch.ones(()))  # the first release's files have none
        state.setdefault(f"{prefix}noise", torch.zeros(()))
        super()._load_from_state_dict(state, prefix, *rest)

    def note_noise(self, site: Site) -> None:
        self.noise.fill_(noise_level(site))

    def recall_noise(self, weights: PathLike) -> None:
        """Where the file that it was loaded from holds no `noise`, take it from the record of training."""
        if not self.noise:
            self.noise.fill_(recorded_noise_level(weights))

    def noise_ratio(self, site: Site) -> float:
        """A site's noise variance over that of training; 1 unless both are known."""
        now, then = noise_level(site), self.noise.item()
        return now / then if now > 0 and then > 0 else 1.0

    def fit(self, elapsed: FloatArray, fixes: Fixes, truth: FloatArray, updates: int) -> float:
        """Minimise the online error on tracks laid end to end, as in `Runs`; `calibrate`, and return it."""
        from scipy.optimize import minimize

        if (moving := elapsed > 0).any():
            stride = np.linalg.norm(np.diff(truth, axis=0), axis=1)[moving[1:]].mean()
            self.units.copy_(torch.tensor([elapsed[moving].mean(), max(stride, 1e-4)]))

        def log_error(levels: FloatArray) -> float:
            self.levels.copy_(torch.from_numpy(levels))
            track = _Recursion(self).run(elapsed, fixes)[1].mean[:, : self.axes]
            return np.log(np.linalg.norm(track - truth, axis=1).mean() + 1e-12)

        start = self.levels.numpy().copy()
        options = {"maxiter": updates, "eps": 1e-4, "ftol": 3e-4}
        best = minimize(log_error, start, bounds=[(-_LOG_LIMIT, _LOG_LIMIT)] * len(start), options=options)
        error = float(np.exp(log_error(best.x)))
        self.calibrate(elapsed, fixes, truth)
        return error

    def calibrate(self, elapsed: FloatArray, fixes: Fixes, truth: FloatArray) -> None:
        """Set `inflation` from tracks as in `fit`, best ones that whatever made the fixes has not seen.

        The error that `fit` minimises does not depend on the covariance's scale. No estimate changes.
        """
        from scipy.stats import chi2

        mean, covariance = _Recursion(self).run(elapsed, fixes)[1]
        errors = mean[:, : self.axes] - truth
        weighted = np.linalg.solve(covariance[:, : self.axes, : self.axes], errors[..., None])[..., 0]
        reached = np.quantile((errors * weighted).sum(1), COVERAGE)
        self.inflation.fill_(max(reached / chi2.ppf(COVERAGE, self.axes), 1e-6))


class _Recursion:
    """The manoeuvres' states, and a filter's levels in the form that `advance` takes."""

    def __init__(self, motion: MotionFilter) -> None:
        self._seconds, stride = motion.units.tolist()
        self._spread, odds, *rest = np.exp(motion.levels.numpy())
        count, size, deviations = motion.manoeuvres, motion.axes * motion.order, stride * np.array(rest)
        initial = np.diag(np.repeat([3 * motion.radius, *deviations[: motion.order - 1]], motion.axes) ** 2)
        switching = np.where(np.eye(count), 1, odds) / (1 + odds * (count - 1))
        self._model = (initial, deviations[motion.order - 1 :].reshape(count, 2) ** 2, switching)
        self._states = (np.empty(count), np.empty((count, size)), np.empty((count, size, size)))

    def run(self, elapsed: FloatArray, fixes: Fixes) -> tuple[Gaussian, Gaussian, FloatArray]:
        """Each step's prediction, its posterior, and its normalised innovation squared."""
        log_weight, mean, root = (np.array(part, np.float64, order="C") for part in fixes)
        moments = advance(
            *self._states, elapsed / self._seconds, log_weight, mean, root / self._spread, *self._model
        )
        return Gaussian(*moments[:2]), Gaussian(*moments[2:4]), moments[4]


class FilteredTrack:
    """One period of one UE.

    Args:
        noise_ratio: As the filter gives it for the site. It changes the covariance, and no estimate.

    Attributes:
        offset: The latest estimate, shape (axes,).
        covariance: Of that estimate, in m², shape (axes, axes).
    """

    def __init__(self, motion: MotionFilter, noise_ratio: float = 1.0) -> None:
        self._motion, self._online, self._inflation = motion, _Recursion(motion), motion.inflation.item()
        self._widening = Widening(noise_ratio)
        self._times: list[float] = []
        self._fixes: list[Fixes] = []
        self.offset: FloatArray = np.zeros(motion.axes)
        self.covariance: FloatArray = np.eye(motion.axes) * motion.radius**2 / 3  # uniform over the area

    def add(self, time: float, fix: Fixes) -> None:
        """Take in the fix of one step."""
        axes, elapsed = self._motion.axes, np.array([time - self._times[-1] if self._times else np.nan])
        _, (mean, covariance), nis = self._online.run(elapsed, fix)
        if self._times:  # the first fix has no prediction to miss
            self._widening.add(nis.item() / self._inflation)
        position, factor = covariance[0, :axes, :axes], self._inflation * self._widening.factor
        self.offset, self.covariance = mean[0, :axes], (position + position.T) * (factor / 2)
        self._times.append(time)
        self._fixes.append(fix)

    def smooth(self) -> FloatArray:
        """Offsets (steps, axes) in hindsight: the filter joined with one that runs backwards."""
        axes, order = self._motion.axes, self._motion.order
        if not self._fixes:
            return np.zeros((0, axes))
        fixes, times = Fixes(*map(np.concatenate, zip(*self._fixes, strict=True))), np.array(self._times)
        recursion = _Recursion(self._motion)
        past = recursion.run(np.diff(times, prepend=np.nan), fixes)[1]
        backwards = Fixes(*(part[::-1] for part in fixes))
        future = recursion.run(np.diff(-times[::-1], prepend=np.nan), backwards)[0]
        sign = np.repeat([1, -1, 1][:order], axes)  # backwards, the velocity is reversed
        innovation = future.mean[::-1] * sign - past.mean
        innovation_covariance = past.covariance + future.covariance[::-1] * np.outer(sign, sign)
        weighted = np.linalg.solve(innovation_covariance, innovation[..., None])
        smoothed = past.mean[:, :axes] + (past.covariance[:, :axes] @ weighted)[..., 0]
        smoothed[-1] = self.offset  # it has no future
        return smoothed
