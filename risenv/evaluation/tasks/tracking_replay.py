"""Playing one tracking episode for a closer look, with the tracker's own patterns as in an evaluation."""

import copy
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import Any

import numpy as np

from risenv.arrays import FloatArray, Observation
from risenv.envs.rendering import TrackView
from risenv.episodes.episode import Episode, Patterns
from risenv.episodes.sources import Source, live_blocks
from risenv.errors import RisenvError, Unsupported
from risenv.evaluation.tasks import Blame, Moments, Replay, Transcript
from risenv.evaluation.tasks.tracking import asker, positions
from risenv.evaluation.tasks.uncertainty import covariance_of
from risenv.site import Site

_STEPS = 30
_SAMPLED = 509  # of a frame's coefficients; a prime, so that no row or column is favoured


def transcribe(
    tracker: Any,
    source: Source,
    index: int,
    blame: Blame,
    like: Transcript | None = None,
    unasked: Collection[str] = (),
) -> Transcript:
    """The answers after each of the first steps, and then the smoothed track."""
    site, seen = copy.deepcopy(source.site), []
    with blame("reset"):
        tracker.reset(site)
    questions, ask = _questions(tracker, site), None if like else asker(tracker, site)
    answers: dict[str, list[FloatArray]] = {name: [] for name in questions}

    def note(names: Collection[str]) -> None:
        for name in names:
            answers[name].append(questions[name]())
            if not np.allclose(answers[name][-1], questions[name](), rtol=0, atol=1e-4):
                raise RisenvError(f"asked twice, it gave two answers: {name} must have no side effects.")

    asked = [name for name in questions if name not in unasked]
    with blame("the first probe"):
        note({"probe"} & set(asked))
    steps = list(islice(_steps(source, "train", index), _STEPS))
    for count, (block, step) in enumerate(steps):
        with blame(f"step {count} of episode train/{index}"):
            seen.append(like.seen[count] if like else block.observation(step, ask() if ask else None))
            tracker.observe(copy.deepcopy(seen[-1]))
            note(questions if count == len(steps) - 1 else asked)
    if getattr(tracker, "smooth", None) is not None:
        with blame(f"the end of episode train/{index}"):
            answers["smooth"] = list(positions(tracker.smooth(), (len(steps), 3), "smooth"))
    if ask is not None:
        with blame(f"episode train/{index} with the codebook, as in a data set (`probed` is 0)"):
            _take_the_codebook(tracker, site, [block.observation(step) for block, step in steps[:3]])
    return Transcript({name: np.array(rows) for name, rows in answers.items()}, seen)


def moments(tracker: Any, source: Source, split: str, index: int, title: str) -> Moments:
    """Unlike the environment, which has moved on by then, this draws each step with its own estimate."""
    view, site = TrackView(source.site, title), copy.deepcopy(source.site)
    tracker.reset(site)
    ask, has_covariance = asker(tracker, site), getattr(tracker, "covariance", None) is not None
    for block, step in _steps(source, split, index):
        patterns = None if ask is None else ask()
        obs = block.observation(step, patterns)
        position = None if block.position is None else block.position[step]
        view.show(obs, position, {name: clear[step] for name, clear in block.los.items()}, patterns)
        tracker.observe(obs)
        estimate = positions(tracker.estimate(), (3,), "estimate")
        view.answer(estimate, covariance_of(tracker) if has_covariance else None)
        yield block.time[step], view.image


def _steps(source: Source, split: str, index: int) -> Iterator[tuple[Episode, int]]:
    return ((block, step) for block in live_blocks(source, split, index) for step in range(len(block)))


def _questions(tracker: Any, site: Site) -> dict[str, Callable[[], FloatArray]]:
    """What can be asked after a step. Each checks its answer, and gives numbers that 1e-4 is small for."""
    questions = {"estimate": lambda: positions(tracker.estimate(), (3,), "estimate")}
    if getattr(tracker, "covariance", None) is not None:
        questions["covariance"] = lambda: np.sqrt(np.abs(covariance_of(tracker)))
    if ask := asker(tracker, site):
        questions["probe"] = lambda: _sample(ask(), site)
    return questions


def _sample(patterns: Patterns, site: Site) -> FloatArray:
    """Some of each band's coefficients as pairs of reals; zeros for the codebook."""
    chosen = [patterns.get(site.bands.index(band), np.zeros(1, np.complex64)).ravel() for band in site.pilots]
    return np.array([each[np.arange(_SAMPLED) * len(each) // _SAMPLED] for each in chosen]).view(np.float32)


def _take_the_codebook(tracker: Any, site: Site, observations: list[Observation]) -> None:
    """A tracker that probes has to cope with the codebook too, or else decline it."""
    tracker.reset(site)
    for obs in observations:
        try:
            tracker.observe(obs)
        except Unsupported:
            return
        positions(tracker.estimate(), (3,), "estimate")


REPLAY = Replay(transcribe, moments, harmless=("estimate", "covariance", "probe"))
