"""Episodes that are not independent, and nearly independent values with the same mean to use instead."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from risenv.arrays import FloatArray, IntArray
from risenv.evaluation.tasks import Steps
from risenv.evaluation.tasks.metrics import is_unbroken, mean_places

FEWEST_STRETCHES = 6
STRETCH = 3.0
"""A stretch of a walk lasts about this many correlation times."""


@dataclass(frozen=True, eq=False)
class Walk:
    """Episodes that were measured one after another, so that neighbours may be near copies.

    Attributes:
        places: Each episode's mean true position, shape (episodes, 3); NaN where it has none.
        unbroken: Whether an episode usually begins where the last one ended.
    """

    places: FloatArray
    unbroken: bool

    def independent(self, values: FloatArray) -> FloatArray:
        """The means of its stretches (the method of batch means); none if there are too few."""
        scored = values[~np.isnan(values)]
        if not (stretches := self._stretches(values)):
            return np.empty(0)
        means = np.array([each.mean() for each in np.array_split(scored, stretches)])
        return scored if stretches == len(scored) else means + scored.mean() - means.mean()

    def _stretches(self, values: FloatArray) -> int:
        """Into how many nearly independent runs the episodes that have a value divide.

        The places count too, since a few values can look independent by chance.
        """
        scored = ~np.isnan(values)
        series, count = np.column_stack([values, self.places])[scored], int(scored.sum())
        if count < 2:
            return 0
        series = np.nan_to_num(series - np.nanmean(series, axis=0))
        series = series[:, np.ptp(series, axis=0) > 1e-9]
        power = np.abs(np.fft.rfft(series, 2 * count, axis=0)) ** 2
        correlation = np.fft.irfft(power, axis=0)[1:count] / (series**2).sum(axis=0)
        if not self.unbroken and (correlation[0] < 2 / math.sqrt(count)).all():
            return count
        # The integrated correlation time in episodes, summed up to the first lag that is not positive.
        time = 1 + 2 * (correlation * np.cumprod(correlation > 0, axis=0)).sum(axis=0).max(initial=0)
        stretches = int(count / max(1, STRETCH * (time - 1 / time)))
        return stretches if stretches >= FEWEST_STRETCHES else 0


@dataclass(frozen=True, eq=False)
class Points:
    """Episodes that stand on a scene's few test points, which are a sample of its places.

    Attributes:
        point: Each episode's, numbered from 0; shape (episodes,).
    """

    point: IntArray

    def independent(self, values: FloatArray) -> FloatArray:
        """One for each point: the mean, plus the point's share of the deviations from it."""
        deviations = np.bincount(self.point, values - values.mean())
        return values.mean() + deviations * len(deviations) / len(values)


Dependence = Walk | Points | None


def dependence_of(configuration: Any, steps: Steps) -> Dependence:
    """How a result's episodes depend on each other; None where they were drawn independently."""
    while configuration is not None and "recording" in configuration:
        configuration = configuration["recording"]["origin"]  # None if it was measured
    if configuration is None or configuration.get("motion", {}).get("kind") == "listed":
        return Walk(mean_places(steps), is_unbroken(steps))
    if configuration.get("propagation", {}).get("kind") == "traced":
        places, point = np.unique(mean_places(steps).round(6), axis=0, return_inverse=True)
        return Points(point.ravel()) if len(places) < len(point) else None
    return None
