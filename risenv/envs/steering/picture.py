"""One frame of a steering episode: the beam's footprint and the user, the weights, and the rate so far."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from risenv.arrays import ComplexArray, FloatArray
from risenv.drawing.plan import draw_plan
from risenv.drawing.style import BLOCKED, CLEAR, ESTIMATE, FAINT, FLOOR, INK, MUTED, TRUTH, legend
from risenv.envs.rendering.canvas import WIDTH, Canvas
from risenv.envs.rendering.history import RECENT_STEPS, History
from risenv.episodes.steering import Moment, SteeringSource
from risenv.measurement.beams.beamformer import onward_gains

_PIXELS = 160  # along the footprint's longer side
_SAMPLES_PER_BEAM, _MOST_SAMPLES = 12, 1024
_RANGE_DB = 25
_MOST_REFLECTORS = 50
_STYLES: dict[str, dict[str, Any]] = {
    "user": {"color": TRUTH, "lw": 1.2, "marker": "o", "ms": 7, "mec": "white"},
    "line of sight": {"color": CLEAR, "lw": 1.3},
    "blocked": {"color": BLOCKED, "lw": 1.3, "ls": (0, (2, 3))},
    "reflector": {"color": MUTED, "ls": "", "marker": "D", "ms": 5},
    "this beam": {"color": ESTIMATE, "lw": 1.3},
    "a beam aimed at the user": {"color": MUTED, "lw": 0.9},
}


class Footprint:
    """A beam's far-field gain over the area, at the carrier and half the area's height.

    Attributes:
        extent: Left, right, bottom and top, in metres.
    """

    def __init__(self, source: SteeringSource) -> None:
        link, area, controls = source.link, source.site.area, source.site.controls
        self._grid, self._strips_apart = link.aperture.grid, link.kind == "dma"
        self._onward = onward_gains(source.channel)[:, link.band.subcarriers // 2]
        size = np.maximum(area.size[:2], max(area.size[:2].max(), 1.0) / 50)
        low, high = area.centre[:2] - size / 2, area.centre[:2] + size / 2
        self.extent = low[0], high[0], low[1], high[1]
        xs, ys = map(np.linspace, low, high, np.ceil(_PIXELS * size / size.max()).astype(int))
        ground = np.stack(np.broadcast_arrays(xs, ys[:, None], area.centre[2]), axis=-1)

        # The gain is a product of matrices on a grid of direction cosines, which each pixel looks up.
        offsets = controls.axes @ (link.aperture.elements - link.aperture.centre).T / link.band.wavelength
        lines = [offsets[0, : self._grid[1]], offsets[-1, :: self._grid[1]]]
        self._steering, self._lookup = [], []
        for cosines, width, line in zip(controls.toward(ground).T, controls.widths, lines, strict=False):
            count = min(int(np.ptp(cosines) / width * _SAMPLES_PER_BEAM) + 2, _MOST_SAMPLES)
            samples = np.linspace(cosines.min(), cosines.max(), count)
            self._steering.append(np.exp(2j * np.pi * line[:, None] * samples))
            self._lookup.append(np.rint(np.interp(cosines.T, samples, np.arange(count))).astype(int))

    def decibels(self, weights: ComplexArray) -> FloatArray:
        """Relative to all elements in phase at these amplitudes, shape (rows along y, columns along x)."""
        taper = (weights * self._onward).reshape(self._grid)
        rows = taper @ self._steering[0]
        if self._strips_apart:
            gain, most = (np.abs(rows) ** 2).sum(axis=0), (np.abs(taper).sum(axis=1) ** 2).sum()
        else:
            gain, most = np.abs(rows.T @ self._steering[1]) ** 2, np.abs(taper).sum() ** 2
        return 10 * np.log10(np.maximum(gain / (most or 1), 1e-9))[tuple(self._lookup)]


class BeamPicture:
    """Draws a `History` whose last three columns are the rate, the aimed rate and the line of sight."""

    def __init__(self, source: SteeringSource) -> None:
        site, is_dma = source.site, source.link.kind == "dma"
        self._source, self._footprint = source, Footprint(source)
        self._canvas = canvas = Canvas()
        canvas.text(56, 26, source.name[:70], fontsize=11, fontweight="bold")
        self._status = canvas.moving(canvas.text(WIDTH - 20, 26, ha="right", fontsize=11))

        canvas.text(56, 58, f"The beam's gain over the area, down to −{_RANGE_DB} dB", fontweight="bold")
        plan = canvas.axes(56, 66, 600, 440)
        glow = LinearSegmentedColormap.from_list("glow", [FLOOR, "#fbd9b5", ESTIMATE])
        self._gain = canvas.moving(
            plan.imshow([[0]], glow, vmin=-_RANGE_DB, vmax=0, origin="lower", extent=self._footprint.extent)
        )
        self._gain.set_interpolation("bilinear")
        draw_plan(plan, site)
        names = "reflector", "line of sight", "blocked", "user"
        self._marks = {name: canvas.line(plan, **_STYLES[name]) for name in names}
        self._marks["user"].set_markevery([-1])

        canvas.text(720, 58, f"The elements' {'amplitudes' if is_dma else 'phases'}", fontweight="bold")
        elements = canvas.axes(720, 66, 412, 220)
        elements.set(xticks=[], yticks=[], anchor="NW")
        colours, limits = ("Purples", (0, 1)) if is_dma else ("twilight", (-np.pi, np.pi))
        blank = np.zeros(source.link.aperture.grid)
        self._shown = np.abs if is_dma else np.angle
        self._weights = canvas.moving(
            elements.imshow(blank, colours, clim=limits, origin="lower", aspect=2.5 if is_dma else 1)
        )

        canvas.text(720, 322, "Rate (bit/s/Hz)", fontweight="bold")
        rates = canvas.axes(720, 330, 412, 176)
        top = self._highest_rate()
        rates.set(xlim=(0, site.duration), xlabel="time (s)", ylim=(0, top))
        rates.grid(axis="y", color=FAINT, lw=0.6)
        self._aimed = canvas.line(rates, **_STYLES["a beam aimed at the user"])
        self._rate = canvas.line(rates, **_STYLES["this beam"])
        entries = [(Line2D([], [], **style), name) for name, style in _STYLES.items()]
        legend(canvas.figure, entries, loc="lower left", bbox_to_anchor=(0.04, 0), ncols=6, labelcolor=INK)

    def _highest_rate(self) -> float:
        """A little over that of all elements in phase, for a user as near as the area allows."""
        site, link = self._source.site, self._source.link
        stream, centre = site.streams[link.route.stream], site.controls.centre
        nearest = max(float(np.linalg.norm(centre.clip(site.area.low, site.area.high) - centre)), 1.0)
        elements, closer = len(link.aperture.elements), np.linalg.norm(site.area.centre - centre) / nearest
        gain = elements / 2 if link.kind == "dma" else elements**2 * stream.shape[1]
        return float(np.log2(1 + gain * closer**2 / np.min(stream.noise_variance))) + 1

    def draw(self, history: History, weights: ComplexArray, now: Moment) -> NDArray[np.uint8]:
        time, position, outcome = history.steps()
        self._gain.set_data(self._footprint.decibels(weights))
        self._weights.set_data(self._shown(weights).reshape(self._source.link.aperture.grid))
        self._marks["user"].set_data(position[-RECENT_STEPS:, :2].T)
        if self._source.propagation.spherical:
            self._marks["reflector"].set_data(now.paths["origin"][1 : 1 + _MOST_REFLECTORS, :2].T)
        ray = np.array([self._source.site.controls.centre, now.position])[:, :2].T
        self._marks["line of sight"].set(data=ray, visible=now.los)
        self._marks["blocked"].set(data=ray, visible=not now.los)
        self._rate.set_data(time, outcome[:, 0])
        self._aimed.set_data(time, outcome[:, 1])
        self._status.set_text(f"{outcome[-1, 0]:.2f} bit/s/Hz    t = {time[-1]:.2f} s")
        return self._canvas.frame()
