"""Fit the whole track in hindsight, under the priors on motion and attitude that have the most evidence."""

from collections.abc import Iterator

import numpy as np

from risenv.arrays import FloatArray
from trackers.geometric.track.attitude import STATED, STEADY, STILL, TURNING, UPRIGHT
from trackers.geometric.track.hypotheses import SLIGHT_TURN, WINDOW, Follower
from trackers.geometric.track.landmarks import find_landmarks
from trackers.geometric.track.model import Hypothesis, Model, likeliest
from trackers.geometric.track.search import Search
from trackers.geometric.track.sightings import Run, Sightings
from trackers.geometric.track.state import POSITION, Widening
from trackers.geometric.track.uncertainty import position_covariance, within

PROCESS_NOISES = (200.0, 10.0, 0.5, 0.02, 0.001)  # m²/s³: from erratic to straight
FEW_STEPS = 32  # a longer period has had sweeps enough to leave a false optimum
SHAKE = 4.0  # metres
SPAN, OVERLAP = 160, 16  # steps that are fitted together, and that are dropped at a span's inner ends


def smooth(
    model: Model, search: Search, sightings: Sightings, forward: FloatArray, follower: Follower
) -> FloatArray:
    """Every step's state.

    Args:
        forward: Each step's state as it was when it left the online window.
        follower: At the last step.
    """
    steps, last = sightings.steps, follower.best
    starts = follower.rivals if steps <= WINDOW else [Hypothesis(forward, last.shared, last.attitude)]
    if follower.led_since:
        starts = [*starts, _backward(model, search, sightings, starts[0], follower.led_since)]
    states = np.empty((steps, model.width))
    for kept in range(0, steps, SPAN - 2 * OVERLAP) if steps > SPAN else [0]:
        first = max(kept - OVERLAP, 0)
        run = model.run(sightings, first, min(first + SPAN, steps))
        spans = [
            Hypothesis(start.track[first : first + SPAN], start.shared, start.attitude) for start in starts
        ]
        best = likeliest([_loosely(model, run, span) for span in spans])
        best = likeliest([best, *_other_attitudes(model, run, best)])
        if best.complexity:
            run = run._replace(complexity=best.complexity)
            best = likeliest([_loosely(model, run, start) for start in [best, *spans]])
        if not best.confirmed and steps <= FEW_STEPS:
            best = likeliest([best, *_shaken(model, run, best)])
        track = _tightly(model, run, best).track
        if best.blind:  # its shape may be known, and not its place
            middle, equally = track[:, POSITION].mean(0), np.full(len(track), 1 / len(track))
            covariance = position_covariance(model, run, [best], equally)
            track[:, POSITION] += within(model.site.area, middle, covariance)[0] - middle
        states[kept : first + len(track)] = track[kept - first :]
    return states


def _backward(
    model: Model, search: Search, sightings: Sightings, forward: Hypothesis, since: int
) -> Hypothesis:
    """Follow the last leader back from where it took over, so that early steps gain from later ones."""
    follower, track = Follower(model, search, sightings, direction=-1), forward.track.copy()
    follower.rivals = [Hypothesis(track[since : since + WINDOW].copy(), forward.shared, forward.attitude)]
    for step in reversed(range(since)):
        follower.take(step)
        track[step : step + WINDOW] = follower.best.track
    return Hypothesis(track, follower.best.shared, forward.attitude)


def _loosely(model: Model, run: Run, start: Hypothesis) -> Hypothesis:
    off = 0.5 + model.hardware_error
    widening = Widening(0.2, off, off if model.prior.biases.size else 0.0, SLIGHT_TURN)
    return model.fit(run, start, np.array(widening), 0.5, 2)


def _other_attitudes(model: Model, run: Run, fit: Hypothesis) -> Iterator[Hypothesis]:
    """Fits under the other priors on the attitude: ever stricter ones, for as long as they gain."""
    if fit.attitude == STATED:
        if TURNING in model.attitudes:
            yield _loosely(model, run, fit.under(UPRIGHT))
        return
    for attitude in STEADY, STILL, UPRIGHT, *model.attitudes[:-1]:
        stricter = _loosely(model, run, fit.under(attitude))
        yield stricter
        if stricter.evidence < fit.evidence - 30:
            return
        fit = stricter


def _shaken(model: Model, run: Run, fit: Hypothesis) -> Iterator[Hypothesis]:
    """Fits from starts around `fit`. Bounces alone have false optima a few metres off, mostly in height."""
    for shift in SHAKE * np.vstack([np.eye(3), -np.eye(3)])[np.tile(model.site.area.size > 0, 2)]:
        track = fit.track.copy()
        track[:, POSITION] += model.inside(track[0, POSITION] + shift) - track[0, POSITION]
        yield _loosely(model, run, Hypothesis(track, fit.shared, fit.attitude))


def _tightly(model: Model, run: Run, fit: Hypothesis) -> Hypothesis:
    """Stiffen the motion prior by stages, so that only true turns survive, and keep the likeliest stage."""
    run, landmarks = find_landmarks(run, fit.track, fit.shared)
    fits, widening = [], np.array(Widening(0.0, 0.2, 0.0, 0.0))
    for process_noise in PROCESS_NOISES:
        fit, widening = model.fit(run, fit, widening, 0.5, 3, process_noise, landmarks), np.zeros(4)
        fits.append(fit)
    return likeliest(fits)
