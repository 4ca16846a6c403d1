"""The grid of lengths and directions on which a new path starts."""

import math
from typing import NamedTuple

import numpy as np

from risenv.arrays import FloatArray
from risenv.errors import Unsupported
from trackers.geometric.paths.planar import to_planar

MAX_ENTRIES = 2**25


class Codebook(NamedTuple):
    """Each bank is planar, in single precision, and has a unit response in each column.

    Attributes:
        lengths: In metres, evenly spaced, shape (lengths,).
        spectra: A row for each subcarrier and a column for each length.
        arrivals: A row for each element and a column for each direction of arrival.
        departures: A row for each UE antenna and a column for each direction of departure.
        cosines: Shape (arrival directions, departure directions, cosines).
    """

    lengths: FloatArray
    spectra: FloatArray
    arrivals: FloatArray
    departures: FloatArray
    cosines: FloatArray


def make_codebook(
    name: str,
    wavenumbers: FloatArray,
    arrival: FloatArray,
    departure: FloatArray,
    periods: list[float],
    shortest: float,
    reach: float,
) -> Codebook:
    """A grid over one period of each quantity.

    Args:
        arrival, departure: Phase per unit of each cosine, shape (cosines, elements or antennas).
        periods: Of the length, then of those cosines.
        shortest, reach: Where the lengths start, and the most that they span, in metres.
    """
    lengths = _grid(wavenumbers, shortest, min(periods[0], reach))
    if len(lengths) * len(wavenumbers) > MAX_ENTRIES:
        raise Unsupported(
            f"{name} has {len(wavenumbers):,} subcarriers and {len(lengths):,} path lengths to try, "
            f"and their product is over {MAX_ENTRIES:,}"
        )
    arriving, arrivals = _directions(name, arrival, periods[1 : 1 + len(arrival)])
    departing, departures = _directions(name, departure, periods[1 + len(arrival) :])
    cosines = np.empty((len(arriving), len(departing), len(periods) - 1))
    cosines[..., : len(arrival)], cosines[..., len(arrival) :] = arriving[:, None], departing
    return Codebook(lengths, _bank(-np.outer(lengths, wavenumbers)), arrivals, departures, cosines)


def _grid(slopes: FloatArray, start: float, span: float) -> FloatArray:
    """Values half a main lobe apart."""
    count = max(int(np.ceil(span * slopes.std() * np.sqrt(12) / np.pi)), 4)
    return start + span * np.arange(count) / count


def _directions(name: str, slopes: FloatArray, periods: list[float]) -> tuple[FloatArray, FloatArray]:
    """A grid of cosines, shape (directions, axes), and its bank."""
    cosines = np.empty((1, 0))
    grids = [
        _grid(row, -min(period, 2) / 2, min(period, 2)) for row, period in zip(slopes, periods, strict=True)
    ]
    if math.prod(map(len, grids)) * slopes.shape[1] > MAX_ENTRIES:
        raise Unsupported(
            f"the antennas of {name} are so far apart that there are too many directions to try"
        )
    for values in grids:
        cosines = np.column_stack([np.repeat(cosines, len(values), axis=0), np.tile(values, len(cosines))])
    if len(grids) == 3 and min(periods) > 2:  # without aliases, only unit vectors are directions
        cell = np.array([values[1] - values[0] for values in grids]) / 2
        nearest, farthest = np.maximum(abs(cosines) - cell, 0), abs(cosines) + cell
        cosines = cosines[((nearest**2).sum(1) <= 1) & ((farthest**2).sum(1) >= 1)]
    return cosines, _bank(cosines @ slopes)


def _bank(phases: FloatArray) -> FloatArray:
    """From phases of shape (responses, samples)."""
    return to_planar(np.exp(1j * phases.T.astype(np.float32)) / phases.shape[1] ** 0.5)
