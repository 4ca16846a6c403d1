"""Imperfect clocks, radios and surveys."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from risenv.numerics.random import normal
from risenv.scenario.fields import Decibels, Flag, OrOff, Real, Section
from risenv.scenario.hardware.aperture import Aperture
from risenv.site import Tolerances

_Seconds = Annotated[Real, Field(ge=0, le=1e-2)]


class Impairments(Section):
    """The `[impairments]` table. `risenv.site.Tolerances` explains its keys."""

    timing_jitter: _Seconds = 0.0
    clock_bias: _Seconds = 0.0
    random_phase: Flag = False
    evm_db: Annotated[Decibels | None, OrOff] = None
    position_error: Annotated[Real, Field(ge=0, le=1e3)] = 0.0
    tilt_error_deg: Annotated[Real, Field(ge=0, le=180)] = 0.0

    def tolerances(self) -> Tolerances:
        """What the site says of them."""
        return Tolerances(**self.model_dump())

    def misplace(self, aperture: Aperture, key: int) -> Aperture:
        """Where hardware really is: off by exactly the stated errors, in directions that `key` decides."""
        if not (self.position_error or self.tilt_error_deg):
            return aperture
        vectors = np.array([normal(key, index) for index in range(6)]).reshape(2, 3)
        shift, axis = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        cross, angle = np.cross(np.eye(3), axis), math.radians(self.tilt_error_deg)
        rotation = np.eye(3) + math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross  # Rodrigues
        return aperture.moved(shift * self.position_error, rotation)
