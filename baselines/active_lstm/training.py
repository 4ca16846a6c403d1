"""Training either network end to end, through the measurement of the training episodes' channels."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from baselines.active_lstm.channels import Channels, MovingChannels, StillChannels
from baselines.active_lstm.follower import Follower
from baselines.active_lstm.locator import Locator
from baselines.active_lstm.options import ActiveLSTMOptions
from risenv.episodes.episode import Episode
from risenv.site import Site
from trackers.frames import Axes
from trackers.training import Schedule, Trainer
from trackers.training.precision import seeded

_EPOCH_UPDATES = 250
_HELD_OUT = 0.04  # of the episodes: only the training split comes with its channels
_SHORT_RUN, _WHOLE_EVERY = 6, 8  # frames, and updates
Some = TypeVar("Some", bound=Channels)


def train_locator(
    network: Locator,
    site: Site,
    episodes: Sequence[Episode],
    axes: Axes,
    trainer: Trainer,
    options: ActiveLSTMOptions,
) -> None:
    channels, held_out = _split(StillChannels.read(episodes, site.pilots[network.setup.band], axes))
    with seeded(trainer.seed):
        network.calibrate(site, channels)
    channels, held_out = channels.to(trainer.device), held_out.to(trainer.device)

    def loss(update: int) -> Tensor:
        chosen = torch.randint(len(channels), (options.batch_size or 256,), device=trainer.device)
        return network.loss(channels[chosen], update / options.updates)

    _run(network, trainer, options, loss, lambda: network.error(held_out))


def train_follower(
    network: Follower,
    site: Site,
    episodes: Sequence[Episode],
    axes: Axes,
    trainer: Trainer,
    options: ActiveLSTMOptions,
) -> None:
    with seeded(trainer.seed):
        network.calibrate(site)
        read = MovingChannels.read(episodes, site.pilots[network.setup.band], axes)
    channels, held_out = _split(read.to(trainer.device))
    size, frames = options.batch_size or 64, channels.truth.shape[1]

    def loss(update: int) -> Tensor:
        # Most of the error is made while the UE is being found, so most runs are short.
        count, steps = (size, min(_SHORT_RUN, frames)) if update % _WHOLE_EVERY else (-(-size // 2), frames)
        return network.loss(channels, torch.randint(len(channels), (count,), device=trainer.device), steps)

    _run(network, trainer, options, loss, lambda: network.error(held_out))


def _split(channels: Some) -> tuple[Some, Some]:
    count = math.ceil(_HELD_OUT * len(channels))
    return channels[count:], channels[:count]


def _run(
    network: Locator | Follower,
    trainer: Trainer,
    options: ActiveLSTMOptions,
    loss: Callable[[int], Tensor],
    error: Callable[[], Tensor],
) -> None:
    epochs = np.array_split(np.arange(options.updates), math.ceil(options.updates / _EPOCH_UPDATES))

    def validate() -> float:
        with seeded(0, trainer.device):
            return error().item()

    # The last epoch is kept: a few lost episodes decide which one validates best.
    schedule = Schedule(
        len(epochs), options.learning_rate, keep_best=False, exact_share=1.0, gradient_norm=1e-3
    )
    with _no_denormals():
        trainer.run(
            "sensing",
            network,
            schedule,
            batches=lambda epoch, rng: epochs[epoch].tolist(),
            loss=loss,
            validate=validate,
        )


@contextmanager
def _no_denormals() -> Iterator[None]:
    """A sharp belief is full of them, and a CPU multiplies them slowly."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
