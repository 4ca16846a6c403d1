"""Which path is the line of sight? A few rival Kalman filters decide (multiple hypothesis tracking)."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from baselines.omp.apertures import Aperture
from baselines.omp.kalman import IGNORED, gate, mismatch, update
from baselines.omp.model import Model
from baselines.omp.pursuit import Path
from risenv.arrays import FloatArray

_MOST_HYPOTHESES, _PRUNED = 6, 12.0
_PROBATION_STEPS = 10
_GATE = 30.0  # a squared Mahalanobis distance
_INFLATION = 2.0  # of a path's Cramér–Rao covariance
_KICK = 8.0  # a sharp turn's acceleration over the usual one
_SURE = 25.0  # the energy over the noise from which a path is surely no false alarm
_LEAD, _WEAKER = 0.3, 12.0  # how many resolution cells earlier, and at most how many dB weaker, a path counts
_LEVELS_DB = 100.0  # one over the density of a reflection's level, near that of a line of sight

# Logarithms of odds. A reflector stays where it is, so it fits a track as well as the UE does, frame after
# frame. What a path can earn is therefore capped, and lower where it is weaker than free space would give.
_MOST_CLEAR, _MOST_FADED, _FADED = 8.0, 2.0, -3.0
_MISSED, _UNKNOWN = -1.0, -1.5  # for a scan that gives a track no path, and for one that starts no track
_NOT_FIRST, _MANOEUVRE = -4.0, -4.0
_NEW_TRACK, _FIRST_TRACK = -10.0, -2.0  # against a proven track, and against another


class Hypothesis(NamedTuple):
    """A Kalman filter with one history of decisions.

    Attributes:
        score: Its log-odds, up to a constant.
        mean: The state, and `covariance` its covariance.
        clear: The last step at which it had a path as strong as a line of sight; −1 if never.
        seen: The last step at which it had any; −1 for the hypothesis that nothing is known.
        born: The step of its first path.
        decisions: The last `Decision`, and a pair like this of those before it; None at the start.
    """

    score: float
    mean: FloatArray
    covariance: FloatArray
    clear: int = -1
    seen: int = -1
    born: int = 0
    decisions: tuple | None = None

    def is_on_probation(self, step: int) -> bool:
        """Whether it was found a short while ago, by beams that may have hit a reflector alone."""
        return 0 < self.born > step - _PROBATION_STEPS


class Decision(NamedTuple):
    """A measurement that a hypothesis took for the line of sight, and the state that it gave."""

    step: int
    aperture: Aperture
    value: FloatArray
    noise: FloatArray
    state: FloatArray


class Scan:
    """One aperture's paths at one step."""

    def __init__(self, step: int, aperture: Aperture, paths: Sequence[Path]) -> None:
        self.step, self.aperture, self.paths = step, aperture, paths
        self.values = np.array([path.value for path in paths]).reshape(-1, 4)
        self.noises = _INFLATION * np.array([path.covariance for path in paths]).reshape(-1, 4, 4)
        sampled = np.array([*aperture.offsets.shape[:2], len(aperture.stream.frequencies)]) > 1
        self.values[:, :3] *= sampled
        # Along an axis with one sample, every path fits: its density is that of the prior in `Path`.
        self.log_volume = sum(
            math.log(2 if has else math.pi * (2 * _INFLATION * math.pi) ** 0.5) for has in sampled
        )
        cell = 2 * np.pi / len(aperture.stream.frequencies)
        self.odds = [
            path.log_likelihood + min(_lateness(path, other, cell) for other in paths) for path in paths
        ]

    def scores(self, index: int, fit: Sequence[float] | FloatArray) -> tuple[float, float]:
        """The log-odds that a path is a clear line of sight, and a faded one, against a reflection."""
        square, spread, level_square, level_spread = fit
        sharp, odds = self.log_volume - spread, self.odds[index] - 3.5 * math.log1p(square / 5)  # Student's t
        clear = min(sharp + math.log(_LEVELS_DB) - level_spread, _MOST_CLEAR) - 3 * math.log1p(
            level_square / 5
        )
        return odds + clear, odds + min(sharp + _FADED, _MOST_FADED)

    def noise(self, index: int, is_clear: bool) -> FloatArray:
        noise = self.noises[index].copy()
        noise[3, 3] += 0 if is_clear else IGNORED
        return noise


def _lateness(path: Path, other: Path, cell: float) -> float:
    """What a path's log-odds lose if another, too strong to be an artefact, arrives clearly earlier."""
    lead, louder = (other.value[2] - path.value[2]) % (2 * np.pi), other.value[3] - path.value[3]
    if other.number == path.number or other.log_likelihood or not _LEAD * cell < lead < np.pi / 2:
        return 0.0
    # What the model misses of a strong path shows as a weak one at nearly the same delay.
    least = path.energy / 10 if lead < 0.8 * cell else min(_SURE, path.energy)
    return 0.0 if other.energy < least or louder < -_WEAKER else _NOT_FIRST * (1 + (louder > 0))


def predict(model: Model, rivals: list[Hypothesis], seconds: float, acceleration: float) -> list[Hypothesis]:
    """Each hypothesis a step later, and the best one also after a sharp turn."""
    moved = []
    for rival, density, cost in [(each, acceleration, 0.0) for each in rivals] + [
        (rivals[0], _KICK * acceleration, _MANOEUVRE)
    ]:
        if rival.seen >= 0:
            transition, noise = model.motion(seconds, density)
            covariance = transition @ rival.covariance @ transition.T + noise
            moved.append(
                rival._replace(score=rival.score + cost, mean=transition @ rival.mean, covariance=covariance)
            )
        elif not cost:
            moved.append(rival)
    return moved


