"""DeepMIMO v4 scenarios: params.json, and a file per table, base station and set of users.

The tables describe a downlink: `aod` is the base station's end and `aoa` the user's.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from risenv.arrays import BoolArray, FloatArray
from risenv.errors import RisenvError, suggest
from risenv.propagation.readers import common
from risenv.propagation.readers.tables import read_array, reading
from risenv.propagation.scene import PathTable, Scene
from risenv.site import Area


@dataclass(frozen=True)
class _Convention:
    """How a tracer's converter in deepmimo 4.0 fills the tables."""

    phase_has_carrier_turn: bool = True
    phase_sign: int = 1
    elevation_from_horizon: bool = False
    aoa_points_at_user: bool = False


_CONVENTIONS = {
    "Remcom Wireless Insite": _Convention(),
    "Sionna Ray Tracing": _Convention(phase_has_carrier_turn=False),
    "MATLAB Ray Tracing": _Convention(phase_sign=-1),
    "Aerial Omniverse Digital Twin": _Convention(elevation_from_horizon=True, aoa_points_at_user=True),
}
_RANGES = {
    "power": (-1000, 100),
    "phase": (-720, 720),
    "aoa_az": (-720, 720),
    "aod_az": (-720, 720),
    "aoa_el": (-180, 180),
    "aod_el": (-180, 180),
}
_BLOCK_USERS = 512
_OLDER_VERSIONS = ("*params.mat", "*.CIR.mat", "*.DoD.mat", "BS*_UE*.mat")


class _Tracing(BaseModel):
    raytracer_name: str
    frequency: float = Field(gt=0, lt=1e15)


class _Set(BaseModel):
    id: int
    is_tx: bool
    is_rx: bool
    num_points: int = Field(ge=0)


class _Params(BaseModel):
    rt_params: _Tracing
    txrx_sets: dict[str, _Set]


def matches(folder: Path) -> bool:
    patterns = ("params.json", "*/params.json", "*_t*_tx*_r*.*", *_OLDER_VERSIONS)
    return any(any(folder.glob(pattern)) for pattern in patterns)


def read(folder: Path, base_station: int, area: Area | None) -> Scene:
    file = _params_file(folder)
    params = _read_params(file)
    sets = sorted(params.txrx_sets.values(), key=lambda group: group.id)
    senders = [group for group in sets if group.is_tx]
    common.check_base_station(file, base_station, sum(group.num_points for group in senders))
    for sender in senders:
        if base_station < sender.num_points:
            break
        base_station -= sender.num_points
    pairs = [
        f"t{sender.id:03}_tx{base_station:03}_r{group.id:03}"
        for group in sets
        if group.is_rx and not group.is_tx
    ]
    if not pairs:
        raise RisenvError(f"{file} lists no set of users.")

    files = [_table_file(folder, "rx_pos", pair) for pair in pairs]
    by_set = [common.positions(file, read_array(file, "rx_pos")) for file in files]
    points = np.concatenate(by_set)
    keep = common.inside(folder, points, area)
    kept = np.split(keep, np.cumsum([len(users) for users in by_set])[:-1])
    file = _table_file(folder, "tx_pos", pairs[0])
    station = common.position(file, read_array(file, "tx_pos"))
    direct = _uplink(
        folder, {pair: rows for pair, rows in zip(pairs, kept, strict=True) if rows.any()}, params
    )
    return Scene(params.rt_params.frequency, points[keep], station, direct, {})


def _params_file(folder: Path) -> Path:
    """Snapshots of a moving scenario are folders, which may share their parent's params.json."""
    if not any(folder.glob("*_t*_tx*_r*.*")):
        if any(any(folder.glob(pattern)) for pattern in _OLDER_VERSIONS):
            raise RisenvError(
                f"{folder} is a scenario of DeepMIMO v3 or older, which deepmimo 4 cannot convert. Get its "
                "v4 edition with deepmimo.download(NAME), or write it as path lists with risenv's "
                "examples/deepmimo_v3.py."
            )
        if inner := min(folder.glob("*/rx_pos_t*"), default=None):
            raise RisenvError(f"{folder} holds scenarios or snapshots. Name one, such as {inner.parent}.")
    shared = folder.resolve().parent / "params.json"
    return shared if shared.exists() and not (folder / "params.json").exists() else folder / "params.json"


