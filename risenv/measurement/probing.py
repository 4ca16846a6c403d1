"""Pilots: the measurement under the patterns of a codebook, or of the tracker."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from risenv.arrays import ComplexArray, FloatArray, IntArray
from risenv.measurement.patterns import Ways, add_patterns, faded, find_ways
from risenv.measurement.radio import Radio, clock_error, disturb
from risenv.measurement.sounding import Sounder
from risenv.numerics.jit import compiled
from risenv.numerics.random import label, uniforms
from risenv.propagation.channel import Channel
from risenv.propagation.kernel import diffuse_key
from risenv.propagation.model import Arrivals, Steps
from risenv.scenario.hardware.dma import FULLY_ON, OFF
from risenv.scenario.link import Link
from risenv.site import Pilots, Stream
from risenv.site.pilots import Surface, Waveguide


def describe_pilots(links: Sequence[Link], noise: float) -> Pilots:
    """What the site says of a band's pilots, from one receiver's nominal links."""
    band, dma = links[0].band, links[0].dma
    panels = sorted((link for link in links if link.kind != "direct"), key=lambda link: link.route.name)
    assert band.pilots is not None
    surfaces, draws, waveguide = [], [], None
    for link in panels:
        name, aperture = link.route.name, link.aperture
        assert aperture.normal is not None
        surfaces += [
            Surface(name, aperture.grid, aperture.normal, not aperture.one_sided, aperture.pattern_exponent)
        ]
        # Pilot by pilot, so that a sweep over their number only adds patterns.
        count, key = band.pilots.count, label("codebook", link.route.band, name)
        draws += [uniforms(key, count * len(aperture.elements)).reshape(count, -1)]
    if dma is None:
        levels = 2 ** (band.pilots.phase_bits or 52)
        codebook = 2 * math.pi * (np.floor(np.hstack(draws) * levels) / levels - 0.5)
    else:
        codebook = np.where(draws[0] < 0.5, OFF, FULLY_ON)
        amplitude, phase = (np.tile(part, dma.strips) for part in dma.guided(band.wavelength))
        chain_noise = 0.0 if dma.chain_noise_db is None else 10 ** (dma.chain_noise_db / 10)
        waveguide = Waveguide(amplitude, phase, chain_noise, dma.power_limit)
    return Pilots(
        count=band.pilots.count,
        codebook=codebook,
        elements=np.vstack([link.aperture.elements for link in panels]),
        surfaces=tuple(surfaces),
        carrier=band.carrier,
        receiver=links[0].receiver.elements.mean(axis=0),
        direct=len(panels) < len(links),
        noise=noise,
        phase_bits=band.pilots.phase_bits,
        min_amplitude=band.pilots.min_amplitude,
        waveguide=waveguide,
    )


class Prober:
    """Makes one receiver's stream of pilots.

    Args:
        channels: Those that end at the receiver.
        band: Its column in the schedule.
    """

    def __init__(
        self, channels: Sequence[Channel], band: int, pilots: Pilots, stream: Stream, radio: Radio
    ) -> None:
        self.band, self.pilots, self.radio, self.shape = band, pilots, radio, stream.shape
        firsts = {
            surface.name: span.start for surface, span in zip(pilots.surfaces, pilots.spans, strict=True)
        }
        self.surfaces = [
            (channel.link, firsts[channel.link.route.name], find_ways(channel))
            for channel in channels
            if channel.link.kind != "direct"
        ]
        self.direct = {
            channel.link.route.stream: Sounder(channel, band, radio._replace(evm=0.0), 0.0)
            for channel in channels
            if channel.link.kind == "direct"
        }
        assert pilots.codebook is not None
        self.codebook = pilots.coefficients(pilots.codebook)


class Probing:
    """A run of steps whose channel is known, and whose pilots wait for their patterns."""

    def __init__(self, prober: Prober, steps: Steps, arrivals: Mapping[str, Arrivals]) -> None:
        self._prober, self.band = prober, prober.band
        self._frames, self._radio = (steps.key, steps.frames), tuple(prober.radio)
        self.sent: list[float] = steps.scheduled[:, prober.band].tolist()
        self._direct = [sounder.sound(steps, arrivals[name]) for name, sounder in prober.direct.items()]
        self._noise = np.array([prober.pilots.noise])
        self._surfaces = []
        for link, first, ways in prober.surfaces:
            heard = arrivals[link.route.stream]
            ways = ways if heard.fading is None else faded(ways, heard.fading)
            self._surfaces.append((link.label, first, tuple(ways), heard[:3]))

    def measure(self, step: int, coefficients: ComplexArray | None = None) -> FloatArray:
        """One step's pilots in observed units, float32, of the stream's shape; zero if the band is silent.

        Args:
            coefficients: Of the patterns, shape (pilots, elements); by default the codebook's.
        """
        prober = self._prober
        csi = np.zeros(prober.shape, np.float32)
        if not self.sent[step]:
            return csi
        coefficients = prober.codebook if coefficients is None else coefficients
        for surface in self._surfaces:
            _add_surface(csi, coefficients, step, self._frames, surface, self._radio)
        for direct in self._direct:  # last, so that its size rounds the surfaces' sum only once
            csi += direct[step]
        noise = prober.pilots.noise_under(coefficients).ravel() if prober.pilots.waveguide else self._noise
        _add_noise(csi, noise, step, self._frames, self._radio)
        return csi

    def with_codebook(self) -> FloatArray:
        """Every step's pilots, shape (steps, *stream.shape)."""
        return np.array([self.measure(step) for step in range(len(self.sent))])


# numba takes plain tuples several times faster than named ones, so these two name them again.
@compiled
def _add_surface(
    csi: FloatArray,
    coefficients: ComplexArray,
    step: int,
    steps: tuple[int, IntArray],
    surface: tuple[Any, ...],
    radio: tuple[Any, ...],
) -> None:
    (key, frames), (link, first, ways, (paths, diffuse, draws)) = steps, surface
    gain, lag = clock_error(Radio(*radio), key, frames[step])
    pilots = csi.reshape(-1).view(np.complex64).reshape(csi.shape[:4])
    for antenna in range(len(pilots)):
        own = diffuse_key(key, link, draws[step], antenna)
        add_patterns(
            pilots[antenna],
            coefficients,
            first,
            paths[step, antenna],
            gain,
            lag,
            Ways(*ways),
            diffuse[step],
            own,
        )


@compiled
def _add_noise(
    csi: FloatArray, variances: FloatArray, step: int, steps: tuple[int, IntArray], radio: tuple[Any, ...]
) -> None:
    key, frames = steps
    disturb(csi.reshape(-1).view(np.complex64), variances, len(csi), Radio(*radio), key, frames[step])
