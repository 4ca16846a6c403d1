"""From a stream's CSI to the power in each of a bank of learned beams.

The phase of each path turns within a wavelength's move, but its angle and strength change slowly. Powers of
beams keep the second and shed most of the first, which a network would otherwise have to learn to ignore.
"""

import math

import torch
from torch import Tensor, nn

from trackers.frames import array_shape
from trackers.layout import StreamLayout

_MOST_DELAY_MODES = 32
_WHITENING = 0.25  # 0.5 would level every mode, and bury the strong ones under those that hold only noise


def power_of(values: Tensor) -> Tensor:
    return values.real.square() + values.imag.square()


def leading_modes(rows: Tensor, count: int) -> Tensor:
    """Orthonormal columns (size, count) that hold the most energy of complex `rows` (samples, size)."""
    if len(rows) < count:
        rows = nn.functional.pad(rows, (0, 0, 0, count - len(rows)))
    if rows.shape[1] <= 1024:
        return (
            torch.linalg.eigh((rows.mH @ rows).to(torch.complex128))
            .eigenvectors.flip(1)[:, :count]
            .to(torch.complex64)
        )
    return torch.svd_lowrank(rows, count)[2]


class Compression(nn.Module):
    """The strongest products of a mode of the array and a mode of the subcarriers, found in the data.

    The default DMA's 4,096 numbers a frame hold fewer than a hundred that are not noise.
    """

    chosen: Tensor
    gain: Tensor

    def __init__(self, stream: StreamLayout, modes: int) -> None:
        super().__init__()
        size, subcarriers = math.prod(stream.shape[:3]), stream.shape[3]
        spatial, spectral = min(size, modes), min(subcarriers, modes, _MOST_DELAY_MODES)
        self.count = min(modes, spatial * spectral)
        # Parameters, so that they are stored as float16; the last axis is (re, im).
        self.spatial = nn.Parameter(torch.zeros(size, spatial, 2), requires_grad=False)
        self.spectral = nn.Parameter(torch.zeros(subcarriers, spectral, 2), requires_grad=False)
        self.register_buffer("chosen", torch.zeros(2, self.count, dtype=torch.long))
        self.register_buffer("gain", torch.ones(self.count))

    def calibrate(self, csi: Tensor, noise: Tensor) -> Tensor:
        """Choose the modes of `csi` (frames, size, subcarriers), and return each one's mean power.

        Args:
            noise: The variance at each element, in any unit, shape (size,).
        """
        weight = (noise.min() / noise).sqrt()[:, None]
        csi = csi * weight
        spectral = leading_modes(csi.flatten(0, 1), self.spectral.shape[1])
        by_delay = csi @ spectral
        share = power_of(by_delay).sum((0, 1))
        above_noise = share - share[-1]
        strong = by_delay[..., above_noise >= 0.05 * above_noise[0]]
        spatial = leading_modes(strong.mT.flatten(0, 1), self.spatial.shape[1])
        power = power_of(by_delay.mT @ spatial).mean(0)
        strongest = power.flatten().topk(self.count)

        self.spatial.copy_(torch.view_as_real(spatial * weight).half())
        self.spectral.copy_(torch.view_as_real(spectral).half())
        self.chosen.copy_(torch.stack(torch.unravel_index(strongest.indices, power.shape)))
        power = strongest.values.clamp_min(1e-6 * strongest.values[0] + 1e-20)
        self.gain.copy_(power**-_WHITENING / (power ** (1 - 2 * _WHITENING)).mean().sqrt())
        return power

    def forward(self, csi: Tensor) -> Tensor:
        """Complex, of about unit power, shape (frames, modes)."""
        delay, angle = self.chosen
        spectral = torch.view_as_complex(self.spectral)[:, : int(delay.max()) + 1]
        spatial = torch.view_as_complex(self.spatial)
        products = ((csi @ spectral).mT.flatten(0, 1) @ spatial).view(len(csi), -1)
        return products.index_select(1, delay * spatial.shape[1] + angle) * self.gain


class Beams(nn.Module):
    """log(|w·x|² + floor) for learned complex w, which start as the array's strongest plane waves."""

    centre: Tensor
    spread: Tensor

    def __init__(self, stream: StreamLayout, modes: int, count: int) -> None:
        super().__init__()
        self.shape, self.count = array_shape(stream), count
        self.compression = Compression(stream, modes)
        self.weight = nn.Parameter(0.01 * torch.randn(count, 2 * self.compression.count))
        self.log_floor = nn.Parameter(torch.full((count,), -4.0))
        self.register_buffer("centre", torch.zeros(count))
        self.register_buffer("spread", torch.ones(count))

    @torch.no_grad()
    def calibrate(self, csi: Tensor, noise: Tensor) -> None:
        """Start from a sample (frames, size, subcarriers) of the frames in which the stream was sounded."""
        compression = self.compression
        power = compression.calibrate(csi, noise)
        delay, angle = compression.chosen
        modes = torch.view_as_complex(compression.spatial).T.reshape(-1, *self.shape)
        oversampled = [1 if size == 1 else 2 * size for size in self.shape]
        waves = torch.fft.fftn(modes, oversampled, dim=(1, 2, 3, 4)).flatten(1).T.conj()[:, angle]
        on_delay = delay == delay.unique()[:, None]
        energy = (power_of(waves) * power) @ on_delay.T.float()
        best = energy.flatten().argsort(descending=True, stable=True)
        wave, mode = torch.unravel_index(best[torch.arange(self.count) % len(best)], energy.shape)
        start = nn.functional.normalize(waves[wave] * on_delay[mode] / compression.gain, dim=1)
        self.weight.add_(torch.view_as_real(start).flatten(1))

        features = self(compression(csi))
        self.centre.copy_(features.mean(0))
        self.spread.copy_(features.std(0, correction=0).clamp_min(0.1))

    def forward(self, modes: Tensor) -> Tensor:
        """From compressed CSI (frames, modes) to features (frames, beams)."""
        with torch.autocast(modes.device.type, enabled=False):
            pairs = torch.view_as_real(modes)
            real = nn.functional.linear(pairs.flatten(1), self._conjugate())
            imaginary = nn.functional.linear(pairs.flip(-1).flatten(1), self.weight)
            power = real * real + imaginary * imaginary + self.log_floor.exp()
            return (power.log() - self.centre) / self.spread

    def _conjugate(self) -> Tensor:
        real, imaginary = self.weight.unflatten(1, (-1, 2)).unbind(-1)
        return torch.stack([real, -imaginary], -1).flatten(1)
