"""Where a surface's patterns point: their gain over the area, in free space and at the carrier."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates

from risenv.arrays import ComplexArray, FloatArray
from risenv.site import Area

_PIXELS = 240  # along the area's longer side
_SAMPLES_PER_BEAM, _MOST_SAMPLES = 8, 512
_RADIANS_PER_FOCUS, _MOST_FOCI = 0.5, 12


@dataclass(frozen=True)
class _View:
    """The area at one height, as the surface sees it.

    Attributes:
        steering: For rows and for columns, the plane waves on a grid of direction cosines; (lines, samples).
        curvatures: What a spherical wave adds to them at a few distances, shape (foci, rows, columns).
        lookup: Each pixel's place among the foci and on that grid, shape (3, y, x).
        heard: Whether each pixel is on a side that the surface hears, shape (y, x).
    """

    height: float
    steering: list[ComplexArray]
    curvatures: ComplexArray
    lookup: FloatArray
    heard: FloatArray


class Footprint:
    """One surface's gain over the area.

    The gain is a product of small matrices on a grid of directions, which each pixel looks up.

    Args:
        elements: In metres, shape (rows, columns, 3).
        front: The normal of a surface that hears one side; None if it hears both.
        strips_apart: Whether the rows add in power, as a DMA's strips do.

    Attributes:
        extent: Left, right, bottom and top, in metres.
    """

    def __init__(
        self,
        area: Area,
        elements: FloatArray,
        wavelength: float,
        front: FloatArray | None,
        strips_apart: bool,
    ) -> None:
        self._centre = elements.mean(axis=(0, 1))
        self._offsets, self._wavenumber = elements - self._centre, 2 * np.pi / wavelength
        self._front, self._strips_apart = front, strips_apart
        size = np.maximum(area.size[:2], max(area.size[:2].max(), 1.0) / 50)
        low, high = area.centre[:2] - size / 2, area.centre[:2] + size / 2
        self.extent = low[0], high[0], low[1], high[1]
        counts = np.ceil(_PIXELS * size / size.max()).astype(int)
        self._xs, self._ys = (np.linspace(*each) for each in zip(low, high, 2 * counts + 1, strict=True))
        self._view: _View | None = None

    def gain(self, weights: ComplexArray, height: float) -> FloatArray:
        """The strongest pattern's power at each pixel of a level plane, shape (y, x).

        It is relative to all elements in phase at these amplitudes.

        Args:
            weights: All that multiplies each element's field on its way to the receiver;
                shape (patterns, elements).
        """
        if self._view is None or self._view.height != height:
            self._view = self._look(height)
        view, best = self._view, np.zeros(1, np.float32)
        for taper in weights.astype(np.complex64).reshape(-1, *self._offsets.shape[:2]):
            rows, amplitudes = (taper * view.curvatures) @ view.steering[1], np.abs(taper)
            if self._strips_apart:
                power, most = (np.abs(rows) ** 2).sum(axis=1, keepdims=True), (amplitudes.sum(1) ** 2).sum()
            else:
                power, most = np.abs(view.steering[0].T @ rows) ** 2, amplitudes.sum() ** 2
            best = np.maximum(best, power / (most or 1))
        return view.heard * map_coordinates(best, view.lookup, order=1, mode="nearest")

    def _look(self, height: float) -> _View:
        ground = np.stack(np.broadcast_arrays(self._xs[1::2], self._ys[1::2, None], height), axis=-1)
        ways = ground - self._centre
        radius = max(float(np.linalg.norm(self._offsets[0, 0])), 1e-9)
        nearness = 1 / np.maximum(np.linalg.norm(ways, axis=-1), 2 * radius)
        directions = ways * nearness[..., None]

        turned = self._wavenumber * radius**2 / 2 * np.ptp(nearness)
        foci, among_foci = _samples(nearness, min(turned / _RADIANS_PER_FOCUS, _MOST_FOCI))
        typical = directions.mean(axis=(0, 1))
        sag = (self._offsets**2).sum(-1) - (self._offsets @ typical) ** 2
        curvatures = np.exp(-0.5j * self._wavenumber * foci[:, None, None] * sag).astype(np.complex64)

        steering, lookup = [], [among_foci]
        for line in self._offsets[:, 0], self._offsets[0]:
            step = self._wavenumber * (line[-1] - line[0]) / max(len(line) - 1, 1)
            radians = directions @ step  # from one element to the next
            beams = np.ptp(radians) * len(line) / (2 * np.pi)
            samples, places = _samples(radians, min(beams * _SAMPLES_PER_BEAM, _MOST_SAMPLES))
            steering.append(np.exp(1j * np.arange(len(line))[:, None] * samples).astype(np.complex64))
            lookup.append(places)
        heard = np.ones(ways.shape[:2]) if self._front is None else 1.0 * (ways @ self._front > 0)
        return _View(height, steering, curvatures, np.array(lookup), heard)


def _samples(values: FloatArray, steps: float) -> tuple[FloatArray, FloatArray]:
    """At least so many even steps across the values, and each value's place along them."""
    samples = np.linspace(values.min(), values.max(), int(steps) + 2)
    return samples, (values - samples[0]) / (samples[1] - samples[0] or 1)
