"""Checking what a user hands to an environment."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from risenv.episodes.splits import parse_episode_id
from risenv.errors import RisenvError, suggest

OPTIONS = ("episode", "trajectory")


def check_render_mode(render_mode: str | None) -> None:
    if render_mode not in (None, "rgb_array"):
        raise RisenvError(f"Unknown render_mode {render_mode!r}. {suggest(render_mode, ['rgb_array'])}")


def read_options(
    options: dict[str, Any] | None, others: Collection[str] = ()
) -> tuple[tuple[str, int] | None, Any]:
    """The (split, index) and the trajectory that the options of `reset` ask for, each None if they do not."""
    options = options or {}
    for name in options:
        if name not in OPTIONS and name not in others:
            raise RisenvError(f"Unknown option {name!r}. {suggest(name, [*OPTIONS, *others])}")
    return parse_episode_id(options["episode"]) if "episode" in options else None, options.get("trajectory")


def real_array(action: Any, shape: tuple[int, ...]) -> NDArray[Any] | None:
    """An action as an array, or None unless it is real numbers of this shape."""
    try:
        values = np.asarray(action)
    except ValueError:  # ragged
        return None
    return values if values.shape == shape and values.dtype.kind in "fiu" else None


def wrong_action(action: Any, wanted: str) -> RisenvError:
    return RisenvError(f"An action is {wanted}, not {' '.join(repr(action).split()):.80}.")
