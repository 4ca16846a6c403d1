"""The simulator, which environments, data sets and the harness all draw from."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from risenv.arrays import BoolArray, FloatArray
from risenv.config.loading import Setup
from risenv.episodes.episode import Episode
from risenv.episodes.schedule import first_transmission, transmissions
from risenv.episodes.splits import FREE_PLAY, episode_number
from risenv.episodes.world import World
from risenv.errors import RisenvError
from risenv.measurement.sounding import Sounder
from risenv.numerics.random import derive, label
from risenv.propagation.kernel import PATH_COLUMNS
from risenv.propagation.model import Steps
from risenv.scenario.motion.model import Track

BLOCK_BYTES = 2**21
MOST_EPISODE_BYTES = 2**34

_EPISODES, _MOTION = label("episodes"), label("motion")


def episode_key(split: str, index: int) -> int:
    """The key of all of an episode's draws. Variants share it, so a sweep keeps tracks and scatterers."""
    return int(derive(_EPISODES, episode_number(split, index)))


class Simulator(World):
    """A `Source` of simulated tracking periods. It keeps no state between them."""

    task = "tracking"

    def __init__(self, setup: Setup) -> None:
        if setup.config.steering is not None and self.task == "tracking":
            raise RisenvError(
                "Tracking CSI is per element and holds no phases, so it takes no [steering] table."
            )
        super().__init__(setup)
        self.headline: str = self.config.headline
        self._sounders = {
            name: Sounder(link, self.site, self.propagation) for name, link in self.links.items()
        }
        self.spots = self.propagation.spots
        self._frames = self.config.episode.frames
        bands = [self.config.bands[name] for name in self.site.bands]
        self._band_labels = np.array([label("uplink", name) for name in self.site.bands])
        self._p_uplink = np.array([band.p_uplink for band in bands])
        path_bytes = max(band.ue.antennas for band in bands) * self.propagation.most_paths * PATH_COLUMNS * 8
        self._step_bytes = sum(band.frame_bytes() for band in bands) + path_bytes
        self._episode_bytes = self._step_bytes * self._frames * float(1 - (1 - self._p_uplink).prod())

    def count(self, split: str) -> int | None:
        """There is no end to a split's episodes."""
        return None

    def episode(self, split: str, index: int, trajectory: ArrayLike | None = None) -> Episode:
        """One whole episode, with its truth."""
        if self._episode_bytes > MOST_EPISODE_BYTES:
            raise RisenvError(
                f"A whole episode would take {self._episode_bytes / 2**30:,.0f} GiB; the limit is 16 GiB. "
                "Shorten episode.duration. The environments and `evaluate` stream, and have no such limit."
            )
        return next(self._play(split, index, trajectory, self._frames))

    def blocks(self, split: str, index: int, trajectory: ArrayLike | None = None) -> Iterator[Episode]:
        """The same steps, about `BLOCK_BYTES` at a time."""
        return self._play(split, index, trajectory, max(BLOCK_BYTES // self._step_bytes, 1))

    def along(self, trajectory: ArrayLike, index: int = 0) -> Episode:
        """An episode in which the UE stays at a point (3,), or passes points (n, 3) at even times."""
        return self.episode(FREE_PLAY, index, trajectory)

    def reaches(self, positions: ArrayLike) -> BoolArray:
        """Whether a UE at each of `positions` (n, 3) has a path on any link."""
        return self.propagation.reaches(np.asarray(positions, float))

    def track(self, key: int, trajectory: ArrayLike | None = None) -> Track:
        """The track of the episode with this key, or the one that `trajectory` describes."""
        if trajectory is None:
            return self.propagation.track(self.config.motion, self.site, derive(key, _MOTION))
        points = self._waypoints(trajectory)
        passed = np.linspace(0, (self._frames - 1) * self.site.frame, len(points))
        return lambda times: self.propagation.placed(
            np.stack([np.interp(times, passed, axis) for axis in points.T], axis=1)
        )

    def _waypoints(self, trajectory: ArrayLike) -> FloatArray:
        try:
            points = np.array(trajectory, float, ndmin=2)
        except (TypeError, ValueError):
            raise RisenvError(f"A trajectory is an array of positions, not {trajectory!r:.60}.") from None
        if points.shape[1:] != (3,) or not 1 <= len(points) <= self._frames:
            raise RisenvError(f"A trajectory has shape (3,) or (1 to {self._frames}, 3), not {points.shape}.")
        low, high = self.site.area.low, self.site.area.high
        inside = ((points >= low - 1e-3) & (points <= high + 1e-3)).all(axis=1)
        if not inside.all():
            raise RisenvError(
                f"The trajectory's point {points[inside.argmin()].tolist()} is outside the area, "
                f"which is from {low.tolist()} to {high.tolist()}."
            )
        return points

    def _play(self, split: str, index: int, trajectory: ArrayLike | None, most: int) -> Iterator[Episode]:
        key = episode_key(split, index)
        track = self.track(key, trajectory)
        traffic = self._band_labels, self._p_uplink
        first = first_transmission(key, *traffic, self._frames)
        start = first[1]
        while start < self._frames:
            frames, scheduled, start = transmissions(first, *traffic, start, self._frames, most)
            time = frames * self.site.frame
            steps = Steps(key, frames, scheduled, track(time))
            streams, los = {}, {}
            for name, link in self.links.items():
                arrivals = self.propagation.arrivals(link, steps)
                streams[name], los[name] = self._sounders[name].sound(steps, arrivals), arrivals.los
            yield Episode(f"{split}/{index}", time, scheduled, streams, steps.positions, los)
