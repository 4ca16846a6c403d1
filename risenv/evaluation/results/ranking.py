"""Which results may be compared, and their ranks."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np

from risenv.arrays import FloatArray
from risenv.evaluation.results.result import CLASSES, Result
from risenv.evaluation.results.statistics import differ, interval
from risenv.evaluation.tasks import Task, load_task

UNRANKED = ("undeclared", "reference")
_NOT_THE_RECIPE = {"seed", "command", "cpu_seconds", "configuration", "held"}


@dataclass(eq=False)
class Row:
    """A tracker's results over its training seeds.

    Attributes:
        rank: One more than the number of rows of its class that beat it by a paired test.
        ties: The rows of its class that a paired test cannot tell from it.
    """

    name: str
    results: list[Result]
    rank: int | None = None
    ties: list["Row"] = field(default_factory=list, repr=False)

    @property
    def first(self) -> Result:
        return self.results[0]

    @cached_property
    def scores(self) -> FloatArray:
        return np.mean([result.scores for result in self.results], axis=0)

    @cached_property
    def score(self) -> float:
        return float(np.mean([result.score for result in self.results]))

    @cached_property
    def interval(self) -> tuple[float, float]:
        return self.first.interval if len(self.results) == 1 else interval(self.scores, self.first.dependence)

    def minus(self, other: "Row") -> tuple[float, float, float]:
        """This row's score less that of another in its table, with the paired 95% interval."""
        difference = self.scores - other.scores
        return float(np.nanmean(difference)), *interval(difference, self.first.dependence)

    @property
    def seed_spread(self) -> float:
        """The standard deviation of the seeds' scores."""
        return float(np.std([each.score for each in self.results], ddof=1)) if self.results[1:] else np.nan

    @property
    def unscored(self) -> Result | None:
        """A seed with no score leaves the whole row without one, or failing would improve a mean."""
        return next((result for result in self.results if result.status != "complete"), None)

    def metric(self, name: str) -> float:
        return float(np.mean([result.metrics.get(name, np.nan) for result in self.results]))


@dataclass(eq=False)
class Table:
    """The results on the same episodes of one configuration, by class and then from best to worst."""

    title: str
    results: list[Result]
    rows: list[Row]

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def task(self) -> Task:
        return load_task(self.first.task)


def rank(results: list[Result]) -> list[Table]:
    """Results meet only where the configuration's hash, the headline and the episodes are all the same."""
    groups = defaultdict(list)
    for result in results:
        groups[result.domain.fingerprint, result.headline, result.episodes].append(result)
    for group in groups.values():
        group.sort(key=lambda result: len(result.env))  # an override may only repeat the variant's value
    tables = [Table(group[0].env, group, _rows(group)) for group in groups.values()]
    shared = Counter(table.title for table in tables)
    for table in tables:
        if shared[table.title] > 1:
            table.title += f" ({table.first.episodes:,} episodes of {table.first.domain.fingerprint[:8]})"
    return tables


def _rows(results: list[Result]) -> list[Row]:
    rows = _group_seeds(results)
    sign = -1 if load_task(results[0].task).higher_is_better else 1
    rows.sort(key=lambda row: (*_class_order(row), np.nan_to_num(sign * row.score, nan=np.inf)))
    classes = defaultdict(list)
    for row in rows:
        if not np.isnan(row.score) and row.first.category not in UNRANKED:
            classes[row.first.category].append(row)
    for members in classes.values():
        apart = differ(np.array([row.scores for row in members]), members[0].first.dependence)
        for place, row in enumerate(members):
            row.rank = 1 + int(apart[place, :place].sum())
            row.ties = [other for other in compress(members, ~apart[place]) if other is not row]
    _tell_apart(rows)
    return rows


def _tell_apart(rows: list[Row]) -> None:
    """One label may stand for several rows, as when a weights file was trained again."""
    namesakes = defaultdict(list)
    for row in rows:
        namesakes[row.name].append(row)
    for group in filter(lambda group: len(group) > 1, namesakes.values()):
        hashes = [(row.first.card.weights_hash or row.first.card.code_hash or "")[:8] for row in group]
        for number, (row, digest) in enumerate(zip(group, hashes, strict=True), 1):
            row.name += f" [{digest if digest and hashes.count(digest) == 1 else number}]"


def _class_order(row: Row) -> tuple[bool, int, int, str]:
    category = row.first.category
    place = next(index for index, name in enumerate(CLASSES) if category.startswith(name))
    return row.unscored is not None, place, len(category), category


def _group_seeds(results: list[Result]) -> list[Row]:
    """Weights that differ only in their seeds make one row, and a result that stands twice counts once."""
    groups: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        card = result.card
        recipe = [stage.model_dump(exclude=_NOT_THE_RECIPE) for stage in card.stages]
        # A label that `name@weights` gave counts by its name, so that seed0.npz and seed1.npz meet.
        label = result.tracker.partition("@")[0] if recipe else [result.tracker, card.weights_hash]
        key = json.dumps(
            [label, card.target, card.options, card.code_hash, card.data_hash, recipe], sort_keys=True
        )
        if not any(_repeats(result, other) for other in groups[key]):
            groups[key].append(result)
    rows = []
    for group in groups.values():
        seeds = {tuple(stage.seed for stage in result.card.stages) for result in group}
        for members in [group] if len(seeds) == len(group) else [[result] for result in group]:
            labels = {result.tracker for result in members}
            rows.append(
                Row(labels.pop() if len(labels) == 1 else group[0].tracker.partition("@")[0], members)
            )
    return rows


def _repeats(result: Result, other: Result) -> bool:
    same_run = (result.tracker, result.card, result.status) == (other.tracker, other.card, other.status)
    return same_run and np.allclose(result.scores, other.scores, equal_nan=True)
