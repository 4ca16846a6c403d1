"""Laying one configuration's tables over another's."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from risenv.config.noise import Noise
from risenv.errors import RisenvError, suggest
from risenv.scenario.fields import Section

Table = dict[str, Any]


def nested(overrides: Mapping[str, Any]) -> Table:
    """Plain nested tables, from overrides that may have dotted keys, tuples, arrays and paths."""
    table: Table = {}
    for key, value in overrides.items():
        head, _, rest = str(key).partition(".")
        _insert(table, head, nested({rest: value}) if rest else _plain(value))
    return table


def _insert(table: Table, key: str, value: Any) -> None:
    if isinstance(value, dict) and isinstance(table.get(key), dict):
        for inner, item in value.items():
            _insert(table[key], inner, item)
    elif table.setdefault(key, value) is not value:
        raise RisenvError(f"{key} is given twice.")


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return nested(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def lookup(table: Any, key: str) -> Any:
    """The value at a dotted key, or None."""
    for part in key.split("."):
        table = table.get(part) if isinstance(table, dict) else None
    return table


def changes_scene(base: Table, layer: Table) -> bool:
    """Whether `layer` moves to another kind of propagation, another scene or another base station."""
    new = layer.get("propagation")
    old = base["propagation"]
    return isinstance(new, dict) and any(
        (new[key] or None) != (old.get(key) or None)
        for key in ("kind", "scene", "base_station")
        if key in new
    )


def merge(base: Table, layer: Table) -> Table:
    """`layer` over `base`, which is a valid configuration's dump and may be changed."""
    new_scene = changes_scene(base, layer)
    traced = (lookup(layer, "propagation.kind") or "traced") == "traced"
    if (
        new_scene
        and traced
        and (lookup(layer, "propagation.scene") is not None or "scene" not in base["propagation"])
    ):
        base["area"] = None  # a crop outlives only a change of base station
    for key, hardware in _hardware(base):
        if new_scene and traced:
            hardware["position"] = None  # the scene gives it anew
        turned = lookup(layer, f"{key}.normal") not in (None, list(hardware["normal"] or ()))
        if new_scene or turned:
            hardware.pop("two_sided", None)  # it was said of the paths that came from behind it there
    for name, band in base["bands"].items():
        if lookup(layer, f"bands.{name}.receiver.kind") == "dma":
            band.update(surfaces={}, direct=True)
    if "splits" in layer:
        base["splits"] = None  # shares add up to 1, so they come whole
    return _merge_tables(base, layer, "")


def _hardware(table: Table) -> Iterator[tuple[str, Table]]:
    """Every receiver's and surface's table, with its key."""
    for name, band in table["bands"].items():
        if band["receiver"]:
            yield f"bands.{name}.receiver", band["receiver"]
        for group in "receivers", "surfaces":
            yield from ((f"bands.{name}.{group}.{own}", each) for own, each in band[group].items())


def _merge_tables(base: Table, layer: Table, path: str) -> Table:
    merged = dict(base)
    kind = layer.get("kind", base.get("kind"))
    section = Section.kinds[kind] if kind in list(Section.kinds) else Noise if path == "noise." else Section
    if kind != base.get("kind") and section is not Section:
        shared = section.model_fields.keys() - section.unshared
        merged = {key: value for key, value in base.items() if key in shared and value is not None}
    for key, replaced in section.alternatives.items():
        if layer.get(key) is not None and layer[key] is not False:
            merged = {name: value for name, value in merged.items() if name not in replaced}
    for key, value in layer.items():
        if value is False and path.endswith(("bands.", ".surfaces.", ".receivers.")):
            if merged.pop(key, None) is None:
                raise RisenvError(f"{path}{key} = false has nothing to remove. {suggest(key, base)}".strip())
        elif isinstance(value, dict):
            below = merged.get(key)
            merged[key] = _merge_tables(below if isinstance(below, dict) else {}, value, f"{path}{key}.")
        else:
            merged[key] = value
    return merged
