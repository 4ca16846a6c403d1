"""A released variant's episodes never change: another distribution needs another version.

`python -m tests.config.test_variants` pins the variants that are not pinned yet.
"""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import flatten

from risenv.config.variants import variant_id, variant_names

PINS = Path(__file__).parent / "released_variants.json"
EPISODES = [f"test/{index}" for index in range(22)] + ["train/0", "validation/5"]


def summary(env, episode):
    """An episode's steps, and sums over all of them: of positions, of rewards and of mixed observations."""
    obs, info = env.reset(options={"episode": episode})
    box = env.action_space["position"] if isinstance(env.action_space, gym.spaces.Dict) else env.action_space
    mixing = np.cos(np.arange(gym.spaces.flatdim(env.observation_space)))
    rows, done = [], False
    while not done:
        values, position = flatten(env.observation_space, obs).astype(float), info["position"]
        obs, reward, terminated, truncated, info = env.step(box.low / 8 * np.cos(len(rows)))
        rows.append([position @ [1, 2, 3], reward, values @ mixing / np.linalg.norm(values)])
        done = terminated or truncated
    return [len(rows), *(np.sum(rows, axis=0) / len(rows) ** 0.5).round(5).tolist()]


def pin(env_id):
    env = gym.make(env_id).unwrapped
    return {"hash": env.source.fingerprint, "episodes": [summary(env, episode) for episode in EPISODES]}


@pytest.mark.parametrize("env_id", [variant_id(name) for name in variant_names()])
def test_a_variant_is_as_it_was_released(env_id):
    found, released = pin(env_id), json.loads(PINS.read_text())[env_id]
    assert found["hash"] == released["hash"]
    np.testing.assert_allclose(found["episodes"], released["episodes"], rtol=0, atol=1e-3)


if __name__ == "__main__":
    pins = json.loads(PINS.read_text())
    pins |= {name: pin(name) for name in map(variant_id, variant_names()) if name not in pins}
    lines = [f'  "{name}": {json.dumps(each)}' for name, each in sorted(pins.items())]
    PINS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
