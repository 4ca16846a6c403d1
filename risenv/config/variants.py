"""The registered variants: one TOML file each, named as the variant."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent.parent / "variants"
VERSION = 0


class Variant(NamedTuple):
    """What a variant's file, or else its base's, says of it.

    Attributes:
        summary: The file's first line.
        task: `tracking` or `steering`.
        family: The variant whose shipped weights serve this one by default.
    """

    summary: str
    task: str
    family: str


def variant_names() -> list[str]:
    """Every variant's name, in alphabetical order."""
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def variant_id(name: str) -> str:
    """The Gymnasium id of a variant."""
    return f"risenv/{name}-v{VERSION}"


def find_variant(text: str) -> str | None:
    """The variant that `text` names, with or without prefix, version and letter case."""
    bare = re.sub(rf"^(risenv:)?risenv/|-v{VERSION}$", "", text.lower())
    return next((name for name in variant_names() if name.lower() == bare), None)


@cache
def about(name: str) -> Variant:
    """A variant's summary, task and family, without resolving its configuration."""
    text = (FOLDER / f"{name}.toml").read_text("utf-8")
    table = tomllib.loads(text)
    table = (about(table["base"])._asdict() if "base" in table else {}) | table
    return Variant(text.partition("\n")[0].lstrip("# "), table["task"], table["family"])
