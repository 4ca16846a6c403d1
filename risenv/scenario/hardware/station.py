"""What every kind of receiver has."""

from typing import Annotated

from pydantic import Field

from risenv.scenario.fields import OrOff, Section, Whole


class Station(Section):
    """A receiver. In a traced scene it stands at `base_station`, by default `propagation.base_station`."""

    base_station: Annotated[Annotated[Whole, Field(ge=0)] | None, OrOff] = None
