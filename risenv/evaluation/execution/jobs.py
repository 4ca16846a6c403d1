"""The work that is spread: inspecting a tracker, and playing it through some episodes."""

import traceback
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from risenv.arrays import FloatArray
from risenv.episodes.sources import Source
from risenv.errors import RisenvError, Unsupported
from risenv.evaluation.execution.loading import Factories, Loaded
from risenv.evaluation.players.entries import Entry
from risenv.evaluation.players.provenance import provenance_of, version
from risenv.evaluation.protocols import learns
from risenv.evaluation.results.result import Card, Problem
from risenv.evaluation.tasks import (
    EPISODE,
    READING,
    RESETTING,
    STEP,
    Cursor,
    Steps,
    concatenate,
    load_task,
    plays_any,
    require_player,
)

_HARNESS = Path(__file__).parents[1]
SPLIT = "test"
LOADING = -1
"""What `cursor[EPISODE]` holds before the first episode."""


@dataclass(frozen=True, eq=False)
class Match:
    """One tracker on one environment.

    Attributes:
        training: The command that would train the tracker for it.
        release: The version of risenv that the result will state, which a cluster's workers must have too.
    """

    entry: Entry
    source: Source
    training: str
    release: str
    key: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Job:
    """Some episodes of a match, or with none an inspection of its tracker.

    Attributes:
        recorded: The episodes themselves, for a worker that cannot open the recording.
    """

    episodes: range | None = None
    recorded: Source | None = None


@dataclass(frozen=True)
class Outcome:
    """What came of a job.

    Attributes:
        elapsed: Its playing time in seconds, the simulator's included.
        ingredients: As in `Loaded`.
    """

    card: Card | None = None
    problem: Problem | None = None
    steps: Steps = field(default_factory=dict)
    seconds: FloatArray = field(default_factory=lambda: np.empty(0))
    elapsed: float = 0.0
    ingredients: dict[str, str] = field(default_factory=dict)


def problem_at(cursor: Cursor, kind: Any, message: str, trace: str = "") -> Problem:
    if cursor[EPISODE] == LOADING:
        return Problem(kind=kind, message=message, traceback=trace)
    episode = f"{SPLIT}/{cursor[EPISODE]}"
    return Problem(kind=kind, message=message, episode=episode, step=cursor[STEP], traceback=trace)


class Bench:
    """Runs jobs, keeping the last match's tracker. A fault of the user's input is raised as `RisenvError`."""

    def __init__(self, cursor: Cursor, scratch: Path | None = None) -> None:
        self.cursor = cursor
        self.scratch = scratch
        self.key: str | None = None
        self.loaded: Any = None
        self.factories: Factories = {}
        self.warm = False

    @property
    def player(self) -> Any:
        return self.loaded.player

    def run(self, match: Match, job: Job) -> Outcome:
        cursor = self.cursor
        cursor[EPISODE], cursor[STEP] = LOADING, RESETTING
        try:
            if self.key != match.key:
                self.key = self.loaded = None
                if (own := version("risenv")) != match.release:
                    raise RisenvError(f"A worker has risenv {own}. Install {match.release} there, as here.")
                self.loaded = Loaded(match.entry, match.source.site, self.scratch, self.factories)
                self.key, self.warm = match.key, False
            if job.episodes is None:
                outcome = self._inspect(match)
            else:
                outcome = self._play(job.recorded or match.source, job.episodes)
            return replace(outcome, ingredients=self.loaded.ingredients)
        except (Exception, SystemExit) as error:
            self.key = None
            # Only an observation shows that a recording does not follow a tracker's patterns.
            if isinstance(error, Unsupported) and cursor[EPISODE] in (LOADING, 0):
                return Outcome(problem=problem_at(cursor, "unsupported", str(error)))
            if cursor[STEP] == READING or (isinstance(error, RisenvError) and cursor[EPISODE] == LOADING):
                raise
            return Outcome(problem=self._blame(error))

    def _blame(self, error: BaseException) -> Problem:
        message = str(error) if isinstance(error, RisenvError) else f"{type(error).__name__}: {error}"
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not Path(frame.filename).is_relative_to(_HARNESS)]
        return problem_at(
            self.cursor, "error", " ".join(message.split()), "".join(traceback.format_list(theirs))
        )

    def _inspect(self, match: Match) -> Outcome:
        loaded, entry, source = self.loaded, match.entry, match.source
        player = loaded.made
        try:
            require_player(player, entry.label, source)
        except RisenvError as error:
            raise Unsupported(str(error)) if plays_any(player) else error from None
        remedy = f"Train it with: {match.training}"
        if (
            learns(player)
            and loaded.weights is None
            and (entry.given is None or isinstance(entry.given, type))
        ):
            self._let_it_decline(source)
            raise RisenvError(f"{entry.label} has no weights for {source.name}. {remedy}")
        if stages := provenance_of(player):
            for name, stream in source.site.streams.items():
                if (shape := stages[-1].shapes.get(name)) != stream.shape:
                    self._let_it_decline(source)
                    cause = f"it was not trained on the stream {name}"
                    if shape:
                        cause = f"{name} has the shape {stream.shape}, and had {shape} in training"
                    advice = f" {remedy}" if learns(player) else " Adapt it to this site."
                    raise RisenvError(f"{entry.label} cannot run on {source.name}: {cause}.{advice}")
        self.cursor[EPISODE], problem = 0, None
        try:
            with loaded.watching():
                self.player.reset(source.site)
        except Unsupported as reason:
            problem = Problem(kind="unsupported", message=str(reason))
        except Exception as error:
            if (learns(player) or stages or loaded.weights) and isinstance(error, RisenvError):
                self.cursor[EPISODE] = LOADING
                advice = f" {remedy}" if learns(player) and "risenv train" not in str(error) else ""
                raise RisenvError(f"{entry.label} cannot run on {source.name}: {error}{advice}") from error
            problem = self._blame(error)
        self.cursor[EPISODE] = LOADING
        return Outcome(loaded.card(), problem)

    def _let_it_decline(self, source: Source) -> None:
        """Training is no remedy where a tracker cannot serve the site at all."""
        try:
            self.player.reset(source.site)
        except Unsupported:
            raise
        except Exception:  # to be expected of a learner without the right weights
            return

    def _play(self, source: Source, episodes: range) -> Outcome:
        def announced() -> Iterator[int]:
            for index in episodes:
                self.cursor[EPISODE] = index
                yield index

        task, start = load_task(source.task), perf_counter()
        played, seconds = zip(*task.play(self.player, source, SPLIT, announced(), self.cursor), strict=True)
        steps = task.finish(concatenate(played), source.site)
        lengths = [len(next(iter(each.values()))) for each in played]
        steps["episode"] = np.repeat(np.array(episodes, np.int32), lengths)
        timed = np.array(seconds, float)
        if not self.warm:  # a tracker's first episode also pays for compiling and for filling caches
            timed[0], self.warm = np.nan, True
        return Outcome(steps=steps, seconds=timed, elapsed=perf_counter() - start)
