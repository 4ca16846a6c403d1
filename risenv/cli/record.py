"""`risenv record`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from risenv.cli.options import Env, Overwrite, Set, parse_pairs
from risenv.errors import RisenvError
from risenv.evaluation.settings import parse_value


def record(
    out: Annotated[Path, typer.Option(help="The new .h5 file.")],
    env: Env = "RISTrack",
    episodes: Annotated[
        int | None, typer.Option(help="Episodes of each split.  [default: 100, or all of a recording's]")
    ] = None,
    split: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=EPISODES]", help="A split to record. Repeats.  [default: all five]"),
    ] = None,
    overrides: Set = None,
    overwrite: Overwrite = False,
) -> None:
    """Write an environment's episodes to an HDF5 file, which MATLAB reads and any command takes as --env."""
    from risenv.episodes import recording

    by_split: dict[str, Any] = {}
    for name, _, text in (asked.partition("=") for asked in split or ()):
        count = parse_value(text) if text else episodes
        if by_split.setdefault(name, count) != count:
            raise RisenvError(f"--split gives {name} twice, with different numbers of episodes.")
    counts = recording.record(
        out, env, by_split or episodes, config=parse_pairs(overrides), overwrite=overwrite
    )
    held = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    print(f"Saved {out} ({out.stat().st_size / 1e6:,.1f} MB): {held} episodes.")
