"""Where a coverage map puts the UE."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from risenv.arrays import BoolArray, FloatArray
from risenv.episodes.episode import Episode
from risenv.episodes.splits import FREE_PLAY
from risenv.episodes.tracking import TrackingSource
from risenv.errors import RisenvError
from risenv.evaluation.grid import FLAT, cell_edges
from risenv.evaluation.players.provenance import Domain

DEFAULT_PLACES = 256
MAX_PLACES = 1_000_000


@dataclass(frozen=True, eq=False)
class Places:
    """The places of a map.

    Attributes:
        points: In metres, shape (places, 3).
        reached: Whether each has a path on any link, shape (places,).
        edges: Of the cells in x and y, or None if the points are a scene's scattered ones.
    """

    points: FloatArray
    reached: BoolArray
    edges: tuple[FloatArray, FloatArray] | None


def choose_places(simulator: TrackingSource, spacing: float | None, height: float | None) -> Places:
    """The centre of each cell where a UE can stand, or a scattered scene's points, at most one to a cell."""
    area = simulator.site.area
    if simulator.spots is not None:
        if height is not None:
            raise RisenvError("This scene has scattered points at their own heights, so it takes no height.")
        points = simulator.spots
        if spacing is not None:
            cells = np.floor((points - area.low)[:, :2] / spacing)
            points = points[np.sort(np.unique(cells, axis=0, return_index=True)[1])]
        return Places(points, simulator.reaches(points), None)

    height = float(area.centre[2]) if height is None else height
    if not area.low[2] - FLAT <= height <= area.high[2] + FLAT:
        raise RisenvError(
            f"The height {height:g} m is outside the area's, {area.low[2]:g} to {area.high[2]:g} m."
        )
    sides = [float(side) for side in area.size[:2] if side > FLAT]
    if spacing is None:
        spacing = (math.prod(sides) / DEFAULT_PLACES) ** (1 / len(sides)) if sides else 1.0
    if (count := math.prod(max(side / spacing, 1) for side in sides)) > MAX_PLACES:
        raise RisenvError(f"A spacing of {spacing:g} m gives {count:.3g} cells; the limit is {MAX_PLACES:,}.")
    edges = cell_edges(area, spacing)
    x, y = np.meshgrid(*(((edge[:-1] + edge[1:]) / 2).round(9) for edge in edges), indexing="ij")
    points = np.column_stack([x.ravel(), y.ravel(), np.full(x.size, height)])

    reached = simulator.reaches(points)
    exists = reached.copy()
    exists[~reached] = [_can_stand(simulator, point) for point in points[~reached]]
    if not exists.any():
        raise RisenvError(f"The scene has no point in any cell at a height of {height:g} m.")
    return Places(points[exists], reached[exists], edges)


def _can_stand(simulator: TrackingSource, point: FloatArray) -> bool:
    """False where the scene was not traced, as inside a building."""
    try:
        simulator.propagation.placed(point[None])
    except RisenvError:
        return False
    return True


class Placed:
    """A `Source` whose episode i holds the UE still at point i modulo their number.

    Its episodes belong to no split, so that a site is never planned on the test episodes.
    """

    task = "tracking"

    def __init__(self, simulator: TrackingSource, domain: Domain, points: FloatArray) -> None:
        self._simulator, self.points = simulator, points
        self.name, self.site = simulator.name, simulator.site
        self.headline, self.source_domain = simulator.headline, simulator.source_domain
        self.description: dict[str, Any] = simulator.description | {"coverage": {"places": len(points)}}
        places = np.rint(points * 1e6).astype("<i8").tobytes()
        self.fingerprint = hashlib.sha256(simulator.fingerprint.encode() + places).hexdigest()[:16]
        self.domain = domain.model_copy(update={"fingerprint": self.fingerprint})

    def count(self, split: str) -> None:
        return None

    def episode(self, split: str, index: int) -> Episode:
        return self._simulator.along(self.points[index % len(self.points)], index)

    def blocks(self, split: str, index: int) -> Iterator[Episode]:
        return self._simulator.blocks(FREE_PLAY, index, self.points[index % len(self.points)])

    def live(self, split: str, index: int) -> Iterator[Episode]:
        return self._simulator.live(FREE_PLAY, index, self.points[index % len(self.points)])
