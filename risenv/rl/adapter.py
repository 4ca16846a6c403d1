"""A trained policy, entered as a tracker."""

from typing import Any

from risenv.arrays import FloatArray, Observation
from risenv.errors import RisenvError, Unsupported
from risenv.rl.features import CsiFeatures
from risenv.rl.sensing import Spotlight
from risenv.rl.wrappers import to_position
from risenv.site import Site


class PolicyTracker:
    """Answers with a policy's deterministic action.

    Args:
        model: Trained on `wrap_tracking(env)` or `wrap_sensing(env)`. Anything with Stable-Baselines3's
            `predict` and `observation_space` will do.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        # wrap_sensing aims the pilots from the positions of the surfaces.
        self.reads_geometry = getattr(getattr(model, "action_space", None), "shape", (3,)) != (3,)

    def reset(self, site: Site) -> None:
        self._area, self._features = site.area, CsiFeatures(site)
        self._bands = [site.bands.index(band) for band in site.pilots]
        self._spotlight: Spotlight | None = None
        if (shape := self.model.observation_space.shape) == (self._features.size,):
            return
        expected = f"wrap_tracking gives ({self._features.size},)"
        if site.pilots:
            self._spotlight, self.reads_geometry = Spotlight(site), True
            if shape == (self._spotlight.size,):
                return
            expected += f" and wrap_sensing ({self._spotlight.size},)"
        raise RisenvError(
            f"The policy reads observations of shape {shape}, and {expected} on this site. "
            "Train it on this site, with that wrapper."
        )

    def probe(self) -> dict[str, FloatArray]:
        return {} if self._spotlight is None else self._spotlight.phases

    def observe(self, obs: Observation) -> None:
        if self._spotlight is None:
            self._latest = self._features.update(obs)
        elif (obs["probed"] < obs["scheduled"])[self._bands].any():
            raise Unsupported("it needs its own patterns, and these pilots used the codebook.")
        else:
            self._spotlight.act(self._predict(self._spotlight.update(obs)))

    def estimate(self) -> FloatArray:
        if self._spotlight is None:
            return to_position(self._predict(self._latest), self._area)
        return self._spotlight.position.copy()

    def _predict(self, obs: FloatArray) -> FloatArray:
        return self.model.predict(obs, deterministic=True)[0]
