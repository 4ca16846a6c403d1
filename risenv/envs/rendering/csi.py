"""Each stream's latest CSI, as pictures of magnitude and phase."""

import numpy as np
from matplotlib import colormaps

from risenv.arrays import FloatArray, as_complex
from risenv.drawing.style import BLOCKED, CLEAR, MUTED
from risenv.envs.rendering.canvas import Canvas, Pixels, fill
from risenv.envs.rendering.history import Sounding
from risenv.site import Site

MAX_STREAMS = 12
RANGE_DB = 30
_TITLE, _GAP, _EMPTY = 21, 8, 243


class CsiPanels:
    """A row for each stream, with subcarriers across, and antennas, ports and elements or pilots down."""

    def __init__(self, canvas: Canvas, site: Site, left: int, top: int, width: int, height: int) -> None:
        names = list(site.streams)[:MAX_STREAMS]
        pitch, across = height // len(names), (width - _GAP) // 2
        self._columns = slice(left, left + across), slice(left + width - across, left + width)
        self._rows = {
            name: slice(top + row * pitch + _TITLE, top + (row + 1) * pitch) for row, name in enumerate(names)
        }
        self._bar = slice(top + height + 14, top + height + 22)
        levels = np.linspace(0, 1, 256)
        self._palettes = [colormaps[name](levels, bytes=True)[:, :3] for name in ("viridis", "twilight")]

        self._status = {}
        for name, rows in self._rows.items():
            canvas.text(left, rows.start - 5, name if len(name) <= 28 else f"{name[:27]}…")
            status = canvas.text(left + width, rows.start - 5, ha="right", fontsize=8)
            self._status[name] = canvas.moving(status)
        scales = (f"−{RANGE_DB}", "level (dB)", "0"), ("−π", "phase", "π")
        for columns, labels in zip(self._columns, scales, strict=True):
            for share, side, label in zip((0, 0.5, 1), ("left", "center", "right"), labels, strict=True):
                x = columns.start + int(share * across)
                canvas.text(x, self._bar.stop + 14, label, ha=side, color=MUTED, fontsize=8)
        shown = "" if len(names) == len(site.streams) else f" ({len(names)} of {len(site.streams)} streams)"
        canvas.text(left, top - 4, f"CSI{shown}", fontweight="bold")
        down = "pilots" if len(site.pilots) == len(site.bands) else "elements"
        canvas.text(left + width, top - 4, f"subcarriers →  {down} ↓", ha="right", color=MUTED, fontsize=8)

    def label(self, soundings: dict[str, Sounding], now: float) -> None:
        """Say how old each stream's CSI is, or else whether it had line of sight."""
        for name, status in self._status.items():
            sounding = soundings.get(name)
            if sounding is None:
                status.set(text="not heard yet", color=MUTED)
            elif sounding.time < now:
                status.set(text=f"heard at {sounding.time:.2f} s", color=MUTED)
            elif sounding.los is None:
                status.set(text="")
            else:
                status.set(text="line of sight" if sounding.los else "blocked")
                status.set_color(CLEAR if sounding.los else BLOCKED)

    def paint(self, frame: Pixels, soundings: dict[str, Sounding], now: float) -> None:
        """Colour the panels in `frame`, paler where the band is silent now."""
        for columns, palette in zip(self._columns, self._palettes, strict=True):
            fill(frame[self._bar, columns], np.linspace(0, 1, 256)[None], palette)
        for name, rows in self._rows.items():
            if name not in soundings:
                for columns in self._columns:
                    frame[rows, columns] = _EMPTY
                continue
            pictures = _magnitude_and_phase(soundings[name].csi)
            for columns, palette, values in zip(self._columns, self._palettes, pictures, strict=True):
                pale = soundings[name].time < now
                fill(frame[rows, columns], values, palette // 3 + 170 if pale else palette)


def _magnitude_and_phase(csi: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Both from 0 to 1, with shape (antennas × ports × elements, subcarriers)."""
    samples = as_complex(csi).reshape(-1, csi.shape[-2])
    magnitude = np.abs(samples)
    relative = np.maximum(magnitude / (magnitude.max() or 1), 10 ** (-RANGE_DB / 20))
    return 1 + 20 * np.log10(relative) / RANGE_DB, np.angle(samples) / (2 * np.pi) + 0.5
