"""The tracking task: playing a tracker through episodes."""

from collections.abc import Callable, Iterable, Iterator
from math import hypot
from time import perf_counter, process_time
from typing import Any

import numpy as np

from risenv.arrays import FloatArray
from risenv.episodes.episode import Episode, Patterns
from risenv.episodes.probes import Probes
from risenv.episodes.sources import Source, live_blocks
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
from risenv.evaluation.tasks.uncertainty import covariance_of, honesty, judge
from risenv.site import Site

FARTHEST = 1e30
"""In metres. Beyond it, sums of squares could overflow."""


def play(
    tracker: Any, source: Source, split: str, indices: Iterable[int], cursor: Cursor
) -> Iterator[tuple[Steps, float]]:
    """Each episode's steps and the tracker's CPU seconds. Only one block of CSI is held at a time."""
    site = source.site
    smooth, ask = getattr(tracker, "smooth", None), asker(tracker, site)
    has_covariance = getattr(tracker, "covariance", None) is not None
    for index in indices:
        cursor[STEP] = RESETTING
        start = process_time()
        tracker.reset(site)
        seconds, done, parts = process_time() - start, 0, []
        cursor[STEP] = READING
        for block in live_blocks(source, split, index):
            answers, taken = _follow(tracker, block, done, cursor, ask, has_covariance)
            cursor[STEP] = READING
            parts.append(answers | _columns(block, source))
            seconds, done = seconds + taken, done + len(block)
        steps = parts[0] if len(parts) == 1 else concatenate(parts)
        steps["smoothed"] = steps["online"]
        if smooth is not None:
            cursor[STEP] = SMOOTHING
            start = process_time()
            track = smooth()
            seconds += process_time() - start
            steps["smoothed"] = positions(track, (done, 3), "smooth")
        yield steps, seconds


def asker(tracker: Any, site: Site) -> Callable[[], Patterns] | None:
    """What gives the patterns that a tracker wants for the next frame; None if it has none to choose."""
    if not site.pilots or getattr(tracker, "probe", None) is None:
        return None
    probes = Probes(site)
    return lambda: probes.patterns(tracker.probe())


def _follow(
    tracker: Any,
    block: Episode,
    first: int,
    cursor: Cursor,
    ask: Callable[[], Patterns] | None,
    has_covariance: bool,
) -> tuple[Steps, float]:
    """The CPU clock is too slow to read at every step, so the tracker gets its share by the wall clock."""
    online: list[float] = []
    covariances, patterns = [], None
    own, cpu_start, wall_start = 0.0, process_time(), perf_counter()
    for step in range(len(block)):
        cursor[STEP] = first + step
        if ask is not None:
            start = perf_counter()
            patterns = ask()
            own += perf_counter() - start
        obs = block.observation(step, patterns)
        start = perf_counter()
        tracker.observe(obs)
        answer = tracker.estimate()
        if has_covariance:
            covariances.append(covariance_of(tracker))
        own += perf_counter() - start
        plain = type(answer) is np.ndarray and answer.shape == (3,) and answer.dtype.kind == "f"
        if not (plain and hypot(*(point := answer.tolist())) < FARTHEST):
            point = positions(answer, (3,), "estimate").tolist()
        online += point
    share = own and own / (perf_counter() - wall_start)
    answers: Steps = {"online": np.array(online, float).reshape(-1, 3)}
    if has_covariance:
        answers["covariance"] = np.array(covariances)
    return answers, share * (process_time() - cpu_start)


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


def _columns(block: Episode, source: Source) -> Steps:
    truth = np.full((len(block), 3), np.nan) if block.position is None else block.position
    columns: Steps = {"time": block.time, "scheduled": block.scheduled, "truth": truth}
    for name in source.site.streams:
        columns[f"los.{name}"] = block.los[name] if name in block.los else np.full(len(block), -1, np.int8)
    if getattr(source, "has_dark_places", False):
        columns["reached"] = source.reaches(truth)  # type: ignore[attr-defined]
    return columns


def finish(steps: Steps, site: Site) -> Steps:
    """`los` is by stream: 1, 0, or -1 where it is unknown or the band is silent."""
    scheduled = steps.pop("scheduled")
    los = np.stack([steps.pop(f"los.{name}") for name in site.streams], axis=1, dtype=np.int8)
    los[scheduled[:, [site.bands.index(stream.band) for stream in site.streams.values()]] == 0] = -1
    if "covariance" in steps:
        steps |= judge(steps["online"] - steps["truth"], steps["covariance"], site.area)
    return steps | {"weight": scheduled.sum(axis=1), "los": los}


def summarise(steps: Steps, headline: str) -> dict[str, float]:
    """The errors, the honesty of any covariance, and the share of steps that no path reaches."""
    found = metrics.summarise(steps, headline)
    if "covariance" in steps:
        found |= honesty(steps, metrics.weights(steps))
    return found | ({"unreached_share": float(1 - steps["reached"].mean())} if "reached" in steps else {})


TASK = Task(
    play=play,
    finish=finish,
    scores=metrics.episode_scores,
    metrics=summarise,
    samples=metrics.samples,
    unit="m",
    higher_is_better=False,
    columns={"median": "Median", "p90": "p90", "over_1m": "Over 1 m", "online": "Online"},
    score_name=lambda headline: f"Mean {headline.replace('_', ' ').replace('euclidean', 'Euclidean')} error",
    has_episodes=True,
)
