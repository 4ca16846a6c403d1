"""Errors and tracks over the area."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import LogNorm

from risenv.arrays import FloatArray
from risenv.drawing.plan import draw_plan
from risenv.drawing.style import FAINT, TRUTH, VERBATIM, legend, line_style, new_axes, plain_log_ticks, tidy
from risenv.errors import RisenvError
from risenv.evaluation.grid import FLAT, cell_edges
from risenv.evaluation.results.sweeps import with_seeds
from risenv.evaluation.tasks import metrics
from risenv.plots.choosing import (
    ResultsLike,
    error_name,
    labels,
    on_one_site,
    pooled_errors,
    rows_on_one_site,
)
from risenv.plots.labels import error_label
from risenv.site import Area, Site

ERROR_COLOURS = "viridis_r"
_EPISODES_PER_CELL = 6
_MOST_CELLS = 40


def error_map(
    results: ResultsLike,
    *,
    tracker: str | None = None,
    env: str | None = None,
    metric: str | None = None,
    site: Site | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One tracker's mean error by where the UE was, from above. Cells that no UE visited are blank.

    Args:
        tracker: Needed if there are several. Training seeds that make one row of a table are pooled.
        env: Needed if the results are on several.
        metric: As in `cdf`.
        site: Adds the receivers and surfaces.
    """
    row, *others = rows = rows_on_one_site(results, tracker, env)
    if others:
        raise RisenvError(f"Choose one tracker with tracker=: {', '.join(repr(row.name) for row in rows)}.")
    first, name = row.first, error_name(metric, row.first)
    error, weight, truth = pooled_errors(row, name)

    area = Area(*np.array(first.area))
    # Long tracks cross many cells, so they fill a finer grid than their number suggests.
    visits = max(first.episodes, len(error) / len(row.results) / 10)
    across = int(np.clip((visits / _EPISODES_PER_CELL) ** 0.5, 4, _MOST_CELLS))
    edges = cell_edges(area, max(float(area.size[:2].max()), FLAT) / across)
    x, y = (np.clip(truth[:, axis], edges[axis][0], edges[axis][-1]) for axis in (0, 1))
    total, summed = (np.histogram2d(x, y, edges, weights=weight * w)[0] for w in (1, error))
    mean = np.divide(summed, total, out=np.full_like(total, np.nan), where=total > 0)

    ax = ax or new_axes(5.6, 4.6)
    mesh = ax.pcolormesh(*edges, mean.T, cmap=ERROR_COLOURS, norm=error_scale(mean))
    ax.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")
    if site is not None:
        draw_plan(ax, site)
    ax.set_title(f"{with_seeds(row.name, [row])} on {first.env}", fontsize=10, **VERBATIM)
    error_bar(mesh, ax, f"mean {error_label(name)}")
    return ax


def track(
    results: ResultsLike,
    episode: int = 0,
    *,
    tracker: str | None = None,
    env: str | None = None,
    metric: str | None = None,
    site: Site | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One test episode from above: the truth from its ringed start, and each tracker's estimates.

    Args:
        episode: Its index in the test split.
        tracker: By default all.
        env: Needed if the results are on several.
        metric: As in `cdf`. It chooses the online or the smoothed track, and the error in the legend.
        site: Shows the whole site with its hardware, in place of a close-up.
    """
    chosen = on_one_site(results, tracker, env)
    most, name = max(result.episodes for result in chosen), error_name(metric, chosen[0])
    if not isinstance(episode, int | np.integer) or not 0 <= episode < most:
        raise RisenvError(f"episode must be a whole number from 0 to {most - 1}, not {episode!r}.")
    chosen = [result for result in chosen if episode < result.episodes]

    ax = ax or new_axes(5.6, 4.6)
    entries: list[tuple[Artist, str]] = []
    for index, (result, label) in enumerate(zip(chosen, labels(chosen), strict=True)):
        rows = slice(*np.searchsorted(result.steps["episode"], [episode, episode + 1]))
        steps = {key: column[rows] for key, column in result.steps.items()}
        if not entries:
            x, y, _ = steps["truth"].T
            entries.append((ax.plot(x, y, ".-", color=TRUTH, lw=1.8, ms=5)[0], "truth"))
            ax.plot(x[:1], y[:1], "o", color=TRUTH, mfc="none", ms=10)
        x, y, _ = steps[name.partition("_")[0]].T
        line = ax.plot(x, y, marker="o", ms=4, lw=0.8, alpha=0.85, **line_style(index))[0]
        score = metrics.episode_scores(steps, name)[episode]
        entries.append((line, label if np.isnan(score) else f"{label}: {score:.3g} m"))
    if site is None:
        ax.set(xlabel="x (m)", ylabel="y (m)")
        ax.set_aspect("equal", adjustable="datalim")
        ax.ticklabel_format(useOffset=False)
        ax.grid(color=FAINT, lw=0.6)
    else:
        draw_plan(ax, site)
    ax.set_title(f"{chosen[0].env}, test/{episode}: {error_label(name)[:-4]}", fontsize=10, **VERBATIM)
    legend(ax, entries)
    return ax


def error_scale(errors: FloatArray) -> LogNorm:
    """A log colour scale over the finite `errors`, from one to five decades long."""
    known = errors[np.isfinite(errors) & (errors > 0)]
    high = known.max() if len(known) else 1.0
    return LogNorm(np.clip(known.min(initial=high), high / 1e5, high / 10), high, clip=True)


def error_bar(colours: ScalarMappable, ax: Axes, label: str) -> Colorbar:
    """A colour bar beside `ax`, and as high."""
    bar = ax.figure.colorbar(colours, cax=ax.inset_axes((1.03, 0, 0.035, 1)), label=label)
    tidy(bar.ax)
    plain_log_ticks(bar.ax.yaxis)
    return bar
