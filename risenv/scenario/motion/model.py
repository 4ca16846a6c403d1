"""What a motion model is, and the draws that the models share."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Literal

import numpy as np

from risenv.arrays import FloatArray
from risenv.numerics.jit import compiled
from risenv.numerics.random import derive, uniform
from risenv.scenario.fields import Section
from risenv.site import Site

Track = Callable[[FloatArray], FloatArray]
"""From times (steps,) in seconds to positions (steps, 3) in metres. Times never go back between calls."""

# What a track's key is used for. Keys from `FREE` on are a model's own.
START, SPEED, HEADING, FREE = range(4)


class MotionModel(Section):
    """The `[motion]` table of one kind."""

    orientation: Literal["fixed", "heading", "random"] = "fixed"

    @abstractmethod
    def draw(self, site: Site, key: int) -> Track:
        """One period's track, inside `site.area` and decided by `key` alone."""


@compiled
def uniform_point(key: int, low: FloatArray, high: FloatArray) -> FloatArray:
    """A point (3,) that is uniform in a box."""
    point = np.empty(3)
    for axis in range(3):
        point[axis] = low[axis] + (high[axis] - low[axis]) * uniform(derive(key, START), axis)
    return point


@compiled
def bounce(points: FloatArray, low: FloatArray, high: FloatArray) -> FloatArray:
    """Fold a free track (steps, 3) into a box in place, as if it bounced off the faces."""
    for step in range(len(points)):
        for axis in range(3):
            size = high[axis] - low[axis]
            inward = (points[step, axis] - low[axis]) % (2 * size) if size else 0.0
            points[step, axis] = min(low[axis] + min(inward, 2 * size - inward), high[axis])
    return points


def draw_speed(key: int, speeds: tuple[float, float]) -> float:
    """A speed that is uniform in a range."""
    return float(speeds[0] + (speeds[1] - speeds[0]) * uniform(key, SPEED))
