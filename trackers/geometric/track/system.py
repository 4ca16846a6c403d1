"""The normal equations of a Gauss–Newton step, which are built a row at a time."""

from typing import NamedTuple

import numpy as np

from risenv.arrays import FloatArray, IntArray
from trackers.geometric.cholesky import padded
from trackers.geometric.jit import compiled, internal
from trackers.geometric.track.geometry import ERRORS, Row
from trackers.geometric.track.state import clock_count
from trackers.geometric.track.vectors import mix


class System(NamedTuple):
    """Jᵀ W J, in the form that `cholesky.factor` takes, and Jᵀ W r.

    The unknowns are each step's state, then the shared ones that are solved for, then the landmarks.
    """

    matrix: FloatArray
    gradient: FloatArray
    columns: IntArray  # room for one row
    values: FloatArray
    width: int  # of a step's unknowns
    clocks: int
    turning: bool  # whether they end with the attitude
    shared: int  # the first column of the shared unknowns
    landmarks: int  # and of the landmarks


@compiled
def empty_system(track: FloatArray, turning: bool, solved: int, landmarks: int) -> System:
    width = track.shape[1] if turning else track.shape[1] - 3
    shared = len(track) * width
    size = shared + solved + 3 * landmarks
    columns, values = np.zeros(14 + ERRORS, np.int64), np.zeros(14 + ERRORS)
    matrix, gradient = np.zeros((size, padded(size))), np.zeros(size)
    return System(
        matrix, gradient, columns, values, width, clock_count(track), turning, shared, shared + solved
    )


@internal
def add_row(system: System, row: Row, weight: float, now: int, other: int, link: np.record) -> None:
    """Add a row. The integers are the first columns of its two states; negative for none."""
    matrix, gradient, columns, values = system.matrix, system.gradient, system.columns, system.values
    count = 0
    for start, by in (other, row.other), (now, row.now):
        if start >= 0:
            for k in range(3):
                columns[count + k], values[count + k] = start + k, by.position[k]
            columns[count + 3], values[count + 3] = start + 3 + link.clock, by.clock
            count += 4 if system.clocks and by.clock else 3
            for k in range(3 if system.turning and start < system.shared else 0):
                columns[count], values[count] = start + 3 + system.clocks + k, by.attitude[k]
                count += 1
    errors = system.shared + link.errors
    if errors < system.landmarks:
        shift = mix(-1.0, row.now.position, -1.0, row.other.position)
        by_errors = shift + row.rotation + (row.now.clock + row.other.clock,) + row.cosines
        for k in range(ERRORS):
            if by_errors[k]:
                columns[count], values[count] = errors + k, by_errors[k]
                count += 1
    for i in range(count):
        pull = weight / row.variance * values[i]
        gradient[columns[i]] += pull * row.residual
        for j in range(i + 1):
            matrix[min(columns[i], columns[j]), max(columns[i], columns[j])] += pull * values[j]
