"""From a variant's id or a TOML file, through its chain of bases and any overrides, to a configuration."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from risenv.config.merging import Table, changes_scene, lookup, merge, nested
from risenv.config.noise import LEVELS
from risenv.config.schema import Config
from risenv.config.validation import refuse_idle_changes, validate
from risenv.config.variants import FOLDER, find_variant, variant_names
from risenv.errors import RisenvError, suggest
from risenv.files import PathLike

_MOST_FILE_BYTES = 2**20


@dataclass(frozen=True)
class Setup:
    """A resolved configuration and where it came from.

    Attributes:
        name: The variant's name, or the file's.
        root: The configuration whose geometry sets scale and noise: the first in the chain of bases, or the
            last to change the scene.
        source_domain: For a domain shift, the variant or file that learned trackers train on.
    """

    name: str
    config: Config
    root: Config
    source_domain: str | None = None

    @property
    def task(self) -> str:
        return "tracking" if self.config.steering is None else "steering"


def load_config(env: PathLike, overrides: Mapping[str, Any] | None = None) -> Setup:
    """Resolve a variant's id or a TOML file. Relative paths in `overrides` start at the working folder."""
    setup = _load(_locate(os.fspath(env), Path()), ())
    if overrides is None:
        return setup
    if not isinstance(overrides, Mapping):
        raise RisenvError(f"config should be a dictionary of overrides, not {overrides!r:.60}.")
    return _extend(setup, nested(overrides), Path())


def _locate(env: str, folder: Path) -> Path:
    if variant := find_variant(env):
        return FOLDER / f"{variant}.toml"
    path = folder / env
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return path
    if os.path.isdir(path):  # noqa: PTH112
        raise RisenvError(
            f"{path} is a folder. Name a TOML file, whose propagation.scene may be this folder."
        )
    if path.suffix.lower() == ".toml":
        others = [file.name for file in path.parent.glob("*.toml")]
        raise RisenvError(f"There is no file {path}. {suggest(path.name, others)}".strip())
    raise RisenvError(f"Unknown environment {env!r}. {suggest(env.rpartition('/')[2], variant_names())}")


def _load(path: Path, seen: tuple[Path, ...]) -> Setup:
    try:
        if path.resolve() in seen or len(seen) > 32:
            raise RisenvError("its chain of bases never ends.")
        table = _read(path)
        base, source, task, _ = (_pop_name(table, key) for key in ("base", "source", "task", "family"))
        if source is not None:
            source = find_variant(source) or str(_locate(source, path.parent).resolve())
        if base is None:
            config = validate(_prepare(table, path.parent), is_whole=True)
            setup = Setup(path.stem, config, config, source)
        else:
            parent = _load(_locate(base, path.parent), (*seen, path.resolve()))
            setup = _extend(replace(parent, name=path.stem, source_domain=source), table, path.parent)
        if task not in (None, setup.task):
            has = "a" if setup.config.steering else "no"
            raise RisenvError(f"task = {task!r}, but a site with {has} [steering] table is for {setup.task}.")
        return setup
    except RisenvError as error:
        raise RisenvError(f"{path}: {error}") from None


def _read(path: Path) -> Table:
    if path.stat().st_size > _MOST_FILE_BYTES:
        raise RisenvError("a configuration is a TOML file of at most 1 MiB.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise RisenvError("not UTF-8 text. Save it as UTF-8, as TOML requires.") from None
    except (ValueError, RecursionError) as error:
        raise RisenvError(f"not valid TOML: {error}.") from None


def _pop_name(table: Table, key: str) -> str | None:
    for miscased in (other for other in table if other != key and other.lower() == key):
        raise RisenvError(f"unknown key {miscased!r}. Did you mean {key!r}?")
    name = table.pop(key, None)
    if not isinstance(name, str | None):
        raise RisenvError(f"{key} should be a variant's name or a file's, not {name!r:.60}.")
    if name is not None and not name.strip():
        raise RisenvError(f'{key} is empty. Give a name, as in base = "RISTrack", or leave the key out.')
    return name


def _prepare(layer: Table, folder: Path) -> Table:
    """Check what only one layer can show, and anchor its scene's path."""
    levels = [key for key in LEVELS if type(lookup(layer, f"noise.{key}")) in (int, float)]
    if len(levels) > 1:
        raise RisenvError(f"noise.{levels[0]} and noise.{levels[1]} both set the noise. Give one.")
    if isinstance(scene := lookup(layer, "propagation.scene"), str):
        layer["propagation"]["scene"] = os.path.abspath(folder / scene)  # noqa: PTH100 (never raises)
    return layer


def _extend(base: Setup, layer: Table, folder: Path) -> Setup:
    layer = _prepare(layer, folder)
    inherited = base.config.model_dump()
    config = validate(merge(base.config.model_dump(), layer))
    refuse_idle_changes(config, layer, inherited)
    root = config if changes_scene(inherited, layer) else base.root
    if root.steering is None and config.steering is not None:
        raise RisenvError(
            f"{base.name} is for tracking, so it takes no [steering] table. Build on RISBeam or DMABeam."
        )
    return replace(base, config=config, root=root)
