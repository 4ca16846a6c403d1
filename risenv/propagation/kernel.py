"""The kernel: from paths to the channel at every element and subcarrier.

Lengths and their reduction to a fraction of a turn are float64, since 100 m is 9,300 wavelengths. Each
vector lane then serves one element over a run of subcarriers. It steps outward from the run's middle by a
complex recurrence, and gets two subcarriers a step because the way down is the conjugate of the way up.
"""

import math
from typing import Any

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, ComplexArray, FloatArray, IntArray
from risenv.numerics.elementary import phasor, product
from risenv.numerics.jit import compiled, inlined
from risenv.numerics.random import complex_normals, derive, label
from risenv.numerics.simd import LANES, convert, load, store, store_complex
from risenv.propagation.paths import Paths, arrive_in_lanes

_DIFFUSE = label("diffuse")
_LONGEST_RUN = 69  # subcarriers: keeps the float32 recurrence within 3e-6
_SET_UP_COST = 30  # of a run, in subcarriers
_ELEMENT, _START, _COUNT = range(3)
_SLOTS = 6 * LANES  # a path's state: the parts of its value at the middle, its step, and the step's power

Layout = tuple[FloatArray, IntArray, float, int]
"""What each lane serves; made by `lay_out`. A plain tuple, because numba takes those fastest."""


