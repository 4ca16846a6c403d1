"""A configuration made concrete: its propagation, its links, and the site that a tracker is told."""

import hashlib
import json
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from risenv.config.loading import Setup
from risenv.config.schema import Config, Rician, Statistical
from risenv.episodes.levels import Levels
from risenv.errors import RisenvError
from risenv.measurement.probing import describe_pilots
from risenv.propagation.channel import Channel
from risenv.propagation.model import PropagationModel
from risenv.propagation.rician import RicianModel
from risenv.propagation.statistical import StatisticalModel
from risenv.scenario.band import Route
from risenv.scenario.link import Link, make_link
from risenv.site import Pilots, Site, Stream

if TYPE_CHECKING:
    from risenv.propagation.traced import SceneCache

_SIDES: Any = {"two_sided": True}
_UNHASHED: Any = {
    "propagation": {"scene"},
    "bands": {
        "__all__": {"receiver": _SIDES, "receivers": {"__all__": _SIDES}, "surfaces": {"__all__": _SIDES}}
    },
}


class World:
    """All of a simulation that stays the same from one episode to the next.

    Attributes:
        links: By the name of their per-element stream, as they really are. The site has nominal positions.
        channels: Of the links, by the same names.
        levels: Each link's scale, and the physical variance of its noise.
    """

    def __init__(self, setup: Setup) -> None:
        self.name, self.config, self.source_domain = setup.name, setup.config, setup.source_domain
        config = setup.config
        scenes: SceneCache = {}
        self.propagation = _propagation(config, scenes)
        root = self.propagation if setup.root is config else _propagation(setup.root, scenes)
        levels = Levels([(setup.root, root), (config, self.propagation)], config)

        bands = tuple(sorted(config.bands, key=lambda name: (config.bands[name].carrier, name)))
        streams: dict[str, Stream] = {}
        pilots: dict[str, Pilots] = {}
        self.links: dict[str, Link] = {}
        self.levels: dict[str, list[float]] = {}
        for name in bands:
            band = config.bands[name]
            links = [make_link(route, band, *self.propagation.centres(route)) for route in band.routes(name)]
            for link in links:
                self.levels[link.route.stream] = [levels.scale(link.route), levels.noise(link.route)]
                _check_faces_receiver(link)
                self.links[link.route.stream] = link.as_built(config.impairments)
            if band.pilots is None:
                streams |= {
                    link.route.stream: link.describe(*self.levels[link.route.stream]) for link in links
                }
            else:
                pilots[name], heard = _pilots_and_streams(links, levels)
                streams |= heard
        self.channels = {name: Channel(link, self.propagation) for name, link in self.links.items()}
        self.site = Site(
            self.propagation.area,
            config.episode.duration,
            config.episode.frame,
            bands,
            streams,
            config.impairments.tolerances(),
            pilots,
            orientation_known=config.motion.orientation == "fixed",
        )

    def routes_of(self, name: str) -> list[Route]:
        """Those that one of the site's streams is made of: its own, or for pilots all of its receiver's."""
        stream = self.site.streams[name]
        if stream.kind != "pilots":
            return [self.links[name].route]
        return [
            link.route for link in self.links.values() if link.route[:2] == (stream.band, stream.receiver)
        ]

    @property
    def description(self) -> dict[str, Any]:
        """The resolved configuration, as JSON data."""
        return self.config.model_dump(mode="json")

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides the episodes: of a scene's content, never its path."""
        # Keys at their defaults are left out, so that a release with new keys gives the same hash.
        config = self.config.model_dump(mode="json", exclude_defaults=True, exclude=_UNHASHED)
        kinds = [self.config.motion.model_dump()["kind"], self.config.propagation.kind]
        levels = {name: [f"{level:.6e}" for level in pair] for name, pair in self.levels.items()}
        # A surface's sides count only where some path comes from behind.
        clipped = [name for name, channel in self.channels.items() if channel.is_clipped]
        text = json.dumps([config, kinds, levels, self.propagation.digest(), *clipped], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]


def _propagation(config: Config, scenes: "SceneCache") -> PropagationModel:
    if isinstance(config.propagation, Statistical):
        return StatisticalModel(config, config.propagation)
    if isinstance(config.propagation, Rician):
        return RicianModel(config, config.propagation)
    from risenv.propagation.traced import TracedModel  # loads scipy

    return TracedModel(config, config.propagation, scenes)


def _check_faces_receiver(link: Link) -> None:
    surface, route = link.aperture, link.route
    # The receiver is behind the surface, or in its plane.
    if link.kind == "ris" and surface.one_sided and surface.hears(surface.centre - link.receiver.centre):
        key = f"bands.{route.band}.surfaces.{route.name}"
        raise RisenvError(
            f"{route.receiver_key}, at {link.receiver.centre.round(3).tolist()}, is not in front of {key}, "
            f"which serves only the side that its normal points to. Turn it, or set {key}.two_sided = true."
        )


def _pilots_and_streams(links: list[Link], levels: Levels) -> tuple[Pilots, dict[str, Stream]]:
    """A band's pilots, from its nominal links. Its receivers share one scale and one level of noise."""
    name = min(link.route.receiver for link in links)  # the order of a file's tables changes nothing
    first = [link for link in links if link.route.receiver == name]
    pilots = describe_pilots(first, noise=0.0)
    scale = levels.pilot_scale([link.route for link in links], pilots)
    surface = first[0].route._replace(name=pilots.surfaces[0].name)
    pilots = replace(pilots, noise=levels.noise(surface) / scale**2)
    assert pilots.codebook is not None
    streams = {}
    for link in {link.route.receiver: link for link in links}.values():
        antennas, ports, _, subcarriers, _ = link.shape
        streams[Route(*link.route[:2], "pilots").stream] = replace(
            link.describe(scale, 0.0),
            kind="pilots",
            shape=(antennas, ports, pilots.count, subcarriers, 2),
            noise_variance=pilots.noise_variance(pilots.codebook) if pilots.waveguide else pilots.noise,
            elements=None,
            normal=None,
            grid=(1, pilots.count),
        )
    return pilots, streams
