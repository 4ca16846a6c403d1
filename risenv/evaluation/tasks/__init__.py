"""The seam between the harness and a kind of task: how an episode is played, and what sums it up."""

from collections.abc import Callable, Iterator, Mapping, MutableSequence, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from risenv.arrays import FloatArray
from risenv.episodes.sources import Source
from risenv.errors import RisenvError
from risenv.evaluation.protocols import POLICY_METHODS, TRACKER_METHODS, missing_methods
from risenv.site import Site

Steps = dict[str, NDArray[Any]]
"""Numeric columns whose first axis is the step. The harness adds `episode`, ascending from 0."""

Cursor = MutableSequence[int]
"""Where play has got to, which a supervisor can read even after a crash."""
EPISODE, STEP = 0, 1
# What `cursor[STEP]` holds outside the steps. A fault or a delay while READING is not the player's.
RESETTING, SMOOTHING, READING = -1, -2, -3

Moments = Iterator[tuple[float, Callable[[], NDArray[np.uint8]]]]
"""After each step: the time, and a function that draws the episode so far."""

Blame = Callable[[str], AbstractContextManager[None]]
"""Given a place such as `reset`, a context that reports any error as the player's, there."""

_PLAYERS = {"tracking": ("tracker", TRACKER_METHODS), "steering": ("policy", POLICY_METHODS)}


@dataclass(frozen=True)
class Transcript:
    """What a player answered in one episode, by method and with steps first, and what it had `seen`."""

    answers: dict[str, FloatArray]
    seen: Sequence[Any] = ()


@dataclass(frozen=True)
class Replay:
    """How a task plays one episode for a closer look.

    Attributes:
        transcribe: `(player, source, index, blame, like=None, unasked=())` plays a training episode and
            checks each answer's form. It shows the player what the transcript `like` saw, if given, and
            calls the `unasked` methods after the last step alone.
        moments: `(player, source, split, index, title)` plays an episode for a film.
        harmless: The methods that must have no side effects.
    """

    transcribe: Callable[..., Transcript]
    moments: Callable[[Any, Source, str, int, str], Moments]
    harmless: tuple[str, ...] = ()


@dataclass(frozen=True)
class Task:
    """A kind of task. The module `risenv.evaluation.tasks.<name>` defines one as `TASK`.

    Attributes:
        play: `(player, source, split, indices, cursor)` plays those episodes in order, resetting the player
            for each, and yields each one's steps and the player's CPU seconds. It keeps
            `cursor[STEP]` at the step under way, and raises `RisenvError` for a bad answer.
        scores: `(steps, headline)` gives each episode's score, NaN where there is nothing to score.
        metrics: `(steps, headline)` gives every other figure of a result, by name.
        samples: `(steps, stream names, headline)` gives the columns of `Results.samples`.
        unit: Of the score.
        columns: The metrics that tables show beside the score, each with its heading.
        score_name: `(headline)` gives the score in words.
        has_episodes: Whether episodes with a true track exist apart from any player. Only then are there
            data sets to learn from, and errors to plot.
        references: Players that every evaluation adds and none ranks, as `module:object` by name.
        finish: `(steps, site)` turns the columns of `play` into those that are kept, many episodes at once.
        name: Set by `load_task`.
    """

    play: Callable[..., Any]
    scores: Callable[[Steps, str], FloatArray]
    metrics: Callable[[Steps, str], dict[str, float]]
    samples: Callable[[Steps, list[str], str], Steps]
    unit: str
    higher_is_better: bool
    columns: Mapping[str, str]
    score_name: Callable[[str], str]
    has_episodes: bool
    references: Mapping[str, str] = field(default_factory=dict)
    finish: Callable[[Steps, Site], Steps] = lambda steps, site: steps
    name: str = ""

    @property
    def replay(self) -> Replay:
        """`REPLAY` of the module `<name>_replay`, which an evaluation's workers need not load."""
        replay: Replay = import_module(f"{__name__}.{self.name}_replay").REPLAY
        return replay


def concatenate(parts: Sequence[Steps]) -> Steps:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def load_task(name: str) -> Task:
    if name not in _PLAYERS:
        raise RisenvError(f"There is no task {name!r}.")
    task: Task = import_module(f"risenv.evaluation.tasks.{name}").TASK
    return replace(task, name=name)


def plays(player: object, task: str) -> bool:
    """Whether an object has the methods that a task calls."""
    return not missing_methods(player, _PLAYERS[task][1])


def plays_any(player: object) -> bool:
    """Whether an object has the methods of some task."""
    return any(plays(player, task) for task in _PLAYERS)


def require_player(player: object, name: str, source: Source) -> None:
    """Refuse what is not a tracker for a tracking environment, or not a policy for a steering one."""
    role, methods = _PLAYERS[source.task]
    if missing := missing_methods(player, methods):
        raise RisenvError(f"{source.name} needs a {role}, and {name} has no {' or '.join(missing)} method.")
