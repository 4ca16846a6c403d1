"""Every table and key of a configuration. Units are SI unless a key names another."""

import math
import re
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from risenv.arrays import SPEED_OF_LIGHT, FloatArray
from risenv.config.steering import Steering
from risenv.scenario.fields import Decibels, Flag, OrOff, Point, Real, Section, Share, Whole, one_of
from risenv.scenario.hardware import Receiver, Surface
from risenv.scenario.hardware.antennas import UE
from risenv.scenario.hardware.dma import DMA
from risenv.scenario.impairments import Impairments
from risenv.scenario.motion import Motion
from risenv.scenario.motion.straight import Straight
from risenv.site import Area

MOST_FRAMES = 10**7
MOST_FRAME_BYTES = 2**30


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", name):
        raise ValueError("a name has up to 40 letters, digits, '_' or '-'.")
    return name


_Name = Annotated[str, AfterValidator(_plain_name)]


class Box(Section):
    """The `[area]` table."""

    low: Point
    high: Point

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        for axis, low, high in zip("xyz", self.low, self.high, strict=True):
            if low > high:
                raise ValueError(f"low is above high along {axis}: {low:g} > {high:g}.")
        return self

    def as_area(self) -> Area:
        return Area(np.array(self.low), np.array(self.high))


class Timing(Section):
    """The `[episode]` table."""

    duration: Annotated[Real, Field(ge=1e-9, le=1e9)] = 0.5
    frame: Annotated[Real, Field(ge=1e-9, le=1e9)] = 0.01

    @property
    def frames(self) -> int:
        """How many of the times 0, frame, 2·frame, … come before the end."""
        return math.ceil(self.duration / self.frame * (1 - 1e-12))

    @model_validator(mode="after")
    def _has_frames(self) -> Self:
        if self.frame > self.duration:
            raise ValueError(f"frame = {self.frame:g} s is longer than duration = {self.duration:g} s.")
        if self.frames > MOST_FRAMES:
            raise ValueError(f"duration / frame is {self.frames:,} frames; the limit is {MOST_FRAMES:,}.")
        return self


class Statistical(Section):
    """The propagation of Hu et al. (2024), section II-A."""

    kind: Literal["statistical"] = "statistical"
    los: Literal["per_frame", "persistent", "always", "never"] = "per_frame"
    reflections: Annotated[Whole, Field(ge=0, le=10_000)] = 10
    reflection_variance: Annotated[Real, Field(ge=0, le=1e3)] = 0.1
    diffuse: Flag = True

    def idle_keys(self) -> dict[str, str]:
        if self.reflections == 0:
            return {"reflection_variance": "reflections"}
        return {"reflections": "reflection_variance"} if self.reflection_variance == 0 else {}


class Traced(Section):
    """Paths from the folder `scene`, or from the built-in street if there is none."""

    kind: Literal["traced"] = "traced"
    scene: Annotated[Annotated[str, Field(strict=True)] | None, OrOff] = None
    base_station: Annotated[Whole, Field(ge=0)] = 0
    snap: Flag = False


if TYPE_CHECKING:
    Propagation = Statistical | Traced
else:
    Propagation = one_of(Statistical, Traced)


class Noise(Section):
    """The `[noise]` table. `variance` is physical, and takes the place of `snr_db` and `reference`."""

    enabled: Flag = True
    snr_db: Decibels = 10.0
    reference: Annotated[str, Field(strict=True)] = "each"
    variance: Annotated[Annotated[Real, Field(gt=0, le=1)] | None, OrOff] = None

    def idle_keys(self) -> dict[str, str]:
        if not self.enabled:
            return dict.fromkeys(["snr_db", "reference", "variance"], "enabled")
        return {} if self.variance is None else {"reference": "variance"}


