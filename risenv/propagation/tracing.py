"""Paths from Sionna RT, without the ones that it silently loses.

Sionna tells candidate paths apart by a hash table, and drops a path whose slot another has taken. So points
are traced a few at a time, each batch with two tables of different prime sizes, which lose different paths,
and the union is kept. A batch whose passes disagree by much has crowded its table, and is split.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from risenv.arrays import FloatArray
from risenv.config.schema import Config
from risenv.errors import RisenvError
from risenv.files import atomic
from risenv.propagation.readers import common
from risenv.propagation.readers.tables import reading
from risenv.propagation.scene import PathTable, Scene, SceneSurface
from risenv.site import Area

MAX_POINTS = 2_000_000
MAX_SEGMENTS = 400_000_000
"""Rays times bounces. The deterministic solver takes about 35 bytes for each, at each point of a batch."""

_BATCH = 64
_BATCH_SEGMENTS = 2**25
_TABLE_SIZES = (1_000_003, 1_100_009)
_MAX_DISAGREEMENT = 0.03  # the union then lacks about (0.03 / 2)², one path in 4,000
_SAME_PATH = np.array([2e-12, 1e-3, 1e-3, 1e-3, 1e-3, 1e-3, 1e-3])  # of the delay and both directions


@dataclass(frozen=True)
class Settings:
    """How to trace.

    Attributes:
        bounces: The most interactions on a path.
        paths: How many of each point's strongest paths are kept.
        rays: Shot from the base station and from each RIS to find candidate paths.
        refraction: Whether paths pass through walls.
    """

    bounces: int = 4
    paths: int = 10
    rays: int = 100_000
    refraction: bool = False

    def __post_init__(self) -> None:
        if self.rays * self.bounces > MAX_SEGMENTS:
            raise RisenvError(f"Rays times bounces is over the limit of {MAX_SEGMENTS:,}. Use fewer rays.")


@dataclass(frozen=True, eq=False)
class Hardware:
    """One band's carrier in Hz, and the positions (3,) of each receiver and each RIS, by name."""

    carrier: float
    receivers: dict[str, FloatArray]
    surfaces: dict[str, FloatArray]


def layout(config: Config) -> tuple[Area, list[Hardware]]:
    """What to trace: the area, and the hardware at each carrier."""
    missing = [key for key, position in config.positions().items() if position is None]
    if config.area is None or missing:
        keys = ["area"] * (config.area is None) + missing
        raise RisenvError(f"There is no scene yet to give {', '.join(keys)}. Set that in the site file.")
    for key, hardware in config.hardware().items():
        if getattr(hardware, "base_station", None) is not None:
            raise RisenvError(f"{key}.base_station chooses among an earlier scene's. Leave it out to trace.")
    by_carrier: dict[float, Hardware] = {}
    for name, band in config.bands.items():
        if band.carrier in by_carrier:
            raise RisenvError(f"The band {name!r} shares its carrier with another. Trace one at a time.")
        receivers = {own: np.array(each.position, float) for own, each in band.all_receivers.items()}
        surfaces = {link: np.array(surface.position, float) for link, surface in band.surfaces.items()}
        by_carrier[band.carrier] = Hardware(band.carrier, receivers, surfaces)
    return config.area.as_area(), list(by_carrier.values())


def station_title(receiver: str) -> str:
    """How a message calls the receiver of this name."""
    return f"the receiver {receiver!r}" if receiver else "the base station"


def grid(area: Area, spacing: float) -> FloatArray:
    """Points `spacing` metres apart from the area's low corner, x fastest, shape (points, 3)."""
    if not 0 < spacing < np.inf:
        raise RisenvError(f"The spacing must be a positive number of metres, not {spacing}.")
    counts = np.floor(area.size / spacing + 1e-6) + 1
    if counts.prod() > MAX_POINTS:
        raise RisenvError(
            f"A spacing of {spacing} m gives {' × '.join(f'{count:.0f}' for count in counts)} points, over "
            f"the limit of {MAX_POINTS:,}. Widen it, or give the area one height."
        )
    steps = np.indices([int(count) for count in counts[::-1]]).reshape(3, -1)[::-1].T
    return np.round(area.low + steps * spacing, 9)


