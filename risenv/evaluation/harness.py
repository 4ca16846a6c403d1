"""Scoring trackers and policies on environments."""

import itertools
import math
import platform
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from risenv.episodes.sources import EnvLike, Overrides, Source, open_source
from risenv.errors import RisenvError
from risenv.evaluation.domains import command_line, domain_of, episode_count, whole_number
from risenv.evaluation.execution.dispatch import inspect, play
from risenv.evaluation.execution.jobs import SPLIT, Match
from risenv.evaluation.execution.pools import open_pool, usable_cores
from risenv.evaluation.execution.runs import Run
from risenv.evaluation.players.entries import Entry, as_entries
from risenv.evaluation.players.inputs import risenv_hash
from risenv.evaluation.players.provenance import Domain, version
from risenv.evaluation.results import Results
from risenv.evaluation.results.result import Result
from risenv.evaluation.results.storage import MAX_EPISODES
from risenv.evaluation.settings import flatten
from risenv.evaluation.standing import Trial
from risenv.evaluation.tasks import load_task
from risenv.files import PathLike

EPISODES = 1000
MAX_CONFIGURATIONS = 10_000
MAX_WORKERS = 4096


def evaluate(
    trackers: Any,
    envs: EnvLike | Sequence[EnvLike] = "RISTrack",
    *,
    episodes: int | None = None,
    config: Overrides | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    options: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    time_limit: float | None = None,
    progress: bool = True,
) -> Results:
    """Score every tracker on the same test episodes of every environment.

    A tracker that fails gets no score and a warning, and the others go on.

    Args:
        trackers: A name, class, factory or instance; a list of them; or a dictionary of them by label.
        episodes: By default 1,000, or all that a recording has.
        sweep: Values by dotted key. Every combination is scored.
        options: For the constructor of every tracker.
        out: A folder for result files. A tracker given by name skips the episodes that are already there.
        workers: How many processes to start; by default none. With `executor`, how many jobs it runs at once.
        executor: Any executor. Plug-in files, weights and recorded episodes are sent with the jobs.
        scheduler: The address of a Dask scheduler that you trust.
        time_limit: A tracker's seconds for one episode; by default 120 plus 20 times the episode's duration.
            Only a worker can be stopped, so naming a limit starts one.
    """
    entries = as_entries(trackers, options)
    if executor is not None and scheduler is not None:
        raise RisenvError("Pass an executor or a scheduler, not both.")
    if time_limit is not None and not time_limit > 0:
        raise RisenvError(f"The time limit must be a positive number of seconds, not {time_limit}.")
    workers = whole_number("The number of workers", workers or 0, 0, MAX_WORKERS)
    workers = workers or (usable_cores() if executor else int(time_limit is not None))
    folder = None if out is None else Path(out)
    with open_pool(workers, executor, scheduler) as pool:
        runs = list(_plan(entries, _open(envs, config, sweep), episodes, time_limit, folder))
        inspect(runs, pool)
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
            if progress:
                _report_reuse(runs, folder)
        play(runs, pool, progress)
    results = Results(run.result() for run in runs)
    for failed in results.failures:
        warnings.warn(f"{failed.tracker} failed on {failed.env}: {failed.note}", TrackerFailure, stacklevel=2)
    return results


class TrackerFailure(UserWarning):
    """A tracker raised, hung, died or gave a bad answer."""


def _report_reuse(runs: list[Run], folder: Path) -> None:
    reused, outdated = sum(run.reused for run in runs), [run for run in runs if run.outdated]
    if reused:
        total = sum(run.episodes for run in runs)
        print(f"Reusing {reused:,} of {total:,} episodes, stored in {folder}.", file=sys.stderr)
    if outdated:
        labels = ", ".join({run.match.entry.label: None for run in outdated})
        print(f"Scoring {labels} afresh: code, data files or libraries have changed.", file=sys.stderr)


def _open(
    envs: Any, config: Overrides | None, sweep: Mapping[str, Any] | None
) -> list[tuple[EnvLike, Source, Domain]]:
    fixed, axes = flatten(config), flatten(sweep)
    for key, values in axes.items():
        if not isinstance(values, list) or not values:
            raise RisenvError(f"A sweep needs a list of values for {key}, not {values!r}.")
        if key in fixed:
            raise RisenvError(f"{key} is both set and swept.")
    listed = list(envs) if isinstance(envs, list | tuple) else [envs]
    if not 0 < (count := len(listed) * math.prod(map(len, axes.values()))) <= MAX_CONFIGURATIONS:
        raise RisenvError(f"An evaluation takes 1 to {MAX_CONFIGURATIONS:,} configurations, not {count:,}.")
    opened = {}
    for env, point in itertools.product(listed, itertools.product(*axes.values())):
        overrides = fixed | dict(zip(axes, point, strict=True))
        source = open_source(env, overrides)
        domain = domain_of(env, overrides, source)
        opened[domain.model_dump_json()] = env, source, domain
    return list(opened.values())


def _plan(
    entries: list[Entry],
    sources: list[tuple[EnvLike, Source, Domain]],
    episodes: int | None,
    time_limit: float | None,
    folder: Path | None,
) -> Iterator[Run]:
    if episodes is not None:
        whole_number("The number of episodes", episodes, 1, MAX_EPISODES)
    code_hash = cache(Entry.code_hash)
    versions = {name: version(name) for name in ("risenv", "numpy", "numba", "torch", "gymnasium")}
    for env, source, domain in sources:
        count, site = episode_count(source, SPLIT, episodes, EPISODES), source.site
        trial = Trial(env, source, domain, count)
        references = load_task(source.task).references
        for entry in [
            *entries,
            *(Entry(name, target, reference=True) for name, target in references.items()),
        ]:
            blank = Result(
                tracker=entry.label,
                card=entry.blank_card().model_copy(update={"code_hash": code_hash(entry)}),
                domain=domain,
                configuration=source.description,
                task=source.task,
                headline=source.headline,
                area=[site.area.low.tolist(), site.area.high.tolist()],
                streams=list(site.streams),
                versions={"python": platform.python_version(), "risenv_code": risenv_hash(), **versions},
                episodes=count,
                problem=None,
                steps={},
                seconds=np.empty(0),
            )
            training = f"risenv.train({entry.target}(), {domain.name!r})"
            if entry.given is None:
                training = command_line(
                    "train", entry.target, domain, entry.options, out="weights.safetensors"
                )
            match = Match(entry, source, training, versions["risenv"])
            yield Run(match, blank, trial.place, time_limit or 120 + 20 * site.duration, folder)