def _read_params(file: Path) -> _Params:
    with reading(file):
        content = json.loads(file.read_bytes())
    try:
        params = _Params.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise RisenvError(
            f"{file}: {'.'.join(map(str, first['loc'])) or 'content'}: {first['msg']}."
        ) from None
    if (tracer := params.rt_params.raytracer_name) not in _CONVENTIONS:
        raise RisenvError(
            f"{file}: the tracer {tracer!r} has unknown conventions. {suggest(tracer, _CONVENTIONS)}"
        )
    return params


def _table_file(folder: Path, key: str, pair: str) -> Path:
    for suffix in (".mat", ".npz", ".npy"):  # deepmimo's own order
        if (file := folder / f"{key}_{pair}{suffix}").exists():
            return file
    raise RisenvError(f"{folder / f'{key}_{pair}'}.npz (or .npy, or .mat) is missing.")


def _read_set(folder: Path, pair: str, keep: BoolArray) -> tuple[BoolArray, dict[str, FloatArray]]:
    """Where the kept users of one set have paths, and each table there, with zeros elsewhere."""
    power_file = _table_file(folder, "power", pair)
    power = read_array(power_file, "power", keep)
    present = power > -np.inf  # padding is NaN
    width, tables = common.used_width(present), {}
    for key in ("delay", *_RANGES):
        file = _table_file(folder, key, pair)
        table = power if key == "power" else read_array(file, key, keep)
        if table.shape != power.shape:
            raise RisenvError(
                f"{file} has {table.shape[1]} paths a user, but {power_file} has {power.shape[1]}."
            )
        tables[key] = np.where(present[:, :width], table[:, :width], 0)
        if key == "delay":
            common.check_delays(file, tables[key])
        else:
            common.check_range(file, key, tables[key], *_RANGES[key])
    return present[:, :width], tables


def _uplink(folder: Path, kept: dict[str, BoolArray], params: _Params) -> PathTable:
    """Converted a block of users at a time, which stays in the processor's cache."""
    sets = [_read_set(folder, pair, keep) for pair, keep in kept.items()]
    shape = sum(len(present) for present, _ in sets), max(1, *(present.shape[1] for present, _ in sets))
    common.check_size(folder, *shape)
    whole = PathTable(np.zeros(shape, complex), np.zeros(shape), np.zeros((*shape, 3)), np.zeros((*shape, 3)))
    done = 0
    for present, tables in sets:
        for start in range(0, len(present), _BLOCK_USERS):
            rows = slice(start, start + _BLOCK_USERS)
            block = _converted({key: table[rows] for key, table in tables.items()}, params.rt_params)
            users, paths = block.gain.shape
            for target, values in zip(vars(whole).values(), vars(block).values(), strict=True):
                values[~present[rows]] = 0
                target[done : done + users, :paths] = values
            done += users
    return whole


def _converted(tables: dict[str, FloatArray], tracing: _Tracing) -> PathTable:
    convention = _CONVENTIONS[tracing.raytracer_name]

    def direction(end: str) -> FloatArray:
        angle = tables[f"{end}_el"].astype(np.float64)
        return common.unit_vectors(
            tables[f"{end}_az"], 90 - angle if convention.elevation_from_horizon else angle
        )

    phase = convention.phase_sign * tables["phase"].astype(np.float64)
    carrier = tracing.frequency if convention.phase_has_carrier_turn else 0.0
    return PathTable(
        common.gains(tables["power"], phase, tables["delay"], carrier),
        tables["delay"],
        departure=-direction("aoa") if convention.aoa_points_at_user else direction("aoa"),
        arrival=direction("aod"),
    )
