"""A band: one carrier, with its own antennas, surfaces and pilots."""

import re
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from risenv.arrays import SPEED_OF_LIGHT, FloatArray
from risenv.scenario.fields import Flag, OrOff, Real, Section, Share, Whole
from risenv.scenario.hardware import Receiver, Surface
from risenv.scenario.hardware.antennas import UE
from risenv.scenario.hardware.dma import DMA
from risenv.scenario.hardware.panel import Panel, PhaseLimits

MOST_PILOT_PHASES = 2**27
MOST_WAYS = 2**26


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", name):
        raise ValueError("a name has up to 40 letters, digits, '_' or '-'.")
    return name


Name = Annotated[str, AfterValidator(_plain_name)]


class Route(NamedTuple):
    """One way from the UE to a receiver.

    Attributes:
        receiver: Its name; empty for the band's `receiver`.
        name: `direct`, `dma`, or a surface's name; or `pilots` for all of them together.
    """

    band: str
    receiver: str
    name: str

    @property
    def stream(self) -> str:
        return "_".join(filter(None, self))

    @property
    def receiver_key(self) -> str:
        """Its receiver's table in a configuration."""
        return f"bands.{self.band}." + (f"receivers.{self.receiver}" if self.receiver else "receiver")


class PilotSettings(PhaseLimits):
    """The `[bands.NAME.pilots]` table."""

    count: Annotated[Whole, Field(ge=1, le=65_536)]


class Band(Section):
    """A `[bands.NAME]` table."""

    carrier: Annotated[Real, Field(ge=1e6, le=1e13)]
    bandwidth: Annotated[Real, Field(ge=1e3)]
    subcarriers: Annotated[Whole, Field(ge=1, le=65_536)]
    p_uplink: Share = 1.0
    direct: Flag = True
    ue: UE = UE()
    receiver: Annotated[Receiver | None, OrOff] = None
    receivers: dict[Name, Receiver] = Field(default_factory=dict, max_length=256)
    surfaces: dict[Name, Surface] = Field(default_factory=dict, max_length=64)
    pilots: Annotated[PilotSettings | None, OrOff] = None

    @property
    def wavelength(self) -> float:
        return SPEED_OF_LIGHT / self.carrier

    @property
    def frequencies(self) -> FloatArray:
        """Of the subcarriers, centred on the carrier, in Hz, shape (subcarriers,)."""
        index = np.arange(self.subcarriers) - (self.subcarriers - 1) / 2
        return self.carrier + index * (self.bandwidth / self.subcarriers)

    @property
    def all_receivers(self) -> dict[str, Receiver]:
        """By name, where `receiver` has the empty one."""
        return ({} if self.receiver is None else {"": self.receiver}) | self.receivers

    @property
    def has_dma(self) -> bool:
        return any(isinstance(receiver, DMA) for receiver in self.all_receivers.values())

    def routes(self, band: str) -> list[Route]:
        """Every way from the UE to a receiver, given the band's own name."""
        return [
            Route(band, name, link)
            for name, receiver in self.all_receivers.items()
            for link in (
                ["dma"] if isinstance(receiver, DMA) else ["direct"] * self.direct + [*self.surfaces]
            )
        ]

    def stream_names(self, band: str) -> list[str]:
        """One for each route, or with pilots one for each receiver."""
        routes = [Route(band, name, "pilots") for name in self.all_receivers]
        return [route.stream for route in (routes if self.pilots else self.routes(band))]

    def panel(self, route: Route) -> Panel | None:
        """The RIS or DMA that a route's paths land on."""
        hardware = self.surfaces.get(route.name) or self.all_receivers[route.receiver]
        return hardware if isinstance(hardware, Panel) else None

    def idle_keys(self) -> dict[str, str]:
        return {"bandwidth": "subcarriers"} if self.subcarriers == 1 else {}

    def frame_bytes(self, per_element: bool = False) -> int:
        """The size of one frame of its streams, or of those that it would have without pilots."""
        sampled, elements = 0, self.direct + sum(surface.size for surface in self.surfaces.values())
        for receiver in self.all_receivers.values():
            ports, own = (
                (receiver.strips, receiver.elements) if isinstance(receiver, DMA) else (receiver.size, 0)
            )
            sampled += ports * (self.pilots.count if self.pilots and not per_element else own or elements)
        return 8 * self.ue.antennas * sampled * self.subcarriers

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.all_receivers:
            raise ValueError("receiver is missing: give that table, or named ones under receivers.")
        if self.bandwidth > self.carrier:
            raise ValueError(f"bandwidth = {self.bandwidth:g} Hz is more than carrier = {self.carrier:g} Hz.")
        if self.has_dma and (self.surfaces or not self.direct):
            raise ValueError(
                "a band with a DMA has that one stream: it takes neither surfaces nor direct = false."
            )
        if not (self.direct or self.surfaces):
            raise ValueError("no stream is left. Set direct = true, add a surface, or set the band to false.")
        if {"direct", "dma"} & set(self.surfaces):
            raise ValueError("a surface cannot be named 'direct' or 'dma'.")
        return self

    @model_validator(mode="after")
    def _has_patterns_to_set(self) -> Self:
        if self.pilots is None:
            return self
        if self.has_dma and len(self.all_receivers) > 1:
            raise ValueError("pilots set the patterns of one DMA, so it must be the band's only receiver.")
        if self.has_dma and self.pilots.min_amplitude < 1:
            raise ValueError("pilots.min_amplitude has no effect on a DMA, whose phases set its amplitudes.")
        if not (self.has_dma or self.surfaces):
            raise ValueError("pilots need a surface or a DMA. Add one, or set pilots = false.")
        for name, surface in self.surfaces.items():
            if getattr(surface, "stride", 1) != 1:
                raise ValueError(
                    f"every element reflects a pilot, so pilots need surfaces.{name}.stride = 1."
                )
        elements = sum(panel.size for panel in (self.surfaces or self.all_receivers).values())
        if (phases := self.pilots.count * elements) > MOST_PILOT_PHASES:
            raise ValueError(
                f"a frame's pilots would have {phases:,} phases; the limit is {MOST_PILOT_PHASES:,}."
            )
        ways = elements * sum(receiver.size for receiver in self.all_receivers.values())
        if self.surfaces and ways > MOST_WAYS:
            raise ValueError(
                f"elements times receive antennas is {ways:,}; the limit with pilots is {MOST_WAYS:,}."
            )
        return self
