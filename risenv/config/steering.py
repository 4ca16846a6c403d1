"""The `[steering]` table."""

from typing import Annotated, Literal

from risenv.scenario.fields import OrOff
from risenv.scenario.hardware.panel import PhaseLimits
from risenv.scenario.impairments import Blockage


class Steering(PhaseLimits):
    """How an agent steers a surface. An `action` turns the beam, or sets every element's phase."""

    action: Literal["direction", "phases"] = "direction"
    blockage: Annotated[Blockage | None, OrOff] = None
