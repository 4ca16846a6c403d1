"""The line of sight, which is all that the bound is taken from."""

import numpy as np

from risenv.arrays import FloatArray
from risenv.episodes.world import World
from risenv.propagation.model import Steps
from risenv.propagation.paths import arrive
from risenv.scenario.hardware.aperture import Aperture
from risenv.scenario.link import Link


def free_space(aperture: Aperture, senders: FloatArray, wavelength: float) -> FloatArray:
    """The amplitude gain (n,) from `senders` (n, 3) to an element at an aperture's centre."""
    toward = senders - aperture.centre
    distance = np.maximum(np.linalg.norm(toward, axis=1), wavelength / (4 * np.pi))
    return aperture.pattern(toward / distance[:, None]) * wavelength / (4 * np.pi * distance)


def sight_gain(world: World, link: Link, positions: FloatArray) -> FloatArray:
    """The physical amplitude gain (n,) of the line of sight from `positions` (n, 3); 0 without one."""
    propagation, count, wavelength = world.propagation, len(positions), link.band.wavelength
    if propagation.spherical:
        return free_space(link.aperture, positions + link.ue_offsets.mean(0), wavelength)
    steps = Steps(0, np.zeros(count, int), np.ones((count, len(world.site.bands)), np.float32), positions)
    arrivals = world.channels[link.route.stream].arrivals(steps)
    lengths, gains = (
        each[..., 0] for each in arrive(arrivals.paths[:, 0], link.aperture.centre[None], wavelength)
    )
    first = gains[np.arange(count), np.where(gains != 0, lengths, np.inf).argmin(1)]
    return np.abs(first) * (arrivals.los & propagation.reaches(link, positions))


def rays(antennas: FloatArray, elements: FloatArray) -> tuple[FloatArray, FloatArray]:
    """From `elements` (panels, elements, 3) to the UE's `antennas` (n, antennas, 3): the unit vectors,
    and the lengths in metres, shape (n, panels, antennas, elements)."""
    toward = antennas[:, None, :, None] - elements[:, None]
    lengths = np.maximum(np.sqrt(np.einsum("...x,...x", toward, toward)), 1e-9)
    return toward / lengths[..., None], lengths
