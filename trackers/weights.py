"""Weights files: safetensors with a JSON header, never pickle.

The metadata key `risenv` holds `{"format": 1, "learner": <name>, "sha256": ..., ...}` with whatever else the
learner needs to rebuild itself. The checksum covers the arrays and the rest of that header; the first release
wrote none. `risenv.train` and `risenv.adapt` add the command that made the file.
"""

import hashlib
import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from risenv.errors import RisenvError
from risenv.files import PathLike, atomic

FORMAT = 1
SHIPPED = Path(__file__).parent / "shipped"
_BLANK_TAIL = 512  # bytes: a disk sector
Arrays = dict[str, NDArray[Any]]


def shipped(learner: str) -> dict[str, Path]:
    """The files `shipped/<learner>@<variant>.safetensors`, by variant."""
    return {path.stem.partition("@")[2]: path for path in sorted(SHIPPED.glob(f"{learner}@*.safetensors"))}


def compact(array: NDArray[Any]) -> NDArray[Any]:
    """A matrix as float16, if it fits. Vectors are small and hold offsets, so they keep their precision."""
    fits = array.dtype.kind == "f" and np.abs(array).max(initial=0) < np.finfo(np.float16).max
    return array.astype(np.float16) if array.ndim > 1 and fits else array


def write_weights(path: PathLike, learner: str, arrays: Arrays, header: Mapping[str, Any]) -> None:
    """Write the arrays as they are, whole or not at all. `header` is JSON data."""
    header = json.loads(json.dumps({"format": FORMAT, "learner": learner, **header}))
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    text = json.dumps({**header, "sha256": _checksum(contiguous, header)}, separators=(",", ":"))
    with atomic(path) as scratch:
        scratch.write_bytes(save(contiguous, {"risenv": text}))


def read_weights(path: PathLike, learners: Collection[str]) -> tuple[Arrays, dict[str, Any]]:
    """The arrays and the header of a file that one of `learners` wrote."""
    if not Path(path).is_file():
        raise RisenvError(f"There is no weights file {path}.")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["risenv"])
            newer, owner = header["format"] > FORMAT, str(header["learner"])
            arrays = {} if newer else {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise RisenvError(f"{path} is truncated, damaged or not a safetensors file ({error}).") from None
    except (KeyError, TypeError, json.JSONDecodeError):
        raise RisenvError(f"{path} is a safetensors file, but not the weights of a risenv tracker.") from None
    if newer:
        raise RisenvError(f"{path} has the weights format {header['format']}. Upgrade risenv to read it.")
    if owner not in learners:
        raise RisenvError(f"{path} holds weights of {owner}, not of {' or '.join(learners)}.")
    if (stated := header.pop("sha256", None)) and stated != _checksum(arrays, header):
        raise RisenvError(f"{path} is damaged: its contents do not match its checksum. Copy it again.")
    if not stated and _ends_blank(Path(path)):
        raise RisenvError(f"{path} is damaged: it ends in zeros, as a copy that was cut short does.")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise RisenvError(f"{path} is damaged: some weights are NaN or infinite.")
    return arrays, header


def _checksum(arrays: Arrays, header: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def _ends_blank(path: Path) -> bool:
    """The sign of damage that a file with no checksum can still give: it ends with a trained matrix."""
    with path.open("rb") as file:
        file.seek(-min(_BLANK_TAIL, path.stat().st_size), os.SEEK_END)
        return not any(file.read())
