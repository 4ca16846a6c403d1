"""Making a survey from labelled walks. Every setting is chosen on steps that are not on the map."""

import math
from collections import defaultdict
from dataclasses import astuple, dataclass, replace
from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.stats import chi2

from risenv.arrays import FloatArray
from risenv.evaluation.protocols import TrainingData
from trackers.fingerprints import Views, Walks, evidence, tuning_sets
from trackers.layout import Layout
from trackers.radiomap.survey.cells import Kriging, lay_cells
from trackers.radiomap.survey.chain import Chain, Motion
from trackers.radiomap.survey.track import Follower, Survey, straightened

_MOST_FRAMES = 20_000
_MOST_MOVES = 300
_WEIGHT_STEPS = 400
_LENGTHS, _NOISES = (1, 1.5, 2.2, 3.3, 5, 8), (0.03, 0.3)  # lengths in gaps
_TEMPERS = (1.4, 0.7, 0.5, 0.35)
_BANDWIDTHS = (0, 0.5, 0.75, 1, 1.5, 2.5, 4)  # in steps
_COVERAGE, _CONFIDENCE = 0.95, 0.7


class _Map:
    """Cells and their templates. `gaps` (steps,) are from each held-out step to the nearest of `walks`."""

    def __init__(self, walks: Walks, gaps: FloatArray, shapes: dict[str, tuple[float, float]]) -> None:
        usual, wide = np.quantile(gaps, [0.5, 0.9]).tolist()
        self.cells, self.size = lay_cells(walks.truth, 0.75 * usual, 4 * wide)
        kriging = Kriging(walks.truth, self.cells)
        self.templates = {name: kriging.expect(walks.vectors[name], *each) for name, each in shapes.items()}
        self.nearness = -np.log1p(np.square(kriging.distances[:, 0] / usual)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class _Trial:
    """The held-out steps under one choice of settings. Tracks have shape (steps, axes)."""

    motion: Motion
    temper: float
    online: FloatArray
    spreads: FloatArray
    smoothed: FloatArray
    error: float


def fit_survey(data: TrainingData) -> Survey:
    survey = Survey(Layout.of(data.site))
    frequencies = {name: stream.frequencies for name, stream in data.site.streams.items()}
    sets = tuning_sets(data, survey.axes, Views(survey.layout, frequencies), _MOST_FRAMES)
    held_out = sets.held_out
    gaps = np.maximum(KDTree(sets.reference.truth).query(held_out.truth)[0], 1e-4 * survey.axes.radius)
    shapes, floors = _choose_shapes(sets.reference, held_out, float(np.median(gaps)))
    tuned = _Map(sets.reference, gaps, shapes)
    weights, nearness = _choose_weights(tuned, held_out, floors, survey.layout)
    log_likelihood = nearness * tuned.nearness + sum(
        weight * evidence(held_out.vectors[name], tuned.templates[name], floors[name])
        for name, weight in weights.items()
    )
    moves, motion = _usual_moves(sets.train, held_out)
    best = _choose_motion(tuned, held_out, log_likelihood, moves, motion)
    bandwidth = _choose_bandwidth(held_out, best)
    noise, inflation = _calibrate(held_out, best, tuned.size)

    final = tuned if sets.reference is sets.train else _Map(sets.train, gaps, shapes)
    arrays = {
        "cells": final.cells,
        "prior": best.temper * nearness * final.nearness,
        "moves": moves,
        "noise": noise,
        "settings": [final.size, bandwidth, inflation, *astuple(best.motion)],
    }
    for name, weight in weights.items():
        arrays[f"templates/{name}"] = final.templates[name]
        arrays[f"levels/{name}"] = [best.temper * weight, floors[name]]
    survey.keep(frequencies, {name: sets.metrics[name] for name in weights}, arrays)
    return survey


def _choose_shapes(
    reference: Walks, held_out: Walks, gap: float
) -> tuple[dict[str, tuple[float, float]], dict[str, float]]:
    """For each view, the kriging that predicts the held-out frames best, and a small misfit."""
    held_out = held_out[:: math.ceil(len(held_out) / _WEIGHT_STEPS)]
    kriging, shapes, floors = Kriging(reference.truth, held_out.truth), {}, {}
    for name, vectors in held_out.vectors.items():
        misfits = {}
        for length, noise in product(_LENGTHS, _NOISES):
            products = np.vecdot(kriging.expect(reference.vectors[name], gap * length, noise), vectors)
            alike = np.abs(products) ** 2 if np.iscomplexobj(products) else products
            misfits[gap * length, noise] = np.maximum(1 - alike, 1e-5)
        shapes[name] = min(misfits, key=lambda shape: np.log(misfits[shape]).mean())
        floors[name] = float(np.median(misfits[shapes[name]])) / 2
    return shapes, floors


def _choose_weights(
    tuned: _Map, held_out: Walks, floors: dict[str, float], layout: Layout
) -> tuple[dict[str, float], float]:
    """The views' weights and the prior's that make the cells at the truth likeliest, frame by frame.

    Streams of one shape and kind share their weights, and a view that adds nothing is left out.
    """
    held_out = held_out[:: math.ceil(len(held_out) / _WEIGHT_STEPS)]
    groups = defaultdict(list)
    for name in floors:
        view, _, stream = name.partition("/")
        alike = layout.streams.get(stream)
        groups[view, alike and (alike.kind, alike.shape)].append(name)
    features = np.zeros((len(groups) + 1, len(held_out), len(tuned.cells)), np.float32)
    features[-1] = tuned.nearness
    for row, names in zip(features, groups.values(), strict=False):
        for name in names:
            row += evidence(held_out.vectors[name], tuned.templates[name], floors[name])
    features -= features.mean(2, keepdims=True)
    squares = cdist(held_out.truth, tuned.cells, "sqeuclidean").astype(np.float32)
    least = squares.min(1, keepdims=True)
    closeness = -np.minimum((squares - least) / (2 * (tuned.size**2 + least)), 12)
    flat, scale = features.reshape(len(features), -1), 1 / (features.std((1, 2)) + 1e-6)

    def loss(scaled: FloatArray) -> tuple[float, FloatArray]:
        logits = ((scaled * scale).astype(np.float32) @ flat).reshape(closeness.shape)
        (anywhere, belief), (there, target) = _softmax(logits), _softmax(logits + closeness)
        ridge = 0.5 / len(held_out)  # a few steps can be placed without error by any weights that are large
        value = float(np.mean(anywhere - there)) + ridge * float(scaled @ scaled) / 2
        return value, flat @ (belief - target).ravel() * scale / len(held_out) + ridge * scaled

    start, options = np.full(len(features), 2 / len(features)), {"maxiter": 25, "ftol": 1e-4}
    scaled = minimize(loss, start, jac=True, bounds=[(0, None)] * len(start), options=options).x
    weights = {
        name: float(weight * unit)
        for names, weight, unit in zip(groups.values(), scaled, scale, strict=False)
        for name in names
        if weight >= 0.03 * scaled[:-1].max()
    }
    return weights, float(scaled[-1] * scale[-1])


def _softmax(logits: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The log of each row's sum of exponentials, and the shares."""
    top = logits.max(1, keepdims=True)
    weights = np.exp(np.maximum(logits - top, -40))
    total = weights.sum(1, keepdims=True)
    return top + np.log(total), weights / total


def _usual_moves(train: Walks, held_out: Walks) -> tuple[FloatArray, Motion]:
    """The labelled moves over a step of the held-out walks, but for the rare long ones, which are jumps."""
    found = []
    for walks in train, held_out:
        within = np.diff(walks.episode) == 0
        found.append((np.diff(walks.time)[within], np.diff(walks.truth, axis=0)[within]))
    (elapsed, moves), (own, _) = found
    if not len(moves):
        return np.zeros((1, train.truth.shape[1])), Motion(1.0, 1.0, 1.0)
    seconds = float(np.median(own if len(own) else elapsed))
    moves = moves * (seconds / np.maximum(elapsed, seconds / 2))[:, None]
    lengths = np.linalg.norm(moves, axis=1)
    usual = moves[lengths <= 1.5 * np.quantile(lengths, 0.9)]
    chosen = np.random.default_rng(0).permutation(usual)[:_MOST_MOVES]
    return chosen, Motion(seconds, 0.1, 1 - len(usual) / (len(moves) + 1))


def _choose_motion(
    tuned: _Map, held_out: Walks, log_likelihood: FloatArray, moves: FloatArray, motion: Motion
) -> _Trial:
    """Also the temper: the errors of neighbouring frames are alike, so their evidence adds only in part."""
    chains: dict[Motion, Chain] = {}

    def trial(motion: Motion, temper: float) -> _Trial:
        if motion not in chains:
            chains[motion] = Chain(tuned.cells, tuned.size, moves, motion)
        online, spreads, smoothed = [], [], []
        for run in held_out.runs():
            follower = Follower(tuned.cells, chains[motion])
            for step in run:
                follower.add(float(held_out.time[step]), temper * log_likelihood[step])
                online.append(follower.place(follower.beliefs[-1]))
                spreads.append(follower.spread(online[-1]))
            smoothed.append(follower.in_hindsight())
        tracks = np.array([online, np.vstack(smoothed)])
        error = float(np.linalg.norm(tracks - held_out.truth, axis=-1).mean())
        return _Trial(motion, temper, tracks[0], np.array(spreads), tracks[1], error)

    motions = dict.fromkeys([motion, replace(motion, free=1.0), replace(motion, free=1.0, jump=1.0)])
    best = min((trial(each, 1.0) for each in motions), key=lambda each: each.error)
    return min([best, *(trial(best.motion, temper) for temper in _TEMPERS)], key=lambda each: each.error)


def _choose_bandwidth(held_out: Walks, best: _Trial) -> float:
    errors = {}
    for bandwidth in np.multiply(_BANDWIDTHS, best.motion.seconds).tolist():
        track = [straightened(best.smoothed[run], held_out.time[run], bandwidth) for run in held_out.runs()]
        errors[bandwidth] = float(np.linalg.norm(np.vstack(track) - held_out.truth, axis=1).mean())
    return min(errors, key=errors.__getitem__)


def _calibrate(held_out: Walks, best: _Trial, size: float) -> tuple[FloatArray, float]:
    """The covariance that a sure belief still has, and the factor with which 95% of steps are inside.

    These steps chose the settings, and a period's errors are alike, so their quantile would be too low.
    It is raised to an upper confidence bound, from resampling the periods.
    """
    errors, runs, rng = best.online - held_out.truth, held_out.runs(), np.random.default_rng(0)
    noise = np.diag(np.quantile(np.square(errors), 0.68, axis=0) + (size / 4) ** 2)
    squares = np.vecdot(errors, np.linalg.solve(best.spreads + noise, errors[..., None])[..., 0])
    quantiles = [
        np.quantile(squares[np.concatenate([runs[run] for run in drawn])], _COVERAGE, method="higher")
        for drawn in rng.integers(len(runs), size=(200, len(runs)))
    ]
    reached = np.quantile(quantiles, _CONFIDENCE)
    return noise, max(float(reached / chi2.ppf(_COVERAGE, errors.shape[1])), 1e-3)
