"""Intervals for a mean over episodes."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from risenv.arrays import BoolArray, FloatArray
from risenv.evaluation.results.dependence import Dependence

RESAMPLES = 2000
FEWEST = 5
"""Fewer values get no interval, since even their whole range would miss the mean too often."""
_BATCH_VALUES = 2**21


def interval(values: FloatArray, dependence: Dependence = None) -> tuple[float, float]:
    """The 95% interval of a mean over episodes, by the studentised bootstrap. NaN is left out.

    Errors have long tails, on which the percentile bootstrap covers too seldom. Pass the differences
    between two trackers' scores for a paired interval.
    """
    independent = values[~np.isnan(values)] if dependence is None else dependence.independent(values)
    low, high = _intervals(independent[None])
    return float(low[0]), float(high[0])


def differ(scores: FloatArray, dependence: Dependence = None) -> BoolArray:
    """For scores of shape (trackers, episodes), which pairs' paired intervals leave out zero."""
    shared = scores[:, ~np.isnan(scores).any(axis=0)]
    found = np.zeros((len(scores), len(scores)), bool)
    for index in range(1, len(scores)):
        if dependence is None:
            low, high = _intervals(shared[:index] - shared[index])
        else:
            low, high = np.transpose([interval(gaps, dependence) for gaps in scores[:index] - scores[index]])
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
