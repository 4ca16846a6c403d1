"""A figure that is drawn once, after which each frame redraws only what moves."""

from typing import Any, TypeVar

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.text import Text
from numpy.typing import NDArray

from risenv.arrays import FloatArray
from risenv.drawing.style import GLOW, INK, VERBATIM, tidy

WIDTH, HEIGHT = 1152, 576  # multiples of 16, as video codecs like
_DPI = 96

Moving = TypeVar("Moving", bound=Artist)
Pixels = NDArray[np.uint8]


class Canvas:
    """Places are in pixels from the top left. Add everything before the first `frame`."""

    def __init__(self) -> None:
        self.figure = Figure((WIDTH / _DPI, HEIGHT / _DPI), _DPI, facecolor="white")
        self.figure.set_layout_engine("none")
        self._agg = FigureCanvasAgg(self.figure)
        self._moving: list[Artist] = []
        self._background: Any = None

    def axes(self, left: int, top: int, width: int, height: int) -> Axes:
        ax = self.figure.add_axes((left / WIDTH, 1 - (top + height) / HEIGHT, width / WIDTH, height / HEIGHT))
        tidy(ax, size=8)
        return ax

    def text(self, left: int, baseline: int, text: str = "", **style: Any) -> Text:
        style = {"color": INK, "fontsize": 9, **VERBATIM, **style}
        return self.figure.text(left / WIDTH, 1 - baseline / HEIGHT, text, fontdict=None, **style)

    def moving(self, artist: Moving) -> Moving:
        """Redraw this artist in every frame, over those that were added before it."""
        artist.set_animated(True)
        self._moving.append(artist)
        return artist

    def line(self, ax: Axes, **style: Any) -> Line2D:
        """A moving line with no points yet."""
        return self.moving(ax.add_line(Line2D([], [], **style)))

    def glow(self, ax: Axes, extent: tuple[float, float, float, float], range_db: float) -> AxesImage:
        """A moving image of a gain in dB on a plan, which is clear from `range_db` under 0."""
        image = AxesImage(ax, cmap=GLOW, origin="lower", interpolation="bilinear", extent=extent)
        image.set(data=[[-range_db]], clim=(-range_db, 0), interpolation_stage="rgba")
        return self.moving(ax.add_image(image))

    def frame(self) -> Pixels:
        """A fresh RGB array of shape (HEIGHT, WIDTH, 3)."""
        if self._background is None:
            self._agg.draw()
            self._background = self._agg.copy_from_bbox(self.figure.bbox)
        self._agg.restore_region(self._background)
        for artist in self._moving:
            self.figure.draw_artist(artist)
        rgba = np.asarray(self._agg.buffer_rgba())
        # Copying a channel at a time is several times quicker than copying rgba[..., :3].
        return np.stack([rgba[..., channel] for channel in range(3)], axis=-1)


def fill(panel: Pixels, values: FloatArray, palette: Pixels) -> None:
    """Stretch `values`, from 0 to 1, over a part of a frame. This is far quicker than Matplotlib's images."""
    rows, columns = (np.arange(n) * have // n for n, have in zip(panel.shape, values.shape, strict=False))
    levels = (values[rows] * 255).astype(np.intp).take(columns, axis=1)
    panel[:] = palette.take(levels, axis=0, mode="clip")
