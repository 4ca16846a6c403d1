"""The reconfigurable intelligent surface of Hu et al. (2024)."""

from typing import Literal, Self

from pydantic import model_validator

from risenv.arrays import FloatArray
from risenv.scenario.fields import ArraySize, Wavelengths
from risenv.scenario.hardware.aperture import centred, check_stride
from risenv.scenario.hardware.panel import Panel


class RIS(Panel):
    """`shape = [rows, columns]` elements, of which `stride` samples some along both axes."""

    kind: Literal["ris"] = "ris"
    shape: tuple[ArraySize, ArraySize]
    spacing_wavelengths: Wavelengths = 0.5
    stride: ArraySize = 1

    @model_validator(mode="after")
    def _keeps_an_element(self) -> Self:
        check_stride(self.stride, min(self.shape))
        return self

    def idle_keys(self) -> dict[str, str]:
        idle = ["spacing_wavelengths", "up"] if self.shape == (1, 1) else []
        return super().idle_keys() | dict.fromkeys(idle, "shape")

    def offsets(self, wavelength: float) -> tuple[FloatArray, FloatArray]:
        spacing = self.spacing_wavelengths * wavelength
        return centred(self.shape[0], spacing, self.stride), centred(self.shape[1], spacing, self.stride)
