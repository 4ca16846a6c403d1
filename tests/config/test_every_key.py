"""No key is silently ignored: a change either alters what a user gets, or is refused."""

import hashlib

import gymnasium as gym
import pytest

import risenv
from risenv.config.loading import load_config
from risenv.config.variants import variant_id, variant_names
from tests.support import leaves

BASES = ["RISTrack", "RISTrack-Chaotic", "RISTrack-Field", "DMATrack", "DMATrack-Lossy"]
BASES += ["RISSense-Blockage", "DMASense"]
BASES += [name for name in variant_names() if name.endswith("Beam")]
WORDS = [
    "online_axial",
    "still",
    "array",
    "traced",
    "statistical",
    "never",
    "always",
    "each",
    "phases",
    "sub6_ris",
    "heading",
]


def behaviour(variant, config):
    """A hash of the metric that ranks, and of the observations and rewards of a few seeded steps."""
    env, digest = gym.make(variant_id(variant), config=config).unwrapped, hashlib.sha256()
    digest.update(f"{env.source.headline} {env.site.orientation_known}".encode())
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(7)]
    for seed in range(3):
        env.reset(seed=seed)
        for step in range(250):
            obs, reward, terminated, truncated, _ = env.step(actions[step % 7])
            for values in obs.values() if isinstance(obs, dict) else [obs]:
                digest.update(values.ravel()[::7].tobytes())
            digest.update(repr((reward, truncated)).encode())
            if terminated or truncated:
                break
    return digest.hexdigest()


def other_values(value):
    """Candidates, of which the first that is accepted is tried."""
    match value:
        case bool():
            return [not value]
        case int():
            return [value + 1]
        case float():
            return [value * 0.6] if value else [0.25, 1e-7]
        case str():
            return [word for word in WORDS if word != value]
        case [*items] if all(isinstance(item, int) for item in items):
            return [[item + 1 for item in items]]
        case [*items]:
            return [[item + 0.3 for item in items]]
    return [0.01, 2, [1.0, 2.0], [1.0, 2.0, 3.0], [[0, 0, 0], [0, 0.1, 0]]]  # the key is off


@pytest.mark.parametrize("variant", BASES)
def test_every_key_changes_something_or_is_refused(variant):
    unchanged, ignored, accepted = behaviour(variant, None), [], 0
    keys = leaves(load_config(variant).config.model_dump(mode="json"))
    for key, value in keys.items():
        for other in other_values(value):
            try:
                ignored += [f"{key} = {other}"] * (behaviour(variant, {key: other}) == unchanged)
            except risenv.RisenvError:
                continue
            accepted += 1
            break
    # The sides matter only where a path comes from behind, which tests/scenario/test_sides.py holds.
    assert not [change for change in ignored if "two_sided" not in change]
    assert accepted > 0.6 * len(keys)
