"""Encoded CSI samples, and batches of whole periods. A sample is one band in one frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from risenv.arrays import BoolArray, FloatArray, IntArray

CONTEXT = 128  # the most samples that attend to each other; a longer period is read in windows
BAND_ROWS = 16  # torch compiles kernels for each new shape, so a band's rows are padded to a multiple of this
CUT_SHARE = 0.2


@dataclass(frozen=True)
class Batch:
    """Periods packed end to end, each in order of time.

    Attributes:
        inputs: For each band, a tensor for each stream with a row for each of its samples, then padding.
        times: For each band, in seconds, shape (rows,).
        order: Each sample's place among the rows of all bands, shape (samples,).
        starts: Where each period starts and the last one ends, shape (periods + 1,).
        position: From the regressor's centre in metres, shape (samples, 3); zero where there is no label.
        weight: Sums to 1 over each period's labelled samples, as in eq. (9), shape (samples,).
    """

    inputs: list[list[Tensor]]
    times: list[Tensor]
    order: Tensor
    starts: IntArray
    position: Tensor
    weight: Tensor


@dataclass(frozen=True)
class Selection:
    """Which samples make a batch, their times, and the bounds of its periods."""

    samples: IntArray
    time: FloatArray
    starts: IntArray


@dataclass(frozen=True)
class Samples:
    """Many periods, encoded and held on the CPU.

    Attributes:
        inputs: For each band, a tensor for each stream, or just one of cached frame features. Row 0 is zero.
        band, row: Where each sample's input is, shape (samples,).
        time: In seconds, shape (samples,).
        position: From the regressor's centre in metres, shape (samples, 3); NaN where there is no label.
        starts: Shape (periods + 1,).
    """

    inputs: list[list[Tensor]]
    band: IntArray
    row: IntArray
    time: FloatArray
    position: FloatArray
    starts: IntArray

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for tensors in self.inputs for tensor in tensors)

    def in_order(self, size: int) -> list[Selection]:
        """Every sample once, in batches of about `size`."""
        windows = [np.arange(start, end, CONTEXT) for start, end in pairwise(self.starts)]
        bounds = np.concatenate([*windows, self.starts[-1:]])
        return self._cut(bounds[:-1], np.diff(bounds), size)

    def shuffled(self, size: int, rng: np.random.Generator) -> list[Selection]:
        """Every period once, in batches of about `size` samples.

        Half of the periods run backwards. Some are cut short, as they are when a tracker estimates online.
        """
        order = rng.permutation(len(self.starts) - 1)
        first, whole = self.starts[order], np.diff(self.starts)[order]
        lengths = np.minimum(whole, CONTEXT)
        first = first + rng.integers(whole - lengths + 1)
        lengths = np.where(rng.random(len(order)) < CUT_SHARE, 1 + rng.integers(lengths), lengths)
        return self._cut(first, lengths, size, backwards=rng.random(len(order)) < 0.5)

    def _cut(
        self,
        first: IntArray,
        lengths: IntArray,
        size: int,
        backwards: BoolArray | None = None,
    ) -> list[Selection]:
        time, starts = self.time, np.concatenate([[0], np.cumsum(lengths)])
        period = np.repeat(np.arange(len(lengths)), lengths)
        forwards = first[period] + np.arange(starts[-1]) - starts[period]
        samples, times = forwards, time[forwards]
        if backwards is not None:
            last = (first + lengths - 1)[period]
            samples = np.where(backwards[period], first[period] + last - forwards, forwards)
            times = np.where(backwards[period], time[first[period]] + time[last] - time[samples], times)
        batches = max(1, round(starts[-1] / size))
        edges = np.unique(np.searchsorted(starts, np.linspace(0, starts[-1], batches + 1)))
        return [
            Selection(
                samples[starts[a] : starts[b]], times[starts[a] : starts[b]], starts[a : b + 1] - starts[a]
            )
            for a, b in pairwise(edges)
        ]

    def rows(self, band: int, rows: IntArray, device: torch.device) -> list[Tensor]:
        """Some rows of each of a band's inputs."""
        return [tensor.index_select(0, torch.from_numpy(rows)).to(device) for tensor in self.inputs[band]]

    def batch(self, selection: Selection, device: torch.device) -> Batch:
        bands, order = self.band[selection.samples], np.empty(len(selection.samples), np.int64)
        inputs, times, offset = [], [], 0
        for band in range(len(self.inputs)):
            mine = np.flatnonzero(bands == band)
            padded = BAND_ROWS * max(1, -(-len(mine) // BAND_ROWS))
            rows, time = np.zeros(padded, np.int64), np.zeros(padded, np.float32)
            rows[: len(mine)], time[: len(mine)] = self.row[selection.samples[mine]], selection.time[mine]
            inputs.append(self.rows(band, rows, device))
            times.append(torch.from_numpy(time).to(device))
            order[mine], offset = offset + np.arange(len(mine)), offset + padded
        position = self.position[selection.samples]
        labelled = np.isfinite(position).all(1).astype(np.float32)
        counts = np.maximum(np.add.reduceat(labelled, selection.starts[:-1]), 1)
        arrays = order, np.nan_to_num(position), labelled / np.repeat(counts, np.diff(selection.starts))
        places, truth, weight = (torch.from_numpy(array).to(device) for array in arrays)
        return Batch(inputs, times, places, selection.starts, truth, weight)


def concatenate(parts: Sequence[Samples]) -> Samples:
    """The periods of all `parts`, in order."""
    bands = range(len(parts[0].inputs))
    rows = np.cumsum(
        [[0] * len(bands)] + [[len(part.inputs[band][0]) for band in bands] for part in parts], 0
    )
    return Samples(
        [
            [torch.cat(stream) for stream in zip(*(part.inputs[band] for part in parts), strict=True)]
            for band in bands
        ],
        np.concatenate([part.band for part in parts]),
        np.concatenate([part.row + offsets[part.band] for part, offsets in zip(parts, rows, strict=False)]),
        np.concatenate([part.time for part in parts]),
        np.concatenate([part.position for part in parts]),
        np.cumsum(np.concatenate([[0], *(np.diff(part.starts) for part in parts)])),
    )
