"""What the models without a traced scene share: a box, with the hardware where the configuration says."""

import itertools
from abc import abstractmethod

import numpy as np

from risenv.arrays import BoolArray, FloatArray
from risenv.config.schema import Config
from risenv.errors import RisenvError
from risenv.scenario.band import Route
from risenv.scenario.link import Link
from risenv.scenario.motion.model import MotionModel, Track
from risenv.site import Site


class OpenSpace:
    """The UE may stand anywhere in the area, and all that scatters its signal is in the area too."""

    spots: FloatArray | None = None

    def __init__(self, config: Config) -> None:
        assert config.area is not None
        self.area, self._bands = config.area.as_area(), config.bands

    def centres(self, route: Route) -> tuple[FloatArray, FloatArray]:
        band = self._bands[route.band]
        receiver = band.all_receivers[route.receiver]
        return np.array(band.surfaces.get(route.name, receiver).position), np.array(receiver.position)

    @abstractmethod
    def _leg_power(self, route: Route, lengths: FloatArray) -> FloatArray:
        """The power gain over each of a route's legs (legs,), in metres."""

    def power(self, route: Route) -> float:
        """From the area's centre, at the carrier."""
        band, (landing, receiver) = self._bands[route.band], self.centres(route)
        surface = [landing] if route.name in band.surfaces else []
        legs = np.linalg.norm(np.diff([self.area.centre, *surface, receiver], axis=0), axis=1)
        if legs.min() < band.wavelength:
            raise RisenvError(
                f"The area's centre, the receiver and any surface of the stream {route.stream} must be at "
                "least a wavelength apart, since their distances set its scale and noise."
            )
        return float(np.prod(self._leg_power(route, legs)))

    def track(self, motion: MotionModel, site: Site, key: int) -> Track:
        return motion.draw(site, key)

    def placed(self, positions: FloatArray) -> FloatArray:
        return positions

    def reaches(self, link: Link, positions: FloatArray) -> BoolArray:
        return link.aperture.hears(positions - link.aperture.centre)

    def comes_from_behind(self, link: Link) -> bool:
        corners = np.array(list(itertools.product(*zip(self.area.low, self.area.high, strict=True))))
        return not link.aperture.hears(
            np.vstack([corners, link.receiver.centre]) - link.aperture.centre
        ).all()

    def digest(self) -> str:
        return ""
