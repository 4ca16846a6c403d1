"""Keep the paths that can tell where the UE is, each with its aliases and its last sighting."""

from typing import NamedTuple

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, FloatArray, IntArray, Observation
from risenv.site import Site
from trackers.geometric.jit import compiled, internal
from trackers.geometric.paths.links import DEPARTURE, MAX_ALIASES, MAX_PATHS, Link
from trackers.geometric.track.vectors import wrapped

LEAST_DIRECT_POWER = 0.1  # a path under this share of the strongest is not the line of sight
COSINE_FLOOR = 5e-5  # what a plane-wave model can be trusted to
LENGTH_FLOOR = 5e-4
MEMORY = 16  # frames over which a path's direction is watched for drift
GATE = 16.0  # the cost of a change over which two paths are not the same

SIGHTING = np.dtype(
    [
        ("step", np.int64),
        ("link", np.int64),
        ("value", np.float64, 5),  # the length, three cosines of arrival and one of departure, all aliased
        ("variance", np.float64, 5),
        ("power", np.float64),
        ("direct_odds", np.float64),  # that it is the line of sight, from its power alone
        ("earlier", np.int64),  # the same path in its stream's last frame, or -1
        ("change", np.float64, 5),  # of the value since then
        ("gate", np.float64),  # how much its length could have changed since then
        ("age", np.int64),  # how many frames in a row have shown it before, up to `MEMORY`
        ("drift", np.float64, 2),  # of its first two cosines of arrival from their running mean
        ("moving", np.bool_),  # they drift too much for a scatterer that stands still
        ("ray_count", np.int64),
        # The directions that it may have come from: three cosines, and the ray's span inside the area.
        ("rays", np.float32, (MAX_ALIASES, 5)),
    ]
)


class Run(NamedTuple):
    """Consecutive steps, from `first` on: their times, and where their paths start and end in `table`."""

    table: np.ndarray
    links: np.ndarray
    first: int
    starts: IntArray
    times: FloatArray
    owners: IntArray  # the landmark of each of its paths, or −1; empty if there are none
    complexity: float  # of the scene: from 0, all single bounces off still points, to 1, none


class Sightings:
    """Every step's paths: those of step t are `table[starts[t] : starts[t + 1]]`."""

    def __init__(self, site: Site, links: list[Link], speed: float) -> None:
        self._links, self._speed, self._area = links, speed, np.array([site.area.low, site.area.high])
        tolerances = site.tolerances
        self._jitter = SPEED_OF_LIGHT * tolerances.timing_jitter
        self._margin = (1.0 + 2 * tolerances.position_error, 0.01 + 2 * np.radians(tolerances.tilt_error_deg))
        self._last_frames: list[tuple[int, int, float, FloatArray | None]] = [(0, 0, 0.0, None)] * len(links)
        self.steps = 0
        self.table = np.zeros(256, SIGHTING)
        self.starts, self.times = np.zeros(64, np.int64), np.zeros(64)

    def add(self, obs: Observation) -> None:
        """Find and keep the paths of the next step."""
        step, time, end = self.steps, float(obs["time"][0]), int(self.starts[self.steps])
        self.table = _with_room(self.table, end + MAX_PATHS * len(self._links))
        self.starts, self.times = _with_room(self.starts, step + 2), _with_room(self.times, step + 1)
        for index, link in enumerate(self._links):
            if obs["scheduled"][link.band]:
                start, geometry = end, link.geometry[()]
                first, last, then, earlier = self._last_frames[index]
                moved = self._speed * abs(time - then)
                found = link.paths(obs[link.name], earlier, moved)
                end = _keep(self.table, start, found, link.measured, geometry["periods"][0], step, index)
                if geometry["periods"][2]:
                    margin, tilt = self._margin
                    _trace_rays(self.table[start:end], geometry, self._area, margin, tilt + 2 * link.skew)
                _pair(self.table, first, last, start, end, geometry, 2 * moved + 6 * self._jitter)
                _watch_drift(self.table, start, end, geometry)
                self._last_frames[index] = start, end, time, found
        self.times[step], self.starts[step + 1] = time, end
        self.steps += 1


def _with_room(array: np.ndarray, size: int) -> np.ndarray:
    return array if len(array) >= size else np.concatenate([array, np.zeros(size, array.dtype)])


