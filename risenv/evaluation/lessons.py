"""What a learner is handed: the episodes of one environment, or of several in turn."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import gymnasium as gym

from risenv.episodes.dataset import channels, dataset
from risenv.episodes.sources import Source
from risenv.errors import RisenvError
from risenv.evaluation import leaks
from risenv.site import Site


@dataclass(frozen=True, eq=False)
class Mixed(Sequence[Any]):
    """Lazy and sliceable: item i comes from part i modulo their number."""

    parts: tuple[Any, ...]
    indices: range

    @property
    def site(self) -> Site:
        return self.parts[0].site

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return replace(self, indices=self.indices[index])
        place, part = divmod(self.indices[index], len(self.parts))
        return self.parts[part][place]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))


class Watched(Sequence[Any]):
    """Notes that it was read. Asking its length counts, as a `DataLoader` does before its processes read.

    Args:
        mark: A file that carries the note over to a resumed training.
    """

    def __init__(self, episodes: Any, mark: Path | None) -> None:
        self._episodes, self._mark = episodes, mark
        self.was_read = mark is not None and mark.exists()

    @property
    def site(self) -> Site:
        return self._episodes.site

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return len(self._read())

    def __getitem__(self, index: Any) -> Any:
        return self._read()[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._read())

    def _read(self) -> Any:
        if not self.was_read and self._mark is not None and self._mark.parent.is_dir():
            self._mark.touch()
        self.was_read = True
        return self._episodes


def shares(total: int, parts: int) -> list[int]:
    """How many of `total` episodes each part gives."""
    return [len(range(part, total, parts)) for part in range(parts)]


@dataclass(eq=False)
class Lesson:
    """Some sources' episodes, and what a learner has taken of them.

    Attributes:
        counts: In all, by split.
        played: Whether it has made an environment, which plays all of a recording's training split.
    """

    sources: list[Source]
    counts: dict[str, int] = field(default_factory=dict)
    played: bool = False
    _channels: "Watched | None" = None

    def episodes(self, split: str, read: Callable[[Source, str, int], Any] = dataset) -> Any:
        """A split's, as `read(source, split, count)` gives them; None if it does for any source."""
        if not (total := self.counts.get(split)):
            return ()
        parts, step = [], len(self.sources)
        for place, source in enumerate(self.sources):
            if (part := read(source, split, self._reach(place, split))) is None:
                return None
            parts.append(part[place::step] if step > 1 and source.count(split) is None else part)
        return parts[0] if step == 1 else Mixed(tuple(parts), range(total))

    def channels(self, checkpoint: Path | None) -> "Watched | None":
        """The noise-free channels of the training episodes, if every source has them."""
        episodes = self.episodes("train", channels)
        self._channels = Watched(episodes, checkpoint and checkpoint / ".channels-read") if episodes else None
        return self._channels

    @property
    def read_channels(self) -> bool:
        return self._channels is not None and self._channels.was_read

    def make_env(self) -> gym.Env[Any, Any]:
        from risenv.envs.making import make_env  # loads numba

        self.played, envs = True, [make_env(source) for source in self.sources]
        return InTurn(envs) if envs[1:] else envs[0]

    def held(self, place: int) -> leaks.Held:
        """What the learner may have seen of one source."""
        source, counts = self.sources[place], {split: self._reach(place, split) for split in self.counts}
        if self.played:
            counts["train"] = source.count("train") or counts.get("train", 0)
        return leaks.for_record(leaks.held(source, counts))

    def _reach(self, place: int, split: str) -> int:
        """How far a source's split is read. Simulators share their draws, so they take turns there too."""
        total = self.counts[split]
        return total if self.sources[place].count(split) is None else shares(total, len(self.sources))[place]


def require_alike(sources: Sequence[Source]) -> None:
    """Refuse environments whose episodes a learner could not read with the site of the first."""
    first = sources[0]
    for other in sources[1:]:
        if other.task != first.task:
            raise RisenvError(f"{first.name} is a {first.task} task and {other.name} a {other.task} task.")
        if cause := _mismatch(first.site, other.site):
            raise RisenvError(f"{first.name} and {other.name} cannot be mixed: {cause}.")


def _mismatch(site: Site, other: Site) -> str | None:
    for name in {**site.streams, **other.streams}:
        for key in ("shape", "carrier"):
            mine, theirs = (getattr(each.streams.get(name), key, "absent") for each in (site, other))
            if mine != theirs:
                return f"the {key} of {name} is {mine} in one and {theirs} in the other"
    apart = (site.area.low > other.area.high) | (other.area.low > site.area.high)
    return "their areas do not meet, so survey both from one origin" if apart[:2].any() else None


class InTurn(gym.Wrapper[Any, Any, Any, Any]):
    """Plays each episode in the next of several environments. A seed chooses the first."""

    def __init__(self, envs: Sequence[gym.Env[Any, Any]]) -> None:
        super().__init__(envs[0])
        self._envs, self._turn = envs, 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None:
            self._turn = seed
            for place, env in enumerate(self._envs):
                env.reset(seed=seed * len(self._envs) + place)
        self.env, self._turn = self._envs[self._turn % len(self._envs)], self._turn + 1
        return self.env.reset(options=options)
