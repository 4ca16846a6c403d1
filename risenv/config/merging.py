"""Laying one configuration's tables over another's."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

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
    if changes_scene(base, layer) and lookup(layer, "propagation.kind") != "statistical":
        _forget_places(
            base, keep_area=lookup(layer, "propagation.scene") is None and "scene" in base["propagation"]
        )
    if lookup(layer, "noise.snr_db") is not None:
        base["noise"]["variance"] = None
    for name, band in base["bands"].items():
        if lookup(layer, f"bands.{name}.receiver.kind") == "dma":
            band.update(surfaces={}, direct=True)
    return _merge_tables(base, layer, "")


def _forget_places(base: Table, keep_area: bool) -> None:
    """A traced scene gives the area and the positions anew. A crop outlives a change of base station."""
    if not keep_area:
        base["area"] = None
    for band in base["bands"].values():
        for hardware in band["receiver"], *band["surfaces"].values():
            hardware["position"] = None


def _merge_tables(base: Table, layer: Table, path: str) -> Table:
    merged = dict(base)
    kind = layer.get("kind")
    if kind != base.get("kind") and kind in list(Section.kinds):
        shared = Section.kinds[kind].model_fields
        merged = {key: value for key, value in base.items() if key in shared and value is not None}
    for key, value in layer.items():
        if value is False and path.endswith(("bands.", ".surfaces.")):
            if merged.pop(key, None) is None:
                raise RisenvError(f"{path}{key} = false has nothing to remove. {suggest(key, base)}".strip())
        elif isinstance(value, dict):
            below = merged.get(key)
            merged[key] = _merge_tables(below if isinstance(below, dict) else {}, value, f"{path}{key}.")
        else:
            merged[key] = value
    return merged
