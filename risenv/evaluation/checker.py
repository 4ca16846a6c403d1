"""Checking that a tracker keeps the protocol, before hours go into scoring it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from risenv.episodes.sources import EnvLike, Overrides, open_source
from risenv.errors import RisenvError
from risenv.evaluation.players.entries import Entry, as_entries
from risenv.evaluation.players.provenance import save_weights
from risenv.evaluation.protocols import LEARNER_METHODS, learns, missing_methods
from risenv.evaluation.tasks import Transcript, load_task, require_player

TRAINING_EPISODES = 16
_MOST_PATTERN_ROUNDING = 0.2  # root mean square; a rounded weight may tip a few phases to the next level


def check_tracker(tracker: Any, env: EnvLike = "RISTrack", *, config: Overrides | None = None) -> None:
    """Raise `RisenvError`, naming the rule, unless a tracker or policy keeps the protocol.

    It plays training episodes only, with the tracker's own patterns where the site has pilots.
    A learner with no weights is first fitted on 16.

    Args:
        tracker: A name, class, factory or instance.
    """
    [entry] = as_entries([tracker])
    source = open_source(env, config)
    player, weights = entry.make(source.site)
    require_player(player, entry.label, source)
    if learns(player):
        if missing := missing_methods(player, LEARNER_METHODS):
            raise RisenvError(
                f"{entry.label} has fit but no {' or '.join(missing)}, so it could not be kept."
            )
        if weights is None and not entry.is_instance:
            from risenv.evaluation.learning import train

            with _blaming(entry, "fit"):
                train(
                    player,
                    source,
                    episodes=min(TRAINING_EPISODES, source.count("train") or TRAINING_EPISODES),
                )
    replay, blame = load_task(source.task).replay, partial(_blaming, entry)
    first = replay.transcribe(player, source, 0, blame)
    replay.transcribe(player, source, 1 % (source.count("train") or 2), blame)
    again = replay.transcribe(player, source, 0, blame)
    _expect(entry, first, again, "reset must forget the last episode and restart any randomness")

    unasked: list[str] = []
    for method in (name for name in replay.harmless if name in first.answers):
        unasked.append(method)
        rule = f"{method} must have no side effects"
        silent = partial(_blaming, entry, hint=f" That is with no earlier call of {method}(): {rule}.")
        _expect(entry, first, replay.transcribe(player, source, 0, silent, first, unasked), rule)
    if entry.is_instance:
        return

    fresh, _ = entry.make(source.site)
    if not learns(player):
        _expect(
            entry,
            first,
            replay.transcribe(fresh, source, 0, blame),
            "two trackers made alike must answer alike",
        )
        return
    with tempfile.TemporaryDirectory() as folder, _blaming(entry, "save and load"):
        save_weights(player, Path(folder, "weights.safetensors"))
        fresh.load(Path(folder, "weights.safetensors"))
        again = replay.transcribe(fresh, source, 0, blame, first)
    # Weights may be stored in half precision.
    tolerance = 1e-2 * float(source.site.area.size.max())
    _expect(entry, first, again, "load must restore what save wrote", tolerance)


@contextmanager
def _blaming(entry: Entry, where: str, hint: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, RisenvError) else f"{type(error).__name__}: {error}"
        raise RisenvError(f"{entry.label} failed in {where}: {cause}{hint}") from error


def _expect(entry: Entry, first: Transcript, second: Transcript, rule: str, tolerance: float = 0) -> None:
    """Compare each method's last answers, as many as `second` has."""
    for method, answers in second.answers.items():
        gaps = np.nan_to_num(np.abs(first.answers[method][-len(answers) :] - answers))
        gap, most = gaps.max(), max(tolerance, 1e-4)
        if tolerance and method == "probe":
            gap, most = np.sqrt(np.mean(gaps**2)), _MOST_PATTERN_ROUNDING
        if gap > most:
            raise RisenvError(
                f"{entry.label} answered the same steps differently, by {gap:.3g} in {method}(): {rule}."
            )
