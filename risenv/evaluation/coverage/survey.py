"""Scoring a tracker at every place of a map."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from risenv.arrays import FloatArray
from risenv.bound.csi import position_bound
from risenv.episodes.sources import EnvLike, Overrides, open_source
from risenv.episodes.splits import FREE_PLAY, parse_episode_id
from risenv.episodes.tracking import TrackingSource
from risenv.errors import RisenvError
from risenv.evaluation.coverage.places import Placed, Places, choose_places
from risenv.evaluation.domains import domain_of, whole_number
from risenv.evaluation.harness import TrackerFailure, evaluate
from risenv.evaluation.players.entries import as_entries
from risenv.evaluation.results.result import Result
from risenv.evaluation.tasks import load_task, metrics
from risenv.files import PathLike
from risenv.site import Site

if TYPE_CHECKING:
    import pandas as pd

EPISODES = 4
THRESHOLD = 1.0


@dataclass(frozen=True, eq=False, repr=False)
class Coverage:
    """A tracker's errors at each place. `risenv.plots.coverage_map` draws it.

    Attributes:
        metric: `online_euclidean` or `smoothed_euclidean`, as the environment's headline is.
        errors: Each episode's mean error in metres, shape (episodes, places); NaN where no path reaches.
        bound: `position_bound` in metres, shape (places,); NaN where no path reaches. Pilots use the
            codebook for it, so a tracker's own patterns may do better.
        threshold: The error in metres under which an episode counts as covered.
    """

    tracker: str
    env: str
    site: Site
    metric: str
    places: Places
    errors: FloatArray
    bound: FloatArray
    threshold: float

    def __repr__(self) -> str:
        low, high = self.interval
        within = f" (95% interval {low:.1%} to {high:.1%})"
        unreached = int((~self.places.reached).sum())
        return (
            f"{self.tracker} on {self.env}: {self.share:.1%} under {self.threshold:g} m{within}, "
            f"median error {np.nanmedian(self.errors):.3g} m, at {len(self.bound):,} places"
            + (f", {unreached:,} of them without a path" if unreached else "")
        )

    @property
    def error(self) -> FloatArray:
        """Each place's mean error in metres, shape (places,)."""
        return self.errors.mean(axis=0)

    @property
    def shares(self) -> FloatArray:
        """The share of each place's episodes that is under the threshold: 0 where no path reaches."""
        return (self.errors < self.threshold).mean(axis=0)

    @property
    def share(self) -> float:
        """The chance that an episode at a random place is under the threshold."""
        return float(self.shares.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of `share` at these places: Wilson's, over the episodes that were played."""
        reached = float(self.places.reached.mean())
        count, rate = reached * self.errors.size, self.share / reached
        pull = 1.96**2 / count
        half = math.sqrt(pull * max(rate * (1 - rate), 0) + pull**2 / 4)
        low, high = (reached * (rate + pull / 2 + side * half) / (1 + pull) for side in (-1, 1))
        return max(low, 0.0), min(high, reached)

    def table(self) -> "pd.DataFrame":
        """A row a place: x, y, z, reached, error, share and bound."""
        import pandas as pd

        where = dict(zip("xyz", self.places.points.T, strict=True))
        found = {
            "reached": self.places.reached,
            "error": self.error,
            "share": self.shares,
            "bound": self.bound,
        }
        return pd.DataFrame(where | found)


def coverage(
    tracker: Any,
    env: EnvLike = "RISTrack",
    *,
    config: Overrides | None = None,
    spacing: float | None = None,
    height: float | None = None,
    episodes: int = EPISODES,
    threshold: float = THRESHOLD,
    options: Mapping[str, Any] | None = None,
    results: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Coverage:
    """Hold the UE still at each place of a site, and score one tracker there. The rest is as in `evaluate`.

    Args:
        spacing: Of the cells, in metres. By default about 256 cells, or all of a scattered scene's points.
        height: Of the UE, in metres; by default the middle of the area's.
        episodes: At each place. Each draws its own scatterers, blockage, traffic and noise.
        threshold: The Euclidean error in metres under which an episode counts as covered.
        results: A folder that keeps the finished episodes, from which a rerun resumes.
    """
    episodes = whole_number("The number of episodes", episodes, 1)
    for name, metres in ("threshold", threshold), ("spacing", 1 if spacing is None else spacing):
        if not isinstance(metres, Real) or not 0 < metres < math.inf:
            raise RisenvError(f"The {name} must be a positive number of metres, not {metres!r}.")
    if not isinstance(height, Real | None):
        raise RisenvError(f"The height must be a number of metres, not {height!r}.")
    if len(as_entries(tracker, options)) != 1:
        raise RisenvError("A coverage map is of one tracker.")
    simulator = open_source(env, config)
    if not load_task(simulator.task).has_episodes:
        raise RisenvError(
            f"{simulator.name} is a {simulator.task} task, and a coverage map is of a tracker's error."
        )
    if not isinstance(simulator, TrackingSource):
        raise RisenvError(
            f"{simulator.name} is a recording, whose UE cannot be moved. Map its errors with "
            "risenv.plots.error_map, or name its site's TOML file."
        )
    places = choose_places(simulator, spacing, height)
    points = places.points[places.reached]
    if not len(points):
        raise RisenvError("No path reaches any place of this map.")

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TrackerFailure)
        (result,) = evaluate(
            tracker,
            Placed(simulator, domain_of(env, config, simulator), points),
            episodes=episodes * len(points),
            options=options,
            out=results,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    _require_complete(result, points)

    metric = simulator.headline.replace("axial", "euclidean")
    errors, bound = np.full((episodes, len(places.points)), np.nan), np.full(len(places.points), np.nan)
    errors[:, places.reached] = metrics.episode_scores(result.steps, metric).reshape(episodes, -1)
    bound[places.reached] = position_bound(simulator, points)
    return Coverage(
        result.tracker, result.env, simulator.site, metric, places, errors, bound, float(threshold)
    )


def _require_complete(result: Result, points: FloatArray) -> None:
    """A fault is told with the options of `reset` that play it again."""
    problem = result.problem
    if problem is None:
        return
    if problem.episode is not None and problem.kind != "unsupported":
        _, index = parse_episode_id(problem.episode)
        where = f"{FREE_PLAY}/{index} with the trajectory {points[index % len(points)].tolist()}"
        problem = problem.model_copy(update={"episode": where})
    raise RisenvError(f"{result.tracker} gave no map of {result.env}: {problem}")
