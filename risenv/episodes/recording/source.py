"""A recording as a source of episodes."""

import hashlib
import json
import math
import os
from collections.abc import Iterator
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np

from risenv.arrays import IntArray, as_complex
from risenv.episodes.episode import Episode
from risenv.episodes.recording.check import Finding, choose_steps, examine
from risenv.episodes.recording.floor import uncovered
from risenv.episodes.recording.held import held
from risenv.episodes.recording.overrides import apply_overrides, dotted
from risenv.episodes.recording.reader import Contents, read_contents
from risenv.episodes.sources import Overrides
from risenv.episodes.splits import SPLITS, check_split
from risenv.errors import RisenvError

_BLOCK_BYTES = 2**22


class Recording:
    """The episodes of an HDF5 recording. Times and truth are held in memory; CSI is read as it is needed.

    A pickle holds only the file's path and hash, and reads the file again where it is first used.

    Args:
        config: May set `headline` and the shares `splits.<name>`, and remove bands and streams with false.
    """

    task = "tracking"

    def __init__(self, path: Path, config: Overrides | None = None) -> None:
        self.name = path.name
        self._label = str(path)
        self._path = path.absolute()
        self._overrides = dict(dotted(config or {}))
        self._index: _Index | None = self._open()

        contents = self._index.contents
        self.site = contents.site
        self.headline: str = contents.header.headline
        self.source_domain = contents.header.source_domain
        self.fingerprint = self._index.fingerprint
        self._counts = {split: len(spans) for split, spans in self._index.spans.items()}
        self.description: dict[str, Any] = {
            "headline": self.headline,
            "recording": {
                "episodes": self._counts,
                "steps": len(contents.time),
                "steps_without_truth": int(np.isnan(contents.position[:, 0]).sum()),
                "streams": list(self.site.streams),
                "origin": contents.header.origin,
            },
        }
        if any(stream.measured for stream in self.site.streams.values()) and (floor := uncovered(contents)):
            self.description["recording"]["uncovered"] = floor

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_index": None}

    def __repr__(self) -> str:
        return f"Recording({self._label!r})"

    def count(self, split: str) -> int:
        """How many episodes a split has."""
        check_split(split)
        return self._counts[split]

    def episode(self, split: str, index: int) -> Episode:
        """One whole episode, with its truth."""
        return self._read(f"{split}/{index}", *self._span(split, index))

    def blocks(self, split: str, index: int) -> Iterator[Episode]:
        """The same steps, a few megabytes at a time."""
        start, stop = self._span(split, index)
        step_bytes = sum(4 * math.prod(stream.shape) for stream in self.site.streams.values())
        length = max(1, _BLOCK_BYTES // step_bytes)
        for first in range(start, stop, length):
            yield self._read(f"{split}/{index}", first, min(first + length, stop))

    def held(self, split: str, count: int) -> dict[str, IntArray]:
        """What the first episodes of a split stand on, whatever the splits."""
        index = self._index or self._reopen()
        return held(index.stored, index.contents.place[index.contents.split == SPLITS.index(split)][:count])

    def check(self) -> list[Finding]:
        """Each stream's CSI against the truth, from a few steps outside the test split."""
        contents, findings = (self._index or self._reopen()).contents, []
        known = (contents.step_splits != SPLITS.index("test")) & np.isfinite(contents.position[:, 0])
        for name, stream in self.site.streams.items():
            steps = choose_steps(known & (contents.rows[:, self.site.bands.index(stream.band)] >= 0), stream)
            csi = np.empty((len(steps), *stream.shape), np.float32)
            for row, step in enumerate(steps):
                csi[row] = self._read("", step, step + 1).streams[name][0]
            findings.append(examine(self.site, name, as_complex(csi), contents.position[steps]))
        return findings

    def _span(self, split: str, index: int) -> list[int]:
        if not 0 <= index < self.count(split):
            held = ", ".join(f"{count} {name}" for name, count in self._counts.items() if count)
            raise RisenvError(f"{self._label}: there is no episode {split}/{index}; it holds {held}.")
        return (self._index or self._reopen()).spans[split][index].tolist()

    def _read(self, episode_id: str, start: int, stop: int) -> Episode:
        try:
            file = FileIO(self._path)
        except OSError as error:
            raise RisenvError(f"{self._label}: the file cannot be read ({error.strerror}).") from None
        with file:
            index = self._index
            if index is None or index.stamp != _stamp(os.fstat(file.fileno())):
                index = self._reopen()
            contents, steps = index.contents, slice(start, stop)
            rows = dict(zip(self.site.bands, contents.rows[steps].T, strict=True))
            try:
                streams = {
                    name: contents.soundings[name].read(file, rows[stream.band])
                    for name, stream in self.site.streams.items()
                }
            except RisenvError as error:
                raise RisenvError(f"{self._label}: {error}") from None
        return Episode(
            episode_id,
            contents.time[steps].copy(),
            (contents.rows[steps] >= 0).astype(np.float32),
            streams,
            contents.position[steps].copy(),
            {name: clear[steps].copy() for name, clear in contents.los.items()},
            has_pilots=bool(self.site.pilots),
        )

    def _open(self) -> "_Index":
        try:
            stored = read_contents(self._path)
            contents = apply_overrides(stored, self._overrides)
        except RisenvError as error:
            raise RisenvError(f"{self._label}: {error}") from None
        return _Index(stored, contents, _stamp(self._path.stat()))

    def _reopen(self) -> "_Index":
        index = self._open()
        if index.fingerprint != self.fingerprint:
            raise RisenvError(f"{self._label}: the file has changed since it was opened.")
        self._index = index
        return index


class _Index:
    """A file's contents without and with overrides, and each split's episodes as (start, stop) steps."""

    def __init__(self, stored: Contents, contents: Contents, stamp: tuple[int, ...]) -> None:
        self.stored, self.contents = stored, contents
        self.stamp = stamp
        spans = np.stack(
            [contents.first_step, np.append(contents.first_step[1:], len(contents.time))], axis=1
        )
        self.spans = {split: spans[contents.split == code] for code, split in enumerate(SPLITS)}
        choices = json.dumps([contents.digest, contents.header.headline, list(contents.site.streams)])
        digest = hashlib.sha256(choices.encode() + contents.split.astype(np.uint8).data)
        self.fingerprint = digest.hexdigest()[:16]


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    """What changes when a file is edited or replaced."""
    return status.st_ino, status.st_size, status.st_mtime_ns
