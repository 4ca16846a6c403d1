"""The statistical model of Hu et al. (2024), section II-A: line of sight, single bounces, a diffuse term."""

import math

import numpy as np

from risenv.arrays import BoolArray, FloatArray, IntArray
from risenv.config.schema import Config, Statistical
from risenv.numerics.jit import compiled, inlined
from risenv.numerics.random import complex_normal, derive, label, uniform
from risenv.propagation.blockage import field_draws, in_sight, sees
from risenv.propagation.model import Arrivals, Steps
from risenv.propagation.open_space import OpenSpace
from risenv.propagation.paths import SPHERICAL, Paths
from risenv.scenario.band import Route
from risenv.scenario.link import Link

_SIGHT, _REFLECTORS = label("sight"), label("reflectors")
_DIFFUSE_AT_1M_1HZ = 10**-3.24 * 1e18  # Λ·d³·f², section V-A


class StatisticalModel(OpenSpace):
    """Reflection points are drawn for each band and link, and hold for the episode."""

    spherical = True

    def __init__(self, config: Config, settings: Statistical) -> None:
        super().__init__(config)
        self.most_paths, self._settings = 1 + settings.reflections, settings

    def _leg_power(self, route: Route, lengths: FloatArray) -> FloatArray:
        """The line of sight's."""
        return (self._bands[route.band].wavelength / (4 * math.pi * lengths)) ** 2

    def arrivals(self, link: Link, steps: Steps) -> Arrivals:
        settings, antennas, count = self._settings, steps.antennas(link), len(steps.frames)
        paths = np.empty((count, antennas.shape[1], self.most_paths), SPHERICAL)
        diffuse, los, centre = np.empty(count), np.empty(count, bool), link.aperture.centre
        if settings.los == "persistent":  # an obstacle blocks every band
            draws = field_draws(derive(steps.key, label("sight", *link.landing)), steps.positions)
            los = in_sight(draws, steps.positions, centre)
        elif settings.los != "per_frame":
            los.fill(settings.los == "always")
        _fill(
            (paths, diffuse, los),
            (steps.key, link.label, steps.frames, steps.positions, antennas),
            (centre, self.area.low, self.area.high),
            settings.los == "per_frame",
            settings.reflection_variance,
            settings.diffuse * _DIFFUSE_AT_1M_1HZ / link.band.carrier**2,
        )
        return Arrivals(paths, diffuse, steps.frames, los)

    def return_paths(self, link: Link) -> Paths:
        """Line of sight alone: eq. (5)."""
        paths = np.zeros((len(link.receiver.elements), 1), SPHERICAL)
        paths["origin"], paths["gain"] = link.receiver.elements[:, None], 1
        return paths


@inlined
def _distance(position: FloatArray, offset: FloatArray, point: FloatArray) -> float:
    square = 0.0
    for axis in range(3):
        square += (position[axis] + offset[axis] - point[axis]) ** 2
    return math.sqrt(square)


@inlined
def _fill_paths(
    paths: Paths,
    key: int,
    positions: FloatArray,
    antennas: FloatArray,
    los: BoolArray,
    low: FloatArray,
    high: FloatArray,
    variance: float,
) -> None:
    """The first two terms of eqs. (2) and (4): path 0 is the line of sight, and the rest bounce once."""
    turns = len(antennas) > 1
    for step in range(len(positions)):
        for antenna in range(antennas.shape[1]):
            sight = paths[step, antenna, 0]
            for axis in range(3):
                sight.origin[axis] = positions[step, axis] + antennas[step * turns, antenna, axis]
            sight.travelled, sight.gain = 0, 1.0 if los[step] else 0.0
    point = np.empty(3)
    for path in range(1, paths.shape[2]):
        own = derive(derive(key, _REFLECTORS), path)
        for axis in range(3):
            point[axis] = low[axis] + (high[axis] - low[axis]) * uniform(own, axis)
        gain = complex_normal(own, 3) * math.sqrt(variance)
        for step in range(len(positions)):
            for antenna in range(antennas.shape[1]):
                bounce = paths[step, antenna, path]
                for axis in range(3):
                    bounce.origin[axis] = point[axis]
                bounce.travelled = _distance(positions[step], antennas[step * turns, antenna], point)
                bounce.gain = gain


@inlined
def _fill_diffuse(
    deviations: FloatArray, positions: FloatArray, antennas: FloatArray, centre: FloatArray, at_1m: float
) -> None:
    """√Λ, for the distance between the centres of the UE's antennas and of the aperture; at most 1."""
    middle, turns = np.empty(3), len(antennas) > 1
    for step in range(len(positions)):
        for axis in range(3):
            middle[axis] = (antennas[step * turns, 0, axis] + antennas[step * turns, -1, axis]) / 2
        cube = _distance(positions[step], middle, centre) ** 3
        deviations[step] = math.sqrt(at_1m / max(cube, at_1m, 1e-300))


@compiled
def _fill(
    arrivals: tuple[Paths, FloatArray, BoolArray],
    steps: tuple[int, int, IntArray, FloatArray, FloatArray],
    places: tuple[FloatArray, FloatArray, FloatArray],
    draws_sight: bool,
    variance: float,
    at_1m: float,
) -> None:
    """Fill a link's paths and diffuse term, and with `draws_sight` its line of sight. It is one call, since
    calling costs more than a short episode's paths do."""
    paths, diffuse, los = arrivals
    episode, link, frames, positions, antennas = steps
    centre, low, high = places
    key = derive(episode, link)
    if draws_sight:
        for step in range(len(frames)):
            los[step] = sees(uniform(derive(key, _SIGHT), frames[step]), positions[step], centre)
    _fill_paths(paths, key, positions, antennas, los, low, high, variance)
    _fill_diffuse(diffuse, positions, antennas, centre, at_1m)
