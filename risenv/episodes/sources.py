"""Whatever a user may name as an environment, behind one interface."""

import os
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from risenv.episodes.episode import Episode
from risenv.episodes.splits import SPLITS as SPLITS
from risenv.errors import RisenvError
from risenv.site import Site

RECORDING_SUFFIXES = (".h5", ".hdf5")
_SIMULATED = {
    "tracking": ("risenv.episodes.tracking", "TrackingSource"),
    "steering": ("risenv.episodes.steering", "SteeringSource"),
}


@runtime_checkable
class Source(Protocol):
    """A simulator or a recording. Sources can be pickled.

    Attributes:
        name: The variant's name, or the file's.
        task: `tracking` or `steering`.
        headline: The metric that ranks, such as `smoothed_axial`.
        source_domain: For a domain shift, the variant that learned trackers train on.
        description: The resolved configuration, as JSON data.
        fingerprint: A hash of all that decides the episodes: of a scene's content, never its path.
    """

    name: str
    task: str
    headline: str
    source_domain: str | None

    @property
    def site(self) -> Site: ...

    @property
    def description(self) -> dict[str, Any]: ...

    @property
    def fingerprint(self) -> str: ...

    def count(self, split: str) -> int | None:
        """How many episodes a split has; None if there is no end to them."""

    def episode(self, split: str, index: int) -> Episode:
        """One whole episode, with its truth."""

    def blocks(self, split: str, index: int) -> Iterator[Episode]:
        """The same steps, a few megabytes at a time."""


EnvLike = str | os.PathLike[str] | Source
Overrides = Mapping[str, Any]


def open_source(env: EnvLike, config: Overrides | None = None) -> Source:
    """Open a variant's id, a TOML file or a recording.

    Args:
        config: Overrides, as nested tables or with dotted keys (`{"noise.snr_db": 0}`).
    """
    if not isinstance(env, str | os.PathLike):
        if not isinstance(env, Source):
            raise RisenvError(f"An environment is a variant's id, a TOML file or a recording, not {env!r}.")
        if config:
            raise RisenvError("Overrides need an environment's name or file, not one that is already open.")
        return env
    # Imported here because they load h5py and numba.
    if Path(env).suffix.lower() in RECORDING_SUFFIXES:
        from risenv.episodes.recording import Recording

        return Recording(Path(env), config)

    from risenv.config.loading import load_config

    setup = load_config(env, config)
    module, name = _SIMULATED[setup.task]
    source: Source = getattr(import_module(module), name)(setup)
    return source


def require_episodes(source: Source) -> None:
    """Refuse a source whose observations depend on an agent, so that it has no episodes of CSI."""
    if refuse := getattr(source, "refuse_episodes", None):
        refuse()


def live_blocks(source: Source, split: str, index: int, *trajectory: Any) -> Iterator[Episode]:
    """Blocks whose `observation` takes a tracker's patterns, where the source is simulated."""
    return getattr(source, "live", source.blocks)(split, index, *trajectory)


def load_site(env: EnvLike, config: Overrides | None = None) -> Site:
    """The site of a variant, a TOML file or a recording."""
    return open_source(env, config).site
