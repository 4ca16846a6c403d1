"""`risenv leaderboard`."""

from pathlib import Path
from typing import Annotated

import typer

from risenv.cli.options import Overwrite


def leaderboard(
    results: Annotated[list[Path], typer.Argument(help="Folders that `risenv evaluate --out` wrote.")],
    out: Annotated[Path, typer.Option(help="The leaderboard's folder.")] = Path("board"),
    title: Annotated[str, typer.Option(help="The page's heading.")] = "Leaderboard",
    plots: Annotated[bool, typer.Option(help="Draw the plots.")] = True,
    overwrite: Overwrite = False,
) -> None:
    """Rank results as a page that works offline, and as Markdown, CSV and LaTeX."""
    from risenv.evaluation.results import load_results
    from risenv.leaderboard import write_leaderboard

    page = write_leaderboard(load_results(*results), out, title=title, plots=plots, overwrite=overwrite)
    print(f"Wrote {page}, with README.md, scores.csv and table.tex beside it.")
