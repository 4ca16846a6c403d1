"""What a RIS and a DMA share: a flat grid of elements that faces one way."""

from abc import abstractmethod
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from risenv.arrays import FloatArray
from risenv.numerics.random import uniforms
from risenv.scenario.fields import Direction, Flag, OrOff, Point, Real, Section, Share, Whole
from risenv.scenario.hardware.aperture import UP, Aperture, grid_points, plane_axes


class PhaseLimits(Section):
    """The limits of the elements that an agent or a tracker sets.

    Attributes:
        phase_bits: Each element has 2^bits phases; None for any phase.
        min_amplitude: A RIS element's amplitude at its worst phase.
    """

    phase_bits: Annotated[Annotated[Whole, Field(ge=1, le=16)] | None, OrOff] = None
    min_amplitude: Share = 1.0


class Panel(Section):
    """A flat surface. A traced scene gives its `position`."""

    position: Point | None = None
    normal: Direction
    up: Direction = UP
    two_sided: Flag = False
    pattern_exponent: Annotated[Annotated[Real, Field(ge=0, le=1000)] | None, OrOff] = None
    failed_share: Share = 0.0

    def idle_keys(self) -> dict[str, str]:
        return {} if self.pattern_exponent is None else {"two_sided": "pattern_exponent"}

    @model_validator(mode="after")
    def _has_a_plane(self) -> Self:
        self.axes()
        return self

    @abstractmethod
    def offsets(self, wavelength: float) -> tuple[FloatArray, FloatArray]:
        """From the centre to the sampled rows (rows,) and columns (columns,), in metres."""

    def axes(self) -> FloatArray:
        """The unit vectors along which the column and the row index grow, and the normal; shape (3, 3)."""
        return plane_axes(self.normal, self.up)

    @property
    def size(self) -> int:
        """How many elements are sampled."""
        rows, columns = self.offsets(1.0)
        return len(rows) * len(columns)

    def aperture(self, centre: FloatArray, wavelength: float, key: int) -> Aperture:
        """The sampled elements about `centre` (3,). `key` decides which have failed."""
        axes, (rows, columns) = self.axes(), self.offsets(wavelength)
        elements = grid_points(centre, axes, rows, columns)
        response = None
        if self.failed_share:
            order = np.argsort(uniforms(key, len(elements)))
            response = np.ones(len(elements))
            response[order[: round(self.failed_share * len(elements))]] = 0
        grid = len(rows), len(columns)
        return Aperture(centre, elements, grid, axes[2], self.pattern_exponent, response, not self.two_sided)
