"""Dividing measured periods among the splits."""

from collections.abc import Mapping
from numbers import Real

import numpy as np

from risenv.arrays import BoolArray, IntArray
from risenv.episodes.splits import SPLITS, check_split
from risenv.errors import RisenvError

DEFAULT_SHARES = {"train": 0.5, "validation": 0.1, "adapt": 0.1, "unlabelled": 0.1, "test": 0.2}
"""In the order of time, which puts the test periods as far as can be from the training ones."""

_BY_NEED = ("test", "train", "validation", "adapt", "unlabelled")


def divide(labelled: BoolArray, shares: Mapping[str, float]) -> IntArray:
    """Each period's split, as an index into `SPLITS`; shape (periods,).

    The periods that have some truth are cut into contiguous runs, because neighbours in time are near
    copies of each other. The rest are `unlabelled`, except those within the test run: these stay there,
    as gaps that the scores count and that no learner sees.

    Args:
        labelled: Whether each period has any truth, in the order of time; shape (periods,).
        shares: By split, adding up to 1.
    """
    if not isinstance(shares, Mapping):
        raise RisenvError("splits must be a dict of shares, as in {'train': 0.8, 'test': 0.2}.")
    for split, share in shares.items():
        check_split(split)
        if not isinstance(share, Real) or not 0 <= share <= 1:
            raise RisenvError(f"The share of the split {split!r} must be from 0 to 1, not {share!r}.")
    if abs(sum(shares.values()) - 1) > 1e-6:
        raise RisenvError(f"The splits' shares add up to {sum(shares.values()):g}, not 1: {dict(shares)}.")

    # One period for each split first, while they last; then each goes to the split that is furthest behind.
    total = int(labelled.sum())
    wanted = [split for split in _BY_NEED if shares.get(split)]
    counts = {split: int(rank < total) for rank, split in enumerate(wanted)}
    spare = total - sum(counts.values())
    counts = {split: count + int(shares[split] * spare) for split, count in counts.items()}
    while sum(counts.values()) < total:
        counts[max(counts, key=lambda split: shares[split] * total - counts[split])] += 1

    codes = np.full(len(labelled), SPLITS.index("unlabelled"), np.uint8)
    codes[labelled] = np.repeat(
        [*map(SPLITS.index, DEFAULT_SHARES)], [counts.get(s, 0) for s in DEFAULT_SHARES]
    )
    test = np.flatnonzero(codes == SPLITS.index("test"))
    if len(test):
        codes[test[0] : test[-1]] = SPLITS.index("test")
    return codes


def as_given(labelled: BoolArray, codes: IntArray) -> IntArray:
    """The splits that the user gave the periods, but `unlabelled` for one with no truth to learn from."""
    return np.where(labelled | (codes == SPLITS.index("test")), codes, SPLITS.index("unlabelled"))
