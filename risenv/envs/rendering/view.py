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
    """Follows an episode, and draws the site, the track, the estimate and the CSI on request."""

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
        """Take in an observation, with the truth (3,) and each stream's line of sight where known."""
        time = float(obs["time"][0])
        self._history.add(time, np.full(3, np.nan) if position is None else position)
        for name, stream in self._site.streams.items():
            if obs["scheduled"][self._site.bands.index(stream.band)]:
                clear = bool(los[name]) if name in los else None
                self._history.soundings[name] = Sounding(time, obs[name].copy(), clear)

    def answer(self, estimate: ArrayLike) -> None:
        """Take in the estimate (3,) for the observation last shown."""
        self._history.recent[-1][4:] = estimate

    def image(self) -> NDArray[np.uint8]:
        """The episode so far, as a fresh RGB array of shape (576, 1152, 3)."""
        if self._picture is None:
            from risenv.envs.rendering.picture import TrackPicture

            self._picture = TrackPicture(self._site, self._title)
        return self._picture.draw(self._history)
