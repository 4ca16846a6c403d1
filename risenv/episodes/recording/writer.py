"""Writing episodes to a recording as they come, in bounded memory."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray
from zlib_ng.zlib_ng import crc32

from risenv.arrays import FloatArray
from risenv.episodes.episode import Episode
from risenv.episodes.recording.header import FORMAT, MAX_STEPS, VERSION, decode_header
from risenv.episodes.sources import RECORDING_SUFFIXES, SPLITS
from risenv.errors import RisenvError
from risenv.files import Destination, Kind, PathLike

_CHUNK_BYTES = 2**20


def _is_recording(path: Path) -> bool:
    try:
        with h5py.File(path, "r") as file:
            return FORMAT in str(file.attrs.get("format"))
    except OSError:
        return False


def check_destination(path: PathLike, overwrite: bool) -> Destination:
    """Refuse, before any work, a file that could not be opened as a recording or that would be lost."""
    if Path(path).suffix.lower() not in RECORDING_SUFFIXES:
        raise RisenvError(f"{path}: a recording's name must end in {' or '.join(RECORDING_SUFFIXES)}.")
    return Destination(path, Kind("a recording", _is_recording), overwrite)


@contextmanager
def open_writer(path: PathLike, header: bytes, overwrite: bool) -> Iterator["Writer"]:
    """A writer whose file appears at `path` only if the block succeeds."""
    with (
        check_destination(path, overwrite).write() as scratch,
        # HDF5 1.8's layout has checksums on its metadata, and is the newest that every MATLAB reads.
        h5py.File(scratch, "w", libver=("v108", "v108")) as file,
    ):
        writer = Writer(file, header)
        yield writer
        writer.finish()


class Writer:
    """Call `begin` for each episode, then `add` for each run of its steps. `header` is stored last."""

    def __init__(self, file: h5py.File, header: bytes) -> None:
        self._file = file
        self.header = header
        self._site = decode_header(header).build_site()
        self._columns: defaultdict[str, list[NDArray]] = defaultdict(list)
        self._csi = {
            name: _CsiWriter(file.create_group(f"streams/{name}"), stream.shape)
            for name, stream in self._site.streams.items()
        }
        self._episodes: list[tuple[int, int, float]] = []
        self._steps = 0
        file.attrs.update(format=np.bytes_(FORMAT), version=np.int32(VERSION))

    @property
    def csi_bytes(self) -> int:
        """How much CSI has been added."""
        return sum(csi.added_bytes for csi in self._csi.values())

    def begin(self, split: str, start: float = 0.0) -> None:
        """Open an episode whose period began at `start` seconds on the recorder's clock."""
        self._episodes.append((self._steps, SPLITS.index(split), start))

    def add(self, block: Episode) -> None:
        self._steps += len(block)
        if self._steps > MAX_STEPS:
            raise RisenvError(f"A recording holds at most {MAX_STEPS:,} steps. Write several files.")
        position = np.full((len(block), 3), np.nan) if block.position is None else block.position
        self._columns["time"].append(np.array(block.time, "<f8"))
        self._columns["scheduled"].append(block.scheduled.astype(np.uint8))
        self._columns["position"].append(np.array(position, "<f8"))
        for name, clear in block.los.items():
            self._columns[f"streams/{name}/los"].append(clear.astype(np.uint8))
        for name, stream in self._site.streams.items():
            steps = np.flatnonzero(block.scheduled[:, self._site.bands.index(stream.band)])
            self._csi[name].add(block.streams[name], steps.tolist())

    def finish(self) -> None:
        for csi in self._csi.values():
            csi.finish()
        _store(self._file, "header", np.frombuffer(self.header, np.uint8))
        for name, parts in self._columns.items():
            _store(self._file, name, np.concatenate(parts))
        first_step, split, start = zip(*self._episodes, strict=True)
        _store(self._file, "episodes/first_step", np.array(first_step, "<i8"))
        _store(self._file, "episodes/split", np.array(split, np.uint8))
        _store(self._file, "episodes/start", np.array(start, "<f8"))


class _CsiWriter:
    """Gathers one stream's soundings into whole chunks, which HDF5 then stores without a copy."""

    def __init__(self, group: h5py.Group, shape: tuple[int, ...]) -> None:
        self._group = group
        self._chunk = np.zeros((max(1, _CHUNK_BYTES // (4 * math.prod(shape))), *shape), "<f4")
        self._checksums: list[int] = []
        self._dataset: h5py.Dataset | None = None

    @property
    def added_bytes(self) -> int:
        return len(self._checksums) * self._chunk[0].nbytes

    def add(self, csi: FloatArray, steps: list[int]) -> None:
        for step in steps:
            row = len(self._checksums) % len(self._chunk)
            self._chunk[row] = csi[step]
            self._checksums.append(crc32(self._chunk[row].data))
            if row == len(self._chunk) - 1:
                self._flush()

    def finish(self) -> None:
        left = len(self._checksums) % len(self._chunk)
        if self._dataset is None:
            self._group["csi"] = self._chunk[:left]
        elif left:
            self._flush()
        _store(self._group, "crc32", np.array(self._checksums, "<u4"))

    def _flush(self) -> None:
        rows, *shape = self._chunk.shape
        if self._dataset is None:
            self._dataset = self._group.create_dataset(
                "csi", (0, *shape), "<f4", maxshape=(None, *shape), chunks=self._chunk.shape
            )
        count = len(self._checksums)
        self._dataset.id.set_extent((count, *shape))
        self._dataset.id.write_direct_chunk(((count - 1) // rows * rows, 0, 0, 0, 0, 0), self._chunk)


def _store(group: h5py.Group, name: str, values: ArrayLike) -> None:
    dataset = group.create_dataset(name, data=values, fletcher32=np.size(values) > 0)
    # A damaged address may point at zeros, and those pass the Fletcher checksum.
    dataset.attrs["nonzero"] = np.uint8(np.any(values))
