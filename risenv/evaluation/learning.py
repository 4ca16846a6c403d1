"""Training and adapting any learner, and recording what it was given."""

import hashlib
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import risenv
from risenv.episodes.episode import Episode
from risenv.episodes.sources import EnvLike, Overrides, Source, open_source
from risenv.errors import RisenvError
from risenv.evaluation.domains import command_line, domain_of, episode_count, whole_number
from risenv.evaluation.players import registry
from risenv.evaluation.players.provenance import (
    Stage,
    declare,
    provenance_of,
    save_weights,
    version,
    weights_destination,
)
from risenv.evaluation.protocols import LEARNER_METHODS, AdaptationData, TrainingData, learns, missing_methods
from risenv.evaluation.settings import as_json_data
from risenv.evaluation.tasks import load_task, require_player
from risenv.files import Destination, PathLike

TRAINING_EPISODES = 10_000
VALIDATION_EPISODES = 1_000
LABELLED_EPISODES = 500
UNLABELLED_EPISODES = 10_000


def train(
    learner: Any,
    env: EnvLike,
    *,
    episodes: int | None = None,
    seed: int = 0,
    config: Overrides | None = None,
    options: Mapping[str, Any] | None = None,
    device: str = "cpu",
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Any:
    """Fit a learner from scratch, and return it.

    Args:
        learner: An instance, which is changed in place, a class or a name.
        episodes: By default the learner's `training_episodes`, or 10,000, or all that a recording has.
            A tenth as many, and at most 1,000, are added for validation.
        seed: The learner's. The episodes are the same for every seed.
        options: For the constructor of a class or a name.
        out: Where to save the weights. With it, an interrupted training can resume.
    """
    destination = None if out is None else weights_destination(out, overwrite)
    if isinstance(learner, str) and registry.split_name(learner)[1]:
        raise RisenvError(
            f"Training starts from scratch, so leave the weights out of {learner!r}, or adapt it."
        )
    source = open_source(env, config)
    made, name = _make(learner, options or {}, source, with_weights=False)
    _require(made, name, LEARNER_METHODS, "trained")
    splits: tuple[Sequence[Episode], Sequence[Episode]] = (), ()
    if not load_task(source.task).has_episodes:
        count, held_out = episodes if episodes is None else whole_number("episodes", episodes, 1), 0
    else:
        count = episode_count(
            source, "train", episodes, getattr(made, "training_episodes", TRAINING_EPISODES)
        )
        held_out = episode_count(source, "validation", None, min(-(-count // 10), VALIDATION_EPISODES), 0)
        splits = _episodes(source, "train", count), _episodes(source, "validation", held_out)
    stage = _stage("train", made, name, env, config, source, options, seed, out, episodes=count)
    stage = stage.model_copy(update={"labelled": count, "validation": held_out})
    data = partial(TrainingData, source.site, *splits, partial(_make_env, source), count, device=device)
    _run(made, made.fit, data, [stage], destination)
    return made


def adapt(
    learner: Any,
    env: EnvLike,
    *,
    labelled: int | None = None,
    unlabelled: int | None = None,
    seed: int = 0,
    source: EnvLike | None = None,
    config: Overrides | None = None,
    options: Mapping[str, Any] | None = None,
    device: str = "cpu",
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Any:
    """Adapt a trained learner to `env`, and return it. Other arguments are as in `train`.

    Args:
        labelled: Episodes of `env` with their truth: by default 500, or all that a recording has.
        unlabelled: Other episodes with none: by default 10,000, or all that a recording has.
        source: The source domain: by default the variant that the learner was trained on.
    """
    destination = None if out is None else weights_destination(out, overwrite)
    target = open_source(env, config)
    if not load_task(target.task).has_episodes:
        raise RisenvError(f"{target.name} is a {target.task} task: train a policy on it instead.")
    made, name = _make(learner, options or {}, target, with_weights=True)
    _require(made, name, ("adapt", "save", "load"), "adapted")
    if idle := [option for option in options or () if option in getattr(made, "fit_options", ())]:
        raise RisenvError(f"The option {idle[0]} is for training {name}, and has no effect on adapting it.")
    history = provenance_of(made)
    # A tracker with no `fit` only calibrates itself, and needs no source domain.
    origin = _source_domain(source, history, target) if learns(made) or source is not None else None
    labelled = episode_count(target, "adapt", labelled, LABELLED_EPISODES, 0)
    unlabelled = episode_count(target, "unlabelled", unlabelled, UNLABELLED_EPISODES, 0)
    if not labelled and not unlabelled:
        raise RisenvError("Adaptation needs some labelled or unlabelled episodes.")
    trained_on = (history[0].labelled if history else None) or TRAINING_EPISODES
    data = partial(
        AdaptationData,
        _episodes(origin, "train", episode_count(origin, "train", None, trained_on)) if origin else (),
        target.site,
        _episodes(target, "adapt", labelled),
        _episodes(target, "unlabelled", unlabelled),
        device=device,
    )
    counts = {"labelled": labelled, "unlabelled": unlabelled}
    stage = _stage("adapt", made, name, env, config, target, options, seed, out, **counts)
    stage = stage.model_copy(update=counts | {"source": origin and origin.name})
    _run(made, made.adapt, data, [*history, stage], destination)
    return made


def _make(learner: Any, options: Mapping[str, Any], source: Source, with_weights: bool) -> tuple[Any, str]:
    """The instance, and its name in a command."""
    if isinstance(learner, registry.WeightsBySite):
        learner.chosen_by_user, learner = True, learner.settle(source.site)
    if not isinstance(learner, str | type | partial) and hasattr(learner, "reset"):
        if options:
            raise RisenvError("Options are for a learner's constructor, so they cannot go with an instance.")
        made, name = learner, type(learner).__name__
    else:
        target, weights = registry.split_name(learner) if isinstance(learner, str) else ("", None)
        factory = registry.load_factory(target) if isinstance(learner, str) else learner
        if not callable(factory):
            raise RisenvError(f"A learner is a name, a class or an instance, not {learner!r}.")
        path = registry.find_weights(factory, weights, source.site) if with_weights else None
        made = registry.build(factory, path, options)
        name = (Path(target).name or type(made).__name__) + (f"@{Path(weights).name}" if weights else "")
        if with_weights and path is None and learns(made) and hasattr(made, "adapt"):
            raise RisenvError(f"{name} has no weights to adapt. Train it first, then name it {name}@WEIGHTS.")
    require_player(made, name, source)
    return made, name


def _require(made: Any, name: str, methods: Sequence[str], what: str) -> None:
    if missing := missing_methods(made, methods):
        raise RisenvError(f"{name} cannot be {what}: it has no {', '.join(missing)}.")


def _source_domain(named: EnvLike | None, history: list[Stage], target: Source) -> Source:
    if named is not None:
        return open_source(named)
    if history and history[0].domain.variant:
        return open_source(history[0].domain.variant, history[0].domain.overrides)
    if history or target.source_domain is None:
        known = f", which was {history[0].domain.name}" if history else ""
        raise RisenvError(f"Name the source domain{known}, with --source (source=).")
    return open_source(target.source_domain)


def _episodes(source: Source, split: str, count: int) -> Sequence[Episode]:
    return risenv.dataset(source, split=split, episodes=count) if count else ()


def _make_env(source: Source) -> Any:
    from risenv.envs.making import make_env  # loads numba

    return make_env(source)


def _stage(
    action: Any,
    made: Any,
    name: str,
    env: EnvLike,
    config: Overrides | None,
    source: Source,
    options: Mapping[str, Any] | None,
    seed: int,
    out: PathLike | None,
    **counts: int | None,
) -> Stage:
    domain, options = domain_of(env, config, source), as_json_data(dict(options or {}))
    seed = whole_number("The seed", seed, 0, 2**32 - 1)
    return Stage(
        action=action,
        learner=type(made).__name__,
        options=options,
        domain=domain,
        labelled=None,
        seed=seed,
        shapes={stream: link.shape for stream, link in source.site.streams.items()},
        command=command_line(action, name, domain, options, **counts, seed=seed, out=out and Path(out).name),
        version=version("risenv"),
    )


def _run(
    made: Any,
    method: Callable[..., None],
    data: Callable[..., Any],
    stages: list[Stage],
    out: Destination | None,
) -> None:
    checkpoint = None
    if out is not None:
        # Named by all that was asked, so that another command never resumes this one's work.
        asked = hashlib.sha256("".join(stage.model_dump_json() for stage in stages).encode()).hexdigest()
        checkpoint = Path(f"{out.path}.checkpoint-{asked[:8]}")
        checkpoint.mkdir(parents=True, exist_ok=True)
    start = time.process_time()
    try:
        method(data(checkpoint=checkpoint), seed=stages[-1].seed)
    finally:
        if checkpoint is not None and checkpoint.is_dir() and not any(checkpoint.iterdir()):
            checkpoint.rmdir()
    stages[-1] = stages[-1].model_copy(update={"cpu_seconds": round(time.process_time() - start, 1)})
    declare(made, stages)
    if out is not None and checkpoint is not None:
        save_weights(made, out, stages)
        shutil.rmtree(checkpoint, ignore_errors=True)
