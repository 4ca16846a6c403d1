"""A few numbers in place of a frame's phases and pilots."""

import math

import numpy as np

from risenv.arrays import FloatArray, Observation, as_complex
from risenv.errors import RisenvError
from risenv.measurement.beams.widening import WideBeams
from risenv.rl.features import BOUND, CsiFeatures
from risenv.site import Site

_NARROWEST = 0.5  # beam widths
_RING, _SHIFT, _PATCH = 0.7, 0.5, 0.5  # of the window's radius
_PILOTS_REMEMBERED = 8


class Spotlight:
    """An estimate, and a window about it in which the pilots point. It follows one episode.

    Actions and observations are measured in that window, so one rule serves at every place and scale.
    The window is round as the surfaces see it, and never larger than the area. `wrap_sensing` has the layout.

    Attributes:
        position: The estimate in metres, shape (3,).
        phases: For the next frame, as `probe()` returns them.
    """

    def __init__(self, site: Site) -> None:
        if not site.pilots:
            raise RisenvError("This site has no pilots to point. Use wrap_tracking for it.")
        self._site, self._area, self._csi = site, site.area, CsiFeatures(site)
        self._centre, self._axes = site.area.centre, site.area.free_axes or [0]
        self._halves = np.maximum(site.area.size[self._axes] / 2, 1e-3)
        self._beams = {band: WideBeams(pilots) for band, pilots in site.pilots.items()}
        counts = [pilots.count for pilots in site.pilots.values()]
        ends = np.cumsum([0, *counts]).tolist()
        self._spans = dict(zip(site.pilots, map(slice, ends, ends[1:]), strict=True))
        self._streams = [(name, s) for name, s in site.streams.items() if s.kind == "pilots"]

        axes = len(self._axes)
        angles = np.concatenate([np.arange(count) / count for count in counts])
        ring = np.concatenate([np.full(count, _RING * (count > 1)) for count in counts]) * np.exp(
            2j * np.pi * angles
        )
        self._ring = np.column_stack([ring.real, ring.imag])[:, :axes]
        # Pilots that turn once around have a mean that is the direct path alone.
        self._turns = angles * np.repeat([pilots.direct for pilots in site.pilots.values()], counts)
        self._widest = max(3 * float(np.linalg.norm(self._slopes(self._centre) * self._halves)), 1.0)

        self.action_size = axes + 1 + self._ring.size
        heard = sum(stream.shape[2] + 1 + self._ring.shape[1] for _, stream in self._streams)
        self._rows = np.zeros((max(_PILOTS_REMEMBERED // ends[-1], 2), self.action_size + heard), np.float32)
        self.size = axes + 1 + self._rows.size + self._csi.size
        self.clear()

    def clear(self) -> None:
        """Start an episode at the area's centre, with the widest window."""
        self._csi.clear()
        self._rows[:] = 0
        self.position, self._window = self._centre, np.zeros((len(self._axes), 3))
        self.act(np.eye(self.action_size)[len(self._axes)])

    def act(self, action: FloatArray) -> None:
        """Move the estimate, and choose the next frame's window and pilots."""
        if np.shape(action) != (self.action_size,) or not math.isfinite(np.sum(action)):
            raise RisenvError(f"The action should be {self.action_size} finite numbers, not {action!r:.60}.")
        axes, area = len(self._axes), self._area
        self._action = action = np.minimum(np.maximum(action, -1.0), 1.0, dtype=float)
        self.position = np.minimum(
            np.maximum(self.position + action[:axes] @ self._window, area.low), area.high
        )

        radius = _NARROWEST * (self._widest / _NARROWEST) ** ((action[axes] + 1) / 2)
        slopes = self._slopes(self.position) / radius
        # Rows of the inverse Cholesky factor: the first two are level, and a third runs along the beam.
        self._window[:, self._axes] = np.linalg.inv(
            np.linalg.cholesky(slopes.T @ slopes + np.diag(self._halves**-2))
        )
        self._places = self._ring + _SHIFT * action[axes + 1 :].reshape(self._ring.shape)
        points, patch = self.position + self._places @ self._window[:2], _PATCH * self._window
        self.phases = {
            f"{band}_phases": self._beams[band].phases(points[span], patch, self._turns[span])
            for band, span in self._spans.items()
        }

    def update(self, obs: Observation) -> FloatArray:
        """Take in a step, and return the observation, float32, shape (size,)."""
        row = [self._action]
        for name, stream in self._streams:
            pilots, csi = self._site.pilots[stream.band], as_complex(obs[name])
            if pilots.direct and pilots.count > 1:
                csi = csi - csi.mean(axis=2, keepdims=True)
            by_delay = np.square(np.abs(np.fft.fft(csi, 2 * csi.shape[-1]))).sum(axis=(0, 1))
            powers = by_delay[:, by_delay.sum(axis=0).argmax()].astype(float) + 1e-30
            strongest = powers.max()
            level = min(
                max(math.log10(strongest / (csi.size / pilots.count * csi.shape[-1])) / 2, -BOUND), BOUND
            )
            centroid = powers @ self._places[self._spans[stream.band]] / powers.sum()
            row += [np.sqrt(powers / strongest), np.array([level]), centroid]
        self._rows[1:] = self._rows[:-1]
        self._rows[0] = np.concatenate(row)
        place = (self.position - self._centre)[self._axes] / self._halves
        parts = place, obs["time"] / self._site.duration, self._rows.ravel(), self._csi.update(obs)
        return np.concatenate(parts, dtype=np.float32)

    def _slopes(self, point: FloatArray) -> FloatArray:
        return np.concatenate([beams.slopes(point) for beams in self._beams.values()])[:, self._axes]
