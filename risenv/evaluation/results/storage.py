"""Result files: a NumPy archive of the steps, with a JSON header. Reading never unpickles."""

import hashlib
import json
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from risenv.errors import RisenvError
from risenv.evaluation.players.provenance import Domain
from risenv.evaluation.results.result import Card, Problem, Result
from risenv.files import write_archive

FORMAT = 1
SUFFIX = ".result.npz"
MAX_BYTES = 2**35
MAX_EPISODES = 10**7


class _Header(BaseModel):
    tracker: str
    card: Card
    domain: Domain
    configuration: dict[str, Any]
    task: str
    headline: str
    area: list[list[float]]
    streams: list[str]
    versions: dict[str, str]
    episodes: int = Field(ge=1, le=MAX_EPISODES)
    problem: Problem | None


def slug(text: str) -> str:
    """Any text as a harmless part of a file name."""
    return re.sub(r"[^A-Za-z0-9]+", "-", text)[:48].strip("-") or "x"


def file_name(result: Result) -> str:
    """The plain name for a tracker, weights and configuration."""
    card, domain = result.card, result.domain
    identity = [result.tracker, card.target, card.options, card.weights_hash]
    identity += [domain.name, domain.overrides, domain.fingerprint, result.headline]
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return f"{slug(result.tracker)}_{slug(result.env)}_{digest[:10]}{SUFFIX}"


def write_result(result: Result, folder: Path, name: str | None = None) -> None:
    header = _Header(**{name: getattr(result, name) for name in _Header.model_fields})
    text = json.dumps({"format": FORMAT, **header.model_dump()})
    steps = {f"steps.{name}": column for name, column in result.steps.items()}
    arrays = {"header": np.frombuffer(text.encode(), np.uint8), "seconds": result.seconds, **steps}
    write_archive(folder / (name or file_name(result)), np.savez, arrays)


def read_result(path: Path) -> Result:
    with path.open("rb") as file:
        try:
            return _parse(file)
        except RisenvError as error:
            raise RisenvError(f"{path}: {error}") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError):
            raise RisenvError(
                f"{path}: the file is cut short or damaged. Delete it and run it again."
            ) from None
        except (LookupError, TypeError, ValueError, MemoryError):
            raise RisenvError(f"{path}: its contents are not those of a risenv result.") from None


def _parse(file: Any) -> Result:
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise RisenvError(f"it unpacks to more than {MAX_BYTES >> 30} GB, the limit for a result.")

        def read(name: str) -> Any:
            with archive.open(f"{name}.npy") as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
                member.read()  # the checksum is tested at the end
                return array

        fields = json.loads(read("header").tobytes())
        if fields["format"] > FORMAT:
            raise RisenvError(f"format {fields['format']} is newer than this risenv reads. Upgrade risenv.")
        columns = [
            name[len("steps.") : -len(".npy")] for name in archive.namelist() if name.startswith("steps.")
        ]
        steps = {name: read(f"steps.{name}") for name in columns}
        result = Result(**dict(_Header.model_validate(fields)), steps=steps, seconds=read("seconds"))
    episodes = steps.get("episode", np.empty(0, int))
    if (
        not np.array_equal(np.unique(episodes), np.arange(len(result.seconds)))
        or (np.diff(episodes) < 0).any()
    ):
        raise RisenvError("some episodes are missing from it.")
    if len(result.seconds) > result.episodes:
        raise RisenvError("it has more episodes than its header states.")
    if any(len(column) != len(episodes) for column in steps.values()):
        raise RisenvError("its columns differ in length.")
    _ = result.metrics, result.versions["risenv"]  # what is missing or misshapen fails here, by name
    return result
