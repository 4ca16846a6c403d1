"""Patterns that light a patch of the area: a focused beam, widened by a quadratic phase (a chirp)."""

import math

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, FloatArray
from risenv.numerics.jit import compiled
from risenv.site import Pilots


class WideBeams:
    """Makes one band's phases, for all of its surfaces."""

    def __init__(self, pilots: Pilots) -> None:
        wavelength, self._is_dma = SPEED_OF_LIGHT / pilots.carrier, pilots.waveguide is not None
        if pilots.waveguide is None:
            fixed = np.linalg.norm(pilots.elements - pilots.receiver, axis=1) / wavelength
        else:
            fixed = pilots.waveguide.phase / (2 * np.pi)
        self._size, self._wavelength, self._surfaces = len(fixed), wavelength, []
        centres, sides = [], []
        for surface, span in zip(pilots.surfaces, pilots.spans, strict=True):
            centres.append(pilots.elements[span].mean(axis=0))
            grid = (pilots.elements[span] - centres[-1]).reshape(*surface.grid, 3) / wavelength
            steps = np.array([grid[-1, 0], grid[0, -1]]) - grid[0, 0]
            counts = np.array(surface.grid)[:, None]
            sides.append(steps * counts / np.maximum(counts - 1, 1))
            squares = np.indices(surface.grid).reshape(2, -1) / counts - (counts - 1) / (2 * counts)
            self._surfaces.append((span.start, grid.reshape(-1, 3).T.copy(), squares**2, fixed[span].copy()))
        self._centres, self._sides = np.array(centres), np.array(sides)

    def slopes(self, point: FloatArray) -> FloatArray:
        """The beam widths that a metre from a point (3,) crosses, along each surface's columns and rows.

        Returns:
            Shape (2 · surfaces, 3).
        """
        return _slopes(point - self._centres, self._sides).reshape(-1, 3)

    def phases(self, points: FloatArray, patch: FloatArray, turns: FloatArray) -> FloatArray:
        """In radians, float32, shape (pilots, elements).

        Args:
            points: Where each pilot points, in metres, shape (pilots, 3).
            patch: The half axes of the ellipsoid about each point that it lights, in metres, shape (axes, 3).
            turns: A phase that all elements of a pilot share, shape (pilots,).
        """
        phases = np.empty((len(points), self._size), np.float32)
        for surface, centre, sides in zip(self._surfaces, self._centres, self._sides, strict=True):
            _fill(phases, *surface, points - centre, sides, patch, turns, self._wavelength, self._is_dma)
        return phases


@compiled
def _slopes(ways: FloatArray, sides: FloatArray) -> FloatArray:
    """From ways (n, 3) in metres to the points, and surfaces' sides (n, 2, 3) in wavelengths."""
    slopes = np.empty_like(sides)
    for index in range(len(ways)):
        x, y, z = ways[index, 0], ways[index, 1], ways[index, 2]
        square = x * x + y * y + z * z + 1e-6
        for side in range(2):
            along = (
                sides[index, side, 0] * x + sides[index, side, 1] * y + sides[index, side, 2] * z
            ) / square
            for axis in range(3):
                across = sides[index, side, axis] - along * ways[index, axis]
                slopes[index, side, axis] = across / math.sqrt(square)
    return slopes


@compiled
def _fill(
    phases: FloatArray,
    first: int,
    offsets: FloatArray,
    squares: FloatArray,
    fixed: FloatArray,
    ways: FloatArray,
    sides: FloatArray,
    patch: FloatArray,
    shared: FloatArray,
    wavelength: float,
    is_dma: bool,
) -> None:
    """One surface's phases. Its `offsets` (3, elements) are in wavelengths, and `squares` (2, elements) are
    of the elements' places along each side, from −½ to ½."""
    sense, reach, chirps = -1.0 if is_dma else 1.0, 0.25 if is_dma else 0.5, np.empty(2)
    for pilot in range(len(ways)):
        slopes = _slopes(ways[pilot : pilot + 1], sides.reshape(1, 2, 3))[0]
        for side in range(2):
            square = 0.0
            for half in patch:
                square += (
                    slopes[side, 0] * half[0] + slopes[side, 1] * half[1] + slopes[side, 2] * half[2]
                ) ** 2
            chirps[side] = math.sqrt(max(square - 0.25, 0.0))  # a focused beam has half a width to each side
        x, y, z = ways[pilot, 0] / wavelength, ways[pilot, 1] / wavelength, ways[pilot, 2] / wavelength
        rows, columns, common, out = chirps[0], chirps[1], shared[pilot], phases[pilot, first:]
        for n in range(len(fixed)):
            length = math.sqrt((x - offsets[0, n]) ** 2 + (y - offsets[1, n]) ** 2 + (z - offsets[2, n]) ** 2)
            turns = fixed[n] + sense * length + rows * squares[0, n] + columns * squares[1, n] + common
            out[n] = 2 * math.pi * min(max(turns - np.rint(turns), -reach), reach)
