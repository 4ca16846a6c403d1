"""One tracker's result on one configuration."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from risenv.arrays import FloatArray
from risenv.evaluation.players.stages import Domain, Stages
from risenv.evaluation.results.dependence import Dependence, dependence_of
from risenv.evaluation.results.statistics import interval
from risenv.evaluation.tasks import RESETTING, SMOOTHING, Steps, load_task

CLASSES = ("training-free", "source only", "adapted", "trained in the domain", "undeclared", "reference")


class Card(BaseModel, frozen=True):
    """What the harness knows of a tracker.

    Attributes:
        target: Its registered name, `module:object` or `file.py:object`, or an instance's class.
        weights: The file's name or the variant, if the user named one.
        stages: What `train` and `adapt` gave it.
        code_hash: None for an object, whose state may hold anything.
        data_hash: Of the other files that it read while it was made, or that its options name.
        here: For each stage, whether it was on this result's domain; None in the first release.
        differs: If none was, the keys in which this domain differs from that of the last.
    """

    target: str
    weights: str | None = None
    options: dict[str, Any] = {}
    learns: bool = False
    reference: bool = False
    reads_geometry: bool | None = None
    stages: Stages = []
    weights_hash: str | None = None
    code_hash: str | None = None
    data_hash: str | None = None
    here: list[bool] | None = None
    differs: list[str] = []


class Problem(BaseModel, frozen=True):
    """Why a result has no score, and where that can be seen again."""

    kind: Literal["unsupported", "error", "timeout", "crash"]
    message: str
    episode: str | None = None
    step: int | None = None
    traceback: str = ""

    def __str__(self) -> str:
        if self.episode is None or self.kind == "unsupported":
            return self.message
        during = {RESETTING: "reset", SMOOTHING: "smooth"}.get(self.step or 0, f"step {self.step}")
        return f"episode {self.episode}, {during}: {self.message}"


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """One tracker's steps on the first episodes of one configuration's test split.

    Attributes:
        tracker: Its label.
        configuration: Resolved; `domain.fingerprint` is its hash.
        area: The low and high corners in metres.
        episodes: How many were asked for.
        steps: The task's columns, for the episodes that are finished.
        seconds: The tracker's own CPU time in each finished episode; NaN for its first in each process.
    """

    tracker: str
    card: Card
    domain: Domain
    configuration: dict[str, Any]
    task: str
    headline: str
    area: list[list[float]]
    streams: list[str]
    versions: dict[str, str]
    episodes: int
    problem: Problem | None
    steps: Steps
    seconds: FloatArray

    def __repr__(self) -> str:
        outcome = f"{self.score:.4g}" if self.status == "complete" else self.status
        return f"Result({self.tracker!r} on {self.env!r}: {outcome})"

    @property
    def env(self) -> str:
        """The environment's name with its overrides."""
        return str(self.domain)

    @property
    def status(self) -> str:
        """`complete`, `unfinished`, `unsupported` or `failed`. Only a complete result has a score."""
        if self.problem is not None:
            return "unsupported" if self.problem.kind == "unsupported" else "failed"
        return "complete" if len(self.seconds) == self.episodes else "unfinished"

    @property
    def note(self) -> str:
        """Why there is no score."""
        if self.status == "unfinished":
            return f"{len(self.seconds):,} of {self.episodes:,} episodes"
        return str(self.problem or "")

    @property
    def category(self) -> str:
        """The class that it ranks in, by what it was given of this domain."""
        card = self.card
        if card.reference or not (card.learns or card.weights_hash or card.stages):
            return "reference" if card.reference else "training-free"
        actions = [stage.action for stage in card.stages]
        if not actions or "undeclared" in actions or (card.learns and actions[0] != "train"):
            return "undeclared"
        here = list(compress(card.stages, card.here or (s.domain.same_as(self.domain) for s in card.stages)))
        if any(stage.action == "train" for stage in here):
            return "trained in the domain"
        return (
            f"adapted with {sum(stage.labelled or 0 for stage in here):,} labels" if here else "source only"
        )

    @cached_property
    def scores(self) -> FloatArray:
        """Each episode's score, shape (episodes,); NaN where there is none."""
        if self.status != "complete":
            return np.full(self.episodes, np.nan)
        return load_task(self.task).scores(self.steps, self.headline)

    @property
    def score(self) -> float:
        scored = self.scores[~np.isnan(self.scores)]
        return float(scored.mean()) if len(scored) else np.nan

    @cached_property
    def interval(self) -> tuple[float, float]:
        return interval(self.scores, self.dependence)

    @cached_property
    def dependence(self) -> Dependence:
        """Of its episodes on each other, which widens intervals."""
        return dependence_of(self.configuration, self.steps) if self.status == "complete" else None

    @cached_property
    def metrics(self) -> dict[str, float]:
        if self.status != "complete":
            return {}
        timed = np.count_nonzero(~np.isnan(self.seconds)[self.steps["episode"]])
        pace = 1e3 * float(np.nansum(self.seconds) / timed) if timed else np.nan
        timing = {"steps": len(self.steps["episode"]), "ms_per_step": pace}
        if floor := self.configuration.get("recording", {}).get("uncovered"):
            timing["new_floor_share"] = floor["share"]
        return load_task(self.task).metrics(self.steps, self.headline) | timing

    def resized(self, episodes: int, problem: Problem | None = None) -> "Result":
        """What is already known of a run on that many episodes."""
        rows = np.searchsorted(self.steps["episode"], episodes) if self.steps else 0
        steps = {name: column[:rows] for name, column in self.steps.items()}
        return replace(self, episodes=episodes, problem=problem, steps=steps, seconds=self.seconds[:episodes])
