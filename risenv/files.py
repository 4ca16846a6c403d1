"""Writing files so that nothing is lost."""

import errno
import io
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from risenv.errors import RisenvError

PathLike = str | os.PathLike[str]

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LOCK_SECONDS = 30


@dataclass(frozen=True)
class Kind:
    """What a command writes, which is all that it may replace.

    Attributes:
        name: For messages, as in "a recording".
        matches: Whether an existing file is of this kind. `overwrite` replaces only those.
        disposable: Whether it is the command's own earlier output and quick to make again, so that it is
            replaced unasked.
    """

    name: str
    matches: Callable[[Path], bool]
    disposable: Callable[[Path], bool] = lambda path: False


class Destination:
    """A file that a user named for a command's output. Make it before the work, so that it refuses early."""

    def __init__(self, path: PathLike, kind: Kind, overwrite: bool) -> None:
        self.path = Path(path)
        self._found = stamp(self.path)
        if self._found is None:
            return
        if not self.path.is_file():
            raise RisenvError(f"{path} is a folder or a device. Name a file for {kind.name}.")
        if self.path.stat().st_size and not kind.matches(self.path):
            raise RisenvError(
                f"{path} exists and is not {kind.name}, so not even --overwrite replaces it. "
                "Choose another name, or delete it."
            )
        if not (overwrite or kind.disposable(self.path)):
            raise RisenvError(f"{path} exists. Choose another name, or pass --overwrite (overwrite=True).")

    @contextmanager
    def write(self) -> Iterator[Path]:
        """As `atomic`. Files that the block writes beside the scratch path, as `<name>.json`, go with it.

        If another run has written to the path meanwhile, both files are kept and an error names them.
        """
        with _scratch(self.path) as scratch:
            yield scratch
            target = self._claim()
            for companion in set(scratch.parent.iterdir()) - {scratch}:
                companion.replace(target.with_name(companion.name.replace(scratch.name, target.name, 1)))
            scratch.replace(target)
        if target != self.path:
            raise RisenvError(f"Another run wrote {self.path} meanwhile, so this one is saved as {target}.")

    def _claim(self) -> Path:
        """The path if it is as it was found, or else a free name. Only one run can create a file."""
        if self._found is not None and stamp(self.path) == self._found:
            return self.path
        target, number = self.path, 1
        while True:
            try:
                target.touch(exist_ok=False)
                return target
            except FileExistsError:
                number += 1
                target = self.path.with_stem(f"{self.path.stem}-{number}")


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path of the same name, which becomes `path` only if the block succeeds.

    A full disk is raised as an `OSError` that names `path`, whichever library met it.
    """
    with _scratch(Path(path)) as scratch:
        yield scratch
        scratch.replace(path)


def write_archive(path: PathLike, save: Callable[..., None], arrays: Mapping[str, object]) -> None:
    """Write arrays atomically with `numpy.savez` or `numpy.savez_compressed`."""
    archive = io.BytesIO()  # on a full disk NumPy 2.0 leaves its archive open, which then prints a traceback
    save(archive, **arrays)
    with atomic(path) as scratch:
        scratch.write_bytes(archive.getbuffer())


@contextmanager
def _scratch(target: Path) -> Iterator[Path]:
    with naming_full_disk(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
            yield Path(folder, target.name)


@contextmanager
def naming_full_disk(path: PathLike) -> Iterator[None]:
    """h5py, safetensors and torch report a full disk in errors of their own, and few name the file."""
    try:
        yield
    except RisenvError:
        raise
    except Exception as error:
        texts = f"{error} {error.__context__}"
        code = next((code for code in _NO_ROOM if os.strerror(code) in texts), None)
        if code is None and any(words in texts for words in (" requested and ", "file write failed")):
            code = errno.ENOSPC  # NumPy and torch say only that a write was short
        named = Path(str(getattr(error, "filename", None) or ".")).as_posix()
        if code is None or not re.search(r"^\.$|\.partial-|\.lock$", named):  # else a user's file is named
            raise
        raise OSError(code, os.strerror(code), os.fspath(path)) from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other runs from changing a file between a look at it and its replacement.

    The lock is a folder, which works on network drives too. One that a killed run left is taken over.
    """
    lock = path.with_name(f".{path.name}.lock")
    holder, deadline = None, 0.0
    while True:
        with suppress(FileExistsError), naming_full_disk(path):
            lock.mkdir(parents=True)
            break
        if (found := stamp(lock)) != holder:
            holder, deadline = found, time.monotonic() + _LOCK_SECONDS
        elif found and time.monotonic() > deadline:
            break
        time.sleep(0.01)
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            lock.rmdir()


def stamp(path: Path) -> tuple[int, ...] | None:
    """What changes when a file is edited or replaced; None if there is no file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
