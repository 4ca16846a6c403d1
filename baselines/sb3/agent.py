"""What the learners that Stable-Baselines3 trains have in common."""

import math
from pathlib import Path
from typing import Any, ClassVar

import gymnasium as gym

from baselines.sb3.actor import Actor
from risenv.errors import RisenvError, suggest
from risenv.evaluation.players.provenance import loaded
from risenv.evaluation.protocols import TrainingData
from trackers.layout import Layout
from trackers.weights import shipped


class Agent:
    """Trains with Stable-Baselines3, and keeps the `Actor`.

    Args:
        settings: Any of the class's `defaults`. They are the algorithm's own arguments, but for `envs` and
            `imitation` (see `learn`), the networks' `width` and `depth`, and `exploration`, the deviation of
            PPO's first actions.
    """

    name: ClassVar[str]
    algorithm: ClassVar[str]
    defaults: ClassVar[dict[str, Any]]
    training_episodes: ClassVar[int]
    reads_geometry = False

    def __init__(self, **settings: Any) -> None:
        for key, value in settings.items():
            if key not in self.defaults:
                raise RisenvError(f"{self.name} has no option {key!r}. {suggest(key, self.defaults)}")
            whole = isinstance(self.defaults[key], int)
            low, high = (1 + (key == "batch_size"), 10**7) if whole else (1e-9 * (key == "exploration"), 1)
            if type(value) not in ((int,) if whole else (int, float)) or not low <= value <= high:
                kind = f"a {'whole ' * whole}number from {low:g} to {high:,}"
                raise RisenvError(f"{self.name}'s {key} should be {kind}, not {value!r}.")
        self.settings = self.defaults | settings
        self._actor: Actor | None = None

    @classmethod
    def shipped_weights(cls) -> dict[str, Path]:
        return shipped(cls.name)

    @property
    def actor(self) -> Actor:
        if self._actor is None:
            raise RisenvError(
                f"{self.name} has no weights. Train it with: risenv train {self.name} --env ..."
            )
        return self._actor

    def wrap(self, env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
        """The environment as the agent learns on it."""
        raise NotImplementedError

    def arguments(self) -> dict[str, Any]:
        """The settings as `learn` takes them."""
        arguments = dict(self.settings)
        policy: dict[str, Any] = {"net_arch": [arguments.pop("width")] * arguments.pop("depth")}
        if "exploration" in arguments:
            policy["log_std_init"] = math.log(arguments.pop("exploration"))
        return arguments | {"policy_kwargs": policy}

    def fit(self, data: TrainingData, *, seed: int) -> None:
        from baselines.sb3.training import learn  # loads torch

        if (make_env := data.make_env) is None:
            raise RisenvError(f"{self.name} learns by playing, so its training data needs make_env.")
        episodes = data.episodes or self.training_episodes
        model = learn(self.algorithm, self.arguments(), lambda: self.wrap(make_env()), episodes, data, seed)
        self._actor = Actor.of(model, Layout.of(data.site))

    def save(self, path: Path) -> None:
        self.actor.save(path, self.name)

    def load(self, path: Path) -> None:
        self._actor = Actor.load(path, self.name)
        loaded(self, path)
