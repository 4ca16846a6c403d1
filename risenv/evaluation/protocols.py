"""What the harness asks of a tracker, a learner and a policy, and what it hands a learner.

None needs a base class. Any of them may also have:

- `reads_geometry`, a bool: whether it uses the positions of the site's hardware. The leaderboard shows it.
- `training_episodes`, an int: how many episodes `risenv.train` gives a learner unless told otherwise.
- `fit_options`, names: the constructor's arguments that only `fit` reads, which `risenv.adapt` refuses.
- `shipped_weights()`, a class method that returns a learner's weights files by variant name.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym

from risenv.arrays import FloatArray, Observation
from risenv.episodes.episode import Episode
from risenv.site import Site


@dataclass(frozen=True)
class TrainingData:
    """What `fit` may learn from. A steering variant has no episodes, only `make_env`.

    Attributes:
        train: Lazy and sliceable: an episode is made again each time that it is read.
        validation: For choosing among epochs and settings.
        make_env: Makes a Gymnasium environment of the same configuration, for reinforcement learning.
        episodes: How many episodes to learn from; None leaves that to a policy.
        checkpoint: A folder that is still there when the same interrupted training is started again, and
            is removed once the weights are saved. None if no weights file was asked for.
        device: Where the user asked to compute, such as `cpu` or `cuda`.
        channels: For learning patterns: the noise-free per-element CSI behind the pilots of `train`, in the
            pilots' observed units. Lazy, and None unless pilots are simulated. Reading it shows in Given.
    """

    site: Site
    train: Sequence[Episode]
    validation: Sequence[Episode]
    make_env: Callable[[], gym.Env[Any, Any]] | None = None
    episodes: int | None = None
    checkpoint: Path | None = None
    device: str = "cpu"
    channels: Sequence[Episode] | None = None


@dataclass(frozen=True)
class AdaptationData:
    """What `adapt` may learn from. Any validation comes out of `labelled`.

    Attributes:
        source: Labelled training episodes of the source domain.
        site: The target's.
        labelled: Episodes of the target.
        unlabelled: Other episodes of the target, with no positions.
        checkpoint: As in `TrainingData`.
        device: As in `TrainingData`.
    """

    source: Sequence[Episode]
    site: Site
    labelled: Sequence[Episode]
    unlabelled: Sequence[Episode]
    checkpoint: Path | None = None
    device: str = "cpu"


@runtime_checkable
class Tracker(Protocol):
    """Estimates where one UE is. It may add these, none with side effects:

    - `smooth()`: the whole track in hindsight, shape (steps, 3).
    - `covariance()`: of `estimate()`, in m², shape (3, 3).
    - `probe()`: `{"<band>_phases": (pilots, elements)}` in radians for the next frame; `{}` is the codebook.
    """

    def reset(self, site: Site) -> None:
        """Forget the last episode and restart any randomness. Raise `Unsupported` to decline the site."""

    def observe(self, obs: Observation) -> None:
        """Take in the next step."""

    def estimate(self) -> FloatArray:
        """The position at the last observation in metres, shape (3,), with no side effects."""


@runtime_checkable
class Learner(Tracker, Protocol):
    """A tracker with weights. It may add `adapt(data: AdaptationData, *, seed: int)`."""

    def fit(self, data: TrainingData, *, seed: int) -> None:
        """Learn from scratch."""

    def save(self, path: Path) -> None:
        """Write the weights as one file."""

    def load(self, path: Path) -> None:
        """Read what `save` wrote."""


@runtime_checkable
class Policy(Protocol):
    """Steers a surface. One that learns adds `fit`, `save` and `load`, as a `Learner` does."""

    def reset(self, site: Site) -> None:
        """Forget the last episode and restart any randomness. Raise `Unsupported` to decline the site."""

    def act(self, obs: FloatArray) -> FloatArray:
        """The action that answers an observation."""


TRACKER_METHODS = ("reset", "observe", "estimate")
POLICY_METHODS = ("reset", "act")
LEARNER_METHODS = ("fit", "save", "load")


def missing_methods(player: object, methods: Sequence[str]) -> list[str]:
    """Those of `methods` that a tracker or policy lacks."""
    return [name for name in methods if not callable(getattr(player, name, None))]


def learns(player: object) -> bool:
    """Whether a tracker or policy, or its class, is one that has to be trained."""
    return callable(getattr(player, "fit", None))
