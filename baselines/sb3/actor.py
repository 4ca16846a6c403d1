"""A trained policy's deterministic half in NumPy, which loads no torch and answers ten times sooner."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from risenv.arrays import FloatArray
from risenv.errors import RisenvError
from trackers.layout import Layout
from trackers.weights import compact, read_weights, write_weights


@dataclass
class Actor:
    """Layers with a ReLU between them.

    Attributes:
        layers: Each one's weight (outputs, inputs) and bias (outputs,), float32.
        squashed: Whether a tanh bounds the action, as in SAC. Otherwise it is clipped, as in PPO.
        layout: Of the site that it was trained on, where that is known.
    """

    layers: list[tuple[FloatArray, FloatArray]]
    squashed: bool
    layout: Layout | None = None

    @classmethod
    def of(cls, model: Any, layout: Layout | None = None) -> "Actor":
        """From a PPO or SAC model whose activation is ReLU."""
        policy = model.policy
        if policy.squash_output:
            policy, modules = policy.actor, [*policy.actor.latent_pi, policy.actor.mu]
        else:
            modules = [*policy.mlp_extractor.policy_net, policy.action_net]
        pairs = [(module.weight, module.bias) for module in modules if hasattr(module, "weight")]
        if hasattr(policy.features_extractor, "as_one_layer"):
            pairs.insert(0, policy.features_extractor.as_one_layer())
        layers = [(weight.numpy(force=True).copy(), bias.numpy(force=True).copy()) for weight, bias in pairs]
        return cls(layers, policy.squash_output, layout)

    @property
    def observation_space(self) -> spaces.Box:
        return spaces.Box(-np.inf, np.inf, self.layers[0][0].shape[1:])

    def predict(self, obs: FloatArray, deterministic: bool = True) -> tuple[FloatArray, None]:
        """As Stable-Baselines3's, for one observation."""
        for weight, bias in self.layers[:-1]:
            obs = np.maximum(weight.dot(obs) + bias, 0)
        weight, bias = self.layers[-1]
        action = weight.dot(obs) + bias
        return np.tanh(action) if self.squashed else np.minimum(np.maximum(action, -1), 1), None

    def save(self, path: Path, learner: str) -> None:
        arrays = {f"{index}.weight": compact(weight) for index, (weight, _) in enumerate(self.layers)}
        arrays |= {f"{index}.bias": bias for index, (_, bias) in enumerate(self.layers)}
        layout = self.layout and self.layout.model_dump(mode="json")
        write_weights(path, learner, arrays, {"squashed": self.squashed, "layout": layout})

    @classmethod
    def load(cls, path: Path, learner: str) -> "Actor":
        arrays, header = read_weights(path, [learner])
        try:
            layers = [
                (arrays[f"{index}.weight"].astype(np.float32), arrays[f"{index}.bias"].astype(np.float32))
                for index in range(len(arrays) // 2)
            ]
            layout = Layout.stored(path, header["layout"]) if header.get("layout") else Layout.recorded(path)
            actor = cls(layers, bool(header["squashed"]), layout)
            actor.predict(np.zeros(layers[0][0].shape[1], np.float32))
        except (KeyError, IndexError, ValueError):
            raise RisenvError(f"{path} is damaged: its layers do not make a policy.") from None
        return actor
