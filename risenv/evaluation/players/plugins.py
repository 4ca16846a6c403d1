"""A plug-in's code: importing it from a file, and finding the source files that it depends on."""

import ast
import hashlib
import importlib
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import cache_from_source, find_spec
from pathlib import Path
from types import ModuleType

from risenv.evaluation.players.inputs import BUILT_IN, file_hash, hash_of_code, watching_reads

_STARTED = time.time() - logging.makeLogRecord({}).relativeCreated / 1000
"""About when this process began. A module whose file is older was imported as it is now."""

_plugin_folders: set[Path] = set()


@dataclass(frozen=True)
class Imported:
    """A plug-in's module, and what it was imported from.

    Attributes:
        hash: Of its code; None if it has no file.
        sources: Its code, by file.
        data: The hashes of the other files that importing it read.
        folder: Where it imports from, if it was named by its file.
    """

    module: ModuleType
    hash: str | None
    sources: dict[Path, bytes]
    data: dict[Path, str]
    folder: Path | None

    def prefer(self) -> None:
        """Let imports inside its functions find its own modules."""
        if self.folder is not None:
            prefer_folder(self.folder)


_imported: dict[Path | str, Imported] = {}


def import_code(home: Path | str) -> Imported:
    """Import a file or a module as it is on disk now, also where this process has imported it before."""
    home = home.resolve() if isinstance(home, Path) else home
    package = home.partition(".")[0] if isinstance(home, str) else None
    root, files = _root(home), source_files(home)
    sources = {root.resolve() / name: code for name, code in files.items()} if root else {}
    before, data = _imported.get(home), {}
    if before is None:
        stale = any(path.stat().st_mtime > _STARTED for path in sources)
    else:
        same_data = all(path.is_file() and file_hash(path) == digest for path, digest in before.data.items())
        stale = before.sources != sources or not same_data
        data = {} if stale else before.data
    if package != "risenv":
        paths = {*sources, *(before.data if before else ())}
        _drop_stale_bytecode(paths)
        if stale:
            _forget(paths)
    with ExitStack() as stack:
        read = set() if package in ("risenv", *BUILT_IN) else stack.enter_context(watching_reads())
        module = _import_file(home) if isinstance(home, Path) else importlib.import_module(home)
    data = data | {path: file_hash(path) for path in read - set(sources)}
    digest = hash_of_code(files.items()) if files else None
    _imported[home] = Imported(module, digest, sources, data, root if isinstance(home, Path) else None)
    return _imported[home]


def _drop_stale_bytecode(paths: set[Path]) -> None:
    """Python dates bytecode to the second, and would miss an edit within it that keeps the file's size."""
    for path in paths:
        with suppress(OSError):
            if (compiled := Path(cache_from_source(str(path)))).stat().st_mtime_ns <= path.stat().st_mtime_ns:
                compiled.unlink()


def _forget(paths: set[Path]) -> None:
    names = {path.name for path in paths}
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if type(module) is ModuleType and name != "__main__" else None
        if file and file.endswith(tuple(names)) and Path(file).resolve() in paths:
            del sys.modules[name]
    importlib.invalidate_caches()


def _import_file(path: Path) -> ModuleType:
    """Import a file, and let it import the modules beside it, as `python file.py` would."""
    import cloudpickle

    prefer_folder(path.parent)
    code = path.read_bytes()
    # Named by its content, so that two files of one name stay apart and an edit takes effect.
    name = f"risenv_plugin_{hashlib.sha256(bytes(path) + code).hexdigest()[:12]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(code, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        cloudpickle.register_pickle_by_value(module)  # no worker could import it by that name
    return sys.modules[name]


def prefer_folder(folder: Path) -> None:
    """Two plug-ins may each have a `model.py` beside them, and each must get its own."""
    for other in _plugin_folders - {folder}:
        for name, module in list(sys.modules.items()):
            top = name.partition(".")[0]
            origin = getattr(getattr(module, "__spec__", None), "origin", None) or ""
            if origin.startswith(str(other / top)) and any(_files_of(top, folder)):
                del sys.modules[name]
    _plugin_folders.add(folder)
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]


def source_files(home: Path | str) -> dict[str, bytes]:
    """A file or module, and all that it imports from its own folder, by path within that folder.

    For a module that is installed among others, only its own package counts.
    """
    root, start = _root(home), home.stem if isinstance(home, Path) else home
    if root is None:
        return {}
    own_package_only = is_installed(home)
    pending = [root / home.name] if isinstance(home, Path) else list(_files_of(start, root))
    found: dict[str, bytes] = {}
    while pending:
        path = pending.pop()
        if (relative := path.relative_to(root).as_posix()) in found or not path.is_file():
            continue
        found[relative] = path.read_bytes()
        for module in _imports(found[relative], path.relative_to(root).parent.parts):
            top = module.partition(".")[0]
            if top != "risenv" and (not own_package_only or top == start.partition(".")[0]):
                pending += _files_of(module, root)
    return dict(sorted(found.items()))


def is_installed(home: Path | str) -> bool:
    """Whether a module lies among installed packages, and not among the user's own files."""
    root = _root_of(home) if isinstance(home, str) else None
    return root is not None and root.name in ("site-packages", "dist-packages")


def code_hash(home: Path | str) -> str | None:
    """Changes whenever the code of a plug-in does; None if it has no file."""
    return hash_of_code(files.items()) if (files := source_files(home)) else None


def module_files(module: str) -> list[Path]:
    """A module's file, or all those directly in a package, found without importing it."""
    root = _root_of(module)
    place = root and root.joinpath(*module.split("."))
    return [*filter(Path.is_file, [place.with_suffix(".py")]), *sorted(place.glob("*.py"))] if place else []


def _root(home: Path | str) -> Path | None:
    return home.resolve().parent if isinstance(home, Path) else _root_of(home)


def _root_of(module: str) -> Path | None:
    """The folder that holds a module's top-level package."""
    try:
        spec = find_spec(module.partition(".")[0])
    except ValueError:  # a module with no file, such as a notebook's `__main__`
        return None
    place = spec and next(iter(spec.submodule_search_locations or ()), spec.origin)
    return Path(place).parent if place else None


def _files_of(module: str, root: Path) -> Iterator[Path]:
    """The files under `root` that importing `module` runs."""
    for part in filter(None, module.split(".")):
        root /= part
        yield from filter(Path.is_file, (root / "__init__.py", root.with_name(f"{part}.py")))


@lru_cache(maxsize=1024)
def _imports(code: bytes, package: tuple[str, ...]) -> frozenset[str]:
    return frozenset(_parse_imports(code, package))


def _parse_imports(code: bytes, package: tuple[str, ...]) -> Iterator[str]:
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError):
        return  # importing it reports that
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) + 1 - node.level] if node.level else ()
            for alias in node.names:
                yield ".".join(filter(None, (*parents, node.module, alias.name)))
