"""What a stream of pilots says of the UE's pose.

A pilot sums the direct path and each surface, and each of those has its own unknown complex gain. But for
the phase of its mean length, each is smooth over the band. So it is worked out at a few frequencies, one at
a time, and polynomials through those give the subcarriers.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from risenv.arrays import SPEED_OF_LIGHT, ComplexArray, FloatArray
from risenv.bound.information import NO_NOISE, StreamRoot, pose_slopes, triangular
from risenv.bound.sight import free_space, rays, sight_gain
from risenv.episodes.levels import codebook_gains
from risenv.episodes.world import World
from risenv.propagation.channel import Channel
from risenv.propagation.paths import arrive
from risenv.scenario.hardware.aperture import Aperture
from risenv.scenario.link import Link, make_link
from risenv.site import Site

_TOLERANCE = 1e-5  # of the polynomials


class _Term(NamedTuple):
    """The direct path, a RIS or a DMA.

    Attributes:
        link: As it was built; None for a bare site.
        landing: Where the UE's paths land, in metres, shape (ports or 1, elements, 3).
        span: Its columns among the coefficients; None for the direct path.
        lengths: From each element to each port, in metres, shape (ports, ways, elements).
        gains: Of those ways, at the carrier.
        order: The power of 1/f in its amplitude.
    """

    link: Link | None
    aperture: Aperture
    landing: FloatArray
    span: slice | None
    lengths: FloatArray
    gains: ComplexArray
    order: int


class PilotStream:
    """A stream of pilots, as the bound sees it.

    Attributes:
        size: About how many numbers one position takes.
    """

    def __init__(self, site: Site, world: World | None, name: str) -> None:
        self._site, self._world = site, world
        stream = self._stream = site.streams[name]
        pilots = self._pilots = site.pilots[stream.band]
        self._wavelength = SPEED_OF_LIGHT / stream.carrier
        self._terms = [
            self._term(
                surface.name,
                Aperture(
                    pilots.elements[span].mean(0),
                    pilots.elements[span],
                    surface.grid,
                    surface.normal,
                    surface.pattern_exponent,
                    one_sided=not surface.two_sided,
                ),
                span,
            )
            for surface, span in zip(pilots.surfaces, pilots.spans, strict=True)
        ]
        if pilots.direct:
            antennas = Aperture(stream.ports.mean(0), stream.ports, (len(stream.ports), 1))
            self._terms.append(self._term("direct", antennas, None))
        self._scale = stream.scale if world else self._bare_scale()
        self._nodes, self._polynomials = _interpolation(stream.frequencies, self._spread())
        antennas_by_ports, count = math.prod(stream.shape[:2]), len(self._terms) * len(self._nodes)
        self.size = max(
            antennas_by_ports * max(len(pilots.elements), pilots.count * count * len(self._terms)),
            len(stream.frequencies) * count,
        )

    def _term(self, name: str, aperture: Aperture, span: slice | None) -> _Term:
        stream, world, link = self._stream, self._world, None
        ports, is_ris = len(stream.ports), span is not None and self._pilots.waveguide is None
        landing = aperture.elements.reshape(1 if is_ris else ports, -1, 3)
        lengths: FloatArray = np.zeros((ports, 1, landing.shape[1]))
        gains = np.ones(lengths.shape, complex)
        if world is not None:
            [link] = (
                each for each in world.links.values() if each.route == (stream.band, stream.receiver, name)
            )
            nominal = Channel(
                make_link(link.route, link.band, *world.propagation.centres(link.route)), world.propagation
            )
            if is_ris:
                lengths, gains = arrive(nominal.return_paths(), aperture.elements, self._wavelength)
                heard = gains.any(axis=(0, 2))
                lengths, gains = lengths[:, heard], gains[:, heard]
            if (faults := nominal.faults()) is not None:
                gains = gains * faults[:, None]
        elif is_ris:
            lengths = np.linalg.norm(stream.ports[:, None, None] - aperture.elements, axis=-1)
            gains = gains * free_space(aperture, stream.ports, self._wavelength)[:, None, None]
        order = (1 + is_ris) * (world is None or world.propagation.spherical)
        return _Term(link, aperture, landing, span, lengths, gains, order)

    def _bare_scale(self) -> float:
        """What gives random patterns unit power at the area's centre, over all of the band's receivers."""
        site, pilots, powers = self._site, self._pilots, []
        gains = codebook_gains(
            pilots if pilots.codebook is not None else replace(pilots, codebook=np.ones(pilots.shape))
        )

        def power(*places: FloatArray) -> float:
            legs = np.linalg.norm(np.diff([site.area.centre, *places], axis=0), axis=1)
            return float(np.prod(1 / np.maximum(4 * np.pi * legs / self._wavelength, 1)) ** 2)

        for stream in (each for each in site.streams.values() if each.band == self._stream.band):
            receiver = stream.ports.mean(axis=0)
            total = pilots.direct * power(receiver)
            for surface, span in zip(pilots.surfaces, pilots.spans, strict=True):
                way = [receiver] if pilots.waveguide else [pilots.elements[span].mean(axis=0), receiver]
                total += gains[surface.name] * power(*way)
            powers.append(total)
        return math.sqrt(np.mean(powers))

    def _spread(self) -> float:
        """The most, in metres, by which one term's paths can differ from their mean length."""
        surfaces = (
            _radius(term.aperture.elements) + (term.lengths.size and np.ptp(term.lengths)) / 2
            for term in self._terms
        )
        return float(max(surfaces)) + _radius(self._stream.ue_offsets)

    def _at_nodes(
        self, term: _Term, positions: FloatArray, coefficients: ComplexArray
    ) -> tuple[ComplexArray, FloatArray]:
        """A term and its derivatives by the delay and the pose, shape (n, ports, antennas, pilots, nodes,
        2 + pose), without the phase of its mean length (n,), which is returned too."""
        stream, offsets = self._stream, self._stream.ue_offsets
        senders, carrier = positions + offsets.mean(0), 2 * np.pi / self._wavelength
        if self._world is None or term.link is None:
            gain = free_space(term.aperture, senders, self._wavelength)
        else:
            gain = sight_gain(self._world, term.link, positions)
        toward, lengths = rays(positions[:, None] + offsets, term.landing)
        distance = np.linalg.norm(senders - term.aperture.elements.mean(0), axis=1)[:, None, None, None]
        amplitude = gain[:, None, None, None] / self._scale * distance / lengths
        # The derivatives of the phase and of the amplitude, less their means, which the unknown gain takes.
        slopes = pose_slopes(self._site, offsets[:, None], toward)
        mean, fading = slopes.mean((1, 2, 3), keepdims=True), slopes / lengths[..., None]
        varying = carrier * (slopes - mean) - 1j * (fading - fading.mean((1, 2, 3), keepdims=True))
        factors = np.concatenate([np.ones((*lengths.shape, 1)), varying], axis=-1)

        weights = np.ones((1, self._pilots.count, 1)) if term.span is None else coefficients[..., term.span]
        weights = weights.reshape(*weights.shape[:2], -1, 1, term.landing.shape[1]).transpose(0, 2, 3, 1, 4)
        weights = weights.astype(complex)
        middle = (term.lengths.max() + term.lengths.min()) / 2 if term.lengths.size else 0.0
        found = []
        for wavenumber in self._nodes:
            onward = (term.gains * np.exp(-1j * wavenumber * (term.lengths - middle))).sum(1)[:, None]
            field = amplitude * np.exp(-1j * wavenumber * (lengths - distance)) * onward
            sums = weights @ (field[..., None] * factors) * (carrier / wavenumber) ** term.order
            delayed = -1j * (wavenumber - carrier) * sums[..., :1]
            by_pose = delayed * mean - 1j * wavenumber / carrier * sums[..., 1:]
            found.append(np.concatenate([sums[..., :1], delayed, by_pose], axis=-1))
        shape = (len(positions), len(stream.ports), len(offsets), self._pilots.count)
        stacked = np.stack(found, axis=-2)
        return np.broadcast_to(stacked, (*shape, *stacked.shape[-2:])), distance.ravel() + middle

    def root(self, positions: FloatArray, coefficients: ComplexArray) -> StreamRoot:
        """A root of the stream's Fisher information at each position.

        Args:
            coefficients: Of the patterns, shape (n or 1, pilots, elements).
        """
        stream, tolerances = self._stream, self._site.tolerances
        values, lengths = zip(
            *(self._at_nodes(term, positions, coefficients) for term in self._terms), strict=True
        )
        wavenumbers = 2 * np.pi * stream.frequencies[:, None] / SPEED_OF_LIGHT
        waves = [
            np.exp(-1j * wavenumbers * (each - lengths[0])[:, None, None]) * self._polynomials
            for each in lengths
        ]
        # The subcarriers span no more dimensions than all the terms have nodes.
        bases = np.split(triangular(np.concatenate(waves, axis=-1))[:, None, None, None], len(waves), axis=-1)
        terms = np.stack([basis @ value for basis, value in zip(bases, values, strict=True)], axis=-1)
        signals, total = terms[..., 0, :], terms.sum(-1)
        columns = np.concatenate([1j * total[..., :1], signals, 1j * signals, total[..., 1:]], axis=-1)

        noise = self._pilots.noise_under(coefficients)
        noise = noise.reshape(len(coefficients), -1, 1, self._pilots.count, 1, 1)
        if tolerances.evm_db is not None:
            power = np.sum(abs(total[..., :1]) ** 2, axis=(1, 2, 3, 4), keepdims=True) / math.prod(
                stream.shape[:-1]
            )
            noise = noise + 10 ** (tolerances.evm_db / 10) * power
        columns *= np.sqrt(2 / np.maximum(noise, NO_NOISE))
        ports = len(stream.ports) if tolerances.antenna_phase_deg else 1
        columns = columns.reshape(len(positions), ports, -1, columns.shape[-1])
        return StreamRoot(triangular(np.concatenate([columns.real, columns.imag], axis=2)), 2 * len(waves))


def _radius(points: FloatArray) -> float:
    return float(np.linalg.norm(points - points.mean(axis=0), axis=1).max())


def _interpolation(frequencies: FloatArray, spread: float) -> tuple[FloatArray, FloatArray]:
    """Chebyshev nodes (nodes,) in radians a metre, and their shares (subcarriers, nodes) in the subcarriers,
    for waves whose lengths are up to `spread` metres either way."""
    wavenumbers = 2 * np.pi * frequencies / SPEED_OF_LIGHT
    middle, half = (wavenumbers.max() + wavenumbers.min()) / 2, np.ptp(wavenumbers) / 2
    squint, count = half * (spread + 4 / middle), 1  # the added radians stand for the amplitude's fall with f
    while count < len(wavenumbers) and count * math.log(squint / 2) - math.lgamma(count + 1) > math.log(
        _TOLERANCE
    ):
        count += 1
    if (count := count + 1) >= len(wavenumbers):  # one more for the derivatives' factor k
        return wavenumbers, np.eye(len(wavenumbers))
    nodes = chebpts1(count)
    shares = chebvander((wavenumbers - middle) / half, count - 1) @ np.linalg.inv(
        chebvander(nodes, count - 1)
    )
    return middle + half * nodes, shares
