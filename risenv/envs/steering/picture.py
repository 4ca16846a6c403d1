"""One frame of a steering episode: the beam's footprint and the user, the weights, and the rate so far."""

from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from risenv.arrays import ComplexArray
from risenv.drawing.footprint import Footprint
from risenv.drawing.plan import draw_plan
from risenv.drawing.style import BLOCKED, CLEAR, ESTIMATE, FAINT, INK, MUTED, TRUTH, legend
from risenv.envs.rendering.canvas import WIDTH, Canvas
from risenv.envs.rendering.history import RECENT_STEPS, History
from risenv.episodes.steering import Moment, SteeringSource
from risenv.measurement.beams.beamformer import onward_gains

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


class BeamPicture:
    """Draws a `History` whose last three columns are the rate, the aimed rate and the line of sight."""

    def __init__(self, source: SteeringSource) -> None:
        site, band, aperture, is_dma = (
            source.site,
            source.link.band,
            source.link.aperture,
            source.link.kind == "dma",
        )
        self._source, self._onward = source, onward_gains(source.channel)[:, band.subcarriers // 2]
        places, front = (
            aperture.elements.reshape(*aperture.grid, 3),
            aperture.normal if aperture.one_sided else None,
        )
        self._footprint = Footprint(site.area, places, band.wavelength, front, strips_apart=is_dma)
        self._canvas = canvas = Canvas()
        canvas.text(56, 26, source.name[:70], fontsize=11, fontweight="bold")
        self._status = canvas.moving(canvas.text(WIDTH - 20, 26, ha="right", fontsize=11))

        canvas.text(56, 58, f"The beam's gain over the area, down to −{_RANGE_DB} dB", fontweight="bold")
        plan = canvas.axes(56, 66, 600, 440)
        self._gain = canvas.glow(plan, self._footprint.extent, _RANGE_DB)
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
        gain = self._footprint.gain(weights[None] * self._onward, float(now.position[2]))
        self._gain.set_data(10 * np.log10(np.maximum(gain, 1e-9)))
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
