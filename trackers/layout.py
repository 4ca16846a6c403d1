"""What weights remember of the site that they were trained on, and whether they serve another."""

import zlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

import risenv
from risenv.arrays import FloatArray
from risenv.errors import RisenvError
from risenv.evaluation.players.provenance import read_provenance
from risenv.files import PathLike
from risenv.site import Area, Pilots, Site, Stream, StreamKind

Point = tuple[float, float, float]

SAME_PLACE = 1e-3  # metres
_SAME_SCALE = 0.01  # a network's ranges and angles are off by as much as a frequency or an array's size is
_OTHER_SITE = "These weights are for another site:"


class StreamLayout(BaseModel, frozen=True):
    """As in `Stream`, but for these.

    Attributes:
        port_grid: Only of a planar receiver.
        irregular: Whether it has pilots or unevenly spaced ports, whose neighbours differ in no common way.
    """

    band: str
    kind: StreamKind
    shape: tuple[int, int, int, int, int]
    grid: tuple[int, int]
    port_grid: tuple[int, int] | None = None
    irregular: bool = False
    amplitude_only: bool = False

    @classmethod
    def of(cls, stream: Stream) -> "StreamLayout":
        planar = stream.port_grid if stream.port_grid and min(stream.port_grid) > 1 else None
        uneven = not planar and np.abs(np.diff(stream.ports, 2, axis=0)).max(initial=0) > 1e-5
        irregular = stream.kind == "pilots" or bool(uneven)
        return cls.model_validate(vars(stream) | {"port_grid": planar, "irregular": irregular})


class Survey(BaseModel, frozen=True):
    """Where a stream's hardware stood, and what turned ranges and angles into its phases.

    Attributes:
        places: The centres of the receiver and of any surface, in metres.
        scales: By what each is and its unit, as an error message names them.
        codebook: A checksum of the patterns behind a stream of pilots, if they are known.
    """

    places: list[Point]
    scales: dict[str, float]
    codebook: int | None = None

    @classmethod
    @lru_cache(maxsize=32)  # each episode's `reset` asks again
    def of(cls, stream: Stream, pilots: Pilots | None) -> "Survey":
        arrays = {"receiver": stream.ports, "surface": pilots.elements if pilots else stream.elements}
        points = {name: each.reshape(-1, 3) for name, each in arrays.items() if each is not None}
        spacing = np.ptp(stream.frequencies) / max(len(stream.frequencies) - 1, 1)
        scales = {"a carrier in GHz": stream.carrier / 1e9, "a subcarrier spacing in kHz": spacing / 1e3}
        for name, each in points.items():
            scales[f"a {name} with a radius in mm"] = 1e3 * np.sqrt((each - each[0]).var(0).sum())
        phases = pilots.codebook if pilots else None
        codebook = None if phases is None else zlib.crc32(phases.astype(np.float32).tobytes())
        return cls(
            places=[each.mean(0).tolist() for each in points.values()], scales=scales, codebook=codebook
        )


