"""X²Track with eight pairs of forward and backward GRUs in place of the transformer (Fig. 6 of its paper)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from trackers.x2track import X2Track
from trackers.x2track.frames import FEATURES, weights_of
from trackers.x2track.sequence import BLOCKS, Periods, SequenceEncoder, quieten


class GRUPair(nn.Module):
    """Shape (samples, FEATURES) in and out: the forward state, then the backward one."""

    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(FEATURES, FEATURES // 2, bidirectional=True)
        quieten(*(parameter.chunk(3)[-1] for parameter in self.gru.parameters()))  # the new state's rows
        self._weights, self._start = weights_of(self.gru)[0], torch.zeros(2, 1, FEATURES // 2)

    def forward(self, x: Tensor, periods: Periods) -> Tensor:
        if periods.count == 1 and x.is_cpu and not self.training:  # a step of tracking
            return torch.gru(x.unsqueeze(1), self._start, self._weights, True, 1, 0.0, False, True, False)[
                0
            ].squeeze(1)
        lengths = periods.lengths
        place = np.arange(len(x)) - np.repeat(periods.starts[:-1], lengths)
        # torch wants every period's first sample, longest period first, then every second sample, and so on.
        order = torch.from_numpy(np.lexsort((-np.repeat(lengths, lengths), place))).to(x.device)
        packed = PackedSequence(x.index_select(0, order), torch.from_numpy(np.bincount(place)))
        return self.gru(packed)[0].data.index_select(0, order.argsort())


class RecurrentBlock(nn.Module):
    """A pair of GRUs with the transformer's residual connection and normalisation. The paper names none."""

    def __init__(self) -> None:
        super().__init__()
        self.pair, self.norm = GRUPair(), nn.LayerNorm(FEATURES)

    def forward(self, x: Tensor, periods: Periods) -> Tensor:
        return self.norm(x + self.pair(x, periods))


class Recurrence(SequenceEncoder):
    def __init__(self) -> None:
        super().__init__(RecurrentBlock() for _ in range(BLOCKS))


class BiRNN(X2Track):
    name = "birnn"
    sequence_encoder = Recurrence
