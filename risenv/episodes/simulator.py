"""The one simulator: from an episode's number to its track and its paths. Each task measures those."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from risenv.arrays import BoolArray, FloatArray, IntArray
from risenv.config.loading import Setup
from risenv.episodes.points import PointSplits
from risenv.episodes.schedule import first_transmission, transmissions
from risenv.episodes.splits import episode_number
from risenv.episodes.world import World
from risenv.errors import RisenvError
from risenv.numerics.random import derive, label, normal
from risenv.propagation.blockage import blocked_spells
from risenv.propagation.model import Arrivals, Steps
from risenv.propagation.paths import PATH_BYTES, own_paths
from risenv.scenario.motion.listed import Listed
from risenv.scenario.motion.model import Track
from risenv.scenario.motion.orientation import Attitude, heading, tumbling

BLOCK_BYTES = 2**21

_EPISODES, _MOTION, _ATTITUDE, _BLOCKAGE, _GAIN = map(
    label, ("episodes", "motion", "attitude", "blockage", "gain")
)


def episode_key(split: str, index: int) -> int:
    """The key of all of an episode's draws. Variants share it, so a sweep keeps tracks and scatterers."""
    return int(derive(_EPISODES, episode_number(split, index)))


class Block(NamedTuple):
    """A run of an episode's steps before any measurement.

    Attributes:
        arrivals: By link.
        own: Which of each link's paths is the UE's own, shape (steps,). Empty where nothing blocks it.
    """

    steps: Steps
    arrivals: dict[str, Arrivals]
    own: dict[str, IntArray]


class Simulator(World):
    """It keeps no state between episodes.

    Attributes:
        path_bytes: The size of one step's paths on all links.
    """

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        config, self.spots = self.config, self.propagation.spots
        bands = [config.bands[name] for name in self.site.bands]
        self._traffic = (
            np.array([label("uplink", name) for name in self.site.bands]),
            np.array([band.p_uplink for band in bands]),
        )
        self._frames, self._blockage = config.episode.frames, config.spells
        antennas = sum(link.band.ue.antennas for link in self.links.values())
        self.path_bytes = antennas * self.propagation.most_paths * PATH_BYTES
        self._points = None
        if self.spots is not None:
            listed = isinstance(config.motion, Listed)
            self._points = PointSplits(self.spots, config.splits, self._frames if listed else None)
        elif config.splits is not None:
            raise RisenvError(
                "splits divides a scene's scattered or listed points. Here tracks are drawn anew."
            )

    def count(self, split: str) -> int | None:
        """How many episodes a split has; None if there is no end to them."""
        return None if self._points is None else self._points.count(split)

    def held(self, split: str, count: int) -> dict[str, IntArray]:
        """The scene's points that a split stands on, or nothing where episodes of two splits never meet."""
        return {} if self._points is None else self._points.held(split)

    def points_by_split(self) -> dict[str, int]:
        """How many of the scene's points each split has; empty where they are not divided."""
        return {} if self._points is None else self._points.sizes()

    def reaches(self, positions: ArrayLike) -> BoolArray:
        """Whether a UE at each of `positions` (n, 3) has a path on any link."""
        places = np.asarray(positions, float)
        return np.any([self.propagation.reaches(link, places) for link in self.links.values()], axis=0)

    @cached_property
    def has_dark_places(self) -> bool:
        """Whether the UE may stand where no path reaches."""
        if ground := getattr(self.propagation, "ground", None):
            return not self.reaches(ground.points).all()
        return all(channel.is_clipped for channel in self.channels.values())

    def track(self, split: str, index: int, trajectory: ArrayLike | None = None) -> tuple[Track, int]:
        """An episode's track, or the one that `trajectory` describes, and how many frames it has."""
        frame, frames = self.site.frame, self._frames
        if trajectory is not None:
            points = self._waypoints(trajectory)
            passed = np.linspace(0, (frames - 1) * frame, len(points))
            return lambda times: self.propagation.placed(
                np.stack([np.interp(times, passed, axis) for axis in points.T], axis=1)
            ), frames
        key = derive(episode_key(split, index), _MOTION)
        if self._points is None:
            return self.propagation.track(self.config.motion, self.site, key), frames
        points = self._points.positions(split, index, key)
        frames = len(points) if isinstance(self.config.motion, Listed) else frames
        return lambda times: points.take(np.rint(times / frame).astype(int), axis=0, mode="clip"), frames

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

    def _attitude(self, split: str, index: int, trajectory: ArrayLike | None) -> Attitude:
        key = derive(episode_key(split, index), _ATTITUDE)
        if self.config.motion.orientation == "random":
            return tumbling(key)
        return heading([self.track(split, index, trajectory)[0] for _ in range(3)], self.site.frame, key)

    def propagate(
        self, split: str, index: int, trajectory: ArrayLike | None, most: int, *, closing: bool = False
    ) -> Iterator[Block]:
        """An episode's paths, in blocks of at most `most` steps.

        Args:
            closing: Add a frame at the very end of the episode.
        """
        key, site = episode_key(split, index), self.site
        track, count = self.track(split, index, trajectory)
        attitude = None if site.orientation_known else self._attitude(split, index, trajectory)
        gain = 10 ** (site.tolerances.gain_db * normal(key, _GAIN) / 20) if site.tolerances.gain_db else None
        count += closing
        first = first_transmission(key, *self._traffic, count)
        start, spell = first[1], np.zeros(2, int)
        while start < count:
            frames, scheduled, start = transmissions(first, *self._traffic, start, count, most)
            time = np.minimum(frames * site.frame, site.duration) if closing else frames * site.frame
            steps = Steps(key, frames, scheduled, track(time), None if attitude is None else attitude(time))
            block = Block(
                steps, {name: channel.arrivals(steps) for name, channel in self.channels.items()}, {}
            )
            if gain is not None:
                for arrivals in block.arrivals.values():
                    arrivals.paths["gain"] *= gain
                    arrivals.diffuse[:] *= gain
            if self._blockage is not None:
                self._block_own_paths(block, spell)
            yield block

    def _block_own_paths(self, block: Block, spell: IntArray) -> None:
        """Whatever blocks the UE is beside it, so every link loses at once."""
        assert self._blockage is not None
        means = self._blockage.mean_clear / self.site.frame, self._blockage.mean_blocked / self.site.frame
        blocked = blocked_spells(derive(block.steps.key, _BLOCKAGE), block.steps.frames, *means, spell)
        for name, arrivals in block.arrivals.items():
            own = block.own[name] = own_paths(arrivals.paths[:, 0])
            arrivals.paths["gain"][blocked, :, own[blocked]] *= math.pow(10, -self._blockage.loss_db / 20)
            arrivals.los[blocked] = False