class Band(Section):
    """One carrier, with its own antennas and surfaces."""

    carrier: Annotated[Real, Field(ge=1e6, le=1e13)]
    bandwidth: Annotated[Real, Field(ge=1e3)]
    subcarriers: Annotated[Whole, Field(ge=1, le=65_536)]
    p_uplink: Share = 1.0
    direct: Flag = True
    ue: UE = UE()
    receiver: Receiver
    surfaces: dict[_Name, Surface] = Field(default_factory=dict, max_length=64)

    @property
    def wavelength(self) -> float:
        return SPEED_OF_LIGHT / self.carrier

    @property
    def frequencies(self) -> FloatArray:
        """Of the subcarriers, centred on the carrier, in Hz, shape (subcarriers,)."""
        index = np.arange(self.subcarriers) - (self.subcarriers - 1) / 2
        return self.carrier + index * (self.bandwidth / self.subcarriers)

    @property
    def links(self) -> list[str]:
        """The names of its links; a stream is called `<band>_<link>`."""
        return ["dma"] if isinstance(self.receiver, DMA) else ["direct"] * self.direct + list(self.surfaces)

    def idle_keys(self) -> dict[str, str]:
        return {"bandwidth": "subcarriers"} if self.subcarriers == 1 else {}

    def frame_bytes(self) -> int:
        """The size of one frame of its CSI."""
        if isinstance(self.receiver, DMA):
            sampled = self.receiver.strips * self.receiver.elements
        else:
            ports = len(self.receiver.aperture(np.zeros(3), 1.0, 0).elements)
            grids = (surface.offsets(1.0) for surface in self.surfaces.values())
            sampled = ports * (self.direct + sum(len(rows) * len(columns) for rows, columns in grids))
        return 8 * self.ue.antennas * sampled * self.subcarriers

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.bandwidth > self.carrier:
            raise ValueError(f"bandwidth = {self.bandwidth:g} Hz is more than carrier = {self.carrier:g} Hz.")
        if isinstance(self.receiver, DMA) and (self.surfaces or not self.direct):
            raise ValueError(
                "a band with a DMA has that one stream: it takes neither surfaces nor direct = false."
            )
        if not self.links:
            raise ValueError("no stream is left. Set direct = true, add a surface, or set the band to false.")
        if {"direct", "dma"} & set(self.surfaces):
            raise ValueError("a surface cannot be named 'direct' or 'dma'.")
        return self


class Config(Section):
    """A whole configuration. A traced scene gives the `area`, which may then be left out or crop it."""

    headline: Literal["smoothed_axial", "smoothed_euclidean", "online_axial", "online_euclidean"] = (
        "smoothed_axial"
    )
    area: Annotated[Box | None, OrOff] = None
    episode: Timing = Timing()
    motion: Motion = Straight()
    propagation: Propagation = Statistical()
    noise: Noise = Noise()
    impairments: Impairments = Impairments()
    steering: Steering | None = None
    bands: Annotated[dict[_Name, Band], Field(max_length=32)]

    def idle_keys(self) -> dict[str, str]:
        idle = {}
        for name, band in self.bands.items():
            if isinstance(band.receiver, DMA) and self.steering is None:  # pilot estimates cancel the weights
                dma = f"bands.{name}.receiver"
                idle[f"{dma}.permittivity"] = "steering"
                if band.receiver.chain_noise_db is None:
                    idle[f"{dma}.attenuation"] = f"{dma}.chain_noise_db"
        return idle

    @model_validator(mode="after")
    def _is_playable(self) -> Self:
        if not self.bands:
            raise ValueError("bands is empty: keep at least one.")
        if not any(band.p_uplink for band in self.bands.values()):
            raise ValueError("p_uplink is 0 in all bands, so the UE would never transmit.")
        streams = [f"{name}_{link}" for name, band in self.bands.items() for link in band.links]
        if len(set(streams)) < len(streams):
            raise ValueError(f"two streams would be named {max(streams, key=streams.count)!r}. Rename one.")
        size = sum(band.frame_bytes() for band in self.bands.values())
        if size > MOST_FRAME_BYTES:
            raise ValueError(
                f"one frame of CSI would take {size / 2**30:,.1f} GiB; the limit is 1 GiB. "
                "Use a stride, or fewer antennas, elements or subcarriers."
            )
        return self

    @model_validator(mode="after")
    def _is_placed(self) -> Self:
        if isinstance(self.propagation, Traced):
            return self
        if self.area is None:
            raise ValueError("area is missing; only a traced scene gives its own.")
        for key, position in self.positions().items():
            if position is None:
                raise ValueError(f"{key} is missing; only a traced scene gives its own.")
        return self

    def positions(self) -> dict[str, Point | None]:
        """Every receiver's and surface's `position`, by its full key."""
        found = {}
        for name, band in self.bands.items():
            found[f"bands.{name}.receiver.position"] = band.receiver.position
            for link, surface in band.surfaces.items():
                found[f"bands.{name}.surfaces.{link}.position"] = surface.position
        return found
