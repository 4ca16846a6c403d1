"""What a stream of per-element CSI says of the UE's pose.

A sample's phase is −k·(distance + clock), for its subcarrier's wavenumber k. An unknown complex gain takes
away the mean of its gradient, k·r with r = (1, ray), so a link's Fisher information is twice its energy over
the noise times the covariance of that gradient: E[k²]·Cov(r) + Var(k)·E[r]·E[r]ᵀ. The first term is the
angles, and the second the delay.
"""

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, FloatArray
from risenv.bound.information import NO_NOISE, StreamRoot, pose_slopes, triangular
from risenv.bound.sight import rays, sight_gain
from risenv.episodes.world import World
from risenv.site import Site


class ElementStream:
    """A per-element or direct stream, as the bound sees it.

    Attributes:
        size: How many rays one position takes.
    """

    def __init__(self, site: Site, world: World | None, name: str) -> None:
        self._site, self._world, self._name = site, world, name
        stream = self._stream = site.streams[name]
        ports, elements = stream.shape[1:3]
        landing = stream.ports if stream.elements is None else stream.elements
        gains = None if world is None else world.channels[name].onward()
        onward = (
            np.ones(ports * elements) if gains is None else np.mean(abs(gains.astype(complex)) ** 2, axis=2)
        )
        self._onward = onward.reshape(ports, elements)
        self._by_port = site.tolerances.antenna_phase_deg > 0
        self._landing = landing.reshape(-1, elements, 3) if self._by_port else landing.reshape(1, -1, 3)
        self.size = len(stream.ue_offsets) * ports * elements

    def _snr(self, positions: FloatArray) -> FloatArray:
        """Of one subcarrier from one of the UE's antennas, shape (n, ports, elements)."""
        site, stream = self._site, self._stream
        if self._world is None:
            centre = self._landing.mean(axis=(0, 1))
            power = np.sum((site.area.centre - centre) ** 2) / (
                np.sum((positions - centre) ** 2, axis=1) + 1e-12
            )
        else:
            power = (sight_gain(self._world, self._world.links[self._name], positions) / stream.scale) ** 2
        powers = power[:, None, None] * self._onward
        evm = 0.0 if site.tolerances.evm_db is None else 10 ** (site.tolerances.evm_db / 10)
        return powers / np.maximum(stream.noise_variance + evm * powers.mean((1, 2), keepdims=True), NO_NOISE)

    def root(self, positions: FloatArray) -> StreamRoot:
        stream, count, snr = self._stream, len(positions), self._snr(positions)
        if not self._by_port:
            snr = snr.sum(1, keepdims=True) if stream.kind == "ris" else snr.reshape(count, 1, -1)
        toward, _ = rays(positions[:, None] + stream.ue_offsets, self._landing)
        slopes = pose_slopes(self._site, stream.ue_offsets[:, None], toward)
        slopes = slopes.reshape(count, len(self._landing), -1, slopes.shape[-1])
        weights = np.tile(2 * len(stream.frequencies) * snr, len(stream.ue_offsets))[..., None]
        total = weights.sum(2, keepdims=True)
        mean = weights.mT @ slopes / (total + 1e-300)
        wavenumbers = 2 * np.pi * stream.frequencies / SPEED_OF_LIGHT

        angles = triangular(np.sqrt(weights * np.mean(wavenumbers**2)) * (slopes - mean))
        gains = int(self._by_port)
        rows = np.zeros((*angles.shape[:2], angles.shape[2] + 1 + gains, 2 + gains + angles.shape[3]))
        rows[..., 1 + gains :, 2 + gains :] = angles
        rows[..., :1, 1 + gains :] = np.sqrt(total) * wavenumbers.std()
        rows[..., :1, 2 + gains :] *= mean
        if self._by_port:  # each port's mean phase: its own offset, the gain's, and the pose's
            rows[..., 1:2, :2] = np.sqrt(total)
            rows[..., 1:2, 3:] = np.sqrt(total) * wavenumbers.mean() * (mean - mean.mean(1, keepdims=True))
        return StreamRoot(rows, gains)
