"""Reading a stream's CSI straight from the bytes of a recording."""

import math
from io import FileIO

import h5py
import numpy as np
from zlib_ng.zlib_ng import crc32

from risenv.arrays import FloatArray, IntArray
from risenv.errors import RisenvError

_RUN_BYTES = 2**18  # read and checked while it is in the cache


class Soundings:
    """Where one stream's soundings lie in the file.

    HDF5 is asked only for their addresses. So reading costs little more than the bytes,
    and no open HDF5 file has to survive a fork or a pickle.
    """

    def __init__(self, name: str, csi: h5py.Dataset, checksums: IntArray, file_size: int) -> None:
        self._name = name
        self._shape = csi.shape[1:]
        self._bytes = 4 * math.prod(self._shape)
        self._run_rows = max(1, _RUN_BYTES // self._bytes)
        self.checksums = checksums
        self._verified = bytearray(len(csi))
        if csi.id.get_type() != h5py.h5t.IEEE_F32LE:
            raise RisenvError(f"the CSI of {name!r} must be little-endian float32, not {csi.dtype}.")
        if csi.id.get_create_plist().get_nfilters() or (csi.chunks and csi.chunks[1:] != self._shape):
            raise RisenvError(f"the CSI of {name!r} must be stored uncompressed, in whole soundings.")

        self._chunk_rows = csi.chunks[0] if csi.chunks else max(len(csi), 1)
        starts: dict[int, int | None] = {}
        if csi.chunks:
            csi.id.chunk_iter(lambda chunk: starts.update({chunk.chunk_offset[0]: chunk.byte_offset}))
        else:
            starts[0] = csi.id.get_offset()
        self._chunks = [starts.get(row) or 0 for row in range(0, len(csi), self._chunk_rows)]
        if not all(0 < start < file_size for start in self._chunks):
            raise RisenvError(f"some of the CSI of {name!r} is missing.")

    def read(self, file: FileIO, rows: IntArray) -> FloatArray:
        """These soundings, and zeros where a row is −1; float32, shape (len(rows), *stream.shape).

        The rows that are not −1 are consecutive.
        """
        csi = np.empty((len(rows), *self._shape), np.float32)
        csi[rows < 0] = 0
        steps = np.flatnonzero(rows >= 0)
        done, first = 0, int(rows[steps[0]]) if len(steps) else 0
        while done < len(steps):
            chunk, within = divmod(first + done, self._chunk_rows)
            count = min(len(steps) - done, self._chunk_rows - within, self._run_rows)
            start, last = steps[done], steps[done + count - 1]
            in_place = last - start < count
            run = csi[start : last + 1] if in_place else np.empty((count, *self._shape), np.float32)
            file.seek(self._chunks[chunk] + within * self._bytes)
            if file.readinto(run.data) != run.nbytes:
                raise RisenvError("the file is truncated.")
            self._verify(run, first + done)
            if not in_place:
                csi[steps[done : done + count]] = run
            done += count
        return csi

    def _verify(self, run: FloatArray, first: int) -> None:
        """Check consecutive soundings, the first time that they are read."""
        rows = slice(first, first + len(run))
        if all(self._verified[rows]):
            return
        finite = math.isfinite(np.vdot(run, run))  # quicker than a test of each number
        for row, (csi, checksum) in enumerate(zip(run, self.checksums[rows].tolist(), strict=True), first):
            if not (finite or np.isfinite(csi).all()):
                raise RisenvError(f"sounding {row} of {self._name!r} has NaN or infinite CSI.")
            if crc32(csi.data) != checksum:
                raise RisenvError(
                    f"sounding {row} of {self._name!r} fails its checksum: it was damaged or edited."
                )
        self._verified[rows] = b"\1" * len(run)
