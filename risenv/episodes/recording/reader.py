"""Opening a recording: all but its CSI is read, and checked."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from risenv.arrays import BoolArray, FloatArray, IntArray
from risenv.episodes.recording.header import FORMAT, MAX_STEPS, VERSION, Header, decode_header
from risenv.episodes.recording.soundings import Soundings
from risenv.episodes.sources import SPLITS
from risenv.errors import RisenvError
from risenv.site import Site

Shape = tuple[int | None, ...]


@dataclass(frozen=True, eq=False)
class Contents:
    """The steps of all episodes, end to end. The arrays are as in `Episode`, unless said otherwise.

    Attributes:
        rows: For each step and band, its row among that band's soundings, or −1; shape (steps, bands).
        first_step: Of each episode, shape (episodes,).
        split: Each episode's index into `SPLITS`, shape (episodes,).
        place: Each episode's among those of the file, shape (episodes,).
        digest: A hash of the whole file's content, the CSI included through its checksums.
    """

    header: Header
    site: Site
    time: FloatArray
    rows: IntArray
    position: FloatArray
    los: dict[str, BoolArray]
    soundings: dict[str, Soundings]
    first_step: IntArray
    split: IntArray
    place: IntArray
    digest: str

    @property
    def step_splits(self) -> IntArray:
        """Each step's index into `SPLITS`, shape (steps,)."""
        return np.repeat(self.split.astype(np.uint8), np.diff(self.first_step, append=len(self.time)))


def read_contents(path: Path) -> Contents:
    """Raises `RisenvError` with the cause, to which the caller adds the file's name."""
    if not path.is_file():
        raise RisenvError("there is no such file.")
    try:
        if not h5py.is_hdf5(path):
            raise RisenvError("this is not an HDF5 file.")
        with h5py.File(path, "r") as file:
            return _Reader(file, path.stat().st_size).contents()
    except RisenvError:
        raise
    # h5py maps the library's complaints about a damaged file to all of these.
    except (OSError, KeyError, RuntimeError, TypeError, ValueError, OverflowError) as error:
        cause = "is truncated" if "truncated file" in str(error) else "cannot be read"
        raise RisenvError(f"the file {cause} (HDF5: {' '.join(str(error).split())}).") from None


