"""Propagation in a ray-traced scene: the nearest point's paths, moved to where the antennas are."""

import hashlib
from pathlib import Path

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, BoolArray, FloatArray
from risenv.config.schema import Config, Traced
from risenv.errors import RisenvError, suggest
from risenv.numerics.random import derive, uniform
from risenv.propagation.ground import Ground
from risenv.propagation.kernel import GAIN_IM, GAIN_RE, LENGTH, PATH_COLUMNS
from risenv.propagation.model import Arrivals, Steps
from risenv.propagation.readers import load_scene
from risenv.propagation.scene import PathTable, Scene, SceneSurface
from risenv.scenario.link import Link
from risenv.scenario.motion.model import FREE, MotionModel, Track
from risenv.scenario.motion.still import Still
from risenv.site import Site

_TRACK_ATTEMPTS = 2000
_POSITION_TOLERANCE = 0.01  # metres, between a user's position and the scene's
_SIGHT_TOLERANCE = 0.005  # metres, between a path's length and the straight line

SceneCache = dict[tuple[object, ...], Scene]


class TracedModel:
    """Paths are plane waves across each array and within a point's cell."""

    spherical = False

    def __init__(self, config: Config, settings: Traced, cache: SceneCache) -> None:
        self._bands, self._snap, self._frames = config.bands, settings.snap, config.episode.frames
        self._scenes = {
            name: _load(config, settings, band.carrier, cache) for name, band in config.bands.items()
        }
        self.ground = Ground(next(iter(self._scenes.values())).points)
        self.area = self.ground.area
        self.spots = None if self.ground.is_grid else self.ground.points
        self.most_paths = max(table.gain.shape[1] for table in self._tables())
        if not (self.ground.is_grid or isinstance(config.motion, Still)):
            raise RisenvError("The scene's points are scattered, not a grid, so motion.kind must be 'still'.")
        for name, band in config.bands.items():
            given = {"direct": band.receiver.position} | {key: s.position for key, s in band.surfaces.items()}
            for link, centre in self.centres(name).items():
                if given[link] and np.linalg.norm(centre - np.array(given[link])) > _POSITION_TOLERANCE:
                    key = "receiver" if link == "direct" else f"surfaces.{link}"
                    raise RisenvError(
                        f"bands.{name}.{key}.position = {np.array(given[link]).tolist()}, but the scene was "
                        f"traced with it at {centre.round(3).tolist()}. Leave it out, or trace again."
                    )

    def _surface(self, band: str, name: str) -> SceneSurface:
        traced = self._scenes[band].surfaces
        if len(traced) == len(self._bands[band].surfaces) == 1:
            return next(iter(traced.values()))
        if name not in traced:
            advice = suggest(name, traced) or f"It has none: set bands.{band}.surfaces.{name} = false."
            raise RisenvError(f"The scene has no paths for the surface {name!r} of band {band!r}. {advice}")
        return traced[name]

    def _leg(self, band: str, link: str) -> tuple[PathTable, FloatArray]:
        """The paths from the points on a link, and the position (3,) where they end."""
        if link not in self._bands[band].surfaces:
            return self._scenes[band].direct, self._scenes[band].base_station
        surface = self._surface(band, link)
        return surface.incoming, surface.position

    def _tables(self) -> list[PathTable]:
        return [self._leg(name, link)[0] for name, band in self._bands.items() for link in band.links]

    def centres(self, band: str) -> dict[str, FloatArray]:
        return {link: self._leg(band, link)[1] for link in ("direct", *self._bands[band].surfaces)}

    def power(self, band: str, link: str) -> float:
        """The sum of the paths' powers, averaged over the scene's points."""
        legs = [self._leg(band, link)[0]]
        if link in self._bands[band].surfaces:
            legs.append(self._surface(band, link).outgoing)
        power = float(np.prod([np.vdot(leg.gain, leg.gain).real / len(leg.gain) for leg in legs]))
        if power < 1e-60:
            raise RisenvError(f"No path of the scene reaches the stream {band}_{link}. Remove that stream.")
        return power

    def track(self, motion: MotionModel, site: Site, key: int) -> Track:
        if not self.ground.is_grid:
            point = self.ground.points[int(uniform(key, FREE) * len(self.ground.points))]
            return lambda times: np.tile(point, (len(times), 1))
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

    def reaches(self, positions: FloatArray) -> BoolArray:
        nearest = self.ground.nearest(positions)
        has_path = np.any([table.gain[nearest].any(axis=1) for table in self._tables()], axis=0)
        return has_path & self.ground.covers(positions)

    def arrivals(self, link: Link, steps: Steps) -> Arrivals:
        table, centre = self._leg(link.band_name, link.name)
        nearest = self.ground.nearest(steps.positions)
        rows = PathTable(*(column[nearest] for column in vars(table).values()))
        points = self.ground.points[nearest]
        excess = rows.delay * SPEED_OF_LIGHT - np.linalg.norm(points - centre, axis=1, keepdims=True)
        los = ((abs(excess) < _SIGHT_TOLERANCE) & (rows.gain != 0)).any(axis=1)
        offsets = (steps.positions - points)[:, None] + link.ue_offsets
        return Arrivals(plane_paths(rows, offsets, centre), np.zeros(len(los)), los)

    def return_paths(self, link: Link) -> FloatArray:
        surface = self._surface(link.band_name, link.name)
        out = surface.outgoing
        offsets = link.receiver.elements - self._scenes[link.band_name].base_station
        backward = PathTable(out.gain, out.delay, departure=out.arrival, arrival=out.departure)
        return plane_paths(backward, offsets[None], surface.position)[0]

    def digest(self) -> str:
        digest = hashlib.sha256(self.ground.points.astype(np.float32).tobytes())
        bands = sorted(self._bands.items())
        tables = [self._leg(name, link)[0] for name, band in bands for link in sorted(band.links)]
        tables += [
            self._surface(name, link).outgoing for name, band in bands for link in sorted(band.surfaces)
        ]
        for table in tables:  # rounded, so that another machine's sines and cosines give the same hash
            for values in abs(table.gain), table.delay:
                digest.update(values.astype(np.float32).tobytes())
            for values in np.cos(np.angle(table.gain) + 1), table.departure, table.arrival:
                digest.update(np.rint(values * 1e5).astype(np.int32).tobytes())
        return digest.hexdigest()


def plane_paths(rows: PathTable, offsets: FloatArray, centre: FloatArray) -> FloatArray:
    """The kernel's paths (rows, antennas, paths, 6) for senders that stand off the traced points.

    Args:
        offsets: From each row's point to its antennas, in metres, shape (rows, antennas, 3).
        centre: Where the traced paths end, shape (3,).
    """
    paths = np.empty((*offsets.shape[:2], rows.gain.shape[1], PATH_COLUMNS))
    paths[..., :3] = rows.arrival[:, None]
    from_origin = rows.delay * SPEED_OF_LIGHT + np.einsum("rpx,x->rp", rows.arrival, centre)
    paths[..., LENGTH] = from_origin[:, None] - np.einsum("rpx,rax->rap", rows.departure, offsets)
    paths[..., GAIN_RE], paths[..., GAIN_IM] = rows.gain.real[:, None], rows.gain.imag[:, None]
    return paths


def _load(config: Config, settings: Traced, carrier: float, cache: SceneCache) -> Scene:
    key = (settings.scene, settings.base_station, carrier, config.area)
    if key not in cache:
        folder = None if settings.scene is None else Path(settings.scene)
        crop = None if config.area is None else config.area.as_area()
        cache[key] = load_scene(folder, carrier=carrier, base_station=settings.base_station, area=crop)
    return cache[key]
