"""The look that plots and rendered frames share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import FuncFormatter

INK = "#1f2933"
MUTED = "#66727f"
FAINT = "#d5dbe1"
FLOOR = "#eef2f6"
SURFACE = "#6b46c1"
TRUTH = INK
ESTIMATE = "#e66100"
CLEAR = "#0f9d76"
BLOCKED = "#c2255c"
BEAM = "#2f7fe8"
GLOW = LinearSegmentedColormap.from_list(
    "glow", [(0, (BEAM, 0)), (0.5, (BEAM, 0.15)), (0.8, (BEAM, 0.4)), (1, (BEAM, 0.85))]
)
"""For a gain over the area. It is clear at its low end, and leaves the marks on it easy to see."""

VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties for users' names, in which a `$` or an `_` means nothing."""

_COLOURS = (
    "#0072b2", "#e66100", "#009e73", "#cc79a7", "#6b46c1", "#b8860b", "#56b4e9", "#8c2d04", "#66727f",
)  # fmt: skip
_DASHES = ("-", "--", ":", "-.")


def line_style(index: int) -> dict[str, Any]:
    """A colour and dash for the `index`-th series; the first 36 all differ."""
    lap, colour = divmod(index, len(_COLOURS))
    return {"color": _COLOURS[colour], "linestyle": _DASHES[lap % len(_DASHES)]}


def new_axes(width: float = 6.4, height: float = 4.2) -> Axes:
    """Axes on a figure of this size in inches. pyplot does not know it, so it needs no closing."""
    ax = Figure((width, height), layout="constrained").add_subplot()
    tidy(ax)
    return ax


def tidy(ax: Axes, size: float = 9) -> None:
    """Quiet the frame and ticks of axes that are ours to style."""
    ax.set_facecolor("white")
    ax.spines[:].set_color(FAINT)
    ax.tick_params(which="both", color=FAINT, labelcolor=MUTED, labelsize=size)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(color=MUTED, fontsize=size)


def plain_log_ticks(axis: Axis) -> None:
    """Label a log axis 0.01, 0.1, 1, and also 2 and 5 times those where it is short."""

    def between_decades(value: float, _: int | None) -> str:
        decades = np.ptp(np.log10(axis.get_view_interval()))
        return f"{value:g}" if decades < 0.6 or (decades < 2.2 and f"{value:e}"[0] in "25") else ""

    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(FuncFormatter(between_decades))


def legend(owner: Axes | Figure, entries: Sequence[tuple[Artist, str]], **options: Any) -> Legend:
    """A legend of verbatim labels. Matplotlib's own drops those that start with an underscore."""
    options = {"frameon": False, "fontsize": 9} | options
    box = owner.legend([handle for handle, _ in entries], ["label"] * len(entries), **options)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=label, **VERBATIM)
    return box
