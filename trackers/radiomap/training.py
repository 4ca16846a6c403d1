"""Calibrating the beams, training the locator on shuffled frames, then the filter on its fixes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from risenv.arrays import IntArray
from risenv.episodes.episode import Episode
from risenv.errors import RisenvError
from risenv.evaluation.protocols import TrainingData
from trackers.filtering import Fixes
from trackers.frames import Frames, Runs, Streams, head, sample, sounded, survey
from trackers.radiomap.network import Mixture, Stages
from trackers.radiomap.patterns import Measurements, Probed
from trackers.training import Schedule, Trainer, shuffled
from trackers.training.precision import seeded

MOST_BYTES = 2**32

_SAMPLE_BYTES = 2**26
_VALIDATION_STEPS = 10_000


def _check_size(stages: Stages, episodes: Sequence[Episode]) -> None:
    modes = sum(bank.compression.count for _, bank in stages.locator.by_stream())
    if (size := 8 * modes * len(episodes) * survey(episodes)[0]) > MOST_BYTES:
        raise RisenvError(
            f"The compressed frames would take {size / 2**30:.1f} GiB, over the limit of {MOST_BYTES >> 30}. "
            "Use fewer episodes, or lower the option `modes`."
        )


def calibrate(stages: Stages, data: TrainingData, seed: int) -> None:
    """Find each stream's modes in a few steps from each of many episodes."""
    _check_size(stages, data.train)
    frames = sample(data.train, stages.axes, _SAMPLE_BYTES)
    for name, bank in stages.locator.by_stream():
        stream, rows = data.site.streams[name], sounded(frames.streams, [name])
        noise = np.broadcast_to(np.maximum(stream.noise_variance, 1e-30), stream.shape[:3]).astype(np.float32)
        if rows.any():
            with seeded(seed):
                bank.calibrate(
                    torch.from_numpy(frames.streams[name].numpy()[rows]), torch.from_numpy(noise.ravel())
                )


def measure_channels(stages: Stages, data: TrainingData, seed: int) -> tuple[Measurements, TrainingData]:
    """For learning patterns: the measurement, and the data as it is heard through that.

    The validation episodes were heard through the codebook, so some of the channels take their place.
    """
    assert data.channels is not None
    with seeded(seed):
        channels = sample(data.channels, stages.axes, _SAMPLE_BYTES).streams
        measurements = Measurements(data.site, stages.by_stream, channels)
    probed = Probed(measurements, data.channels)
    kept = len(probed) - min(len(probed) // 10, len(head(data.channels, _VALIDATION_STEPS)))
    return measurements, replace(data, train=probed[:kept], validation=probed[kept:])


def train_locator(
    stages: Stages,
    data: TrainingData,
    trainer: Trainer,
    schedule: Schedule,
    batch_size: int,
    measurements: Measurements | None = None,
) -> None:
    """With `measurements`, the patterns train too, and each batch is heard anew with fresh noise."""
    locator = stages.locator

    def frames_of(episodes: Sequence[Episode]) -> Frames:
        if not isinstance(episodes, Probed):
            return Frames.reduced(episodes, stages.axes, locator.compress)
        compress = episodes.measurements.compress
        one = Frames.reduced(head(episodes.channels, 1000), stages.axes, compress)
        size = sum(modes[0].nbytes for modes in one.streams.values()) * len(episodes) * survey(episodes)[0]
        return Frames.reduced(episodes.channels, stages.axes, compress, math.ceil(size / MOST_BYTES))

    frames = frames_of(data.train).to(trainer.device)
    held_out = None
    if len(data.validation):
        held_out = frames_of(head(data.validation, _VALIDATION_STEPS)).to(trainer.device)

    def locate(modes: Streams) -> Mixture:
        return locator(locator.compress(measurements(modes)) if measurements else modes)

    def loss(rows: IntArray) -> Tensor:
        chosen = frames.take(torch.from_numpy(rows))
        return locate(chosen.streams).surprise(chosen.truth)

    def validate() -> float:
        assert held_out is not None
        return (locate(held_out.streams).centre() - held_out.truth).norm(dim=1).mean().item()

    model = nn.ModuleDict({"locator": locator, "measurements": measurements}) if measurements else locator
    trainer.run(
        "locator",
        model,
        schedule,
        batches=lambda epoch, rng: shuffled(len(frames), batch_size, rng),
        loss=loss,
        validate=validate if held_out else None,
    )
    model.cpu()


def train_motion(stages: Stages, data: TrainingData, updates: int) -> None:
    """On validation tracks where there are any: the locator is too sure of frames that it has seen."""
    episodes = head(data.validation if len(data.validation) else data.train, _VALIDATION_STEPS)
    runs = Runs.of(episodes, stages.axes, stages.locator.locate)
    fixes = Fixes(**{name: part.numpy() for name, part in runs.outputs.items()})
    stages.motion.fit(runs.elapsed, fixes, runs.truth, updates)
    stages.motion.note_noise(data.site)
