"""Results laid out against a swept setting, for plots and tables alike."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from risenv.errors import RisenvError, suggest
from risenv.evaluation.results.ranking import Row, Table, rank
from risenv.evaluation.results.result import Result
from risenv.evaluation.settings import flatten, spell

_NAMES = {"snr": "SNR", "evm": "EVM", "los": "line of sight", "ue": "UE", "ris": "RIS", "p": "chance of"}
_TABLES = ("bands", "surfaces", "impairments")  # whose keys need no such prefix
_SUFFIXES = {"db": "dB", "dbm": "dBm", "deg": "degrees", "seconds": "s", "wavelengths": "wavelengths"}
_KEYS_BY_UNIT = {
    "Hz": ("carrier", "bandwidth"),
    "s": ("duration", "frame", "timing_jitter", "clock_bias", "cable_delay", "mean_blocked", "mean_clear"),
    "m": ("position", "low", "high", "offset", "offsets", "position_error"),
    "m/s": ("speed",),
    "Np/m": ("attenuation",),
}
_PREFIXES = {"Hz": {"G": 1e9, "M": 1e6, "k": 1e3}, "s": {"": 1, "m": 1e-3, "µ": 1e-6, "n": 1e-9}}


@dataclass(frozen=True)
class Point:
    """A tracker's row in the ranking at one value."""

    table: Table
    row: Row


@dataclass(frozen=True, eq=False)
class Sweep:
    """The rankings' rows, by tracker and by the value of one key.

    Attributes:
        values: Rising if they are numbers.
        lines: For each tracker, and whatever else differs, its point at each value or None.
    """

    key: str
    values: list[Any]
    lines: dict[str, list[Point | None]]

    @classmethod
    def of(cls, results: Iterable[Result], key: str | None = None) -> "Sweep":
        """`results` must hold the failed ones too: as in a ranking, one failed seed leaves no score."""
        results = list(results)
        key = _swept_key(results, key)
        others = [other for other in _varying(results) if other != key]
        several = len({result.domain.name for result in results}) > 1
        values: dict[int, Any] = {}
        groups = defaultdict(list)
        for result in results:
            settings = flatten(result.configuration) | result.domain.overrides
            if key in settings:
                value = next((known for known in values if values[known] == settings[key]), len(values))
                values[value] = settings[key]
                rest = spell({k: v for k, v in result.domain.overrides.items() if k in others})
                groups[value, (*[result.domain.name] * several, *sorted(rest))].append(result)

        found: dict[str, dict[int, Point]] = defaultdict(dict)
        for (value, context), group in groups.items():
            if len({result.domain.fingerprint for result in group}) > 1:
                raise RisenvError(f"These results are on different configurations of {group[0].env}.")
            labels = [result.tracker for result in group]
            for table in rank(group):
                for row in sorted(table.rows, key=lambda row: labels.index(row.first.tracker)):
                    line, point = found[", ".join([row.name, *context])], Point(table, row)
                    line[value] = max(line.get(value, point), point, key=_evidence)
        order = sorted(values, key=values.__getitem__) if _are_numbers(values.values()) else list(values)
        lines = {name: [points.get(value) for value in order] for name, points in found.items()}
        return cls(key, [values[value] for value in order], lines)

    @property
    def numeric(self) -> bool:
        return _are_numbers(self.values)

    @property
    def points(self) -> list[Point]:
        return [point for line in self.lines.values() for point in line if point]

    @property
    def shared(self) -> list[str]:
        """The overrides that are the same in all results, as `key=value`."""
        first, *others = (spell(point.row.first.domain.overrides) for point in self.points)
        return [setting for setting in first if all(setting in other for other in others)]

    @property
    def name(self) -> str:
        """The key in words, as in `mmwave bandwidth`."""
        *tables, last = self.key.split(".")
        if last.rpartition("_")[2] in _SUFFIXES:
            last = last.rpartition("_")[0]
        if last in ("snr", "speed", "los", "power", "noise_figure", "reflections") and len(tables) == 1:
            tables = ["transmit"] * (last == "power")
        words = [*(table for table in tables if table not in _TABLES), *last.split("_")]
        return " ".join(_NAMES.get(word, word) for word in words)

    @property
    def unit(self) -> tuple[str, float]:
        """The unit that suits the values, empty for a count or a word, and its size in the key's own unit."""
        last = self.key.rpartition(".")[2]
        unit = next((unit for unit, keys in _KEYS_BY_UNIT.items() if last in keys), "")
        unit = unit or _SUFFIXES.get(last.rpartition("_")[2], "")
        largest = max((abs(value) for value in self.values if _are_numbers([value])), default=0)
        prefixes = (pair for pair in _PREFIXES.get(unit, {}).items() if largest >= pair[1])
        prefix, size = next(prefixes, ("", 1))
        return prefix + unit, size

    @property
    def label(self) -> str:
        """As in `mmwave bandwidth (MHz)`."""
        return f"{self.name} ({self.unit[0]})" if self.unit[0] else self.name

    @property
    def ticks(self) -> list[str]:
        """Each value as text, in `unit`."""
        size = self.unit[1]
        return [
            f"{value / size:.10g}".replace("-", "−")
            if _are_numbers([value])
            else spell({"": value})[0].removeprefix("=")
            for value in self.values
        ]

    def title(self, name: str) -> str:
        """A line's name, with how many training seeds its points average."""
        return with_seeds(name, [point.row for point in self.lines[name] if point])


def with_seeds(name: str, rows: list[Row]) -> str:
    """As in `net (3 seeds)`, or `net (2 to 3 seeds)` where the rows differ."""
    counts = sorted(len(row.results) for row in rows)
    span = " to ".join(map(str, dict.fromkeys([counts[0], counts[-1]])))
    return name if counts[-1] == 1 else f"{name} ({span} seeds)"


def _evidence(point: Point) -> tuple[bool, int]:
    return point.row.unscored is None, point.row.first.episodes


def _are_numbers(values: Iterable[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _varying(results: list[Result]) -> list[str]:
    """The overridden keys that are not the same in all results."""
    keys = dict.fromkeys(key for result in results for key in result.domain.overrides)
    return [key for key in keys if len({json.dumps(r.domain.overrides.get(key)) for r in results}) > 1]


def _swept_key(results: list[Result], key: str | None) -> str:
    swept = _varying(results)
    if key is None and len(swept) != 1:
        raise RisenvError(f"Name the key to plot: {', '.join(swept)}." if swept else "Nothing was swept.")
    known = {name: None for r in results for name in (*r.domain.overrides, *flatten(r.configuration))}
    if key is not None and key not in known:
        raise RisenvError(f"These results have no setting {key!r}. {suggest(key, swept or known)}")
    return key or swept[0]
