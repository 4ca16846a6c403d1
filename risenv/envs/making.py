"""The environment of whatever a user names."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym

from risenv.envs.steering import SteeringEnv
from risenv.envs.tracking import TrackingEnv
from risenv.episodes.sources import EnvLike, Overrides, open_source

_BY_TASK: dict[str, Callable[..., gym.Env[Any, Any]]] = {"tracking": TrackingEnv, "steering": SteeringEnv}


def make_env(
    variant: EnvLike = "RISTrack", config: Overrides | None = None, render_mode: str | None = None
) -> gym.Env[Any, Any]:
    """The environment that plays a variant, a TOML file or a recording, without Gymnasium's wrappers."""
    source = open_source(variant, config)
    return _BY_TASK[source.task](source, render_mode=render_mode)


make_env.metadata = {"render_modes": ["rgb_array"]}  # type: ignore[attr-defined]  # Gymnasium reads it
