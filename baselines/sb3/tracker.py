"""Tracking learned from the reward alone."""

from dataclasses import replace
from typing import Any, ClassVar

import gymnasium as gym

from baselines.sb3.agent import Agent
from risenv.arrays import FloatArray, Observation
from risenv.rl import PolicyTracker, wrap_tracking
from risenv.site import Area, Site


class PPOTracker(Agent):
    """PPO on `wrap_tracking(env)` with the `StreamExtractor` and no discount."""

    name = "ppo-tracker"
    algorithm = "PPO"
    training_episodes = 10_000
    defaults: ClassVar[dict[str, Any]] = {
        "envs": 32,
        "width": 128,
        "depth": 1,
        "learning_rate": 1e-3,
        "exploration": 0.3,
        "n_steps": 32,
        "batch_size": 256,
        "n_epochs": 8,
        "gamma": 0.0,
    }

    def wrap(self, env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
        return wrap_tracking(env)

    def arguments(self) -> dict[str, Any]:
        from baselines.sb3.extractor import StreamExtractor  # loads torch

        arguments = super().arguments()
        arguments["policy_kwargs"]["features_extractor_class"] = StreamExtractor
        return arguments

    def reset(self, site: Site) -> None:
        if layout := self.actor.layout:  # its actions span the area that it was trained on
            shift = layout.require(site)
            site = replace(site, area=Area(layout.area.low + shift, layout.area.high + shift))
        self._tracker = PolicyTracker(self.actor)
        self._tracker.reset(site)

    def observe(self, obs: Observation) -> None:
        self._tracker.observe(obs)

    def estimate(self) -> FloatArray:
        return self._tracker.estimate()
