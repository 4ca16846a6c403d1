"""The two kinds of path, as NumPy records. Lengths are in metres.

- A `SPHERICAL` path leaves the point `origin`, having `travelled` some way already. At an element e it has
  d = travelled + |origin − e|, and adds gain · c/(4πfd) · exp(−j2πfd/c): eq. (2) of Hu et al. (2024).
- A `PLANE` path arrives from the unit vector `direction`. It has d = length − direction · e, and adds
  gain · exp(−j2πfd/c).
"""

import math
from typing import Any

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from risenv.arrays import FloatArray, IntArray
from risenv.numerics.jit import inlined
from risenv.numerics.simd import convert, fabs, sqrt

SPHERICAL = np.dtype([("origin", "f8", 3), ("travelled", "f8"), ("gain", "c16")])
PLANE = np.dtype([("direction", "f8", 3), ("length", "f8"), ("gain", "c16")])
PATH_BYTES = SPHERICAL.itemsize

Paths = NDArray[np.void]
"""An array of either kind."""


def is_spherical(paths: Paths) -> bool:
    return bool(paths.dtype == SPHERICAL)


def directions(paths: Paths, point: FloatArray) -> FloatArray:
    """The unit vectors (..., 3) from which paths (...) arrive at `point` (3,)."""
    if not is_spherical(paths):
        return paths["direction"]
    toward = paths["origin"] - point
    return toward / np.maximum(np.sqrt((toward * toward).sum(-1, keepdims=True)), 1e-300)


def arrive(paths: Paths, points: FloatArray, wavelength: float) -> tuple[FloatArray, Any]:
    """The lengths and the complex amplitudes, both (..., n), of paths (...) at `points` (n, 3)."""
    gains = paths["gain"][..., None]
    if not is_spherical(paths):
        lengths = paths["length"][..., None] - paths["direction"] @ points.T
        return lengths, np.broadcast_to(gains, lengths.shape)
    lengths = paths["travelled"][..., None] + np.linalg.norm(paths["origin"][..., None, :] - points, axis=-1)
    return lengths, gains / np.maximum(4 * math.pi * lengths / wavelength, 1)


def own_paths(paths: Paths) -> IntArray:
    """The UE's own path among each step's (steps, paths): the line of sight, or else the strongest."""
    return np.zeros(len(paths), int) if is_spherical(paths) else np.abs(paths["gain"]).argmax(axis=1)


def _arrive(path: Any, x: Any, y: Any, z: Any, wavenumber: Any, dtype: Any) -> Any:
    raise NotImplementedError("Only compiled code calls this.")


@overload(_arrive, jit_options={"forceinline": True, "error_model": "numpy"}, strict=False)
def _arrive_by_kind(path: Any, x: Any, y: Any, z: Any, wavenumber: Any, dtype: Any) -> Any:
    def spherical(path: Any, x: Any, y: Any, z: Any, wavenumber: Any, dtype: Any) -> Any:
        dx, dy, dz = x - path.origin[0], y - path.origin[1], z - path.origin[2]
        length = sqrt(dx * dx + dy * dy + dz * dz) + path.travelled
        loss = convert(length * wavenumber, dtype) * (4 * math.pi)
        # Adds nothing to a loss over 1, and lifts a smaller one to 1: a UE may touch an element.
        lift = 1.0 - loss
        return length, 1.0 / (loss + (lift + fabs(lift)) * 0.5), 1.0

    def plane(path: Any, x: Any, y: Any, z: Any, wavenumber: Any, dtype: Any) -> Any:
        length = path.length - x * path.direction[0] - y * path.direction[1] - z * path.direction[2]
        return length, convert(1.0, dtype), 0.0

    return spherical if "origin" in path.fields else plane


@inlined
def arrive_in_lanes(path: Any, x: Any, y: Any, z: Any, wavenumber: Any, dtype: Any) -> Any:
    """`arrive` for one path at vectors of points, but for its gain, and the power of 1/f in its amplitude.

    Args:
        wavenumber: f/c, in turns a metre.
    """
    return _arrive(path, x, y, z, wavenumber, dtype)
