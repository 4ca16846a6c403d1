"""What a leaderboard holds, whatever its format."""

from collections import defaultdict
from dataclasses import dataclass, field

from risenv.errors import RisenvError
from risenv.evaluation.results import Results, cells
from risenv.evaluation.results.ranking import Row, Table
from risenv.evaluation.results.storage import slug


@dataclass(frozen=True)
class Picture:
    path: str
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
    sweeps: list[Picture] = field(default_factory=list)

    @classmethod
    def of(cls, results: Results, title: str) -> "Board":
        if not len(results):
            raise RisenvError("A leaderboard needs at least one result.")
        sections: dict[str, Section] = {}
        for table in sorted(results.tables(), key=_order):
            anchor = slug(table.title).lower()
            anchor += f"-{len(sections)}" if anchor in sections else ""
            sections[anchor] = Section(anchor, table)
        return cls(title, sorted({result.versions["risenv"] for result in results}), list(sections.values()))

    @property
    def classes(self) -> list[str]:
        return list({name: None for section in self.sections for name in cells.scored(section.table)})

    @property
    def overviews(self) -> list[Overview]:
        kinds = defaultdict(list)
        for section in self.sections:
            kinds[cells.score_name(section.table)].append(section)
        return [_overview(caption, sections) for caption, sections in kinds.items() if len(sections) > 1]


def _order(table: Table) -> tuple[object, ...]:
    """Tracking before steering, RIS before DMA, and a sweep by its values."""
    first = table.first
    values = [
        (key, 0, value, "") if isinstance(value, int | float) else (key, 1, 0, str(value))
        for key, value in first.domain.overrides.items()
    ]
    return first.task != "tracking", not first.domain.name.startswith("RIS"), first.domain.name, values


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


def best(table: Table) -> Row | None:
    """The best score of any class that ranks."""
    rows = [row for row in table.rows if row.rank is not None]
    return (max if table.task.higher_is_better else min)(rows, key=lambda row: row.score, default=None)
