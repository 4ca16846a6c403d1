"""The tracker: a locator that places each frame, and a filter that joins the frames."""

from typing import Annotated, ClassVar, Literal

import torch
from pydantic import Field

from risenv.arrays import FloatArray, Observation
from risenv.errors import Unsupported
from risenv.evaluation.protocols import TrainingData
from risenv.files import PathLike
from risenv.site import Site
from trackers.filtering import FilteredTrack, Fixes
from trackers.frames import passes, streams_at
from trackers.layout import Layout
from trackers.radiomap.choosing import comparable, smoothed_error
from trackers.radiomap.network import Stages
from trackers.radiomap.patterns import can_learn_patterns
from trackers.radiomap.survey import Survey, SurveyTrack, fit_survey
from trackers.radiomap.training import calibrate, measure_channels, train_locator, train_motion
from trackers.training import NetworkLearner, Options, Schedule, Trainer
from trackers.weights import Arrays

_FRAMES_SEEN = 4_000_000
_PATTERN_RATE = 2.0  # over the network's


class RadioMapOptions(Options, frozen=True):
    """Sizes and schedule.

    Attributes:
        method: By default the network, and on measured CSI a survey if that does better on validation.
        modes: The complex numbers that each stream is compressed to.
        beams: Of each stream.
        components: The places that one frame may suggest.
        learn_patterns: Whether to learn a DMA's patterns where its pilots are simulated, or use the codebook.
        epochs: By default as many as show the network four million frames, and at most 30.
        filter_updates: The most iterations for the filter's noise levels.
    """

    shaping: ClassVar[tuple[str, ...]] = ("modes", "beams", "width", "layers", "components")
    method: Literal["auto", "network", "survey"] = "auto"
    modes: Annotated[int, Field(ge=1, le=4096)] = 96
    beams: Annotated[int, Field(ge=1, le=8192)] = 256
    width: Annotated[int, Field(ge=1, le=8192)] = 192
    layers: Annotated[int, Field(ge=0, le=48)] = 4
    components: Annotated[int, Field(ge=1, le=32)] = 3
    learn_patterns: bool = True
    epochs: Annotated[int, Field(ge=1)] | None = None
    batch_size: Annotated[int, Field(ge=1)] = 1024
    learning_rate: Annotated[float, Field(gt=0)] = 4e-3
    filter_updates: Annotated[int, Field(ge=1)] = 15


class RadioMap(NetworkLearner[RadioMapOptions, Stages | Survey]):
    """Learns from labelled tracks alone. It is told no path, and no position of any hardware."""

    name = "radiomap"
    options_type = RadioMapOptions
    reads_geometry = False

    def build(self, layout: Layout) -> Stages:
        return Stages(layout, **self.options.model_dump(include=set(self.options.shaping)))

    def rebuild(self, layout: Layout, arrays: Arrays) -> Stages | Survey:
        return Survey(layout) if Survey.wrote(arrays) else self.build(layout)

    def fit(self, data: TrainingData, *, seed: int) -> None:
        method, trainer = self.options.method, self.trainer(data, seed)
        measured = any(stream.measured for stream in data.site.streams.values())
        if method == "network" or (method == "auto" and not measured):
            self._fit_network(data, trainer, seed)
            return
        survey = fit_survey(data)
        if method == "auto" and (held_out := comparable(data.validation)):
            self.keep(data.site, survey, [])
            error = smoothed_error(self, data.site, held_out)
            self._fit_network(data, trainer, seed)
            if smoothed_error(self, data.site, held_out) < error:
                return
        self.keep(data.site, survey, [])

    def _fit_network(self, data: TrainingData, trainer: Trainer, seed: int) -> None:
        options, stages = self.options, self.new_network(data.site, seed)
        assert isinstance(stages, Stages)
        epochs = options.epochs or passes(data.train, _FRAMES_SEEN)
        schedule = Schedule(epochs, options.learning_rate, rate_factors={"measurements": _PATTERN_RATE})
        measurements = None
        if options.learn_patterns and can_learn_patterns(data.site) and data.channels is not None:
            measurements, data = measure_channels(stages, data, seed)
        calibrate(stages, data, seed)
        train_locator(stages, data, trainer, schedule, options.batch_size, measurements)
        train_motion(stages, data, options.filter_updates)
        self.keep(data.site, stages, trainer.history)

    def load(self, path: PathLike) -> None:
        super().load(path)
        if isinstance(self.network, Stages):
            self.network.motion.recall_noise(path)

    def reset(self, site: Site) -> None:
        self._placement = self.network.axes.on(site)
        network = self.network
        learned = network.by_stream if isinstance(network, Stages) else {}
        patterns = {site.streams[name].band: each for name, each in learned.items()}
        self._phases = {band: each().numpy(force=True) for band, each in patterns.items() if len(each.angles)}
        self._columns = [site.bands.index(band) for band in self._phases]
        self._track = (
            FilteredTrack(network.motion, network.motion.noise_ratio(site))
            if isinstance(network, Stages)
            else SurveyTrack(network)
        )

    @torch.inference_mode()
    def observe(self, obs: Observation) -> None:
        if any(obs["scheduled"][column] and not obs["probed"][column] for column in self._columns):
            raise Unsupported(
                "these weights need the patterns that probe() gives, and this frame used the codebook. "
                "For the codebook, train with the option learn_patterns=false."
            )
        if isinstance(self._track, SurveyTrack):
            self._track.observe(obs)
            return
        assert isinstance(self.network, Stages)
        mixture = self.network.locator.locate(streams_at(obs, self.layout.streams))
        self._track.add(float(obs["time"][0]), Fixes(*(part.numpy() for part in mixture.values())))

    def probe(self) -> dict[str, FloatArray]:
        return {f"{band}_phases": phases.copy() for band, phases in self._phases.items()}

    def estimate(self) -> FloatArray:
        return self._placement.position(self._track.offset)

    def covariance(self) -> FloatArray:
        return self._placement.covariance(self._track.covariance)

    def smooth(self) -> FloatArray:
        return self._placement.position(self._track.smooth())
