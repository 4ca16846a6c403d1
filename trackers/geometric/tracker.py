"""The tracker, which runs the stages in order."""

from pathlib import Path

import numpy as np

from risenv.arrays import FloatArray, Observation
from risenv.errors import RisenvError
from risenv.evaluation.players.provenance import loaded
from risenv.evaluation.protocols import AdaptationData
from risenv.site import Site
from trackers.geometric.calibration import Calibration
from trackers.geometric.paths.selection import make_links
from trackers.geometric.track.hardware import Hardware, stated_errors
from trackers.geometric.track.hypotheses import Follower
from trackers.geometric.track.model import Model
from trackers.geometric.track.search import Search
from trackers.geometric.track.sightings import Sightings
from trackers.geometric.track.smoothing import smooth
from trackers.geometric.track.state import POSITION
from trackers.geometric.track.uncertainty import position_covariance, within
from trackers.weights import read_weights, shipped, write_weights


class Geometric:
    """Resolves each frame's paths and fits a track to them. It reads the site's geometry, untrained.

    Args:
        speed: A brisk speed for the UE in m/s. It is a soft prior, and four times as much is still followed.
    """

    reads_geometry = True

    def __init__(self, speed: float = 10.0) -> None:
        if isinstance(speed, bool) or not isinstance(speed, int | float) or not 0 < speed < np.inf:
            raise RisenvError(f"The option speed is a positive number of m/s, not {speed!r}.")
        self.speed = float(speed)
        self.calibration: Calibration | None = None
        self._site: Site | None = None

    @classmethod
    def shipped_weights(cls) -> dict[str, Path]:
        """Calibrations, by variant. None is used unless it is named."""
        return shipped("geometric")

    def reset(self, site: Site) -> None:
        if site is not self._site:
            self._model = self._model_of(site)
            self._search, self._site = Search(self._model), site
        self.sightings = Sightings(site, self._model.links, self.speed)
        self._follower = Follower(self._model, self._search, self.sightings)
        self._states: list[FloatArray] = []

    def observe(self, obs: Observation) -> None:
        self.sightings.add(obs)
        first = self._follower.take(self.sightings.steps - 1)
        self._states[first:] = self._follower.best.track
        self._moments: tuple[FloatArray, FloatArray] | None = None

    def estimate(self) -> FloatArray:
        if self._states and not self._follower.best.blind:
            return self._model.inside(self._states[-1])
        return self._model.inside(self._posterior()[0])

    def covariance(self) -> FloatArray:
        """Of `estimate()`, in m², shape (3, 3). It is 0 along an axis where the area is flat."""
        return self._posterior()[1].copy()

    def _posterior(self) -> tuple[FloatArray, FloatArray]:
        model, follower, area = self._model, self._follower, self._model.site.area
        if not self._states:
            return area.centre, np.diag(area.size**2 / 12)
        if self._moments is None:
            last = np.eye(len(follower.best.track))[-1]
            covariance = position_covariance(model, follower.window, follower.rivals, last)
            self._moments = within(area, self._states[-1][POSITION], covariance)
        return self._moments

    def smooth(self) -> FloatArray:
        if not self._states:
            return np.empty((0, 3))
        states = smooth(self._model, self._search, self.sightings, np.array(self._states), self._follower)
        return self._model.inside(states)

    def adapt(self, data: AdaptationData, *, seed: int) -> None:
        """Calibrate each array's position, tilt, phase offsets and cable from `data.labelled`."""
        self.calibration, self._site = Calibration.fit(data.site, data.labelled, self.speed), None

    def save(self, path: Path) -> None:
        """Write the calibration, if there is one."""
        arrays, header = self.calibration.stored() if self.calibration else ({}, {"places": {}})
        write_weights(path, "geometric", arrays, header)

    def load(self, path: Path) -> None:
        arrays, header = read_weights(path, ["geometric"])
        empty = not arrays and header.get("places") == {}
        self.calibration = None if empty else Calibration.restored(Path(path), arrays, header)
        self._site = None
        loaded(self, path)

    def _model_of(self, site: Site) -> Model:
        if self.calibration:
            return Model(site, self.calibration.links(site), self.calibration.hardware, self.speed)
        links, flawed = make_links(site), any(stated_errors(site.tolerances).values())
        return Model(site, links, Hardware.nominal(links, site.tolerances) if flawed else None, self.speed)
