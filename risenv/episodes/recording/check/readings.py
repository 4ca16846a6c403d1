"""The ways in which a recorder's arrays may differ from the site's conventions, each with what undoes it."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from risenv.site import Stream


class Reading(NamedTuple):
    """`undo` reorders an array of shape (steps, ue antennas, ports, elements, subcarriers)."""

    cause: str
    remedy: str
    undo: Callable[[np.ndarray], np.ndarray] = np.asarray
    conjugate: bool = False


AS_GIVEN = Reading("", "")


def readings(stream: Stream) -> list[Reading]:
    """The likeliest first: some cannot be told apart, such as a conjugate and a reversed line of antennas."""
    names = ("UE antennas", "ports", "pilots" if stream.kind == "pilots" else "elements", "subcarriers")
    sizes = dict(enumerate(stream.shape[:4], 1))
    found = [
        Reading(
            "its phase rises with distance, where it should fall",
            "pass its conjugate, csi.conj()",
            conjugate=True,
        )
    ]
    if sizes[4] > 2:
        cause = "its subcarriers are shifted by half the band, as an FFT leaves them"
        for shift in {sizes[4] // 2, (sizes[4] + 1) // 2}:
            remedy = f"pass np.roll(csi, {shift}, axis=-1), or their frequencies= in that order"
            found.append(Reading(cause, remedy, partial(np.roll, shift=shift, axis=-1)))
    for axis, name in enumerate(names, 1):
        if sizes[axis] > 1:
            found.append(Reading(f"its {name} are in reverse order", "reverse that axis", _flip(axis)))
    for first, second in combinations(sizes, 2):
        if sizes[first] == sizes[second] > 1:
            cause = f"its axes of {names[first - 1]} and {names[second - 1]} are swapped"
            found.append(Reading(cause, "swap them back", _swap(first, second)))
    for axis, grid in (2, stream.port_grid), (3, stream.grid):
        if grid and min(grid) > 1 and grid[0] * grid[1] == sizes[axis]:
            found += _of_grid(axis, names[axis - 1], *grid)
    return found


def _of_grid(axis: int, name: str, rows: int, columns: int) -> list[Reading]:
    order = np.arange(rows * columns)
    grid = order.reshape(rows, columns)
    orders = {
        f"the rows of its {name} are in reverse order": grid[::-1],
        f"the columns of its {name} are in reverse order": grid[:, ::-1],
        f"the rows and columns of its {name} are swapped": order.reshape(columns, rows).T,
    }
    where = "ports" if axis == 2 else "elements"
    remedy = f"number them row by row, as site.streams[name].{where} does"
    return [Reading(cause, remedy, _reorder(each.ravel(), axis)) for cause, each in orders.items()]


def _flip(axis: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda csi: np.flip(csi, axis)


def _swap(first: int, second: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda csi: csi.swapaxes(first, second)


def _reorder(order: np.ndarray, axis: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda csi: csi.take(order, axis)
