"""The overrides that make sense for CSI that is already recorded."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from risenv.episodes.recording.header import Headline
from risenv.episodes.recording.reader import Contents
from risenv.episodes.recording.splits import divide
from risenv.errors import RisenvError, suggest
from risenv.site import Site


def dotted(tables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested tables as pairs of a dotted key and its value."""
    for key, value in tables.items():
        if isinstance(value, Mapping):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def apply_overrides(contents: Contents, overrides: Mapping[str, Any]) -> Contents:
    """Change the headline, divide the splits anew, or leave out bands and streams. Keys are dotted."""
    removable = _removable(contents.site)
    removed: set[str] = set()
    shares = {}
    for key, value in overrides.items():
        if key == "headline":
            if value not in get_args(Headline):
                raise RisenvError(f"there is no headline {value!r}. {suggest(value, get_args(Headline))}")
            contents = replace(contents, header=contents.header.model_copy(update={"headline": value}))
        elif key.startswith("splits."):
            shares[key.removeprefix("splits.")] = value
        elif key in removable and value is False:
            removed |= removable[key]
        else:
            raise RisenvError(
                f"a recording's CSI is fixed, so {key}={value!r} cannot apply. It takes headline, "
                f"splits.<name>, and false for {', '.join(removable)}."
            )
    if shares:
        labelled = np.logical_or.reduceat(np.isfinite(contents.position[:, 0]), contents.first_step)
        contents = replace(contents, split=divide(labelled, shares))
    return _without(contents, removed) if removed else contents


def _removable(site: Site) -> dict[str, set[str]]:
    """The keys that `false` applies to, with the streams that each takes away."""
    keys: dict[str, set[str]] = {}
    for name, stream in site.streams.items():
        band = f"bands.{stream.band}"
        keys.setdefault(band, set()).add(name)
        if stream.receiver:
            keys.setdefault(f"{band}.receivers.{stream.receiver}", set()).add(name)
        if stream.kind == "direct":
            keys.setdefault(f"{band}.direct", set()).add(name)
        elif stream.kind == "ris":
            surface = name.removeprefix("_".join(filter(None, (stream.band, stream.receiver))) + "_")
            keys.setdefault(f"{band}.surfaces.{surface}", set()).add(name)
    return keys


def _without(contents: Contents, removed: set[str]) -> Contents:
    """Drop these streams, then the bands, steps and episodes that they leave empty."""
    site = contents.site
    streams = {name: stream for name, stream in site.streams.items() if name not in removed}
    bands = tuple(band for band in site.bands if any(stream.band == band for stream in streams.values()))
    rows = contents.rows[:, [site.bands.index(band) for band in bands]]
    kept = (rows >= 0).any(axis=1)
    if not kept.any():
        raise RisenvError("these overrides leave no CSI.")
    lengths = np.add.reduceat(kept, contents.first_step, dtype=np.int64)
    return replace(
        contents,
        site=replace(
            site, bands=bands, streams=streams, pilots={b: p for b, p in site.pilots.items() if b in bands}
        ),
        time=contents.time[kept],
        rows=rows[kept],
        position=contents.position[kept],
        los={name: clear[kept] for name, clear in contents.los.items() if name in streams},
        first_step=(np.cumsum(lengths) - lengths)[lengths > 0],
        split=contents.split[lengths > 0],
        place=contents.place[lengths > 0],
    )
