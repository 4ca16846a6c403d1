"""What a tracker is told of the patterns that it may choose."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from risenv.arrays import SPEED_OF_LIGHT, ComplexArray, FloatArray
from risenv.errors import RisenvError
from risenv.site.fixed import Fixed


@dataclass(frozen=True, eq=False)
class Surface(Fixed):
    """A RIS or a DMA whose patterns the pilots set.

    Attributes:
        name: The RIS's, or `dma`.
        grid: Its (rows, columns). A DMA's strips are its rows.
        normal: The unit vector that it faces, shape (3,).
        two_sided: Whether it also hears what is behind it.
        pattern_exponent: q in its elements' power gain cos^q; None if they are isotropic.
    """

    name: str
    grid: tuple[int, int]
    normal: FloatArray
    two_sided: bool = False
    pattern_exponent: float | None = None


@dataclass(frozen=True, eq=False)
class Waveguide(Fixed):
    """How a DMA's strips carry each element's signal, at the carrier.

    Attributes:
        amplitude: exp(−αρ), shape (elements,).
        phase: βρ in radians, shape (elements,).
        chain_noise: The variance of a radio chain's noise over an element's.
        power_limit: The most that a pilot's Σ|w|² may be; None for no limit.
    """

    amplitude: FloatArray
    phase: FloatArray
    chain_noise: float = 0.0
    power_limit: float | None = None


@dataclass(frozen=True, eq=False)
class Pilots(Fixed):
    """One band's pilots: pilot[t] = direct + Σₙ coefficients[t, n] · element[n] + noise.

    A DMA has no direct term, and each of its strips sums its own elements.

    Attributes:
        count: Pilots in a frame.
        codebook: The phases in radians that are used when the tracker gives none, shape (pilots, elements).
            None in a recording whose patterns are unknown.
        elements: Nominal positions in metres: the surfaces in name order, each row by row; (elements, 3).
        carrier: In Hz.
        receiver: The position (3,) in metres of the band's `receiver`, or else of its first by name.
        direct: Whether the direct path is in the pilots.
        noise: The variance of a sample's noise in observed units; for a DMA, of each element's.
        phase_bits: Each element has 2^bits phases; None for any phase.
        min_amplitude: A RIS element's amplitude at its worst phase.
        waveguide: A DMA's; None for RISs.
    """

    count: int
    codebook: FloatArray | None
    elements: FloatArray
    surfaces: tuple[Surface, ...]
    carrier: float
    receiver: FloatArray
    direct: bool
    noise: float
    phase_bits: int | None = None
    min_amplitude: float = 1.0
    waveguide: Waveguide | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """Of a frame's phases: (pilots, elements)."""
        return self.count, len(self.elements)

    @property
    def spans(self) -> list[slice]:
        """Where each of `surfaces` is along the elements."""
        ends = np.cumsum([0, *(math.prod(surface.grid) for surface in self.surfaces)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @cached_property
    def _hardware(self) -> tuple[Callable[..., bool], tuple[Any, ...], ComplexArray | None]:
        from risenv.site.elements import fill_coefficients, make_law  # loads numba

        guide = self.waveguide
        guided = None if guide is None else (guide.amplitude * np.exp(1j * guide.phase)).astype(np.complex64)
        return fill_coefficients, make_law(guide is not None, self.phase_bits, self.min_amplitude)[:], guided

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_hardware"}

    def coefficients(self, phases: ArrayLike) -> ComplexArray:
        """What flawless hardware makes of phases (..., elements) in radians, as complex64.

        A DMA's phases are clipped to ±π/2, and its coefficients include the waveguide and the conjugate.
        """
        (fill, law, guided), radians = self._hardware, real_phases(phases, "phases")
        if radians.shape[-1:] != (len(self.elements),):
            raise RisenvError(
                f"phases should have the shape (..., {len(self.elements)}), not {radians.shape}."
            )
        found = np.empty(radians.shape, np.complex64)
        if not fill(found, radians, law):
            raise RisenvError("The phases should be finite, and some are NaN or infinite.")
        if (guide := self.waveguide) and guided is not None:
            found *= guided
            if guide.power_limit is not None:
                power = np.square(np.abs(found)).sum(-1, keepdims=True)
                found *= np.sqrt(guide.power_limit / np.maximum(power, guide.power_limit))
        return found

    def focus(self, points: ArrayLike) -> FloatArray:
        """The phases (..., elements) in radians that join points (..., 3) in metres to the receiver."""
        places = np.asarray(points, float)
        if places.shape[-1:] != (3,):
            raise RisenvError(f"points should have the shape (..., 3), not {places.shape}.")
        # About the elements' own centre, so that a far origin costs no precision.
        centre = self.elements.mean(axis=0)
        offsets, places = self.elements - centre, places - centre
        squares = (
            np.square(places).sum(-1, keepdims=True) + np.square(offsets).sum(-1) - 2 * places @ offsets.T
        )
        lengths, wavenumber = np.sqrt(np.abs(squares)), self.carrier / SPEED_OF_LIGHT
        if self.waveguide is None:
            turns = (lengths + np.linalg.norm(self.elements - self.receiver, axis=1)) * wavenumber
            return 2 * np.pi * (turns - np.rint(turns))
        turns = self.waveguide.phase / (2 * np.pi) - lengths * wavenumber
        return 2 * np.pi * (turns - np.rint(turns)).clip(-0.25, 0.25)

    def noise_variance(self, phases: ArrayLike) -> FloatArray:
        """Of each pilot in observed units: shape (pilots,) for RISs, and (strips, pilots) for a DMA."""
        return self.noise_under(self.coefficients(phases))

    def noise_under(self, coefficients: ComplexArray) -> FloatArray:
        """`noise_variance`, from the phases' coefficients (pilots, elements)."""
        if self.waveguide is None:
            return np.full(coefficients.shape[:-1], self.noise)
        parts = coefficients.view(np.float32).reshape(*coefficients.shape[:-1], self.surfaces[0].grid[0], -1)
        gains = np.vecdot(parts, parts).astype(float) + self.waveguide.chain_noise
        return self.noise * (gains.mT if gains.ndim > 1 else gains)


def real_phases(phases: ArrayLike, name: str) -> FloatArray:
    """A user's phases as a contiguous array of float32 or float64."""
    if type(phases) is np.ndarray and phases.dtype.char in "fd" and phases.flags.c_contiguous:
        return phases
    try:
        values = np.asarray(phases)
    except (ValueError, TypeError, RuntimeError):
        raise RisenvError(f"{name} should be an array of radians, not {phases!r:.60}.") from None
    if values.dtype.kind not in "fiu":
        advice = " Take np.angle of coefficients." if values.dtype.kind == "c" else ""
        raise RisenvError(f"{name} should be real numbers in radians, not {values.dtype}.{advice}")
    return np.ascontiguousarray(values, None if values.dtype.char in "fd" else float)
