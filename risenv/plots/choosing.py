"""Picking the results and the metric that a plot shows."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence

from risenv.errors import RisenvError, suggest
from risenv.evaluation.results import Results, load_results
from risenv.evaluation.results.result import Result
from risenv.evaluation.tasks import load_task
from risenv.evaluation.tasks.metrics import ERRORS
from risenv.files import PathLike

ResultsLike = Iterable[Result] | Result | PathLike
"""What `evaluate` returned, some of it, or the folder that it wrote."""


def finished(results: ResultsLike, tracker: str | None = None, env: str | None = None) -> list[Result]:
    """The complete results of that tracker and environment; there is at least one."""
    if isinstance(results, str | os.PathLike):
        results = load_results(results)
    chosen = Results([results] if isinstance(results, Result) else results).select(tracker, env)
    complete = [result for result in chosen if result.status == "complete"]
    if not complete:
        why = f": {chosen[0].tracker} on {chosen[0].env}: {chosen[0].note}" if len(chosen) else "."
        raise RisenvError(f"There is no complete result to plot{why}")
    return complete


def on_one_site(results: ResultsLike, tracker: str | None, env: str | None) -> list[Result]:
    """Complete tracking results that share a configuration."""
    chosen = [result for result in finished(results, tracker, env) if load_task(result.task).has_episodes]
    if not chosen:
        raise RisenvError("This plot shows positions, and these results are of a steering task.")
    names = {result.domain.fingerprint: result.env for result in chosen}
    if len(set(names.values())) > 1:
        raise RisenvError(f"Choose one environment with env=: {', '.join(map(repr, names.values()))}.")
    if len(names) > 1:
        raise RisenvError(f"These results are on {len(names)} different configurations of {chosen[0].env}.")
    return chosen


def error_name(metric: str | None, result: Result) -> str:
    """One of the four errors; by default the headline."""
    if metric is not None and metric not in ERRORS:
        raise RisenvError(f"There is no error {metric!r}. {suggest(metric, ERRORS)}")
    return metric or result.headline


def error_label(name: str) -> str:
    """As in `smoothed axial error (m)`."""
    return f"{name.replace('_', ' ').replace('euclidean', 'Euclidean')} error (m)"


def labels(results: Sequence[Result]) -> list[str]:
    """Each tracker's label, with its training seed where several share one."""
    shared = Counter(result.tracker for result in results)
    return [
        f"{result.tracker} (seed {result.card.stages[-1].seed})"
        if shared[result.tracker] > 1 and result.card.stages
        else result.tracker
        for result in results
    ]
