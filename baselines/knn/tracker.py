"""The tracker. Simulated bands are sounded apart, so each has a database; measured streams share one."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import nn

from baselines.knn.database import Database
from baselines.knn.joined import Joined
from risenv.arrays import ComplexArray, FloatArray, Observation, as_complex
from risenv.episodes.episode import Episode
from risenv.evaluation.protocols import TrainingData
from risenv.site import Site
from trackers.frames import Axes, Frames, Streams, head, sample, sounded, survey
from trackers.layout import Layout
from trackers.training import NetworkLearner, Options
from trackers.training.precision import find_device, seeded
from trackers.weights import Arrays

_SAMPLE_BYTES = 2**26
_BIN_FRAMES = 256
_VALIDATION_STEPS = 3_000


class KNNOptions(Options, frozen=True):
    """Sizes.

    Attributes:
        fingerprints: The most training steps to keep, taken evenly from all episodes.
        dimensions: Of a simulated fingerprint; each takes a byte.
        neighbours: How many to average. By default validation chooses among 1, 2, 4, 8 and 16.
    """

    fingerprints: Annotated[int, Field(ge=1, le=10**7)] = 30_000
    dimensions: Annotated[int, Field(ge=1, le=1024)] = 48
    neighbours: Annotated[int, Field(ge=1, le=1000)] | None = None


class Databases(nn.Module):
    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.axes = Axes(layout)
        self.bands = [
            Database(
                {name: one for name, one in layout.streams.items() if one.band == band}, self.axes.radius
            )
            for band in layout.bands
        ]
        self.by_band = nn.ModuleList(self.bands)


class KNN(NetworkLearner[KNNOptions, Databases | Joined]):
    """Places each frame by itself."""

    name = "knn"
    options_type = KNNOptions
    reads_geometry = False

    def build(self, layout: Layout) -> Databases:
        return Databases(layout)

    def rebuild(self, layout: Layout, arrays: Arrays) -> Databases | Joined:
        return Joined(layout) if Joined.wrote(arrays) else Databases(layout)

    def fit(self, data: TrainingData, *, seed: int) -> None:
        find_device(data.device)  # it needs none, but a wrong name is an error for every learner
        options, layout = self.options, Layout.of(data.site)
        if any(stream.measured for stream in data.site.streams.values()):
            joined = Joined(layout)
            joined.fit(data, options.fingerprints, options.neighbours)
            self.keep(layout, joined, [])
            return
        network = Databases(layout)
        streams, heard = sample(data.train, network.axes, _SAMPLE_BYTES).streams, []
        for database in network.bands:
            if (rows := sounded(streams, database.streams)).any():
                csi = {name: streams[name].numpy()[rows] for name in database.streams}
                database.choose_bins({name: one[:: len(one) // _BIN_FRAMES + 1] for name, one in csi.items()})
                with seeded(seed):
                    database.choose_projection(torch.from_numpy(database.features(csi)), options.dimensions)
                heard.append(database)

        every = math.ceil(len(data.train) * survey(data.train)[0] / options.fingerprints)
        for database, codes, offsets in _fingerprints(heard, data.train, network.axes, every):
            database.fill(codes, offsets)
        if not options.neighbours and len(data.validation):
            held_out = head(data.validation, _VALIDATION_STEPS)
            for database, codes, offsets in _fingerprints(heard, held_out, network.axes, 1):
                if len(database.codes):
                    database.choose_neighbours(codes, offsets)
        self.keep(data.site, network, [])

    def reset(self, site: Site) -> None:
        self._placement = self.network.axes.on(site)
        self._offset: FloatArray = np.zeros(self.network.axes.count)

    def observe(self, obs: Observation) -> None:
        if isinstance(self.network, Joined):
            streams = {name: obs[name][None] for name in self.layout.streams}
            self._offset = self.network.locate(streams, self.options.neighbours)[0]
            return
        offsets = []
        for database in self.network.bands:
            csi: dict[str, ComplexArray] = {name: as_complex(obs[name])[None] for name in database.streams}
            if len(database.codes) and any(one.any() for one in csi.values()):
                offsets.append(database.locate(csi, self.options.neighbours)[0])
        if offsets:
            self._offset = np.mean(offsets, axis=0)

    def estimate(self) -> FloatArray:
        return self._placement.position(self._offset)


def _fingerprints(
    databases: list[Database], episodes: Sequence[Episode], axes: Axes, every: int
) -> list[tuple[Database, np.ndarray, FloatArray]]:
    """The codes and offsets of the steps in which each database's band was sounded, if there are any."""

    def encode(streams: Streams) -> Streams:
        csi, encoded = {name: one.numpy() for name, one in streams.items()}, {}
        for index, database in enumerate(databases):
            encoded[f"codes {index}"] = torch.from_numpy(database.encode(csi))
            encoded[f"sounded {index}"] = torch.from_numpy(sounded(streams, database.streams))
        return encoded

    frames, found = Frames.reduced(episodes, axes, encode, every), []
    for index, database in enumerate(databases):
        if (rows := frames.streams[f"sounded {index}"]).any():
            found.append(
                (database, frames.streams[f"codes {index}"][rows].numpy(), frames.truth[rows].numpy())
            )
    return found