def lay_out(elements: FloatArray, frequencies: FloatArray) -> Layout:
    """Deal runs of subcarriers to lanes, with shorter runs where few elements would leave lanes idle.

    Args:
        elements: Positions in metres, shape (elements, 3).
        frequencies: Evenly spaced, in Hz, shape (subcarriers,).
    """
    total = len(frequencies)

    def cost(run: int) -> int:
        return math.ceil(len(elements) * math.ceil(total / run) / LANES) * (run + _SET_UP_COST)

    run = min(range(1, _LONGEST_RUN + 1, 2), key=cost)
    spacing = float(frequencies[-1] - frequencies[0]) / max(total - 1, 1)
    used = len(elements) * math.ceil(total / run)
    lane = np.arange(math.ceil(used / LANES) * LANES).reshape(-1, LANES)
    element, nth = np.divmod(np.minimum(lane, used - 1), math.ceil(total / run))
    first = nth * run
    middle = (frequencies[0] + (first + run // 2) * spacing) / SPEED_OF_LIGHT
    count = np.where(lane < used, np.minimum(run, total - first), 0)
    geometry = np.stack([*np.moveaxis(elements[element], -1, 0), middle], axis=1)
    targets = np.stack([element, element * total + first, count], axis=1).astype(np.uint64)
    return np.ascontiguousarray(geometry), targets, spacing / SPEED_OF_LIGHT, run // 2


@inlined
def _start_paths(
    state: Any, paths: Paths, scale: complex, lag: float, lanes: Any, spacing: float
) -> tuple[int, float]:
    """Fill `state` for the paths that have any gain. Returns their number, and the power of 1/f in them."""
    x, y, z, middle = load(lanes, 0), load(lanes, LANES), load(lanes, 2 * LANES), load(lanes, 3 * LANES)
    live, order = 0, 0.0
    for path in range(len(paths)):
        gain = paths[path].gain * scale
        if gain == 0:
            continue
        length, amplitude, order = arrive_in_lanes(paths[path], x, y, z, middle, state.dtype)
        negated = -lag - length
        cosine, sine = phasor(negated * middle, state.dtype)
        re, im = product(amplitude * gain.real, amplitude * gain.imag, cosine, sine)
        step_re, step_im = phasor(negated * spacing, state.dtype)
        at = live * _SLOTS
        store(state, at, re)
        store(state, at + LANES, im)
        store(state, at + 2 * LANES, step_re)
        store(state, at + 3 * LANES, step_im)
        store(state, at + 4 * LANES, convert(1.0, state.dtype))
        store(state, at + 5 * LANES, convert(0.0, state.dtype))
        live += 1
    return live, order


@inlined
def _step_paths(state: Any, live: int) -> tuple[Any, Any, Any, Any]:
    """The sum over paths one step further above the middle, and one further below."""
    re_cos = im_sin = re_sin = im_cos = convert(0.0, state.dtype)
    for path in range(live):
        at = path * _SLOTS
        re, im = load(state, at), load(state, at + LANES)
        cosine, sine = load(state, at + 4 * LANES), load(state, at + 5 * LANES)
        re_cos, im_sin = re_cos + re * cosine, im_sin + im * sine
        re_sin, im_cos = re_sin + re * sine, im_cos + im * cosine
        cosine, sine = product(cosine, sine, load(state, at + 2 * LANES), load(state, at + 3 * LANES))
        store(state, at + 4 * LANES, cosine)
        store(state, at + 5 * LANES, sine)
    return re_cos - im_sin, im_cos + re_sin, re_cos + im_sin, im_cos - re_sin


@inlined
def _put(runs: ComplexArray, row: int, re: Any, im: Any) -> None:
    store_complex(runs, row * LANES, LANES, convert(re, np.float32), convert(im, np.float32))


@inlined
def aligned(count: int, dtype: Any) -> Any:
    """Scratch that starts on a cache line, since a vector that straddles two takes twice as long."""
    spare = np.empty(count + LANES, dtype)
    return spare[-np.int64(spare.ctypes.data) % 64 // spare.itemsize :]


@compiled
def diffuse_key(episode: int, link: int, draw: int, antenna: int) -> int:
    """The key of one draw of a link's diffuse term, from the episode's key and the link's label."""
    return derive(derive(derive(derive(episode, link), _DIFFUSE), draw), antenna)


@compiled
def radiate(
    field: ComplexArray,
    paths: Paths,
    scale: complex,
    lag: float,
    layout: Layout,
    precision: FloatArray,
    diffuse: float,
    key: int,
) -> None:
    """Sum one antenna's paths at every element and subcarrier.

    Args:
        field: The result times `scale`, complex64, shape (elements · subcarriers,).
        paths: Shape (paths,).
        lag: Metres added to every path's phase but not to its loss, as by a clock's offset.
        precision: Any array of the type to compute in, float32 or float64.
        diffuse: Standard deviation of a term that is drawn from `key` for each element, and is the same
            on all subcarriers.
    """
    geometry, targets, spacing, reach = layout
    state = aligned(len(paths) * _SLOTS, precision.dtype)
    runs = aligned((2 * reach + 1) * LANES, np.complex64)
    for tile in range(len(geometry)):
        live, order = _start_paths(state, paths, scale, lag, geometry[tile], spacing)
        flat_re = flat_im = convert(0.0, state.dtype)
        if diffuse:
            drawn_re, drawn_im = complex_normals(key, load(targets[tile], _ELEMENT), diffuse * abs(scale))
            flat_re, flat_im = convert(drawn_re, state.dtype), convert(drawn_im, state.dtype)
        slope = convert(order * spacing / load(geometry[tile], 3 * LANES), state.dtype)
        for step in range(reach + 1):
            up_re, up_im, down_re, down_im = _step_paths(state, live)
            up, down = 1.0 / (1.0 + slope * step), 1.0 / (1.0 - slope * step)
            _put(runs, reach + step, up_re * up + flat_re, up_im * up + flat_im)
            _put(runs, reach - step, down_re * down + flat_re, down_im * down + flat_im)
        # Unsigned indices spare the test for negative ones, and 8-byte words a split into parts.
        source, target = runs.view(np.uint64), field.view(np.uint64)
        for lane in range(LANES):
            start = targets[tile, _START, lane]
            for row in range(targets[tile, _COUNT, lane]):
                target[start + row] = source[row * np.uint64(LANES) + np.uint64(lane)]


def sum_paths(paths: Paths, elements: FloatArray, frequencies: FloatArray) -> ComplexArray:
    """The channel (antennas, elements, subcarriers) of paths (antennas, paths), summed in float64."""
    layout = lay_out(elements, frequencies)
    fields = np.empty((len(paths), len(elements) * len(frequencies)), np.complex64)
    for field, antenna in zip(fields, paths, strict=True):
        radiate(field, antenna, 1 + 0j, 0.0, layout, np.empty(0), 0.0, 0)
    return fields.reshape(len(paths), len(elements), len(frequencies))
