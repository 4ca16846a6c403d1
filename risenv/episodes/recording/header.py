"""The JSON header of a recording: its site, and where it came from."""

import json
import math
from dataclasses import asdict
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from risenv.errors import RisenvError
from risenv.site import Area, Pilots, Site, Stream, StreamKind, Tolerances
from risenv.site.pilots import Surface, Waveguide

FORMAT = "risenv recording"
VERSION = 2
MAX_STEPS = 50_000_000
MAX_SOUNDING_BYTES = 2**28

Headline = Literal["smoothed_axial", "smoothed_euclidean", "online_axial", "online_euclidean"]
_Point = tuple[float, float, float]
_StreamName = Annotated[str, Field(pattern=r"^[^/\x00]+_[^/\x00]+$")]


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _AreaEntry(_Entry):
    low: _Point
    high: _Point

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if any(low > high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError("low is above high")
        return self


class _StreamEntry(_Entry):
    band: str
    kind: StreamKind
    shape: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt, Literal[2]]
    carrier: PositiveFloat
    frequencies: list[PositiveFloat]
    scale: PositiveFloat
    noise_variance: Annotated[float, Field(ge=0)] | list[list[Annotated[float, Field(ge=0)]]]
    ue_offsets: list[_Point]
    ports: list[_Point]
    elements: list[_Point] | list[list[_Point]] | None
    normal: _Point | None
    grid: tuple[PositiveInt, PositiveInt]
    receiver: str = ""
    port_grid: tuple[PositiveInt, PositiveInt] | None = None
    measured: bool = False
    amplitude_only: bool = False
    incomplete: bool = False

    @model_validator(mode="after")
    def _fits_its_shape(self) -> Self:
        if 4 * math.prod(self.shape) > MAX_SOUNDING_BYTES:
            raise ValueError(f"one sounding is over the limit of {MAX_SOUNDING_BYTES >> 20} MiB")
        antennas, ports, elements, subcarriers, _ = self.shape
        allowed: dict[str, list[tuple[int, ...]]] = {
            "frequencies": [(subcarriers,)],
            "noise_variance": [(), (ports, elements)],
            "ue_offsets": [(antennas, 3)],
            "ports": [(ports, 3)],
            "elements": [{"ris": (elements, 3), "dma": (ports, elements, 3)}.get(self.kind, ())],
            "normal": [(3,) if self.kind in ("ris", "dma") else ()],
        }
        for name, shapes in allowed.items():
            if np.shape(getattr(self, name)) not in shapes:
                raise ValueError(f"{name} does not fit a {self.kind} stream of shape {self.shape}")
        return self

    def stream(self, measured: bool) -> Stream:
        """Version 1 says that CSI was `measured` only by having no origin."""
        return Stream(**_as_arrays(self, measured=self.measured or measured))


class _SurfaceEntry(_Entry):
    name: str
    grid: tuple[PositiveInt, PositiveInt]
    normal: _Point
    two_sided: bool
    pattern_exponent: NonNegativeFloat | None


class _WaveguideEntry(_Entry):
    amplitude: list[NonNegativeFloat]
    phase: list[float]
    chain_noise: NonNegativeFloat
    power_limit: PositiveFloat | None


class _PilotsEntry(_Entry):
    count: PositiveInt
    codebook: list[list[float]] | None
    elements: list[_Point]
    surfaces: tuple[_SurfaceEntry, ...]
    carrier: PositiveFloat
    receiver: _Point
    direct: bool
    noise: NonNegativeFloat
    phase_bits: Annotated[int, Field(ge=1, le=16)] | None
    min_amplitude: Annotated[float, Field(ge=0, le=1)]
    waveguide: _WaveguideEntry | None

    @model_validator(mode="after")
    def _counts_agree(self) -> Self:
        rows = [
            *(self.codebook or ()),
            *([self.waveguide.amplitude, self.waveguide.phase] if self.waveguide else ()),
        ]
        sizes = {
            len(self.elements),
            sum(math.prod(surface.grid) for surface in self.surfaces),
            *map(len, rows),
        }
        if len(sizes) > 1 or (self.codebook is not None and len(self.codebook) != self.count):
            raise ValueError("the numbers of pilots or of elements differ")
        return self

    def pilots(self) -> Pilots:
        surfaces = tuple(Surface(**_as_arrays(surface)) for surface in self.surfaces)
        waveguide = None if self.waveguide is None else Waveguide(**_as_arrays(self.waveguide))
        return Pilots(**_as_arrays(self, surfaces=surfaces, waveguide=waveguide))


def _as_arrays(entry: _Entry, **changes: Any) -> dict[str, Any]:
    """An entry's fields, with its lists and points as arrays."""

    def is_array(value: Any) -> bool:
        return isinstance(value, list) or (isinstance(value, tuple) and all(type(x) is float for x in value))

    return {name: np.array(value) if is_array(value) else value for name, value in entry} | changes


class _SiteEntry(_Entry):
    area: _AreaEntry
    duration: PositiveFloat
    frame: PositiveFloat
    bands: tuple[str, ...] = Field(min_length=1)
    streams: dict[_StreamName, _StreamEntry]
    tolerances: Tolerances
    pilots: dict[str, _PilotsEntry] = {}
    orientation_known: bool = True

    @model_validator(mode="after")
    def _bands_have_streams(self) -> Self:
        if sorted(self.bands) != sorted({stream.band for stream in self.streams.values()}):
            raise ValueError("the bands are not those of the streams")
        counts = {
            (stream.band, stream.shape[2]) for stream in self.streams.values() if stream.kind == "pilots"
        }
        if counts != {(band, pilots.count) for band, pilots in self.pilots.items()}:
            raise ValueError("the pilots are not those of the streams")
        return self


class Header(_Entry):
    """`origin` is the configuration that was simulated, and None for measured CSI."""

    site: _SiteEntry
    headline: Headline
    source_domain: str | None
    origin: dict[str, Any] | None

    def build_site(self) -> Site:
        entry = self.site
        area = Area(np.array(entry.area.low), np.array(entry.area.high))
        streams = {name: stream.stream(self.origin is None) for name, stream in entry.streams.items()}
        pilots = {band: each.pilots() for band, each in entry.pilots.items()}
        return Site(
            area,
            entry.duration,
            entry.frame,
            entry.bands,
            streams,
            entry.tolerances,
            pilots,
            entry.orientation_known,
        )


def encode_header(
    site: Site, headline: str, source_domain: str | None = None, origin: dict[str, Any] | None = None
) -> bytes:
    """ASCII JSON, checked as a reader will check it."""
    fields = {"site": asdict(site), "headline": headline, "source_domain": source_domain, "origin": origin}
    text = json.dumps(fields, default=lambda array: array.tolist()).encode()
    decode_header(text)
    return text


def decode_header(text: bytes) -> Header:
    try:
        return Header.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, ("header", *first["loc"])))
        raise RisenvError(f"{where!r} is wrong: {first['msg'].removeprefix('Value error, ')}.") from None
