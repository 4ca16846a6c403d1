"""Choosing between the network and the survey on validation steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from risenv.episodes.episode import Episode
from risenv.site import Site
from trackers.frames import head, labelled_steps

_FEWEST_STEPS, _MOST_STEPS = 50, 1_500


def comparable(validation: Sequence[Episode]) -> Sequence[Episode]:
    """The episodes to compare them on; none if they are too few to tell."""
    episodes = list(head(validation, _MOST_STEPS)) if len(validation) else []
    return episodes if len(labelled_steps(episodes)) >= _FEWEST_STEPS else []


def smoothed_error(tracker: Any, site: Site, episodes: Sequence[Episode]) -> float:
    """The mean over the steps that have a truth, in metres."""
    errors = []
    for episode in episodes:
        tracker.reset(site)
        for obs in episode.observations():
            tracker.observe(obs)
        errors.append(np.linalg.norm(tracker.smooth() - episode.position, axis=1))
    return float(np.nanmean(np.concatenate(errors)))
