"""The first frame's patterns: wide beams under which no two places look alike."""

import numpy as np

from risenv.arrays import ComplexArray, FloatArray

_STEPS, _RATE = 80, 0.3
_CONFUSED_BELOW, _STEEPNESS = 8.0, 4  # the chance of a confusion is (1 + energy / 8)⁻⁴


def tell_apart(
    patterns: ComplexArray, waves: ComplexArray, points: FloatArray, shares: FloatArray, snr: FloatArray
) -> ComplexArray:
    """Turn patterns (pilots, elements) so as to lower a union bound on the distance by which a fix is wrong.

    A UE at a is taken for one at b by a chance that falls with the energy of a's pilots that b's signature
    cannot explain. The steps are Adam's, on the phases.

    Args:
        waves: From each of `points` (n, 3), shape (n, elements).
        shares: Each point's probability, shape (n,).
        snr: Of a pilot from each point, for each unit of |patterns · wave|²; shape (n,).
    """
    apart = np.linalg.norm(points[:, None] - points, axis=-1)
    # A root of the shares, since to lose the UE in a small corner still costs many frames.
    cost, scale = (
        (apart * np.outer(shares, shares) ** 0.25).astype("f"),
        (snr / _CONFUSED_BELOW).astype("f")[:, None],
    )
    phases, conjugates = np.angle(patterns), waves.conj()
    mean, square = np.zeros_like(phases), np.zeros_like(phases)
    for step in range(_STEPS):
        patterns = np.exp(1j * phases).astype("F")
        heard = waves @ patterns.T
        energy = np.vecdot(heard, heard).real
        unit = heard / np.sqrt(energy)[:, None]
        overlap = heard @ unit.conj().T
        explained = overlap.real**2 + overlap.imag**2
        chance = 1 / (1 + scale * (energy[:, None] - explained))
        slope = cost * scale * chance ** (1 + _STEEPNESS)
        overlap *= slope
        gain = slope.sum(axis=1)[:, None] * heard - overlap @ unit
        gain += (
            np.vecdot(slope.T, explained.T)[:, None] * unit - (heard.conj().T @ overlap).conj().T
        ) / np.sqrt(energy)[:, None]
        uphill = (patterns.conj() * (gain.T @ conjugates)).imag
        mean, square = 0.8 * mean + 0.2 * uphill, 0.95 * square + 0.05 * uphill**2
        phases += _RATE * (1 - step / _STEPS) * mean / (np.sqrt(square) + 1e-30)
    return np.exp(1j * phases).astype("F")
