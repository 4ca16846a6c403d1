"""The tracking function f = ξ ∘ χ ∘ ψ of eq. (12)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trackers.layout import Layout
from trackers.training import ExactLinear
from trackers.x2track.frames import FEATURES, Dense, Domain, FrameEncoder
from trackers.x2track.samples import Batch
from trackers.x2track.sequence import Periods, SequenceEncoder, TimeEncoder

ROWS = 32  # torch compiles kernels for each new shape, so batches are padded to a multiple of this


class Head(nn.Module):
    """The MLP of ξ and ζ. Its last layer is linear: the paper's ReLU could not give y < 0."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.hidden, self.last = Dense(FEATURES, FEATURES // 2), ExactLinear(FEATURES // 2, outputs)

    def forward(self, features: Tensor) -> Tensor:
        return self.last(self.hidden(features))


class Regressor(Head):
    """ξ: offsets from `centre` in metres, shape (samples, 3). It learns them in units of the area's spread.

    Attributes:
        centre: Shape (3,). Stored as a buffer would be, but float64 and never on the device: float32 rounds
            a UTM northing to half a metre, and some devices have nothing wider.
    """

    spread: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__(3)
        self.centre = layout.area.centre
        self.register_buffer("spread", torch.tensor(layout.area.size).float() / 12**0.5)

    def forward(self, features: Tensor) -> Tensor:
        return self.spread * super().forward(features)

    def _save_to_state_dict(self, destination: dict[str, Tensor], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination[f"{prefix}centre"] = torch.tensor(self.centre)

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        self.centre = np.array(state.pop(f"{prefix}centre", torch.tensor(self.centre)).tolist())
        super()._load_from_state_dict(state, prefix, *rest)


class TrackingNetwork(nn.Module):
    """Frame and time encoders for each band, one sequence encoder, and the regressor."""

    def __init__(self, layout: Layout, domain: Domain, width: int, sequence: SequenceEncoder) -> None:
        super().__init__()
        self.bands = [
            FrameEncoder(
                {name: each for name, each in layout.streams.items() if each.band == band}, domain, width
            )
            for band in layout.bands
        ]
        self.frames = nn.ModuleList(self.bands)
        self.clocks = [TimeEncoder(layout.duration) for _ in layout.bands]
        self.times = nn.ModuleList(self.clocks)
        self.sequence = sequence
        self.regressor = Regressor(layout)

    def tokens(self, band: int, inputs: list[Tensor], time: Tensor) -> Tensor:
        """x_n[τ], shape (samples, FEATURES), from a band's encoded CSI or its cached frame features."""
        is_cached = inputs[0].ndim == 2
        return self.times[band](inputs[0].float() if is_cached else self.frames[band](inputs), time).float()

    def features(self, batch: Batch) -> Tensor:
        """h: the positional feature vector of every sample, shape (samples, FEATURES)."""
        by_band = [
            self.tokens(band, inputs, time)
            for band, (inputs, time) in enumerate(zip(batch.inputs, batch.times, strict=True))
        ]
        count, spare = len(batch.order), -len(batch.order) % ROWS
        tokens = functional.pad(torch.cat(by_band).index_select(0, batch.order), (0, 0, 0, spare))
        # The spare rows make periods of their own, none longer than the longest real one.
        ends = np.arange(count + spare, count, -np.diff(batch.starts).max())[::-1]
        periods = Periods(np.append(batch.starts, ends), tokens.device)
        return self.sequence(tokens, periods)[:count]

    def forward(self, batch: Batch) -> Tensor:
        """Every sample's offset from the regressor's centre in metres, shape (samples, 3)."""
        return self.regressor(self.features(batch))


def axial_error(estimate: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
    """Eq. (9) in metres. Shapes are (samples, 3), (samples, 3) and (samples,)."""
    return ((estimate - truth).abs().mean(1) * weight).sum() / weight.sum().clamp(min=1e-9)
