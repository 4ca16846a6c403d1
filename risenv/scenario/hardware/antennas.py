"""Lines of isotropic antennas along +y: the UE's and the receiver's."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from risenv.arrays import FloatArray
from risenv.scenario.fields import ArraySize, Point, Section, Wavelengths
from risenv.scenario.hardware.aperture import Aperture, centred, check_stride

_ALONG_Y = np.array([0.0, 1.0, 0.0])


class UE(Section):
    """The UE's antennas in one band. The UE does not rotate."""

    antennas: Annotated[ArraySize, Field(le=64)] = 1
    spacing_wavelengths: Wavelengths = 0.5
    offset: Point = (0.0, 0.0, 0.0)

    def idle_keys(self) -> dict[str, str]:
        return {"spacing_wavelengths": "antennas"} if self.antennas == 1 else {}

    def offsets(self, wavelength: float) -> FloatArray:
        """From the UE's position to its antennas, in metres, shape (antennas, 3)."""
        along = centred(self.antennas, self.spacing_wavelengths * wavelength)
        return np.array(self.offset) + np.outer(along, _ALONG_Y)


class ArrayReceiver(Section):
    """A base station with antennas half a wavelength apart. A traced scene gives its `position`."""

    kind: Literal["array"] = "array"
    position: Point | None = None
    antennas: ArraySize = 1
    stride: ArraySize = 1

    @model_validator(mode="after")
    def _keeps_an_antenna(self) -> Self:
        check_stride(self.stride, self.antennas)
        return self

    def aperture(self, centre: FloatArray, wavelength: float, key: int) -> Aperture:
        """The sampled antennas about `centre` (3,)."""
        along = centred(self.antennas, wavelength / 2, self.stride)
        return Aperture(centre, centre + np.outer(along, _ALONG_Y), (len(along), 1))
