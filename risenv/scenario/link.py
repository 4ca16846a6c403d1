"""A link: the hardware behind one stream."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from risenv.arrays import FloatArray
from risenv.config.schema import Band
from risenv.numerics.random import label
from risenv.scenario.hardware.aperture import Aperture
from risenv.scenario.hardware.dma import DMA
from risenv.scenario.impairments import Impairments
from risenv.site import Stream, StreamKind


@dataclass(frozen=True, eq=False)
class Link:
    """One way from the UE to the base station in one band.

    Attributes:
        name: `direct`, `dma`, or a surface's name.
        aperture: Where the UE's paths land: the surface, or else the receiver.
    """

    band_name: str
    band: Band
    name: str
    aperture: Aperture
    receiver: Aperture

    @property
    def stream_name(self) -> str:
        return f"{self.band_name}_{self.name}"

    @property
    def kind(self) -> StreamKind:
        return "direct" if self.name == "direct" else "dma" if self.name == "dma" else "ris"

    @cached_property
    def label(self) -> int:
        """What keys its random draws."""
        return label("link", self.band_name, self.name)

    @cached_property
    def ue_offsets(self) -> FloatArray:
        """From the UE's position to its antennas, in metres, shape (antennas, 3)."""
        return self.band.ue.offsets(self.band.wavelength)

    @property
    def shape(self) -> tuple[int, int, int, int, int]:
        """(ue antennas, ports, elements, subcarriers, 2)."""
        sampled = (len(self.receiver.elements), len(self.aperture.elements))
        ports, elements = sampled if self.kind == "ris" else self.receiver.grid
        return self.band.ue.antennas, ports, elements, self.band.subcarriers, 2

    def as_built(self, impairments: Impairments) -> "Link":
        """The link where it really is. A band's links share their receiver, and so its error."""
        receiver = impairments.misplace(self.receiver, label("misplaced", self.band_name))
        if self.kind != "ris":
            return replace(self, aperture=receiver, receiver=receiver)
        surface = impairments.misplace(self.aperture, label("misplaced", self.band_name, self.name))
        return replace(self, aperture=surface, receiver=receiver)

    def describe(self, scale: float, noise_variance: float) -> Stream:
        """What the site says of it, given its scale and the physical variance of its noise."""
        ports, elements, grid = self.receiver.elements, self.aperture.elements, self.aperture.grid
        variance: float | FloatArray = noise_variance / scale**2
        if isinstance(dma := self.band.receiver, DMA):
            elements = elements.reshape(*grid, 3)
            ports = elements.mean(axis=1)
            if dma.chain_noise_db is not None:
                variance = np.broadcast_to(variance * dma.estimate_noise(self.band.wavelength), grid)
        return Stream(
            band=self.band_name,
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
        )


def make_links(name: str, band: Band, centres: dict[str, FloatArray]) -> list[Link]:
    """A band's nominal links.

    Args:
        centres: Each surface's position (3,) by its name, and the receiver's as `direct`.
    """
    receiver = band.receiver.aperture(centres["direct"], band.wavelength, label("failed", name))
    apertures = {
        link: surface.aperture(centres[link], band.wavelength, label("failed", name, link))
        for link, surface in band.surfaces.items()
    }
    return [Link(name, band, link, apertures.get(link, receiver), receiver) for link in band.links]
