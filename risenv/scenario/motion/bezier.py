"""Bézier tracks, as in Stylianopoulos et al. (2023)."""

import math
from functools import cache
from typing import Annotated, Literal

import numpy as np

from risenv.arrays import FloatArray
from risenv.numerics.jit import compiled
from risenv.numerics.random import derive, uniform
from risenv.scenario.fields import OrOff, SpeedRange
from risenv.scenario.motion.model import FREE, START, MotionModel, Track, bounce, draw_speed, uniform_point
from risenv.site import Site

_CONTROL_POINTS = 5
_BINOMIALS = np.array([math.comb(_CONTROL_POINTS - 1, order) for order in range(_CONTROL_POINTS)])
_KNOTS = np.linspace(0, 1, 513)


@compiled
def _curve(parameters: FloatArray, control: FloatArray) -> FloatArray:
    """The points (n, axes) at `parameters` (n,) of the curve with `control` (control points, axes)."""
    points = np.zeros((len(parameters), control.shape[1]))
    for step, share in enumerate(parameters):
        for order in range(_CONTROL_POINTS):
            rest = _CONTROL_POINTS - 1.0 - order
            weight = _BINOMIALS[order] * share ** float(order) * (1 - share) ** rest
            for axis in range(control.shape[1]):
                points[step, axis] += weight * control[order, axis]
    return points


@cache
def _chords() -> FloatArray:
    """From the control points to the curve's steps between the knots, shape (control points, knots - 1)."""
    return np.diff(_curve(_KNOTS, np.eye(_CONTROL_POINTS)), axis=0).T.copy()


@compiled
def _in_cube(key: int) -> FloatArray:
    """Uniform control points, shape (control points, 3)."""
    points = np.empty((_CONTROL_POINTS, 3))
    for order in range(_CONTROL_POINTS):
        for axis in range(3):
            points[order, axis] = uniform(derive(derive(key, FREE + order), START), axis)
    return points


@compiled
def _arc(chords: FloatArray) -> FloatArray:
    """The length (knots,) up to each knot, from `chords` (3, knots - 1)."""
    arc = np.zeros(chords.shape[1] + 1)
    for knot in range(chords.shape[1]):
        arc[knot + 1] = arc[knot] + math.sqrt(
            chords[0, knot] ** 2 + chords[1, knot] ** 2 + chords[2, knot] ** 2
        )
    return arc


class Bezier(MotionModel):
    """A curve with five control points, followed at constant speed.

    With `speed = false` the control points are uniform in the area. Otherwise they are uniform in a cube,
    and the curve starts at a uniform point, is speed × duration long, and bounces off the area's faces.
    """

    kind: Literal["bezier"] = "bezier"
    speed: Annotated[SpeedRange | None, OrOff] = (0.0, 10.0)

    def draw(self, site: Site, key: int) -> Track:
        low, high = site.area.low, site.area.high
        control = _in_cube(key) * (site.area.size if self.speed is None else site.area.size > 0)
        arc = _arc(control.T @ _chords())
        if self.speed is None or arc[-1] == 0:
            control += low
        else:
            stretch = draw_speed(key, self.speed) * site.duration / arc[-1]
            control = uniform_point(key, low, high) + (control - control[0]) * stretch

        def track(times: FloatArray) -> FloatArray:
            return bounce(
                _curve(np.interp(times * (arc[-1] / site.duration), arc, _KNOTS), control), low, high
            )

        return track
