"""X²Track with a temporal convolutional network in place of the transformer (Fig. 6 of its paper)."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trackers.x2track import X2Track
from trackers.x2track.frames import FEATURES, Dense, weights_of
from trackers.x2track.sequence import Periods, SequenceEncoder, quieten

DILATIONS = (1, 2, 4, 8, 1, 2, 4, 8)
KERNEL = 3


class DilatedBlock(nn.Module):
    """Two convolutions and a residual connection. They look both ways, as the transformer does."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.first, self.second = Dense(KERNEL * FEATURES, FEATURES), Dense(KERNEL * FEATURES, FEATURES)
        self.norm = nn.LayerNorm(FEATURES)
        quieten(*self.second.parameters())
        self._weights = weights_of(self.first, self.second, self.norm)

    def forward(self, x: Tensor, periods: Periods) -> Tensor:
        *layers, norm = self._weights
        y, (taps, inside) = x, _taps(tuple(periods.starts.tolist()), self.dilation, x.device)
        for layer in layers:
            y = functional.linear((y.index_select(0, taps) * inside).view(len(x), -1), *layer).relu_()
        return torch.layer_norm(x + y, (FEATURES,), *norm)


class DilatedConvolutions(SequenceEncoder):
    def __init__(self) -> None:
        super().__init__(map(DilatedBlock, DILATIONS))


@lru_cache(maxsize=512)
@torch.inference_mode(False)  # or training could not use what tracking had cached
def _taps(starts: tuple[int, ...], dilation: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The rows under each sample's kernel, and a column that is 1 where they are in its period."""
    first, end = (np.repeat(bounds, np.diff(starts))[:, None] for bounds in (starts[:-1], starts[1:]))
    rows = np.arange(starts[-1])[:, None] + dilation * (np.arange(KERNEL) - KERNEL // 2)
    inside = (first <= rows) & (rows < end)
    return torch.tensor((rows * inside).ravel(), device=device), torch.tensor(
        inside.reshape(-1, 1), dtype=torch.float32, device=device
    )


class TCN(X2Track):
    name = "tcn"
    sequence_encoder = DilatedConvolutions
