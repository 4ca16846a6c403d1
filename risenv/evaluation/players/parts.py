"""The learned models inside a player, which count towards its class although it has no `fit` of its own."""

import dis
import gc
import sys
from collections import deque
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from risenv.evaluation.players.inputs import BUILT_IN, is_library
from risenv.evaluation.players.provenance import drop_stale_record, provenance_of
from risenv.evaluation.players.stages import Stage

_CONTAINERS = (
    *(dict, list, tuple, set, frozenset, deque, SimpleNamespace),
    *(partial, MethodType, CellType, staticmethod, classmethod, property),
)
_PLAIN = (str, bytes, int, float, complex, type(None))
_MOST_OBJECTS = 200_000


def learned_parts(player: object) -> list[Any]:
    """Those that its attributes, closures and the globals that its methods name lead to, nearest first."""
    if _package(type(player).__module__) in BUILT_IN:
        return []
    found = [player] if _is_network(player) else []
    home = _package(type(player).__module__)
    seen: dict[int, object] = {id(player): player}
    pending = deque([*gc.get_referents(player), type(player)])
    while pending and len(seen) < _MOST_OBJECTS:
        if isinstance(each := pending.popleft(), _PLAIN) or id(each) in seen:
            continue
        seen[id(each)] = each
        if _is_learned(each):
            found.append(each)
        else:
            pending.extend(_inside(each, home))
    return found


def borrowed_stages(parts: list[Any], loaded: list[Stage], own: list[Stage]) -> list[Stage]:
    """As warm starts, the stages of parts and of loaded files that are not among a player's own."""
    for part in parts:
        drop_stale_record(part)

    def gist(stage: Stage) -> str:
        return repr((stage.action, stage.learner, stage.domain.name, stage.domain.overrides, stage.labelled))

    stages = {gist(stage): stage for stage in [*loaded, *(s for part in parts for s in provenance_of(part))]}
    known = set(map(gist, own))
    return [
        stage.model_copy(update={"warm_start": True}) for key, stage in stages.items() if key not in known
    ]


def _is_learned(thing: object) -> bool:
    kind = type(thing)
    if isinstance(thing, type | ModuleType) or _package(kind.__module__) in ("builtins", "numpy", "scipy"):
        return False
    # A `fit` alone may be a least-squares helper's, which learns nothing before the episode.
    trainable = _has_any(kind, "fit", "learn") and _has_any(kind, "predict", "transform", "save")
    policy = hasattr(kind, "predict") and hasattr(thing, "observation_space")
    return trainable or policy or _is_network(thing) or (hasattr(kind, "load") and bool(provenance_of(thing)))


def _has_any(kind: type, *methods: str) -> bool:
    return any(callable(getattr(kind, method, None)) for method in methods)


def _is_network(thing: Any) -> bool:
    torch = sys.modules.get("torch")
    return (
        torch is not None
        and isinstance(thing, torch.nn.Module)
        and next(thing.parameters(), None) is not None
    )


def _inside(thing: Any, home: str) -> Iterator[Any]:
    """A library's objects are left closed, since a logger or a stream leads to all of a notebook."""
    if isinstance(thing, FunctionType):
        if _is_users(thing.__module__, home):
            yield from (thing.__closure__, thing.__defaults__, thing.__kwdefaults__)
            yield from _globals_of(thing.__code__, thing.__globals__, home)
        yield getattr(thing, "__wrapped__", None)
    elif isinstance(thing, type):
        for base in thing.__mro__:
            if _is_users(base.__module__, home):
                yield from vars(base).values()
    elif not isinstance(thing, ModuleType):
        module = type(thing).__module__
        if isinstance(thing, _CONTAINERS) or _package(module) == "risenv" or _is_users(module, home):
            yield from gc.get_referents(thing)


def _globals_of(code: CodeType, namespace: dict[str, Any], home: str) -> Iterator[Any]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            value = namespace.get(instruction.argval)
            if isinstance(value, ModuleType) and _is_users(value.__name__, home):
                yield from (vars(value).get(name) for name in code.co_names)
            yield value
        elif isinstance(instruction.argval, CodeType):
            yield from _globals_of(instruction.argval, namespace, home)


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def _is_users(module: object, home: str) -> bool:
    package = _package(module)
    if package in sys.stdlib_module_names or package == "risenv":
        return False
    return package == home or not _is_library(getattr(sys.modules.get(str(module)), "__file__", None))


@cache
def _is_library(file: str | None) -> bool:
    return file is not None and is_library(Path(file).resolve())
