"""What `risenv trace` writes: one file, scene.npz, of plain arrays.

It holds `version`, `points` (points, 3) and `carriers` (bands,) in Hz. Band k has `k/base_station` (3,),
`k/<surface>/position` for each RIS, and the links `k/direct`, `k/<surface>/incoming` and
`k/<surface>/outgoing`. A link is the float32 tables of `_RANGES`, of shape (points, paths), in uplink form.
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
from risenv.files import Kind, atomic
from risenv.propagation.readers import common
from risenv.propagation.readers.tables import read_array, reading
from risenv.propagation.scene import PathTable, Scene, SceneSurface
from risenv.site import Area

FILE = "scene.npz"
VERSION = 1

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
    """Store a scene for each carrier. They have the same points."""
    arrays = {
        "version": np.array(VERSION),
        "points": scenes[0].points,
        "carriers": np.array([scene.carrier for scene in scenes]),
    }
    for band, scene in enumerate(scenes):
        arrays[f"{band}/base_station"] = scene.base_station
        arrays |= _tables(f"{band}/direct", scene.direct)
        for name, surface in scene.surfaces.items():
            arrays[f"{band}/{name}/position"] = surface.position
            arrays |= _tables(f"{band}/{name}/incoming", surface.incoming)
            arrays |= _tables(f"{band}/{name}/outgoing", surface.outgoing)
    with atomic(folder / FILE) as scratch:
        np.savez_compressed(scratch, **arrays)  # type: ignore[arg-type]


def read(folder: Path, carrier: float, base_station: int, area: Area | None) -> Scene:
    """The band whose carrier is nearest to `carrier`."""
    file = folder / FILE
    with reading(file), zipfile.ZipFile(file) as archive:
        if (version := read_array(file, "version").item()) != VERSION:
            raise RisenvError(f"{file} has format {version}; this release reads {VERSION}. Upgrade risenv.")
        carriers = read_array(file, "carriers").ravel()
        band = int(np.abs(carriers - carrier).argmin())
        found = (re.fullmatch(rf"{band}/(.+)/position\.npy", name) for name in archive.namelist())
    common.check_base_station(file, base_station, 1)
    points = common.positions(file, read_array(file, "points"))
    keep = common.inside(folder, points, area)
    surfaces = {
        name: SceneSurface(
            common.position(file, read_array(file, f"{band}/{name}/position")),
            _link(file, f"{band}/{name}/incoming", keep),
            _link(file, f"{band}/{name}/outgoing", np.ones(1, bool)),
        )
        for name in (match[1] for match in found if match)
    }
    station = common.position(file, read_array(file, f"{band}/base_station"))
    return Scene(float(carriers[band]), points[keep], station, _link(file, f"{band}/direct", keep), surfaces)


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
