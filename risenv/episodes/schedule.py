"""In which frames the UE transmits: independently per frame and band, given at least one transmission."""

import math

import numpy as np

from risenv.arrays import FloatArray, IntArray
from risenv.numerics.jit import compiled
from risenv.numerics.random import derive, label, uniform

_RETRY, _FIRST = label("retry"), label("first")


@compiled
def first_transmission(key: int, bands: IntArray, p_uplink: FloatArray, frames: int) -> tuple[int, int, int]:
    """The key for the period's schedule, and the frame and band of its first transmission.

    A silent period is drawn again from the conditional distribution, in closed form, so that a tiny
    probability takes no longer. Other periods keep their draws, which no other band affects.

    Args:
        bands: Each band's label, shape (bands,).
    """
    for frame in range(frames):
        for band in range(len(bands)):
            if uniform(derive(key, bands[band]), frame) < p_uplink[band]:
                return key, frame, band
    log_silence = 0.0
    for p in p_uplink:
        log_silence += math.log1p(-p)
    draws = derive(key, _FIRST)
    frame = int(math.log1p(uniform(draws, 0) * math.expm1(frames * log_silence)) / log_silence)
    chosen, total, silent = 0, 0.0, 1.0
    for band in range(len(bands)):  # a running choice, by each band's chance to be the frame's first
        total += silent * p_uplink[band]
        if total and uniform(draws, 1 + band) < silent * p_uplink[band] / total:
            chosen = band
        silent *= 1 - p_uplink[band]
    return derive(key, _RETRY), min(frame, frames - 1), chosen


@compiled
def transmissions(
    first: tuple[int, int, int], bands: IntArray, p_uplink: FloatArray, start: int, stop: int, most: int
) -> tuple[IntArray, FloatArray, int]:
    """Up to `most` steps from frame `start` on: their frames, who is scheduled, and the next step's frame.

    Args:
        first: What `first_transmission` returned.
        stop: The number of frames, which is also returned if there is no next step.
    """
    key, first_frame, first_band = first
    room = min(most, stop - start) + 1
    frames, scheduled = np.empty(room, np.int64), np.empty((room, len(bands)), np.float32)
    count = 0
    for frame in range(start, stop):
        any_band = False
        for band in range(len(bands)):
            sends = uniform(derive(key, bands[band]), frame) < p_uplink[band]
            if frame == first_frame and band <= first_band:
                sends = band == first_band
            scheduled[count, band] = sends
            any_band |= sends
        if any_band and count == most:
            return frames[:count], scheduled[:count], frame
        frames[count] = frame
        count += any_band
    return frames[:count], scheduled[:count], stop