@compiled
def _keep(
    table: np.ndarray, end: int, found: FloatArray, measured: IntArray, period: float, step: int, link: int
) -> int:
    """Append the paths and return the new end. A line of antennas cannot place a scatterer: skip those."""
    strongest, planar = 0.0, len(measured) > 2 and measured[2] == 2
    for i in range(len(found)):
        strongest = max(strongest, found[i, 2, 0])
    for i in range(len(found)):
        share = found[i, 2, 0] / strongest
        if share > LEAST_DIRECT_POWER or (planar and share > 0):
            path = table[end]
            path.step, path.link, path.power, path.earlier, path.ray_count = step, link, found[i, 2, 0], -1, 0
            path.direct_odds = share * share if share > LEAST_DIRECT_POWER else 0.0
            for j in range(len(found)):
                lead = wrapped(found[i, 0, 0] - found[j, 0, 0], period)
                if (
                    found[j, 2, 0] > found[i, 2, 0]
                    and 3 * np.sqrt(found[i, 1, 0] + found[j, 1, 0]) < lead < period / 4
                ):
                    path.direct_odds = 0.0  # nothing arrives before the line of sight
            for k in range(len(measured)):
                path.value[measured[k]] = found[i, 0, k]
                path.variance[measured[k]] = found[i, 1, k] + (COSINE_FLOOR if k else LENGTH_FLOOR) ** 2
            end += 1
    return end


@compiled
def _trace_rays(paths: np.ndarray, link: np.record, area: FloatArray, margin: float, tilt: float) -> None:
    """List the aliases of each path's direction that point into the area, which is widened by the errors."""
    for path in paths:
        spread = tilt + 3 * np.sqrt(path.variance[1] + path.variance[2])
        across, up = link.periods[1], link.periods[2]
        for m in range(
            int(np.ceil((-1.01 - path.value[1]) / across)), int(np.floor((1.01 - path.value[1]) / across)) + 1
        ):
            for n in range(
                int(np.ceil((-1.01 - path.value[2]) / up)), int(np.floor((1.01 - path.value[2]) / up)) + 1
            ):
                first, second = path.value[1] + m * across, path.value[2] + n * up
                rest = 1 - first * first - second * second
                for side in (-1.0, 1.0):
                    third = side * np.sqrt(max(rest, 1e-4))
                    along, above = first, second
                    if link.periods[3]:  # an array with depth measures the third cosine too
                        third += wrapped(path.value[3] - third, link.periods[3])
                        norm = np.sqrt(first * first + second * second + third * third)
                        if third * side < 0 or abs(norm - 1) > spread + 3 * np.sqrt(path.variance[3]):
                            continue
                        along, above, third = first / norm, second / norm, third / norm
                    near, far = 0.0, link.reach
                    for k in range(3):
                        slope = along * link.axes[0, k] + above * link.axes[1, k] + third * link.axes[2, k]
                        # The ray's cone must have risen past the low face and not yet past the high one.
                        for sign, face in ((1.0, area[0, k] - margin), (-1.0, area[1, k] + margin)):
                            rate, gap = sign * slope + spread, sign * (face - link.origin[k])
                            if rate > 0:
                                near = max(near, gap / rate)
                            else:
                                far = min(far, gap / (rate - 1e-12))
                    if near < far and rest > -2 * spread and path.ray_count < MAX_ALIASES:
                        ray = path.rays[path.ray_count]
                        ray[0], ray[1], ray[2], ray[3], ray[4] = along, above, third, near, far
                        path.ray_count += 1


@internal
def _turn_cost(change: float, path: np.record, old: np.record, k: int) -> float:
    return change * change / (2 * (path.variance[k] + old.variance[k]) + 1e-5)


@compiled
def _pair(
    table: np.ndarray, first: int, last: int, start: int, end: int, link: np.record, gate: float
) -> None:
    """Match each new path to one of the last frame: a scatterer that stands still keeps its direction."""
    for path in table[start:end]:
        least = GATE
        for index in range(first, last):
            old = table[index]
            width = gate + 4 * np.sqrt(path.variance[0] + old.variance[0])
            cost = 4 * (wrapped(path.value[0] - old.value[0], link.periods[0]) / width) ** 4
            cost += 4 * np.log(path.power / old.power) ** 2
            for k in range(1, DEPARTURE):
                if link.periods[k]:
                    cost += _turn_cost(wrapped(path.value[k] - old.value[k], link.periods[k]), path, old, k)
            if cost < least:
                least, path.earlier, path.gate = cost, index, width
                for k in range(DEPARTURE + 1):
                    path.change[k] = wrapped(path.value[k] - old.value[k], link.periods[k] or 1.0)


@compiled
def _watch_drift(table: np.ndarray, start: int, end: int, link: np.record) -> None:
    """Mark the paths whose direction creeps: those off a vehicle, or off a wall as the UE passes it."""
    for path in table[start:end]:
        if path.earlier < 0:
            continue
        old, cost = table[path.earlier], 0.0
        path.age = min(old.age + 1, MEMORY)
        for k in range(2 if link.periods[2] else 0):
            drift = old.drift[k] + path.change[1 + k]
            path.drift[k] = drift * path.age / (path.age + 1)
            cost += _turn_cost(drift, path, old, 1 + k)
        if cost > GATE and path.age > 2:
            path.moving, at = True, path.earlier
            for _ in range(path.age):
                table[at].moving, at = True, table[at].earlier
