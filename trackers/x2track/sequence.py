"""The sequence-level encoder (section IV-A2)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear, scaled_dot_product_attention

from risenv.arrays import IntArray
from trackers.x2track.frames import FEATURES, Dense, weights_of

TIME_FEATURES = 32  # L_TM of Table I
BLOCKS = 8  # C
HEADS = 16  # A
QUIET = 0.1


class Periods:
    """How the rows of a batch divide into periods, which are packed end to end.

    Args:
        starts: Where each period starts and the last one ends, shape (periods + 1,).

    Attributes:
        real: Which places hold a sample once padded, shape (periods, 1, 1, longest); None if all do.
    """

    def __init__(self, starts: IntArray, device: torch.device) -> None:
        self.starts, self.lengths, self.real = starts, starts[1:] - starts[:-1], None
        self.count, self.longest = len(self.lengths), int(self.lengths.max())
        if self.count * self.longest > starts[-1]:
            places = np.arange(self.longest)
            real = places < self.lengths[:, None]
            self.real = torch.from_numpy(real[:, None, None]).to(device)
            self._rows = torch.from_numpy(((starts[:-1, None] + places) * real).ravel()).to(device)
            self._places = torch.from_numpy(np.flatnonzero(real)).to(device)

    def pad(self, x: Tensor) -> Tensor:
        """From a row for each sample to `longest` rows for each period."""
        return x if self.real is None else x.index_select(0, self._rows)

    def pack(self, x: Tensor) -> Tensor:
        """The reverse of `pad`."""
        return x if self.real is None else x.index_select(0, self._places)


def quieten(*weights: Tensor) -> None:
    """Start a branch near zero, so that its block at first passes on what the frame encoders learned."""
    for weight in weights:
        weight.data.mul_(QUIET)


class TimeEncoder(nn.Module):
    """ψ^TM of one band. Time is in milliseconds: in seconds, the 32 features would have rank 2."""

    rates: Tensor

    def __init__(self, duration: float) -> None:
        super().__init__()
        exponents = torch.arange(0, TIME_FEATURES, 2) / TIME_FEATURES
        self.register_buffer("rates", 1000 / (1000 * duration) ** exponents)
        self.dense = Dense(FEATURES + TIME_FEATURES, FEATURES)
        quieten(*self.dense.parameters())
        self.dense.weight.data.diagonal().add_(1.0)

    def forward(self, features: Tensor, time: Tensor) -> Tensor:
        """Tag features of shape (samples, FEATURES) with their times in seconds, shape (samples,)."""
        angles = time[:, None] * self.rates
        return self.dense(torch.cat([features, angles.sin(), angles.cos()], 1))


class SequenceEncoder(nn.Module):
    """χ of eq. (10): blocks in cascade, each with the same `forward`."""

    def __init__(self, blocks: Iterable[Any] = ()) -> None:
        super().__init__()
        self.blocks: Any = nn.ModuleList(blocks)

    def forward(self, x: Tensor, periods: Periods) -> Tensor:
        """Shape (samples, FEATURES) in and out: periods packed end to end, with no padding."""
        for block in self.blocks:
            x = block.forward(x, periods)
        return x


def attend(projections: Tensor, periods: Periods) -> Tensor:
    """Eq. (18) within each period, from queries, keys and values (samples, 3 · depth · HEADS)."""
    padded = periods.pad(projections).view(periods.count, periods.longest, 3, -1, HEADS)
    query, key, value = padded.permute(2, 0, 4, 1, 3).contiguous().unbind()
    mixed = scaled_dot_product_attention(query, key, value, periods.real)
    return periods.pack(mixed.permute(0, 2, 3, 1).reshape(-1, FEATURES))


class AttentionBlock(nn.Module):
    """An MHSA block and an FF block of one dense layer, each added to its input and then normalised."""

    def __init__(self) -> None:
        super().__init__()
        self.projections = nn.Linear(FEATURES, 3 * FEATURES)
        self.feed_forward = Dense(FEATURES, FEATURES)
        self.first_norm, self.second_norm = nn.LayerNorm(FEATURES), nn.LayerNorm(FEATURES)
        values = (each[2 * FEATURES :] for each in self.projections.parameters())
        quieten(*values, *self.feed_forward.parameters())
        self._weights = weights_of(self.projections, self.first_norm, self.feed_forward, self.second_norm)

    def forward(self, x: Tensor, periods: Periods) -> Tensor:
        projections, first_norm, feed_forward, second_norm = self._weights
        x = torch.layer_norm(x + attend(linear(x, *projections), periods), (FEATURES,), *first_norm)
        return torch.layer_norm(x + linear(x, *feed_forward).relu_(), (FEATURES,), *second_norm)


class Transformer(SequenceEncoder):
    def __init__(self) -> None:
        super().__init__(AttentionBlock() for _ in range(BLOCKS))
