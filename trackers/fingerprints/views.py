"""Ways to look at a frame, each blind to something that a real radio changes from packet to packet.

| view | blind to |
|---|---|
| `power` | all but each stream's strength |
| `amplitude`, `decibels` | the gain and every phase |
| `complex` | the gain and the common phase |
| `aligned` | those, and the packet's delay |
| `slope` | those, and each antenna's own phase |
| `spectrum`, `aligned spectrum` | as `complex` and `aligned`, and the phases between the paths |

A missing sample is 0 in the CSI, and counts for nothing in a view.
"""

import math
from collections.abc import Collection, Mapping

import numpy as np
from scipy import fft

from risenv.arrays import ComplexArray, FloatArray, as_complex
from trackers.frames import array_shape
from trackers.layout import Layout, StreamLayout

POWER = "power/"

_MOST_SAMPLES, _FEWEST_TONES, _MOST_TONES = 2048, 8, 64
_FLOOR = 0.01  # of the mean power, so that a fade's depth is not taken for a sign of the place
_TURN = 0.4  # radians for a factor e in power


class Views:
    """Names are `<view>/<stream>`. Each view of a frame is a vector, and two are alike if they are parallel.

    Args:
        frequencies: By stream, of its subcarriers in Hz.
    """

    def __init__(self, layout: Layout, frequencies: Mapping[str, FloatArray]) -> None:
        self._streams = {name: _StreamViews(each, frequencies[name]) for name, each in layout.streams.items()}

    def __call__(self, csi: Mapping[str, FloatArray], wanted: Collection[str] = ()) -> dict[str, np.ndarray]:
        """From streams (frames, *stream.shape) to the `wanted` views, or all, each (frames, size)."""
        found: dict[str, np.ndarray] = {}
        powers = []
        for name, stream in self._streams.items():
            rows = as_complex(np.ascontiguousarray(csi[name], np.float32))
            rows = rows.reshape(len(rows), -1, rows.shape[-1])
            powers.append(np.square(np.abs(rows)).sum((1, 2)) / np.maximum((rows != 0).sum((1, 2)), 1))
            rows = rows / np.sqrt(np.maximum(powers[-1], 1e-30), dtype=np.float32)[:, None, None]
            kinds = [kind for kind in stream.kinds if not wanted or f"{kind}/{name}" in wanted]
            found |= {f"{kind}/{name}": view for kind, view in stream(rows, kinds).items()}
        if not wanted or POWER in wanted:
            power = np.column_stack(powers)
            angle = _TURN * np.log(np.maximum(power, 1e-30))  # as an angle, so that parallel means equal
            found[POWER] = (np.hstack([np.cos(angle), np.sin(angle)]) * np.tile(power > 0, 2)).astype(
                np.float32
            )
        return found


class _StreamViews:
    def __init__(self, stream: StreamLayout, frequencies: FloatArray) -> None:
        links, tones = math.prod(stream.shape[:3]), stream.shape[3]
        kept = np.clip(_MOST_SAMPLES // links, _FEWEST_TONES, _MOST_TONES)
        self._tones = slice(None, None, math.ceil(tones / kept))
        self._links = np.sort(np.random.default_rng(0).permutation(links)[: _MOST_SAMPLES // _FEWEST_TONES])
        self._shape = [size for size in array_shape(stream) if size > 1 and not stream.irregular] or [links]
        self._has_angles = links > 1 and not stream.irregular and links <= _MOST_SAMPLES
        gaps = np.diff(frequencies)
        spacing = np.sort(gaps)[len(gaps) // 2] if tones > 1 else 1.0
        self._even = np.flatnonzero(np.abs(gaps - spacing) < 0.01 * spacing)
        self._offsets = ((frequencies - frequencies.mean()) / spacing)[self._tones].astype(np.float32)

        self.kinds = ["amplitude", "decibels"] if links * tones > 1 else []
        if self.kinds and not stream.amplitude_only:
            self.kinds += ["complex", *["aligned", "slope", "aligned spectrum"] * (tones > 2)]
            self.kinds += ["spectrum"] * (tones > 2 or self._has_angles)

    def __call__(self, rows: ComplexArray, kinds: Collection[str]) -> dict[str, np.ndarray]:
        """From CSI (frames, links, tones) of unit power."""
        given = aligned = rows[..., self._tones]
        if any(kind.startswith("aligned") for kind in kinds):
            turn = np.angle((rows[..., self._even + 1] * rows[..., self._even].conj()).sum((1, 2)))
            aligned = given * np.exp(-1j * turn[:, None, None] * self._offsets)
        some = given[:, self._links]
        makers = {
            "amplitude": lambda: _centred(np.abs(some), some != 0),
            "decibels": lambda: _centred(np.log(np.square(np.abs(some)) + _FLOOR), some != 0),
            "complex": lambda: some,
            "aligned": lambda: aligned[:, self._links],
            "slope": lambda: some[..., 1:] * some[..., :-1].conj(),
            "spectrum": lambda: self._spectrum(given),
            "aligned spectrum": lambda: self._spectrum(aligned),
        }
        return {kind: makers[kind]().reshape(len(rows), -1) for kind in kinds}

    def _spectrum(self, rows: ComplexArray) -> FloatArray:
        """Magnitudes over delays, and angles on a regular array; with twice the bins where they are few."""
        if not self._has_angles:
            rows = rows[:, self._links]
        rows = rows.reshape(len(rows), *self._shape, -1) if self._has_angles else rows
        axes = [axis for axis in range(1 if self._has_angles else 2, rows.ndim) if rows.shape[axis] > 1]
        sizes, room = [rows.shape[axis] for axis in axes], 4 * _MOST_SAMPLES // rows[0].size
        sizes = [size * (2 if 2 ** (len(sizes) - rank) <= room else 1) for rank, size in enumerate(sizes)]
        return np.abs(fft.fftn(rows, sizes, axes, norm="ortho"))


def _centred(values: FloatArray, present: np.ndarray) -> FloatArray:
    mean = (values * present).sum((1, 2), keepdims=True) / np.maximum(present.sum((1, 2), keepdims=True), 1)
    return ((values - mean) * present).astype(np.float32)
