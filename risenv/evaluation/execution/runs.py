"""The progress of one tracker on one environment: what to play next, and what to keep."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from time import monotonic

import numpy as np

from risenv.evaluation.execution.jobs import Match, Outcome
from risenv.evaluation.results.keeping import keep, rivals, same_making
from risenv.evaluation.results.result import Card, Problem, Result
from risenv.evaluation.tasks import concatenate

JOB_SECONDS = 0.5
SAVE_SECONDS = 10.0


class Run:
    """Hands out episodes in jobs of about `JOB_SECONDS`, and joins their outcomes in order."""

    def __init__(
        self,
        match: Match,
        result: Result,
        place: Callable[[Card, str], Card],
        time_limit: float,
        folder: Path | None,
    ) -> None:
        self.match, self.time_limit, self.folder = match, time_limit, folder
        self._result, self._place = result, place
        self._ingredients = {"risenv": result.versions["risenv_code"], "its code": result.card.code_hash}
        self._joined: list[Outcome] = []
        self._early: dict[int, Outcome] = {}
        self._job_size, self._unsaved, self._save_due = 1, False, monotonic() + SAVE_SECONDS
        self.done = self._handed_out = self.reused = 0
        self.outdated = False

    def begin(self, inspection: Outcome) -> None:
        """Take up the longest stored result that was made in just the same way, if there is one."""
        blank, problem = self._result, self._checked(inspection).problem
        card = (inspection.card or blank.card).model_copy(update={"code_hash": blank.card.code_hash})
        result = self._result = replace(blank, card=self._place(card, blank.tracker), problem=problem)
        self._ingredients |= inspection.ingredients
        self._unsaved = problem is not None
        if self.folder is None or problem is not None or card.code_hash is None:
            return
        stored = rivals(result, self.folder).values()
        same = [other for other in stored if same_making(result, other)]
        self.outdated = bool(stored) and not same
        if same:
            longest = max(same, key=lambda other: (len(other.seconds), other.status == "complete"))
            self._result = replace(longest.resized(result.episodes), card=result.card)
            self.done = self._handed_out = self.reused = len(self._result.seconds)
            self._unsaved = self.finished and longest.status != "complete"

    def _checked(self, outcome: Outcome) -> Outcome:
        """Episodes of a player that was made from other files are no part of this run."""
        for name, digest in outcome.ingredients.items():
            if self._ingredients.get(name) not in (None, digest):
                what = name if name in ("risenv", "its code", "its weights file") else Path(name).name
                message = f"{what} changed during the evaluation, or differs on a worker. Start it again."
                return Outcome(problem=Problem(kind="error", message=message))
        return outcome

    @property
    def episodes(self) -> int:
        return self._result.episodes

    @property
    def finished(self) -> bool:
        return self._result.problem is not None or self.done == self.episodes

    def next_job(self, capacity: int, largest: int) -> range | None:
        left = self.episodes - self._handed_out
        if self.finished or not left or any(outcome.problem for outcome in self._early.values()):
            return None
        size = min(self._job_size, largest, -(-left // capacity))
        self._handed_out += size
        return range(self._handed_out - size, self._handed_out)

    def take(self, episodes: range, outcome: Outcome) -> None:
        """Joining in order makes the earliest fault the one reported, however the work was spread."""
        self._early[episodes.start] = self._checked(outcome)
        if outcome.elapsed:
            self._job_size = max(
                1, min(8 * len(episodes), int(len(episodes) * JOB_SECONDS / outcome.elapsed))
            )
        while not self.finished and (ready := self._early.pop(self.done, None)):
            self._unsaved = True
            if ready.problem:
                self._result = replace(self._result, problem=ready.problem)
            else:
                self._joined.append(ready)
                self.done += len(ready.seconds)
        if self.finished or monotonic() > self._save_due:
            self.save()

    def result(self) -> Result:
        if self._joined:
            known = Outcome(steps=self._result.steps, seconds=self._result.seconds)
            parts = [part for part in (known, *self._joined) if len(part.seconds)]
            steps = concatenate([part.steps for part in parts])
            seconds = np.concatenate([part.seconds for part in parts])
            self._result, self._joined = replace(self._result, steps=steps, seconds=seconds), []
        return self._result

    def save(self) -> None:
        if self.folder is not None and self._unsaved:
            start = monotonic()
            keep(self.result(), self.folder)
            self._unsaved = False
            self._save_due = monotonic() + max(SAVE_SECONDS, 50 * (monotonic() - start))
