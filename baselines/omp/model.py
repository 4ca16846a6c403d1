"""The filter's state on a site: how it moves, and what each aperture measures of it."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from baselines.omp.apertures import Aperture, Listener
from baselines.omp.kalman import Sensor, measure
from risenv.arrays import SPEED_OF_LIGHT, FloatArray, IntArray
from risenv.errors import Unsupported
from risenv.site import Site

_GRID_POINTS = 3000
_UNRESOLVED = 0.003  # of a resolution cell: the error that paths too weak or too near to resolve cause
_ROWS = {"row bias": 0, "column bias": 1, "gain": 3}  # of the measurement; all others add to the delay
_VARYING = 0.2  # the share of a misplaced aperture's error that changes along a track
_LEVEL_DB, _PATTERN_DB = 1.0, 4.0


class Model:
    """Constant velocity with white acceleration, and the clocks, gain and biases that the site states.

    Positions are in metres from the area's centre, and clocks in metres of path.

    Args:
        speed: The standard deviation of each axis of the first velocity, in m/s.

    Attributes:
        points: A grid over the area, shape (points, 3).
        prior: The state's covariance before any measurement; its mean is 0.
        places: For each aperture, the measurement that each point would give, and its variance within the
            point's cell; both (points, 4).
    """

    def __init__(self, site: Site, speed: float) -> None:
        self.axes, size = np.array(site.area.free_axes or [0]), np.maximum(site.area.size, 1e-3)
        self.halves, count = size[self.axes] / 2, len(self.axes)
        cell = (2 * self.halves).prod() ** (1 / count) / _GRID_POINTS ** (1 / count)
        lines = [np.linspace(-half, half, int(np.clip(2 * half / cell, 2, 200)) + 1) for half in self.halves]
        self.points = np.zeros((math.prod(map(len, lines)), 3))
        self.points[:, self.axes] = np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, count)
        self.listeners = [Listener(site, name, self.points) for name in site.streams]

        heard = [(listener, each) for listener in self.listeners for each in listener.apertures]
        terms = {each: _nuisances(site, listener.name, each) for listener, each in heard}
        deviations = {key: value for each in terms.values() for key, value in each.items() if value}
        columns = {key: 2 * count + index for index, key in enumerate(deviations)}
        self.prior = np.diag(np.square([*self.halves / 3**0.5, *[speed] * count, *deviations.values()]))
        self._renewed = [column for key, column in columns.items() if key[0] == "jitter"]
        self.sensors, self.places = {}, {}
        for listener, aperture in heard:
            linear = np.zeros((4, len(self.prior)))
            for key in terms[aperture].keys() & columns.keys():
                row = _ROWS.get(key[0], 2)
                linear[row, columns[key]] = aperture.per_metre if row == 2 else 1.0
            self.sensors[aperture] = sensor = _sensor(
                site, self.axes, aperture, listener.onward(aperture), linear
            )
            self.places[aperture] = self._tabulate(sensor, np.array([line[1] - line[0] for line in lines]))
        self._require_a_fix(list(self.sensors.values()), columns)
        self.motion = lru_cache(256)(self._motion)

    def _motion(self, seconds: float, acceleration: float) -> tuple[FloatArray, FloatArray]:
        """The transition F and the process noise Q, for acceleration of this density in m/s^1.5."""
        count, renewed = len(self.axes), self._renewed
        transition, noise = np.eye(len(self.prior)), np.zeros_like(self.prior)
        transition[:count, count : 2 * count] = seconds * np.eye(count)
        white = [
            [abs(seconds) ** 3 / 3, seconds * abs(seconds) / 2],
            [seconds * abs(seconds) / 2, abs(seconds)],
        ]
        noise[: 2 * count, : 2 * count] = acceleration**2 * np.kron(white, np.eye(count))
        transition[renewed, renewed], noise[renewed, renewed] = 0, self.prior[renewed, renewed]
        return transition, noise

    def state_at(self, point: FloatArray) -> FloatArray:
        return np.concatenate([point[self.axes], np.zeros(len(self.prior) - len(self.axes))])

    def point_of(self, state: FloatArray) -> FloatArray:
        """The nearest point (3,) of the area."""
        point = np.zeros(3)
        point[self.axes] = np.minimum(np.maximum(state[: len(self.axes)], -self.halves), self.halves)
        return point

    def _tabulate(self, sensor: Sensor, cell: FloatArray) -> tuple[FloatArray, FloatArray]:
        expected, jacobians = map(
            np.array, zip(*(measure(sensor, self.state_at(p)) for p in self.points), strict=True)
        )
        variances = self.prior.diagonal().copy()
        variances[: len(cell)] = cell**2 / 4 + sensor.misplacement
        return expected, jacobians**2 @ variances + sensor.floor

    def _require_a_fix(self, sensors: Sequence[Sensor], columns: dict[tuple, int]) -> None:
        """Angles and delays must fix the position at once, whatever the clocks say."""
        clocks = [column for key, column in columns.items() if key[0] != "gain"]
        state = np.zeros(len(self.prior))
        state[: len(self.axes)] = (
            self.halves * [0.31, -0.23, 0.17][: len(self.axes)]
        )  # on no line of symmetry
        rows = np.vstack([measure(sensor, state)[1][:3] for sensor in sensors])
        rows /= np.sqrt(np.concatenate([sensor.floor[:3] for sensor in sensors]))[:, None]
        kept = [*range(len(self.axes)), *clocks]
        information = (rows.T @ rows + np.linalg.inv(self.prior))[np.ix_(kept, kept)]
        left = np.linalg.inv(information)[: len(self.axes), : len(self.axes)]
        if left.trace() > 0.25 * max((self.halves**2).sum() / 3, 1.0):
            raise Unsupported("the angles and delays of one frame do not fix a position on this site.")


def _nuisances(site: Site, name: str, aperture: Aperture) -> dict[tuple, float]:
    """The standard deviations of the unknowns in an aperture's measurement, by what shares them."""
    stream, stated = aperture.stream, site.tolerances
    rows, columns = _angle_errors(site, aperture)
    return {
        ("row bias", aperture): rows,
        ("column bias", aperture): columns,
        ("length bias", aperture): stated.position_error,
        ("bias", stream.receiver): stated.clock_bias * SPEED_OF_LIGHT,
        ("jitter", stream.receiver, stream.band): stated.timing_jitter * SPEED_OF_LIGHT,
        ("cable", name): stated.cable_delay * SPEED_OF_LIGHT,
        ("gain",): stated.gain_db,
    }


