"""Imperfect clocks, radios and surveys."""

from typing import Annotated

import numpy as np
from pydantic import Field

from risenv.numerics.random import normal
from risenv.scenario.fields import Decibels, Flag, OrOff, Real, Section
from risenv.scenario.hardware.aperture import Aperture
from risenv.scenario.motion.orientation import rotations
from risenv.site import Tolerances

_Seconds = Annotated[Real, Field(ge=0, le=1e-2)]


class Blockage(Section):
    """Spells in which the UE's own path is weaker by `loss_db`. Their lengths in seconds are exponential."""

    loss_db: Annotated[Real, Field(gt=0, le=200)] = 20.0
    mean_blocked: Annotated[Real, Field(ge=1e-9, le=1e9)] = 0.4
    mean_clear: Annotated[Real, Field(ge=1e-9, le=1e9)] = 3.0


class Impairments(Section):
    """The `[impairments]` table. `risenv.site.Tolerances` explains its keys."""

    timing_jitter: _Seconds = 0.0
    clock_bias: _Seconds = 0.0
    random_phase: Flag = False
    evm_db: Annotated[Decibels | None, OrOff] = None
    position_error: Annotated[Real, Field(ge=0, le=1e3)] = 0.0
    tilt_error_deg: Annotated[Real, Field(ge=0, le=180)] = 0.0
    gain_db: Annotated[Real, Field(ge=0, le=30)] = 0.0
    antenna_phase_deg: Annotated[Real, Field(ge=0, le=1e3)] = 0.0
    cable_delay: _Seconds = 0.0

    def tolerances(self) -> Tolerances:
        """What the site says of them."""
        return Tolerances(**self.model_dump())

    def misplace(self, aperture: Aperture, key: int) -> Aperture:
        """Where hardware really is: off by exactly the stated errors, in directions that `key` decides."""
        if not (self.position_error or self.tilt_error_deg):
            return aperture
        vectors = np.array([normal(key, index) for index in range(6)]).reshape(2, 3)
        shift, axis = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        [rotation] = rotations(axis, np.radians([self.tilt_error_deg]))
        return aperture.moved(shift * self.position_error, rotation)
