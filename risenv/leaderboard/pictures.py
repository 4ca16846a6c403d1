"""The leaderboard's plots."""

import io
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from matplotlib.axes import Axes
from PIL import Image

from risenv import plots
from risenv.drawing.style import FAINT, VERBATIM, line_style, new_axes
from risenv.evaluation.results import Result, cells
from risenv.evaluation.results.ranking import Row, Table
from risenv.evaluation.results.storage import slug
from risenv.files import atomic
from risenv.leaderboard.layout import Board, Picture, best

_DOTS_PER_INCH = 130
_MOST_CURVES = 12


def draw(board: Board, folder: Path) -> None:
    """Write the pictures under `folder`, and enter them on the board."""
    swept = set()
    for index, (key, results) in enumerate(_sweeps(board)):
        name = results[0].domain.name
        caption = f"{name}: the score against {key}, with 95% intervals."
        board.sweeps.append(_save(plots.sweep(results, key), folder, f"sweep-{index}-{slug(key)}", caption))
        swept |= set(results)
    for section in board.sections:
        # A sweep is one picture, however many points it has.
        if not (section.table.first.domain.overrides and swept.intersection(section.table.results)):
            section.pictures = [
                _save(ax, folder, f"{section.anchor}-{kind}", caption)
                for kind, ax, caption in _plots(section.table)
            ]


def _sweeps(board: Board) -> Iterator[tuple[str, list[Result]]]:
    """Each key that was given several values, with the results that can share its axes."""
    groups: dict[tuple[str, str, str], list[Result]] = defaultdict(list)
    for section in board.sections:
        for result in section.table.results:
            for key in result.domain.overrides if math.isfinite(result.score) else ():
                groups[result.domain.name, result.headline, key].append(result)
    for (_, _, key), results in groups.items():
        values = {repr(result.domain.overrides[key]) for result in results}
        configurations = {(result.env, result.domain.fingerprint) for result in results}
        if len(values) > 1 and len(configurations) == len(dict(configurations)):
            yield key, results


def _plots(table: Table) -> Iterator[tuple[str, Axes, str]]:
    rows = [row for row in table.rows if math.isfinite(row.score)]
    if not rows:
        return
    if not table.task.has_episodes:
        yield "scores", _scores(table, rows), "Scores with their 95% intervals."
        return
    shown = sorted(rows, key=lambda row: row.score)[:_MOST_CURVES]
    whose = f", for the best {len(shown)}" if len(shown) < len(rows) else ""
    yield "errors", plots.cdf([row.first for row in shown]), f"The distribution of the error{whose}."
    leader = best(table) or shown[0]
    yield "map", plots.error_map([leader.first], ax=new_axes()), f"The error of {leader.name}, from above."


def _scores(table: Table, rows: list[Row]) -> Axes:
    rows = sorted(rows, key=lambda row: row.score, reverse=not table.task.higher_is_better)
    ax = new_axes(height=1.2 + 0.35 * len(rows))
    ax.hlines(range(len(rows)), *zip(*(row.interval for row in rows), strict=True), **line_style(0))
    ax.plot([row.score for row in rows], range(len(rows)), "o", ms=4, color=line_style(0)["color"])
    ax.set_yticks(range(len(rows)), [row.name for row in rows], **VERBATIM)
    ax.set(xlabel=cells.score_name(table), ylim=(-0.6, len(rows) - 0.4))
    ax.grid(color=FAINT, lw=0.6)
    return ax


def _save(ax: Axes, folder: Path, name: str, caption: str) -> Picture:
    """With a palette, which makes a plot a third of the size."""
    drawn, path = io.BytesIO(), f"plots/{name}.png"
    figure = ax.get_figure(root=True)
    assert figure is not None
    figure.savefig(drawn, format="tiff", dpi=_DOTS_PER_INCH, facecolor="white")
    image = Image.open(drawn).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
    with atomic(folder / path) as scratch:
        image.save(scratch)
    return Picture(path, caption, *image.size)
