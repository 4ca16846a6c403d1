"""Running a Stable-Baselines3 algorithm for a number of episodes."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.vec_env import DummyVecEnv

from baselines.sb3.imitation import imitate
from baselines.sb3.progress import Progress
from risenv.evaluation.protocols import TrainingData
from trackers.training.precision import find_device

_FINAL_RATE = 0.02  # of the first learning rate


class _NoInfo(gym.Wrapper[Any, Any, Any, Any]):
    """`DummyVecEnv` deep-copies every info, which takes as long as a step."""

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        return *self.env.step(action)[:4], {}


def learn(
    algorithm: str,
    settings: dict[str, Any],
    make_env: Callable[[], gym.Env[Any, Any]],
    episodes: int,
    data: TrainingData,
    seed: int,
) -> Any:
    """A trained model with ReLU networks. The learning rate falls linearly over the episodes.

    Args:
        algorithm: `PPO` or `SAC`.
        settings: The algorithm's own arguments; `envs`, how many environments are stepped side by side; and
            optionally `imitation`, the share of the episodes in which PPO first imitates the oracle.
    """
    settings = dict(settings)
    rate, imitated = settings.pop("learning_rate"), int(settings.pop("imitation", 0) * episodes)
    envs = DummyVecEnv([lambda: _NoInfo(make_env())] * min(settings.pop("envs"), episodes))
    settings["policy_kwargs"] = {"activation_fn": torch.nn.ReLU, **settings["policy_kwargs"]}
    # Asked for by name, a device that is missing would give way to the CPU in silence.
    model = getattr(stable_baselines3, algorithm)(
        "MlpPolicy", envs, rate, seed=seed, device=find_device(data.device), **settings
    )
    progress = Progress(model.policy, episodes, data.checkpoint)
    model.lr_schedule = lambda _: rate * max((episodes - progress.done) / (episodes - imitated), _FINAL_RATE)
    # Each environment adds its index to the seed, so seeds that are near would share their episodes.
    rng = np.random.default_rng([seed, progress.done])
    envs.seed(int(rng.integers(2**62)))
    if progress.done < imitated:
        imitate(model, progress, imitated, rng)
    if progress.done < episodes:
        model.learn(2**62, lambda step, _: progress.count(step["rewards"], step["dones"]), log_interval=None)
    return model
