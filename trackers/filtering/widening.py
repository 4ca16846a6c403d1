"""Keeping a filter's covariance honest where its fixes are worse than those that it was calibrated on.

Innovations show that the fixes scatter more, but not the error that they share from step to step. A site's
stated noise says how large that can be, but not whether the network minds. So the two are used together.
The constants were chosen on validation episodes of the DMA's street, from 10 to −15 dB of SNR.
"""

from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import risenv
from risenv.errors import RisenvError
from risenv.evaluation.players.provenance import read_provenance
from risenv.files import PathLike
from risenv.site import Site

_PRIOR_STEPS, _MEMORY_STEPS = 20, 50
_PRIOR_POWER = 0.25  # innovations grow far more slowly than the noise
_OUTLIER = 10.0  # times the mean
_NOISE_GAIN = 1.5
_LEAST_FACTOR = 0.7  # less noise leaves the network's own error


def noise_level(site: Site) -> float:
    """The geometric mean of the streams' noise variances, in observed units; 0 if none is stated."""
    variances = [float(np.mean(stream.noise_variance)) for stream in site.streams.values()]
    return geometric_mean(stated) if (stated := [each for each in variances if each > 0]) else 0.0


def recorded_noise_level(weights: PathLike) -> float:
    """That of the variant which a file was last trained on; 0 if its record names none that loads."""
    stages = read_provenance(Path(weights))
    with suppress(RisenvError):
        if stages and (domain := stages[-1].domain).variant:
            return noise_level(risenv.load_site(domain.variant, domain.overrides))
    return 0.0


class Widening:
    """A factor on the covariance, for one period of one UE.

    Args:
        noise_ratio: The site's noise variance over that of training.
    """

    def __init__(self, noise_ratio: float) -> None:
        self._floor, self._excess = min(max(noise_ratio, _LEAST_FACTOR), 1), max(noise_ratio - 1, 0)
        self._mean, self._steps = max(noise_ratio, _LEAST_FACTOR) ** _PRIOR_POWER, _PRIOR_STEPS

    def add(self, nis: float) -> None:
        """Take in a normalised innovation squared, per axis."""
        self._steps = min(self._steps + 1, _MEMORY_STEPS)
        self._mean += (min(nis, _OUTLIER * max(self._mean, 1)) - self._mean) / self._steps

    @property
    def factor(self) -> float:
        unexplained = 1 - 1 / max(self._mean, 1)  # the share of the innovations' variance
        return max(self._mean, self._floor + _NOISE_GAIN * self._excess * unexplained)
