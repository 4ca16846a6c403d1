"""The simulator of a steering task: the same tracks, paths and kernel, heard through a beam."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from risenv.arrays import FloatArray
from risenv.config.loading import Setup
from risenv.config.schema import Config
from risenv.episodes.episode import Episode
from risenv.episodes.simulator import BLOCK_BYTES, Simulator, episode_key
from risenv.errors import RisenvError
from risenv.measurement.beams.beamformer import Beamformer, make_controls
from risenv.measurement.beams.controls import SteeringSite
from risenv.numerics.random import derive, label, uniform
from risenv.propagation.blockage import blocked_spells
from risenv.propagation.kernel import GAIN_IM, GAIN_RE, PATH_COLUMNS
from risenv.propagation.model import Steps
from risenv.scenario.hardware.dma import DMA
from risenv.scenario.link import Link, make_links
from risenv.scenario.motion.model import Track

_BLOCKAGE, _PILOTS, _ACQUISITION = map(label, ("blockage", "pilots", "acquisition"))
_MOST_BLOCK_FRAMES = 1024


class SteeringSimulator(Simulator):
    """The source of a steering task. Its episodes depend on an agent, so only an environment plays them."""

    task = "steering"
    site: SteeringSite

    def __init__(self, setup: Setup) -> None:
        config = setup.config
        assert config.steering is not None
        _check_steerable(config)
        super().__init__(setup)
        self._sounders.clear()  # the beamformer takes their place
        self.headline, self.settings = "mean rate", config.steering
        [self.link] = self.links.values()
        controls = make_controls(self._flawless_link(), self.propagation, self.settings)
        self.site = SteeringSite(**vars(self.site), controls=controls)
        noise, evm_db = self._levels[self.link.stream_name][1], config.impairments.evm_db
        self.beamformer = Beamformer(self.link, self.propagation, controls, self.settings, noise, evm_db)

    def _flawless_link(self) -> Link:
        """Where the site says that the hardware is, at the carrier alone."""
        name, band = self.link.band_name, self.link.band.model_copy(update={"subcarriers": 1})
        [link] = make_links(name, band, self.propagation.centres(name))
        return replace(link, aperture=replace(link.aperture, response=None))

    @property
    def description(self) -> dict[str, Any]:
        return self.config.model_dump(mode="json", exclude={"headline"})

    def _play(self, split: str, index: int, trajectory: ArrayLike | None, most: int) -> Iterator[Episode]:
        raise RisenvError(
            f"{self.name} is a steering task: it emits powers that depend on an agent, not episodes of CSI."
        )


def _check_steerable(config: Config) -> None:
    if len(config.bands) > 1:
        raise RisenvError(f"Steering takes one band, not {len(config.bands)}.")
    [(name, band)] = config.bands.items()
    needs: dict[str, tuple[Any, Any]] = {
        "noise.enabled": (config.noise.enabled, True),
        f"bands.{name}.p_uplink": (band.p_uplink, 1),
        f"bands.{name}.ue.antennas": (band.ue.antennas, 1),
    }
    idle = {"headline": "headline" in config.model_dump(exclude_defaults=True)}
    for key in "timing_jitter", "clock_bias", "random_phase":  # they change no power
        idle[f"impairments.{key}"] = bool(getattr(config.impairments, key))
    if isinstance(dma := band.receiver, DMA):
        idle["steering.min_amplitude"] = config.steering is not None and config.steering.min_amplitude < 1
        if dma.elements == 1:
            raise RisenvError(f"bands.{name}.receiver.elements = 1 leaves a strip nothing to steer.")
    elif len(band.surfaces) != 1:
        raise RisenvError(
            f"Steering takes a DMA or one surface, and {name} has {len(band.surfaces)} surfaces."
        )
    else:
        needs[f"bands.{name}.direct"] = band.direct, False
        [(link, surface)] = band.surfaces.items()
        needs[f"bands.{name}.surfaces.{link}.stride"] = getattr(surface, "stride", 1), 1
    for key, (found, wanted) in needs.items():
        if found != wanted:
            raise RisenvError(f"Steering needs {key} = {str(wanted).lower()}, not {str(found).lower()}.")
    for key in filter(idle.get, idle):
        raise RisenvError(f"{key} has no effect on steering{' a DMA' if key.startswith('steering') else ''}.")


class Moment(NamedTuple):
    """One frame of a course.

    Attributes:
        position: The user's, in metres, shape (3,).
        direction: The direction cosines (axes,) of the user's own path: the line of sight, or in a traced
            scene the strongest.
        paths: Shape (paths, 6).
        key: Of the frame's noise.
    """

    position: FloatArray
    direction: FloatArray
    los: bool
    paths: FloatArray
    diffuse: float
    key: int


class Course:
    """All of one episode that no action changes, made a block of frames at a time.

    Frame 0 is the first observation's, and each step moves on by one.
    """

    def __init__(
        self, source: SteeringSimulator, split: str, index: int, trajectory: ArrayLike | None
    ) -> None:
        self._source, self._key = source, episode_key(split, index)
        self._track: Track | None = source.track(self._key, trajectory)
        self._trajectory = None if trajectory is None else np.array(trajectory, float)
        self._first, self._blocked = 0, False
        self._block: list[Moment] = []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_track": None}

    def acquisition(self) -> FloatArray:
        """The direction cosines (axes,) that the beam starts with: within a quarter beam of the user."""
        widths, key = self._source.site.controls.widths, derive(self._key, _ACQUISITION)
        draws = np.array([uniform(key, axis) - 0.5 for axis in range(len(widths))])
        return self.at(0).direction + draws * widths / (2 * len(widths) ** 0.5)

    def at(self, frame: int) -> Moment:
        """Frames are asked for in order."""
        if frame >= self._first + len(self._block):
            self._first, self._block = frame, self._make_block(frame)
        return self._block[frame - self._first]

    def _make_block(self, first: int) -> list[Moment]:
        source, link = self._source, self._source.link
        site, propagation = source.site, source.propagation
        most = min(BLOCK_BYTES // (propagation.most_paths * PATH_COLUMNS * 8) + 1, _MOST_BLOCK_FRAMES)
        frames = np.arange(first, min(first + most, source.config.episode.frames + 1))
        self._track = self._track or source.track(self._key, self._trajectory)
        positions = self._track(np.minimum(frames * site.frame, site.duration))
        steps = Steps(self._key, frames, np.ones((len(frames), 1), np.float32), positions)
        paths, diffuse, los = propagation.arrivals(link, steps)
        link.aperture.apply_pattern(paths, propagation.spherical)
        paths, rows = paths[:, 0], np.arange(len(frames))
        if propagation.spherical:
            own = np.zeros(len(frames), int)
            directions = site.controls.toward(paths[:, 0, :3])
        else:
            own = np.hypot(paths[..., GAIN_RE], paths[..., GAIN_IM]).argmax(axis=1)
            directions = site.controls.cosines(paths[rows, own, :3])
        if blockage := source.settings.blockage:
            means = blockage.mean_clear / site.frame, blockage.mean_blocked / site.frame
            blocked = blocked_spells(derive(self._key, _BLOCKAGE), frames, *means, self._blocked)
            paths[rows[blocked], own[blocked], GAIN_RE:] *= 10 ** (-blockage.loss_db / 20)
            los, self._blocked = los & ~blocked, bool(blocked[-1])
        keys = _frame_keys(derive(self._key, _PILOTS), frames)
        return list(map(Moment, positions, directions, los.tolist(), paths, diffuse.tolist(), keys))


def _frame_keys(key: int, frames: Any) -> list[int]:
    return [derive(key, frame) for frame in frames.tolist()]
