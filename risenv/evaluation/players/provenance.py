"""The record of a learner's stages, kept on the object and with its weights.

A safetensors file holds the record in its own metadata. Any other file gets `<name>.json` beside it,
which counts only while the weights keep the hash that it states.
"""

import hashlib
import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open

from risenv.errors import RisenvError
from risenv.evaluation.players.inputs import file_hash
from risenv.evaluation.players.stages import Domain as Domain
from risenv.evaluation.players.stages import Stage as Stage
from risenv.evaluation.players.stages import Stages, undeclared
from risenv.files import Destination, Kind, PathLike, atomic

FORMAT = 1
_KEY = "risenv_provenance"
_SEAL = "risenv_weights_hash"
_loads: ContextVar[list[tuple[Path, list[Stage]]] | None] = ContextVar("loads", default=None)

version = cache(metadata.version)
"""Of an installed package, as records state it."""


class _Record(BaseModel):
    format: int = FORMAT
    stages: Stages
    sha256: str | None = None
    tensors_sha256: str | None = None


def provenance_of(learner: object) -> list[Stage]:
    """A learner's stages in order; none if its weights are undeclared."""
    return list(getattr(learner, _KEY, ()))


def declare(learner: object, stages: list[Stage]) -> None:
    """Keep the stages on the learner, tied to its weights. They survive copying and pickling."""
    with suppress(AttributeError):  # a class with __slots__ stays undeclared
        object.__setattr__(learner, _KEY, tuple(stages))
        object.__setattr__(learner, _SEAL, _seal(learner) if stages else None)


def drop_stale_record(learner: object) -> None:
    """Weights that were loaded, fitted or edited by hand since the record was made are undeclared."""
    sealed = getattr(learner, _SEAL, None)
    # A `save` that never writes the same bytes twice tells nothing.
    if sealed is not None and (now := _seal(learner)) != sealed and now == _seal(learner):
        declare(learner, [])


def loaded(learner: object, path: PathLike) -> None:
    """Give a learner the record of the weights file that it has just loaded."""
    stages = read_provenance(Path(path))
    declare(learner, stages)
    if (watched := _loads.get()) is not None:
        watched.append((Path(path), stages or [undeclared(type(learner).__name__)]))


@contextmanager
def watching_loads() -> Iterator[list[tuple[Path, list[Stage]]]]:
    """Gathers each weights file that any learner loads meanwhile, with its stages."""
    found: list[tuple[Path, list[Stage]]] = []
    token = _loads.set(found)
    try:
        yield found
    finally:
        _loads.reset(token)


def saved_hash(learner: Any, digest: Callable[[Path], str | None]) -> str | None:
    """A digest of the file that the learner would save; None if it saves none."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            learner.save(Path(folder, "weights"))
            return digest(next(Path(folder).iterdir()))
        except Exception:  # scoring needs no `save`
            return None


def _seal(learner: object) -> str | None:
    return saved_hash(learner, _content_hash)


def _content_hash(path: Path) -> str | None:
    """None for a format that may hold the time of day or, as a pickle does, the state of an episode."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            content = repr([(member.filename, member.CRC) for member in archive.infolist()]).encode()
    elif _metadata(path) is not None:
        with path.open("rb") as file:  # its header's keys come in any order
            content = json.dumps(_header(file), sort_keys=True).encode() + file.read()
    elif not ((content := path.read_bytes()).isascii() or content.startswith(b"\x93NUMPY")):
        return None
    return hashlib.sha256(content).hexdigest()


def sidecar(weights: Path) -> Path:
    return weights.with_name(f"{weights.name}.json")


