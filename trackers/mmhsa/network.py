"""The networks of Stylianopoulos et al. (2023), section III."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from risenv.arrays import FloatArray
from risenv.errors import Unsupported
from trackers.filtering import Fixes, MotionFilter
from trackers.frames import Axes, Streams
from trackers.layout import Layout
from trackers.training import ExactLinear

MOST_PATCHES = 1024


def patches(csi: Tensor, side: int) -> Tensor:
    """Cut complex CSI (batch, N, L), as an N × 2L image, into (batch, patches, pixels).

    A patch is no larger than the image, which is padded with zeros to a whole number of patches.
    """
    image = torch.view_as_real(csi).flatten(2)
    rows, columns = (min(side, size) for size in image.shape[1:])
    if image.shape[1] % rows or image.shape[2] % columns:
        image = functional.pad(image, (0, -image.shape[2] % columns, 0, -image.shape[1] % rows))
    return image.unfold(1, rows, rows).unfold(2, columns, columns).reshape(len(csi), -1, rows * columns)


def positional_embedding(tokens: int, width: int, base: float) -> Tensor:
    angles = torch.arange(tokens)[:, None] / base ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class EncoderBlock(nn.Module):
    """ViT's block. On ten tokens, torch's own layer takes twice as long to train on a CPU."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project, self.join = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def forward(self, tokens: Tensor, wanted: int | None = None) -> Tensor:
        """From tokens (batch, count, width) to the first `wanted` of them, or all."""
        projected = self.project(self.attention_norm(tokens)).view(*tokens.shape[:2], 3, self.heads, -1)
        query, key, value = projected.permute(2, 0, 3, 1, 4).contiguous()
        if wanted:
            query, tokens = query[:, :, :wanted], tokens[:, :wanted]
        attention = (query @ key.mT * key.shape[-1] ** -0.5).softmax(-1)
        tokens = tokens + self.join((attention @ value).transpose(1, 2).flatten(2))
        return tokens + self.narrow(functional.gelu(self.widen(self.mlp_norm(tokens))))


class AttentionRegressor(nn.Module):
    """mMHSA: a vision transformer with a token for each coordinate. Each stream has its own embedding."""

    positions: Tensor
    gains: Tensor

    def __init__(self, layout: Layout, axes: Axes, patch: int, width: int, blocks: int, heads: int) -> None:
        super().__init__()
        self.names, self.patch, self.radius = list(layout.streams), patch, axes.radius
        sizes = [(math.prod(stream.shape[:3]), 2 * stream.shape[3]) for stream in layout.streams.values()]
        count = sum(math.ceil(rows / patch) * math.ceil(columns / patch) for rows, columns in sizes)
        if count > MOST_PATCHES:
            raise Unsupported(
                f"A frame has {count:,} patches, over {MOST_PATCHES:,}. Raise the option `patch`."
            )
        self.embeddings = nn.ModuleList(
            nn.Linear(min(patch, rows) * min(patch, columns), width) for rows, columns in sizes
        )
        self.tokens = nn.Parameter(0.02 * torch.randn(axes.count, width))
        base = 2 * sum(rows for rows, _ in sizes)  # the paper's 2N, in place of 10,000
        self.register_buffer(
            "positions", positional_embedding(axes.count + count, width, base), persistent=False
        )
        self.register_buffer("gains", torch.ones(len(sizes)))
        self.blocks = nn.ModuleList(EncoderBlock(width, heads) for _ in range(blocks))
        joined = axes.count * width
        self.head = nn.Sequential(
            nn.LayerNorm(width),
            nn.Flatten(),
            nn.Linear(joined, joined),
            nn.GELU(),
            ExactLinear(joined, axes.count),
        )

    def calibrate(self, sample: Streams) -> None:
        """Bring each stream, noise included, to unit power."""
        for gain, name in zip(self.gains, self.names, strict=True):
            power = 2 * torch.view_as_real(sample[name]).square().mean((1, 2, 3))
            gain.fill_(power[power > 0].mean().rsqrt().nan_to_num(1.0))

    def forward(self, streams: Streams) -> Tensor:
        """Offsets from the area's centre in metres, shape (batch, axes)."""
        tokens = [
            embed(patches(streams[name], self.patch)) * gain
            for name, embed, gain in zip(self.names, self.embeddings, self.gains, strict=True)
        ]
        sequence = torch.cat([self.tokens.expand(len(tokens[0]), -1, -1), *tokens], 1) + self.positions
        *early, last = self.blocks
        for block in early:
            sequence = block(sequence)
        return self.radius * self.head(last(sequence, len(self.tokens)))


class Autoregression(nn.Module):
    """p̂_t = c + z ∘ Σ_k σ(γ)^(t−k) (p̃_k − c) / Σ_k σ(γ)^(t−k), with c the area's centre.

    Args:
        literal: The paper's z ∘ Σ_k σ(γ)^(t−k) p̃_k, which pulls early estimates toward the origin.
    """

    def __init__(self, axes: Axes, literal: bool) -> None:
        super().__init__()
        self.centre, self.literal = axes.centre, literal
        self.gamma = nn.Parameter(torch.tensor(-3.0 if literal else -1.0))
        self.stretch = nn.Parameter(torch.zeros(axes.count))

    def coefficients(self) -> tuple[Tensor, Tensor]:
        """σ(γ), and z of shape (axes,)."""
        return self.gamma.sigmoid(), 1 + self.stretch / 50  # z needs far finer steps than γ

    def forward(self, offsets: Tensor) -> Tensor:
        """Whole runs of first-stage offsets, shape (runs, steps, axes)."""
        decay, z = self.coefficients()
        steps = torch.arange(offsets.shape[1])
        weights = (decay ** (steps[:, None] - steps).abs()).tril()
        with torch.autocast("cpu", enabled=False):
            total = weights @ offsets
        return self.read(total, weights.sum(1, keepdim=True), z, torch.from_numpy(self.centre).float())

    def read(self, total: Any, weight: Any, z: Any, centre: Any) -> Any:
        """The estimate from the weighted sum of offsets and the sum of the weights, as tensors or arrays."""
        return z * (total + weight * centre) - centre if self.literal else z * total / weight


class Stages(nn.Module):
    """The first stage with both second stages, which cost little to train, so that one file serves all.

    Attributes:
        error_root: The Cholesky root of the precision of the first stage's errors.
    """

    error_root: Tensor

    def __init__(
        self, layout: Layout, *, patch: int, width: int, blocks: int, heads: int, literal: bool
    ) -> None:
        super().__init__()
        self.axes = axes = Axes(layout)
        self.regressor = AttentionRegressor(layout, axes, patch, width, blocks, heads)
        self.autoregression = Autoregression(axes, literal)
        self.kalman = MotionFilter(axes.count, axes.radius, order=2, manoeuvres=1)
        self.register_buffer("error_root", torch.eye(axes.count))

    def as_fixes(self, offsets: FloatArray) -> Fixes:
        """First-stage estimates (steps, axes) as what the Kalman filter measures."""
        roots = self.error_root.numpy()[None, None].repeat(len(offsets), 0)
        return Fixes(np.zeros((len(offsets), 1)), offsets[:, None], roots)
