"""A sweep as one table: a line for each tracker, and a column for each value."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from risenv.evaluation.results import cells
from risenv.evaluation.results.ranking import Row, Table
from risenv.evaluation.results.sweeps import Point, Sweep


@dataclass(frozen=True)
class Cell:
    score: str = ""
    interval: str = ""
    best: bool = False


@dataclass(frozen=True)
class Line:
    name: str
    cells: list[Cell]
    geometry: str
    given: str


@dataclass(frozen=True)
class Grid:
    """A sweep in words, with a name that is safe in a link or a file's name."""

    anchor: str
    sweep: Sweep

    @property
    def title(self) -> str:
        return f"{self.sweep.points[0].row.first.domain.name} against {self.sweep.key}"

    @property
    def caption(self) -> str:
        tables = [point.table for point in self.sweep.points]
        counts = sorted({table.first.episodes for table in tables})
        caption = cells.caption(min(tables, key=lambda table: table.first.episodes))
        more = f" Some scores are of up to {counts[-1]:,} episodes." * (len(counts) > 1)
        shared = self.sweep.shared and f" With {', '.join(self.sweep.shared)}."
        return f"{caption}{more}{shared or ''} The best at each setting is in bold, whatever its class."

    @property
    def lines(self) -> list[Line]:
        return [
            Line(
                self.sweep.title(name),
                [_cell(point) for point in points],
                self._by_value(points, cells.geometry),
                self._by_value(points, lambda row: cells.given(row.first.card)),
            )
            for name, points in self.sweep.lines.items()
        ]

    @property
    def notes(self) -> list[tuple[str, str]]:
        """Each line that lacks a score somewhere, and why."""
        return [
            (name, self._by_value(points, _problem))
            for name, points in self.sweep.lines.items()
            if any(point and point.row.unscored for point in points)
        ]

    def _by_value(self, points: Iterable[Point | None], describe: Callable[[Row], str]) -> str:
        """One text for the line, or else each text with the values at which it holds."""
        ticks = defaultdict(list)
        for tick, point in zip(self.sweep.ticks, points, strict=True):
            if point:
                ticks[describe(point.row)].append(tick)
        if len(ticks) == 1:
            return next(iter(ticks))
        return "; ".join(f"at {', '.join(where)}: {text}" for text, where in ticks.items() if text)


def best(table: Table) -> Row | None:
    """The best score of any class that ranks."""
    rows = [row for row in table.rows if row.rank is not None]
    return (max if table.task.higher_is_better else min)(rows, key=lambda row: row.score, default=None)


def _cell(point: Point | None) -> Cell:
    if point is None:
        return Cell()
    row = point.row
    interval = "" if math.isnan(row.interval[0]) else cells.interval(row)
    return Cell(cells.number(row.score), interval, row is best(point.table))


def _problem(row: Row) -> str:
    return f"{row.unscored.status}: {row.unscored.note}" if row.unscored else ""