def read_provenance(weights: Path) -> list[Stage]:
    """The stages recorded with a weights file; none if it is undeclared."""
    text = (_metadata(weights) or {}).get(_KEY)
    if text is None and sidecar(weights).is_file():
        text = sidecar(weights).read_text("utf-8-sig", errors="replace")
    if text is None:
        return []
    try:
        if json.loads(text)["format"] > FORMAT:
            raise RisenvError(f"{weights} was written by a newer risenv. Upgrade risenv to read it.")
        record = _Record.model_validate_json(text)
    except (json.JSONDecodeError, KeyError, TypeError, ValidationError):
        raise RisenvError(f"The record of how {weights} was trained is damaged.") from None
    changed = record.sha256 is not None and record.sha256 != file_hash(weights)
    # Other weights may be saved under the same name, but a copy that broke off leaves zeros.
    if (changed and weights.read_bytes().endswith(bytes(256))) or (
        record.tensors_sha256 is not None and record.tensors_sha256 != _tensors_hash(weights)
    ):
        raise RisenvError(
            f"{weights} is damaged: it does not have the checksum that was recorded in training."
            + f" If you saved it yourself, delete {sidecar(weights).name}." * changed
        )
    return [] if changed else record.stages


def _is_record(path: Path) -> bool:
    return path.is_file() and b'"stages"' in path.read_bytes()[:100]


def _is_weights(path: Path) -> bool:
    return path.suffix == ".safetensors" or _metadata(path) is not None or _is_record(sidecar(path))


def weights_destination(path: PathLike, overwrite: bool) -> Destination:
    """Refuse, before any training, a place where the weights or their record would replace something else."""
    weights = Path(path)
    if weights.is_dir():
        raise RisenvError(f"{path} is a folder. Name the weights file, as in weights.safetensors.")
    if weights.suffix != ".safetensors":
        Destination(sidecar(weights), Kind("the record of a training", _is_record), overwrite=True)
    return Destination(weights, Kind("a weights file that risenv made", _is_weights), overwrite)


def save_weights(learner: Any, out: PathLike | Destination, stages: list[Stage] | None = None) -> None:
    """Call the learner's `save` so that the file is replaced whole or not at all, and record its stages."""
    record = _Record(stages=provenance_of(learner) if stages is None else stages)
    with out.write() if isinstance(out, Destination) else weights_destination(out, True).write() as scratch:
        learner.save(scratch)
        written = list(scratch.parent.iterdir())
        if len(written) != 1 or not written[0].is_file():
            raise RisenvError(
                f"{type(learner).__name__}.save must write exactly one file, at the path given."
            )
        written[0].replace(scratch)  # numpy.savez adds a suffix of its own
        if (notes := _metadata(scratch)) is not None:
            if "risenv" not in notes:  # the built-in learners keep a checksum of their own
                record.tensors_sha256 = _tensors_hash(scratch)
            _embed(scratch, record.model_dump_json())
        elif record.stages:
            record.sha256 = file_hash(scratch)
            sidecar(scratch).write_text(record.model_dump_json(indent=1), "utf-8")


def _tensors_hash(path: Path) -> str:
    with path.open("rb") as file:
        _header(file)
        return hashlib.sha256(file.read()).hexdigest()


def _header(file: BinaryIO) -> dict[str, Any]:
    """Of an open safetensors file, which is left at its tensors."""
    return json.loads(file.read(int.from_bytes(file.read(8), "little")))


def _metadata(path: Path) -> dict[str, str] | None:
    """A safetensors file's metadata; None for a file of any other kind."""
    try:
        with safe_open(path, "numpy") as file:
            return file.metadata() or {}
    except SafetensorError:
        return None


def _embed(path: Path, text: str) -> None:
    """Rewrite only the header, since NumPy cannot load every tensor type."""
    with atomic(path) as scratch, path.open("rb") as old, scratch.open("wb") as new:
        header = _header(old)
        header["__metadata__"] = {**header.get("__metadata__", {}), _KEY: text}
        encoded = json.dumps(header, sort_keys=True).encode()
        encoded += b" " * (-len(encoded) % 8)
        new.write(len(encoded).to_bytes(8, "little") + encoded)
        shutil.copyfileobj(old, new)
