"""From episodes to encoded samples, a part at a time so that memory stays bounded."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from risenv.arrays import FloatArray
from risenv.episodes.episode import Episode
from risenv.errors import RisenvError
from trackers.training import Cache
from trackers.x2track.network import TrackingNetwork
from trackers.x2track.samples import Samples, concatenate

MEMORY = 5 * 2**30
PART_PERIODS = 10_000
PART_SAMPLES = 125_000
PART_BYTES = 2**30
PROBED_PERIODS = 32
CHUNK_BYTES = 2**24  # of raw CSI, so that it is encoded while the CPU's cache still holds it
CALIBRATION_BYTES = 2**27


class Parts:
    """A data set cut into parts of at most 10,000 periods, 125,000 samples or 1 GB. An epoch reads one part.

    The paper's 10,000 periods are one part, so there an epoch is a pass over the data.

    Args:
        memory: For keeping parts, in bytes. The others are made again when they are read.
        shift: What takes the episodes' positions into the network's coordinates, in metres.
        frozen_on: If the frame encoders are frozen, their device. The parts then hold their output.

    Attributes:
        count: Of parts.
        samples: In all, as estimated from a few periods.
    """

    def __init__(
        self,
        network: TrackingNetwork,
        episodes: Sequence[Episode],
        memory: int = MEMORY,
        shift: FloatArray | float = 0.0,
        frozen_on: torch.device | None = None,
    ) -> None:
        self._network, self._episodes, self._shift, self._frozen_on = network, episodes, shift, frozen_on
        probed = range(0, len(episodes), -(-len(episodes) // PROBED_PERIODS))
        probe, scale = encode(network, (episodes[index] for index in probed)), len(episodes) / len(probed)
        self.samples = scale * len(probe.band)
        needed = len(episodes) / PART_PERIODS, self.samples / PART_SAMPLES, scale * probe.nbytes / PART_BYTES
        self.count = min(len(episodes), math.ceil(max(needed)))
        self._cache = Cache(self._encode, memory)

    def __getitem__(self, epoch: int) -> Samples:
        return self._cache[epoch % self.count]

    def _encode(self, part: int) -> Samples:
        # Interleaved, since neighbouring periods of a recording may all be in one corner of the area.
        indices = range(part, len(self._episodes), self.count)
        samples = encode(self._network, (self._episodes[index] for index in indices), self._shift)
        return _with_frame_features(self._network, samples, self._frozen_on) if self._frozen_on else samples


def calibrate(network: TrackingNetwork, episodes: Sequence[Episode]) -> None:
    """Set each complex encoder's amplitude limits from the first episodes."""
    chunk = next(_chunks(episodes, CALIBRATION_BYTES))
    for band, frames in enumerate(network.bands):
        for name, encoder in zip(frames.streams, frames.encoders, strict=True):
            encoder.calibrate(_scheduled(chunk, band, name)[1:])


def encode(network: TrackingNetwork, episodes: Iterable[Episode], shift: FloatArray | float = 0.0) -> Samples:
    """The output of the complex encoders. `scheduled` must be in the order of the network's bands."""
    centre = network.regressor.centre - shift
    return concatenate([_encode_chunk(network, chunk, centre) for chunk in _chunks(episodes, CHUNK_BYTES)])


@torch.no_grad()
def _with_frame_features(network: TrackingNetwork, samples: Samples, device: torch.device) -> Samples:
    """The same samples with the frame encoders already applied, for as long as those are frozen."""
    inputs = []
    for frames, streams in zip(network.bands, samples.inputs, strict=True):
        blocks = zip(*(stream.split(128) for stream in streams), strict=True)
        inputs.append([torch.cat([frames([x.to(device) for x in block]) for block in blocks]).cpu()])
    return replace(samples, inputs=inputs)


def _chunks(episodes: Iterable[Episode], limit: int) -> Iterator[list[Episode]]:
    chunk, size = [], 0
    for episode in episodes:
        chunk.append(episode)
        size += sum(csi.nbytes for csi in episode.streams.values())
        if size >= limit:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _scheduled(episodes: list[Episode], band: int, stream: str) -> FloatArray:
    """A silent frame, which batches are padded with, then every frame in which the band transmits."""
    silent = np.zeros(episodes[0].streams[stream].shape[1:], np.float32)
    sent = [each.streams[stream][step] for each in episodes for step in each.scheduled[:, band].nonzero()[0]]
    return np.array([silent, *sent])


def _encode_chunk(network: TrackingNetwork, episodes: list[Episode], centre: FloatArray) -> Samples:
    inputs = [
        frames.encode({name: _scheduled(episodes, band, name) for name in frames.streams})
        for band, frames in enumerate(network.bands)
    ]
    scheduled = np.concatenate([episode.scheduled for episode in episodes]) != 0
    step, band = scheduled.nonzero()
    positions = [
        np.full((len(each), 3), np.nan) if each.position is None else each.position for each in episodes
    ]
    counts = [int(np.count_nonzero(episode.scheduled)) for episode in episodes]
    if not all(counts):
        raise RisenvError(f"The episode {episodes[counts.index(0)].id} has no transmission to learn from.")
    return Samples(
        inputs,
        band,
        scheduled.cumsum(0)[step, band],
        np.concatenate([episode.time for episode in episodes])[step].astype(np.float32),
        (np.concatenate(positions)[step] - centre).astype(np.float32),
        np.cumsum([0, *counts]),
    )
