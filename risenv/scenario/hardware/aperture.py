"""Where a piece of hardware's elements are."""

from dataclasses import dataclass, replace

import numpy as np

from risenv.arrays import BoolArray, FloatArray
from risenv.scenario.fields import Point

UP = (0.0, 0.0, 1.0)


@dataclass(frozen=True, eq=False)
class Aperture:
    """The sampled antennas or elements of a receiver or a surface.

    Attributes:
        centre: Of the whole array before striding, in metres, shape (3,).
        elements: In metres, row by row, shape (rows · columns, 3).
        normal: The unit vector that it faces, shape (3,); None for antennas.
        pattern_exponent: q in the elements' power gain cos^q; None if they are isotropic.
        response: Each element's amplitude gain, shape (rows · columns,); None if all are 1.
        one_sided: Whether it is deaf to what is behind it.
        is_regular: Whether `grid` gives the elements' layout, and not only their number.
    """

    centre: FloatArray
    elements: FloatArray
    grid: tuple[int, int]
    normal: FloatArray | None = None
    pattern_exponent: float | None = None
    response: FloatArray | None = None
    one_sided: bool = False
    is_regular: bool = True

    def moved(self, shift: FloatArray, rotation: FloatArray) -> "Aperture":
        """Turned about its centre by `rotation` (3, 3), then shifted by `shift` (3,)."""
        return replace(
            self,
            centre=self.centre + shift,
            elements=self.centre + shift + (self.elements - self.centre) @ rotation.T,
            normal=None if self.normal is None else rotation @ self.normal,
        )

    def hears(self, toward: FloatArray) -> BoolArray:
        """Whether it has a side toward each of some vectors (..., 3)."""
        if self.normal is None or not self.one_sided:
            return np.ones(toward.shape[:-1], bool)
        return toward @ self.normal > -1e-9

    def pattern(self, directions: FloatArray) -> FloatArray:
        """The elements' amplitude gain (...) toward unit vectors (..., 3)."""
        if self.normal is None or self.pattern_exponent is None:
            return self.hears(directions).astype(float)
        cosine = (directions * self.normal).sum(-1)
        return np.where(cosine > 0, np.abs(cosine) ** (self.pattern_exponent / 2), 0)


def plane_axes(normal: Point, up: Point) -> FloatArray:
    """The unit vectors along which a grid's column and row index grow, and its normal; shape (3, 3)."""
    facing = np.array(normal) / np.linalg.norm(normal)
    across = np.cross(up, facing)
    if np.linalg.norm(across) < 1e-6 * np.linalg.norm(up):
        raise ValueError(f"up = {list(up)} is parallel to the normal. Give another, as up = [0, 1, 0].")
    across /= np.linalg.norm(across)
    return np.array([across, np.cross(facing, across), facing])


def grid_points(centre: FloatArray, axes: FloatArray, rows: FloatArray, columns: FloatArray) -> FloatArray:
    """The points (rows · columns, 3), row by row, at offsets in metres along `plane_axes`."""
    return (centre + rows[:, None, None] * axes[1] + columns[:, None] * axes[0]).reshape(-1, 3)


def centred(count: int, spacing: float, stride: int = 1) -> FloatArray:
    """Offsets in metres along a line of `count`, centred, of which `stride` keeps s//2, s//2 + s, …."""
    return ((np.arange(count) - (count - 1) / 2) * spacing)[stride // 2 :: stride]


def check_stride(stride: int, count: int) -> None:
    """Refuse a stride that keeps nothing."""
    if stride // 2 >= count:
        raise ValueError(f"stride = {stride} keeps none of {count}; the most is {2 * count - 1}.")
