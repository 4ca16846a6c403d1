"""What every reader needs: checks that name the file, cropping, and the conversion of paths."""

from pathlib import Path

import numpy as np

from risenv.arrays import BoolArray, ComplexArray, FloatArray
from risenv.errors import RisenvError
from risenv.numerics.elementary import phasor
from risenv.numerics.jit import compiled
from risenv.numerics.simd import LANES, load, store
from risenv.propagation.scene import PathTable
from risenv.site import Area

MAX_PATHS = 100_000_000
"""Of one link, padding included: about 7 GB. Half a million users with 25 paths are an eighth of that."""

_MAX_DELAY = 1e-2  # 3,000 km
_MAX_COORDINATE = 1e8
_SLACK = 1e-3  # metres; a float32 point on the area's edge may round to just outside it


def check_base_station(source: Path, index: int, count: int) -> None:
    if not 0 <= index < count:
        raise RisenvError(f"{source} has {count} base station(s), numbered from 0: there is no {index}.")


def check_size(source: Path, points: int, paths: int) -> None:
    if points * paths > MAX_PATHS:
        raise RisenvError(
            f"{source} has {points:,} points of {paths:,} paths, over the limit of {MAX_PATHS:,} paths. "
            "Set `area` to the part that you use."
        )


def positions(source: Path, values: FloatArray) -> FloatArray:
    """`values` as float64 metres of shape (rows, 3), checked."""
    rows = np.atleast_2d(values).astype(np.float64)
    if rows.ndim != 2 or rows.shape[1] != 3 or not len(rows):
        raise RisenvError(f"{source} should hold rows of x, y and z, but has the shape {values.shape}.")
    bad = ~(np.abs(rows) < _MAX_COORDINATE).all(axis=1)
    if bad.any():
        row = int(bad.argmax())
        raise RisenvError(f"{source}: position {row + 1} is {rows[row].tolist()}, which is no place.")
    return rows


def position(source: Path, values: FloatArray) -> FloatArray:
    """The one position in `values`, shape (3,)."""
    rows = positions(source, values)
    if len(rows) != 1:
        raise RisenvError(f"{source} should hold one position, but has {len(rows)}.")
    return rows[0]


def inside(source: Path, points: FloatArray, area: Area | None) -> BoolArray:
    """Which of `points` (points, 3) lie in `area`; at least one must."""
    if area is None:
        return np.ones(len(points), bool)
    keep = np.asarray(((points >= area.low - _SLACK) & (points <= area.high + _SLACK)).all(axis=1))
    if not keep.any():
        raise RisenvError(
            f"No point of {source} lies in the area {area.low.tolist()} to {area.high.tolist()}. Its points "
            f"span {points.min(axis=0).round(3).tolist()} to {points.max(axis=0).round(3).tolist()}."
        )
    return keep


def check_range(source: Path, what: str, values: FloatArray, low: float, high: float) -> None:
    bad = ~((values >= low) & (values <= high))
    if bad.any():
        raise RisenvError(f"{source}: a path's {what} is {values[bad][0]:g}, outside {low:g} to {high:g}.")


def check_delays(source: Path, delays: FloatArray) -> None:
    check_range(source, "delay in seconds", delays, 0, _MAX_DELAY)


@compiled
def _phasors(turns: FloatArray) -> ComplexArray:
    """exp(j2π·turns) of a flat float64 array, several times faster than libm."""
    result, lanes = np.empty(len(turns), np.complex128), np.zeros(2 * LANES)
    for start in range(0, len(turns), LANES):
        count = min(LANES, len(turns) - start)
        for lane in range(count):
            lanes[lane] = turns[start + lane]
        cosine, sine = phasor(load(lanes, 0), np.float64)
        store(lanes, 0, cosine)
        store(lanes, LANES, sine)
        for lane in range(count):
            result[start + lane] = complex(lanes[lane], lanes[LANES + lane])
    return result


def _turned(degrees: FloatArray) -> ComplexArray:
    return _phasors(np.multiply(degrees, 1 / 360, dtype=np.float64).ravel()).reshape(np.shape(degrees))


def gains(power_db: FloatArray, phase: FloatArray, delay: FloatArray, carrier: float) -> ComplexArray:
    """From a power and a phase in degrees that includes exp(−j2π · carrier · delay), without that turn."""
    amplitude = np.exp(np.multiply(power_db, np.log(10) / 20, dtype=np.float64))
    return amplitude * _turned(phase + np.multiply(delay, 360 * carrier, dtype=np.float64))


def unit_vectors(azimuth: FloatArray, zenith: FloatArray) -> FloatArray:
    """Directions of shape (..., 3) from angles in degrees; the azimuth runs from +x towards +y."""
    around, down = _turned(azimuth), _turned(zenith)
    return np.stack([down.imag * around.real, down.imag * around.imag, down.real], axis=-1)


def used_width(present: BoolArray) -> int:
    """How many columns of `present` (points, paths) it takes to hold every path; at least one."""
    return int(np.flatnonzero(present.any(axis=0)).max(initial=0)) + 1


def padded(
    present: BoolArray, gain: ComplexArray, delay: FloatArray, departure: FloatArray, arrival: FloatArray
) -> PathTable:
    """Lay a flat run of paths out in the true cells of `present` (points, paths), row by row."""
    used = present[:, : used_width(present)]

    def spread(values: np.ndarray, dtype: type) -> np.ndarray:
        table: np.ndarray = np.zeros(used.shape + values.shape[1:], dtype)
        table[used] = values
        return table

    return PathTable(
        spread(gain, np.complex128),
        spread(delay, np.float64),
        spread(departure, np.float64),
        spread(arrival, np.float64),
    )
