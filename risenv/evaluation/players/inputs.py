"""The files beside a tracker's code and weights that decide its answers, and their hashes."""

import hashlib
import os
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib.util import source_from_cache
from itertools import islice
from pathlib import Path
from typing import Any

from risenv.files import stamp

RISENV = Path(__file__).resolve().parents[2]
BUILT_IN = ("trackers", "baselines")
"""The packages of the built-in trackers, which lie beside risenv's."""

_REPORTING = ("cli", "leaderboard", "plots")
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/share")
_MOST_FILES_IN_A_FOLDER = 10_000
_LARGE_BYTES = 2**26
_opened: ContextVar[set[str] | None] = ContextVar("opened", default=None)


def file_hash(path: Path) -> str:
    """SHA-256. A large file is read again only once its size or time has changed."""
    return _remembered_hash(path, stamp(path)) if path.stat().st_size > _LARGE_BYTES else _hash(path)


@lru_cache(maxsize=256)
def _remembered_hash(path: Path, _: object) -> str:
    return _hash(path)


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_of_code(files: Iterable[tuple[str, bytes]]) -> str:
    """Of names and contents, whatever the line ends."""
    digest = hashlib.sha256()
    for name, code in files:
        digest.update(name.encode() + code.replace(b"\r\n", b"\n"))
    return digest.hexdigest()


@cache
def risenv_hash() -> str:
    """Of the part of risenv that makes results, as this process first saw it. A version may span edits."""
    return _package_hash([RISENV], leaving_out=_REPORTING)


def built_in_hash() -> str:
    """Of the built-in trackers, on which a plug-in may build."""
    return _package_hash([RISENV.parent / name for name in BUILT_IN])


def _package_hash(folders: list[Path], leaving_out: tuple[str, ...] = ()) -> str:
    paths = {
        path.relative_to(folder).as_posix() + folder.name: path
        for folder in folders
        for path in folder.rglob("*.py")
    }
    kept = sorted(name for name in paths if name.partition("/")[0] not in leaving_out)
    return hash_of_code((name, paths[name].read_bytes()) for name in kept)[:16]


def is_library(path: Path) -> bool:
    """Whether a file is part of Python, of an installed package or of the system."""
    homes = Path(os.__file__).parent, RISENV, *(RISENV.parent / name for name in BUILT_IN), *_SYSTEM
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or any(
        path.is_relative_to(str(home)) for home in homes
    )


@contextmanager
def watching_reads() -> Iterator[set[Path]]:
    """On leaving, holds the user's files that Python opened for reading meanwhile."""
    _install_hook()
    names: set[str] = set()
    found: set[Path] = set()
    token = _opened.set(names)
    try:
        yield found
    finally:
        _opened.reset(token)
        for path in map(Path, names):
            if path.parent.name == "__pycache__" and path.suffix == ".pyc":
                path = Path(source_from_cache(str(path))) if path.name.count(".") == 2 else path
            if path.suffix not in (".pyc", ".nbi", ".nbc") and not is_library(path) and path.is_file():
                found.add(path.resolve())


@cache
def _install_hook() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (names := _opened.get()) is not None:
            name, _, flags = arguments
            if not isinstance(name, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                names.add(os.path.abspath(os.fsdecode(name)))  # noqa: PTH100 (touches no file)

    sys.addaudithook(note)


def named_in(options: Any) -> Iterator[Path]:
    """The files and folders that options name. Compiled libraries open them unseen."""
    if isinstance(options, Mapping | list | tuple):
        for value in options.values() if isinstance(options, Mapping) else options:
            yield from named_in(value)
    elif isinstance(options, str | os.PathLike) and os.path.exists(path := os.path.expanduser(options)):  # noqa: PTH110, PTH111 (never raise)
        yield Path(path).resolve()


def content_hash(path: Path) -> str:
    """A folder goes by its files' names, sizes and times. One with too many is never the same twice."""
    if path.is_file():
        return file_hash(path)
    inside = sorted(islice(path.rglob("*"), _MOST_FILES_IN_A_FOLDER + 1))
    if len(inside) > _MOST_FILES_IN_A_FOLDER:
        return uuid.uuid4().hex
    listing = [(str(each.relative_to(path)), stamp(each)) for each in inside if each.is_file()]
    return hashlib.sha256(repr(listing).encode()).hexdigest()
