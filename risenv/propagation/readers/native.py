"""What `risenv trace` writes: one file, scene.npz, of plain arrays.

It holds `version`, `points` (points, 3) and `carriers` (stations,) in Hz, with an entry for each base station
of each band. Station k has `k/base_station` (3,), the links `k/direct` and `k/<surface>/outgoing` for each
RIS, and, if it has a name, `k/receiver` in ASCII codes. The first station of a carrier also has each RIS's
`k/<surface>/position` and `k/<surface>/incoming`. Version 1 is the same, with one station a carrier.

A link is the float32 tables of `_RANGES`, of shape (points, paths), in uplink form.
A gain of zero is padding.
"""

import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from risenv.arrays import BoolArray, FloatArray
from risenv.errors import RisenvError
from risenv.files import Kind, write_archive
from risenv.propagation.readers import common
from risenv.propagation.readers.tables import read_array, reading
from risenv.propagation.scene import PathTable, Scene, SceneSurface
from risenv.site import Area

FILE = "scene.npz"
VERSION = 2

_RANGES = {
    "gain_real": (-1e3, 1e3),
    "gain_imag": (-1e3, 1e3),
    "delay": (0, 1e-2),
    "departure_azimuth": (-180, 180),
    "departure_zenith": (0, 180),
    "arrival_azimuth": (-180, 180),
    "arrival_zenith": (0, 180),
}


def _is_scene(file: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        return {"version.npy", "points.npy", "carriers.npy"} <= set(archive.namelist())
    return False


KIND = Kind("a traced scene", _is_scene)


def write(scenes: Sequence[Scene], folder: Path) -> None:
    """Store a scene for each base station of each carrier. They have the same points."""
    arrays = {
        "version": np.array(VERSION),
        "points": scenes[0].points,
        "carriers": np.array([scene.carrier for scene in scenes]),
    }
    for entry, scene in enumerate(scenes):
        arrays[f"{entry}/base_station"] = scene.base_station
        arrays |= _tables(f"{entry}/direct", scene.direct)
        if scene.receiver:
            arrays[f"{entry}/receiver"] = np.frombuffer(scene.receiver.encode(), np.uint8)
        for name, surface in scene.surfaces.items():
            arrays |= _tables(f"{entry}/{name}/outgoing", surface.outgoing)
            if scene.carrier not in arrays["carriers"][:entry]:
                arrays[f"{entry}/{name}/position"] = surface.position
                arrays |= _tables(f"{entry}/{name}/incoming", surface.incoming)
    write_archive(folder / FILE, np.savez_compressed, arrays)


def _contents(file: Path, carrier: float) -> tuple[float, list[int], list[str]]:
    """The carrier nearest to `carrier`, its stations' entries, and the names of all arrays."""
    with reading(file), zipfile.ZipFile(file) as archive:
        if (version := read_array(file, "version").item()) not in range(1, VERSION + 1):
            raise RisenvError(
                f"{file} has format {version}; this release reads up to {VERSION}. Upgrade risenv."
            )
        carriers = read_array(file, "carriers").ravel()
        nearest = float(carriers[np.nanargmin(np.abs(carriers - carrier))])
        return nearest, np.flatnonzero(carriers == nearest).tolist(), archive.namelist()


def receivers(folder: Path, carrier: float) -> list[str]:
    """The name of each base station at the nearest carrier; empty where it has none."""
    file = folder / FILE
    _, entries, arrays = _contents(file, carrier)
    with reading(file):
        return [
            read_array(file, key).tobytes().decode() if f"{key}.npy" in arrays else ""
            for key in (f"{entry}/receiver" for entry in entries)
        ]


def read(folder: Path, carrier: float, base_station: int, area: Area | None) -> Scene:
    """One base station of the band whose carrier is nearest to `carrier`."""
    file = folder / FILE
    carrier, entries, arrays = _contents(file, carrier)
    common.check_base_station(file, base_station, len(entries))
    first, own = entries[0], entries[base_station]
    points = common.positions(file, read_array(file, "points"))
    keep = common.inside(folder, points, area)
    found = (re.fullmatch(rf"{first}/(.+)/position\.npy", name) for name in arrays)
    surfaces = {
        name: SceneSurface(
            common.position(file, read_array(file, f"{first}/{name}/position")),
            _link(file, f"{first}/{name}/incoming", keep),
            _link(file, f"{own}/{name}/outgoing", np.ones(1, bool)),
        )
        for name in (match[1] for match in found if match)
    }
    station = common.position(file, read_array(file, f"{own}/base_station"))
    direct = _link(file, f"{own}/direct", keep)
    return Scene(carrier, points[keep], station, direct, surfaces, receivers(folder, carrier)[base_station])


def _angles(direction: FloatArray) -> list[FloatArray]:
    x, y, z = np.moveaxis(direction, -1, 0)
    return [np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(np.hypot(x, y), z))]


def _tables(link: str, paths: PathTable) -> dict[str, FloatArray]:
    values = [
        paths.gain.real,
        paths.gain.imag,
        paths.delay,
        *_angles(paths.departure),
        *_angles(paths.arrival),
    ]
    return {f"{link}/{key}": table.astype(np.float32) for key, table in zip(_RANGES, values, strict=True)}


def _link(file: Path, link: str, keep: BoolArray) -> PathTable:
    tables = [read_array(file, f"{link}/{key}", keep) for key in _RANGES]
    for key, table in zip(_RANGES, tables, strict=True):
        if table.shape != tables[0].shape or not table.size:
            raise RisenvError(f"{file}: the tables of {link!r} are empty or differ in shape.")
        common.check_range(file, key, table, *_RANGES[key])
    present = (tables[0] != 0) | (tables[1] != 0)
    real, imaginary, delay, *angles = (table[present] for table in tables)
    departure, arrival = common.unit_vectors(*angles[:2]), common.unit_vectors(*angles[2:])
    return common.padded(present, real + 1j * imaginary, delay, departure, arrival)
