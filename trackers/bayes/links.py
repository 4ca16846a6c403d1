"""What the site says of each way from the UE to a receiver. Positions are from the area's centre."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, ComplexArray, FloatArray, Observation, as_complex
from risenv.errors import Unsupported
from risenv.site import Site, Stream
from risenv.site.pilots import Surface
from trackers.bayes.delays import Resolver, Taps
from trackers.bayes.steering import Aperture

_LEAST_NOISE = 1e-7  # of a frame's power: no model of hardware is better


@dataclass(eq=False)
class Link:
    """A direct path, or one by way of a surface.

    Attributes:
        stream: Its stream's place in the site.
        aperture: Where the UE's wave lands, moved so that the UE's antennas are centred on its position.
        onward: From each element to each port at the carrier, but for `tail`; shape (ports, elements).
        tail: The length from the aperture's centre to the receiver, in metres.
        level: The amplitude in observed units of a UE one metre from the aperture.
        toward: The unit vector (3,) from a surface to the receiver.
        span: Its elements among the pilots'; None unless patterns weigh them.
    """

    stream: int
    aperture: Aperture
    onward: ComplexArray
    tail: float
    level: float
    surface: Surface | None = None
    span: slice | None = None
    toward: FloatArray = field(default_factory=lambda: np.zeros(3))

    def grid_axes(self) -> tuple[FloatArray, list[FloatArray]]:
        """A surface's unit vectors (2, 3) along its rows and its columns, and where its elements are along
        each."""
        assert self.surface is not None
        offsets, columns = self.aperture.offsets, self.surface.grid[1]
        edges = np.array([offsets[columns - 1] - offsets[0], offsets[-1] - offsets[columns - 1]])
        axes = edges / (np.linalg.norm(edges, axis=1, keepdims=True) + 1e-12)
        return axes, [offsets[:columns] @ axes[0], offsets[::columns] @ axes[1]]

    def power(self, distance: FloatArray, ray: FloatArray) -> FloatArray:
        """Of an element in free space, for a UE at each distance (n,) and direction (n, 3)."""
        power, surface = (self.level / distance) ** 2, self.surface
        if surface is None or (surface.two_sided and surface.pattern_exponent is None):
            return power
        cosine = ray @ surface.normal
        return power * (cosine > -1e-3) * np.abs(cosine) ** (surface.pattern_exponent or 0)


class Heard(NamedTuple):
    """One link in one frame.

    Attributes:
        weights: From the elements' waves to the taps' rows, shape (elements, rows); None if those are the
            same.
        others: The links that share its taps, with their weights.
        freedom: How many independent rows an antenna's tap has.
        order: The log chance of the paths that come before each tap, if it is the line of sight.
    """

    link: Link
    resolver: Resolver
    taps: Taps
    weights: ComplexArray | None
    others: list[tuple[Link, ComplexArray]]
    freedom: int
    order: FloatArray | float


def _heard(
    link: Link,
    resolver: Resolver,
    taps: Taps,
    weights: ComplexArray | None,
    others: list[tuple[Link, ComplexArray]],
    freedom: int,
) -> Heard:
    # Another surface's line of sight may come first.
    order = 0.0 if others else _order(link, resolver, taps, freedom * taps.amplitudes.shape[1])
    return Heard(link, resolver, taps, weights, others, freedom, order)


class Listener:
    """Turns one stream's frames into its links' taps."""

    def __init__(self, site: Site, name: str) -> None:
        self.name, stream = name, site.streams[name]
        _check(site, name, stream)
        self.stream, self.band, self.pilots = (
            stream,
            site.bands.index(stream.band),
            site.pilots.get(stream.band),
        )
        self._evm = 0.0 if site.tolerances.evm_db is None else 10 ** (site.tolerances.evm_db / 10)
        self._site, self._origin = site, site.area.centre + stream.ue_offsets.mean(0) * site.orientation_known
        self.direct: Link | None = None
        self.surfaces: list[Link] = []
        if stream.kind == "direct" or (self.pilots and self.pilots.direct):
            self.direct = self._link(stream.ports, None, None)
        if self.pilots:
            parts = zip(self.pilots.surfaces, self.pilots.spans, strict=True)
            self.surfaces = [self._link(self.pilots.elements[span], surface, span) for surface, span in parts]
        elif stream.elements is not None and stream.normal is not None:
            self.surfaces = [
                self._link(stream.elements, Surface(name, stream.grid, stream.normal, True), None)
            ]
            lengths = np.linalg.norm(stream.ports[:, None] - stream.elements, axis=-1) - self.surfaces[0].tail
            turns = lengths[..., None] * stream.frequencies / SPEED_OF_LIGHT
            self._combiner = np.exp(2j * np.pi * turns).astype(np.complex64) / len(stream.ports) ** 0.5
            self.surfaces[0].level *= len(stream.ports) ** 0.5
        self.links = ([self.direct] if self.direct else []) + self.surfaces
        self._resolvers = [self._resolver(links) for links in (self.links[:1], self.surfaces or self.links)]
        self.resolver = self._resolvers[0]

    def _link(self, elements: FloatArray, surface: Surface | None, span: slice | None) -> Link:
        stream, wavenumber = self.stream, self.stream.carrier / SPEED_OF_LIGHT
        aperture, ports = Aperture(elements - self._origin, wavenumber), stream.ports - self._origin
        link = Link(
            list(self._site.streams).index(self.name), aperture, np.ones((1, 1), "F"), 0.0, 0.0, surface, span
        )
        link.level = 1 / (4 * math.pi * wavenumber)
        if surface is not None:
            distance, ray = aperture.rays(ports)
            link.tail, loss = float(distance.mean()), float(link.power(distance, ray).mean())
            link.toward = ray.mean(axis=0)
            turns = (distance - link.tail) * wavenumber
            link.onward = aperture.waves(ports)[:, 0] * np.exp(-2j * np.pi * turns).astype("F")[:, None]
            link.level *= math.sqrt(loss)
        link.level /= stream.scale
        return link

    def _resolver(self, links: list[Link]) -> Resolver:
        site, frequencies = self._site, self.stream.frequencies - self.stream.carrier
        limits, diagonal = site.tolerances, float(np.linalg.norm(site.area.size))
        slack = 4 * SPEED_OF_LIGHT * math.hypot(limits.clock_bias, limits.timing_jitter, limits.cable_delay)
        longest = max(np.linalg.norm(link.aperture.centre) + link.tail for link in links) + 2 * diagonal
        depth = max(np.square(link.aperture.offsets).sum(axis=1).mean() for link in links)
        squint = (2 * math.pi * frequencies.std() / SPEED_OF_LIGHT) ** 2 * depth
        return Resolver(frequencies, (-slack - 1, longest + slack), (4 if self.pilots else 1) * squint + 1e-6)

    def hear(self, obs: Observation, coefficients: ComplexArray | None) -> list[Heard]:
        """Resolve the stream's frame into taps.

        Args:
            coefficients: Of the frame's patterns, shape (pilots, elements), if the stream has pilots.
        """
        frame, heard = as_complex(obs[self.name]), []
        antennas, ports, count, subcarriers = frame.shape
        power = float(np.vdot(frame, frame).real) / frame.size
        noise = max(
            float(np.mean(self.stream.noise_variance)) + self._evm * power, _LEAST_NOISE * power, 1e-30
        )
        if self.direct is not None:
            # The direct path is what no pattern changes.
            mean, resolver = frame.mean(axis=2, dtype=complex), self._resolvers[0]
            heard.append(_heard(self.direct, resolver, resolver(mean, noise / count), None, [], ports))
            frame = frame - mean[:, :, None]
            coefficients = None if coefficients is None else coefficients - coefficients.mean(axis=0)
        resolver = self._resolvers[1]
        if coefficients is not None:
            taps = resolver(frame.reshape(antennas, -1, subcarriers), noise)
            weighed: list[tuple[Link, ComplexArray]] = [
                (link, (link.onward[:, None] * coefficients[:, link.span]).reshape(ports * count, -1).T)
                for link in self.surfaces
            ]
            freedom = ports * (count - len(heard)) - len(weighed) + 1
            for link, weights in weighed:
                others = [pair for pair in weighed if pair[0] is not link]
                heard.append(_heard(link, resolver, taps, weights, others, freedom))
        elif self.surfaces:
            taps = resolver((frame * self._combiner).sum(axis=1), noise)
            heard.append(_heard(self.surfaces[0], resolver, taps, None, [], count))
        return heard


def _order(link: Link, resolver: Resolver, taps: Taps, freedom: int) -> FloatArray:
    """The log chance (taps,) of the paths that come before each tap, if it is the line of sight."""
    energy = taps.energy
    if not len(taps.paths):
        return np.zeros(len(energy))
    lengths, strengths = taps.lengths[: len(taps.paths)], energy[: len(taps.paths)]
    lead = (taps.lengths[:, None] - lengths) % resolver.period
    first = (lead > 0.03 * resolver.resolution) & (lead < resolver.period / 3)
    # A path that noise could have made, or that is hardly resolved, says less.
    doubt = (
        np.minimum(np.maximum(strengths - 2 * freedom, 0) / 2, 25)
        * np.minimum(2 * lead / resolver.resolution, 1) ** 2
    )
    stronger = strengths > energy[:, None]
    first &= stronger | (
        np.abs(lengths - link.tail) > 0.1 * resolver.resolution
    )  # diffuse scattering has no delay
    return -np.max(first * (doubt + 1 + 4 * stronger), axis=1)


def _check(site: Site, name: str, stream: Stream) -> None:
    pilots, limits = site.pilots.get(stream.band), site.tolerances
    if stream.kind == "dma" or (pilots and pilots.waveguide):
        raise Unsupported(f"it has no model of a DMA, which {name} comes from. Use radiomap.")
    if stream.kind == "ris" and stream.elements is not None and len(stream.elements) > 1:
        spacing = np.linalg.norm(stream.elements[1] - stream.elements[0]) * stream.carrier / SPEED_OF_LIGHT
        if spacing > 0.75:
            raise Unsupported(
                f"the elements of {name} are {spacing:.2g} wavelengths apart, so its directions repeat. "
                "Use geometric."
            )
    if stream.amplitude_only or stream.incomplete or (pilots and pilots.codebook is None):
        raise Unsupported(f"it needs all samples of {name}, their phases and any patterns. Train radiomap.")
    if limits.position_error or limits.tilt_error_deg or (limits.antenna_phase_deg and stream.shape[1] > 1):
        raise Unsupported(
            "it takes the hardware to be as the site says. Calibrate geometric, or train radiomap."
        )
    if pilots and pilots.count < (needed := 1 + pilots.direct + len(pilots.surfaces)):
        raise Unsupported(
            f"it takes each path's gain to be unknown, so {name} needs {needed} pilots a frame, "
            f"and has {pilots.count}. Train active-lstm."
        )