class Tracer:
    """A Sionna RT scene at one carrier, with isotropic, vertically polarised antennas.

    Args:
        cache: A folder for finished batches, from which an interrupted run resumes.
    """

    def __init__(self, file: Path, carrier: float, settings: Settings, cache: Path) -> None:
        try:
            from sionna import rt
        except ImportError as error:
            raise RisenvError(f"Tracing needs Sionna RT: pip install sionna-rt ({error})") from None

        with reading(file):
            self._scene = rt.load_scene(str(file))
            self._scene.frequency = carrier  # a material may not be defined there
        antenna = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
        self._scene.tx_array = self._scene.rx_array = antenna
        self._rt, self._settings, self._cache = rt, settings, cache
        self._solver = rt.PathSolver(deterministic=True)

        self._identity = hashlib.sha256(file.read_bytes() + repr((carrier, settings)).encode())
        meshes = (
            shape.vertex_positions_buffer().numpy().tobytes() for shape in self._scene.mi_scene.shapes()
        )
        self._identity.update(b"".join(sorted(meshes)))

    def scenes(self, points: FloatArray, hardware: Hardware, advance: Callable[[int], None]) -> list[Scene]:
        """One band's scene for each receiver. `advance` is told the number of points just finished."""
        outgoing = {}
        for own, station in hardware.receivers.items():  # first, since they are quick and may be refused
            for name, position in hardware.surfaces.items():
                outgoing[own, name] = self.link(position[None], station, advance)
                if not outgoing[own, name].gain.any():
                    raise RisenvError(
                        f"No path joins the RIS {name!r} to {station_title(own)}. Is one in a wall?"
                    )
        incoming = {
            name: self.link(points, position, advance) for name, position in hardware.surfaces.items()
        }
        scenes = []
        for own, station in hardware.receivers.items():
            direct = self.link(points, station, advance)
            if not any(link.gain.any() for link in [direct, *incoming.values()]):
                raise RisenvError(
                    f"No path reaches the area. Is it, or {station_title(own)}, inside a building?"
                )
            surfaces = {
                name: SceneSurface(position, incoming[name], outgoing[own, name])
                for name, position in hardware.surfaces.items()
            }
            scenes.append(Scene(hardware.carrier, points, station, direct, surfaces, own))
        return scenes

    def link(self, points: FloatArray, receiver: FloatArray, advance: Callable[[int], None]) -> PathTable:
        """The strongest uplink paths from `points` (points, 3) to `receiver` (3,)."""
        segments = self._settings.rays * max(self._settings.bounces, 1)
        size, batches = min(_BATCH, max(_BATCH_SEGMENTS // segments, 1)), []
        for start in range(0, len(points), size):
            batches.append(self._cached(points[start : start + size], receiver))
            advance(len(batches[-1]))
        table = np.concatenate(batches)
        present = (table[..., 0] != 0) | (table[..., 1] != 0)
        paths = table[present]
        return common.padded(
            present, paths[:, 0] + 1j * paths[:, 1], paths[:, 2], paths[:, 3:6], paths[:, 6:]
        )

    def _cached(self, points: FloatArray, receiver: FloatArray) -> FloatArray:
        key = self._identity.copy()
        key.update(points.tobytes() + receiver.tobytes())
        file = self._cache / f"{key.hexdigest()[:32]}.npy"
        if not file.exists():
            table = np.zeros((len(points), self._settings.paths, 9))
            for row, paths in zip(table, self._complete(points, receiver), strict=True):
                # Rounded, so that the order of mirror-image paths does not hang on the last bit.
                strength = np.round(np.log(np.hypot(paths[:, 0], paths[:, 1])), 4)
                strongest = paths[np.lexsort((paths[:, 6], -strength))[: len(row)]]
                row[: len(strongest)] = strongest
            with atomic(file) as scratch:
                np.save(scratch, table)
        return np.load(file)

    def _complete(self, points: FloatArray, receiver: FloatArray) -> list[FloatArray]:
        """Every path of each point."""
        first, second = (self._solve(points, receiver, size) for size in _TABLE_SIZES)
        union = [_distinct(np.concatenate(pair)) for pair in zip(first, second, strict=True)]
        found = sum(map(len, union))
        missed = 2 * found - sum(map(len, first + second))
        if missed <= max(2, _MAX_DISAGREEMENT * found) or len(points) == 1:
            return union
        return [paths for half in np.array_split(points, 2) for paths in self._complete(half, receiver)]

    def _solve(self, points: FloatArray, receiver: FloatArray, table_size: int) -> list[FloatArray]:
        """Each point's paths, a row each: gain (re, im), delay, departure (3), arrival (3)."""
        scene, settings = self._scene, self._settings
        for name in [*scene.transmitters, *scene.receivers]:
            scene.remove(name)
        # Rays are shot from the one fixed end; by reciprocity the uplink has the same paths.
        scene.add(self._rt.Transmitter("risenv-source", position=receiver.tolist()))
        for index, point in enumerate(points):
            scene.add(self._rt.Receiver(f"risenv-point-{index}", position=point.tolist()))
        found = self._solver(
            scene,
            max_depth=settings.bounces,
            max_num_paths_per_src=table_size,
            samples_per_src=settings.rays,
            refraction=settings.refraction,
        )
        tensors = (*found.a, found.tau, found.phi_r, found.theta_r, found.phi_t, found.theta_t, found.valid)
        *values, valid = (tensor.numpy().reshape(len(points), -1) for tensor in tensors)
        angles = np.degrees(values[3:], dtype=np.float64)
        table = np.dstack([*values[:3], common.unit_vectors(*angles[:2]), common.unit_vectors(*angles[2:])])
        valid = valid & table[..., :2].any(axis=-1)
        # Even the deterministic solver lists a point's paths in the order in which its threads end.
        return [_distinct(np.unique(paths[mask], axis=0)) for paths, mask in zip(table, valid, strict=True)]


def _distinct(paths: FloatArray) -> FloatArray:
    """Drop the rows that repeat an earlier one's delay and directions."""
    same = (np.abs(paths[:, None, 2:] - paths[None, :, 2:]) < _SAME_PATH).all(axis=-1)
    return paths[~np.tril(same, -1).any(axis=1)]
