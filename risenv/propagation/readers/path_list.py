"""The text format of the WiSeCom lab's Wireless InSite scenes.

A line is one downlink path: phase (degrees, with the delay's turn at the carrier), delay (s), power (dBm
for 30 dBm sent), azimuth and elevation of arrival, then of departure (degrees). `<ue>` separates users,
and `<ap>` one user's base stations.
"""

from pathlib import Path

import numpy as np

from risenv.arrays import BoolArray, FloatArray
from risenv.errors import RisenvError
from risenv.propagation.readers import common, text
from risenv.propagation.scene import PathTable, Scene, SceneSurface
from risenv.site import Area

_RIS_FILES = ("RIS_pos.txt", "Info_RM.txt", "Info_BR.txt")
_NOT_DIRECT_PATHS = ("AP_pos.txt", "UE_pos.txt", "AP_selected.txt", *_RIS_FILES)
_PATH_COLUMNS = 7

Paths = list[list[float]]


def matches(folder: Path) -> bool:
    return any(_find(folder, name).exists() for name in ("UE_pos.txt", "AP_pos.txt", "Info_BM.txt"))


def read(folder: Path, carrier: float, base_station: int, area: Area | None) -> Scene:
    points = _positions(_find(folder, "UE_pos.txt"))
    stations = _positions(_find(folder, "AP_pos.txt"))
    common.check_base_station(_find(folder, "AP_pos.txt"), base_station, len(stations))

    file = _direct_file(folder)
    users = _users(file, len(points))
    if len(stations) > 1 and all(len(blocks) == 1 for blocks in users):
        # Each user has the paths of the one base station that serves it.
        served = _served_by(_find(folder, "AP_selected.txt"), base_station, len(points))
        direct = [blocks[0] for blocks in users]
    else:
        served = np.ones(len(points), bool)
        direct = _of_station(file, users, base_station, len(stations))
    rows = np.flatnonzero(served)[common.inside(folder, points[served], area)]

    surfaces = {}
    where, to_users, from_station = (_find(folder, name) for name in _RIS_FILES)
    if where.exists() or to_users.exists() or from_station.exists():
        incoming = _of_station(to_users, _users(to_users, len(points)), 0, 1)
        outgoing = _of_station(from_station, _users(from_station, 1), base_station, len(stations))
        surfaces["ris"] = SceneSurface(
            common.position(where, _positions(where)),
            _uplink(to_users, [incoming[row] for row in rows], carrier),
            _uplink(from_station, outgoing, carrier),
        )
    table = _uplink(file, [direct[row] for row in rows], carrier)
    return Scene(carrier, points[rows], stations[base_station], table, surfaces)


def _find(folder: Path, name: str) -> Path:
    """The file of that name in any letter case."""
    return next(
        (file for file in sorted(folder.iterdir()) if file.name.lower() == name.lower()), folder / name
    )


def _direct_file(folder: Path) -> Path:
    """Scenes with no RIS call their one path file Info.txt, Info_selected.txt or something else."""
    usual = _find(folder, "Info_BM.txt")
    if usual.exists() or _find(folder, "RIS_pos.txt").exists():
        return usual
    if (every_station := _find(folder, "Info.txt")).exists():
        return every_station
    known = {name.lower() for name in _NOT_DIRECT_PATHS}
    others = [file for file in sorted(folder.glob("[!.]*.[tT][xX][tT]")) if file.name.lower() not in known]
    likely = [file for file in others if file.name.lower().startswith("info")] or others
    if len(likely) > 1:
        names = ", ".join(file.name for file in likely)
        raise RisenvError(
            f"{folder} has several files that may hold the paths ({names}). Name one Info_BM.txt."
        )
    return likely[0] if likely else usual


def _positions(file: Path) -> FloatArray:
    return common.positions(file, np.array(text.positions(file)).reshape(-1, 3))


def _users(file: Path, count: int) -> list[list[Paths]]:
    """Each user's paths, by base station."""
    users: list[list[Paths]] = [[[]]]
    for row in text.rows(file, _PATH_COLUMNS, markers=("<ue>", "<ap>")):
        if row == "<ue>":
            users.append([[]])
        elif isinstance(row, str):
            users[-1].append([])
        else:
            users[-1][-1].append(row)
    # A <ue> may also open every user, or close every user. If both ends are empty, nothing tells which.
    if len(users) == count + 1 and (users[0] == [[]]) != (users[-1] == [[]]):
        users.pop(0 if users[0] == [[]] else -1)
    if len(users) != count:
        raise RisenvError(f"{file} has the paths of {len(users)} users, parted by <ue>; expected {count}.")
    if not any(any(blocks) for blocks in users):
        raise RisenvError(f"{file} holds no paths.")
    return users


def _of_station(file: Path, users: list[list[Paths]], index: int, count: int) -> list[Paths]:
    for number, blocks in enumerate(users, start=1):
        if len(blocks) != count:
            raise RisenvError(f"{file}: user {number} has {len(blocks)} parts, by <ap>; expected {count}.")
    return [blocks[index] for blocks in users]


def _served_by(file: Path, base_station: int, users: int) -> BoolArray:
    if not file.exists():
        raise RisenvError(f"The scene has several base stations, but no <ap> lines and no {file}.")
    selected = text.numbers(file)
    if len(selected) != users:
        raise RisenvError(f"{file} names a base station for {len(selected)} users; expected {users}.")
    if base_station not in selected:
        raise RisenvError(f"{file} gives no user to base station {base_station}.")
    return np.array([station == base_station for station in selected])


def _uplink(file: Path, users: list[Paths], carrier: float) -> PathTable:
    counts = np.array([len(paths) for paths in users])
    common.check_size(file, len(users), counts.max())
    values = np.array([path for paths in users for path in paths]).reshape(-1, _PATH_COLUMNS)
    phase, delay, power, user_azimuth, user_elevation, far_azimuth, far_elevation = values.T
    common.check_delays(file, delay)
    common.check_range(file, "power in dBm", power, -1000, 100)
    common.check_range(file, "phase or azimuth in degrees", values[:, [0, 3, 5]], -720, 720)
    common.check_range(file, "elevation in degrees from the horizon", values[:, [4, 6]], -90, 90)
    return common.padded(
        np.arange(max(counts.max(), 1)) < counts[:, None],
        common.gains(power - 30, phase, delay, carrier),
        delay,
        departure=common.unit_vectors(user_azimuth, 90 - user_elevation),
        arrival=common.unit_vectors(far_azimuth, 90 - far_elevation),
    )