class Layout(BaseModel, frozen=True):
    """The part of a site that sizes a network, with the area's corners in metres.

    Attributes:
        surveys: By stream. No network reads them: they only recognise the site, from any origin.
    """

    bands: tuple[str, ...]
    streams: dict[str, StreamLayout]
    low: Point
    high: Point
    duration: float
    frame: float
    surveys: dict[str, Survey] = {}

    @classmethod
    def of(cls, site: Site) -> "Layout":
        streams = {name: StreamLayout.of(stream) for name, stream in site.streams.items()}
        surveys = {name: _survey(site, name) for name in site.streams}
        corners = {"low": site.area.low.tolist(), "high": site.area.high.tolist()}
        return cls.model_validate(vars(site) | {"streams": streams, "surveys": surveys} | corners)

    @classmethod
    def stored(cls, path: PathLike, fields: Any) -> "Layout":
        """The layout in a file's header. The first release kept no surveys: those come from its variant."""
        layout = cls.model_validate(fields)
        if not layout.surveys and (found := cls.recorded(path)) and set(found.streams) == set(layout.streams):
            same_area = (found.low, found.high) == (layout.low, layout.high)
            return layout.model_copy(update={"surveys": found.surveys}) if same_area else layout
        return layout

    @classmethod
    def recorded(cls, path: PathLike) -> "Layout | None":
        """That of the variant which a file was last trained on, if its record names one that still loads."""
        stages = read_provenance(Path(path))
        with suppress(RisenvError):
            if stages and (domain := stages[-1].domain).variant:
                return cls.of(risenv.load_site(domain.variant, domain.overrides))
        return None

    @property
    def area(self) -> Area:
        return Area(np.array(self.low), np.array(self.high))

    def require(self, site: Site) -> FloatArray:
        """Refuse a site on which these weights cannot track, and return the `shift` to one on which they can.

        Hardware may have moved and the area may have other bounds: the benchmark scores such shifts.
        """
        self.require_shapes(site)
        for name, mine in self.streams.items():
            if mine.amplitude_only != site.streams[name].amplitude_only:
                then, now = ("amplitudes alone", "phases")[:: 1 if mine.amplitude_only else -1]
                raise RisenvError(f"{_OTHER_SITE} they read {name} with {then}, and here it has {now}.")
        for name, survey in self.surveys.items():
            for what, found in _survey(site, name).scales.items():
                if abs(found - (wanted := survey.scales.get(what, found))) > _SAME_SCALE * wanted + 1e-6:
                    raise RisenvError(
                        f"{_OTHER_SITE} they read {name} with {what} of {wanted:.4g}, and here it is "
                        f"{found:.4g}. Train or adapt them on this one."
                    )
            if survey.codebook not in (None, _survey(site, name).codebook):
                raise RisenvError(f"{_OTHER_SITE} they read {name} through another codebook.")
        shift, area = self.shift(site), self.area
        apart = np.maximum(site.area.low - (area.high + shift), area.low + shift - site.area.high)
        if (apart[area.size > SAME_PLACE] > SAME_PLACE).any():
            raise RisenvError(
                f"{_OTHER_SITE} they know the area from {(area.low + shift).round(2).tolist()} to "
                f"{(area.high + shift).round(2).tolist()}, and this one lies outside it. "
                "Train or adapt them on this one."
            )
        return shift

    def require_shapes(self, site: Site) -> None:
        """Refuse a site whose streams do not fit the network, which cannot even be trained on there."""
        if set(site.streams) != set(self.streams):
            raise RisenvError(
                f"{_OTHER_SITE} they read the streams {', '.join(self.streams)}, "
                f"and this one has {', '.join(site.streams)}."
            )
        for name, mine in self.streams.items():
            for field in ("shape", "grid", "kind", "band"):
                if (wanted := getattr(mine, field)) != (found := getattr(site.streams[name], field)):
                    raise RisenvError(
                        f"{_OTHER_SITE} they read {name} with the {field} {wanted}, and here it is {found}."
                    )

    def shift(self, site: Site) -> FloatArray:
        """What to add to a position in the weights' coordinates to have it in the site's, shape (3,).

        Another origin moves everything alike, whereas a real change leaves something behind.
        """
        area = site.area.centre - self.area.centre
        same_size = _near(site.area.size - self.area.size)
        moves = [
            np.subtract(now, then)
            for name, survey in self.surveys.items()
            for now, then in zip(_survey(site, name).places, survey.places, strict=True)
        ]
        if same_size and (not moves or any(_near(move - area) for move in moves)):
            return area
        if not moves or (same_size and _near(area)) or any(map(_near, moves)):
            return np.zeros(3)
        return min(moves, key=lambda move: float(np.linalg.norm(move - area)))


def _survey(site: Site, name: str) -> Survey:
    return Survey.of(site.streams[name], site.pilots.get(site.streams[name].band))


def _near(difference: FloatArray) -> bool:
    return max(map(abs, difference.tolist())) <= SAME_PLACE
