"""Picking the results and the metric that a plot shows."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from risenv.arrays import FloatArray
from risenv.errors import RisenvError, suggest
from risenv.evaluation.results import Results, load_results
from risenv.evaluation.results.ranking import Row, rank
from risenv.evaluation.results.result import Result
from risenv.evaluation.tasks import load_task
from risenv.evaluation.tasks.metrics import ERRORS, errors, weights
from risenv.files import PathLike

ResultsLike = Iterable[Result] | Result | PathLike
"""What `evaluate` returned, some of it, or the folder that it wrote."""


def chosen_results(results: ResultsLike, tracker: str | None = None, env: str | None = None) -> list[Result]:
    """The results of that tracker and environment; at least one is complete."""
    if isinstance(results, str | os.PathLike):
        results = load_results(results)
    chosen = Results([results] if isinstance(results, Result) else results).select(tracker, env)
    if not any(result.status == "complete" for result in chosen):
        why = f": {chosen[0].tracker} on {chosen[0].env}: {chosen[0].note}" if len(chosen) else "."
        raise RisenvError(f"There is no complete result to plot{why}")
    return list(chosen)


def on_one_site(results: ResultsLike, tracker: str | None, env: str | None) -> list[Result]:
    """Complete tracking results that share a configuration."""
    chosen = [
        result
        for result in chosen_results(results, tracker, env)
        if result.status == "complete" and load_task(result.task).has_episodes
    ]
    if not chosen:
        raise RisenvError("This plot shows positions, and these results are of a steering task.")
    names = {result.domain.fingerprint: result.env for result in chosen}
    if len(set(names.values())) > 1:
        raise RisenvError(f"Choose one environment with env=: {', '.join(map(repr, names.values()))}.")
    if len(names) > 1:
        raise RisenvError(f"These results are on {len(names)} different configurations of {chosen[0].env}.")
    return chosen


def rows_on_one_site(results: ResultsLike, tracker: str | None, env: str | None) -> list[Row]:
    """The scored rows of one configuration's tables, in the order given; of each, that on most episodes."""
    chosen = chosen_results(results, tracker, env)
    site = on_one_site(chosen, None, None)[0].domain.fingerprint
    rows = [row for table in rank([r for r in chosen if r.domain.fingerprint == site]) for row in table.rows]
    scored = {row.name: row for row in sorted(rows, key=lambda row: row.first.episodes) if not row.unscored}
    if not scored:
        failed = next(row.unscored for row in rows if row.unscored)
        raise RisenvError(f"There is no score to plot, since {failed.tracker} has none: {failed.note}")
    return sorted(scored.values(), key=lambda row: chosen.index(row.first))


def pooled_errors(row: Row, name: str) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The error (m), weight and true position (steps, 3) of the scored steps of all a row's seeds."""
    columns = ((errors(r.steps, name), weights(r.steps), r.steps["truth"]) for r in row.results)
    error, weight, truth = map(np.concatenate, zip(*columns, strict=True))
    if not weight.any():
        raise RisenvError(f"{row.first.env} has no truth, so there are no errors to plot.")
    return error[weight > 0], weight[weight > 0], truth[weight > 0]


def error_name(metric: str | None, result: Result) -> str:
    """One of the four errors; by default the headline."""
    if metric is not None and metric not in ERRORS:
        raise RisenvError(f"There is no error {metric!r}. {suggest(metric, ERRORS)}")
    return metric or result.headline


def labels(results: Sequence[Result]) -> list[str]:
    """Each tracker's label, with its training seed where several share one."""
    shared = Counter(result.tracker for result in results)
    return [
        f"{result.tracker} (seed {result.card.stages[-1].seed})"
        if shared[result.tracker] > 1 and result.card.stages
        else result.tracker
        for result in results
    ]
