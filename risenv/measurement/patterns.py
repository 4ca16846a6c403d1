"""The kernel of the pilots: a surface's paths under its patterns, never at each element and subcarrier.

One path's length by way of element n is L + δₙ, and δ is small. So near a wavenumber κ₀, in turns a metre,

    Σₙ wₙ aₙ exp(−j2πκ(L + δₙ)) = exp(−j2π(κ − κ₀)L) · Σₘ (−j2π(κ − κ₀))ᵐ/m! · Σₙ wₙ bₙ δₙᵐ,

with bₙ = aₙ exp(−j2πκ₀(L + δₙ)). A few of these moments serve all subcarriers. Each path takes as many as
keep the series within `_TOLERANCE`, and a band that would need too many is cut into runs.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, ComplexArray, FloatArray
from risenv.numerics.elementary import phasor, product
from risenv.numerics.jit import inlined
from risenv.numerics.random import complex_normals
from risenv.numerics.simd import LANES, convert, fabs, load, load_complex, store, store_complex
from risenv.propagation.channel import Channel
from risenv.propagation.kernel import aligned
from risenv.propagation.paths import Paths, arrive, arrive_in_lanes

_TOLERANCE = 5e-6  # at the worst element and subcarrier; the sum over elements errs several times less
_WIDEST, _MOST_TERMS = 2.0, 14  # radians of squint in a run, and the terms that those need
_TILE = 128  # elements whose powers of δ stay in the first-level cache
_GROUP = LANES // 2  # pilots in a vector, as pairs of real and imaginary parts
_LANE_NUMBERS = np.arange(LANES, dtype=np.uint64)


class Ways(NamedTuple):
    """From a surface's elements to the ports. A RIS is one panel that all ports hear; each strip of a DMA is
    a panel with its own port. Elements and subcarriers are padded to whole vectors.

    Attributes:
        elements: Positions in metres, shape (panels, 3, elements).
        lengths: In metres, shape (ports, ways, elements).
        gains: Amplitudes at the carrier, complex64, shape (ports, ways, elements).
        wavenumbers: f/c in turns a metre, shape (subcarriers,).
        carrier: Its wavenumber.
        spherical: Whether the ways weaken as 1/f.
        size: The elements in a panel, without the padding.
    """

    elements: FloatArray
    lengths: FloatArray
    gains: ComplexArray
    wavenumbers: FloatArray
    carrier: float
    spherical: bool
    size: int


def _padded(values: Any, mode: Any) -> Any:
    widths = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % LANES)]
    return np.ascontiguousarray(np.pad(values, widths, mode))


def find_ways(channel: Channel) -> Ways:
    """Those of a RIS's link or a DMA's, whose waveguide is in its coefficients."""
    link, faults = channel.link, channel.faults()
    _, ports, size, _, _ = link.shape
    if link.kind == "ris":
        lengths, gains = arrive(channel.return_paths(), link.aperture.elements, link.band.wavelength)
    else:
        lengths, gains = np.zeros((ports, 1, size)), np.ones((ports, 1, size))
    return Ways(
        _padded(link.aperture.elements.reshape(-1, size, 3).mT, "edge"),
        _padded(lengths, "edge"),
        _padded((gains if faults is None else gains * faults[:, None]).astype(np.complex64), "constant"),
        np.pad(link.band.frequencies / SPEED_OF_LIGHT, (0, LANES), "edge"),
        1 / link.band.wavelength,
        link.kind == "ris" and channel.propagation.spherical,
        size,
    )


def faded(ways: Ways, fading: ComplexArray) -> Ways:
    """With `fading` (ports, elements) on each way."""
    gains = ways.gains.copy()
    gains[..., : ways.size] *= fading[:, None]
    return ways._replace(gains=gains)


@inlined
def _transpose(weights: ComplexArray, coefficients: ComplexArray, first: int, size: int, padded: int) -> None:
    """From columns `first` on of `coefficients` (pilots, elements) to flat (groups, elements, `_GROUP`)."""
    source, target = coefficients.view(np.uint64), weights.view(np.uint64)
    source, stride = source.reshape(-1), np.uint64(coefficients.shape[1])
    for pilot in range(0, len(coefficients), _GROUP):
        row, start = np.uint64(pilot) * stride + np.uint64(first), np.uint64(pilot * padded)
        whole = pilot + _GROUP <= len(coefficients)
        for element in range(np.uint64(size)):
            at = start + element * np.uint64(_GROUP)
            if whole:  # a loop of known length is unrolled
                for lane in range(_GROUP):
                    target[at + np.uint64(lane)] = source[row + np.uint64(lane) * stride + element]
            else:
                for lane in range(len(coefficients) - pilot):
                    target[at + np.uint64(lane)] = source[row + np.uint64(lane) * stride + element]


@inlined
def _land(lengths: FloatArray, field: FloatArray, path: Any, elements: FloatArray, carrier: float) -> float:
    """A path's `lengths` (elements,) and flat `field` (2, elements), and the power of 1/f in it."""
    padded, order = len(lengths), 0.0
    for at in range(0, padded, LANES):
        x, y, z = load(elements, at), load(elements, padded + at), load(elements, 2 * padded + at)
        length, amplitude, order = arrive_in_lanes(path, x, y, z, carrier, np.float32)
        store(lengths, at, length)
        store(field, at, amplitude * path.gain.real)
        store(field, padded + at, amplitude * path.gain.imag)
    return order


