"""Distributions of error, and scores against a setting."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from risenv.drawing.style import FAINT, VERBATIM, legend, line_style, new_axes, plain_log_ticks
from risenv.errors import RisenvError, suggest
from risenv.evaluation.results.ranking import Row
from risenv.evaluation.results.sweeps import Point, Sweep, with_seeds
from risenv.evaluation.tasks import metrics
from risenv.plots.choosing import ResultsLike, chosen_results, error_name, pooled_errors, rows_on_one_site
from risenv.plots.labels import error_label, metric_label

_MOST_TICKS = 14
_CDF_POINTS = 1000
_SMALLEST_ERROR = 1e-6  # metres; a log axis has no place for an exact answer


def cdf(
    results: ResultsLike, *, env: str | None = None, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """The distribution of each tracker's error on one environment, with steps weighted as in its score.

    Training seeds that make one row of a table are pooled.

    Args:
        env: Needed if the results are on several.
        metric: `online_axial`, `online_euclidean`, `smoothed_axial` or `smoothed_euclidean`; by default
            the headline.
    """
    return draw_cdf(rows_on_one_site(results, None, env), metric, ax)


def draw_cdf(rows: Sequence[Row], metric: str | None = None, ax: Axes | None = None) -> Axes:
    name = error_name(metric, rows[0].first)
    ax = ax or new_axes()
    entries, lowest = [], np.inf
    for index, row in enumerate(rows):
        error, weight, _ = pooled_errors(row, name)
        error, label = np.maximum(error, _SMALLEST_ERROR), with_seeds(row.name, [row])
        order = np.argsort(error)
        error, share = error[order], np.cumsum(weight[order]) / weight.sum()
        kept = np.unique(np.linspace(0, len(error) - 1, _CDF_POINTS).astype(int))
        points = np.append(error[0], error[kept]), np.append(0, share[kept])
        entries.append((ax.step(*points, where="post", **line_style(index))[0], label))
        lowest = min(lowest, error[np.searchsorted(share, 0.005)])
    ax.set(xscale="log", ylim=(0, 1.005), xlabel=error_label(name), ylabel="share of samples")
    ax.set_xlim(left=lowest / 1.5)
    plain_log_ticks(ax.xaxis)
    return _finish(ax, rows[0].first.env, entries)


def sweep(
    results: ResultsLike, key: str | None = None, *, metric: str = "score", ax: Axes | None = None
) -> Axes:
    """A metric against a swept setting: a line for each tracker, environment and other setting.

    A point is a row of the tables: the mean over training seeds, and a gap if one of them has no score.
    The score has its 95% interval as a band.

    Args:
        key: A dotted key, such as `noise.snr_db`. Needed if several were swept.
        metric: `score`, or a metric of `Results.summary`, such as `median`.
    """
    return draw_sweep(Sweep.of(chosen_results(results), key), metric, ax)


def draw_sweep(swept: Sweep, metric: str = "score", ax: Axes | None = None) -> Axes:
    quantity = _quantity(swept, metric)
    xs = np.array(swept.values) / swept.unit[1] if swept.numeric else np.arange(len(swept.values))
    ax = ax or new_axes()
    entries: list[Any] = []
    heights = []
    for name, points in swept.lines.items():
        run = [index for index, point in enumerate(points) if point]
        middle, low, high = np.array([_height(point, metric) for point in points if point]).T
        if np.isfinite(middle).any():
            style = line_style(len(entries))
            entries.append((ax.plot(xs[run], middle, marker="o", ms=4, **style)[0], swept.title(name)))
            ax.fill_between(xs[run], low, high, color=style["color"], alpha=0.15, lw=0)
            ax.vlines(xs[run], low, high, color=style["color"], alpha=0.4, lw=1)  # a lone point has no band
            heights += middle[np.isfinite(middle)].tolist()
    if not entries:
        raise RisenvError(f"No result has a {metric} to plot.")

    for axis, set_scale, numbers in ((ax.xaxis, ax.set_xscale, xs), (ax.yaxis, ax.set_yscale, heights)):
        if 0 < 30 * min(numbers) < max(numbers):
            set_scale("log")
            plain_log_ticks(axis)
    places = np.log(xs) if ax.get_xscale() == "log" else xs
    if not swept.numeric or (np.diff(places) * _MOST_TICKS >= np.ptp(places)).all():
        ax.set_xticks(xs, swept.ticks, **VERBATIM)
        ax.set_xticks([], minor=True)
    ax.set_xlabel(swept.label, **VERBATIM)
    ax.set_ylabel(quantity, **VERBATIM)
    bases = {point.row.first.domain.name for point in swept.points}
    return _finish(ax, " ".join([*bases, *swept.shared]) if len(bases) == 1 else "", entries)


def _quantity(swept: Sweep, metric: str) -> str:
    """The label of the vertical axis."""
    results = [result for point in swept.points for result in point.row.results]
    if len({(result.task, result.headline) for result in results}) > 1 and metric not in metrics.ERRORS:
        raise RisenvError("These results have different headlines. Choose a metric such as smoothed_axial.")
    for result in results:
        if metric != "score" and result.status == "complete" and metric not in result.metrics:
            raise RisenvError(f"There is no metric {metric!r}. {suggest(metric, ['score', *result.metrics])}")
    return metric_label(metric, swept.points[0].table)


def _height(point: Point, metric: str) -> tuple[float, float, float]:
    """With the limits of its interval, which only the score has."""
    row = point.row
    return (row.score, *row.interval) if metric == "score" else (row.metric(metric), np.nan, np.nan)


def _finish(ax: Axes, title: str, entries: list[Any]) -> Axes:
    ax.grid(color=FAINT, lw=0.6)
    ax.set_title(title, fontsize=10, **VERBATIM)
    legend(ax, entries)
    return ax
