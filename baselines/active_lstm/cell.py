"""The recurrent core that both networks share."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


class Memory(NamedTuple):
    """The cell's state, its output, and what the layer after it makes of that; each (episodes, width)."""

    cell: Tensor
    hidden: Tensor
    summary: Tensor


class Cell(nn.Module):
    """An LSTM (long short-term memory) cell with no tanh on its output, and one residual layer after it.

    Each gate has a square matrix of its own, so that SOAP rotates both sides of it.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gates = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(4))
        self.after = nn.Linear(width, width)

    def start(self, episodes: int) -> Memory:
        zeros = self.after.bias.new_zeros(episodes, self.after.in_features)
        return Memory(zeros, zeros, zeros)

    def forward(self, features: Tensor, memory: Memory) -> Memory:
        both = torch.cat([functional.silu(features), memory.hidden], 1)
        write, forget, candidate, read = (gate(both) for gate in self.gates)
        # 4σ(x) − 2 is 2 tanh(x / 2), at a third of the cost.
        cell = torch.addcmul(
            (forget + 1).sigmoid() * memory.cell, write.sigmoid(), 4 * candidate.sigmoid() - 2
        )
        hidden = read.sigmoid() * cell
        return Memory(cell, hidden, hidden + functional.silu(self.after(hidden)))