@inlined
def _scatter(lengths: FloatArray, field: FloatArray, deviation: float, key: int, first: int) -> None:
    """The same for the diffuse term, with the draws that per-element CSI has."""
    padded = len(lengths)
    for at in range(0, padded, LANES):
        re, im = complex_normals(key, load(_LANE_NUMBERS, 0) + np.uint64(first + at), deviation)
        store(lengths, at, convert(0.0, np.float64))
        store(field, at, re)
        store(field, padded + at, im)


@inlined
def _spread(lengths: FloatArray, onward: FloatArray, middle: float, scratch: FloatArray) -> float:
    """The largest |δ| in metres."""
    most = convert(1e-9, np.float32)
    for at in range(0, len(lengths), LANES):
        size = fabs(convert(load(lengths, at) + load(onward, at) - middle, np.float32))
        most = (most + size + fabs(most - size)) * 0.5
    store(scratch, 0, most)
    largest = 0.0
    for lane in range(LANES):
        largest = max(largest, scratch[lane])
    return largest


@inlined
def _terms(squint: float) -> int:
    """How many terms of exp(j·squint) are needed. They are summed in pairs."""
    terms, rest = 2, squint * squint / 2
    while rest > _TOLERANCE and terms < _MOST_TERMS:
        rest, terms = rest * squint * squint / ((terms + 1) * (terms + 2)), terms + 2
    return terms


@inlined
def _accumulate(
    moments: FloatArray, at: int, weights: FloatArray, start: int, powers: FloatArray, count: int
) -> None:
    """Add a tile's share of two moments of a group of pilots: its weights times each part of bδᵐ."""
    a, b, c, d = (
        load(moments, at),
        load(moments, at + LANES),
        load(moments, at + 2 * LANES),
        load(moments, at + 3 * LANES),
    )
    e = f = g = h = convert(0.0, np.float32)  # summing a tile by itself keeps the rounding small
    for element in range(np.uint64(count)):
        group = load(weights, start + np.int64(element) * LANES)
        e, f = e + group * powers[element], f + group * powers[element + np.uint64(_TILE)]
        g, h = (
            g + group * powers[element + np.uint64(2 * _TILE)],
            h + group * powers[element + np.uint64(3 * _TILE)],
        )
    store(moments, at, a + e)
    store(moments, at + LANES, b + f)
    store(moments, at + 2 * LANES, c + g)
    store(moments, at + 3 * LANES, d + h)


@inlined
def _sum_moments(
    moments: FloatArray,
    terms: int,
    weights: FloatArray,
    arrival: tuple[FloatArray, FloatArray],
    way: tuple[FloatArray, ComplexArray],
    about: tuple[float, float, float],
    powers: FloatArray,
) -> None:
    """Fill flat `moments` (groups, terms, 2, LANES) with Σₙ wₙ bₙ (δₙ/spread)ᵐ/m!.

    Args:
        about: L, the spread of δ, and κ₀.
    """
    (lengths, field), (onward, gains), (middle, spread, wavenumber) = arrival, way, about
    padded = len(lengths)
    groups = len(weights) // (padded * LANES)
    for at in range(0, groups * terms * 2 * LANES, LANES):
        store(moments, at, convert(0.0, np.float32))
    for tile in range(0, padded, _TILE):
        count = min(_TILE, padded - tile)
        for at in range(tile, tile + count, LANES):
            total = load(lengths, at) + load(onward, at)
            cosine, sine = phasor(total * -wavenumber, np.float32)
            gain_re, gain_im = load_complex(gains, at, LANES)
            re, im = product(load(field, at), load(field, padded + at), gain_re, gain_im)
            re, im = product(re, im, cosine, sine)
            excess = convert(total - middle, np.float32) * (1 / spread)
            for term in range(terms):
                store(powers, 2 * term * _TILE + at - tile, re)
                store(powers, (2 * term + 1) * _TILE + at - tile, im)
                factor = excess * (1 / (term + 1))
                re, im = re * factor, im * factor
        for group in range(groups):
            for term in range(0, terms, 2):
                at, start = (group * terms + term) * 2 * LANES, (group * padded + tile) * LANES
                _accumulate(moments, at, weights, start, powers[2 * term * _TILE :], count)


