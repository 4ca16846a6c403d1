"""The tracker: a locator that places each frame, and a filter that joins the frames."""

from typing import Annotated, ClassVar

import torch
from pydantic import Field

from risenv.arrays import FloatArray, Observation
from risenv.evaluation.protocols import TrainingData
from risenv.site import Site
from trackers.filtering import FilteredTrack, Fixes
from trackers.frames import passes, streams_at
from trackers.layout import Layout
from trackers.radiomap.network import Stages
from trackers.radiomap.training import calibrate, train_locator, train_motion
from trackers.training import NetworkLearner, Options, Schedule

_FRAMES_SEEN = 4_000_000


class RadioMapOptions(Options, frozen=True):
    """Sizes and schedule.

    Attributes:
        modes: The complex numbers that each stream is compressed to.
        beams: Of each stream.
        components: The places that one frame may suggest.
        epochs: By default as many as show the network four million frames, and at most 30.
        filter_updates: The most iterations for the filter's noise levels.
    """

    shaping: ClassVar[tuple[str, ...]] = ("modes", "beams", "width", "layers", "components")
    modes: Annotated[int, Field(ge=1, le=4096)] = 96
    beams: Annotated[int, Field(ge=1, le=8192)] = 256
    width: Annotated[int, Field(ge=1, le=8192)] = 192
    layers: Annotated[int, Field(ge=0, le=48)] = 4
    components: Annotated[int, Field(ge=1, le=32)] = 3
    epochs: Annotated[int, Field(ge=1)] | None = None
    batch_size: Annotated[int, Field(ge=1)] = 1024
    learning_rate: Annotated[float, Field(gt=0)] = 4e-3
    filter_updates: Annotated[int, Field(ge=1)] = 15


class RadioMap(NetworkLearner[RadioMapOptions, Stages]):
    """Learns from labelled tracks alone. It is told no path, and no position of any hardware."""

    name = "radiomap"
    options_type = RadioMapOptions
    reads_geometry = False

    def build(self, layout: Layout) -> Stages:
        return Stages(layout, **self.options.model_dump(include=set(self.options.shaping)))

    def fit(self, data: TrainingData, *, seed: int) -> None:
        options, stages, trainer = self.options, self.new_network(data.site, seed), self.trainer(data, seed)
        schedule = Schedule(options.epochs or passes(data.train, _FRAMES_SEEN), options.learning_rate)
        calibrate(stages, data, seed)
        train_locator(stages, data, trainer, schedule, options.batch_size)
        train_motion(stages, data, options.filter_updates)
        self.keep(data.site, stages, trainer.history)

    def reset(self, site: Site) -> None:
        self._placement = self.network.axes.on(site)
        self._track = FilteredTrack(self.network.motion)

    @torch.inference_mode()
    def observe(self, obs: Observation) -> None:
        mixture = self.network.locator.locate(streams_at(obs, self.layout.streams))
        self._track.add(float(obs["time"][0]), Fixes(*(part.numpy() for part in mixture.values())))

    def estimate(self) -> FloatArray:
        return self._placement.position(self._track.offset)

    def covariance(self) -> FloatArray:
        return self._placement.covariance(self._track.covariance)

    def smooth(self) -> FloatArray:
        return self._placement.position(self._track.smooth())
