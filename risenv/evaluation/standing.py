"""How a tracker's training stands to the environment that it is scored on: the same, another, or a leak."""

import json
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from risenv.episodes.sources import RECORDING_SUFFIXES, EnvLike, Source, open_source
from risenv.errors import RisenvError
from risenv.evaluation import leaks
from risenv.evaluation.domains import configuration_of
from risenv.evaluation.execution.jobs import SPLIT
from risenv.evaluation.players.stages import Domain, Stage
from risenv.evaluation.results.result import Card
from risenv.evaluation.tasks.metrics import ERRORS

_NOT_THE_DOMAIN = ("headline", "splits", "recording.episodes", "recording.uncovered")
"""Keys that say how a domain is scored or divided."""


class Trial:
    """The test episodes of one environment.

    Args:
        env: As the user named it, so that it can be opened with another headline or other splits.
    """

    def __init__(self, env: EnvLike, source: Source, domain: Domain, episodes: int) -> None:
        self.env, self.source, self.domain, self.episodes = env, source, domain, episodes
        self._reopened: dict[str, Source | None] = {}

    def place(self, card: Card, label: str) -> Card:
        """The card with its stages' standing here. A tracker that has learned from the test is refused."""
        here = []
        for stage in card.stages:
            twin = self._as_trained_on(stage)
            here.append(twin is not None)
            if self._leaks(stage, twin):
                raise RisenvError(
                    f"{label} learned from {stage.domain}, and these test episodes of {self.domain} "
                    "share steps or points with what it was given. "
                    "Train it again, with the same splits as for scoring."
                )
        differs = []
        if card.stages and not any(here) and all(stage.action != "undeclared" for stage in card.stages):
            differs = self._differences(card.stages[-1]) or ["its site file, scene or recorded CSI"]
        return card.model_copy(update={"here": here, "differs": differs})

    def _as_trained_on(self, stage: Stage) -> Source | None:
        """This environment with the stage's headline and splits, if that is what the stage was given."""
        if stage.domain.same_as(self.domain):
            return self.source
        theirs = _configuration(stage)
        if stage.action == "undeclared" or self._differences(stage):
            return None
        mine = {
            key: value for key, value in self.domain.overrides.items() if not key.startswith(_NOT_THE_DOMAIN)
        }
        for settings in stage.domain.overrides, theirs:
            splits = {key: value for key, value in settings.items() if key.startswith("splits.")}
            for headline in [theirs["headline"]] if "headline" in theirs else ERRORS:
                twin = self._reopen(mine | splits | {"headline": headline})
                if twin is not None and twin.fingerprint == stage.domain.fingerprint:
                    return twin
        return None

    def _reopen(self, overrides: dict[str, Any]) -> Source | None:
        key = json.dumps(overrides, sort_keys=True)
        if key not in self._reopened:
            try:
                self._reopened[key] = open_source(self.env, overrides)
            except RisenvError:  # it does not take them, so it is not what the stage was given
                self._reopened[key] = None
        return self._reopened[key]

    def _leaks(self, stage: Stage, twin: Source | None) -> bool:
        if stage.held is not None:
            return leaks.overlap(stage.held, self._held)
        # The first release recorded only counts, and drew every split from all of a scene's points.
        recorded = Path(stage.domain.name).suffix.lower() in RECORDING_SUFFIXES
        theirs, mine = (
            (each.name, each.overrides.get("propagation.scene")) for each in (stage.domain, self.domain)
        )
        if not recorded and theirs == mine:
            return leaks.SIMULATED not in self._held
        if stage.action == "undeclared" or (recorded and twin is None):
            return False
        return leaks.overlap(leaks.held(twin if recorded else None, stage.counts), self._held)

    @cached_property
    def _held(self) -> dict[str, Any]:
        return leaks.held(self.source, {SPLIT: self.episodes})

    @cached_property
    def _configuration(self) -> dict[str, Any]:
        return configuration_of(self.source)

    def _differences(self, stage: Stage) -> list[str]:
        """The keys in which the two differ. One that only a later release has is no difference."""
        mine, theirs = self._configuration, _configuration(stage)
        changed = [key for key in mine if key in theirs and mine[key] != theirs[key]]
        my_parts, their_parts = (set(filter(None, map(_hardware, each))) for each in (mine, theirs))
        odd = my_parts ^ their_parts if my_parts and their_parts else set()
        changed += sorted(part for part in odd if part.rsplit(".", 2)[0] not in odd)
        for off, on in (mine, theirs), (theirs, mine):  # a table that is off in one, such as `blockage`
            changed += [key for key in off if any(each.startswith(f"{key}.") for each in on)]
        return [key for key in dict.fromkeys(changed) if not key.startswith(_NOT_THE_DOMAIN)]


def _hardware(key: str) -> str:
    """The band, or the band's surface or named receiver, that a key is part of."""
    words = key.split(".")
    if words[0] != "bands":
        return ""
    return ".".join(words[:4] if len(words) > 4 and words[2] in ("surfaces", "receivers") else words[:2])


def _configuration(stage: Stage) -> dict[str, Any]:
    if stage.configuration or stage.domain.variant is None:
        return stage.configuration
    return _of_variant(stage.domain.variant, json.dumps(stage.domain.overrides))


@lru_cache(maxsize=64)
def _of_variant(variant: str, overrides: str) -> dict[str, Any]:
    """The first release's records name a variant, and do not spell it out."""
    try:
        return configuration_of(open_source(variant, json.loads(overrides)))
    except RisenvError:  # an override names a scene that is not on this machine
        return {}
