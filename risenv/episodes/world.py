"""A configuration made concrete: its propagation, its links, and the site that a tracker is told."""

import hashlib
import json
import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

from risenv.config.loading import Setup
from risenv.config.schema import Config, Statistical
from risenv.errors import RisenvError, suggest
from risenv.propagation.model import PropagationModel
from risenv.propagation.statistical import StatisticalModel
from risenv.scenario.link import Link, make_links
from risenv.site import Site

if TYPE_CHECKING:
    from risenv.propagation.traced import SceneCache


class World:
    """All of a simulation that stays the same from one episode to the next.

    Attributes:
        links: By stream, where they really are; the site has their nominal positions.
    """

    def __init__(self, setup: Setup) -> None:
        self.name, self.config, self.source_domain = setup.name, setup.config, setup.source_domain
        config = setup.config
        scenes: SceneCache = {}
        self.propagation = _propagation(config, scenes)
        root = self.propagation if setup.root is config else _propagation(setup.root, scenes)
        levels = _Levels([(setup.root, root), (config, self.propagation)], config)

        bands = tuple(sorted(config.bands, key=lambda name: (config.bands[name].carrier, name)))
        nominal = [
            link
            for name in bands
            for link in make_links(name, config.bands[name], self.propagation.centres(name))
        ]
        self.links = {link.stream_name: link.as_built(config.impairments) for link in nominal}
        streams = {
            link.stream_name: link.describe(levels.scale(link), levels.noise(link)) for link in nominal
        }
        timing, tolerances = config.episode, config.impairments.tolerances()
        self.site = Site(self.propagation.area, timing.duration, timing.frame, bands, streams, tolerances)
        self._levels = {link.stream_name: [levels.scale(link), levels.noise(link)] for link in nominal}

    @property
    def description(self) -> dict[str, Any]:
        """The resolved configuration, as JSON data."""
        return self.config.model_dump(mode="json")

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides the episodes: of a scene's content, never its path."""
        # Keys at their defaults are left out, so that a release with new keys gives the same hash.
        config = self.config.model_dump(
            mode="json", exclude_defaults=True, exclude={"propagation": {"scene"}}
        )
        kinds = [self.config.motion.model_dump()["kind"], self.config.propagation.kind]
        levels = {name: [f"{level:.6e}" for level in pair] for name, pair in self._levels.items()}
        text = json.dumps([config, kinds, levels, self.propagation.digest()], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]


def _propagation(config: Config, scenes: "SceneCache") -> PropagationModel:
    if isinstance(config.propagation, Statistical):
        return StatisticalModel(config, config.propagation)
    from risenv.propagation.traced import TracedModel  # loads scipy

    return TracedModel(config, config.propagation, scenes)


class _Levels:
    """Scale and noise, from the first geometry that has a stream: moving a RIS never retunes a receiver."""

    def __init__(self, geometries: list[tuple[Config, PropagationModel]], config: Config) -> None:
        self._noise = config.noise
        self._homes: dict[str, tuple[PropagationModel, str, str]] = {}
        self._first_surface: dict[str, str] = {}
        for geometry, propagation in geometries:
            for name, band in geometry.bands.items():
                for link in {*band.links, *(["direct"] if band.surfaces else [])}:
                    self._homes.setdefault(f"{name}_{link}", (propagation, name, link))
                if band.surfaces:
                    self._first_surface.setdefault(name, f"{name}_{min(band.surfaces)}")
        if (reference := self._noise.reference) not in (choices := ["each", *sorted(self._homes)]):
            raise RisenvError(
                f"noise.reference = {reference!r} is not a stream. {suggest(reference, choices)}"
            )

    def _power(self, stream: str) -> float:
        propagation, band, link = self._homes[stream]
        return propagation.power(band, link)

    def scale(self, link: Link) -> float:
        """The root of the link's reference power."""
        return math.sqrt(self._power(link.stream_name))

    def noise(self, link: Link) -> float:
        """The physical variance of the link's noise."""
        if not self._noise.enabled:
            return 0.0
        if self._noise.variance is not None:
            return self._noise.variance
        reference = self._noise.reference
        if reference == "each":
            own = link.stream_name
            reference = self._first_surface.get(link.band_name, own) if link.kind == "direct" else own
        return self._power(reference) / 10 ** (self._noise.snr_db / 10)
