"""Train PPO to find and follow a user with eight pilots, from the reward alone, and score it.

python sense_with_sb3.py [--quick]
"""

import sys
import time

import gymnasium as gym
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

import risenv
from risenv.rl import PolicyTracker, wrap_sensing

QUICK = "--quick" in sys.argv
VARIANT = "RISSense"


def make_env():
    """The action moves the estimate, zooms, and points each pilot. The reward is minus the error."""
    return wrap_sensing(gym.make(f"risenv/{VARIANT}-v0"))


model = PPO(
    "MlpPolicy",
    DummyVecEnv([make_env] * (8 if QUICK else 32)),  # one process, and one call of the network for all
    n_steps=40,
    batch_size=320,
    n_epochs=5,
    learning_rate=lambda remaining: 1.5e-3 * remaining,
    gamma=0.8,  # where the pilots point pays off within a few frames
    gae_lambda=0.8,
    policy_kwargs={"log_std_init": -1.3},  # larger random moves lose the user
    seed=0,
)
model.learn(1 if QUICK else 400_000)
print(f"Trained for {model.num_timesteps:,} steps, after {time.process_time():.0f} s of CPU")

results = risenv.evaluate([PolicyTracker(model), "centre"], VARIANT, episodes=2 if QUICK else 1000)
print(
    results.summary()[["tracker", "score", "low", "high", "median", "over_1m"]]
    .round(3)
    .to_string(index=False)
)
