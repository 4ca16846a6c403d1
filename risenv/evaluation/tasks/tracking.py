"""The tracking task: playing a tracker through episodes."""

from collections.abc import Iterable, Iterator
from math import hypot
from time import perf_counter, process_time
from typing import Any

import numpy as np

from risenv.arrays import FloatArray
from risenv.episodes.episode import Episode
from risenv.episodes.sources import Source
from risenv.errors import RisenvError
from risenv.evaluation.tasks import (
    READING,
    RESETTING,
    SMOOTHING,
    STEP,
    Cursor,
    Steps,
    Task,
    concatenate,
    metrics,
)
from risenv.site import Site

FARTHEST = 1e30
"""In metres. Beyond it, sums of squares could overflow."""


def play(
    tracker: Any, source: Source, split: str, indices: Iterable[int], cursor: Cursor
) -> Iterator[tuple[Steps, float]]:
    """Each episode's steps and the tracker's CPU seconds. Only one block of CSI is held at a time."""
    site = source.site
    smooth = getattr(tracker, "smooth", None)
    for index in indices:
        cursor[STEP] = RESETTING
        start = process_time()
        tracker.reset(site)
        seconds, done, parts = process_time() - start, 0, []
        cursor[STEP] = READING
        for block in source.blocks(split, index):
            online, taken = _follow(tracker, block, done, cursor)
            cursor[STEP] = READING
            parts.append(_columns(block, online, site))
            seconds, done = seconds + taken, done + len(online)
        steps = parts[0] if len(parts) == 1 else concatenate(parts)
        steps["smoothed"] = steps["online"]
        if smooth is not None:
            cursor[STEP] = SMOOTHING
            start = process_time()
            track = smooth()
            seconds += process_time() - start
            steps["smoothed"] = positions(track, (done, 3), "smooth")
        yield steps, seconds


def _follow(tracker: Any, block: Episode, first: int, cursor: Cursor) -> tuple[FloatArray, float]:
    """The CPU clock is too slow to read at every step, so the tracker gets its share by the wall clock."""
    online: list[float] = []
    own, cpu_start, wall_start = 0.0, process_time(), perf_counter()
    for cursor[STEP], obs in enumerate(block.observations(), first):
        start = perf_counter()
        tracker.observe(obs)
        answer = tracker.estimate()
        own += perf_counter() - start
        plain = type(answer) is np.ndarray and answer.shape == (3,) and answer.dtype.kind == "f"
        if not (plain and hypot(*(point := answer.tolist())) < FARTHEST):
            point = positions(answer, (3,), "estimate").tolist()
        online += point
    share = own and own / (perf_counter() - wall_start)
    return np.array(online, float).reshape(-1, 3), share * (process_time() - cpu_start)


def positions(answer: Any, shape: tuple[int, ...], method: str) -> FloatArray:
    """A copy of a tracker's answer in float64, if it is finite and of the right shape."""
    found = np.asarray(answer)
    if found.shape != shape or found.dtype.kind not in "fiu":
        what = "None" if answer is None else f"{found.dtype} of shape {found.shape}"
        raise RisenvError(f"{method}() returned {what}, not real numbers of shape {shape}.")
    found = found.astype(np.float64)
    if not np.abs(found).max(initial=0) < FARTHEST:
        rows = found.reshape(-1, 3)
        row = int(np.argmin((np.abs(rows) < FARTHEST).all(axis=1)))
        where = f" for step {row}" if found.ndim == 2 else ""
        raise RisenvError(f"{method}() returned {rows[row].tolist()}{where}, which is not a finite position.")
    return found


def _columns(block: Episode, online: FloatArray, site: Site) -> Steps:
    truth = np.full_like(online, np.nan) if block.position is None else block.position
    columns: Steps = {"time": block.time, "scheduled": block.scheduled, "truth": truth, "online": online}
    for name in site.streams:
        columns[f"los.{name}"] = block.los[name] if name in block.los else np.full(len(online), -1, np.int8)
    return columns


def finish(steps: Steps, site: Site) -> Steps:
    """`los` is by stream: 1, 0, or -1 where it is unknown or the band is silent."""
    scheduled = steps.pop("scheduled")
    los = np.stack([steps.pop(f"los.{name}") for name in site.streams], axis=1, dtype=np.int8)
    los[scheduled[:, [site.bands.index(stream.band) for stream in site.streams.values()]] == 0] = -1
    return steps | {"weight": scheduled.sum(axis=1), "los": los}


TASK = Task(
    play=play,
    finish=finish,
    scores=metrics.episode_scores,
    metrics=metrics.summarise,
    samples=metrics.samples,
    unit="m",
    higher_is_better=False,
    columns={"median": "Median", "p90": "p90", "over_1m": "Over 1 m", "online": "Online"},
    score_name=lambda headline: f"Mean {headline.replace('_', ' ').replace('euclidean', 'Euclidean')} error",
    has_episodes=True,
)
