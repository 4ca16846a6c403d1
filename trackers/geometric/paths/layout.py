"""What follows from where an array's elements are: its axes, its aliases, and how plane a wave is on it."""

import numpy as np

from risenv.arrays import FloatArray, IntArray

MAX_ELEMENTS = 1024  # of a larger surface the middle is read, over which a wavefront is still flat
MODEL_ERRORS = 3e-5, 1e-2  # the least and the most that are allowed for


def middle(points: FloatArray) -> IntArray:
    """The indices of the `MAX_ELEMENTS` points nearest the centre, in order."""
    return np.sort(np.argsort(np.linalg.norm(points - points.mean(0), axis=1), kind="stable")[:MAX_ELEMENTS])


def spanning_axes(points: FloatArray) -> FloatArray:
    """Unit vectors that span the points, shape (0 to 3, 3). For a grid they follow its rows and columns."""
    axes, rest = [], points - points[0]
    least = 1e-3 * np.abs(rest).max()
    while (beyond := np.flatnonzero(np.linalg.norm(rest, axis=1) > least)).size:
        axes.append(rest[beyond[0]] / np.linalg.norm(rest[beyond[0]]))
        rest = rest - np.outer(rest @ axes[-1], axes[-1])
    return np.reshape(axes, (-1, 3))


def array_axes(points: FloatArray) -> FloatArray:
    """The rows and columns of a lattice, or else the principal axes. Three of them are right-handed."""
    axes, centred = spanning_axes(points), points - points.mean(0)
    if len(axes) > 1 and not all(alias_period(centred @ axis, np.inf) < np.inf for axis in axes):
        axes = np.linalg.svd(centred, full_matrices=False)[2][: len(axes)]
        axes *= np.sign(axes @ [1, np.pi, np.pi**2])[:, None]  # the same signs on every machine
    if len(axes) == 3:
        axes[2] = np.cross(axes[0], axes[1])
    return axes


def alias_period(slopes: FloatArray, longest: float) -> float:
    """The least x for which exp(j x slopes) is the same everywhere, if the slopes lie on a lattice."""
    gaps = np.diff(np.sort(slopes))
    gap = gaps[gaps > 1e-3 * gaps.max()].min()
    on_lattice = np.allclose(gaps / gap, np.rint(gaps / gap), rtol=0, atol=1e-2)
    return float(min(2 * np.pi / gap, longest) if on_lattice else longest)


def model_error(slopes: FloatArray, wavenumbers: FloatArray, distance: float) -> float:
    """The share of a path's energy that beam squint and a curved wavefront can put in one false path."""
    squint = slopes.var(1).sum() * (wavenumbers.std() / wavenumbers.mean()) ** 2
    return float(np.clip((squint + curvature(slopes, wavenumbers, distance).var()) / 6, *MODEL_ERRORS))


def curvature(slopes: FloatArray, wavenumbers: FloatArray, distance: float) -> FloatArray:
    """The phase that a spherical wavefront adds at each element, in radians."""
    return (slopes**2).sum(0) / (2 * wavenumbers.mean() * max(distance, 1e-3))


def sidelobes(ports: int, axes: int, phase_deg: float) -> float:
    """The share of a path's energy that unknown phase offsets can put in one false path."""
    return min(4 * np.radians(phase_deg) ** 2 / ports, 0.3) if ports > axes + 1 else 0.0
