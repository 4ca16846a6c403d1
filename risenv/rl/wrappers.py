"""Gymnasium wrappers for the tracking environments."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs

from risenv.arrays import FloatArray, Observation
from risenv.envs.tracking import TrackingEnv
from risenv.errors import RisenvError
from risenv.rl.features import BOUND, CsiFeatures
from risenv.rl.sensing import Spotlight
from risenv.site import Area, Site


def to_position(action: FloatArray, area: Area) -> FloatArray:
    """The point (3,) in metres for an action (3,) whose ±1 are the area's faces."""
    if np.shape(action) != (3,):
        raise RisenvError(f"A scaled action has the shape (3,), not {np.shape(action)}.")
    return area.centre + action * area.size / 2


def _site(env: gym.Env[Any, Any]) -> Site:
    if not isinstance(env.unwrapped, TrackingEnv):
        raise RisenvError("These wrappers are for risenv's tracking environments. A steering one needs none.")
    return env.unwrapped.site


def _reward_unit(area: Area) -> float:
    return float(np.linalg.norm(area.size)) / 10 or 1.0


class ScaledActions(gym.Wrapper[Any, FloatArray, Any, FloatArray], RecordConstructorArgs):
    """Actions in `Box(-1, 1)` span the area, and rewards are in tenths of the area's diagonal."""

    def __init__(self, env: gym.Env[Any, FloatArray]) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._area = _site(env).area
        self._unit = _reward_unit(self._area)
        self.action_space = spaces.Box(-1, 1, (3,))

    def step(self, action: FloatArray) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(to_position(action, self._area))
        return obs, float(reward) / self._unit, terminated, truncated, info


class CompactCsi(gym.ObservationWrapper[FloatArray, Any, Observation], RecordConstructorArgs):
    """Observations are the flat `CsiFeatures` of the episode so far."""

    def __init__(self, env: gym.Env[Observation, Any]) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._features = CsiFeatures(_site(env))
        self.observation_space = spaces.Box(-BOUND, BOUND, (self._features.size,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[FloatArray, dict[str, Any]]:
        self._features.clear()
        return super().reset(seed=seed, options=options)

    def observation(self, observation: Observation) -> FloatArray:
        return self._features.update(observation)


class PointedPilots(gym.Wrapper[Any, Any, Observation, Any], RecordConstructorArgs):
    """What `wrap_sensing` returns."""

    def __init__(self, env: gym.Env[Observation, Any]) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._spotlight, self._unit = Spotlight(_site(env)), _reward_unit(_site(env).area)
        self.action_space = spaces.Box(-1, 1, (self._spotlight.action_size,))
        self.observation_space = spaces.Box(-BOUND, BOUND, (self._spotlight.size,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[FloatArray, dict[str, Any]]:
        self._spotlight.clear()
        obs, info = self.env.reset(seed=seed, options={**(options or {}), **self._spotlight.phases})
        return self._spotlight.update(obs), info

    def step(self, action: FloatArray) -> tuple[FloatArray, float, bool, bool, dict[str, Any]]:
        spotlight = self._spotlight
        spotlight.act(action)
        obs, reward, terminated, truncated, info = self.env.step(
            {"position": spotlight.position, **spotlight.phases}
        )
        return spotlight.update(obs), float(reward) / self._unit, terminated, truncated, info


def wrap_sensing(env: gym.Env[Observation, Any]) -> gym.Env[FloatArray, FloatArray]:
    """A flat action and observation for an environment with pilots.

    The pilots point into a window about the estimate. An episode starts at the area's centre, with a window
    as large as the area. Lengths are in the window's radii. `axes` are the area's `free_axes`.

    | action, from −1 to 1 | size | meaning |
    |---|---|---|
    | move | axes | from the last estimate to the position that answers the last observation |
    | zoom | 1 | the next window's radius, from half a beam to the area; the beams widen with it |
    | shifts | pilots × 2 | where each pilot points: up to ½ from its own place on a ring of radius 0.7 |

    | observation | size | meaning |
    |---|---|---|
    | estimate, time | axes + 1 | ±1 spans the area, and 1 is the episode's end |
    | for each of the last frames, the newest first | | two, or as many as have eight pilots |
    | … action | as the action | that led to it |
    | … amplitudes | pilots | at the strongest delay, over the strongest pilot's; for each stream |
    | … level | 1 | of that pilot, in units of 20 dB |
    | … centroid | 2 | of the pilots' places, weighted by their powers |
    | `CompactCsi` | 28 a stream | |

    The reward is in tenths of the area's diagonal.
    """
    return PointedPilots(env)


def wrap_tracking(env: gym.Env[Observation, FloatArray]) -> gym.Env[FloatArray, FloatArray]:
    """`ScaledActions` and `CompactCsi`. Any pilots use the codebook.

    Train with `gamma=0`, since an estimate changes nothing that follows.
    """
    return CompactCsi(ScaledActions(env))
