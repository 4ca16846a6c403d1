"""What a leaderboard holds, whatever its format."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from risenv.config.variants import about, variant_names
from risenv.errors import RisenvError
from risenv.evaluation.results import Result, Results, cells
from risenv.evaluation.results.ranking import Row, Table
from risenv.evaluation.results.storage import slug
from risenv.evaluation.results.sweeps import Sweep
from risenv.leaderboard.grids import Grid


@dataclass(frozen=True)
class Picture:
    path: str
    pdf: str
    caption: str
    width: int
    height: int


@dataclass
class Section:
    """One ranking, with a name that is safe in a link or a file's name."""

    anchor: str
    table: Table
    pictures: list[Picture] = field(default_factory=list)


@dataclass
class Overview:
    """Scores of one kind: a line for each section, and a column for each tracker."""

    caption: str
    columns: list[str]
    lines: list[tuple[Section, list[Row | None]]]


@dataclass
class Board:
    title: str
    versions: list[str]
    sections: list[Section]
    sweeps: list[Grid]
    sweep_pictures: list[Picture] = field(default_factory=list)

    @classmethod
    def of(cls, results: Results, title: str) -> "Board":
        if not len(results):
            raise RisenvError("A leaderboard needs at least one result.")
        sections: dict[str, Section] = {}
        tables = _in_order(results.tables())
        for table in tables:
            anchor = slug(table.title).lower()
            anchor += f"-{len(sections)}" if anchor in sections else ""
            sections[anchor] = Section(anchor, table)
        sweeps = [Grid(f"sweep-{n}-{slug(sweep.key)}", sweep) for n, sweep in enumerate(_sweeps(tables))]
        versions = sorted({result.versions["risenv"] for result in results})
        return cls(title, versions, list(sections.values()), sweeps)

    @cached_property
    def grids(self) -> list[Grid]:
        """A table for each sweep. Of keys swept together, that with most values gives the columns."""
        shown: list[Grid] = []
        for grid in sorted(self.sweeps, key=lambda grid: -len(grid.sweep.values)):
            if not _results_in([grid]) <= _results_in(shown):
                shown.append(grid)
        return [grid for grid in self.sweeps if grid in shown]

    def is_swept(self, section: Section) -> bool:
        """Whether a sweep shows all of a section, which then needs no plots or LaTeX of its own."""
        rows = section.table.rows
        return bool(section.table.first.domain.overrides) and all(row.first in self._swept for row in rows)

    @cached_property
    def _swept(self) -> set[Result]:
        return _results_in(self.sweeps)

    @property
    def classes(self) -> list[str]:
        return list({name: None for section in self.sections for name in cells.scored(section.table)})

    @property
    def overviews(self) -> list[Overview]:
        kinds = defaultdict(list)
        for section in self.sections:
            kinds[cells.score_name(section.table)].append(section)
        return [_overview(caption, sections) for caption, sections in kinds.items() if len(sections) > 1]


def _in_order(tables: list[Table]) -> list[Table]:
    """Families with pilots first, tracking before steering, RIS before DMA, and variants before sites."""
    variants = variant_names()

    def family(table: Table) -> str:
        domain = table.first.domain
        return about(domain.variant).family if domain.variant in variants else domain.name

    def bands(table: Table) -> list[dict[str, Any]]:
        return list(table.first.configuration.get("bands", {}).values())

    with_pilots = {family(table) for table in tables if any(band.get("pilots") for band in bands(table))}

    def key(table: Table) -> tuple[object, ...]:
        domain = table.first.domain
        values = [
            (name, 0, value, "") if isinstance(value, int | float) else (name, 1, 0, str(value))
            for name, value in domain.overrides.items()
        ]
        has_dma = any(band.get("receiver", {}).get("kind") == "dma" for band in bands(table))
        kind = family(table) not in with_pilots, not table.task.has_episodes, has_dma
        return (
            *kind,
            domain.variant not in variants,
            family(table),
            domain.name != family(table),
            domain.name,
            values,
        )

    return sorted(tables, key=key)


def _sweeps(tables: list[Table]) -> Iterator[Sweep]:
    """Each key that was given several values, with the results that can share its axes."""
    groups: dict[tuple[str, str, str], list[Result]] = defaultdict(list)
    for table in tables:
        for result in table.results:
            for key in result.domain.overrides:
                groups[result.domain.name, result.headline, key].append(result)
    for (_, _, key), results in groups.items():
        values = {repr(result.domain.overrides[key]) for result in results}
        configurations = {(result.env, result.domain.fingerprint) for result in results}
        if len(values) > 1 and len(configurations) == len(dict(configurations)):
            sweep = Sweep.of(results, key)
            if any(math.isfinite(point.row.score) for point in sweep.points):
                yield sweep


def _results_in(grids: list[Grid]) -> set[Result]:
    return {result for grid in grids for point in grid.sweep.points for result in point.row.results}


def _overview(caption: str, sections: list[Section]) -> Overview:
    by_section = []
    for section in sections:
        found: dict[str, Row] = {}
        for row in section.table.rows:
            if row.unscored is None:
                name = row.name.replace(f"@{row.first.domain.name}", " (own weights)")
                found[name if name not in found else f"{name} ({len(found) + 1})"] = row
        by_section.append(found)
    columns = sorted({name for found in by_section for name in found}, key=str.lower)
    lines = [
        (s, [found.get(name) for name in columns]) for s, found in zip(sections, by_section, strict=True)
    ]
    return Overview(caption, columns, lines)
