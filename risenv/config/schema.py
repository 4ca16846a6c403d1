"""Every table and key of a configuration. Units are SI unless a key names another."""

import math
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from risenv.config.noise import Noise
from risenv.config.steering import Steering
from risenv.scenario.band import Band, Name, Route
from risenv.scenario.fields import Decibels, Flag, OrOff, Point, Real, Section, Share, Whole, one_of
from risenv.scenario.hardware import Receiver, Surface
from risenv.scenario.hardware.dma import DMA
from risenv.scenario.impairments import Blockage, Impairments
from risenv.scenario.motion import Motion
from risenv.scenario.motion.listed import Listed
from risenv.scenario.motion.straight import Straight
from risenv.site import Area

MOST_FRAMES = 10**7
MOST_FRAME_BYTES = 2**30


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


class Rician(Section):
    """Rician fading. A leg of d metres loses a + b·log₁₀ d decibels, for the pair [a, b]."""

    kind: Literal["rician"] = "rician"
    k_factor: Annotated[Real, Field(ge=1e-6, le=1e12)] = 10.0
    direct_loss_db: tuple[Decibels, Decibels] = (32.6, 36.7)
    surface_loss_db: tuple[Decibels, Decibels] = (30.0, 22.0)


if TYPE_CHECKING:
    Propagation = Statistical | Traced | Rician
else:
    Propagation = one_of(Statistical, Traced, Rician)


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
    blockage: Annotated[Blockage | None, OrOff] = None
    steering: Steering | None = None
    splits: Annotated[dict[str, Share] | None, OrOff] = None
    bands: Annotated[dict[Name, Band], Field(max_length=32)]

    @property
    def spells(self) -> Blockage | None:
        """The blockage, which steering gives in its own table."""
        return self.blockage if self.steering is None else self.steering.blockage

    def idle_keys(self) -> dict[str, str]:
        idle = {}
        for name, band in self.bands.items():
            for route in band.routes(name):
                dma = band.panel(route)
                # Per-element estimates cancel the weights.
                if isinstance(dma, DMA) and self.steering is None and band.pilots is None:
                    key = route.receiver_key
                    idle[f"{key}.permittivity"] = f"bands.{name}.pilots"
                    if dma.chain_noise_db is None:
                        idle[f"{key}.attenuation"] = f"{key}.chain_noise_db"
        return idle

    @model_validator(mode="after")
    def _is_playable(self) -> Self:
        if not self.bands:
            raise ValueError("bands is empty: keep at least one.")
        if not any(band.p_uplink for band in self.bands.values()):
            raise ValueError("p_uplink is 0 in all bands, so the UE would never transmit.")
        streams = [route.stream for name, band in self.bands.items() for route in band.routes(name)]
        streams += [
            each for name, band in self.bands.items() if band.pilots for each in band.stream_names(name)
        ]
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
        if isinstance(self.motion, Listed):
            raise ValueError("motion.kind = 'listed' follows a traced scene's points, and there is no scene.")
        for key, hardware in self.hardware().items():
            if getattr(hardware, "base_station", None) is not None:
                raise ValueError(f"{key}.base_station is one of a traced scene's, and there is no scene.")
        if self.area is None:
            raise ValueError("area is missing; only a traced scene gives its own.")
        for key, position in self.positions().items():
            if position is None:
                raise ValueError(f"{key} is missing; only a traced scene gives its own.")
        return self

    def hardware(self) -> dict[str, Receiver | Surface]:
        """Every receiver and surface, by the key of its table."""
        found: dict[str, Receiver | Surface] = {}
        for name, band in self.bands.items():
            found |= {Route(name, own, "").receiver_key: each for own, each in band.all_receivers.items()}
            found |= {f"bands.{name}.surfaces.{own}": surface for own, surface in band.surfaces.items()}
        return found

    def positions(self) -> dict[str, Point | None]:
        """Every receiver's and surface's `position`, by its full key."""
        return {f"{key}.position": each.position for key, each in self.hardware().items()}
