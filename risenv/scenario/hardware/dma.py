"""The dynamic metasurface antenna of Stylianopoulos et al. (2023)."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from risenv.arrays import ComplexArray, FloatArray
from risenv.scenario.fields import ArraySize, Decibels, OrOff, Real, Wavelengths
from risenv.scenario.hardware.aperture import centred
from risenv.scenario.hardware.panel import Panel
from risenv.scenario.hardware.station import Station

OFF, FULLY_ON = -math.pi / 2, math.pi / 2
"""The ends of the range of an element's phase."""


class DMA(Panel, Station):
    """`strips` rows of `elements`, each row fed by one waveguide and read by one radio chain.

    A strip puts out Σ w*·(h + n) + n', with the elements' noise n and the chain's n'.

    Attributes:
        attenuation: α along a strip, in nepers per metre.
        permittivity: ε of a strip, which gives it the wavenumber β = 2π√ε/λ.
        chain_noise_db: The power of n' relative to n; None for none.
        power_limit: The most that Σ|w|² over all elements may be; None for no limit.
    """

    kind: Literal["dma"] = "dma"
    strips: ArraySize
    elements: ArraySize
    spacing_wavelengths: Wavelengths = 0.2
    strip_spacing_wavelengths: Wavelengths = 0.5
    attenuation: Annotated[Real, Field(ge=0, le=1e4)] = 0.0
    permittivity: Annotated[Real, Field(ge=1, le=1e4)] = 6.0
    chain_noise_db: Annotated[Decibels | None, OrOff] = None
    power_limit: Annotated[Annotated[Real, Field(ge=1e-6)] | None, OrOff] = None

    def idle_keys(self) -> dict[str, str]:
        idle = super().idle_keys() | ({"strip_spacing_wavelengths": "strips"} if self.strips == 1 else {})
        if self.elements == 1:
            idle |= dict.fromkeys(["spacing_wavelengths", "attenuation", "permittivity"], "elements")
        if self.chain_noise_db is None:
            idle["power_limit"] = "chain_noise_db"  # scaling all weights scales signal and noise alike
        return idle

    def offsets(self, wavelength: float) -> tuple[FloatArray, FloatArray]:
        rows = centred(self.strips, self.strip_spacing_wavelengths * wavelength)
        return rows, centred(self.elements, self.spacing_wavelengths * wavelength)

    def guided(self, wavelength: float) -> tuple[FloatArray, FloatArray]:
        """exp(−αρ) and βρ for each element, at its distance ρ from the first; both of shape (elements,)."""
        distance = np.arange(self.elements) * self.spacing_wavelengths * wavelength
        phase = distance * 2 * math.pi * math.sqrt(self.permittivity) / wavelength
        return np.exp(-distance * self.attenuation), phase

    def waveguide(self, wavelength: float, detuning: float | FloatArray = 1.0) -> ComplexArray:
        """exp(−ρ(α + jβ)) for each element, shape (..., elements).

        Args:
            detuning: Frequencies over the carrier's, shape (..., 1).
        """
        amplitude, phase = self.guided(wavelength)
        return np.asarray(amplitude * np.exp(-1j * phase * detuning), complex)

    def estimate_noise(self, wavelength: float) -> FloatArray:
        """The noise power in each element's pilot estimate, relative to n; shape (elements,).

        Pilot j turns element j of every strip fully on and the others off. Dividing a strip's output by w*
        leaves h + n + n'/w*, so only the chain's noise remembers the weights.
        """
        if self.chain_noise_db is None:
            return np.ones(self.elements)
        limit = math.inf if self.power_limit is None else self.power_limit / self.strips
        power = np.clip(np.abs(self.waveguide(wavelength)) ** 2, 1e-20, limit)
        return 1 + 10 ** (self.chain_noise_db / 10) / power
