"""The spherical wave from a point at an aperture's elements, and its gradient."""

import math

import numpy as np

from risenv.arrays import ComplexArray, FloatArray
from risenv.numerics.elementary import phasor
from risenv.numerics.jit import compiled
from risenv.numerics.simd import LANES, convert, load, sqrt, store_complex


class Aperture:
    """Elements about their centre.

    Attributes:
        offsets: From the centre to the elements, in metres, shape (elements, 3).
        wavenumber: In turns a metre.
        spread: The covariance (3, 3) of the elements' phases in rad², for a unit change of direction.
        curvature: The spread in radians that a wave's curvature adds from one metre away.
    """

    def __init__(self, elements: FloatArray, wavenumber: float) -> None:
        self.centre, self.wavenumber = elements.mean(axis=0), wavenumber
        self.offsets = elements - self.centre
        self.spread = (2 * math.pi * wavenumber) ** 2 * self.offsets.T @ self.offsets / len(elements)
        self.curvature = math.pi * wavenumber * float(np.square(self.offsets).sum(axis=1).std())
        self._lanes = np.ascontiguousarray(np.pad(self.offsets.T, ((0, 0), (0, -len(elements) % LANES))))

    def rays(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The distances (n,) in metres and the unit vectors (n, 3) from the centre to points (n, 3)."""
        toward = points - self.centre
        distance = np.sqrt(np.vecdot(toward, toward)) + 1e-6
        return distance, toward / distance[:, None]

    def waves(self, points: FloatArray, gradient: bool = False) -> ComplexArray:
        """Each point's wave relative to that at the centre, shape (n, 1, elements); with `gradient`,
        (n, 4, elements), where the last three are its derivatives along x, y and z, per metre."""
        waves = np.empty((len(points), 4 if gradient else 1, len(self.offsets)), np.complex64)
        _fill(waves, points - self.centre, self._lanes, self.wavenumber)
        return waves


@compiled
def _fill(waves: ComplexArray, points: FloatArray, lanes: FloatArray, wavenumber: float) -> None:
    _, rows, count = waves.shape
    padded = lanes.shape[1]
    for point in range(len(points)):
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        distance = math.sqrt(x * x + y * y + z * z) + 1e-6
        for at in range(0, count, LANES):
            dx, dy, dz = x - load(lanes, at), y - load(lanes, padded + at), z - load(lanes, 2 * padded + at)
            length = sqrt(dx * dx + dy * dy + dz * dz) + 1e-6
            inverse = 1.0 / convert(length, np.float32)
            re, im = phasor((distance - length) * wavenumber, np.float32)
            re, im = re * inverse * distance, im * inverse * distance
            first = point * rows * count + at
            store_complex(waves, first, count - at, re, im)
            for axis in range(rows - 1):
                # The element's ray less the centre's, without subtracting two numbers near 1.
                own, along = load(lanes, axis * padded + at), points[point, axis]
                turn = convert((distance - length) * (along / distance) - own, np.float32) * inverse
                turn = turn * (2 * math.pi * wavenumber)
                store_complex(waves, first + (1 + axis) * count, count - at, im * turn, 0.0 - re * turn)
