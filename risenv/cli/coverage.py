"""`risenv coverage`."""

from pathlib import Path
from typing import Annotated

import typer

from risenv.cli import outputs
from risenv.cli.options import Env, Options, Overwrite, Scheduler, Set, TrackerName, Workers, parse_pairs
from risenv.errors import RisenvError
from risenv.files import Destination

_FORMATS = (".png", ".pdf", ".svg", ".csv")
_TABLE = outputs.table("x,y,z,reached,error,share,bound")


def coverage(
    tracker: TrackerName,
    env: Env = "RISTrack",
    out: Annotated[
        list[Path] | None,
        typer.Option(help="The map as .png, .pdf, .svg or .csv. Repeats.  [default: coverage.png]"),
    ] = None,
    threshold: Annotated[float, typer.Option(help="The error in metres that counts as covered.")] = 1.0,
    spacing: Annotated[
        float | None, typer.Option(help="Of the cells, in metres.  [default: about 256 cells]")
    ] = None,
    height: Annotated[float | None, typer.Option(help="Of the UE, in metres.  [default: the middle]")] = None,
    episodes: Annotated[int, typer.Option(help="At each place.")] = 4,
    overrides: Set = None,
    option: Options = None,
    results: Annotated[
        Path | None, typer.Option(help="A folder for finished episodes. A rerun resumes from it.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Map a tracker's error over the area, beside the bound."""
    destinations = []
    for path in dict.fromkeys(out or [Path("coverage.png")]):
        if (suffix := path.suffix.lower()) not in _FORMATS or path.is_dir():
            raise RisenvError(f"{path}: name a file that ends in {', '.join(_FORMATS)}.")
        kind = _TABLE if suffix == ".csv" else outputs.picture(suffix, "coverage")
        destinations.append(Destination(path, kind, overwrite))

    from risenv.evaluation.coverage import coverage as survey
    from risenv.evaluation.execution.pools import usable_cores

    found = survey(
        tracker,
        env,
        config=parse_pairs(overrides),
        spacing=spacing,
        height=height,
        episodes=episodes,
        threshold=threshold,
        options=parse_pairs(option, "--option"),
        results=results,
        workers=usable_cores() if workers is None else workers,
        scheduler=scheduler,
    )
    print(f"{found}.")

    from risenv.plots import coverage_map

    for destination in destinations:
        with destination.write() as scratch:
            if scratch.suffix.lower() == ".csv":
                found.table().to_csv(scratch, index=False, float_format="%.8g")
            else:
                figure = coverage_map(found)[0].figure.figure
                signed = {"Creator": outputs.maker("coverage")}
                figure.savefig(scratch, dpi=120, bbox_inches="tight", metadata=signed)
        print(f"Saved {destination.path}.")
