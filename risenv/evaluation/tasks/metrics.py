"""Tracking errors, weighted as in eq. (9) of Hu et al. (2024)."""

import numpy as np

from risenv.arrays import BoolArray, FloatArray
from risenv.errors import RisenvError
from risenv.evaluation.tasks import Steps

ERRORS = ("online_axial", "online_euclidean", "smoothed_axial", "smoothed_euclidean")


def errors(steps: Steps, name: str) -> FloatArray:
    """One of `ERRORS` at each step in metres, shape (steps,); NaN where the truth has a gap."""
    track, _, kind = name.partition("_")
    offsets = steps[track] - steps["truth"]
    # Products, because NumPy is slow to reduce a short last axis.
    return np.abs(offsets) @ np.ones(3) / 3 if kind == "axial" else np.sqrt(offsets**2 @ np.ones(3))


def weights(steps: Steps) -> FloatArray:
    """A step weighs as many as the bands that it sounds, and a scored episode's steps add up to 1."""
    raw = np.where(np.isnan(steps["truth"] @ np.ones(3)), 0.0, steps["weight"].astype(np.float64))
    totals = np.bincount(steps["episode"], raw)[steps["episode"]]
    return np.divide(raw, totals, out=np.zeros_like(raw), where=totals > 0)


def episode_scores(steps: Steps, headline: str) -> FloatArray:
    """Each episode's weighted mean error, shape (episodes,); NaN for one with no truth at all."""
    weight = weights(steps)
    means = np.bincount(steps["episode"], weight * np.nan_to_num(errors(steps, headline)))
    return np.where(np.bincount(steps["episode"], weight) > 0, means, np.nan)


def mean_places(steps: Steps) -> FloatArray:
    """Each episode's mean true position, shape (episodes, 3); NaN for one with no truth at all."""
    known = ~np.isnan(steps["truth"] @ np.ones(3))
    sums = [np.bincount(steps["episode"], np.where(known, axis, 0)) for axis in steps["truth"].T]
    counts = np.bincount(steps["episode"], known)
    return np.transpose(sums / np.where(counts > 0, counts, np.nan))


def is_unbroken(steps: Steps) -> bool:
    """Whether the UE usually moves no further between two episodes than in a few steps within one."""
    known = ~np.isnan(steps["truth"] @ np.ones(3))
    moves = np.linalg.norm(np.diff(steps["truth"][known], axis=0), axis=1)
    between = np.diff(steps["episode"][known]) > 0
    if between.all() or not between.any():
        return False
    return bool(np.median(moves[between]) <= 5 * np.median(moves[~between]))


def line_of_sight(steps: Steps) -> FloatArray:
    """1 where some sounded stream has line of sight, 0 where none has, NaN where that is unknown."""
    best = np.maximum.reduce(list(steps["los"].T))
    return np.where(best < 0, np.nan, best)


def _mean(values: FloatArray | BoolArray, weight: FloatArray, where: BoolArray) -> float:
    weight = weight * where
    return float(np.where(weight > 0, values, 0) @ weight / total) if (total := weight.sum()) else np.nan


def _distribution(error: FloatArray, weight: FloatArray) -> dict[str, float]:
    """The quantiles are errors that occurred: the least that reach the share."""
    error, weight = error[weight > 0], weight[weight > 0] / (weight.sum() or 1)
    if not len(error):
        error, weight = np.array([np.nan]), np.array([np.nan])
    order, mean = np.argsort(error), float(error @ weight)
    median, p90 = error[order[np.searchsorted(np.cumsum(weight[order]), [0.5, 0.9])]]
    return {
        "mean": mean,
        "rmse": float(error**2 @ weight) ** 0.5,
        "std": float((error - mean) ** 2 @ weight) ** 0.5,
        "median": float(median),
        "p90": float(p90),
        "over_1m": float((error > 1) @ weight),
    }


def summarise(steps: Steps, headline: str) -> dict[str, float]:
    """Every metric. Those with no prefix, such as `median`, are of the headline error."""
    if not all(np.isfinite(steps[track]).all() for track in ("online", "smoothed")):
        raise RisenvError("some estimates are not finite.")
    weight, error = weights(steps), errors(steps, headline)
    by_error = {name: _distribution(errors(steps, name), weight) for name in ERRORS}
    found = {key: value for key, value in by_error[headline].items() if key != "mean"}
    found["online"] = by_error[headline.replace("smoothed", "online")]["mean"]
    for name, figures in by_error.items():
        found |= {name if key == "mean" else f"{name}_{key}": value for key, value in figures.items()}
    los = line_of_sight(steps)
    known = ~np.isnan(los)
    ever_clear = (np.bincount(steps["episode"], los == 1) > 0)[steps["episode"]]
    return found | {
        "los_share": _mean(los == 1, weight, known),
        "los_error": _mean(error, weight, los == 1),
        "nlos_error": _mean(error, weight, los == 0),
        "los_episode_share": _mean(ever_clear, weight, known),
        "los_episode_error": _mean(error, weight, known & ever_clear),
        "nlos_episode_error": _mean(error, weight, known & ~ever_clear),
        "unscored_steps": int(np.count_nonzero(weight == 0)),
    }


def samples(steps: Steps, streams: list[str], headline: str) -> Steps:
    """The columns of `Results.samples`."""
    columns: Steps = {"time": steps["time"], "weight": weights(steps)}
    for prefix, track in (("", "truth"), ("online_", "online"), ("smoothed_", "smoothed")):
        columns |= {f"{prefix}{axis}": steps[track][:, index] for index, axis in enumerate("xyz")}
    columns |= {name: errors(steps, name) for name in ERRORS}
    columns |= {"error": columns[headline], "los": line_of_sight(steps)}
    by_stream = np.where(steps["los"] < 0, np.nan, steps["los"])
    return columns | {f"los_{name}": by_stream[:, index] for index, name in enumerate(streams)}
