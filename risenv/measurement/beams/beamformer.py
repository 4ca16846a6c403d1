"""A link whose surface is steered."""

import math
from typing import Any

import numpy as np

from risenv.arrays import ComplexArray, FloatArray
from risenv.config.steering import Steering
from risenv.measurement.beams.combining import receive, weigh, weigh_beams
from risenv.measurement.beams.controls import Controls
from risenv.numerics.jit import compiled
from risenv.numerics.simd import LANES
from risenv.propagation.channel import Channel
from risenv.propagation.kernel import lay_out, radiate
from risenv.propagation.paths import Paths
from risenv.site.elements import make_law

HALF_POWER_WIDTH = 0.886
"""Of a uniform line's beam in direction cosines, times its length in wavelengths."""


def onward_gains(channel: Channel) -> ComplexArray:
    """From each element to its radio chain, but for its weight; shape (elements, subcarriers).

    The link from a RIS never changes, so the receiver combines its antennas with the fixed weights that
    collect the most of it.
    """
    band, gains = channel.link.band, channel.onward()
    if dma := channel.link.dma:
        guide = dma.waveguide(band.wavelength, band.frequencies[:, None] / band.carrier)
        return np.tile(guide.conj().T, (dma.strips, 1)) * (1 if gains is None else gains[0])
    assert gains is not None
    ports = np.moveaxis(gains, 2, 0).astype(complex)
    combiner = np.linalg.eigh(ports @ ports.conj().mT)[1][..., -1]
    return np.einsum("kp,kpe->ek", combiner.conj(), ports)


def make_controls(nominal: Channel, settings: Steering) -> Controls:
    """What an operator works out from where the hardware should be. Faults play no part in it."""
    band, aperture = nominal.link.band, nominal.link.aperture
    if dma := nominal.link.dma:
        axes, sense, reach = dma.axes()[:1], 1, 0.25
    else:
        axes, sense, reach = band.surfaces[nominal.link.route.name].axes()[:2], -1, 0.5
    offsets = axes @ (aperture.elements - aperture.centre).T / band.wavelength
    counts = np.array(aperture.grid[::-1][: len(axes)])
    lengths = np.maximum(np.ptp(offsets, axis=1) * counts / np.maximum(counts - 1, 1), 0.5)
    gains = onward_gains(nominal)[:, 0]
    reference = gains[np.abs(gains).argmax()]  # the combiner's own phase is arbitrary
    broadside = sense * np.angle(gains * reference.conj() if sense < 0 else gains) / (2 * math.pi)
    return Controls(
        settings.action, aperture.centre, axes, HALF_POWER_WIDTH / lengths, broadside, sense * offsets, reach
    )


class Beamformer:
    """Turns a step's paths and a beam into a rate and measured powers. It keeps no state between steps."""

    def __init__(
        self,
        channel: Channel,
        controls: Controls,
        settings: Steering,
        noise_variance: float,
        evm_db: float | None,
    ) -> None:
        link, onward = channel.link, onward_gains(channel)
        self._elements, self._subcarriers = onward.shape
        self._scale = complex(noise_variance**-0.5)
        self._layout = lay_out(link.aperture.elements, link.band.frequencies)
        self._precision = np.empty(0, np.float32)
        self._onward = np.ascontiguousarray(onward, np.complex64).ravel()
        self._broadside, self._slopes = self._padded(controls.broadside), self._padded(controls.slopes)
        self._widths, self._reach = np.array(controls.widths), controls.reach
        self._straight = np.zeros(len(controls.axes))

        evm = 0.0 if evm_db is None else 10 ** (evm_db / 10)
        self._law = make_law(link.dma is not None, settings.phase_bits, settings.min_amplitude)[:]
        if dma := link.dma:
            self._chains, self._leaks = dma.strips, np.abs(onward[:, 0]).astype(np.float32) ** 2
            chain_noise = 0.0 if dma.chain_noise_db is None else 10 ** (dma.chain_noise_db / 10)
            self._limits = chain_noise, dma.power_limit or math.inf, evm
        else:
            self._chains, self._leaks = 1, np.empty(0, np.float32)
            self._limits = 0.0, math.inf, evm

    def _padded(self, values: FloatArray) -> FloatArray:
        padded = np.zeros((*values.shape[:-1], -(-self._elements // LANES) * LANES), np.float32)
        padded[..., : self._elements] = values
        return padded

    def _beam(self, beam: FloatArray, as_phases: bool) -> tuple[FloatArray, FloatArray]:
        """Phases in turns, and the direction cosines that are added to them."""
        return (self._padded(beam * self._reach), self._straight) if as_phases else (self._broadside, beam)

    def weights(self, beam: FloatArray, as_phases: bool) -> ComplexArray:
        """What the hardware makes of a beam, shape (elements,): a RIS's reflection coefficients, or the
        conjugates of a DMA's ½(j + e^{jφ})."""
        parts = np.empty((2, len(self._broadside)), np.float32)
        turns, direction = self._beam(beam, as_phases)
        weigh(parts, turns, self._slopes, direction, self._law)
        return (parts[0] + 1j * parts[1])[: self._elements]

    def measure(
        self,
        powers: FloatArray,
        beam: FloatArray,
        as_phases: bool,
        user: FloatArray,
        paths: Paths,
        diffuse: float,
        key: int,
    ) -> tuple[float, float]:
        """The rates of a beam and of one that is aimed at the user, in bit/s/Hz.

        Args:
            powers: Gets the measurements, as in `Readings.power`; shape (1 + 2 · axes,).
            beam: Direction cosines (axes,), or with `as_phases` an action (elements,).
            user: Direction cosines, shape (axes,).
            paths: Shape (paths,).
            key: Of the step's noise and diffuse term.
        """
        turns, direction = self._beam(beam, as_phases)
        return _measure(
            powers,
            (turns, self._broadside, self._slopes, self._widths, direction, user, self._law),
            (paths, self._scale, 0.0, self._layout, self._precision, diffuse, ~key),
            self._onward,
            (self._leaks, self._chains, self._subcarriers, self._limits, key),
        )


@compiled
def _measure(
    powers: FloatArray,
    beams: tuple[Any, ...],
    channel: tuple[Any, ...],
    onward: ComplexArray,
    receiver: tuple[Any, ...],
) -> tuple[float, float]:
    """`weigh_beams`, `radiate` and `receive`, each with its last arguments, for the cost of one call."""
    weights = np.empty((len(powers) + 1, 2, len(beams[0])), np.float32)
    weigh_beams(weights, *beams)
    field = np.empty(len(onward) + LANES, np.complex64)
    radiate(field, *channel)
    rates: tuple[float, float] = receive(powers, field, onward, weights, *receiver)
    return rates
