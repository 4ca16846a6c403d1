"""Distributions of error, and scores against a setting."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from risenv.drawing.style import FAINT, VERBATIM, legend, line_style, new_axes, plain_log_ticks
from risenv.errors import RisenvError, suggest
from risenv.evaluation.results.result import Result
from risenv.evaluation.results.statistics import interval
from risenv.evaluation.settings import flatten, spell
from risenv.evaluation.tasks import load_task, metrics
from risenv.plots.choosing import ResultsLike, error_label, error_name, finished, labels, on_one_site

_CDF_POINTS = 1000
_SMALLEST_ERROR = 1e-6  # metres; a log axis has no place for an exact answer


def cdf(
    results: ResultsLike, *, env: str | None = None, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """The distribution of each tracker's error on one environment, with steps weighted as in its score.

    Args:
        env: Needed if the results are on several.
        metric: `online_axial`, `online_euclidean`, `smoothed_axial` or `smoothed_euclidean`; by default
            the headline.
    """
    chosen = on_one_site(results, None, env)
    name = error_name(metric, chosen[0])
    ax = ax or new_axes()
    entries, lowest = [], np.inf
    for index, (result, label) in enumerate(zip(chosen, labels(chosen), strict=True)):
        weight = metrics.weights(result.steps)
        error = np.maximum(metrics.errors(result.steps, name)[weight > 0], _SMALLEST_ERROR)
        if not len(error):
            raise RisenvError(f"{result.env} has no truth, so there are no errors to plot.")
        order = np.argsort(error)
        error, share = error[order], np.cumsum(weight[weight > 0][order]) / weight.sum()
        kept = np.unique(np.linspace(0, len(error) - 1, _CDF_POINTS).astype(int))
        points = np.append(error[0], error[kept]), np.append(0, share[kept])
        entries.append((ax.step(*points, where="post", **line_style(index))[0], label))
        lowest = min(lowest, error[np.searchsorted(share, 0.005)])
    ax.set(xscale="log", ylim=(0, 1.005), xlabel=error_label(name), ylabel="share of samples")
    ax.set_xlim(left=lowest / 1.5)
    plain_log_ticks(ax.xaxis)
    return _finish(ax, chosen[0].env, entries)


def sweep(
    results: ResultsLike, key: str | None = None, *, metric: str = "score", ax: Axes | None = None
) -> Axes:
    """A metric against a swept setting: a line for each tracker, environment and other setting.

    Results that differ only in their training seed are averaged. The score has its 95% interval as a band.

    Args:
        key: A dotted key, such as `noise.snr_db`. Needed if several were swept.
        metric: `score`, or a metric of `Results.summary`, such as `median`.
    """
    chosen = finished(results)
    key = _swept_key(chosen, key)
    settings = [flatten(result.configuration) | result.domain.overrides for result in chosen]
    chosen = [result for result, setting in zip(chosen, settings, strict=True) if key in setting]
    values = [setting[key] for setting in settings if key in setting]
    quantity = _quantity(chosen, metric)
    numeric = all(type(value) in (int, float) for value in values)
    spelt = [spell({"": value})[0].removeprefix("=") for value in values]
    ticks = list(dict.fromkeys(spelt))

    lines: dict[str, dict[float, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result, name, value, text in zip(chosen, _line_names(chosen, key), values, spelt, strict=True):
        lines[name][value if numeric else ticks.index(text)].append(result)

    ax = ax or new_axes()
    entries, heights = [], []
    for index, (name, points) in enumerate(lines.items()):
        xs = sorted(points)
        middle, low, high = np.array([_point(points[x], metric) for x in xs]).T
        style = line_style(index)
        entries.append((ax.plot(xs, middle, marker="o", ms=4, **style)[0], name))
        ax.fill_between(xs, low, high, color=style["color"], alpha=0.15, lw=0)
        heights += middle.tolist()

    if not numeric:
        ax.set_xticks(range(len(ticks)), ticks, **VERBATIM)
    for axis, set_scale, numbers in ((ax.xaxis, ax.set_xscale, values), (ax.yaxis, ax.set_yscale, heights)):
        if (numeric or axis is ax.yaxis) and 0 < 30 * min(numbers) < max(numbers):
            set_scale("log")
            plain_log_ticks(axis)
    ax.set_xlabel(key, **VERBATIM)
    ax.set_ylabel(quantity, **VERBATIM)
    bases = {result.domain.name for result in chosen}
    return _finish(ax, bases.pop() if len(bases) == 1 else "", entries)


def _varying(results: Sequence[Result]) -> list[str]:
    """The overridden keys that are not the same in all results."""
    keys = dict.fromkeys(key for result in results for key in result.domain.overrides)
    return [key for key in keys if len({json.dumps(r.domain.overrides.get(key)) for r in results}) > 1]


def _swept_key(results: Sequence[Result], key: str | None) -> str:
    swept = _varying(results)
    if key is None and len(swept) != 1:
        raise RisenvError(f"Name the key to plot: {', '.join(swept)}." if swept else "Nothing was swept.")
    known = {name: None for r in results for name in (*r.domain.overrides, *flatten(r.configuration))}
    if key is not None and key not in known:
        raise RisenvError(f"These results have no setting {key!r}. {suggest(key, swept or known)}")
    return key or swept[0]


def _quantity(results: Sequence[Result], metric: str) -> str:
    """The label of the vertical axis."""
    first = results[0]
    if len({(result.task, result.headline) for result in results}) > 1 and metric not in metrics.ERRORS:
        raise RisenvError("These results have different headlines. Choose a metric such as smoothed_axial.")
    if metric != "score" and not all(metric in result.metrics for result in results):
        raise RisenvError(f"There is no metric {metric!r}. {suggest(metric, ['score', *first.metrics])}")
    name = first.headline if metric == "score" else metric
    if name in metrics.ERRORS:
        return f"mean {error_label(name)}"
    return f"{name.replace('_', ' ')} ({load_task(first.task).unit})" if metric == "score" else metric


def _line_names(results: Sequence[Result], key: str) -> list[str]:
    """The tracker, and whatever else differs between results at the same value of `key`."""
    others = [other for other in _varying(results) if other != key]
    several = len({result.domain.name for result in results}) > 1
    return [
        ", ".join(
            [
                result.tracker,
                *[result.domain.name] * several,
                *spell({k: value for k, value in result.domain.overrides.items() if k in others}),
            ]
        )
        for result in results
    ]


def _point(results: Sequence[Result], metric: str) -> tuple[float, float, float]:
    """The mean over training seeds, on the most episodes that were run, and its interval if it has one."""
    if len({result.domain.fingerprint for result in results}) > 1:
        first = results[0]
        raise RisenvError(f"{first.tracker} has results on different configurations of {first.env}.")
    most = max(result.episodes for result in results)
    results = [result for result in results if result.episodes == most]
    if metric != "score":
        return float(np.mean([result.metrics[metric] for result in results])), np.nan, np.nan
    limits = (
        results[0].interval if len(results) == 1 else interval(np.mean([r.scores for r in results], axis=0))
    )
    return float(np.mean([result.score for result in results])), *limits


def _finish(ax: Axes, title: str, entries: list[Any]) -> Axes:
    ax.grid(color=FAINT, lw=0.6)
    ax.set_title(title, fontsize=10, **VERBATIM)
    legend(ax, entries)
    return ax
