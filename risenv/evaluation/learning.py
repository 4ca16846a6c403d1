"""Training and adapting any learner, and recording what it was given."""

import copy
import hashlib
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from risenv.episodes.sources import EnvLike, Overrides, Source, open_source
from risenv.errors import RisenvError
from risenv.evaluation.domains import command_line, configuration_of, domain_of, episode_count, whole_number
from risenv.evaluation.lessons import Lesson, require_alike, shares
from risenv.evaluation.players import registry
from risenv.evaluation.players.parts import borrowed_stages, learned_parts
from risenv.evaluation.players.provenance import (
    declare,
    drop_stale_record,
    provenance_of,
    save_weights,
    version,
    watching_loads,
    weights_destination,
)
from risenv.evaluation.players.stages import Domain, Stage, undeclared
from risenv.evaluation.protocols import LEARNER_METHODS, AdaptationData, TrainingData, learns, missing_methods
from risenv.evaluation.settings import as_json_data
from risenv.evaluation.tasks import load_task, require_player
from risenv.files import Destination, PathLike, naming_full_disk

TRAINING_EPISODES = 10_000
VALIDATION_EPISODES = 1_000
LABELLED_EPISODES = 500
UNLABELLED_EPISODES = 10_000


def train(
    learner: Any,
    env: EnvLike | Sequence[EnvLike],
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
        env: Several are mixed evenly, episode by episode. The learner gets the site of the first.
        episodes: In all. By default the learner's `training_episodes`, or 10,000, or all of a recording's.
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
    sources, domains = _open_all(env, config)
    first = sources[0]
    with watching_loads() as loads:
        made, name = _make(learner, options or {}, first, with_weights=False)
    _require(made, name, LEARNER_METHODS, "trained")
    given, count, held_out = Lesson(sources), episodes, 0
    if load_task(first.task).has_episodes:
        count = _count(sources, "train", episodes, getattr(made, "training_episodes", TRAINING_EPISODES), 1)
        held_out = _count(sources, "validation", None, min(-(-count // 10), VALIDATION_EPISODES), 0)
        given = Lesson(sources, {"train": count, "validation": held_out})
    elif count is not None:
        count = whole_number("episodes", count, len(sources))
    asked = _stage("train", made, name, domains, options, seed, out, episodes=count)
    each = [None] * len(sources) if count is None else shares(count, len(sources))
    stages = [
        _on(asked, source, domain, labelled=labelled, validation=validation, mixed=source is not first)
        for source, domain, labelled, validation in zip(
            sources, domains, each, shares(held_out, len(sources)), strict=True
        )
    ]

    def data(checkpoint: Path | None) -> TrainingData:
        site, splits = copy.deepcopy(first.site), (given.episodes("train"), given.episodes("validation"))
        return TrainingData(
            site, *splits, given.make_env, count, checkpoint, device, given.channels(checkpoint)
        )

    borrowed = borrowed_stages(learned_parts(made), [stage for _, found in loads for stage in found], [])
    _run(made, made.fit, data, borrowed, stages, given, destination)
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
    drop_stale_record(made)
    history = provenance_of(made) or ([undeclared(type(made).__name__)] if learns(made) else [])
    own = [stage for stage in history if not stage.warm_start]
    trained = [stage for stage in own if stage.action == "train"] or own[:1]
    # A tracker with no `fit` only calibrates itself, and needs no source domain.
    origins = _source_domains(source, trained, target) if learns(made) or source is not None else []
    labelled = episode_count(target, "adapt", labelled, LABELLED_EPISODES, 0)
    unlabelled = episode_count(target, "unlabelled", unlabelled, UNLABELLED_EPISODES, 0)
    if not labelled and not unlabelled:
        raise RisenvError("Adaptation needs some labelled or unlabelled episodes.")
    trained_on = sum(stage.labelled or 0 for stage in trained) or TRAINING_EPISODES
    sources = [origin for origin, _ in origins]
    recalled = Lesson(sources, {"train": _count(sources, "train", None, trained_on, 1) if sources else 0})
    given = Lesson([target], {"adapt": labelled, "unlabelled": unlabelled})
    data = partial(
        AdaptationData,
        recalled.episodes("train"),
        copy.deepcopy(target.site),
        given.episodes("adapt"),
        given.episodes("unlabelled"),
        device=device,
    )
    counts, domain = {"labelled": labelled, "unlabelled": unlabelled}, domain_of(env, config, target)
    asked = _stage("adapt", made, name, [domain], options, seed, out, **counts)
    stage = _on(asked, target, domain, **counts, source=", ".join(each.name for each in sources) or None)
    # The labelled episodes of a source domain that the record does not have yet are more training.
    extra = [
        _on(asked, origin, named, action="train", labelled=share, warm_start=True, held=recalled.held(place))
        for place, ((origin, named), share) in enumerate(
            zip(origins, shares(recalled.counts["train"], len(sources)), strict=True)
        )
        if not any(named.same_as(earlier.domain) and share <= (earlier.labelled or 0) for earlier in trained)
    ]
    _run(made, made.adapt, data, [*history, *extra], [stage], given, destination)
    return made


def _open_all(env: Any, config: Overrides | None) -> tuple[list[Source], list[Domain]]:
    listed = list(env) if isinstance(env, list | tuple) else [env]
    if not listed:
        raise RisenvError("Name at least one environment.")
    sources = [open_source(each, config) for each in listed]
    require_alike(sources)
    if len({source.fingerprint for source in sources}) < len(sources):
        raise RisenvError("Two of the environments are the same. Name each once.")
    return sources, [domain_of(each, config, source) for each, source in zip(listed, sources, strict=True)]


def _count(sources: list[Source], split: str, asked: int | None, default: int, least: int) -> int:
    """In all. By default the smallest recording gives all that it has, and the others as many."""
    if asked is None:
        limits = [count for source in sources if (count := source.count(split)) is not None]
        asked = max(min(limits), least) * len(sources) if limits else max(default, len(sources))
    total = whole_number(f"The number of {split} episodes", asked, least * len(sources))
    for source, share in zip(sources, shares(total, len(sources)), strict=True):
        episode_count(source, split, share, share, 0)
    return total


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


def _source_domains(
    named: EnvLike | None, trained: list[Stage], target: Source
) -> list[tuple[Source, Domain]]:
    wanted: list[tuple[Any, Overrides | None]]
    if named is not None:
        wanted = [(named, None)]
    elif trained and all(stage.domain.variant for stage in trained):
        wanted = [(stage.domain.variant, stage.domain.overrides) for stage in trained]
    elif trained or target.source_domain is None:
        known = f", which was {' and '.join(stage.domain.name for stage in trained)}" if trained else ""
        raise RisenvError(f"Name the source domain{known}, with --source (source=).")
    else:
        wanted = [(target.source_domain, None)]
    return [(source := open_source(env, config), domain_of(env, config, source)) for env, config in wanted]


def _stage(
    action: Any,
    made: Any,
    name: str,
    domains: list[Domain],
    options: Mapping[str, Any] | None,
    seed: int,
    out: PathLike | None,
    **counts: Any,
) -> Stage:
    """What was asked, which is the same for each environment."""
    options, seed = as_json_data(dict(options or {})), whole_number("The seed", seed, 0, 2**32 - 1)
    flags = counts | {"seed": seed, "out": out and Path(out).name}
    return Stage(
        action=action,
        learner=type(made).__name__,
        options=options,
        domain=domains[0],
        labelled=None,
        seed=seed,
        command=command_line(action, name, domains[0], options, domains[1:], **flags),
        version=version("risenv"),
    )


def _on(asked: Stage, source: Source, domain: Domain, /, **details: Any) -> Stage:
    shapes = {name: stream.shape for name, stream in source.site.streams.items()}
    where = {"domain": domain, "shapes": shapes, "configuration": configuration_of(source)}
    return asked.model_copy(update=where | details)


def _checkpoint_folder(out: Path, earlier: list[Stage], stages: list[Stage]) -> Path:
    """Named by all that was asked, so that only the same command resumes from it, in any release."""
    named = [stage for stage in earlier if not stage.warm_start]
    named += [stage.model_copy(update={"version": "0.1.0"}) for stage in stages]
    later_fields = {"warm_start", "mixed", "channels", "configuration", "held"}
    asked = "".join(stage.model_dump_json(exclude=later_fields) for stage in named)
    return Path(f"{out}.checkpoint-{hashlib.sha256(asked.encode()).hexdigest()[:8]}")


def _run(
    made: Any,
    method: Callable[..., None],
    data: Callable[..., Any],
    earlier: list[Stage],
    stages: list[Stage],
    given: Lesson,
    out: Destination | None,
) -> None:
    """Call `fit` or `adapt`, and record `stages`, one for each of the lesson's sources, after the earlier."""
    checkpoint = None if out is None else _checkpoint_folder(out.path, earlier, stages)
    if checkpoint is not None:
        checkpoint.mkdir(parents=True, exist_ok=True)
    start = time.process_time()
    try:
        with watching_loads() as loads, nullcontext() if checkpoint is None else naming_full_disk(checkpoint):
            method(data(checkpoint=checkpoint), seed=stages[-1].seed)
    finally:
        if checkpoint is not None:
            with suppress(OSError):  # unless the learner has put something in it
                checkpoint.rmdir()
    donors = [
        found for path, found in loads if not (checkpoint and checkpoint.resolve() in path.resolve().parents)
    ]
    warm_starts = borrowed_stages([], [stage for found in donors for stage in found], earlier)
    stages = [
        stage.model_copy(update={"held": given.held(place), "channels": given.read_channels})
        for place, stage in enumerate(stages)
    ]
    stages[-1] = stages[-1].model_copy(update={"cpu_seconds": round(time.process_time() - start, 1)})
    record = [*earlier, *warm_starts, *stages]
    declare(made, record)
    if out is not None and checkpoint is not None:
        save_weights(made, out, record)
        shutil.rmtree(checkpoint, ignore_errors=True)
