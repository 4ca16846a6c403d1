"""The labelled steps of a recording as fingerprints, and which of them choose a tracker's settings."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from risenv.arrays import FloatArray, IntArray
from risenv.episodes.episode import Episode
from risenv.errors import RisenvError
from risenv.evaluation.protocols import TrainingData
from trackers.fingerprints.metric import Metric
from trackers.fingerprints.views import POWER, Views
from trackers.frames import Axes, survey

_BLOCK = 64
_METRIC_BYTES, _METRIC_FRAMES = 2**27, (200, 4000)
_FEWEST_TUNING_STEPS, _MOST_TUNING_STEPS = 100, 1500


@dataclass(frozen=True, eq=False)
class Walks:
    """Steps, end to end.

    Attributes:
        vectors: By view, shape (steps, size).
        truth: Offsets in metres, shape (steps, axes).
        time: Seconds into the step's period.
        episode: The number of that period.
    """

    vectors: dict[str, np.ndarray]
    truth: FloatArray
    time: FloatArray
    episode: IntArray

    @classmethod
    def of(
        cls, episodes: Sequence[Episode], axes: Axes, views: Views, metrics: Mapping[str, Metric], most: int
    ) -> "Walks":
        """About `most` of the labelled steps, through the `metrics`, or as plain views with none."""
        every, blocks = math.ceil(len(episodes) * survey(episodes)[0] / most), []
        for number, episode, steps in _labelled(episodes, every):
            vectors = views({name: csi[steps] for name, csi in episode.streams.items()}, metrics)
            vectors |= {name: metric(vectors[name]) for name, metric in metrics.items()}
            truth = axes.offsets(np.asarray(episode.position)[steps])
            blocks.append(cls(vectors, truth, episode.time[steps], np.full(len(steps), number)))
        if not blocks:
            raise RisenvError("No step of these episodes has a known position.")
        return cls.joined(blocks)

    @classmethod
    def joined(cls, parts: Sequence["Walks"]) -> "Walks":
        vectors = {name: np.concatenate([part.vectors[name] for part in parts]) for name in parts[0].vectors}
        columns = zip(*((part.truth, part.time, part.episode) for part in parts), strict=True)
        return cls(vectors, *map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: np.ndarray | slice) -> "Walks":
        vectors = {name: each[rows] for name, each in self.vectors.items()}
        return Walks(vectors, self.truth[rows], self.time[rows], self.episode[rows])

    def runs(self) -> list[IntArray]:
        """The steps of each period."""
        return np.split(np.arange(len(self)), np.flatnonzero(np.diff(self.episode)) + 1)

    def filled(self) -> "Walks":
        """With each view that a step lacks taken from the nearest step that has it."""
        vectors = dict(self.vectors)
        for name, each in self.vectors.items():
            if (present := each.any(1)).any() and not present.all():
                vectors[name] = each.copy()
                nearest = KDTree(self.truth[present]).query(self.truth[~present])[1]
                vectors[name][~present] = each[present][nearest]
        return replace(self, vectors=vectors)

    def fit_metrics(self) -> dict[str, Metric]:
        """From plain views. A frame's partner is the nearest of another period, if one is near."""
        nearest = KDTree(self.truth).query(self.truth, np.arange(min(12, len(self))) + 1)[1]
        is_other = nearest != np.arange(len(self))[:, None]
        best = (is_other.astype(int) + (self.episode[nearest] != self.episode[:, None])).argmax(1)
        partners = nearest[np.arange(len(self)), best]
        return {
            name: Metric.fit(view, partners, centred=name != POWER and not np.iscomplexobj(view))
            for name, view in self.vectors.items()
        }


@dataclass(frozen=True, eq=False)
class TuningSets:
    """`train` makes the map. Settings are chosen by placing `held_out` on the map of `reference`."""

    metrics: dict[str, Metric]
    train: Walks
    reference: Walks
    held_out: Walks


def tuning_sets(data: TrainingData, axes: Axes, views: Views, most: int) -> TuningSets:
    """The validation steps are held out, and where those are few also a quarter of the training steps."""
    one = Walks.of(data.train[:: math.ceil(len(data.train) / 8) or 1], axes, views, {}, 8)
    frames = np.clip(_METRIC_BYTES // sum(each[0].nbytes for each in one.vectors.values()), *_METRIC_FRAMES)
    metrics = Walks.of(data.train, axes, views, {}, int(frames)).fit_metrics()
    train, parts = Walks.of(data.train, axes, views, metrics, most), []
    if len(data.validation):
        share = math.ceil(len(data.validation) * survey(data.validation)[0] / _MOST_TUNING_STEPS)
        if any(_labelled(chosen := data.validation[::share], 1)):
            parts.append(Walks.of(chosen, axes, views, metrics, 10**9)[:_MOST_TUNING_STEPS])
    if sum(map(len, parts)) >= _FEWEST_TUNING_STEPS:
        train = train.filled()
        return TuningSets(metrics, train, train, parts[0])
    if len(train) < 4:
        raise RisenvError(f"There are {len(train)} labelled training steps, and at least 4 are needed.")
    block = np.arange(len(train)) // int(np.clip(len(train) // 24, 1, len(train) / len(train.runs())))
    held = block % max(4, len(train) // _MOST_TUNING_STEPS) == 2
    lent = replace(train, episode=-1 - train.episode - len(data.train) * block)[held]
    return TuningSets(metrics, train.filled(), train[~held].filled(), Walks.joined([*parts, lent]))


def _labelled(episodes: Sequence[Episode], every: int) -> Iterator[tuple[int, Episode, IntArray]]:
    seen = 0
    for number, episode in enumerate(episodes):
        steps = np.flatnonzero(np.isfinite(np.asarray(episode.position, float)).all(-1))
        chosen, seen = steps[-seen % every :: every], seen + len(steps)
        for first in range(0, len(chosen), _BLOCK):
            yield number, episode, chosen[first : first + _BLOCK]
