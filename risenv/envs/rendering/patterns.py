"""A frame's patterns: where they point, and how the surface is set."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from risenv.arrays import SPEED_OF_LIGHT, ComplexArray, FloatArray
from risenv.drawing.footprint import Footprint
from risenv.drawing.plan import first_hops
from risenv.drawing.style import MUTED, SURFACE
from risenv.envs.rendering.canvas import Canvas, Pixels, fill
from risenv.site import Pilots, Site

RANGE_DB = 20
MOST_SHOWN = 16
_GAP = 6


class PilotGains:
    """The gain of a site's pilots over the area, on a plan, and each surface's way to the receivers.

    Each pixel has the strongest pilot of any surface, down to `RANGE_DB` under the strongest pixel.
    """

    def __init__(self, canvas: Canvas, site: Site, plan: Axes) -> None:
        self._surfaces = [
            (band, span, _onward(pilots)[span], footprint)
            for band, pilots in known_pilots(site).items()
            for span, footprint in zip(pilots.spans, _footprints(site, pilots), strict=True)
        ]
        self._image = canvas.glow(plan, self._surfaces[0][-1].extent, RANGE_DB)
        for stream in site.streams.values():
            if stream.kind == "pilots":
                for hop in first_hops(site, stream):
                    way = np.array([hop, stream.ports.mean(axis=0)])[:, :2]
                    plan.plot(*way.T, color=SURFACE, lw=1, alpha=0.35, zorder=1)

    def update(self, patterns: dict[str, ComplexArray], height: float) -> None:
        """Show the coefficients (pilots, elements) of the bands that have some, at a height in metres."""
        gains = [
            footprint.gain(patterns[band][:, span] * onward, height)
            for band, span, onward, footprint in self._surfaces
            if band in patterns
        ]
        gain = np.max(gains, axis=0) if gains else np.zeros((1, 1))
        self._image.set_data(10 * np.log10(np.maximum(gain / (gain.max() or 1), 1e-9)))


class PatternPanels:
    """A tile for each pilot of a site's first surface: a RIS's phases, or a DMA's amplitudes."""

    def __init__(self, canvas: Canvas, site: Site, left: int, top: int, width: int, height: int) -> None:
        self._band, self._pilots = next(iter(known_pilots(site).items()))
        pilots, surface = self._pilots, self._pilots.surfaces[0]
        count, self._is_dma = min(pilots.count, MOST_SHOWN), pilots.waveguide is not None
        across = min(count, 2 if self._is_dma and count <= 8 else 4)
        wide, high = (width + _GAP) // across, (height + _GAP) // math.ceil(count / across)
        tall = max(round((wide - _GAP) * surface.grid[0] / surface.grid[1] * (2.5 if self._is_dma else 1)), 8)
        self._tiles = [
            np.s_[
                (y := top + row * high) : y + min(tall, high - _GAP),
                (x := left + at * wide) : x + wide - _GAP,
            ]
            for row, at in (divmod(pilot, across) for pilot in range(count))
        ]
        colours = colormaps["Purples" if self._is_dma else "twilight"]
        self._palette = colours(np.linspace(0, 1, 256), bytes=True)[:, :3]

        alone = sum(len(each.surfaces) for each in site.pilots.values()) == 1
        shown = "amplitudes" if self._is_dma else "phases"
        canvas.text(left, top - 8, f"The {'DMA' if self._is_dma else 'RIS'}'s {shown}", fontweight="bold")
        which = "a tile for each pilot" if count == pilots.count else f"{count} of {pilots.count} pilots"
        note = which if alone else f"{surface.name[:12]}: {which}"
        canvas.text(left + width, top - 8, note, ha="right", color=MUTED, fontsize=8)

    def paint(self, frame: Pixels, patterns: dict[str, ComplexArray]) -> None:
        if self._band not in patterns:
            return
        shown = patterns[self._band][: len(self._tiles), self._pilots.spans[0]]
        values = np.abs(shown) / (np.abs(shown).max() or 1) if self._is_dma else _turns(shown)
        for tile, pattern in zip(self._tiles, values, strict=True):
            fill(frame[tile], pattern.reshape(self._pilots.surfaces[0].grid)[::-1], self._palette)


def known_pilots(site: Site) -> dict[str, Pilots]:
    """Of the bands whose patterns are known: all but those of a recording with no codebook."""
    return {band: pilots for band, pilots in site.pilots.items() if pilots.codebook is not None}


def _turns(coefficients: ComplexArray) -> FloatArray:
    return np.angle(coefficients) / (2 * np.pi) + 0.5


def _onward(pilots: Pilots) -> ComplexArray:
    """The phase from each element to the receiver, shape (elements,). A DMA's is in its coefficients."""
    lengths = np.linalg.norm(pilots.elements - pilots.receiver, axis=1) * (pilots.waveguide is None)
    return np.exp(-2j * np.pi * pilots.carrier / SPEED_OF_LIGHT * lengths)


def _footprints(site: Site, pilots: Pilots) -> list[Footprint]:
    return [
        Footprint(
            site.area,
            pilots.elements[span].reshape(*surface.grid, 3),
            SPEED_OF_LIGHT / pilots.carrier,
            None if surface.two_sided else surface.normal,
            strips_apart=pilots.waveguide is not None,
        )
        for surface, span in zip(pilots.surfaces, pilots.spans, strict=True)
    ]
