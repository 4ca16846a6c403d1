"""The tracker, which runs the stages in order."""

from pathlib import Path

import numpy as np

from risenv.arrays import FloatArray, Observation
from risenv.errors import RisenvError
from risenv.evaluation.protocols import AdaptationData
from risenv.site import Site
from trackers.geometric.calibration import calibrate
from trackers.geometric.paths.links import Link, make_links
from trackers.geometric.track.geometry import ERRORS
from trackers.geometric.track.hardware import Hardware
from trackers.geometric.track.hypotheses import Follower
from trackers.geometric.track.model import Model
from trackers.geometric.track.search import Search
from trackers.geometric.track.sightings import Sightings
from trackers.geometric.track.smoothing import smooth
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
        self.calibration: Hardware | None = None
        self._calibrated_at: dict[str, list[float]] = {}
        self._site: Site | None = None

    @classmethod
    def shipped_weights(cls) -> dict[str, Path]:
        """Calibrations, by variant. None is used unless it is named."""
        return shipped("geometric")

    def reset(self, site: Site) -> None:
        if site is not self._site:
            links = make_links(site)
            self._model = Model(site, links, self._hardware(site, links), self.speed)
            self._search, self._site = Search(self._model), site
        self.sightings = Sightings(site, self._model.links, self.speed)
        self._follower = Follower(self._model, self._search, self.sightings)
        self._states: list[FloatArray] = []

    def observe(self, obs: Observation) -> None:
        self.sightings.add(obs)
        first = self._follower.take(self.sightings.steps - 1)
        self._states[first:] = self._follower.best.track

    def estimate(self) -> FloatArray:
        return self._model.inside(self._states[-1] if self._states else self._model.site.area.centre)

    def smooth(self) -> FloatArray:
        if not self._states:
            return np.empty((0, 3))
        states = smooth(self._model, self._search, self.sightings, np.array(self._states), self._follower)
        return self._model.inside(states)

    def adapt(self, data: AdaptationData, *, seed: int) -> None:
        """Calibrate the position and tilt of each receiver and surface from `data.labelled`."""
        links = make_links(data.site)
        self.calibration = calibrate(data.site, links, data.labelled, self.speed)
        self._calibrated_at, self._site = _places(links), None

    def save(self, path: Path) -> None:
        """Write the calibration, if there is one."""
        arrays = vars(self.calibration) if self.calibration else {}
        write_weights(path, "geometric", arrays, {"places": self._calibrated_at})

    def load(self, path: Path) -> None:
        arrays, header = read_weights(path, ["geometric"])
        places = header.get("places")
        size = ERRORS * len(places) if isinstance(places, dict) else -1
        shapes = {"errors": (size,), "covariance": (size, size)} if size else {}
        if {name: array.shape for name, array in arrays.items()} != shapes:
            raise RisenvError(f"{path} is damaged: it does not hold a whole calibration.")
        self.calibration = (
            Hardware(**{name: array.astype(float) for name, array in arrays.items()}) if size else None
        )
        self._calibrated_at, self._site = header["places"], None

    def _hardware(self, site: Site, links: list[Link]) -> Hardware | None:
        if self.calibration is None:
            shift, tilt = site.tolerances.position_error, site.tolerances.tilt_error_deg
            return Hardware.nominal(links, shift, tilt) if shift or tilt else None
        places, then = _places(links), self._calibrated_at
        if places.keys() != then.keys():
            raise RisenvError(
                f"This calibration is for another site: it has the streams {', '.join(then)}, "
                f"and this one has {', '.join(places)}."
            )
        changes = np.array([np.subtract(places[name], then[name]) for name in places]).reshape(-1, 5, 3)
        changes[:, [0, 4]] -= np.median(changes[:, [0, 4]], axis=(0, 1))  # another origin moves all alike
        for name, change in zip(places, changes, strict=True):
            if np.abs(change).max() > 1e-3:
                raise RisenvError(f"This calibration is for another site: {name} is not where it was.")
        return self.calibration


def _places(links: list[Link]) -> dict[str, list[float]]:
    """What a calibration holds for: each array's centre and axes, and its receiver's centre."""
    return {
        link.name: np.vstack([link.geometry["origin"], link.geometry["axes"], link.stream.ports.mean(0)])
        .round(4)
        .ravel()
        .tolist()
        for link in links
    }
