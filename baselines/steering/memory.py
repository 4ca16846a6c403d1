"""What the agents remember: a blockage outlasts the four steps of an observation."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from risenv.arrays import FloatArray
from risenv.errors import Unsupported
from risenv.measurement.beams.controls import controls_of
from risenv.numerics.jit import compiled
from risenv.site import Site

_RECENT = 5
_RATES = np.array([0.4, 0.15, 0.04, 0.01])
_BOUND = 5.0


class Memory:
    """Features of the observations so far, each about 1 in size.

    They are the direction; for each of the last five steps the action, each probe's power against the beam's,
    and the beam's; and running means, over 2.5 to 100 steps, of the action, the direction and the power.
    A step weighs as much as its power in those means, so they hold on to where the user was last heard.
    A plain mean of the direction says where the beam has been since.
    """

    def __init__(self, site: Site) -> None:
        controls = controls_of(site)
        if controls.action != "direction":
            raise Unsupported('it turns a beam, so it needs steering.action = "direction".')
        self._widths = np.array(controls.widths)
        axes = len(self._widths)
        self._recent = np.zeros((_RECENT, 3 * axes + 1))
        self._means = np.zeros((len(_RATES), 3 * axes + 2))
        self.size = axes + self._recent.size + len(_RATES) * (3 * axes + 1)

    def clear(self) -> None:
        """Forget the episode."""
        self._recent[:] = self._means[:] = 0

    def update(self, obs: FloatArray) -> FloatArray:
        """Take in an observation, and return the features, float32, shape (size,)."""
        features = np.empty(self.size, np.float32)
        _update(features, obs, self._widths, self._recent, self._means)
        return features


@compiled
def _update(
    features: FloatArray, obs: FloatArray, widths: FloatArray, recent: FloatArray, means: FloatArray
) -> None:
    axes = len(widths)
    direction, action, bels = obs[:axes], obs[axes : 2 * axes], obs[2 * axes : 4 * axes + 1]
    level = bels.max()
    for row in range(len(recent) - 1, 0, -1):
        for column in range(recent.shape[1]):
            recent[row, column] = recent[row - 1, column]
    for axis in range(axes):
        below, above = bels[1 + 2 * axis], bels[2 + 2 * axis]
        recent[0, 3 * axis] = 3 * action[axis]
        recent[0, 3 * axis + 1] = 2 * math.tanh(1.5 * (above - below))
        recent[0, 3 * axis + 2] = 2 * math.tanh(2 * bels[0] - above - below)
        features[axis] = 2 * direction[axis]
    recent[0, -1] = math.sqrt(max(level, 0.0) + 0.01) * 2 - 1
    at = axes
    for value in recent.flat:
        features[at] = value
        at += 1
    weight = max(10.0**level - 1, 1e-3)
    for mean, rate in zip(means, _RATES):  # noqa: B905 (numba's zip takes no keyword)
        mean[-1] += rate * (1 - mean[-1])  # what the means have summed of their weights
        mean[-2] += rate * (weight - mean[-2])
        for axis in range(axes):
            speed, heard, looked = 3 * axis, 3 * axis + 1, 3 * axis + 2
            mean[speed] += rate * (weight * action[axis] - mean[speed])
            mean[heard] += rate * (weight * direction[axis] - mean[heard])
            mean[looked] += rate * (direction[axis] - mean[looked])
            features[at] = 4 * mean[speed] / mean[-2]
            features[at + 1] = math.asinh((mean[heard] / mean[-2] - direction[axis]) / widths[axis])
            features[at + 2] = math.asinh((mean[looked] / mean[-1] - direction[axis]) / widths[axis])
            at += 3
        features[at] = math.log10((mean[-2] / mean[-1] + 0.05) / (weight + 0.05))
        at += 1
    for index in range(len(features)):
        features[index] = min(max(features[index], -_BOUND), _BOUND)


class Remembering(gym.Wrapper[FloatArray, FloatArray, FloatArray, FloatArray]):
    """For training: observations are `Memory`'s features, and the reward is the rate less the aimed rate.

    No action changes the aimed rate, so the best policy stays the same, while the swings of range and
    blockage, which are a hundred times those of a small miss, leave the reward.
    """

    def __init__(self, env: gym.Env[FloatArray, FloatArray]) -> None:
        super().__init__(env)
        self._memory = Memory(env.get_wrapper_attr("site"))
        self.observation_space = spaces.Box(-_BOUND, _BOUND, (self._memory.size,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[FloatArray, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        self._memory.clear()
        return self._memory.update(obs), info

    def step(self, action: FloatArray) -> tuple[FloatArray, float, bool, bool, dict[str, Any]]:
        obs, rate, terminated, truncated, info = self.env.step(action)
        return self._memory.update(obs), (rate - info["aimed_rate"]) * 0.1, terminated, truncated, info
