"""Gymnasium ids for the variants."""

import gymnasium as gym

from risenv.config.variants import variant_id, variant_names


def register_variants() -> None:
    """Register `risenv/<name>-v0` for every variant."""
    for name in variant_names():
        # Gymnasium merges keyword arguments shallowly, so `config` is left to the user.
        gym.register(variant_id(name), entry_point="risenv.envs.making:make_env", kwargs={"variant": name})
