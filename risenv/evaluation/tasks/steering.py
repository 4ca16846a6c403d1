"""The steering task: playing a policy through episodes, and what sums them up."""

from collections.abc import Iterable, Iterator
from time import process_time
from typing import Any

import numpy as np

from risenv.arrays import FloatArray
from risenv.evaluation.tasks import READING, RESETTING, STEP, Cursor, Steps, Task
from risenv.site import Site

LAST_SHARE = 0.1
LOST_BELOW = 0.25
"""A user is lost if, over the episode's `LAST_SHARE`, the SNR is under this share of an aimed beam's."""


class Oracle:
    """Aims at where the user will be next, within the step's limit and with the same hardware."""

    reads_geometry = True
    env: Any = None

    def reset(self, site: Site) -> None:
        pass

    def act(self, obs: FloatArray) -> FloatArray:
        return self.env.oracle_action()


def play(
    policy: Any, source: Any, split: str, indices: Iterable[int], cursor: Cursor
) -> Iterator[tuple[Steps, float]]:
    """Each episode's steps and the policy's seconds."""
    from risenv.envs.steering import SteeringEnv  # loads numba

    env, site = SteeringEnv(source), source.site
    if type(policy) is Oracle:
        policy.env = env
    count = source.config.episode.frames
    for index in indices:
        cursor[STEP] = READING
        obs, _ = env.reset(options={"episode": f"{split}/{index}"})
        cursor[STEP] = RESETTING
        start = process_time()
        policy.reset(site)
        seconds = process_time() - start
        rates, truth, los = (
            np.empty((2, count), np.float32),
            np.empty((count, 3), np.float32),
            np.empty(count, np.int8),
        )
        for step in range(count):
            cursor[STEP] = step
            start = process_time()
            action = policy.act(obs)
            seconds += process_time() - start
            obs, rates[0, step], _, _, info = env.step(action)
            rates[1, step], truth[step], los[step] = info["aimed_rate"], info["position"], info["los"]
        time = np.arange(1, count + 1) * site.frame
        yield {"time": time, "rate": rates[0], "aimed_rate": rates[1], "truth": truth, "los": los}, seconds


def episode_scores(steps: Steps, headline: str) -> FloatArray:
    """Each episode's mean rate in bit/s/Hz."""
    return np.bincount(steps["episode"], steps["rate"]) / np.bincount(steps["episode"])


def lost(steps: Steps) -> FloatArray:
    """1 for each episode that ends with the user lost, else 0."""
    late = steps["time"] > (1 - LAST_SHARE) * steps["time"].max() * (1 + 1e-9)
    snr, aimed = (
        np.bincount(steps["episode"], late * np.expm1(np.log(2) * steps[name].astype(float)))
        for name in ("rate", "aimed_rate")
    )
    return (snr < LOST_BELOW * aimed).astype(float)


def summarise(steps: Steps, headline: str) -> dict[str, float]:
    """The share of users lost, and the rates over all steps in bit/s/Hz."""
    rate, clear = steps["rate"].astype(float), steps["los"] == 1
    return {
        "lost": float(lost(steps).mean()),
        "median": float(np.median(rate)),
        "p10": float(np.quantile(rate, 0.1)),
        "los_share": float(clear.mean()),
        "los_rate": float(rate[clear].mean()) if clear.any() else np.nan,
        "nlos_rate": np.nan if clear.all() else float(rate[~clear].mean()),
    }


def samples(steps: Steps, streams: list[str], headline: str) -> Steps:
    """The columns of `Results.samples`."""
    truth = {axis: steps["truth"][:, index] for index, axis in enumerate("xyz")}
    return {"time": steps["time"], **truth} | {name: steps[name] for name in ("rate", "aimed_rate", "los")}


TASK = Task(
    play=play,
    scores=episode_scores,
    metrics=summarise,
    samples=samples,
    unit="bit/s/Hz",
    higher_is_better=True,
    columns={"lost": "Lost", "los_rate": "Clear", "nlos_rate": "Blocked"},
    score_name=str.capitalize,
    has_episodes=False,
    references={"oracle": "risenv.evaluation.tasks.steering:Oracle"},
)
