"""Each stream's scale and noise."""

import math
from collections.abc import Sequence

import numpy as np

from risenv.config.schema import Config
from risenv.errors import RisenvError, suggest
from risenv.propagation.model import PropagationModel
from risenv.scenario.band import Route
from risenv.site import Pilots


class Levels:
    """They come from the first geometry that has a stream, so that moving a RIS never retunes a receiver."""

    def __init__(self, geometries: Sequence[tuple[Config, PropagationModel]], config: Config) -> None:
        self._config = config
        self._homes: dict[str, tuple[PropagationModel, Route]] = {}
        self._first_surface: dict[tuple[str, str], str] = {}
        for geometry, propagation in geometries:
            for name, band in geometry.bands.items():
                for route in band.routes(name):
                    self._homes.setdefault(route.stream, (propagation, route))
                    if band.surfaces:
                        direct, first = (route._replace(name=each) for each in ("direct", min(band.surfaces)))
                        self._homes.setdefault(direct.stream, (propagation, direct))
                        self._first_surface.setdefault(route[:2], first.stream)
        reference, choices = config.noise.reference, ["each", *sorted(self._homes)]
        if reference not in choices and "reference" not in config.noise.idle_keys():
            raise RisenvError(
                f"noise.reference = {reference!r} is not a per-element stream. {suggest(reference, choices)}"
            )

    def _power(self, stream: str) -> float:
        propagation, route = self._homes[stream]
        return propagation.power(route)

    def scale(self, route: Route) -> float:
        """The root of the route's reference power."""
        return math.sqrt(self._power(route.stream))

    def pilot_scale(self, routes: Sequence[Route], pilots: Pilots) -> float:
        """The root of the codebook's mean power at the routes' reference powers, over all their receivers."""
        gains = codebook_gains(pilots)
        total = sum(self._power(route.stream) * gains.get(route.name, 1) for route in routes)
        return math.sqrt(total / len({route.receiver for route in routes}))

    def noise(self, route: Route) -> float:
        """The physical variance of a sample's noise."""
        noise = self._config.noise
        if not noise.enabled:
            return 0.0
        if noise.power_dbm is not None:
            return noise.at_one_milliwatt(self._config.bands[route.band]) / 10 ** (noise.power_dbm / 10)
        if noise.variance is not None:
            return noise.variance
        reference = noise.reference
        if reference == "each":
            own = route.stream
            reference = self._first_surface.get(route[:2], own) if route.name == "direct" else own
        return self._power(reference) / 10 ** (noise.snr_db / 10)


def codebook_gains(pilots: Pilots) -> dict[str, float]:
    """By surface: the mean power at a port under the codebook, over that of one element's path."""
    assert pilots.codebook is not None
    gains = np.square(np.abs(pilots.coefficients(pilots.codebook))).mean(axis=0, dtype=float)
    ports = pilots.surfaces[0].grid[0] if pilots.waveguide else 1
    # A codebook of one pilot may leave a very small DMA off.
    return {
        surface.name: gains[span].sum() / ports or 1
        for surface, span in zip(pilots.surfaces, pilots.spans, strict=True)
    }
