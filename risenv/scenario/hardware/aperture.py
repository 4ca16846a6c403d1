"""Where a piece of hardware's elements are."""

from dataclasses import dataclass, replace

import numpy as np

from risenv.arrays import FloatArray
from risenv.propagation.kernel import GAIN_RE


@dataclass(frozen=True, eq=False)
class Aperture:
    """The sampled antennas or elements of a receiver or a surface.

    Attributes:
        centre: Of the whole array before striding, in metres, shape (3,).
        elements: In metres, row by row, shape (rows · columns, 3).
        normal: The unit vector that it faces, shape (3,); None for a line of antennas.
        pattern_exponent: q in the elements' power gain cos^q; None if they are isotropic.
        response: Each element's amplitude gain, shape (rows · columns,); None if all are 1.
    """

    centre: FloatArray
    elements: FloatArray
    grid: tuple[int, int]
    normal: FloatArray | None = None
    pattern_exponent: float | None = None
    response: FloatArray | None = None

    def moved(self, shift: FloatArray, rotation: FloatArray) -> "Aperture":
        """Turned about its centre by `rotation` (3, 3), then shifted by `shift` (3,)."""
        return replace(
            self,
            centre=self.centre + shift,
            elements=self.centre + shift + (self.elements - self.centre) @ rotation.T,
            normal=None if self.normal is None else rotation @ self.normal,
        )

    def apply_pattern(self, paths: FloatArray, spherical: bool) -> None:
        """Weigh paths (..., 6) in place by the elements' pattern, for their directions at the centre."""
        if self.pattern_exponent is None or self.normal is None:
            return
        toward = paths[..., :3] - self.centre if spherical else paths[..., :3]
        cosine = (toward * self.normal).sum(-1) / np.maximum(np.sqrt((toward * toward).sum(-1)), 1e-300)
        amplitude = np.where(cosine > 0, np.abs(cosine) ** (self.pattern_exponent / 2), 0)
        paths[..., GAIN_RE:] *= amplitude[..., None]


def centred(count: int, spacing: float, stride: int = 1) -> FloatArray:
    """Offsets in metres along a line of `count`, centred, of which `stride` keeps s//2, s//2 + s, …."""
    return ((np.arange(count) - (count - 1) / 2) * spacing)[stride // 2 :: stride]


def check_stride(stride: int, count: int) -> None:
    """Refuse a stride that keeps nothing."""
    if stride // 2 >= count:
        raise ValueError(f"stride = {stride} keeps none of {count}; the most is {2 * count - 1}.")