def associate(model: Model, rivals: list[Hypothesis], scan: Scan, may_start: bool = True) -> list[Hypothesis]:
    """The best ways to go on from each hypothesis with one of the paths or with none, the best first."""
    sensor, options = model.sensors[scan.aperture], []
    for rival in rivals:
        options.append(
            (rival.score + (_MISSED if rival.seen >= 0 else _UNKNOWN * may_start), rival, -1, False, 0.0)
        )
        if rival.seen >= 0 and scan.paths:
            for index, fit in enumerate(
                gate(sensor, rival.mean, rival.covariance, scan.values, scan.noises).tolist()
            ):
                if fit[0] < _GATE:
                    clear, faded = scan.scores(index, fit)
                    options.append((rival.score + max(clear, faded), rival, index, clear > faded, fit[0]))
    options.sort(key=lambda option: -option[0])

    found = []
    for score, rival, index, is_clear, square in options[: _MOST_HYPOTHESES + 2]:
        if score < options[0][0] - _PRUNED:
            break
        if index < 0:
            found.append(rival._replace(score=score))
        else:
            noise = scan.noise(index, is_clear) * max((5 + square) / 7, 1)  # an outlier counts for less
            found.append(
                _take(model, rival, scan, index, noise, is_clear, rival.mean)[0]._replace(score=score)
            )
    _, _, index, is_clear, _ = options[0]
    if may_start and not (is_clear and scan.odds[index] > _NOT_FIRST):
        best, unknown = rivals[0], [rival.score for rival in rivals if rival.seen < 0]
        is_new = scan.aperture.stream.kind == "pilots" and best.is_on_probation(scan.step)
        cost = _FIRST_TRACK if best.clear < 0 or is_new else _NEW_TRACK
        found += _new_tracks(model, scan, max([best.score + cost, *unknown]))
    if not may_start:  # a delay alone fits almost any track, so it is no evidence for having one
        gain = max(options[0][0] - rivals[0].score, 0)
        found += [rival._replace(score=rival.score + gain) for rival in rivals if rival.seen < 0]
    return _prune(found, len(model.axes))


def _take(
    model: Model,
    rival: Hypothesis,
    scan: Scan,
    index: int,
    noise: FloatArray,
    is_clear: bool,
    start: FloatArray,
) -> tuple[Hypothesis, FloatArray]:
    value = scan.values[index]
    mean, covariance, fit = update(
        model.sensors[scan.aperture], rival.mean, rival.covariance, value, noise, start
    )
    decisions = Decision(scan.step, scan.aperture, value, noise, mean), rival.decisions
    taken = rival._replace(mean=mean, covariance=covariance, decisions=decisions)
    # A direct path does not show that the pilots' beams are on the UE.
    if scan.aperture.is_surface or scan.aperture.stream.kind != "pilots" or rival.seen < 0:
        taken = taken._replace(clear=scan.step if is_clear else rival.clear, seen=scan.step)
    return taken, fit


def _new_tracks(model: Model, scan: Scan, score: float) -> Iterator[Hypothesis]:
    """A track from each place in the area that one of the strongest paths could come from."""
    blank, count = Hypothesis(score, np.zeros(len(model.prior)), model.prior, born=scan.step), len(model.axes)
    ranks = sorted(range(len(scan.paths)), key=lambda index: -scan.odds[index] - 0.3 * scan.values[index, 3])
    for index in ranks[:3]:
        squares = mismatch(*model.places[scan.aperture], scan.values[index], scan.noises[index])
        near = np.flatnonzero(squares < min(squares.min() + 6, _GATE))
        for _ in range(3):
            if not len(near):
                break
            point = model.points[near[squares[near].argmin()]]
            start = model.state_at(point)
            track, fit = _take(model, blank, scan, index, scan.noise(index, True), True, start)
            clear, faded = scan.scores(index, fit)
            if faded > clear:
                track, _ = _take(model, blank, scan, index, scan.noise(index, False), False, start)
            outside = (
                np.maximum(np.abs(track.mean[:count]) - model.halves, 0) ** 2
                / track.covariance.diagonal()[:count]
            )
            doubt = max(_SURE - scan.paths[index].energy, 0) / 2  # it may be noise
            yield track._replace(score=score + max(clear, faded) - doubt - float(outside.sum()) / 2)
            near = near[np.linalg.norm(model.points[near] - point, axis=1) > np.linalg.norm(model.halves) / 3]


def _prune(found: list[Hypothesis], axes: int) -> list[Hypothesis]:
    """The best few, without any that says what a better one says."""
    found.sort(key=lambda rival: -rival.score)
    kept: list[Hypothesis] = []
    for rival in found:
        if len(kept) == _MOST_HYPOTHESES or rival.score < found[0].score - _PRUNED:
            break
        if not any(_covers(better, rival, 2 * axes) for better in kept):
            kept.append(rival)
    return kept


def _covers(better: Hypothesis, rival: Hypothesis, size: int) -> bool:
    pairs = zip(
        better.mean[:size].tolist(),
        rival.mean[:size].tolist(),
        better.covariance.diagonal().tolist(),
        strict=False,
    )
    return (better.seen < 0) == (rival.seen < 0) and sum(
        (a - b) ** 2 / variance for a, b, variance in pairs
    ) < 1
