"""A UE that does not move."""

from typing import Literal

from risenv.scenario.motion.model import MotionModel, Track
from risenv.scenario.motion.straight import line
from risenv.site import Site


class Still(MotionModel):
    """At one uniform point for the whole period."""

    kind: Literal["still"] = "still"

    def draw(self, site: Site, key: int) -> Track:
        return line(site, key, (0.0, 0.0))
