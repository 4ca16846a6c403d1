"""The tracker: a recurrent network that chooses each frame's patterns from the pilots so far."""

import math
from typing import Any

import numpy as np
import torch

from baselines.active_lstm.channels import holds_still
from baselines.active_lstm.follower import Follower
from baselines.active_lstm.locator import Locator
from baselines.active_lstm.options import ActiveLSTMOptions, Setup, sole_band
from baselines.active_lstm.training import train_follower, train_locator
from risenv.arrays import FloatArray, Observation, as_complex
from risenv.errors import RisenvError, Unsupported
from risenv.evaluation.protocols import TrainingData
from risenv.site import Site
from trackers.frames import Axes
from trackers.layout import Layout
from trackers.training import NetworkLearner

_LEAST_EPISODES = 2  # one is held out


class ActiveLSTM(NetworkLearner[ActiveLSTMOptions, Locator | Follower]):
    """Zhang, Jiang and Yu's LSTM for active sensing (arXiv 2312.09002), trained through the measurement.

    As in their notebook, it sees only pilots, and gives the next patterns and a position. It departs from it:

    - The LSTM has 96 units in place of 512, reads scaled features of the pilots, and is trained with SOAP.
    - For a still UE (`Locator`), it also reads how well the pilots match each of 400 templates, which are
      means of training channels. It corrects the position and tapers the beam that they suggest, and a
      second loss counts near misses. `templates=0` removes all of this.
    - For a UE that moves (`Follower`), it reads features that no clock changes, and shapes beams about its
      estimate, in place of setting each element freely. Every frame's error is in the loss. It takes the UE
      to be at the area's middle height.
    """

    name = "active-lstm"
    options_type = ActiveLSTMOptions
    reads_geometry = True
    training_episodes = 200_000

    def build(self, layout: Layout) -> Locator | Follower:
        setup = Setup.model_validate(self.options.setup)
        return (Locator if setup.still else Follower)(setup, Axes(layout).count, self.options)

    def fit(self, data: TrainingData, *, seed: int) -> None:
        site, band, episodes = data.site, sole_band(data.site), data.channels
        if episodes is None:
            raise Unsupported("active-lstm learns from each element's channel, which needs a simulator.")
        if len(episodes) < _LEAST_EPISODES:
            raise RisenvError(f"active-lstm needs {_LEAST_EPISODES} episodes or more, not {len(episodes)}.")
        pilots, (stream,), still = site.pilots[band], site.streams.values(), holds_still(episodes[0])
        if not still:
            _require_followable(site, band)
        setup = Setup(
            band=band,
            grid=pilots.surfaces[0].grid,
            pilots=pilots.count,
            frames=len(episodes[0]),
            still=still,
            noise=stream.scale * math.sqrt(pilots.noise),
        )
        self.options = self.options.model_copy(update={"setup": setup})
        network, trainer, axes = self.new_network(site, seed), self.trainer(data, seed), Axes(Layout.of(site))
        if isinstance(network, Locator):
            train_locator(network, site, episodes, axes, trainer, self.options)
        else:
            train_follower(network, site, episodes, axes, trainer, self.options)
        self.keep(site, network, trainer.history)

    def reset(self, site: Site) -> None:
        band = sole_band(site)
        self._placement, setup = Axes(self.layout).on(site), self.network.setup
        if (grid := site.pilots[band].surfaces[0].grid) != setup.grid:
            raise RisenvError(
                f"These weights are for another site: their RIS is {setup.grid}, and this is {grid}."
            )
        if not setup.still:
            _require_followable(site, band)
        ((self._stream, stream),) = site.streams.items()
        self._gain = stream.scale / setup.noise
        self._offsets: list[FloatArray] = []
        with torch.inference_mode():
            self._state: Any = self.network.start(1)  # each network has its own

    @torch.inference_mode()
    def probe(self) -> dict[str, FloatArray]:
        return {f"{self.network.setup.band}_phases": self.network.phases(self._state)[0].numpy()}

    @torch.inference_mode()
    def observe(self, obs: Observation) -> None:
        if not obs["probed"][0]:
            raise Unsupported("active-lstm needs pilots of its own patterns, and these are the codebook's.")
        pilots = as_complex(np.asarray(obs[self._stream], np.float32) * np.float32(self._gain))[0]
        self._state = self.network(self._state, torch.from_numpy(pilots))
        self._offsets.append(self._state.offset[0].numpy())

    def estimate(self) -> FloatArray:
        return self._placement.position(self._state.offset[0].numpy())

    def smooth(self) -> FloatArray:
        """A still UE is where the last estimate puts it. A track is left as it was estimated."""
        offsets = self._offsets[-1:] * len(self._offsets) if self.network.setup.still else self._offsets
        return self._placement.position(np.reshape(offsets, (-1, len(self._placement.free))))


def _require_followable(site: Site, band: str) -> None:
    pilots, reason = site.pilots[band], "active-lstm can follow a changing channel only"
    if pilots.direct:
        raise Unsupported(f"{reason} without a direct path.")
    if (
        min(pilots.surfaces[0].grid) < 2
        or site.area.low[2] <= pilots.elements[:, 2].mean() <= site.area.high[2]
    ):
        raise Unsupported(
            f"{reason} through a RIS of several rows and columns, above or below the whole area."
        )
