"""Whether the test steps stand on floor that training covered."""

import numpy as np

from risenv.arrays import FloatArray
from risenv.episodes.recording.reader import Contents
from risenv.episodes.splits import SPLITS

_MOST_PLACES = 20_000
_NEAR_SHARE, _NEAR_METRES = 0.05, 0.5


def uncovered(contents: Contents) -> dict[str, float]:
    """The share of test steps that are `beyond` so many metres from every training step.

    That distance is a twentieth of the walk's extent and at most half a metre, or twice the training
    places' own spacing if that is more. Empty if either split has no truth.
    """
    from scipy.spatial import KDTree

    train, test = _places(contents, "train"), _places(contents, "test")
    if len(train) < 2 or not len(test):
        return {}
    tree = KDTree(train)
    extent = np.linalg.norm(np.ptp(np.vstack([train, test]), axis=0))
    beyond = max(min(_NEAR_SHARE * extent, _NEAR_METRES), 2 * np.median(tree.query(train, [2])[0]))
    distances = tree.query(test, distance_upper_bound=beyond)[0]
    return {"share": round(float(np.isinf(distances).mean()), 4), "beyond": float(f"{beyond:.2g}")}


def _places(contents: Contents, split: str) -> FloatArray:
    steps = np.flatnonzero(
        (contents.step_splits == SPLITS.index(split)) & np.isfinite(contents.position[:, 0])
    )
    return contents.position[steps[:: len(steps) // _MOST_PLACES + 1]]
