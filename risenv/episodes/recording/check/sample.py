"""A few steps of a stream, beside the CSI that a lone line of sight would give."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, BoolArray, ComplexArray, FloatArray, IntArray
from risenv.episodes.recording.check.readings import Reading
from risenv.site import Site, Stream

_FEWEST_PAIRS, _MOST_PAIRS = 12, 256
_SAMPLES = 2**17  # in all the steps together
_READ_BYTES = 2**27
_TONES, _STEP_SAMPLES = 64, 2048


def choose_steps(usable: BoolArray, stream: Stream) -> IntArray:
    """Rising steps from all over the `usable` ones (steps,), in pairs of neighbours, which show a clock."""
    steps, size = np.flatnonzero(usable), math.prod(stream.shape[:4])
    pairs = np.clip(_SAMPLES // (2 * min(size, _STEP_SAMPLES)), _FEWEST_PAIRS, _MOST_PAIRS)
    pairs = min(pairs, max(_READ_BYTES // (16 * size), 4))
    if len(steps) <= 2 * pairs:
        return steps
    first = 2 * np.linspace(0, len(steps) // 2 - 1, pairs).astype(int)
    return steps[np.add.outer(first, [0, 1]).ravel()]


@dataclass(frozen=True, eq=False)
class Sample:
    """Arrays of shape (steps, looks, links, tones). A step's looks share no phase, and its links do.

    Attributes:
        places: Of each sample in a step's flattened CSI, shape (looks, links, tones).
        model: The line of sight, complex.
        offsets: Of the tones from their mean, in Hz.
        position: The truth in metres, shape (steps, 3).
        centred: Whether the mean over the pilots must be removed from the CSI, and with it the direct path.
    """

    places: IntArray
    model: ComplexArray
    offsets: FloatArray
    position: FloatArray
    centred: bool

    def take(self, csi: ComplexArray, reading: Reading) -> ComplexArray:
        """From CSI (steps, ue antennas, ports, elements, subcarriers), read in another way."""
        places = reading.undo(np.arange(csi[0].size).reshape(1, *csi.shape[1:])).ravel()[self.places]
        found = csi.reshape(len(csi), -1).take(places, axis=1)
        return found.conj() if reading.conjugate else found


def sample(site: Site, name: str, position: FloatArray) -> Sample:
    """Some of a stream's tones and links, so that no size of array makes the check slow."""
    stream = site.streams[name]
    pilots = site.pilots[stream.band] if stream.kind == "pilots" else None
    unknown = pilots is not None and pilots.codebook is None
    tones = np.arange(stream.shape[3])[:: math.ceil(stream.shape[3] / _TONES)]
    places = np.arange(math.prod(stream.shape[:4])).reshape(stream.shape[:4])[..., tones]
    places = places[: None if site.orientation_known else 1]
    links = _STEP_SAMPLES // len(tones)
    if unknown:
        places = _some(np.moveaxis(places[:1], 2, 0).reshape(stream.shape[2], -1, len(tones)), 8, 0)
        places = _some(places, max(links // len(places), 1), 1)
    else:
        places = _some(places.reshape(1, -1, len(tones)), links, 1)

    antenna, port, element, _ = np.unravel_index(places[..., 0].ravel(), stream.shape[:4])
    senders = position[:, None] + stream.ue_offsets[antenna]
    wavenumbers = 2 * np.pi * stream.frequencies[tones] / SPEED_OF_LIGHT
    if pilots is not None and pilots.codebook is not None:
        model = _swept(site, stream, position, zip(antenna, port, element, strict=True), wavenumbers)
    else:
        ends = stream.ports[port]
        if pilots is not None:
            via = ends if pilots.waveguide else pilots.elements.mean(axis=0)
        elif stream.elements is None:
            via = ends
        else:
            via = stream.elements[port, element] if stream.kind == "dma" else stream.elements[element]
        onward = 0 if stream.kind == "dma" else np.linalg.norm(ends - via, axis=-1)
        model = _wave(np.linalg.norm(senders - via, axis=-1) + onward, wavenumbers)
    frequencies, centred = stream.frequencies[tones], pilots is not None and not unknown and pilots.direct
    return Sample(
        places, model.reshape(-1, *places.shape), frequencies - frequencies.mean(), position, centred
    )


def _swept(
    site: Site,
    stream: Stream,
    position: FloatArray,
    links: Iterable[tuple[int, int, int]],
    wavenumbers: FloatArray,
) -> ComplexArray:
    """The surfaces' part of each (antenna, port, pilot) under the codebook, shape (steps, links, tones)."""
    pilots = site.pilots[stream.band]
    assert pilots.codebook is not None
    weights, wanted = pilots.coefficients(pilots.codebook), np.array(list(links))
    weights = weights - weights.mean(axis=0) if pilots.direct else weights
    model = np.empty((len(position), len(wanted), len(wavenumbers)), np.complex64)
    for antenna, port in np.unique(wanted[:, :2], axis=0):
        own = (wanted[:, 0] == antenna) & (wanted[:, 1] == port)
        used, onward = slice(None), np.linalg.norm(pilots.elements - stream.ports[port], axis=1)
        if pilots.waveguide:
            used = slice(port * (size := pilots.surfaces[0].grid[1]), (port + 1) * size)
        for step, sender in enumerate(position + stream.ue_offsets[antenna]):
            lengths = np.linalg.norm(pilots.elements - sender, axis=1) + (0 if pilots.waveguide else onward)
            model[step, own] = weights[wanted[own, 2], used] @ _wave(lengths[used], wavenumbers)
    return model


def _wave(lengths: FloatArray, wavenumbers: FloatArray) -> ComplexArray:
    turns = np.multiply.outer(lengths, wavenumbers / (2 * np.pi))
    phase = (2 * np.pi * (np.rint(turns) - turns)).astype(np.float32)
    return np.cos(phase) + 1j * np.sin(phase)


def _some(values: IntArray, count: int, axis: int) -> IntArray:
    """At random, since a stride could miss a whole row or column of an array."""
    chosen = np.random.default_rng(0).permutation(values.shape[axis])[:count]
    return values.take(np.sort(chosen), axis)
