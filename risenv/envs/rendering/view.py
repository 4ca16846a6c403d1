"""What a tracking environment tells its renderer."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from risenv.arrays import FloatArray, Observation
from risenv.envs.rendering.history import History, Sounding
from risenv.episodes.episode import Patterns
from risenv.site import Site

if TYPE_CHECKING:
    from risenv.envs.rendering.picture import TrackPicture


class TrackView:
    """Follows an episode, and draws its patterns, track, estimates and CSI on request."""

    def __init__(self, site: Site, title: str = "") -> None:
        self._site = site
        self._title = title
        self._history = History()
        self._picture: TrackPicture | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_picture": None}

    def clear(self) -> None:
        """Forget the episode."""
        self._history = History()

    def show(
        self,
        obs: Observation,
        position: FloatArray | None,
        los: Mapping[str, Any],
        patterns: Patterns | None = None,
    ) -> None:
        """Take in an observation, with the truth (3,) and each stream's line of sight where known.

        Args:
            patterns: Those that were asked for. A band that was not `probed` used its codebook.
        """
        time = float(obs["time"][0])
        self._history.add(time, np.full(3, np.nan) if position is None else position)
        for name, stream in self._site.streams.items():
            if obs["scheduled"][self._site.bands.index(stream.band)]:
                clear = bool(los[name]) if name in los else None
                self._history.soundings[name] = Sounding(time, obs[name].copy(), clear)
        self._history.patterns = {}
        for name, pilots in self._site.pilots.items():
            if patterns and obs["probed"][band := self._site.bands.index(name)]:
                self._history.patterns[name] = patterns[band]
            elif pilots.codebook is not None and obs["scheduled"][self._site.bands.index(name)]:
                self._history.patterns[name] = pilots.coefficients(pilots.codebook)

    def answer(self, estimate: ArrayLike, covariance: ArrayLike | None = None) -> None:
        """Take in the estimate (3,) for the observation last shown, and any covariance (3, 3) in m²."""
        self._history.recent[-1][4:] = estimate
        self._history.covariance = None if covariance is None else np.array(covariance, float)

    def image(self) -> NDArray[np.uint8]:
        """The episode so far, as a fresh RGB array of shape (576, 1152, 3)."""
        has_region = self._history.covariance is not None
        if self._picture is None or self._picture.has_region != has_region:
            from risenv.envs.rendering.picture import TrackPicture

            self._picture = TrackPicture(self._site, self._title, has_region)
        return self._picture.draw(self._history)
