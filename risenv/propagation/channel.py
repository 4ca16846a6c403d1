"""The channel of one link: its paths, as its elements hear them."""

import numpy as np

from risenv.arrays import ComplexArray
from risenv.propagation.kernel import sum_paths
from risenv.propagation.model import Arrivals, PropagationModel, Steps
from risenv.propagation.paths import Paths, directions
from risenv.scenario.link import Link


class Channel:
    """Propagation on one link, weighed by the pattern of the elements that it lands on.

    Attributes:
        is_clipped: Whether its surface is one-sided, and some path can come from behind.
    """

    def __init__(self, link: Link, propagation: PropagationModel) -> None:
        self.link, self.propagation = link, propagation
        self.is_clipped = link.aperture.one_sided and propagation.comes_from_behind(link)

    def _weigh(self, paths: Paths) -> None:
        """By the elements' pattern, for the paths' directions at the centre."""
        aperture = self.link.aperture
        if self.is_clipped or aperture.pattern_exponent is not None:
            paths["gain"] *= aperture.pattern(directions(paths, aperture.centre))

    def arrivals(self, steps: Steps) -> Arrivals:
        """What the elements hear of the UE at each step."""
        found = self.propagation.arrivals(self.link, steps)
        self._weigh(found.paths)
        if not self.is_clipped:
            return found
        in_front = self.link.aperture.hears(steps.positions - self.link.aperture.centre)
        return found._replace(diffuse=found.diffuse * in_front, los=found.los & in_front)

    def return_paths(self) -> Paths:
        """Between a RIS and each port, shape (ports, paths)."""
        paths = self.propagation.return_paths(self.link)
        self._weigh(paths)
        return paths

    def faults(self) -> ComplexArray | None:
        """What dead elements and phase offsets multiply the CSI by, shape (ports, elements); None for 1."""
        link = self.link
        if link.aperture.response is None and link.port_phases is None:
            return None
        gains = np.ones(link.shape[1:3], complex)
        if link.aperture.response is not None:
            gains *= link.aperture.response.reshape(-1, link.shape[2])
        return gains if link.port_phases is None else gains * np.exp(1j * link.port_phases)[:, None]

    def onward(self) -> ComplexArray | None:
        """What multiplies each element's field on its way to each port; shape (ports, elements, subcarriers).

        A receiver's elements are its ports, so it has one row, or None if that would be all ones.
        """
        link, faults = self.link, self.faults()
        if link.kind != "ris":
            return None if faults is None else faults.reshape(1, -1, 1).astype("F").repeat(link.shape[3], 2)
        gains = sum_paths(self.return_paths(), link.aperture.elements, link.band.frequencies)
        if faults is not None:
            gains *= faults[..., None]
        return gains
