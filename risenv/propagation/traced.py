"""Propagation in a ray-traced scene: the nearest point's paths, moved to where the antennas are."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, BoolArray, FloatArray
from risenv.config.schema import Config, Traced
from risenv.errors import RisenvError, suggest
from risenv.numerics.random import derive
from risenv.propagation.ground import Ground
from risenv.propagation.model import Arrivals, Steps
from risenv.propagation.paths import PLANE, Paths
from risenv.propagation.readers import check_carriers, load_scene, station_names
from risenv.propagation.scene import PathTable, Scene, SceneSurface
from risenv.propagation.sight import TOLERANCE, excess_lengths, find_sight, move_sight
from risenv.scenario.band import Band, Route
from risenv.scenario.link import Link
from risenv.scenario.motion.listed import Listed
from risenv.scenario.motion.model import MotionModel, Track
from risenv.scenario.motion.still import Still
from risenv.site import Site

_TRACK_ATTEMPTS = 2000
_POSITION_TOLERANCE = 0.01  # metres, between a user's position and the scene's

SceneCache = dict[tuple[object, ...], Scene]


class Leg(NamedTuple):
    """The paths from a scene's points on one route.

    Attributes:
        end: Where they land, in metres, shape (3,).
        sight: Which are lines of sight, shape (points, paths).
        onward: From a RIS to the receiver, in one row; None where the route has no RIS.
    """

    table: PathTable
    end: FloatArray
    sight: BoolArray
    station: FloatArray
    onward: PathTable | None


class TracedModel:
    """Paths are plane waves across each array. Within a point's cell, so are all but the line of sight.

    Attributes:
        stations: Which of the scene's base stations each receiver stands at, by band and name.
    """

    spherical = False

    def __init__(self, config: Config, settings: Traced, cache: SceneCache) -> None:
        self._bands, self._snap, self._frames = config.bands, settings.snap, config.episode.frames
        folder = None if settings.scene is None else Path(settings.scene)
        check_carriers(folder, {name: band.carrier for name, band in config.bands.items()})
        self.stations = {name: _stations(name, band, settings, folder) for name, band in config.bands.items()}
        scenes = {}
        for name, band in config.bands.items():
            for own, station in self.stations[name].items():
                if (key := (folder, station, band.carrier, config.area)) not in cache:
                    crop = None if config.area is None else config.area.as_area()
                    cache[key] = load_scene(folder, carrier=band.carrier, base_station=station, area=crop)
                scenes[name, own] = cache[key]
        self._scenes = scenes
        self.ground = ground = Ground(next(iter(scenes.values())).points)
        if not all(np.array_equal(scene.points, ground.points) for scene in scenes.values()):
            raise RisenvError("The scene's base stations or carriers were not traced to the same points.")
        if not (ground.is_grid or isinstance(config.motion, Still | Listed)):
            raise RisenvError(
                "The scene's points are scattered, not a grid, so motion.kind must be 'still' or 'listed'."
            )
        self.area = ground.area
        self.spots = None if ground.is_grid and not isinstance(config.motion, Listed) else ground.points
        self.legs = {
            route: self._leg(route) for name, band in config.bands.items() for route in band.routes(name)
        }
        self.most_paths = max(leg.table.gain.shape[1] for leg in self.legs.values())
        self._moves_sight = (
            self.spots is None and not self._snap and any(leg.sight.any() for leg in self.legs.values())
        )
        for route, leg in self.legs.items():
            band = config.bands[route.band]
            _check_position(route.receiver_key, band.all_receivers[route.receiver].position, leg.station)
            if route.name in band.surfaces:
                table = f"bands.{route.band}.surfaces.{route.name}"
                _check_position(table, band.surfaces[route.name].position, leg.end)

    def _surface(self, route: Route) -> SceneSurface:
        (band, _, name), traced = route, self._scenes[route[:2]].surfaces
        if len(traced) == len(self._bands[band].surfaces) == 1:
            return next(iter(traced.values()))
        if name not in traced:
            advice = suggest(name, traced) or f"It has none: set bands.{band}.surfaces.{name} = false."
            raise RisenvError(f"The scene has no paths for the surface {name!r} of band {band!r}. {advice}")
        return traced[name]

    def _leg(self, route: Route) -> Leg:
        scene = self._scenes[route[:2]]
        table, end, onward = scene.direct, scene.base_station, None
        if route.name in self._bands[route.band].surfaces:
            surface = self._surface(route)
            table, end, onward = surface.incoming, surface.position, surface.outgoing
        return Leg(table, end, find_sight(table, scene.points, end), scene.base_station, onward)

    def centres(self, route: Route) -> tuple[FloatArray, FloatArray]:
        return self.legs[route].end, self.legs[route].station

    def power(self, route: Route) -> float:
        """The sum of the powers of the paths that it can hear, averaged over the scene's points."""
        leg, panel, power = (
            self.legs.get(route) or self._leg(route),
            self._bands[route.band].panel(route),
            1.0,
        )
        ends = [(leg.table, leg.table.arrival)] + ([(leg.onward, leg.onward.departure)] if leg.onward else [])
        for table, directions in ends:
            gain = (
                table.gain
                if panel is None or panel.two_sided
                else table.gain * (directions @ panel.normal > -1e-9)
            )
            power *= np.vdot(gain, gain).real / len(gain)
        if power < 1e-60:
            side = " from the side that its normal points to" if panel and not panel.two_sided else ""
            raise RisenvError(
                f"No path of the scene reaches the stream {route.stream}{side}. Remove that stream."
            )
        return float(power)

    def track(self, motion: MotionModel, site: Site, key: int) -> Track:
        free = motion.draw(site, key if self.ground.is_whole else self._key_that_stays(motion, site, key))
        return (lambda times: self._snapped(free(times))) if self._snap else free

    def _key_that_stays(self, motion: MotionModel, site: Site, key: int) -> int:
        """Draw tracks until one keeps to the points."""
        for attempt in range(_TRACK_ATTEMPTS):
            track = motion.draw(site, derive(key, attempt))
            runs = (
                np.arange(start, min(start + 4096, self._frames)) for start in range(0, self._frames, 4096)
            )
            if all(self.ground.covers(track(frames * site.frame)).all() for frames in runs):
                return int(derive(key, attempt))
        raise RisenvError(
            f"None of {_TRACK_ATTEMPTS} tracks kept to the scene's points. Crop the scene with [area] to a "
            "part without gaps, or use slower motion or a shorter episode."
        )

    def _snapped(self, positions: FloatArray) -> FloatArray:
        return self.ground.points[self.ground.nearest(positions)]

    def placed(self, positions: FloatArray) -> FloatArray:
        if not (covered := self.ground.covers(positions)).all():
            raise RisenvError(f"The scene has no point at {positions[covered.argmin()].round(3).tolist()}.")
        return self._snapped(positions) if self._snap else positions

    def reaches(self, link: Link, positions: FloatArray) -> BoolArray:
        table, nearest = self.legs[link.route].table, self.ground.nearest(positions)
        heard = (table.gain[nearest] != 0) & link.aperture.hears(table.arrival[nearest])
        return heard.any(axis=1) & self.ground.covers(positions)

    def comes_from_behind(self, link: Link) -> bool:
        leg, hears = self.legs[link.route], link.aperture.hears
        return not (
            hears(leg.table.arrival).all() and (leg.onward is None or hears(leg.onward.departure).all())
        )

    def arrivals(self, link: Link, steps: Steps) -> Arrivals:
        leg, nearest = self.legs[link.route], self.ground.nearest(steps.positions)
        rows = PathTable(*(column[nearest] for column in vars(leg.table).values()))
        points, sight = self.ground.points[nearest], leg.sight[nearest]
        antennas, off_point = steps.antennas(link), (steps.positions - points)[:, None]
        paths = plane_paths(rows, off_point + antennas, leg.end)
        if self._moves_sight:
            move_sight(rows, sight, points, steps.positions, leg.end)
            np.copyto(paths, plane_paths(rows, antennas, leg.end), where=sight[:, None])
        return Arrivals(paths, np.zeros(len(sight)), steps.frames, np.asarray(sight.any(axis=1)))

    def return_paths(self, link: Link) -> Paths:
        leg = self.legs[link.route]
        assert leg.onward is not None
        backward = PathTable(leg.onward.gain, leg.onward.delay, leg.onward.arrival, leg.onward.departure)
        return plane_paths(backward, (link.receiver.elements - leg.station)[None], leg.end)[0]

    def digest(self) -> str:
        points, legs = self.ground.points, [self.legs[route] for route in sorted(self.legs)]
        digest = hashlib.sha256(points.astype(np.float32).tobytes())
        # Rounded, so that another machine's sines and cosines give the same hash.
        for table in [leg.table for leg in legs] + [leg.onward for leg in legs if leg.onward]:
            for values in abs(table.gain), table.delay:
                digest.update(values.astype(np.float32).tobytes())
            for values in np.cos(np.angle(table.gain) + 1), table.departure, table.arrival:
                digest.update(np.rint(values * 1e5).astype(np.int32).tobytes())
        # How the paths are used counts only where it matters, so that other scenes' results stay valid.
        by_length = [abs(excess_lengths(leg.table, points, leg.end)) < TOLERANCE for leg in legs]
        uses = {
            "split by point": self.spots is not None,
            "exact sight": self._moves_sight,
            "sight by direction": any(
                (near.any(1) != leg.sight.any(1)).any() for near, leg in zip(by_length, legs, strict=True)
            ),
        }
        digest.update("".join(filter(uses.get, uses)).encode())
        return digest.hexdigest()


