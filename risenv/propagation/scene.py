"""A ray-traced scene, in the one form that every reader converts to."""

from dataclasses import dataclass

from risenv.arrays import ComplexArray, FloatArray


@dataclass(frozen=True, eq=False)
class PathTable:
    """The uplink paths of one link from each point. A path is gain · exp(−j2πf · delay), f absolute.

    Rows are padded with paths whose values are all zero. Directions are unit vectors that point away
    from their own end, out along the path.

    Attributes:
        gain: Shape (points, paths).
        delay: Absolute, in seconds, float64, shape (points, paths).
        departure: The direction at the sending end, float64, shape (points, paths, 3).
        arrival: The direction at the receiving end, float64, shape (points, paths, 3).
    """

    gain: ComplexArray
    delay: FloatArray
    departure: FloatArray
    arrival: FloatArray


@dataclass(frozen=True, eq=False)
class SceneSurface:
    """A RIS at `position` (3,), its paths from each point, and (in one row) its paths to the base station."""

    position: FloatArray
    incoming: PathTable
    outgoing: PathTable


@dataclass(frozen=True, eq=False)
class Scene:
    """The paths from every point of a scene to one base station.

    Attributes:
        carrier: What it was traced at, in Hz.
        points: Where a UE may stand, in metres, float64, shape (points, 3).
        base_station: In metres, shape (3,).
        surfaces: By name. A format that has one RIS and no names calls it `ris`.
        receiver: The name that `risenv trace` had for the base station; else empty.
    """

    carrier: float
    points: FloatArray
    base_station: FloatArray
    direct: PathTable
    surfaces: dict[str, SceneSurface]
    receiver: str = ""
