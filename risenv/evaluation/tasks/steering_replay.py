"""Playing one steering episode for a closer look."""

from collections.abc import Collection
from typing import Any

import numpy as np

from risenv.envs.steering import SteeringEnv
from risenv.episodes.sources import Source
from risenv.evaluation.tasks import Blame, Moments, Replay, Transcript
from risenv.evaluation.tasks.steering import play


def transcribe(
    policy: Any,
    source: Source,
    index: int,
    blame: Blame,
    like: Transcript | None = None,
    unasked: Collection[str] = (),
) -> Transcript:
    """A policy's actions show in what they earn, and none can be left unasked."""
    with blame(f"episode train/{index}"):
        [(steps, _)] = play(policy, source, "train", [index], [0, 0])
    return Transcript({"act": np.asarray(steps["rate"], float)})


def moments(policy: Any, source: Source, split: str, index: int, title: str) -> Moments:
    env = SteeringEnv(source, render_mode="rgb_array")
    obs, _ = env.reset(options={"episode": f"{split}/{index}"})
    policy.reset(env.site)
    steps, truncated = 0, False
    while not truncated:
        obs, _, _, truncated, _ = env.step(policy.act(obs))
        yield steps * source.site.frame, env.render
        steps += 1


REPLAY = Replay(transcribe, moments)
