"""A coverage map: a tracker's error beside the bound."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from risenv.arrays import FloatArray
from risenv.drawing.plan import draw_plan
from risenv.drawing.style import BLOCKED, MUTED, VERBATIM, legend, tidy
from risenv.errors import RisenvError
from risenv.plots.labels import error_label
from risenv.plots.maps import ERROR_COLOURS, error_bar, error_scale

if TYPE_CHECKING:
    from risenv.evaluation.coverage import Coverage


def coverage_map(
    coverage: "Coverage",
    *,
    limits: tuple[float, float] | None = None,
    ax: Axes | Sequence[Axes] | None = None,
) -> list[Axes]:
    """The mean error at each place, beside the bound.

    A cross marks a place that no path reaches, and a dot one where line of sight is missing or not enough.

    Args:
        limits: The ends of the error's colour scale in metres, so that several maps can share it.
        ax: Two axes, or one for the error alone.
    """
    if limits is not None and not 0 < limits[0] < limits[1] < np.inf:
        raise RisenvError(f"limits must be two rising, positive numbers of metres, not {limits!r}.")
    axes = _new_pair(coverage) if ax is None else [ax] if isinstance(ax, Axes) else list(ax)
    if len(axes) not in (1, 2):
        raise RisenvError(f"ax is one axes for the error, or two for it and the bound, not {len(axes)}.")

    scale = LogNorm(*limits, clip=True) if limits else error_scale(coverage.error)
    title = f"{coverage.tracker}: {coverage.share:.1%} under {coverage.threshold:g} m"
    colours = _draw(axes[0], coverage, coverage.error, scale, title)
    bar = error_bar(colours, axes[0], f"mean {error_label(coverage.metric)}")
    if 0 < scale(coverage.threshold) < 1:
        bar.ax.axhline(coverage.threshold, color=BLOCKED, lw=2)

    # The bound is often decades under the error, so a shared scale would flatten both.
    for panel in axes[1:]:
        title = "Cramér–Rao bound for one line-of-sight frame"
        colours = _draw(panel, coverage, coverage.bound, error_scale(coverage.bound), title)
        if np.isfinite(coverage.bound).any():
            error_bar(colours, panel, "bound (m)")
    return axes


def _new_pair(coverage: "Coverage") -> list[Axes]:
    figure = Figure((12, 5), layout="compressed")
    heights = np.unique(coverage.places.points[:, 2].round(2))
    figure.suptitle(coverage.env + (f", {heights[0]:g} m high" if len(heights) == 1 else ""), **VERBATIM)
    axes = [figure.add_subplot(1, 2, place) for place in (1, 2)]
    for ax in axes:
        tidy(ax)
    return axes


def _draw(ax: Axes, coverage: "Coverage", values: FloatArray, scale: LogNorm, title: str) -> ScalarMappable:
    places = coverage.places
    x, y, _ = places.points.T
    shown = np.where(np.isinf(values), np.nan, np.clip(values, scale.vmin or 0, scale.vmax or np.inf))
    shading: dict[str, Any] = {"cmap": ERROR_COLOURS, "norm": scale}
    size = float(np.clip(140 / len(x) ** 0.5, 1, 7))  # points
    draw_plan(ax, coverage.site)
    if places.edges is None:
        colours: ScalarMappable = ax.scatter(x, y, s=size**2, c=shown, lw=0, **shading)
    else:
        across, up = places.edges
        cells = np.full((len(up) - 1, len(across) - 1), np.nan)
        cells[np.searchsorted(up, y) - 1, np.searchsorted(across, x) - 1] = shown
        colours = ax.pcolormesh(across, up, cells, rasterized=True, **shading)
    marks = (~places.reached, "x", BLOCKED, "no path"), (np.isinf(values), ".", MUTED, "no bound")
    entries = [
        (ax.plot(x[where], y[where], marker, color=colour, ms=0.7 * size, mew=1)[0], label)
        for where, marker, colour, label in marks
        if where.any()
    ]
    if entries:
        legend(ax, entries, loc="lower left", ncols=2, borderaxespad=0.1, handletextpad=0)
    ax.set_title(title, fontsize=10, **VERBATIM)
    return colours
