"""The paper's first stage alone, and both stages."""

from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field

from risenv.arrays import FloatArray, Observation
from risenv.errors import RisenvError
from risenv.evaluation.protocols import TrainingData
from risenv.site import Site
from trackers.frames import passes, streams_at
from trackers.layout import Layout
from trackers.mmhsa.network import Stages
from trackers.mmhsa.training import train_regressor, train_second_stages
from trackers.training import NetworkLearner, Options, Schedule

_FRAMES_SEEN = 2_000_000


class MMHSAOptions(Options, frozen=True):
    """The paper gives no sizes, so all of these are ours.

    Attributes:
        patch: The side of a patch. 64 is two strips of the default DMA, on all its subcarriers.
        literal: Whether AR is the paper's plain sum, not a weighted mean about the area's centre.
        epochs: By default as many as show the network two million frames, and at most 30.
        filter_updates: The most iterations for the Kalman filter's levels; AR takes ten steps for each.
    """

    shaping: ClassVar[tuple[str, ...]] = ("patch", "width", "blocks", "heads", "literal")
    patch: Annotated[int, Field(ge=2, le=1024)] = 64
    width: Annotated[int, Field(ge=2, le=2048, multiple_of=2)] = 96
    blocks: Annotated[int, Field(ge=1, le=48)] = 3
    heads: Annotated[int, Field(ge=1)] = 4
    literal: bool = False
    epochs: Annotated[int, Field(ge=1)] | None = None
    batch_size: Annotated[int, Field(ge=1)] = 512
    learning_rate: Annotated[float, Field(gt=0)] = 4e-3
    filter_updates: Annotated[int, Field(ge=1)] = 15


class MMHSA(NetworkLearner[MMHSAOptions, Stages]):
    """Places each frame by itself. Its weights files also serve `mmhsa-ar` and `mmhsa-kalman`."""

    name = "mmhsa"
    options_type = MMHSAOptions
    reads_geometry = False

    def build(self, layout: Layout) -> Stages:
        if self.options.width % self.options.heads:
            raise RisenvError(f"heads={self.options.heads} does not divide width={self.options.width}.")
        return Stages(layout, **self.options.model_dump(include=set(self.options.shaping)))

    def fit(self, data: TrainingData, *, seed: int) -> None:
        options, stages, trainer = self.options, self.new_network(data.site, seed), self.trainer(data, seed)
        epochs = options.epochs or passes(data.train, _FRAMES_SEEN)
        # A patch's thousands of pixels are alike, so equal steps in their weights add up.
        schedule = Schedule(epochs, options.learning_rate, rate_factors={"embeddings": 0.1})
        train_regressor(stages, data, trainer, schedule, options.batch_size)
        train_second_stages(stages, data, trainer, options.filter_updates)
        self.keep(data.site, stages, trainer.history)

    def reset(self, site: Site) -> None:
        self._placement = self.network.axes.on(site)
        self._offset: FloatArray = np.zeros(self.network.axes.count)

    @torch.inference_mode()
    def observe(self, obs: Observation) -> None:
        offset = self.network.regressor(streams_at(obs, self.layout.streams))[0].numpy()
        self._offset = self.refine(float(obs["time"][0]), offset)

    def refine(self, time: float, offset: FloatArray) -> FloatArray:
        """The second stage. Offsets are from the area's centre, shape (axes,)."""
        return offset

    def estimate(self) -> FloatArray:
        return self._placement.position(self._offset)


class MMHSAWithAR(MMHSA):
    """Averages the first stage's estimates with weights that decay by the step."""

    def reset(self, site: Site) -> None:
        super().reset(site)
        self._model = self.network.autoregression
        self._decay, self._z = (value.detach().double().numpy() for value in self._model.coefficients())
        self._total, self._weight = np.zeros_like(self._z), np.zeros(())

    def refine(self, time: float, offset: FloatArray) -> FloatArray:
        self._total, self._weight = self._decay * self._total + offset, self._decay * self._weight + 1
        return self._model.read(self._total, self._weight, self._z, self._model.centre)
