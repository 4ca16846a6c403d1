"""Axis labels, with units."""

from risenv.evaluation.results.ranking import Table
from risenv.evaluation.tasks.metrics import ERRORS

_FIXED = {
    "ms_per_step": "CPU time per step (ms)",
    "lost": "share of users lost",
    "los_share": "share of steps with line of sight",
    "los_episode_share": "share of steps in episodes with line of sight",
    "steps": "steps",
    "unscored_steps": "steps without truth",
}
_STATISTICS = {
    "": "mean {}",
    "median": "median {}",
    "rmse": "root mean square of the {}",
    "std": "standard deviation of the {}",
    "p10": "10th percentile of the {}",
    "p90": "90th percentile of the {}",
    **dict.fromkeys(["los_error", "los_rate"], "mean {} with line of sight"),
    **dict.fromkeys(["nlos_error", "nlos_rate"], "mean {} without line of sight"),
    "los_episode_error": "mean {}, episodes with line of sight",
    "nlos_episode_error": "mean {}, episodes without line of sight",
}


def error_label(name: str) -> str:
    """As in `smoothed axial error (m)`."""
    return f"{_in_words(name)} (m)"


def metric_label(metric: str, table: Table) -> str:
    """Of `score` or any other metric, as in `median smoothed axial error (m)`."""
    headline = table.first.headline
    metric = {"score": "", "online": headline.replace("smoothed", "online")}.get(metric, metric)
    measure = next((name for name in ERRORS if metric.startswith(name)), headline)
    statistic = metric.removeprefix(measure).lstrip("_")
    if statistic == "over_1m":
        return f"share of steps with {_in_words(measure)} over 1 m"
    if statistic not in _STATISTICS:
        return _FIXED.get(metric, metric)
    return f"{_STATISTICS[statistic].format(_in_words(measure))} ({table.task.unit})"


def _in_words(measure: str) -> str:
    return measure.replace("_", " ").replace("euclidean", "Euclidean") + " error" * (measure in ERRORS)
