"""A UE that follows a traced scene's own list of points."""

from typing import Literal

from risenv.errors import RisenvError
from risenv.scenario.motion.model import MotionModel, Track
from risenv.site import Site


class Listed(MotionModel):
    """Through the scene's points in the order of its file, one in each frame."""

    kind: Literal["listed"] = "listed"

    def draw(self, site: Site, key: int) -> Track:
        raise RisenvError("motion.kind = 'listed' follows a traced scene's points, and draws no track.")
