"""For measured CSI: one database of all streams together, in whichever view places validation steps best."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from baselines.knn.database import NEIGHBOURS
from risenv.arrays import FloatArray
from risenv.evaluation.protocols import TrainingData
from trackers.fingerprints import Stored, Views, Walks, evidence, tuning_sets, unit

_FLOOR = 0.01


class Joined(Stored):
    """Every labelled frame's fingerprint.

    Attributes:
        places: The entries' offsets, shape (entries, axes).
        neighbours: How many of the nearest are averaged.
    """

    def prepare(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.places, self.neighbours = arrays["places"], int(arrays["neighbours"])
        self._entries = {name: unit(arrays[f"entries/{name}"]) for name in self.metrics}

    def fit(self, data: TrainingData, most: int, neighbours: int | None) -> None:
        frequencies = {name: stream.frequencies for name, stream in data.site.streams.items()}
        sets = tuning_sets(data, self.axes, Views(self.layout, frequencies), most)
        by_view = defaultdict(list)
        for name in sets.metrics:
            by_view[name.partition("/")[0]].append(name)
        trials = [
            (error, count, names)
            for names in [*by_view.values(), list(sets.metrics)]
            for count, error in _errors(sets.reference, sets.held_out, names, neighbours).items()
        ]
        _, count, names = min(trials)
        arrays = {f"entries/{name}": sets.train.vectors[name] for name in names}
        arrays |= {"places": sets.train.truth, "neighbours": np.array(count)}
        self.keep(frequencies, {name: sets.metrics[name] for name in names}, arrays)

    def locate(self, csi: Mapping[str, np.ndarray], neighbours: int | None = None) -> FloatArray:
        """From streams (frames, *stream.shape) to offsets (frames, axes)."""
        return self.places[_nearest(self.embed(csi), self._entries, neighbours or self.neighbours)].mean(1)


def _nearest(frames: Mapping[str, np.ndarray], entries: Mapping[str, np.ndarray], count: int) -> np.ndarray:
    """The rows of the entries, nearest first; shape (frames, count)."""
    distances = -np.asarray(sum(evidence(frames[name], each, _FLOOR) for name, each in entries.items()))
    count = min(count, distances.shape[1])
    rows = np.argpartition(distances, count - 1)[:, :count]
    return np.take_along_axis(rows, np.take_along_axis(distances, rows, 1).argsort(1), 1)


def _errors(reference: Walks, held_out: Walks, names: list[str], neighbours: int | None) -> dict[int, float]:
    counts = [neighbours] if neighbours else NEIGHBOURS
    entries = {name: reference.vectors[name] for name in names}
    places = reference.truth[_nearest(held_out.vectors, entries, max(counts))]
    return {
        count: float(np.linalg.norm(places[:, :count].mean(1) - held_out.truth, axis=1).mean())
        for count in counts
    }
