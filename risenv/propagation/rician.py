"""Rician fading with no phase that depends on distance, as in the notebook of Zhang, Jiang and Yu (2023)."""

import math

import numpy as np

from risenv.arrays import FloatArray
from risenv.config.schema import Config, Rician
from risenv.numerics.random import add_noise, derive, label
from risenv.propagation.model import Arrivals, Steps
from risenv.propagation.open_space import OpenSpace
from risenv.propagation.paths import PLANE, Paths
from risenv.scenario.band import Route
from risenv.scenario.link import Link

_FADING = label("fading")


class RicianModel(OpenSpace):
    """Each leg is a plane wave, with no phase at an array's first element, and a Gaussian term for each
    element that holds for the episode."""

    spherical = False
    most_paths = 1

    def __init__(self, config: Config, settings: Rician) -> None:
        super().__init__(config)
        self._settings = settings
        self._scattered = 1 / math.sqrt(1 + settings.k_factor)
        self._specular = math.sqrt(settings.k_factor) * self._scattered

    def _leg_power(self, route: Route, lengths: FloatArray) -> FloatArray:
        by_surface = route.name in self._bands[route.band].surfaces
        at_1m, slope = self._settings.surface_loss_db if by_surface else self._settings.direct_loss_db
        return np.minimum(10 ** (-at_1m / 10) * lengths ** (-slope / 10), 1)

    def _leg(self, link: Link, senders: FloatArray, antennas: FloatArray) -> tuple[Paths, FloatArray]:
        """The waves (n, antennas, 1) from `senders` (n, 3) with `antennas` (n or 1, antennas, 3) about them,
        and each sender's amplitude gain (n,)."""
        toward = senders + antennas.mean(axis=1) - link.aperture.centre
        distance = np.maximum(np.sqrt((toward * toward).sum(axis=1)), 1e-9)
        toward, amplitude = toward / distance[:, None], np.sqrt(self._leg_power(link.route, distance))
        paths = np.empty((len(senders), antennas.shape[1], 1), PLANE)
        paths["direction"], paths["gain"] = toward[:, None, None], (self._specular * amplitude)[:, None, None]
        paths["length"] = (antennas - antennas[:, :1] + link.aperture.elements[0]) @ toward[..., None]
        return paths, amplitude

    def arrivals(self, link: Link, steps: Steps) -> Arrivals:
        paths, amplitude = self._leg(link, steps.positions, steps.antennas(link))
        fading = None
        if link.kind == "ris":
            # The onward leg is its plane wave times this, since a circular Gaussian absorbs the wave's phase.
            fading = np.ones(link.shape[1:3], np.complex64)
            key = derive(derive(steps.key, _FADING), label(*link.route))
            add_noise(fading.reshape(-1), key, self._scattered / self._specular)
        count = len(amplitude)
        return Arrivals(
            paths, self._scattered * amplitude, np.zeros(count, int), np.ones(count, bool), fading
        )

    def return_paths(self, link: Link) -> Paths:
        centre = link.receiver.centre[None]
        return self._leg(link, centre, (link.receiver.elements - centre)[None])[0][0]
