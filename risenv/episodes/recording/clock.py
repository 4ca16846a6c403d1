"""From a recorder's clock to tracking periods."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from risenv.arrays import BoolArray, FloatArray, IntArray
from risenv.episodes.recording.header import MAX_STEPS
from risenv.episodes.recording.inputs import as_array
from risenv.errors import RisenvError
from risenv.site import Site

_LATEST = 1e10  # seconds; Unix time reaches this in the year 2286, and in milliseconds long ago
_SLACK = 1e-6  # seconds; float64 holds a Unix time to 0.2 µs, so a step on a boundary may seem early
# The truth has a gap where it pauses for this many of its usual intervals, and for this long.
_GAP_ROWS, _GAP_SECONDS = 5, 0.25


class Period(NamedTuple):
    """Its `start` on the recorder's clock, its `steps` among the user's, and their `time` into it."""

    start: float
    steps: IntArray
    time: FloatArray


def read_times(time: ArrayLike, argument: str = "time") -> FloatArray:
    """Seconds, float64, shape (steps,)."""
    given = np.atleast_1d(np.squeeze(as_array(argument, time)))
    if given.dtype.kind == "M":
        given = given - np.datetime64(0, "s")
    if given.dtype.kind == "m":
        given = given / np.timedelta64(1, "s")
    if given.ndim != 1 or given.dtype.kind not in "iuf" or not 0 < len(given) <= MAX_STEPS:
        raise RisenvError(
            f"{argument} must be seconds or datetime64 for 1 to {MAX_STEPS:,} steps, "
            f"not {given.dtype} {given.shape}."
        )
    if not np.isfinite(given).all():
        raise RisenvError(f"{argument} is NaN or infinite at step {np.isfinite(given).argmin()}.")
    seconds = given.astype(np.float64)
    latest = np.abs(seconds).max()
    if latest > _LATEST:
        raise RisenvError(
            f"{argument} reaches {latest:.3g}, which looks like ms, µs or ns. Give it in seconds."
        )
    if given.dtype.kind == "f" and (resolution := np.spacing(np.abs(given).max())) > 1e-3:
        raise RisenvError(
            f"{argument} is {given.dtype}, which rounds it to {resolution:.2g} s. Keep it in float64."
        )
    return seconds


def without_clock(site: Site) -> Site:
    """The site for places that were measured with no clock: a frame is a second, and a period as many frames.

    A second is long enough that no tracker's idea of speed ties one place to the last.
    """
    return replace(site, frame=1.0, duration=float(math.ceil(site.duration / site.frame * (1 - 1e-12))))


def resample(truth: FloatArray, own: FloatArray, seconds: FloatArray) -> FloatArray:
    """From positions (rows, 3) at their `own` times to the steps' times, linearly; NaN within a gap."""
    for argument, clock in ("time", seconds), ("position_time", own):
        runs = np.split(clock, np.flatnonzero(np.diff(clock) < 0) + 1)
        spans = np.array(sorted((run[0], run[-1]) for run in runs))
        if (spans[1:, 0] < spans[:-1, 1]).any():
            raise RisenvError(
                f"{argument} runs over the same seconds twice, so position_time= cannot place the steps. "
                "Give both on one clock that does not restart."
            )
    own, rows = np.unique(own, return_index=True)
    after = np.searchsorted(own, seconds - _SLACK).clip(0, len(own) - 1)
    before = np.where(np.abs(own[after] - seconds) <= _SLACK, after, np.maximum(after - 1, 0))
    gap = own[after] - own[before]
    longest = max(_GAP_ROWS * np.median(np.diff(own)), _GAP_SECONDS) if len(own) > 1 else 0
    known = (seconds >= own[0] - _SLACK) & (seconds <= own[-1] + _SLACK) & (gap <= longest)
    if not known.any():
        raise RisenvError(
            f"position_time runs from {own[0]:.1f} to {own[-1]:.1f} s, and no step's time is near it: those "
            f"run from {seconds.min():.1f} to {seconds.max():.1f} s. Give both on the same clock."
        )
    share = ((seconds - own[before]) / np.where(gap > 0, gap, np.inf))[:, None]
    start, end = truth[rows[before]], truth[rows[after]]
    return np.where(known[:, None], start + share * (end - start), np.nan)


def cut_periods(
    seconds: FloatArray, takes: ArrayLike | None, split: IntArray | None, heard: BoolArray, duration: float
) -> list[Period]:
    """Cut each take into periods of `duration`, and keep the steps that were `heard` (steps,).

    A change of `split` (steps,) also opens a period.
    """
    labels = np.zeros(len(seconds)) if takes is None else np.atleast_1d(np.squeeze(as_array("takes", takes)))
    if labels.shape != seconds.shape:
        raise RisenvError(f"takes has shape {labels.shape}, and time has {len(seconds)} steps.")
    opens = np.append(True, labels[1:] != labels[:-1])
    gaps = np.diff(seconds)
    if (backwards := (gaps <= 0) & ~opens[1:]).any():
        raise RisenvError(
            f"time does not increase at step {backwards.argmax() + 1}. "
            "If the clock restarts there, pass takes=."
        )
    if takes is None and len(gaps) and np.median(gaps) > duration:
        raise RisenvError(
            f"steps are about {np.median(gaps):g} s apart, and the site's periods last {duration:g} s. Give "
            "time in seconds, raise episode.duration, or mark separate soundings with takes=."
        )

    if split is not None:
        opens[1:] |= split[1:] != split[:-1]
    origin = seconds[opens][np.cumsum(opens) - 1]
    number = np.floor((seconds - origin + _SLACK) / duration)
    within = np.maximum(seconds - origin - number * duration, 0)
    period = np.cumsum(opens | (np.diff(number, prepend=0) != 0))
    kept = np.flatnonzero(heard)
    runs = np.split(kept, np.flatnonzero(np.diff(period[kept])) + 1)
    return [Period(float(origin[run[0]] + number[run[0]] * duration), run, within[run]) for run in runs]


def frame_of(periods: list[Period], nominal: float) -> float:
    """The site's frame, unless the steps come clearly faster: trackers size themselves by it."""
    gaps = np.concatenate([np.diff(period.time) for period in periods])
    usual = float(np.median(gaps)) if len(gaps) else nominal
    return nominal if usual > 0.75 * nominal else float(f"{usual:.3g}")
