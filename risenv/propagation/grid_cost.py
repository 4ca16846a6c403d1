"""What a scene's grid costs its bounced paths, which between the points are the nearest point's."""

import math
from typing import NamedTuple

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, FloatArray
from risenv.propagation.ground import Ground
from risenv.propagation.traced import Leg

_POINTS, _PAIRS = 2000, 2**20


class GridCost(NamedTuple):
    """How a point's bounced paths differ from those that its nearest neighbour predicts for it.

    Errors are medians, weighted by power. A UE is never further from a point than half a cell's diagonal.

    Attributes:
        spacing: To the neighbour, in metres.
        angle_deg: Of the direction of arrival.
        across: What that angle amounts to at the UE's end of the path, in metres.
        length: In metres.
        unmatched_share: Of the power, in paths that the neighbour does not have.
    """

    spacing: float
    angle_deg: float
    across: float
    length: float
    unmatched_share: float


def grid_cost(leg: Leg, ground: Ground) -> GridCost | None:
    """From a sample of the points; None if they have no bounced path."""
    table = leg.table
    count = min(_POINTS, _PAIRS // table.gain.shape[1] ** 2 + 1)
    here = np.random.default_rng(0).permutation(len(ground.points))[:count]
    near = ground.neighbours(here)
    move = ground.points[here] - ground.points[near]
    gap = np.linalg.norm(move, axis=1)[:, None, None]

    # Axes: the point, its own path, its neighbour's path.
    lengths = table.delay[here, :, None] * SPEED_OF_LIGHT
    predicted = table.delay[near] * SPEED_OF_LIGHT - np.einsum("npx,nx->np", table.departure[near], move)
    longer = np.abs(lengths - predicted[:, None])
    arrival, departure = (
        np.linalg.norm(each[here, :, None] - each[near, None], axis=-1)
        for each in (table.arrival, table.departure)
    )
    # A mirror's image of the UE moves as far as the UE does, so the same path is within about one gap.
    misses = np.maximum(longer, lengths * np.maximum(arrival, departure))
    misses = np.where((table.gain[near, None] != 0) & (misses < 2 * gap), misses, np.inf)
    best = misses.argmin(axis=2)[..., None]
    power = np.abs(table.gain[here]) ** 2 * ~leg.sight[here]
    if not power.any():
        return None
    matched = power * np.isfinite(misses).any(axis=2)

    def median(errors: FloatArray) -> float:
        found = np.take_along_axis(errors, best, axis=2)[..., 0]
        return (
            float(np.quantile(found, 0.5, weights=matched, method="inverted_cdf")) if matched.any() else 0.0
        )

    return GridCost(
        float(np.median(gap)),
        math.degrees(median(arrival)),
        median(arrival * lengths),
        median(longer),
        float(1 - matched.sum() / power.sum()),
    )
