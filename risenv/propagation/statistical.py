"""The statistical model of Hu et al. (2024), section II-A: line of sight, single bounces, a diffuse term."""

import math

import numpy as np

from risenv.arrays import BoolArray, FloatArray
from risenv.config.schema import Config, Statistical
from risenv.errors import RisenvError
from risenv.numerics.jit import compiled, inlined
from risenv.numerics.random import complex_normal, derive, label, uniform
from risenv.propagation.blockage import field_draws, frame_draws, in_sight
from risenv.propagation.kernel import GAIN_IM, GAIN_RE, LENGTH, PATH_COLUMNS
from risenv.propagation.model import Arrivals, Steps
from risenv.scenario.link import Link
from risenv.scenario.motion.model import MotionModel, Track
from risenv.site import Site

_SIGHT, _REFLECTORS = label("sight"), label("reflectors")
_DIFFUSE_AT_1M_1HZ = 10**-3.24 * 1e18  # Λ·d³·f², section V-A


class StatisticalModel:
    """Reflection points are drawn for each band and link, and hold for the period."""

    spherical = True
    spots: FloatArray | None = None

    def __init__(self, config: Config, settings: Statistical) -> None:
        assert config.area is not None
        self.area = config.area.as_area()
        self.most_paths = 1 + settings.reflections
        self._bands, self._settings = config.bands, settings

    def centres(self, band: str) -> dict[str, FloatArray]:
        placed = {"direct": self._bands[band].receiver, **self._bands[band].surfaces}
        return {name: np.array(hardware.position) for name, hardware in placed.items()}

    def power(self, band: str, link: str) -> float:
        """The line-of-sight term's, at the area's centre and the carrier."""
        centres, wavelength = self.centres(band), self._bands[band].wavelength
        surface = [centres[link]] if link in self._bands[band].surfaces else []
        legs = np.linalg.norm(np.diff([self.area.centre, *surface, centres["direct"]], axis=0), axis=1)
        if legs.min() < wavelength:
            raise RisenvError(
                f"The area's centre, the receiver and any surface of the stream {band}_{link} must be at "
                "least a wavelength apart, since their distances set its scale and noise."
            )
        return float(np.prod(wavelength / (4 * math.pi * legs)) ** 2)

    def track(self, motion: MotionModel, site: Site, key: int) -> Track:
        return motion.draw(site, key)

    def placed(self, positions: FloatArray) -> FloatArray:
        return positions

    def reaches(self, positions: FloatArray) -> BoolArray:
        return np.ones(len(positions), bool)

    def arrivals(self, link: Link, steps: Steps) -> Arrivals:
        settings, key = self._settings, derive(steps.key, link.label)
        los = self._line_of_sight(link, steps, key)
        paths = np.empty((len(los), len(link.ue_offsets), self.most_paths, PATH_COLUMNS))
        diffuse = np.empty(len(los))
        _fill_paths(
            paths, key, steps.positions, link.ue_offsets, los, self.area.low, self.area.high,
            settings.reflection_variance,
        )  # fmt: skip
        at_1m = settings.diffuse * _DIFFUSE_AT_1M_1HZ / link.band.carrier**2
        _fill_diffuse(diffuse, steps.positions, link.ue_offsets, link.aperture.centre, at_1m)
        return Arrivals(paths, diffuse, los)

    def _line_of_sight(self, link: Link, steps: Steps, key: int) -> BoolArray:
        match self._settings.los:
            case "per_frame":
                draws = frame_draws(derive(key, _SIGHT), steps.frames)
            case "persistent":  # an obstacle blocks every band
                draws = field_draws(derive(steps.key, label("sight", link.name)), steps.positions)
            case fixed:
                return np.full(len(steps.frames), fixed == "always")
        return in_sight(draws, steps.positions, link.aperture.centre)

    def return_paths(self, link: Link) -> FloatArray:
        """Line of sight alone: eq. (5)."""
        paths = np.zeros((len(link.receiver.elements), 1, PATH_COLUMNS))
        paths[:, 0, :3], paths[:, 0, GAIN_RE] = link.receiver.elements, 1
        return paths

    def digest(self) -> str:
        return ""


@inlined
def _distance(position: FloatArray, offset: FloatArray, point: FloatArray) -> float:
    square = 0.0
    for axis in range(3):
        square += (position[axis] + offset[axis] - point[axis]) ** 2
    return math.sqrt(square)


@compiled
def _fill_paths(
    paths: FloatArray,
    key: int,
    positions: FloatArray,
    offsets: FloatArray,
    los: BoolArray,
    low: FloatArray,
    high: FloatArray,
    variance: float,
) -> None:
    """The first two terms of eqs. (2) and (4): path 0 is the line of sight, and the rest bounce once."""
    for step in range(len(positions)):
        for antenna in range(len(offsets)):
            for axis in range(3):
                paths[step, antenna, 0, axis] = positions[step, axis] + offsets[antenna, axis]
            paths[step, antenna, 0, LENGTH] = paths[step, antenna, 0, GAIN_IM] = 0
            paths[step, antenna, 0, GAIN_RE] = los[step]
    point = np.empty(3)
    for path in range(1, paths.shape[2]):
        own = derive(derive(key, _REFLECTORS), path)
        for axis in range(3):
            point[axis] = low[axis] + (high[axis] - low[axis]) * uniform(own, axis)
        gain = complex_normal(own, 3) * math.sqrt(variance)
        for step in range(len(positions)):
            for antenna in range(len(offsets)):
                for axis in range(3):
                    paths[step, antenna, path, axis] = point[axis]
                paths[step, antenna, path, LENGTH] = _distance(positions[step], offsets[antenna], point)
                paths[step, antenna, path, GAIN_RE] = gain.real
                paths[step, antenna, path, GAIN_IM] = gain.imag


@compiled
def _fill_diffuse(
    deviations: FloatArray, positions: FloatArray, offsets: FloatArray, centre: FloatArray, at_1m: float
) -> None:
    """√Λ, for the distance between the centres of the UE's antennas and of the aperture; at most 1."""
    middle = np.empty(3)
    for axis in range(3):
        middle[axis] = (offsets[0, axis] + offsets[-1, axis]) / 2
    for step in range(len(positions)):
        cube = _distance(positions[step], middle, centre) ** 3
        deviations[step] = math.sqrt(at_1m / max(cube, at_1m, 1e-300))
