"""`risenv evaluate`."""

import json
import math
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from risenv.cli.options import Envs, Options, Scheduler, Set, Workers, parse_pairs
from risenv.errors import RisenvError
from risenv.evaluation.settings import parse_values, split_pairs

if TYPE_CHECKING:
    from risenv.evaluation.results import Results


def evaluate(
    trackers: Annotated[
        list[str],
        typer.Argument(help="Names, module:object or file.py:object, each optionally with @weights."),
    ],
    env: Envs = None,
    episodes: Annotated[int | None, typer.Option(help="Test episodes.  [default: 1000]")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for results. A rerun resumes from it.")] = None,
    overrides: Set = None,
    sweep: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B,C", help="Score each value. Several make a grid.")
    ] = None,
    option: Options = None,
    name: Annotated[list[str] | None, typer.Option(help="A label for each tracker, in order.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    time_limit: Annotated[
        float | None, typer.Option(help="A tracker's seconds an episode.  [default: 120 + 20 x its duration]")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every metric as JSON.")] = False,
) -> None:
    """Score trackers or policies on the same test episodes."""
    from risenv.evaluation import harness
    from risenv.evaluation.execution.pools import usable_cores

    if name and not len(set(name)) == len(name) == len(trackers):
        raise RisenvError(f"Give --name once for each of the {len(trackers)} trackers, and all different.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", harness.TrackerFailure)
        results = harness.evaluate(
            dict(zip(name, trackers, strict=True)) if name else trackers,
            env or "RISTrack",
            episodes=episodes,
            config=parse_pairs(overrides),
            sweep={key: parse_values(values) for key, values in split_pairs(sweep, "--sweep").items()},
            options=parse_pairs(option, "--option"),
            out=out,
            workers=usable_cores() if workers is None else workers,
            scheduler=scheduler,
            time_limit=time_limit,
        )
    (_print_json if as_json else _print_tables)(results)
    for failed in results.failures:
        if failed.problem and failed.problem.traceback:
            print(f"{failed.tracker} raised in:\n{failed.problem.traceback}", end="", file=sys.stderr)
        print(f"Error: {failed.tracker} failed on {failed.env}: {failed.note}", file=sys.stderr)
    if results.failures:
        raise typer.Exit(1)
    if all(result.status == "unsupported" or result.card.reference for result in results):
        raise RisenvError(f"Nothing was scored: {results[0].note}")


def _print_json(results: "Results") -> None:
    records = [
        {
            key: None if isinstance(value, float) and math.isnan(value) else value
            for key, value in record.items()
        }
        for record in results.records()
    ]
    print(json.dumps(records, indent=1))


def _print_tables(results: "Results") -> None:
    from risenv.cli.terminal import say, show_table
    from risenv.evaluation.results import cells

    for index, table in enumerate(results.tables()):
        say(("\n" if index else "") + table.title, "bold")
        say(cells.caption(table), "dim")
        figures = cells.figures(table)
        rows = [
            (
                cells.rank(row),
                f"{row.name} ({cells.seeds(row)})" if cells.seeds(row) else row.name,
                cells.number(row.score),
                cells.interval(row),
                *(cells.metric(row, name) for name in figures),
                category,
            )
            for category, members in cells.scored(table).items()
            for row in members
        ]
        if rows:
            headings = ["#", "Tracker", "Score", "95% interval", *figures.values(), "Class"]
            show_table(headings, rows, numeric=range(2, len(headings) - 1))
        for row in table.rows:
            if row.unscored is None and (card := row.first.card).differs:
                say(f"{row.name}: learned from {card.stages[-1].domain}, which {cells.differences(card)}.")
        for subject, note in cells.notes(table):
            say(f"{subject}: {note}")