def _stations(name: str, band: Band, settings: Traced, folder: Path | None) -> dict[str, int]:
    """A receiver's is its own `base_station`, or else the one that has its name, or else the site's."""
    traced = station_names(folder, band.carrier) if band.receivers else {}
    given = {
        own: each.base_station for own, each in band.all_receivers.items() if each.base_station is not None
    }
    rest = [own for own in band.all_receivers if own not in given | traced]
    if traced and (unknown := next(filter(None, rest), None)):
        raise RisenvError(
            f"The scene was not traced for the receiver {unknown!r}. {suggest(unknown, traced)}"
        )
    if len(rest) > 1:
        keys = [Route(name, own, "").receiver_key for own in rest[:2]]
        raise RisenvError(
            f"{keys[0]} and {keys[1]} would both stand at the scene's base station {settings.base_station}. "
            "Give each its base_station."
        )
    return {own: (traced | given).get(own, settings.base_station) for own in band.all_receivers}


def _check_position(key: str, given: tuple[float, float, float] | None, traced: FloatArray) -> None:
    if given and np.linalg.norm(traced - np.array(given)) > _POSITION_TOLERANCE:
        raise RisenvError(
            f"{key}.position = {np.array(given).tolist()}, but the scene was traced with it at "
            f"{traced.round(3).tolist()}. Leave it out, or trace again."
        )


def plane_paths(rows: PathTable, offsets: FloatArray, centre: FloatArray) -> Paths:
    """The paths (rows, antennas, paths) of senders that stand off the traced points.

    Args:
        offsets: From each row's point to its antennas, in metres, shape (rows or 1, antennas, 3).
        centre: Where the traced paths end, shape (3,).
    """
    paths = np.empty((len(rows.gain), offsets.shape[1], rows.gain.shape[1]), PLANE)
    paths["direction"], paths["gain"] = rows.arrival[:, None], rows.gain[:, None]
    from_origin = rows.delay * SPEED_OF_LIGHT + np.einsum("rpx,x->rp", rows.arrival, centre)
    paths["length"] = from_origin[:, None] - np.einsum("rpx,rax->rap", rows.departure, offsets)
    return paths
