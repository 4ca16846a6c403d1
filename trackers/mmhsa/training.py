"""The paper's two stages of training: on shuffled frames, then on the first stage's tracks."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from risenv.episodes.episode import Episode
from risenv.evaluation.protocols import TrainingData
from trackers.frames import Frames, Runs, Step, Streams, head, labelled_steps, parts, sample, survey
from trackers.mmhsa.network import Autoregression, Stages
from trackers.training import Schedule, Trainer

_PART_BYTES = 2**29
_SAMPLE_BYTES = 2**23
_VALIDATION_STEPS = 5_000
_RUN_STEPS = 10_000
_LONGEST_RUN = 64

Batch = tuple[int, int, int, int]
"""A part, the seed that shuffles it, and which of how many slices of it."""


def train_regressor(
    stages: Stages, data: TrainingData, trainer: Trainer, schedule: Schedule, batch_size: int
) -> None:
    """Frames are too large to hold, so they are shuffled within parts that are made again each epoch."""
    axes, regressor = stages.axes, stages.regressor
    regressor.calibrate(sample(data.train[:32], axes, _SAMPLE_BYTES).streams)
    slices, steps = parts(data.train, _PART_BYTES), survey(data.train)[0]
    held_out = head(data.validation, _VALIDATION_STEPS) if len(data.validation) else ()

    @lru_cache(maxsize=1)
    def steps_of(part: int) -> list[Step]:
        return labelled_steps(slices[part])

    def batches(epoch: int, rng: np.random.Generator) -> list[Batch]:
        work = []
        for part in rng.permutation(len(slices)).tolist():
            count, seed = math.ceil(len(slices[part]) * steps / batch_size), int(rng.integers(2**63))
            work += [(part, seed, index, count) for index in range(count)]
        return work

    def loss(batch: Batch) -> Tensor:
        part, seed, index, count = batch
        pool = steps_of(part)
        rows = np.random.default_rng(seed).permutation(len(pool))[index::count]
        if not len(rows):  # a recording's part may hold little truth or none
            return 0 * regressor.tokens.sum()
        frames = Frames.of([pool[row] for row in rows], axes).to(trainer.device)
        # A millimetre's move turns the carrier's phase, so a common phase would only be memorised.
        radios = {name: (stream.band, stream.receiver) for name, stream in data.site.streams.items()}
        turns = {
            radio: torch.exp(2j * math.pi * torch.rand(len(rows), 1, 1))
            for radio in dict.fromkeys(radios.values())
        }
        for name, csi in frames.streams.items():
            csi *= turns[radios[name]].to(trainer.device)
        return (regressor(frames.streams) - frames.truth).norm(dim=1).mean()

    def locate(streams: Streams) -> Streams:
        return {"offset": regressor({name: csi.to(trainer.device) for name, csi in streams.items()}).cpu()}

    def validate() -> float:
        frames = Frames.reduced(held_out, axes, locate)
        return (frames.streams["offset"] - frames.truth).norm(dim=1).mean().item()

    trainer.run(
        "mMHSA", regressor, schedule, batches=batches, loss=loss, validate=validate if held_out else None
    )
    regressor.cpu()


def train_second_stages(stages: Stages, data: TrainingData, trainer: Trainer, updates: int) -> None:
    """On the training tracks, as in the paper."""
    runs = _runs(stages, data.train)
    _train_autoregression(stages.autoregression, runs, trainer, 10 * updates)
    offsets = runs.outputs["offset"].numpy()
    errors = offsets - runs.truth
    covariance = errors.T @ errors / len(errors) + 1e-8 * np.eye(stages.axes.count)
    stages.error_root.copy_(torch.from_numpy(np.linalg.cholesky(np.linalg.inv(covariance))))
    stages.kalman.fit(runs.elapsed, stages.as_fixes(offsets), runs.truth, updates)
    stages.kalman.note_noise(data.site)
    if len(data.validation):
        calibrate_covariance(stages, data.validation)


def calibrate_covariance(stages: Stages, episodes: Sequence[Episode]) -> None:
    """On tracks that the first stage has not seen, where it errs more."""
    runs = _runs(stages, episodes)
    stages.kalman.calibrate(runs.elapsed, stages.as_fixes(runs.outputs["offset"].numpy()), runs.truth)


def _runs(stages: Stages, episodes: Sequence[Episode]) -> Runs:
    return Runs.of(head(episodes, _RUN_STEPS), stages.axes, lambda csi: {"offset": stages.regressor(csi)})


def _train_autoregression(model: Autoregression, runs: Runs, trainer: Trainer, updates: int) -> None:
    starts = np.flatnonzero(np.isnan(runs.elapsed))[1:].tolist()

    def padded(values: Tensor) -> Tensor:
        return pad_sequence(
            [run for whole in values.tensor_split(starts) for run in whole.split(_LONGEST_RUN)], True
        )

    offsets, truth = padded(runs.outputs["offset"]), padded(torch.from_numpy(runs.truth).float())
    known = padded(torch.ones(len(runs.truth), dtype=torch.bool))
    replace(trainer, device=torch.device("cpu")).run(  # the copy shares the history
        "AR",
        model,
        Schedule(1, learning_rate=0.2, weight_decay=0.0, optimiser="adam"),
        batches=lambda epoch, rng: range(updates),
        loss=lambda update: (model(offsets) - truth)[known].norm(dim=-1).mean(),
        validate=None,
    )
