"""What a policy is told of the surface that it steers."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from risenv.arrays import FloatArray
from risenv.errors import Unsupported
from risenv.site import Site
from risenv.site.fixed import Fixed

HISTORY = 4
"""The steps in an observation."""


class Readings(NamedTuple):
    """An observation's parts. Each has a row for each of the last steps, the newest first.

    Attributes:
        direction: The beam's direction cosines, shape (4, axes). Setting phases leaves it as it started.
        action: As it was applied, shape (4, action size).
        power: log10 of the measured power over the noise floor, shape (4, 1 + 2 · axes): of the beam, then
            of the probes half a beam below and above it along each axis.
    """

    direction: FloatArray
    action: FloatArray
    power: FloatArray


@dataclass(frozen=True, eq=False)
class Controls(Fixed):
    """A surface's nominal geometry and its actions. A RIS steers along two axes, a DMA along its strips.

    Attributes:
        centre: In metres, shape (3,).
        axes: The unit vectors that direction cosines refer to, shape (axes, 3).
        widths: The beam's half-power widths in direction cosines, shape (axes,).
        broadside: The phases in turns that aim along the normal, shape (elements,).
        slopes: What a unit of each direction cosine adds to them, shape (axes, elements).
        reach: The phase in turns that an action of 1 sets: ½ for a RIS, ¼ for a DMA.
    """

    action: Literal["direction", "phases"]
    centre: FloatArray
    axes: FloatArray
    widths: FloatArray
    broadside: FloatArray
    slopes: FloatArray
    reach: float

    @property
    def action_size(self) -> int:
        return len(self.axes if self.action == "direction" else self.broadside)

    def unpack(self, obs: FloatArray) -> Readings:
        """Views of the parts of observations (..., size)."""
        rows, axes = obs.reshape(*obs.shape[:-1], HISTORY, -1), len(self.axes)
        powers = axes + self.action_size
        return Readings(rows[..., :axes], rows[..., axes:powers], rows[..., powers:])

    def toward(self, positions: FloatArray) -> FloatArray:
        """The direction cosines (..., axes) of points (..., 3) in metres."""
        return self.cosines(positions - self.centre)

    def cosines(self, vectors: FloatArray) -> FloatArray:
        """The direction cosines (..., axes) of vectors (..., 3)."""
        return vectors @ self.axes.T / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)

    def phases(self, direction: FloatArray) -> FloatArray:
        """The phases that aim at direction cosines (axes,), as an action of shape (elements,)."""
        turns = self.broadside + direction @ self.slopes
        return ((turns - np.rint(turns)) / self.reach).clip(-1, 1)

    def aim(self, direction: FloatArray, now: FloatArray) -> FloatArray:
        """The action that takes a beam from `now` as near to `direction` as a step allows; both (axes,)."""
        if self.action == "phases":
            return self.phases(direction)
        return np.minimum(np.maximum((direction - now) / self.widths, -1.0), 1.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class SteeringSite(Site):
    """The site of a steering environment."""

    controls: Controls


def controls_of(site: Site) -> Controls:
    """A site's controls, or `Unsupported` if it has nothing to steer."""
    if not isinstance(site, SteeringSite):
        raise Unsupported("it is a steering policy, and this is a tracking environment.")
    return site.controls
