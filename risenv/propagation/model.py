"""What the simulator asks of a model of propagation."""

from typing import NamedTuple, Protocol

import numpy as np

from risenv.arrays import BoolArray, ComplexArray, FloatArray, IntArray
from risenv.propagation.paths import Paths
from risenv.scenario.band import Route
from risenv.scenario.link import Link
from risenv.scenario.motion.model import MotionModel, Track
from risenv.site import Area, Site


class Steps(NamedTuple):
    """A run of one episode's steps.

    Attributes:
        key: The episode's random key.
        frames: Each step's frame number, shape (steps,).
        scheduled: 1 or 0, float32, shape (steps, bands).
        positions: Of the UE, in metres, shape (steps, 3).
        rotations: From the UE's frame to the site's, shape (steps, 3, 3); None if they are the same.
    """

    key: int
    frames: IntArray
    scheduled: FloatArray
    positions: FloatArray
    rotations: FloatArray | None = None

    def antennas(self, link: Link) -> FloatArray:
        """From the UE's position to its antennas, in metres, shape (steps or 1, antennas, 3)."""
        if self.rotations is None:
            return link.ue_offsets[None]
        return np.einsum("sij,aj->sai", self.rotations, link.ue_offsets, order="C")


class Arrivals(NamedTuple):
    """What reaches one link's aperture from the UE.

    Attributes:
        paths: Shape (steps, ue antennas, paths).
        diffuse: The standard deviation of a term that each element draws, shape (steps,).
        draws: Which draw of that term each step has, shape (steps,).
        los: Shape (steps,).
        fading: What multiplies each element's way to each port, shape (ports, elements); None for 1.
    """

    paths: Paths
    diffuse: FloatArray
    draws: IntArray
    los: BoolArray
    fading: ComplexArray | None = None


class PropagationModel(Protocol):
    """A world for one configuration.

    Attributes:
        spherical: Whether its paths are spherical or plane.
        most_paths: On any link from the UE.
        spots: The only places (n, 3) where a UE may stand, or None if it may stand between them too.
    """

    area: Area
    spherical: bool
    most_paths: int
    spots: FloatArray | None

    def centres(self, route: Route) -> tuple[FloatArray, FloatArray]:
        """The nominal positions (3,) of where a route's paths land, and of its receiver."""

    def power(self, route: Route) -> float:
        """The physical power that a route's scale and SNR refer to."""

    def track(self, motion: MotionModel, site: Site, key: int) -> Track:
        """A track that this world has paths for."""

    def placed(self, positions: FloatArray) -> FloatArray:
        """Where a UE stands that is put at `positions` (n, 3), or an error if it cannot."""

    def reaches(self, link: Link, positions: FloatArray) -> BoolArray:
        """Whether the link can hear a UE at each of `positions` (n, 3)."""

    def comes_from_behind(self, link: Link) -> bool:
        """Whether a path can meet the back of the link's RIS or DMA."""

    def arrivals(self, link: Link, steps: Steps) -> Arrivals:
        """The paths from the UE at each step, from whichever side they come."""

    def return_paths(self, link: Link) -> Paths:
        """The paths between a surface and each port, as if sent by the port; shape (ports, paths)."""

    def digest(self) -> str:
        """A hash of whatever decides the paths and is not in the configuration."""
