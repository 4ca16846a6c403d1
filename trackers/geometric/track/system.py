"""The normal equations of a Gauss–Newton step, which are built a row at a time."""

from typing import NamedTuple

import numpy as np

from risenv.arrays import FloatArray, IntArray
from trackers.geometric.cholesky import padded
from trackers.geometric.jit import compiled, internal
from trackers.geometric.track.geometry import ERRORS, Row
from trackers.geometric.track.vectors import mix


class System(NamedTuple):
    """The normal equations in the form that `cholesky.factor` takes, and room for one row."""

    matrix: FloatArray
    gradient: FloatArray
    columns: IntArray
    values: FloatArray
    errors: int  # the column of the first link's errors; −1 if they are not solved for
    clocked: bool


@compiled
def empty_system(steps: int, width: int, solved: int, landmarks: int) -> System:
    """For each step's state, then `solved` shared errors, then each landmark's position."""
    size = steps * width + solved + 3 * landmarks
    errors = steps * width + 1 if solved > 1 else -1
    room = np.zeros(8 + ERRORS, np.int64), np.zeros(8 + ERRORS)
    return System(np.zeros((size, padded(size))), np.zeros(size), room[0], room[1], errors, width > 3)


@internal
def errors_column(system: System, link: int) -> int:
    return system.errors + ERRORS * link if system.errors >= 0 else -1


@internal
def add_row(
    system: System, row: Row, weight: float, now: int, other: int, link: np.record, errors: int
) -> None:
    """Add a row. The integers are the columns of its two states and its link's errors; negative for none."""
    matrix, gradient, columns, values, _, clocked = system
    count = 0
    for start, position, by_clock in (
        (other, row.other_position, row.other_clock),
        (now, row.position, row.clock),
    ):
        if start >= 0:
            for k in range(3):
                columns[count + k], values[count + k] = start + k, position[k]
            columns[count + 3], values[count + 3] = start + 3 + link.band, by_clock
            count += 4 if clocked and by_clock else 3
    if errors >= 0:
        shift = mix(-1.0, row.position, -1.0, row.other_position)
        by_errors = shift + row.rotation + (row.clock + row.other_clock,) + row.cosines
        for k in range(ERRORS):
            if by_errors[k]:
                columns[count], values[count] = errors + k, by_errors[k]
                count += 1
    for i in range(count):
        pull = weight / row.variance * values[i]
        gradient[columns[i]] += pull * row.residual
        for j in range(i + 1):
            matrix[min(columns[i], columns[j]), max(columns[i], columns[j])] += pull * values[j]
