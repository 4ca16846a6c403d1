"""`risenv train`."""

from pathlib import Path
from typing import Annotated

import typer

from risenv.cli.options import Device, Envs, Options, Overwrite, Seed, Set, TrackerName, parse_pairs


def train(
    tracker: TrackerName,
    env: Envs = None,
    out: Annotated[
        Path | None, typer.Option(help="The weights file.  [default: TRACKER.safetensors]")
    ] = None,
    episodes: Annotated[
        int | None, typer.Option(help="Training episodes in all.  [default: the learner's]")
    ] = None,
    seed: Seed = 0,
    device: Device = "cpu",
    option: Options = None,
    overrides: Set = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a tracker or a policy, mixing several --env evenly. A rerun resumes an interrupted training."""
    from risenv.evaluation import learning

    out = out or Path(f"{Path(tracker).name.rpartition(':')[2]}.safetensors")
    learning.train(
        tracker,
        env or "RISTrack",
        episodes=episodes,
        seed=seed,
        config=parse_pairs(overrides),
        options=parse_pairs(option, "--option"),
        device=device,
        out=out,
        overwrite=overwrite,
    )
    print(f"Saved {out}. Use it as {tracker}@{out}")
