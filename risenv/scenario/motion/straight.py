"""The paper's motion: a straight line at constant speed."""

from typing import Literal

import numpy as np

from risenv.arrays import FloatArray
from risenv.numerics.jit import compiled
from risenv.numerics.random import derive, direction
from risenv.scenario.fields import SpeedRange
from risenv.scenario.motion.model import HEADING, MotionModel, Track, bounce, draw_speed, uniform_point
from risenv.site import Site


class Straight(MotionModel):
    """From a uniform start, in a uniform direction, bouncing off the area's faces."""

    kind: Literal["straight"] = "straight"
    speed: SpeedRange = (0.0, 10.0)

    def draw(self, site: Site, key: int) -> Track:
        return line(site, key, self.speed)


def line(site: Site, key: int, speeds: tuple[float, float]) -> Track:
    """A straight track, which also takes times out of order and below zero."""
    speed = draw_speed(key, speeds)
    return lambda times: _along_line(times, speed, key, site.area.low, site.area.high)


@compiled
def _along_line(times: FloatArray, speed: float, key: int, low: FloatArray, high: FloatArray) -> FloatArray:
    start, heading = uniform_point(key, low, high), direction(derive(key, HEADING), low, high)
    points = np.empty((len(times), 3))
    for step in range(len(times)):
        for axis in range(3):
            points[step, axis] = start[axis] + heading[axis] * speed * times[step]
    return bounce(points, low, high)
