"""What is believed about where the hardware really is."""

from dataclasses import dataclass

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, FloatArray
from risenv.site import Site, Tolerances
from trackers.geometric.paths.links import Link
from trackers.geometric.track.geometry import ERRORS

ALIGNED = 0.05  # how far the cosines may be off once fitted phase offsets have taken in the array's tilt


def stated_errors(tolerances: Tolerances) -> dict[str, float]:
    """The sizes of the errors that last, and that a calibration finds."""
    names = "position_error", "tilt_error_deg", "antenna_phase_deg", "cable_delay"
    return {name: getattr(tolerances, name) for name in names}


@dataclass(frozen=True)
class Hardware:
    """A Gaussian over the links' errors.

    Each link has nine: its array's shift in metres (3) and rotation vector in radians (3), then what is
    added to every path's length and to its first two cosines. A cable adds to the length, the antennas' phase
    offsets to the cosines, and a surface's misplaced leg to the receiver to all three.
    """

    errors: FloatArray
    covariance: FloatArray

    @classmethod
    def nominal(cls, links: list[Link], tolerances: Tolerances) -> "Hardware":
        """Each receiver and surface is off by the stated amounts, in an unknown direction."""
        shift, tilt, count = tolerances.position_error, np.radians(tolerances.tilt_error_deg), len(links)
        devices = [link.device for link in links]
        index = {device: i for i, device in enumerate(dict.fromkeys(devices + [x.receiver for x in links]))}
        effect = np.zeros((count, ERRORS, len(index), 6))  # of each device's shift and rotation
        for i, (link, device) in enumerate(zip(links, devices, strict=True)):
            effect[i, :6, index[device]] = np.eye(6)
            if link.stream.kind == "ris":
                leg, axes = link.stream.ports.mean(0) - link.geometry["origin"], link.geometry["axes"][:2]
                length = np.linalg.norm(leg)
                out = leg / length
                by_receiver = np.vstack([out, (axes - np.outer(axes @ out, out)) / length])
                effect[i, 6:, index[link.receiver], :3] = by_receiver
                effect[i, 6:, index[device], :3] = -by_receiver
                effect[i, 7:, index[device], 3:] = np.cross(axes, out)
        spread = (effect * np.repeat([shift, tilt], 3) / np.sqrt(3)).reshape(count * ERRORS, -1)
        second_order = np.tile([0.02 * shift] * 3 + [0.0] * 3 + [0.02 * shift] + [tilt**2 / 2] * 2, count)
        radio = np.zeros((count, ERRORS))
        radio[:, 6] = SPEED_OF_LIGHT * tolerances.cable_delay
        for own, link in zip(radio, links, strict=True):
            aligned = link.port_phases is not None
            own[7:] = (
                ALIGNED * (link.skews[:2] > 0) if aligned else link.skews[:2] * tolerances.antenna_phase_deg
            )
        variances = (second_order + 1e-5) ** 2 + radio.ravel() ** 2
        return cls(np.zeros(count * ERRORS), spread @ spread.T + np.diag(variances))

    def position_error(self, site: Site, links: list[Link]) -> float:
        """The largest standard deviation that the errors give to a fix at the area's centre, in metres."""
        variances = []
        for i, link in enumerate(links):
            offset = site.area.centre - link.geometry["origin"]
            distance = np.linalg.norm(offset) + 1e-9
            ray, effect = offset / distance, np.zeros((3, ERRORS))  # along the ray, then across it twice
            effect[0, :3], effect[0, 6] = -ray, 1
            for k, axis in enumerate(link.geometry["axes"][:2], start=1):
                effect[k, :3], effect[k, 3:6] = ray * (axis @ ray) - axis, np.cross(axis, offset)
                effect[k, 6 + k] = distance * axis.any()
            own = slice(i * ERRORS, (i + 1) * ERRORS)
            variances.append(np.trace(effect @ self.covariance[own, own] @ effect.T))
        return float(np.sqrt(max(variances)))
