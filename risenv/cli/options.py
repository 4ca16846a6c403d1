"""Arguments that several commands share. `parse_pairs` reads the values of `Set` and `Options`."""

from typing import Annotated

import typer

from risenv.evaluation.settings import parse_pairs as parse_pairs

TrackerName = Annotated[
    str,
    typer.Argument(
        metavar="TRACKER", help="A name, module:object or file.py:object, then optionally @weights."
    ),
]
Env = Annotated[str, typer.Option("--env", metavar="ENV", help="A variant, a TOML file or a recording.")]
Envs = Annotated[
    list[str] | None,
    typer.Option(
        "--env", metavar="ENV", help="A variant, a TOML file or a recording. Repeats.  [default: RISTrack]"
    ),
]
Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Override the configuration, as in noise.snr_db=0. Repeats."
    ),
]
Options = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="KEY=VALUE", help="An argument of the tracker's constructor. Repeats."),
]
Workers = Annotated[
    int | None, typer.Option(help="Processes; 0 runs in this one, for a debugger.  [default: the cores]")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler that you trust.")]
Seed = Annotated[int, typer.Option("--seed", help="The learner's seed.")]
Device = Annotated[str, typer.Option("--device", help="Where to compute, such as cpu or cuda.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing file of the same kind.")]
