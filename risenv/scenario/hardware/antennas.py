"""Isotropic antennas: the UE's and a receiver's."""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from risenv.arrays import FloatArray
from risenv.scenario.fields import ArraySize, Direction, OrOff, Point, Section, Wavelengths
from risenv.scenario.hardware.aperture import UP, Aperture, centred, check_stride, grid_points, plane_axes
from risenv.scenario.hardware.station import Station

_ALONG_Y = np.array([0.0, 1.0, 0.0])


class UE(Section):
    """The UE's antennas in one band: a line along its own y axis."""

    antennas: Annotated[ArraySize, Field(le=64)] = 1
    spacing_wavelengths: Wavelengths = 0.5
    offset: Point = (0.0, 0.0, 0.0)

    def idle_keys(self) -> dict[str, str]:
        return {"spacing_wavelengths": "antennas"} if self.antennas == 1 else {}

    def offsets(self, wavelength: float) -> FloatArray:
        """From the UE's position to its antennas, in metres, shape (antennas, 3)."""
        along = centred(self.antennas, self.spacing_wavelengths * wavelength)
        return np.array(self.offset) + np.outer(along, _ALONG_Y)


class ArrayReceiver(Station):
    """A line of `antennas` along +y, a plane of `shape`, or antennas at any `offsets` in metres."""

    alternatives: ClassVar = {
        "antennas": ("shape", "normal", "up", "offsets"),
        "shape": ("antennas", "stride", "offsets"),
        "offsets": ("antennas", "stride", "shape", "normal", "up", "spacing_wavelengths"),
    }
    unshared = ("normal", "up", "spacing_wavelengths")

    kind: Literal["array"] = "array"
    position: Point | None = None
    antennas: ArraySize = 1
    stride: ArraySize = 1
    shape: Annotated[tuple[ArraySize, ArraySize] | None, OrOff] = None
    normal: Direction | None = None
    up: Direction | None = None
    spacing_wavelengths: Wavelengths | None = None
    offsets: Annotated[Annotated[tuple[Point, ...], Field(min_length=1, max_length=4096)] | None, OrOff] = (
        None
    )

    @model_validator(mode="after")
    def _has_one_layout(self) -> Self:
        if (self.antennas > 1) + (self.shape is not None) + (self.offsets is not None) > 1:
            raise ValueError("antennas, shape and offsets each lay the antennas out. Give one.")
        if self.shape is None and (self.normal or self.up):
            raise ValueError("normal and up are for a plane of antennas. Give its shape, as in [4, 4].")
        if self.shape is not None:
            if self.normal is None:
                raise ValueError("normal is missing: a plane of antennas faces some way.")
            plane_axes(self.normal, self.up or UP)
        if self.offsets is not None and (self.spacing_wavelengths or self.stride > 1):
            raise ValueError("spacing_wavelengths and stride have no effect on antennas at given offsets.")
        check_stride(self.stride, min(self.shape or [self.antennas]))
        return self

    def idle_keys(self) -> dict[str, str]:
        return {"spacing_wavelengths": "antennas"} if self.size == 1 else {}

    @property
    def size(self) -> int:
        """How many antennas are sampled."""
        return len(self.aperture(np.zeros(3), 1.0, 0).elements)

    def aperture(self, centre: FloatArray, wavelength: float, key: int) -> Aperture:
        """The sampled antennas about `centre` (3,)."""
        if self.offsets is not None:
            return Aperture(centre, centre + np.array(self.offsets), (len(self.offsets), 1), is_regular=False)
        spacing = (self.spacing_wavelengths or 0.5) * wavelength
        if self.shape is None or self.normal is None:
            along = centred(self.antennas, spacing, self.stride)
            return Aperture(centre, centre + np.outer(along, _ALONG_Y), (len(along), 1))
        rows, columns = (centred(count, spacing, self.stride) for count in self.shape)
        points = grid_points(centre, plane_axes(self.normal, self.up or UP), rows, columns)
        return Aperture(centre, points, (len(rows), len(columns)))
