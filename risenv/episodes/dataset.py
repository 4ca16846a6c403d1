"""A split's episodes as a sequence."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import overload

from risenv.episodes.episode import Episode
from risenv.episodes.sources import EnvLike, Overrides, Source, open_source, require_episodes
from risenv.episodes.splits import MOST_EPISODES, check_split
from risenv.errors import RisenvError
from risenv.site import Site

_DEFAULT_EPISODES = {"train": 10_000, "validation": 1000, "test": 1000, "adapt": 500, "unlabelled": 10_000}


@dataclass(frozen=True, eq=False)
class Dataset(Sequence[Episode]):
    """Lazy, sliceable and picklable: an episode is made when it is asked for, and is the same every time."""

    source: Source
    split: str
    indices: range
    noise_free: bool = False

    @property
    def site(self) -> Site:
        return self.source.site

    def __len__(self) -> int:
        return len(self.indices)

    @overload
    def __getitem__(self, index: int) -> Episode: ...

    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...

    def __getitem__(self, index: int | slice) -> "Episode | Dataset":
        if isinstance(index, slice):
            return replace(self, indices=self.indices[index])
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"There is no episode {index} in a data set of {len(self)}.")
        episode: Episode = getattr(self.source, "channel" if self.noise_free else "episode")(
            self.split, self.indices[index]
        )
        return episode.unlabelled() if self.split == "unlabelled" else episode

    def __iter__(self) -> Iterator[Episode]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"Dataset({self.source.name!r}, split={self.split!r}, episodes={len(self)})"


def dataset(
    env: EnvLike, split: str = "train", episodes: int | None = None, *, config: Overrides | None = None
) -> Dataset:
    """The first episodes of a split.

    Args:
        env: A variant's id, a TOML file or a recording.
        split: `train`, `validation`, `test`, `adapt`, or `unlabelled`, which has no truth.
        episodes: By default all of a recording's; from a simulator 10,000 for `train` and `unlabelled`,
            500 for `adapt`, and otherwise 1,000.
        config: Overrides.
    """
    check_split(split)
    source = open_source(env, config)
    require_episodes(source)
    available = source.count(split)
    if episodes is None:
        episodes = _DEFAULT_EPISODES[split] if available is None else available
    if isinstance(episodes, bool) or not isinstance(episodes, Integral) or not 0 <= episodes <= MOST_EPISODES:
        raise RisenvError(f"episodes should be a whole number from 0 to 2**59, not {episodes!r}.")
    if available is not None and episodes > available:
        raise RisenvError(f"{source.name} has {available} episodes in its {split} split, not {episodes}.")
    return Dataset(source, split, range(episodes))


def channels(source: Source, split: str, count: int) -> Dataset | None:
    """The noise-free per-element CSI behind the first episodes' pilots; None unless those are simulated."""
    simulated = source.site.pilots and hasattr(source, "channel")
    return Dataset(source, split, range(count), noise_free=True) if simulated else None
