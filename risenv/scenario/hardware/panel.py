"""What a RIS and a DMA share: a flat grid of elements that faces one way."""

from abc import abstractmethod
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from risenv.arrays import FloatArray
from risenv.numerics.random import uniform
from risenv.scenario.fields import Direction, OrOff, Point, Real, Section, Share
from risenv.scenario.hardware.aperture import Aperture


class Panel(Section):
    """A flat surface. A traced scene gives its `position`."""

    position: Point | None = None
    normal: Direction
    up: Direction = (0.0, 0.0, 1.0)
    pattern_exponent: Annotated[Annotated[Real, Field(ge=0, le=1000)] | None, OrOff] = None
    failed_share: Share = 0.0

    @model_validator(mode="after")
    def _has_a_plane(self) -> Self:
        if np.linalg.norm(np.cross(_unit(self.up), _unit(self.normal))) < 1e-6:
            raise ValueError(
                f"up = {list(self.up)} is parallel to the normal. Give another, as up = [0, 1, 0]."
            )
        return self

    @abstractmethod
    def offsets(self, wavelength: float) -> tuple[FloatArray, FloatArray]:
        """From the centre to the sampled rows (rows,) and columns (columns,), in metres."""

    def axes(self) -> FloatArray:
        """The unit vectors along which the column and the row index grow, and the normal; shape (3, 3)."""
        normal = _unit(self.normal)
        across = _unit(np.cross(self.up, normal))
        return np.array([across, np.cross(normal, across), normal])

    def aperture(self, centre: FloatArray, wavelength: float, key: int) -> Aperture:
        """The sampled elements about `centre` (3,). `key` decides which have failed."""
        across, upward, normal = self.axes()
        rows, columns = self.offsets(wavelength)
        elements = (centre + rows[:, None, None] * upward + columns[:, None] * across).reshape(-1, 3)
        response = None
        if self.failed_share:
            order = np.argsort([uniform(key, element) for element in range(len(elements))])
            response = np.ones(len(elements))
            response[order[: round(self.failed_share * len(elements))]] = 0
        return Aperture(centre, elements, (len(rows), len(columns)), normal, self.pattern_exponent, response)


def _unit(vector: Point | FloatArray) -> FloatArray:
    return np.array(vector) / np.linalg.norm(vector)
