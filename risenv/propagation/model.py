"""What the simulator asks of a model of propagation."""

from typing import NamedTuple, Protocol

from risenv.arrays import BoolArray, FloatArray, IntArray
from risenv.scenario.link import Link
from risenv.scenario.motion.model import MotionModel, Track
from risenv.site import Area, Site


class Steps(NamedTuple):
    """A run of one period's steps.

    Attributes:
        key: The period's random key.
        frames: Each step's frame number, shape (steps,).
        scheduled: 1 or 0, float32, shape (steps, bands).
        positions: Of the UE, in metres, shape (steps, 3).
    """

    key: int
    frames: IntArray
    scheduled: FloatArray
    positions: FloatArray


class Arrivals(NamedTuple):
    """What reaches one link's aperture from the UE.

    Attributes:
        paths: In the form of `risenv.propagation.kernel`, shape (steps, ue antennas, paths, 6).
        diffuse: The standard deviation of the diffuse term, shape (steps,).
        los: Shape (steps,).
    """

    paths: FloatArray
    diffuse: FloatArray
    los: BoolArray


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

    def centres(self, band: str) -> dict[str, FloatArray]:
        """Nominal positions (3,) in a band: each surface's by its name, and the receiver's as `direct`."""

    def power(self, band: str, link: str) -> float:
        """The physical power that a link's scale and SNR refer to."""

    def track(self, motion: MotionModel, site: Site, key: int) -> Track:
        """A track that this world has paths for."""

    def placed(self, positions: FloatArray) -> FloatArray:
        """Where a UE stands that is put at `positions` (n, 3), or an error if it cannot."""

    def reaches(self, positions: FloatArray) -> BoolArray:
        """Whether a UE at each of `positions` (n, 3) has a path on any link."""

    def arrivals(self, link: Link, steps: Steps) -> Arrivals:
        """The paths from the UE at each step."""

    def return_paths(self, link: Link) -> FloatArray:
        """The paths between a surface and each port, as if sent by the port; shape (ports, paths, 6)."""

    def digest(self) -> str:
        """A hash of whatever decides the paths and is not in the configuration."""