class _Reader:
    def __init__(self, file: h5py.File, size: int) -> None:
        self._file = file
        self._size = size
        self._hash = hashlib.sha256()

    def contents(self) -> Contents:
        self._check_format()
        header = decode_header(self._read("header", (None,), np.uint8).tobytes())
        site = header.build_site()

        time = self._read("time", (None,), np.float64)
        scheduled = self._read("scheduled", (len(time), len(site.bands)), np.bool_)
        position = self._read("position", (len(time), 3), np.float64)
        first_step = self._read("episodes/first_step", (None,), np.int64)
        split = self._read("episodes/split", first_step.shape, np.int64)
        _check_episodes(first_step, split, len(time))
        _check_steps(time, scheduled, position, first_step, site.duration)
        position[np.isnan(position).any(axis=1)] = np.nan

        los, soundings = {}, {}
        for name, stream in site.streams.items():
            count = int(scheduled[:, site.bands.index(stream.band)].sum())
            csi = self._dataset(f"streams/{name}/csi", (count, *stream.shape))
            checksums = self._read(f"streams/{name}/crc32", (count,), np.uint32)
            soundings[name] = Soundings(name, csi, checksums, self._size)
            if self._file.id.links.exists(f"streams/{name}/los".encode()):
                los[name] = self._read(f"streams/{name}/los", time.shape, np.bool_)
        rows = np.where(scheduled, np.cumsum(scheduled, axis=0, dtype=np.int32) - 1, -1)
        digest = self._hash.hexdigest()
        return Contents(
            header,
            site,
            time,
            rows,
            position,
            los,
            soundings,
            first_step,
            split,
            np.arange(len(split)),
            digest,
        )

    def _check_format(self) -> None:
        name, version = (self._file.attrs.get(key) for key in ("format", "version"))
        if not isinstance(name, str | bytes) or name not in (FORMAT, FORMAT.encode()):
            raise RisenvError("this HDF5 file is not a recording. Convert it with risenv.write_recording.")
        if not isinstance(version, np.integer) or version < 1:
            raise RisenvError("its format version is missing or not a whole number from 1.")
        if version > VERSION:
            raise RisenvError(
                f"its format version {version} is newer than this risenv's ({VERSION}). Upgrade."
            )

    def _dataset(self, name: str, shape: Shape) -> h5py.Dataset:
        """A data set of numbers that lies wholly in this file. None in `shape` is any length."""
        node = self._file
        for part in name.split("/"):
            # Links are looked at before they are followed, so that no other file is ever opened.
            link = node.get(part, getlink=True) if isinstance(node, h5py.Group) else None
            if link is None:
                raise RisenvError(f"{name!r} is missing.")
            if not isinstance(link, h5py.HardLink):
                raise RisenvError(f"{name!r} is a link, and a recording must hold its own data.")
            node = node[part]
        if not isinstance(node, h5py.Dataset):
            raise RisenvError(f"{name!r} is not a data set.")
        if node.is_virtual or node.external:
            raise RisenvError(f"{name!r} is stored in other files, and a recording must hold its own data.")
        if node.dtype.kind not in "biuf":
            raise RisenvError(f"{name!r} must hold real numbers, not {node.dtype}.")

        found: tuple[int, ...] = node.shape or ()
        if len(found) != len(shape) or any(
            want not in (None, n) for want, n in zip(shape, found, strict=True)
        ):
            swapped = None not in shape and sorted(found) == sorted(shape)  # type: ignore[type-var]
            wanted = str(shape).replace("None", "any")
            raise RisenvError(f"{name!r} has shape {found}, not {wanted}{': axes are swapped' * swapped}.")
        if len(node) > MAX_STEPS:
            raise RisenvError(f"{name!r} has {len(node):,} rows, and the limit is {MAX_STEPS:,}.")
        return node

    def _read(self, name: str, shape: Shape, dtype: type[np.generic]) -> NDArray:
        dataset = self._dataset(name, shape)
        if dataset.id.get_storage_size() < dataset.nbytes or math.prod(dataset.shape) > self._size:
            raise RisenvError(f"{name!r} is compressed or partly missing; a recording stores its data plain.")
        stored = dataset[()]
        if dataset.attrs.get("nonzero") and not stored.any():
            raise RisenvError(f"{name!r} is damaged: it reads as zeros.")
        with np.errstate(invalid="ignore", over="ignore"):
            values = stored.astype(dtype, copy=False)
        if dtype is not np.float64 and not np.array_equal(values, stored):
            raise RisenvError(f"{name!r} holds values that do not fit {np.dtype(dtype)}.")
        self._hash.update(f"{name}{values.shape}".encode())
        self._hash.update(values)
        return values


def _check_episodes(first_step: IntArray, split: IntArray, steps: int) -> None:
    if not len(first_step) or first_step[0] != 0 or (np.diff(first_step, append=steps) <= 0).any():
        raise RisenvError(f"'episodes/first_step' must rise from 0 and stay under the {steps} steps.")
    if split.min() < 0 or split.max() >= len(SPLITS):
        raise RisenvError(f"'episodes/split' must be from 0 to {len(SPLITS) - 1}.")


def _check_steps(
    time: FloatArray, scheduled: BoolArray, position: FloatArray, first_step: IntArray, duration: float
) -> None:
    backwards = np.append(False, time[1:] <= time[:-1])
    backwards[first_step] = False
    faults = {
        f"'time' is outside its period of {duration:g} s": ~((time >= 0) & (time <= duration)),
        "'time' does not increase": backwards,
        "no band is scheduled": ~scheduled.any(axis=1),
        "'position' is infinite": np.isinf(position).any(axis=1),
    }
    for fault, steps in faults.items():
        if steps.any():
            raise RisenvError(f"{fault} at step {steps.argmax()}.")
