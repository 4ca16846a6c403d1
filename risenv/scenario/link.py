"""A link: the hardware on one route."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from risenv.arrays import FloatArray
from risenv.numerics.random import label, normal
from risenv.scenario.band import Band, Route
from risenv.scenario.hardware.aperture import Aperture
from risenv.scenario.hardware.dma import DMA
from risenv.scenario.impairments import Impairments
from risenv.site import Stream, StreamKind


@dataclass(frozen=True, eq=False)
class Link:
    """One way from the UE to a receiver in one band.

    Attributes:
        aperture: Where the UE's paths land: the surface, or else the receiver.
        port_phases: Each port's phase offset in radians, shape (ports,); None if all are 0.
    """

    route: Route
    band: Band
    aperture: Aperture
    receiver: Aperture
    port_phases: FloatArray | None = None

    @property
    def kind(self) -> StreamKind:
        return "direct" if self.route.name == "direct" else "dma" if self.route.name == "dma" else "ris"

    @property
    def dma(self) -> DMA | None:
        receiver = self.band.all_receivers[self.route.receiver]
        return receiver if isinstance(receiver, DMA) else None

    @cached_property
    def landing(self) -> tuple[str, ...]:
        """Names where its paths land. The receivers of one surface share the paths that reach it."""
        return tuple(filter(None, self.route[2 if self.kind == "ris" else 1 :]))

    @cached_property
    def label(self) -> int:
        """What keys its paths' random draws."""
        return label("link", self.route.band, *self.landing)

    @cached_property
    def ue_offsets(self) -> FloatArray:
        """From the UE's position to its antennas in its own frame, in metres, shape (antennas, 3)."""
        return self.band.ue.offsets(self.band.wavelength)

    @property
    def shape(self) -> tuple[int, int, int, int, int]:
        """(ue antennas, ports, elements, subcarriers, 2)."""
        ports, elements = (
            len(self.receiver.elements),
            len(self.aperture.elements) if self.kind == "ris" else 1,
        )
        if self.kind == "dma":
            ports, elements = self.receiver.grid
        return self.band.ue.antennas, ports, elements, self.band.subcarriers, 2

    def as_built(self, impairments: Impairments) -> "Link":
        """The link as it really is. A receiver's links share its errors."""
        band, receiver_name, name = self.route
        whose = (band, "receivers", receiver_name) if receiver_name else (band,)
        receiver = surface = impairments.misplace(self.receiver, label("misplaced", *whose))
        if self.kind == "ris":
            surface = impairments.misplace(self.aperture, label("misplaced", band, name))
        phases = None
        if spread := math.radians(impairments.antenna_phase_deg):
            key = label("antenna phases", *whose)
            phases = spread * np.array([normal(key, port) for port in range(self.shape[1])])
        return replace(self, aperture=surface, receiver=receiver, port_phases=phases)

    def describe(self, scale: float, noise_variance: float) -> Stream:
        """What the site says of it, given its scale and the physical variance of its noise."""
        ports, elements, grid = self.receiver.elements, self.aperture.elements, self.aperture.grid
        port_grid = self.receiver.grid if self.receiver.is_regular else None
        variance: float | FloatArray = noise_variance / scale**2
        if dma := self.dma:
            elements = elements.reshape(*grid, 3)
            ports, port_grid = elements.mean(axis=1), (grid[0], 1)
            if dma.chain_noise_db is not None:
                variance = np.broadcast_to(variance * dma.estimate_noise(self.band.wavelength), grid)
        return Stream(
            band=self.route.band,
            kind=self.kind,
            shape=self.shape,
            carrier=self.band.carrier,
            frequencies=self.band.frequencies,
            scale=scale,
            noise_variance=variance,
            ue_offsets=self.ue_offsets,
            ports=ports,
            elements=None if self.kind == "direct" else elements,
            normal=self.aperture.normal,
            grid=(1, 1) if self.kind == "direct" else grid,
            receiver=self.route.receiver,
            port_grid=port_grid,
        )


def make_link(route: Route, band: Band, landing: FloatArray, receiver: FloatArray) -> Link:
    """A nominal link, from the positions (3,) of where its paths land and of its receiver."""
    whose = (route.band, "receivers", route.receiver) if route.receiver else (route.band,)
    antennas = band.all_receivers[route.receiver].aperture(receiver, band.wavelength, label("failed", *whose))
    if route.name not in band.surfaces:
        return Link(route, band, antennas, antennas)
    key = label("failed", route.band, route.name)
    return Link(route, band, band.surfaces[route.name].aperture(landing, band.wavelength, key), antennas)