@inlined
def _add_series(
    pilots: ComplexArray, at: int, count: int, moments: FloatArray, terms: int, squint: Any, ramp: Any
) -> None:
    """Add ramp · Σₘ (−j·squint)ᵐ · moment to `count` columns from `at` of `pilots` (pilots, subcarriers)."""
    for pilot in range(len(pilots)):
        re = im = convert(0.0, np.float32)
        first = pilot // _GROUP * terms * 2 * LANES + pilot % _GROUP * 2
        for term in range(terms - 1, -1, -1):
            own = np.uint64(first + term * 2 * LANES)
            moment_re = moments[own] - moments[own + np.uint64(LANES + 1)]
            moment_im = moments[own + np.uint64(1)] + moments[own + np.uint64(LANES)]
            re, im = im * squint + moment_re, moment_im - re * squint
        re, im = product(re, im, ramp[0], ramp[1])
        start = pilot * pilots.shape[1] + at
        old_re, old_im = load_complex(pilots, start, count)
        store_complex(pilots, start, count, old_re + re, old_im + im)


@inlined
def add_patterns(
    pilots: ComplexArray,
    coefficients: ComplexArray,
    first: int,
    paths: Paths,
    gain: complex,
    lag: float,
    ways: Ways,
    diffuse: float,
    key: int,
) -> None:
    """Add what one surface passes on from one antenna. The rest is as in `radiate`.

    Args:
        pilots: Complex64, shape (ports, pilots, subcarriers).
        coefficients: Complex64, shape (pilots, elements of all surfaces); this one's start at `first`.
        paths: Shape (paths,).
    """
    ports, count, subcarriers = pilots.shape
    panels, _, padded = ways.elements.shape
    groups, wavenumbers = -(-count // _GROUP), ways.wavenumbers
    step = (wavenumbers[subcarriers - 1] - wavenumbers[0]) / max(subcarriers - 1, 1)
    weights = aligned(groups * padded * _GROUP, np.complex64)[: groups * padded * _GROUP]
    if count % _GROUP or ways.size < padded:
        weights[:] = 0
    lengths, field = aligned(padded, np.float64)[:padded], aligned(2 * padded, np.float32)
    powers, moments = (
        aligned(2 * _MOST_TERMS * _TILE, np.float32),
        aligned(groups * _MOST_TERMS * 2 * LANES, np.float32),
    )
    for panel in range(panels):
        _transpose(weights, coefficients, first + panel * ways.size, ways.size, padded)
        for path in range(len(paths) + (diffuse > 0)):
            if path == len(paths):
                _scatter(lengths, field, diffuse, key, panel * ways.size)
                order, scale, delay = 0.0, complex(abs(gain)), 0.0
            elif paths[path].gain == 0:
                continue
            else:
                order, scale, delay = (
                    _land(lengths, field, paths[path], ways.elements[panel], ways.carrier),
                    gain,
                    lag,
                )
            for port in range(panel * ports // panels, (panel + 1) * ports // panels):
                for way in range(ways.lengths.shape[1]):
                    onward = ways.lengths[port, way]
                    middle = (lengths[0] + onward[0] + lengths[-1] + onward[-1]) / 2
                    spread = _spread(lengths, onward, middle, powers)
                    run = int(min(_WIDEST / (math.pi * spread * step + 1e-30) + 1, subcarriers))
                    for start in range(0, subcarriers, run):
                        stop = min(start + run, subcarriers)
                        centre = (wavenumbers[start] + wavenumbers[stop - 1]) / 2
                        terms = _terms(2 * math.pi * spread * (centre - wavenumbers[start]))
                        _sum_moments(
                            moments, terms, weights.view(np.float32), (lengths, field),
                            (onward, ways.gains[port, way]), (middle, spread, centre), powers,
                        )  # fmt: skip
                        for at in range(start, stop, LANES):
                            here = load(wavenumbers, at)
                            re, im = phasor((centre - here) * middle - here * delay, np.float32)
                            for _ in range(int(order) + ways.spherical):
                                weaker = ways.carrier / convert(here, np.float32)
                                re, im = re * weaker, im * weaker
                            ramp = product(re, im, scale.real, scale.imag)
                            squint = convert((here - centre) * (2 * math.pi * spread), np.float32)
                            _add_series(pilots[port], at, stop - at, moments, terms, squint, ramp)
