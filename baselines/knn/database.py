"""One band's labelled fingerprints, a byte to a number, and the search among them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from baselines.knn.spectra import Spectrum
from risenv.arrays import ComplexArray, FloatArray, IntArray
from risenv.numerics.jit import compiled
from trackers.layout import StreamLayout

Csi = Mapping[str, ComplexArray]

NEIGHBOURS = (1, 2, 4, 8, 16)

_BINS = 1024
_BLOCK = 2048
_ROOT = 0.25  # of a bin's share of power, so that weak paths count too
_POWER_WEIGHT = 0.15
_POSITION_STEPS = 32_000


@compiled
def nearest(columns: IntArray, queries: IntArray, count: int) -> IntArray:
    """The entries nearest to each query, nearest first, shape (queries, count).

    Args:
        columns: int8, shape (dimensions, entries), so that the sums run over many entries at once.
        queries: int8, shape (queries, dimensions).
    """
    found, distances = np.zeros((len(queries), count), np.int64), np.empty(_BLOCK, np.float32)
    for number in range(len(queries)):
        entries, best = found[number], np.full(count, np.inf)
        for start in range(0, columns.shape[1], _BLOCK):
            size = min(_BLOCK, columns.shape[1] - start)
            distances[:] = 0
            for dimension in range(len(columns)):
                values, wanted = (
                    columns[dimension, start : start + size],
                    np.float32(queries[number, dimension]),
                )
                for index in range(size):
                    apart = np.float32(values[index]) - wanted
                    distances[index] += apart * apart
            for index in range(size):
                slot = count - 1
                if distances[index] < best[slot]:
                    while slot and distances[index] < best[slot - 1]:
                        best[slot], entries[slot] = best[slot - 1], entries[slot - 1]
                        slot -= 1
                    best[slot], entries[slot] = distances[index], start + index
    return found


class Database(nn.Module):
    """Its arrays take their sizes from the data.

    Attributes:
        bins: Of each stream's spectrum: the ones that vary most, shape (streams, bins).
        projection: From those and the streams' log powers to a fingerprint, with `shift`.
        codes: The fingerprints, int8, shape (entries, dimensions).
        places: Their offsets, in steps of `radius` / 32,000; int16, shape (entries, axes).
        neighbours: How many of the nearest are averaged.
    """

    bins: Tensor
    shift: Tensor
    codes: Tensor
    places: Tensor
    neighbours: Tensor

    def __init__(self, streams: dict[str, StreamLayout], radius: float) -> None:
        super().__init__()
        self.streams, self._unit = streams, radius / _POSITION_STEPS
        self.projection = nn.Parameter(torch.zeros(0), requires_grad=False)  # so that it is stored as float16
        self.register_buffer("bins", torch.zeros(0, dtype=torch.int32))
        self.register_buffer("shift", torch.zeros(0))
        self.register_buffer("codes", torch.zeros(0, dtype=torch.int8))
        self.register_buffer("places", torch.zeros(0, dtype=torch.int16))
        self.register_buffer("neighbours", torch.tensor(4))
        self._spectra: dict[str, Spectrum] = {}
        self._columns = self.codes.numpy()

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        for name, tensor in self.state_dict(keep_vars=True).items():
            tensor.data = tensor.new_zeros(state[prefix + name].shape)
        super()._load_from_state_dict(state, prefix, *rest)
        self._make_spectra()
        self._columns = self.codes.numpy().T.copy()

    def _make_spectra(self) -> None:
        chosen = zip(self.streams.items(), self.bins.numpy(), strict=False)
        self._spectra = {name: Spectrum(stream, bins[bins >= 0]) for (name, stream), bins in chosen}

    def choose_bins(self, csi: Csi) -> None:
        """From a sample of frames in which the band was sounded."""
        self.bins = torch.full((len(self.streams), _BINS), -1, dtype=torch.int32)
        for row, (name, stream) in zip(self.bins.numpy(), self.streams.items(), strict=True):
            bins = np.argsort(-np.sqrt(Spectrum(stream)(csi[name])[0]).var(0), kind="stable")[:_BINS]
            row[: len(bins)] = bins
        self._make_spectra()

    def features(self, csi: Csi) -> FloatArray:
        """Shape (frames, features); a stream's spectrum has about unit length."""
        columns = []
        for name, spectrum in self._spectra.items():
            shares, power = spectrum(csi[name])
            columns += [shares**_ROOT * shares.shape[1] ** (_ROOT - 0.5), _POWER_WEIGHT * np.log(power)]
        return np.concatenate(columns, axis=1, dtype=np.float32)

    def choose_projection(self, features: Tensor, dimensions: int) -> None:
        """The principal components of a sample, stretched to fill a byte."""
        components = torch.pca_lowrank(features, min(dimensions, *features.shape), niter=4)[2]
        reach = ((features - features.mean(0)) @ components).abs().max().clamp_min(0.01)
        self.projection.data = (components * 127 / reach).half().float().contiguous()
        self.shift = -features.mean(0) @ self.projection

    def encode(self, csi: Csi) -> IntArray:
        projected = self.features(csi) @ self.projection.numpy() + self.shift.numpy()
        return np.rint(projected).clip(-127, 127).astype(np.int8)

    def fill(self, codes: IntArray, offsets: FloatArray) -> None:
        """Keep labelled fingerprints. Those of one spot are averaged, as in a survey."""
        steps = np.rint(offsets / self._unit).clip(-(2**15), 2**15 - 1).astype(np.int16)
        places, spot, counts = np.unique(steps, axis=0, return_inverse=True, return_counts=True)
        sums = np.zeros((len(places), codes.shape[1]))
        np.add.at(sums, spot.ravel(), codes)
        self.codes = torch.from_numpy(np.rint(sums / counts[:, None]).astype(np.int8))
        self.places, self._columns = torch.from_numpy(places), self.codes.numpy().T.copy()

    def choose_neighbours(self, codes: IntArray, offsets: FloatArray) -> None:
        """The count that places some validation frames best."""
        places = self._around(codes, max(NEIGHBOURS))
        errors = [np.linalg.norm(places[:, :count].mean(1) - offsets, axis=1).mean() for count in NEIGHBOURS]
        self.neighbours.fill_(NEIGHBOURS[int(np.argmin(errors))])

    def locate(self, csi: Csi, neighbours: int | None = None) -> FloatArray:
        """Offsets, shape (frames, axes)."""
        return self._around(self.encode(csi), neighbours or int(self.neighbours)).mean(1)

    def _around(self, codes: IntArray, count: int) -> FloatArray:
        rows = nearest(self._columns, codes, min(count, len(self.codes)))
        return self.places.numpy()[rows] * self._unit
