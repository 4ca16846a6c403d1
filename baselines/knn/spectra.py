"""Angle-delay spectra, which ignore a frame's common phase."""

import math

import numpy as np
from scipy import fft

from risenv.arrays import ComplexArray, FloatArray, IntArray
from trackers.frames import array_shape
from trackers.layout import StreamLayout


class Spectrum:
    """One stream's share of power in chosen bins, numbered delay by delay.

    The angles are those of a surface's rows and columns, or else of the antennas at both ends.
    """

    def __init__(self, stream: StreamLayout, bins: IntArray | None = None) -> None:
        antennas, ports, rows, columns = array_shape(stream)
        self._aperture = (rows, columns) if rows * columns > 1 else (antennas, ports)
        # Twice the bins that the aperture has, or power would not tell on which side of a bin a path is.
        self._angles = [1 if size == 1 else 2 * size for size in self._aperture]
        angles, subcarriers = math.prod(self._angles), stream.shape[3]
        self.size = angles * subcarriers
        delay, angle = np.divmod(np.arange(self.size) if bins is None else bins, angles)
        self._delays, rank = np.unique(delay, return_inverse=True)
        self._bins = angle * len(self._delays) + rank

    def __call__(self, csi: ComplexArray) -> tuple[FloatArray, FloatArray]:
        """From CSI (frames, ..., subcarriers) to shares (frames, bins), and mean power (frames, 1)."""
        flat = csi.reshape(len(csi), -1)
        energy = np.vecdot(flat, flat).real[:, None] + 1e-30
        by_delay = fft.ifft(csi.reshape(len(csi), -1, *self._aperture, csi.shape[-1]))[..., self._delays]
        waves = fft.fft2(by_delay, self._angles, axes=(2, 3)).reshape(*by_delay.shape[:2], -1)[
            ..., self._bins
        ]
        power = (np.square(waves.real) + np.square(waves.imag)).sum(1)
        return power / energy * (csi.shape[-1] / math.prod(self._angles)), energy / flat.shape[1]
