"""The likelihood of one link's taps, for a line of sight from a given point.

The line of sight is at one tap, with rows z = g·s(p) + e. The signature s is the spherical wave under the
frame's patterns. The gain g has any phase, and about the size that free space gives unless the path is
blocked. The error e is noise and any reflection that the tap did not resolve, so its variance is unknown too,
which makes the likelihood a Student's t. All are logs of ratios, against the tap being noise.
"""

import math
from typing import NamedTuple

import numpy as np

from risenv.arrays import ComplexArray, FloatArray, IntArray
from trackers.bayes.links import Heard

_TRUST = 3.0  # in the stated noise, as a number of samples that confirm it
_TRUST_IN_FAINT = 30.0  # the same for a tap at which no path was found
_SATURATION = 40.0  # nats; greater evidence grows slowly, since no model is exact
_BLOCKED, _BLOCKED_LOSS = (
    0.1,
    6.0,
)  # the chance of a weakened path, whose loss is spread over this many nepers


class Gain(NamedTuple):
    """The belief in how much stronger than free space a clear link is: the log of its power, and the
    variance."""

    mean: float
    variance: float


class Match(NamedTuple):
    """How each of n points fits each tap.

    Attributes:
        direction: The ratio for the signature alone, shape (n, taps).
        level: The ratio for the path's power and its order of arrival, shape (n, taps).
        excess: The log of its power over free space's, shape (n, taps).
        clear: The chance that it is not weakened, shape (n, taps).
    """

    direction: FloatArray
    level: FloatArray
    excess: FloatArray
    clear: FloatArray


def signatures(heard: Heard, points: FloatArray, gradient: bool = False) -> ComplexArray:
    """Of points (n, 3), shape (n, 1 or 4, rows), as in `Aperture.waves`."""
    waves = heard.link.aperture.waves(points, gradient)
    if heard.weights is None:
        return waves
    return (waves.reshape(-1, waves.shape[2]) @ heard.weights).reshape(*waves.shape[:2], -1)


def rivals(heard: Heard, points: FloatArray) -> ComplexArray | None:
    """An orthonormal basis (n, others, rows) of the other surfaces' signatures, which may be in the same
    tap."""
    if not heard.others:
        return None
    found = np.stack([link.aperture.waves(points)[:, 0] @ weights for link, weights in heard.others], axis=2)
    return np.linalg.qr(found)[0].mT


def _without(rows: ComplexArray, basis: ComplexArray | None) -> ComplexArray:
    return rows if basis is None else rows - (rows @ basis.conj().mT) @ basis


def _energy(rows: ComplexArray) -> FloatArray:
    return np.vecdot(rows, rows).real.astype(float)


def match(
    heard: Heard,
    signature: ComplexArray,
    basis: ComplexArray | None,
    power: FloatArray,
    gain: Gain,
    slack: float,
) -> Match:
    """How well each point's signature explains each tap.

    Args:
        signature: Shape (n, rows).
        power: `Link.power` of the points, shape (n,).
        slack: The share of a path's energy that may miss its signature, as when the point is a cell's.
    """
    taps = heard.taps
    count, antennas, _ = taps.amplitudes.shape
    rows, freedom = taps.amplitudes.reshape(count * antennas, -1), antennas * heard.freedom
    signature = _without(signature[:, None], basis)[:, 0]
    norm, energy = _energy(signature) + 1e-30, taps.energy
    own = _energy((signature.conj() @ rows.T).reshape(-1, count, antennas)) / norm[:, None]
    total = (
        energy if basis is None else energy - _energy((basis.conj() @ rows.T).mT.reshape(len(own), count, -1))
    )
    total = np.maximum(total, own)

    trust = np.where(np.arange(count) < len(taps.paths), _TRUST, _TRUST_IN_FAINT)
    prior, shape = trust * (1 + slack * energy / freedom), freedom - antennas + trust
    direction = shape * np.log((prior + total) / (prior + total - own))
    direction = _SATURATION * np.arcsinh(direction / _SATURATION)

    # Noise adds `floor` to each antenna's matched power. That power's density, over the t's own:
    floor, seen = (prior + total) / (freedom + trust), own / antennas + 1e-9
    free = (power * norm)[:, None] * taps.gains + 1e-9
    expected = free * math.exp(gain.mean)
    variance = gain.variance + 0.1 + 2 * slack + 4 / (1 + expected)
    surprise = np.log((1 + seen) / (1 + expected))
    clear = (
        (1 - _BLOCKED)
        * np.exp(-(surprise**2) / (2 * variance))
        / (np.sqrt(2 * np.pi * variance) * (1 + seen))
    )
    clear *= 1 + 1.5 / (1 + expected)  # the half of the bell that is below no power at all
    weak = _BLOCKED / (1 + seen) * (expected / (expected + 3 * seen) / _BLOCKED_LOSS + 0.5 / (1 + seen))
    level = np.log((clear + weak) * floor) + heard.order
    return Match(direction, level, np.log(seen / free), clear / (clear + weak))


def linearise(heard: Heard, points: FloatArray, tap: IntArray) -> tuple[FloatArray, FloatArray]:
    """The gradient (n, 3) of the log likelihood of each point's own tap, and its Fisher information (n, 3,
    3)."""
    basis = rivals(heard, points)
    waves, rows = (
        _without(signatures(heard, points, True), basis),
        _without(heard.taps.amplitudes[tap], basis),
    )
    wave, slopes = waves[:, :1], waves[:, 1:]
    unit = wave.conj().mT / (np.vecdot(wave, wave).real[:, None] + 1e-30)
    gains = rows @ unit
    residual, slopes = rows - gains * wave, slopes - (slopes @ unit) * wave
    slopes = slopes.astype(complex)  # the information must stay positive along a ray, where it is tiny
    antennas, conjugate = rows.shape[1], slopes.conj()
    spare = max(antennas * (heard.freedom - 1) - 1, 0)
    variance = np.maximum((_TRUST + _energy(residual).sum(axis=1)) / (_TRUST + spare), 1)
    gradient = (conjugate @ (residual.mT @ gains.conj())).real[..., 0] * (2 / variance)[:, None]
    # Noise alone adds its variance to each gain's power.
    strength = np.maximum(_energy(gains[..., 0]), 1e-30) * 2 / variance
    return gradient, (conjugate @ slopes.mT).real * strength[:, None, None]
