"""The frame-level encoders (section IV-A1): from one band's CSI in one frame to a feature vector."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from risenv.arrays import FloatArray
from trackers.layout import StreamLayout
from trackers.x2track.delay import delay_features, delay_shape

FEATURES = 128  # L of Table I
HIDDEN = 256
BLOCKS = 4
LARGEST = 6e4  # fits in float16
Domain = Literal["delay", "frequency"]


def weights_of(*layers: nn.Module) -> list[tuple[Any, ...]]:
    """Each layer's parameters, for a block that applies them itself.

    Tracking reads a few samples at a time, and would spend a third of a step on calling small modules.
    """
    return [tuple(layer.parameters()) for layer in layers]


class ComplexEncoder(nn.Module):
    """Turns a stream's CSI into real numbers. It has no parameters, so its output can be cached.

    In the frequency domain it is the paper's (|x|, cos ∠x, sin ∠x). Antennas and elements are folded into
    the channels, so that the CNN slides along one axis only.

    Attributes:
        shape: The (length, channels) of one encoded sample.
        limits: The least and greatest amplitude in the data, which become −1 and 1.
    """

    limits: Tensor

    def __init__(self, stream: StreamLayout, domain: Domain) -> None:
        super().__init__()
        self.stream, self.domain = stream, domain
        self.amplitudes = 1 if domain == "delay" else int(np.prod(stream.shape[:3]))
        self.shape = delay_shape(stream) if domain == "delay" else (stream.shape[3], 3 * self.amplitudes)
        self.register_buffer("limits", torch.tensor([-1.0, 1.0]))

    def calibrate(self, csi: FloatArray) -> None:
        """Min-max normalisation is over the data: per sample, it would erase the range in the amplitude."""
        amplitudes = self._unscaled(csi)[:, : self.amplitudes]
        if amplitudes.size and amplitudes.max() > amplitudes.min():
            self.limits.copy_(torch.tensor([amplitudes.min(), amplitudes.max()]))

    def forward(self, csi: FloatArray) -> Tensor:
        """Shape (samples, length, channels), float16, from CSI of shape (samples, *stream.shape)."""
        return torch.from_numpy(self.scaled(csi)).half().mT.contiguous()

    def scaled(self, csi: FloatArray) -> FloatArray:
        """The same in float32, shape (samples, channels, length)."""
        low, high = self.limits.tolist()
        encoded = self._unscaled(csi)
        amplitudes = encoded[:, : self.amplitudes]
        amplitudes -= (low + high) / 2
        amplitudes *= 2 / (high - low)
        return encoded.clip(-LARGEST, LARGEST, out=encoded)

    def _unscaled(self, csi: FloatArray) -> FloatArray:
        if self.domain == "delay":
            return delay_features(self.stream, csi)
        re, im = np.moveaxis(csi.reshape(len(csi), self.amplitudes, self.shape[0], 2), -1, 0)
        amplitude = np.sqrt(re * re + im * im + np.float32(1e-30))
        return np.concatenate([amplitude, re / amplitude, im / amplitude], axis=1, dtype=np.float32)


class CNN(nn.Module):
    """Blocks of convolution, ReLU, normalisation and average pooling.

    The first block strides instead of pooling, which would blur where in a bin a path arrives.
    """

    def __init__(self, length: int, channels: int, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Conv2d(width if block else channels, width, (1, 3 if block else 5)) for block in range(BLOCKS)
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.outputs = width * -(-length // 2**BLOCKS)
        self._weights = weights_of(*self.layers)

    def forward(self, encoded: Tensor) -> Tensor:
        """Shape (samples, outputs) from (samples, length, channels), which is channels-last throughout."""
        x = encoded.unsqueeze(1).permute(0, 3, 1, 2)
        for block, (weight, bias) in enumerate(self._weights):
            x = torch.conv2d(x, weight, bias, (1, 1 if block else 2), (0, 1 if block else 2))
            x = x.relu_().permute(0, 2, 3, 1)
            x = torch.layer_norm(x, x.shape[1:]).permute(0, 3, 1, 2)
            if block:
                x = functional.avg_pool2d(x, (1, 2), ceil_mode=True)
        return x.permute(0, 2, 3, 1).flatten(1)


class Dense(nn.Linear):
    """The paper's dense encoder block: a linear layer and a ReLU."""

    def forward(self, input: Tensor) -> Tensor:
        return functional.linear(input, self.weight, self.bias).relu_()


class FrameEncoder(nn.Module):
    """ψ^CSI ∘ (ψ^DT ⊕ ψ^RIS) of one band, with a CNN for each of its streams, however many."""

    def __init__(self, streams: Mapping[str, StreamLayout], domain: Domain, width: int) -> None:
        super().__init__()
        self.streams = list(streams)
        self.encoders = [ComplexEncoder(stream, domain) for stream in streams.values()]
        self.by_stream = [
            CNN(*each.shape, width // 2 if each.stream.kind == "direct" else width) for each in self.encoders
        ]
        self.complex, self.cnns = nn.ModuleList(self.encoders), nn.ModuleList(self.by_stream)
        self.first = Dense(sum(cnn.outputs for cnn in self.by_stream), HIDDEN)
        self.second = Dense(HIDDEN, FEATURES)

    def encode(self, csi: Mapping[str, FloatArray]) -> list[Tensor]:
        """The input of `forward`, from this band's CSI by stream."""
        return [encoder(csi[name]) for name, encoder in zip(self.streams, self.encoders, strict=True)]

    def forward(self, encoded: list[Tensor]) -> Tensor:
        """Shape (samples, FEATURES)."""
        device = encoded[0].device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
        joined = torch.cat([cnn(x.to(dtype)) for cnn, x in zip(self.by_stream, encoded, strict=True)], 1)
        return self.second(self.first(joined))
