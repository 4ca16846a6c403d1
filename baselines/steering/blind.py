"""The floors that every policy has to beat. Neither reads a power."""

import zlib

import numpy as np

from risenv.arrays import FloatArray
from risenv.measurement.beams.controls import controls_of
from risenv.site import Site


class Hold:
    """Leaves the beam where the episode starts."""

    reads_geometry = False

    def reset(self, site: Site) -> None:
        self.controls = controls_of(site)

    def act(self, obs: FloatArray) -> FloatArray:
        return self.controls.unpack(obs).action[0].copy()


class Random:
    """Draws every action uniformly."""

    reads_geometry = False

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def reset(self, site: Site) -> None:
        self.size = controls_of(site).action_size
        self.rng: np.random.Generator | None = None

    def act(self, obs: FloatArray) -> FloatArray:
        if self.rng is None:  # seeded by the first observation, or every episode would take the same walk
            self.rng = np.random.default_rng([self.seed, zlib.crc32(obs.tobytes())])
        return self.rng.uniform(-1, 1, self.size)
