"""All that `bayes` works out once for a site."""

import math

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, FloatArray
from risenv.errors import Unsupported
from risenv.site import Site
from trackers.bayes.cells import Cells
from trackers.bayes.likelihood import Gain
from trackers.bayes.links import Listener
from trackers.bayes.motion import Motion
from trackers.bayes.reflections import MOST_ROWS, Echoes, Reflectors

NEPERS_PER_DB = math.log(10) / 10


class Model:
    """What bayes knows of a site before it hears anything.

    Attributes:
        basis: Takes a position along the free axes to one from the area's centre, shape (axes, 3).
        jitter: The covariance of the streams' clock errors in a frame, in m², shape (streams, streams).
        gain: What is believed of a link before it is heard.
    """

    def __init__(self, site: Site, speed: float) -> None:
        self.site, self.listeners = site, [Listener(site, name) for name in site.streams]
        self.links = [link for listener in self.listeners for link in listener.links]
        limits, streams, free = site.tolerances, site.streams.values(), site.area.free_axes
        if not free:
            raise Unsupported("the area is one point, so there is nothing to track.")
        self.basis, size = np.eye(3)[free], site.area.size
        same_receiver = np.array([[a.receiver == b.receiver for a in streams] for b in streams])
        same_band = np.array([[a.band == b.band for a in streams] for b in streams])
        self.jitter = (SPEED_OF_LIGHT * limits.timing_jitter) ** 2 * (same_receiver & same_band)
        clocks = limits.clock_bias**2 * same_receiver + limits.cable_delay**2 * np.eye(len(streams))
        self.motion = Motion(size[free] / 2, SPEED_OF_LIGHT**2 * clocks, speed)
        self.gain = Gain(0.0, (limits.gain_db**2 + 1) * NEPERS_PER_DB**2)

        self.clock_variance = np.diag(self.jitter + SPEED_OF_LIGHT**2 * clocks)
        resolutions = [
            math.sqrt(listener.resolver.resolution**2 + 4 * self.clock_variance[link.stream])
            for listener in self.listeners
            for link in listener.links
        ]
        self.cells = Cells(size * self.basis.sum(axis=0), self.links, resolutions)
        if len(self.cells.points) < 2 ** len(free):
            raise Unsupported(
                "its streams' directions and delays hardly change over the area. Train radiomap."
            )

        self.reflectors = {
            link: Reflectors(link, size * self.basis.sum(axis=0), listener.resolver.resolution)
            for listener in self.listeners
            for link in listener.surfaces
            if listener.pilots is None or math.prod(listener.stream.shape[1:3]) <= MOST_ROWS
        }

        self.echoes = {
            listener.direct: Echoes(listener.resolver, float(np.linalg.norm(size)))
            for listener in self.listeners
            if listener.direct is not None and listener.stream.shape[3] > 4
        }

    def points(self, states: FloatArray) -> FloatArray:
        """The positions (n, 3) in states (n, ...), from the area's centre."""
        return states[:, : len(self.basis)] @ self.basis
