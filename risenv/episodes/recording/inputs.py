"""Checking what a user hands to `write_recording` beside the CSI and the times."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from risenv.arrays import BoolArray, FloatArray, IntArray
from risenv.episodes.recording.header import MAX_STEPS
from risenv.episodes.splits import SPLITS, check_split
from risenv.errors import RisenvError, suggest
from risenv.site import Area, Site
from risenv.site.pilots import real_phases


def as_array(what: str, values: ArrayLike) -> np.ndarray:
    """A masked array stays one."""
    try:
        return np.asanyarray(values)
    except ValueError:
        raise RisenvError(f"{what} is ragged: its steps differ in shape.") from None


def check_names(argument: str, given: object, names: Collection[str], complete: bool = False) -> None:
    """Refuse anything but a dict whose keys are among `names`, or with `complete` all of them."""
    if not isinstance(given, Mapping):
        raise RisenvError(f"{argument} must be a dict with keys among {', '.join(names)}.")
    for name in given:
        if name not in names:
            raise RisenvError(f"{argument} has {name!r}, which the site lacks. {suggest(name, names)}")
    if complete and (missing := [name for name in names if name not in given]):
        raise RisenvError(f"{argument} lacks {missing[0]!r}. Give it, or set it to false in the site.")


def read_flags(
    argument: str, given: Mapping[str, ArrayLike], names: Collection[str], steps: int
) -> dict[str, BoolArray]:
    """True or false for each step, by name."""
    check_names(argument, given, names)
    flags = {name: np.ravel(as_array(f"{argument}[{name!r}]", values)) for name, values in given.items()}
    for name, values in flags.items():
        if len(values) != steps or not np.isin(values, (0, 1)).all():
            raise RisenvError(f"{argument}[{name!r}] must be true or false for each of the {steps} steps.")
    return {name: values.astype(bool) for name, values in flags.items()}


def count_steps(csi: Mapping[str, Any]) -> int:
    """The length of the first stream, which need not be in memory."""
    name, first = next(iter(csi.items()))
    shape = first.shape if hasattr(first, "shape") else as_array(f"csi[{name!r}]", first).shape
    if not (shape and 0 < shape[0] <= MAX_STEPS):
        raise RisenvError(f"csi[{name!r}] must have 1 to {MAX_STEPS:,} steps, and its shape is {shape}.")
    return int(shape[0])


def read_split(split: ArrayLike, steps: int) -> IntArray:
    """Each step's index into `SPLITS`, shape (steps,)."""
    given = np.atleast_1d(np.squeeze(as_array("split", split)))
    if given.shape != (steps,) or given.dtype.kind not in "OSUT":
        raise RisenvError(
            f"split must name the split of each of the {steps} steps, and is {given.dtype} {given.shape}. "
            "For shares, pass splits=."
        )
    found, which = np.unique(np.array(given.tolist()).astype(str), return_inverse=True)
    names = [name.strip().lower() for name in found.tolist()]
    for name in names:
        check_split(name)
    return np.array([SPLITS.index(name) for name in names])[which]


def read_codebooks(given: Mapping[str, ArrayLike], site: Site) -> dict[str, FloatArray]:
    """By band, phases in radians of shape (pilots, elements)."""
    if given and not site.pilots:
        raise RisenvError("codebook is for a band with pilots, and the site has none. Set pilots.count.")
    check_names("codebook", given, site.pilots)
    found = {}
    for band, values in given.items():
        what, pilots = f"codebook[{band!r}]", site.pilots[band]
        phases = real_phases(values, what).astype(float)
        if phases.shape not in (pilots.shape, (pilots.count, *pilots.surfaces[0].grid)) or (
            phases.size != math.prod(pilots.shape)
        ):
            raise RisenvError(f"{what} has shape {phases.shape}, not (pilots, elements) = {pilots.shape}.")
        if not np.isfinite(phases).all():
            raise RisenvError(f"{what} has NaN or infinite phases. Leave it out if it is unknown.")
        if phases.any() and not (phases % 0.25).any():
            raise RisenvError(
                f"{what} holds round numbers, which look like bits, signs or degrees. Give radians: "
                "np.pi * bits, np.angle(signs) or np.radians(degrees)."
            )
        found[band] = phases.reshape(pilots.shape)
    return found


def read_frequencies(given: Mapping[str, ArrayLike], site: Site) -> dict[str, FloatArray]:
    """Each band's subcarriers in Hz, in the order of the user's CSI."""
    check_names("frequencies", given, site.bands)
    tones = {}
    for stream in site.streams.values():
        what = f"frequencies[{stream.band!r}]"
        tones[stream.band] = hertz = _real(what, given.get(stream.band, stream.frequencies)).ravel()
        if stream.band in given and not (len(hertz) and (np.abs(hertz / stream.carrier - 1) < 0.5).all()):
            raise RisenvError(
                f"{what} must be absolute, in Hz, and near the carrier of {stream.carrier:g} Hz."
            )
        if len(np.unique(hertz)) < len(hertz):
            raise RisenvError(f"{what} lists a subcarrier twice.")
    return tones


def read_positions(position: ArrayLike | None, area: Area, steps: int) -> FloatArray:
    """The truth in metres, shape (steps, 3), with whole rows of NaN in its gaps."""
    if position is None:
        return np.full((steps, 3), np.nan)
    truth = _real("position", position)
    if truth.shape == (steps, 2) and 2 not in area.free_axes:
        truth = np.column_stack([truth, np.full(steps, area.low[2])])
    if truth.shape != (steps, 3):
        swapped = ": axes are swapped" * (truth.shape[::-1] in [(steps, 3), (steps, 2)])
        rate = " If it has times of its own, pass position_time=." * (truth.shape[1:] == (3,))
        raise RisenvError(f"position has shape {truth.shape}, not ({steps}, 3){swapped}.{rate}")
    truth[np.isnan(truth).any(axis=1)] = np.nan

    # A walk strays a little over the edge. Much more is a wrong unit or origin, or a gap marked as zeros.
    margin = 0.1 * area.size.max() + 0.25
    outside = (np.abs(truth - area.centre) > area.size / 2 + margin).any(axis=1)
    if outside.any():
        step = outside.argmax()
        raise RisenvError(
            f"position {truth[step].round(2).tolist()} at step {step} is outside the area, "
            f"{area.low.tolist()} to {area.high.tolist()}. Give metres in its frame, and NaN for a gap."
        )
    return truth


def _real(what: str, values: ArrayLike) -> FloatArray:
    """A float64 copy, with NaN where `values` is masked."""
    array = as_array(what, values)
    if array.dtype.kind not in "iuf":
        raise RisenvError(f"{what} must hold real numbers, not {array.dtype}.")
    return np.asarray(np.ma.filled(array.astype(np.float64), np.nan))
