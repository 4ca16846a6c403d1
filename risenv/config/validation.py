"""Checking tables against the schema, and saying in one line what is wrong."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from risenv.config.merging import Table, lookup
from risenv.config.schema import Config
from risenv.errors import RisenvError, suggest
from risenv.scenario.fields import Section

_EXPECTED = {
    "model_type": "a table",
    "model_attributes_type": "a table",
    "dict_type": "a table",
    "tuple_type": "a list",
    "float_type": "a number",
    "int_type": "a whole number",
    "bool_type": "true or false",
    "string_type": "text",
}


def validate(table: Table, is_whole: bool = False) -> Config:
    """The configuration that `table` describes, which `is_whole` if it has no base."""
    try:
        return Config.model_validate(table)
    except ValidationError as errors:
        cause = _explain(errors.errors()[0], table)
        if is_whole and re.search(r"is missing|should be a table, not False", cause):
            cause += ' A file with no base must give every key: did you mean to add base = "RISTrack"?'
        raise RisenvError(cause) from None


def _explain(error: Any, table: Table) -> str:
    parts: list[str] = []
    for part in error["loc"]:
        is_tag = part == (lookup(table, ".".join([*parts, "kind"])) or part) and part in Section.kinds
        is_key = lookup(table, ".".join([*parts, str(part)])) is not None
        if isinstance(part, str) and part != "[key]" and (is_key or not is_tag):
            parts.append(part)
    key, given, kind = ".".join(parts), error["input"], error["type"]
    if kind == "value_error":
        return f"{key}: {error['ctx']['error']}" if key else str(error["ctx"]["error"])
    if kind == "missing" and isinstance(error["loc"][-1], int):
        return f"{key} = {given!r} has too few numbers."
    if kind == "missing":
        return f"{key} is missing.{_misspelt_name(parts, table)}"
    if kind == "literal_error":
        return f"{key} = {given!r} is unknown. " + suggest(
            given, re.findall("'(.*?)'", error["ctx"]["expected"])
        )
    if kind in _EXPECTED:
        return f"{key} should be {_EXPECTED[kind]}, not {given!r:.60}."
    reason = error["msg"].replace("Input should", "it should").replace(" after validation", "")
    return f"{key} = {given!r:.60} is refused: {reason[0].lower()}{reason[1:]}."


def _misspelt_name(parts: list[str], table: Table) -> str:
    """A misspelt band or surface looks like a new one that lacks its keys."""
    for depth in reversed(range(1, len(parts) - 1)):
        if parts[depth - 1] in ("bands", "surfaces", "receivers"):
            others = set(lookup(table, ".".join(parts[:depth])) or ()) - {parts[depth]}
            if near := difflib.get_close_matches(parts[depth].lower(), others, n=1):
                return f" {parts[depth]!r} is a new name here. Did you mean {near[0]!r}?"
    return ""


def refuse_idle_changes(config: Config, layer: Table, base: Table) -> None:
    """Refuse a change that would be silently ignored, unless the same layer says why it is."""
    for key, cause in _idle_keys(config, ""):
        if lookup(layer, key) not in (None, _listed(lookup(base, key))) and lookup(layer, cause) is None:
            value = lookup(config.model_dump(), cause)
            state = f"without {cause}" if value is None else f"while {cause} = {str(_listed(value)).lower()}"
            raise RisenvError(f"{key} has no effect {state}.")


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _idle_keys(node: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(node, Section):
        yield from ((path + key, path + cause) for key, cause in node.idle_keys().items())
    if isinstance(node, Section | dict):
        for key, value in dict(node).items():
            yield from _idle_keys(value, f"{path}{key}.")
