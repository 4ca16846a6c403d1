"""Intervals for a mean over episodes."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from risenv.arrays import BoolArray, FloatArray

RESAMPLES = 2000
FEWEST = 5
"""Fewer values get no interval, since even their whole range would miss the mean too often."""
_BATCH_VALUES = 2**21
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

    def stretches(self, values: FloatArray) -> int:
        """Into how many nearly independent runs the episodes that have a value divide.

        The places count too, since a few values can look independent by chance.
        """
        scored = ~np.isnan(values)
        series, count = np.column_stack([values, self.places])[scored], int(scored.sum())
        if count < FEWEST:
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


def interval(values: FloatArray, walk: Walk | None = None) -> tuple[float, float]:
    """The 95% interval of a mean over episodes, by the studentised bootstrap. NaN is left out.

    Errors have long tails, on which the percentile bootstrap covers too seldom. Pass the differences
    between two trackers' scores for a paired interval. On a walk, the values that are resampled are the
    means of its stretches (the method of batch means), and one with too few gets no interval.
    """
    scored = values[~np.isnan(values)]
    if walk is not None and (stretches := walk.stretches(values)) < len(scored):
        if not stretches:
            return math.nan, math.nan
        means = np.array([each.mean() for each in np.array_split(scored, stretches)])
        scored = means + scored.mean() - means.mean()
    low, high = _intervals(scored[None])
    return float(low[0]), float(high[0])


def differ(scores: FloatArray, walk: Walk | None = None) -> BoolArray:
    """For scores of shape (trackers, episodes), which pairs' paired intervals leave out zero."""
    shared = scores[:, ~np.isnan(scores).any(axis=0)]
    found = np.zeros((len(scores), len(scores)), bool)
    for index in range(1, len(scores)):
        if walk is None:
            low, high = _intervals(shared[:index] - shared[index])
        else:
            low, high = np.transpose([interval(gaps, walk) for gaps in scores[:index] - scores[index]])
        found[index, :index] = (low > 0) | (high < 0)
    return found | found.T


def _intervals(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The limits for each row. All rows share the resamples, which makes the work one matrix product."""
    rows, count = values.shape
    if count < FEWEST:
        return np.full(rows, np.nan), np.full(rows, np.nan)
    mean, spread = values.mean(axis=1), values.std(axis=1)
    standard = (values - mean[:, None]) / np.where(spread > 0, spread, 1)[:, None]
    powers = np.concatenate([standard, standard**2], dtype=np.float32)
    batch = max(1, _BATCH_VALUES // count)
    batches = (_shares(count, start, min(batch, RESAMPLES - start)) for start in range(0, RESAMPLES, batch))
    means, squares = np.split(np.concatenate([powers @ shares.T for shares in batches], axis=1), 2)
    pivots = means / np.sqrt(np.maximum(squares - means**2, 1e-12))
    high, low = mean - spread * np.quantile(pivots, [0.025, 0.975], axis=1)
    # A resample that misses the few odd values has no spread, and would put a limit at infinity.
    least, most = values.min(axis=1), values.max(axis=1)
    return np.clip(low, least, most), np.clip(high, least, most)


@lru_cache(maxsize=12)
def _shares(count: int, seed: int, resamples: int) -> NDArray[np.float32]:
    """Each value's share of each resample, shape (resamples, count)."""
    drawn = np.random.default_rng(seed).integers(count, size=(resamples, count))
    drawn += count * np.arange(resamples)[:, None]
    counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
    return np.divide(counts, count, dtype=np.float32)
