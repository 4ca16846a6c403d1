"""The `[steering]` table."""

from typing import Annotated, Literal

from pydantic import Field

from risenv.scenario.fields import OrOff, Real, Section, Share, Whole

_Seconds = Annotated[Real, Field(ge=1e-9, le=1e9)]


class Blockage(Section):
    """Spells in which the user's own path is weaker by `loss_db`. Their lengths are exponential."""

    loss_db: Annotated[Real, Field(gt=0, le=200)] = 20.0
    mean_blocked: _Seconds = 0.4
    mean_clear: _Seconds = 3.0


class Steering(Section):
    """How an agent steers a surface.

    Attributes:
        action: Whether an action turns the beam or sets every element's phase.
        phase_bits: Each element has 2^bits phases; None for any phase.
        min_amplitude: A RIS element's amplitude at its worst phase.
    """

    action: Literal["direction", "phases"] = "direction"
    phase_bits: Annotated[Annotated[Whole, Field(ge=1, le=16)] | None, OrOff] = None
    min_amplitude: Share = 1.0
    blockage: Annotated[Blockage | None, OrOff] = None
