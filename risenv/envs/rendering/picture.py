"""One frame of a tracking episode: the plan, a close-up, the error so far, the patterns and the CSI."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon
from matplotlib.ticker import NullLocator
from numpy.typing import NDArray

from risenv.arrays import FloatArray
from risenv.drawing.plan import draw_plan, first_hops
from risenv.drawing.style import BEAM, BLOCKED, CLEAR, ESTIMATE, FAINT, INK, MUTED, TRUTH, legend
from risenv.envs.rendering.canvas import WIDTH, Canvas
from risenv.envs.rendering.csi import CsiPanels
from risenv.envs.rendering.history import History
from risenv.envs.rendering.patterns import RANGE_DB, PatternPanels, PilotGains, known_pilots
from risenv.site import Area, Site

_STYLES: dict[str, dict[str, Any]] = {
    "line of sight": {"color": CLEAR, "lw": 1.3},
    "blocked": {"color": BLOCKED, "lw": 1.3, "ls": (0, (2, 3))},
    "truth": {"color": TRUTH, "lw": 1.2, "marker": "o", "ms": 7, "mec": "white", "markevery": [-1]},
    "estimate": {"color": ESTIMATE, "ls": "", "marker": "X", "ms": 10, "mec": "white"},
}
_REGION: dict[str, Any] = {"fc": (ESTIMATE, 0.16), "ec": ESTIMATE, "lw": 1}
_ERROR_RANGE = 1e-4, 1e2
_CELLS = 5
_CLOSE_STEPS = 10
_FAR = 1e6  # metres; an estimate is never clipped, but what is drawn of it must stay finite in pixels


class _Marks:
    """The moving parts that the plan and the close-up share."""

    def __init__(self, canvas: Canvas, ax: Axes, dot: float, cross: float) -> None:
        self._region = canvas.moving(ax.add_patch(Polygon(np.zeros((1, 2)), **_REGION)))
        self._lines = {
            "line of sight": canvas.line(ax, **_STYLES["line of sight"]),
            "blocked": canvas.line(ax, **_STYLES["blocked"]),
            "miss": canvas.line(ax, color=ESTIMATE, lw=0.8),
            "estimates": canvas.line(ax, color=ESTIMATE, ls="", marker="o", ms=dot, mew=0, alpha=0.6),
            "truth": canvas.line(ax, **_STYLES["truth"]),
            "estimate": canvas.line(ax, **dict[str, Any](_STYLES["estimate"], ms=cross, mew=cross / 10)),
        }

    def update(self, points: dict[str, FloatArray]) -> None:
        self._region.set(xy=points["region"], visible=len(points["region"]) > 1)
        for name, line in self._lines.items():
            line.set(data=points[name][:, :2].T, visible=len(points[name]) > 0)


class TrackPicture:
    """Draws a `History`. A frame depends on nothing else, so frames may be skipped."""

    def __init__(self, site: Site, title: str, has_region: bool = False) -> None:
        self.has_region, self._area = has_region, site.area
        self._hops = {name: first_hops(site, stream) for name, stream in site.streams.items()}
        has_patterns = bool(known_pilots(site))
        self._widest_cell = max(float(site.area.size[:2].max()) / 3, 1.0) / _CELLS
        self._canvas = canvas = Canvas()
        canvas.text(56, 26, title if len(title) <= 70 else f"{title[:69]}…", fontsize=11, fontweight="bold")
        self._status = canvas.moving(canvas.text(WIDTH - 20, 26, ha="right", fontsize=11))

        canvas.text(56, 58, "Where the pilots point" if has_patterns else "Site", fontweight="bold")
        plan = canvas.axes(56, 66, 440, 440)
        draw_plan(plan, site, square=True)
        plan.yaxis.labelpad = 0

        canvas.text(548, 58, "Close-up", fontweight="bold")
        self._cell = canvas.moving(canvas.text(818, 58, ha="right", color=MUTED, fontsize=8))
        self._close_up = canvas.axes(548, 66, 270, 270)
        self._close_up.set(xticks=[], yticks=[])
        self._gains = PilotGains(canvas, site, plan) if has_patterns else None
        self._window = canvas.line(plan, color=MUTED, lw=0.8)
        self._grid = canvas.line(self._close_up, color=FAINT, lw=0.6)
        # The close-up's cross is small, so that it leaves a small region in view.
        self._marks = _Marks(canvas, plan, dot=4, cross=10), _Marks(canvas, self._close_up, dot=6, cross=7)

        canvas.text(548, 366, "Euclidean error (m)", fontweight="bold")
        errors = canvas.axes(548, 374, 270, 132)
        errors.set(xlim=(0, site.duration), xlabel="time (s)", yscale="log", ylim=_ERROR_RANGE)
        errors.set_yticks([0.001, 0.01, 0.1, 1, 10], ["0.001", "0.01", "0.1", "1", "10"])
        errors.locator_params(axis="x", nbins=5)
        errors.yaxis.set_minor_locator(NullLocator())
        errors.grid(axis="y", color=FAINT, lw=0.6)
        self._errors = canvas.line(errors, color=ESTIMATE, lw=0.8, marker="o", ms=2.5, clip_on=False)

        self._tiles = PatternPanels(canvas, site, 848, 66, 284, 140) if has_patterns else None
        top = 240 if has_patterns else 62
        self._csi = CsiPanels(canvas, site, left=848, top=top, width=284, height=506 - top)
        entries: list[tuple[Artist, str]] = [
            (Line2D([0], [0], **dict[str, Any](style, markevery=None)), name)
            for name, style in _STYLES.items()
        ]
        entries += [(Patch(**_REGION), "95% region")] * has_region
        entries += [(Patch(fc=(BEAM, 0.7)), f"the pilots' gain (its top {RANGE_DB} dB)")] * has_patterns
        legend(canvas.figure, entries, loc="lower left", bbox_to_anchor=(0.04, 0), ncols=6, labelcolor=INK)

    def draw(self, history: History) -> NDArray[np.uint8]:
        time, position, estimate = history.steps()
        estimate = estimate.clip(-_FAR, _FAR)
        error = np.linalg.norm(estimate - position, axis=1)
        now = float(time[-1]) if len(time) else 0.0
        last = np.flatnonzero(np.isfinite(estimate).all(axis=1))[-1:]

        points = {
            "line of sight": self._rays(history, now, position, clear=True),
            "blocked": self._rays(history, now, position, clear=False),
            "miss": np.concatenate([position[last], estimate[last]]),
            "estimates": estimate,
            "truth": position,
            "estimate": estimate[last],
            "region": _region(estimate[last], history.covariance, self._area),
        }
        for marks in self._marks:
            marks.update(points)
        self._follow(position[-_CLOSE_STEPS:, :2], estimate[-_CLOSE_STEPS:, :2], points["region"])
        if self._gains:
            heights = np.concatenate([self._area.centre[2:], estimate[last, 2], position[-1:, 2]])
            height = heights[np.isfinite(heights)][-1].clip(self._area.low[2], self._area.high[2])
            self._gains.update(history.patterns, float(height))
        self._errors.set_data(time, error.clip(*_ERROR_RANGE))
        scored = "".join(f"error {metres:.3g} m    " for metres in error[last] if np.isfinite(metres))
        self._status.set_text(f"{scored}t = {now:.2f} s")
        self._csi.label(history.soundings, now)

        frame = self._canvas.frame()
        self._csi.paint(frame, history.soundings, now)
        if self._tiles:
            self._tiles.paint(frame, history.patterns)
        return frame

    def _rays(self, history: History, now: float, position: FloatArray, clear: bool) -> FloatArray:
        """Segments from the UE to the hardware that hears it now, parted by NaN; shape (points, 3)."""
        heard = [name for name, s in history.soundings.items() if s.time == now and s.los is clear]
        return np.array(
            [(hop, position[-1], [np.nan] * 3) for name in heard for hop in self._hops[name]]
        ).reshape(-1, 3)

    def _follow(self, position: FloatArray, estimate: FloatArray, region: FloatArray) -> None:
        """Frame the close-up on the recent track, or on its end if the whole is too long."""
        track = np.where(np.isfinite(position), position, estimate)
        misses = np.abs(estimate - position).max(axis=1)
        track, misses = track[np.isfinite(track).all(axis=1)], misses[np.isfinite(misses)]
        for line in (self._window, self._grid, self._cell):
            line.set_visible(len(track) > 0)
        if not len(track):
            self._close_up.set(xlim=(0, 1), ylim=(0, 1))
            return

        needed = 1.2 * np.ptp(track, axis=0).max() + 3 * (np.median(misses) if len(misses) else 0)
        needed = max(needed, 1.3 * np.ptp(region, axis=0).max())
        cell = _round_up(float(np.clip(needed / _CELLS, 0.05, self._widest_cell)))
        half = cell * _CELLS / 2
        middle = (track.min(axis=0) + track.max(axis=0)) / 2
        middle = middle.clip(track[-1] - 0.7 * half, track[-1] + 0.7 * half)
        (left, bottom), (right, top) = middle - half, middle + half
        self._close_up.set(xlim=(left, right), ylim=(bottom, top))
        self._window.set_data([left, right, right, left, left], [bottom, bottom, top, top, bottom])
        self._cell.set_text(f"{cell:g} m grid")

        xs, ys = cell * (np.ceil((middle - half) / cell)[:, None] + np.arange(_CELLS))
        rules = [(x, bottom, x, top, np.nan, np.nan) for x in xs]
        rules += [(left, y, right, y, np.nan, np.nan) for y in ys]
        self._grid.set_data(np.reshape(rules, (-1, 2)).T)


def _region(estimates: FloatArray, covariance: FloatArray | None, area: Area) -> FloatArray:
    """The outline (points, 2) of the 95% region seen from above, about the one estimate (1, 3) if any."""
    if covariance is None or not len(estimates):
        return np.zeros((1, 2))
    free = np.isin([0, 1], area.free_axes)
    variances, directions = np.linalg.eigh(covariance[:2, :2] * np.outer(free, free))
    radii = np.sqrt(area.chi_square_95 * variances.clip(0, _FAR**2))
    angles = np.linspace(0, 2 * np.pi, 97)
    return estimates[0, :2] + np.column_stack([np.cos(angles), np.sin(angles)]) * radii @ directions.T


def _round_up(length: float) -> float:
    """The next of 1, 2, 5, 10, 20, …, so that the close-up seldom changes its scale."""
    decade = 10.0 ** np.floor(np.log10(length))
    return float(next(step * decade for step in (1, 2, 5, 10) if step * decade >= length * (1 - 1e-9)))
