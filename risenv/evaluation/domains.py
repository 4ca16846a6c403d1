"""Naming an environment in records and commands, and counting its episodes."""

import shlex
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from risenv.config.variants import find_variant
from risenv.episodes.sources import EnvLike, Overrides, Source
from risenv.errors import RisenvError
from risenv.evaluation.players.provenance import Domain
from risenv.evaluation.settings import flatten, spell

MAX_EPISODES = 10**9


def domain_of(env: EnvLike, config: Overrides | None, source: Source) -> Domain:
    """A file goes by its name alone, so that no record tells of the user's folders."""
    if isinstance(own := getattr(source, "domain", None), Domain):  # a source that wraps a named one
        return own
    variant = find_variant(env) if isinstance(env, str) else None
    name = variant or (Path(env).name if isinstance(env, str | Path) else source.name)
    return Domain(name=name, fingerprint=source.fingerprint, variant=variant, overrides=flatten(config))


def configuration_of(source: Source) -> dict[str, Any]:
    """Resolved, by dotted key. A scene too goes by its name alone."""
    flat = flatten(source.description)
    return {
        key: Path(value).name if key.endswith(".scene") and value else value for key, value in flat.items()
    }


def command_line(
    verb: str,
    tracker: str,
    domain: Domain,
    options: Mapping[str, Any],
    also: Sequence[Domain] = (),
    **flags: Any,
) -> str:
    """The `risenv` command that does the same as a call. `also` has further environments."""
    words = ["risenv", verb, tracker, *(word for each in (domain, *also) for word in ("--env", each.name))]
    for flag, settings in (("--set", domain.overrides), ("--option", options)):
        words += [word for pair in spell(settings) for word in (flag, pair)]
    for flag, value in flags.items():
        words += [] if value is None else [f"--{flag}", str(value)]
    return shlex.join(words)


def whole_number(name: str, value: object, least: int, most: int = MAX_EPISODES) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise RisenvError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def episode_count(source: Source, split: str, asked: int | None, default: int, least: int = 1) -> int:
    """What was asked, or by default all of a recording's split and `default` of an endless one."""
    available = source.count(split)
    if asked is None:
        asked = default if available is None else max(available, least)
    count = whole_number(f"The number of {split} episodes", asked, least)
    if available is not None and count > available:
        raise RisenvError(f"{source.name} has {available:,} {split} episodes, and {count:,} are needed.")
    return count