def _angle_errors(site: Site, aperture: Aperture) -> FloatArray:
    """The deviations (2,) of the phase steps that misplaced hardware and antennas' phase offsets cause."""
    stated, counts = site.tolerances, np.array(aperture.offsets.shape[:2])
    turned = math.hypot(
        math.radians(stated.tilt_error_deg), stated.position_error / max(math.hypot(*aperture.centre), 1.0)
    )
    offsets = math.radians(stated.antenna_phase_deg) * (not aperture.is_surface) * (counts > 1)
    slopes = offsets * np.sqrt(12 / counts.prod() / np.maximum(counts**2 - 1, 1))  # of a line through them
    return np.hypot(np.linalg.norm(aperture.steps, axis=1) * turned, slopes)


def _sensor(site: Site, axes: IntArray, aperture: Aperture, onward: float, linear: FloatArray) -> Sensor:
    stream, stated = aperture.stream, site.tolerances
    counts = np.array([*aperture.offsets.shape[:2], len(stream.frequencies)])
    floor = np.append(
        (2 * np.pi * _UNRESOLVED / counts) ** 2, (_LEVEL_DB if aperture.is_isotropic else _PATTERN_DB) ** 2
    )
    floor[:2] += (_VARYING * _angle_errors(site, aperture)) ** 2
    antennas = stream.ue_offsets.mean(axis=0)
    misplacement = (_VARYING * stated.position_error) ** 2 + (
        0 if site.orientation_known else antennas @ antennas / 3
    )
    constant = np.array([0, 0, aperture.per_metre * onward, aperture.level])
    centre = aperture.centre - antennas * site.orientation_known
    return Sensor(
        axes, centre, aperture.steps, aperture.per_metre, constant, linear, floor, float(misplacement)
    )
