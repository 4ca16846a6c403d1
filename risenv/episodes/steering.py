"""The steering task's episodes: the simulator's paths, heard through a beam as powers and a rate."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from risenv.arrays import FloatArray
from risenv.config.loading import Setup
from risenv.config.schema import Config, Rician
from risenv.episodes.resumable import Resumable
from risenv.episodes.simulator import BLOCK_BYTES, Simulator, episode_key
from risenv.errors import RisenvError
from risenv.measurement.beams.beamformer import Beamformer, make_controls
from risenv.measurement.beams.controls import SteeringSite
from risenv.numerics.random import derive, label, uniform
from risenv.propagation.channel import Channel
from risenv.propagation.paths import Paths, directions, own_paths
from risenv.scenario.hardware.dma import DMA
from risenv.scenario.link import make_link
from risenv.scenario.motion.listed import Listed

_PILOTS, _ACQUISITION = map(label, ("pilots", "acquisition"))
_MOST_BLOCK_FRAMES = 1024


class SteeringSource(Simulator):
    """The source of a steering task. Its episodes depend on an agent, so only an environment plays them."""

    task, headline = "steering", "mean rate"
    site: SteeringSite

    def __init__(self, setup: Setup) -> None:
        config = setup.config
        assert config.steering is not None
        _check_steerable(config)
        super().__init__(setup)
        [(name, self.channel)] = self.channels.items()
        self.link = self.channel.link
        controls = make_controls(self._flawless(), config.steering)
        self.site = SteeringSite(**vars(self.site), controls=controls)
        noise, evm_db = self.levels[name][1], config.impairments.evm_db
        self.beamformer = Beamformer(self.channel, controls, config.steering, noise, evm_db)

    def _flawless(self) -> Channel:
        """Where the site says that the hardware is, at the carrier alone."""
        route, band = self.link.route, self.link.band.model_copy(update={"subcarriers": 1})
        link = make_link(route, band, *self.propagation.centres(route))
        return Channel(replace(link, aperture=replace(link.aperture, response=None)), self.propagation)

    @property
    def description(self) -> dict[str, Any]:
        return self.config.model_dump(mode="json", exclude={"headline", "blockage"})

    def refuse_episodes(self, *_: object) -> NoReturn:
        raise RisenvError(
            f"{self.name} is a steering task: it emits powers that depend on an agent, not episodes of CSI."
        )

    episode = blocks = refuse_episodes

    def moments(self, split: str, index: int, trajectory: ArrayLike | None) -> Iterator[list["Moment"]]:
        """An episode's frames in blocks. Frame 0 is the first observation's, and a step moves on by one."""
        most = min(BLOCK_BYTES // self.path_bytes + 1, _MOST_BLOCK_FRAMES)
        for steps, arrivals, owns in self.propagate(split, index, trajectory, most, closing=True):
            [(name, heard)] = arrivals.items()
            paths, noise = heard.paths[:, 0], derive(steps.key, _PILOTS)
            own = paths[np.arange(len(paths)), owns[name] if owns else own_paths(paths)]
            cosines = self.site.controls.cosines(directions(own, self.site.controls.centre))
            keys = [derive(noise, frame) for frame in steps.frames.tolist()]
            yield list(
                map(Moment, steps.positions, cosines, heard.los.tolist(), paths, heard.diffuse.tolist(), keys)
            )


def _check_steerable(config: Config) -> None:
    if len(config.bands) > 1:
        raise RisenvError(f"Steering takes one band, not {len(config.bands)}.")
    [(name, band)] = config.bands.items()
    if len(band.all_receivers) > 1:
        raise RisenvError(f"Steering takes one receiver, and {name} has {len(band.all_receivers)}.")
    if isinstance(config.propagation, Rician) or isinstance(config.motion, Listed):
        raise RisenvError("Steering takes neither Rician fading nor listed motion.")
    if config.blockage is not None:
        raise RisenvError("Steering gives its blockage as steering.blockage.")
    needs: dict[str, tuple[Any, Any]] = {
        "noise.enabled": (config.noise.enabled, True),
        f"bands.{name}.p_uplink": (band.p_uplink, 1),
        f"bands.{name}.ue.antennas": (band.ue.antennas, 1),
        f"bands.{name}.pilots": (band.pilots is not None, False),
    }
    idle = {"headline": "headline" in config.model_dump(exclude_defaults=True)}
    for key in "timing_jitter", "clock_bias", "random_phase", "antenna_phase_deg", "cable_delay":
        idle[f"impairments.{key}"] = bool(getattr(config.impairments, key))
    [dma] = band.all_receivers.values()
    if isinstance(dma, DMA):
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
        paths: Shape (paths,).
        key: Of the frame's noise.
    """

    position: FloatArray
    direction: FloatArray
    los: bool
    paths: Paths
    diffuse: float
    key: int


class Course:
    """All of one episode that no action changes."""

    def __init__(self, source: SteeringSource, split: str, index: int, trajectory: ArrayLike | None) -> None:
        self._source, self._key = source, episode_key(split, index)
        self._blocks = Resumable(partial(source.moments, split, index, copy.deepcopy(trajectory)))
        self._first, self._block = 0, self._blocks.next() or []

    def acquisition(self) -> FloatArray:
        """The direction cosines (axes,) that the beam starts with: within a quarter beam of the user."""
        widths, key = self._source.site.controls.widths, derive(self._key, _ACQUISITION)
        draws = np.array([uniform(key, axis) - 0.5 for axis in range(len(widths))])
        return self.at(0).direction + draws * widths / (2 * len(widths) ** 0.5)

    def at(self, frame: int) -> Moment:
        """Frames are asked for in order."""
        if frame >= self._first + len(self._block):
            self._first, self._block = frame, self._blocks.next() or []
        return self._block[frame - self._first]
