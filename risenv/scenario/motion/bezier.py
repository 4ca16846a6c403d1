"""Bézier tracks, as in Stylianopoulos et al. (2023)."""

import math
from typing import Annotated, Literal

import numpy as np

from risenv.arrays import FloatArray
from risenv.numerics.random import derive
from risenv.scenario.fields import OrOff, SpeedRange
from risenv.scenario.motion.model import FREE, MotionModel, Track, bounce, draw_speed, uniform_point
from risenv.site import Area, Site

_CONTROL_POINTS = 5
_ORDERS = np.arange(_CONTROL_POINTS)
_BINOMIALS = np.array([math.comb(_CONTROL_POINTS - 1, order) for order in _ORDERS])


def _bernstein(parameter: FloatArray) -> FloatArray:
    """The weights (n, control points) of the curve's points at `parameter` (n,)."""
    return _BINOMIALS * parameter[:, None] ** _ORDERS * (1 - parameter[:, None]) ** _ORDERS[::-1]


_CUBE = Area(np.zeros(3), np.ones(3))
_KNOTS = np.linspace(0, 1, 513)
_CHORDS = np.diff(_bernstein(_KNOTS), axis=0).T.copy()


class Bezier(MotionModel):
    """A curve with five control points, followed at constant speed.

    With `speed = false` the control points are uniform in the area. Otherwise they are uniform in a cube,
    and the curve starts at a uniform point, is speed × duration long, and bounces off the area's faces.
    """

    kind: Literal["bezier"] = "bezier"
    speed: Annotated[SpeedRange | None, OrOff] = (0.0, 10.0)

    def draw(self, site: Site, key: int) -> Track:
        low, high = site.area.low, site.area.high
        shares = np.array([uniform_point(derive(key, FREE + n), _CUBE.low, _CUBE.high) for n in _ORDERS])
        control = shares * (site.area.size if self.speed is None else site.area.size > 0)
        chords = control.T @ _CHORDS
        arc = np.concatenate([[0.0], np.sqrt(np.einsum("ij,ij->j", chords, chords)).cumsum()])
        if self.speed is None or arc[-1] == 0:
            control += low
        else:
            stretch = draw_speed(key, self.speed) * site.duration / arc[-1]
            control = uniform_point(key, low, high) + (control - control[0]) * stretch

        def track(times: FloatArray) -> FloatArray:
            weights = _bernstein(np.interp(times * (arc[-1] / site.duration), arc, _KNOTS))
            # Not a matrix product, whose rounding would depend on how many times are asked at once.
            return bounce((weights[:, :, None] * control).sum(axis=1), low, high)

        return track
