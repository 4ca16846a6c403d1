"""A set of results, as tables."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from risenv.errors import RisenvError, suggest
from risenv.evaluation.results.ranking import Row, Table, rank
from risenv.evaluation.results.result import Result
from risenv.evaluation.results.storage import SUFFIX, read_result
from risenv.evaluation.tasks import load_task
from risenv.files import PathLike

if TYPE_CHECKING:
    import pandas as pd


class Results:
    """What `evaluate` and `load_results` return: a `Result` for each tracker and configuration."""

    def __init__(self, results: Iterable[Result]) -> None:
        self._results = list(results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __getitem__(self, index: int) -> Result:
        return self._results[index]

    def __add__(self, other: "Results") -> "Results":
        return Results([*self, *other])

    def __repr__(self) -> str:
        return "\n".join(map(repr, self)) or "Results([])"

    @property
    def failures(self) -> list[Result]:
        return [result for result in self if result.status == "failed"]

    def select(self, tracker: str | None = None, env: str | None = None) -> "Results":
        """Those of one tracker or environment.

        `tracker` is a result's label, or else the name of a table's row, which gives all its seeds.
        An `env` with no overrides also matches a sweep over it.
        """
        chosen = self._results
        if tracker is not None:
            chosen = [result for result in chosen if result.tracker == tracker] or self._in_rows(tracker)
        if env is not None:
            names = {result.env: None for result in chosen}
            exact = [result for result in chosen if result.env.lower() == env.lower()]
            chosen = exact or [result for result in chosen if result.domain.name.lower() == env.lower()]
            if not chosen:
                raise RisenvError(f"There is no result on {env!r}. {suggest(env, names)}")
        return Results(chosen)

    def _in_rows(self, name: str) -> list[Result]:
        rows = [row for table in self.tables() for row in table.rows]
        members = {result for row in rows if row.name == name for result in row.results}
        if not members:
            names = dict.fromkeys([*(row.name for row in rows), *(result.tracker for result in self)])
            raise RisenvError(f"There is no result of {name!r}. {suggest(name, names)}")
        return [result for result in self if result in members]

    def tables(self) -> list[Table]:
        """The rankings: one for each configuration and number of episodes."""
        return rank(self._results)

    def records(self) -> list[dict[str, Any]]:
        """The rows of `summary`, as dictionaries."""
        return [
            {
                "tracker": result.tracker,
                "env": result.env,
                "score": result.score,
                "low": result.interval[0],
                "high": result.interval[1],
                "headline": result.headline,
                "unit": load_task(result.task).unit,
                "class": result.category,
                "episodes": result.episodes,
                "status": result.status,
                **result.metrics,
                "seed": result.card.stages[-1].seed if result.card.stages else None,
                "base": result.domain.name,
                **{key: value for key, value in result.domain.overrides.items() if key != "headline"},
                "fingerprint": result.domain.fingerprint,
                "note": result.note,
            }
            for result in self
        ]

    def summary(self) -> "pd.DataFrame":
        """A row a result: tracker, env, score, its 95% interval (low, high), every metric and override."""
        import pandas as pd

        return pd.DataFrame(self.records())

    def samples(self) -> "pd.DataFrame":
        """A row a step of the complete results: time, truth, estimates, errors and line of sight."""
        import pandas as pd

        frames = []
        for result in self:
            if result.status == "complete":
                episode = result.steps["episode"]
                step = np.arange(len(episode)) - np.searchsorted(episode, episode)
                columns = load_task(result.task).samples(result.steps, result.streams, result.headline)
                labels = {"tracker": result.tracker, "env": result.env, "episode": episode, "step": step}
                frames.append(pd.DataFrame(labels | columns))
        empty = pd.DataFrame(columns=["tracker", "env", "episode", "step"])
        return pd.concat(frames, ignore_index=True) if frames else empty

    def compare(self, first: str, second: str) -> "pd.DataFrame":
        """`first`'s score minus `second`'s with a paired 95% interval, wherever they are ranked together.

        Each is a row of the tables, the mean over its training seeds, or else the label of one seed.
        """
        import pandas as pd

        for name in first, second:
            self.select(name)
        lines, why = [], "."
        for table in self.tables():
            one, other = _row(table, first), _row(table, second)
            if one is None or other is None:
                continue
            if lacking := one.unscored or other.unscored:
                why = f": {lacking.tracker} on {lacking.env} has none: {lacking.note}"
            else:
                lines.append((table.title, *one.minus(other)))
        if not lines:
            raise RisenvError(
                f"{first} and {second} have no scores on the same configuration and episodes{why}"
            )
        return pd.DataFrame(lines, columns=["env", "difference", "low", "high"])


def _row(table: Table, name: str) -> Row | None:
    if named := [row for row in table.rows if row.name == name]:
        return named[0]
    holders = [row for row in table.rows if any(result.tracker == name for result in row.results)]
    if len(holders) > 1:
        names = ", ".join(repr(row.name) for row in holders)
        raise RisenvError(f"On {table.title}, {name!r} stands for several rows. Name one of {names}.")
    return Row(name, [result for result in holders[0].results if result.tracker == name]) if holders else None


def load_results(*folders: PathLike) -> Results:
    """Read result files, or all those in folders and their subfolders."""
    paths: dict[Path, Path] = {}
    for folder in map(Path, folders):
        if not folder.exists():
            raise RisenvError(f"There is no folder {folder}.")
        found = [folder] if folder.is_file() else _result_files(folder)
        if not found:
            raise RisenvError(f"{folder} holds no results. Make some with `risenv evaluate --out {folder}`.")
        paths |= {path.resolve(): path for path in found}
    results = []
    for path in paths.values():
        with suppress(FileNotFoundError):  # a run that ends meanwhile deletes the files that it supersedes
            results.append(read_result(path))
    return Results(results)


def _result_files(folder: Path) -> list[Path]:
    """Hidden ones are left by an interrupted write, or by macOS."""
    every = sorted(folder.rglob(f"*{SUFFIX}"))
    return [path for path in every if not any(part[0] == "." for part in path.relative_to(folder).parts)]
