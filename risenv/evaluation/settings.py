"""Overrides and options as the command line spells them: `key=value`."""

import datetime
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from risenv.errors import RisenvError

_QUOTED_OR_MARK = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|[][{},]""")


def parse_value(text: str) -> Any:
    """A TOML value, or else the text itself, so that words need no quotes."""
    text = text.strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text.startswith("[") and text.endswith("]") and len(list(_between_commas(text))) == 1:
        return parse_values(text[1:-1])
    with suppress(tomllib.TOMLDecodeError):
        value = tomllib.loads(f"value = {text}")["value"]
        return text if isinstance(value, datetime.date | datetime.time) else value
    try:
        return float(text)  # TOML has no .5 or 5.
    except ValueError:
        return text


def parse_values(text: str) -> list[Any]:
    """Values between commas, which may be lists themselves."""
    return [parse_value(part) for part in _between_commas(text) if part.strip()]


def _between_commas(text: str) -> Iterator[str]:
    """A comma in brackets or quotes divides nothing."""
    start = depth = 0
    for mark in _QUOTED_OR_MARK.finditer(text):
        depth += (mark[0] in "[{") - (mark[0] in "]}")
        if mark[0] == "," and not depth:
            yield text[start : mark.start()]
            start = mark.end()
    yield text[start:]


def split_pairs(pairs: Iterable[str] | None, flag: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in pairs or ():
        key, _, value = (part.strip() for part in pair.partition("="))
        if not key or not value:
            raise RisenvError(f"{flag} takes KEY=VALUE, not {pair!r}.")
        if found.setdefault(key, value) != value:
            raise RisenvError(f"{flag} gives {key} twice: {found[key]} and {value}.")
    return found


def parse_pairs(pairs: Iterable[str] | None, flag: str = "--set") -> dict[str, Any]:
    """The values of a repeated `--set KEY=VALUE` or `--option KEY=VALUE`, by key."""
    return {key: parse_value(value) for key, value in split_pairs(pairs, flag).items()}


def flatten(tables: Mapping[str, Any] | None, prefix: str = "") -> dict[str, Any]:
    """Nested overrides as JSON data under dotted keys."""
    if not isinstance(tables, Mapping | None):
        raise RisenvError(f"Settings are a dictionary, as in {{'noise.snr_db': 0}}, not {tables!r:.60}.")
    flat: dict[str, Any] = {}
    for key, value in (tables or {}).items():
        name = f"{prefix}{key}"
        leaves = flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: as_json_data(value)}
        for leaf, plain in leaves.items():
            if leaf in flat and flat[leaf] != plain:
                raise RisenvError(f"{leaf} is given twice: {flat[leaf]} and {plain}.")
        flat |= leaves
    return flat


def as_json_data(value: Any) -> Any:
    """NumPy's numbers and arrays, ranges, tuples and paths as the plain data that a record holds."""

    def plain(other: Any) -> Any:
        if hasattr(other, "tolist"):
            return other.tolist()
        if isinstance(other, range):
            return list(other)
        return os.fspath(other) if isinstance(other, os.PathLike) else repr(other)

    return json.loads(json.dumps(value, default=plain))


def is_plain(value: Any) -> bool:
    """Whether `as_json_data` says all that there is to say of a value."""
    if isinstance(value, Mapping | list | tuple):
        return all(map(is_plain, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, str | int | float | range | os.PathLike | None) or hasattr(value, "tolist")


def spell(settings: Mapping[str, Any]) -> list[str]:
    """Each setting as `key=value`, which `parse_pairs` reads back."""
    plain = as_json_data(dict(settings))
    return [f"{key}={value if _is_word(value) else _as_toml(value)}" for key, value in plain.items()]


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and value != "" and parse_value(value) == value


def _as_toml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_toml, value))}]"
    if isinstance(value, dict):
        keys = [key if key.isascii() and key.isidentifier() else _as_toml(key) for key in value]
        return f"{{{','.join(f'{k}={_as_toml(v)}' for k, v in zip(keys, value.values(), strict=True))}}}"
    return json.dumps(value, ensure_ascii=False)
