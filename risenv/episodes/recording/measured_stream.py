"""One stream of a user's CSI, which may be larger than memory."""

import math
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from risenv.arrays import BoolArray, FloatArray, IntArray
from risenv.episodes.recording.inputs import as_array
from risenv.episodes.recording.noise import estimate_noise
from risenv.errors import RisenvError
from risenv.site import Stream

_SAMPLE = 32
_NOISE_STRIDE = 4  # the noise is the dearer to estimate, and varies less
_ASSUMED_NOISE = 0.01  # of the power, where the subcarriers are too few to tell
_BLOCK_BYTES = 2**21


class MeasuredStream:
    """Checks the array against the site's `stream`, and hands it out with its subcarriers in order.

    Attributes:
        has_gaps: Whether `observed` has met NaN at a step that was sounded.
    """

    def __init__(self, name: str, csi: Any, stream: Stream, steps: int, frequencies: FloatArray) -> None:
        self._name = f"csi[{name!r}]"
        lazy = isinstance(getattr(csi, "dtype", None), np.dtype)
        self._csi: Any = csi if lazy else as_array(self._name, csi)
        self._shape = (*stream.shape[:3], len(frequencies))
        self._order = None if (np.diff(frequencies) > 0).all() else np.argsort(frequencies)
        self._stream = replace(stream, shape=(*self._shape, 2), frequencies=np.sort(frequencies))
        self._block_rows = max(1, _BLOCK_BYTES // (8 * math.prod(self._shape)))
        self._steps = steps
        self.has_gaps = False
        if self._csi.dtype.kind not in "cfiu":
            raise RisenvError(f"{self._name} must be complex, or real amplitudes, not {self._csi.dtype}.")
        self._check_shape(tuple(self._csi.shape), (steps, *self._shape))

    def _check_shape(self, found: tuple[int, ...], wanted: tuple[int, ...]) -> None:
        long_found, long_wanted = ([n for n in shape[1:] if n != 1] for shape in (found, wanted))
        if found[:1] == wanted[:1] and long_found == long_wanted:
            return
        hint = ""
        if sorted(n for n in found if n != 1) == sorted(n for n in wanted if n != 1):
            hint = " Its axes are swapped."
        elif self._csi.dtype.kind != "c" and long_found == [*long_wanted, 2]:
            hint = " Real and imaginary parts must be complex numbers; see risenv.as_complex."
        elif found[:1] == wanted[:1] and long_found[:-1] == long_wanted[:-1]:
            hint = " For other subcarriers than the site's, pass frequencies=."
        raise RisenvError(
            f"{self._name} has shape {found}, not (steps, ue antennas, ports, elements, subcarriers) = "
            f"{wanted}.{hint}"
        )

    @cached_property
    def present(self) -> BoolArray:
        """Whether each step has any CSI that is neither 0 nor NaN, shape (steps,)."""
        flags = np.empty(self._steps, bool)
        for first in range(0, self._steps, self._block_rows):
            block = self._raw(first, first + self._block_rows).reshape(-1, math.prod(self._shape))
            own = flags[first : first + len(block)]
            own[:] = np.abs(block[:, 0]) > 0
            own[~own] = (np.abs(block[~own]) > 0).any(axis=1)
        return flags

    def describe(self, sounded: BoolArray, noise_variance: float | None, calibrated: bool) -> Stream:
        """The site's stream with this CSI's subcarriers, scale and noise, from a sample of its steps."""
        steps = np.flatnonzero(sounded & self.present)
        if not len(steps):
            raise RisenvError(f"{self._name} is zero or NaN at every step. Remove it from the site.")
        steps = steps[np.unique(np.linspace(0, len(steps) - 1, _SAMPLE).astype(int))]
        powers, noises, used, has_phase = [], [], np.zeros(self._shape[-1], bool), False
        for taken, step in enumerate(steps):
            sounding = self._rows(step, step + 1).astype(np.complex128).reshape(-1, len(used))
            missing = np.isnan(sounding)
            sounding[missing] = 0
            self._check_finite(sounding, step)
            powers.append(np.sum(np.abs(sounding) ** 2) / np.count_nonzero(sounding))
            used |= sounding.any(axis=0)
            has_phase |= bool(sounding.imag.any() or (sounding.real < 0).any())
            whole = sounding[~missing.any(axis=1)]
            if noise_variance is None and taken % _NOISE_STRIDE == 0 and len(whole):
                noises.append(estimate_noise(whole, self._stream.frequencies))
        if not used.all():
            raise RisenvError(
                f"{self._name} is always zero at {self._stream.frequencies[used.argmin()]:.10g} Hz. "
                "Leave null subcarriers out, and list the others in frequencies=."
            )

        power, noises = float(np.median(powers)), [each for each in noises if not math.isnan(each)]
        variance = noise_variance
        if variance is None:
            variance = float(np.median(noises)) if noises else _ASSUMED_NOISE * power
        if not isinstance(variance, Real) or not 0 <= variance < np.inf:
            raise RisenvError(f"{self._name} has {variance=}. Give noise_variance= as a number from 0.")
        scale = self._stream.scale if calibrated else math.sqrt(power)
        return replace(
            self._stream,
            scale=scale,
            noise_variance=float(variance) / scale**2,
            measured=True,
            amplitude_only=not has_phase,
            incomplete=not self.present[sounded].all(),
        )

    def observed(self, steps: IntArray, sounded: BoolArray, scale: float) -> FloatArray:
        """The CSI of these rising steps over `scale`, and 0 for NaN; float32, shape (steps, *stream.shape).

        Rows that are not `sounded` may hold anything.
        """
        first, last = steps[0], steps[-1]
        if last - first == len(steps) - 1:
            csi = self._rows(first, last + 1)
        else:
            csi = np.concatenate([self._rows(step, step + 1) for step in steps])
        if csi.dtype.kind != "c":
            self._check_amplitudes(csi[sounded], steps[sounded])
            csi = csi.astype(np.complex128)
        observed = np.empty((*csi.shape, 2), np.float32)
        pairs = np.ascontiguousarray(csi).view(csi.real.dtype).reshape(observed.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            np.multiply(pairs, 1 / scale, out=observed, casting="same_kind")
        if not math.isfinite(np.vdot(observed, observed)):
            missing = np.isnan(csi)
            observed[missing] = 0
            self.has_gaps |= bool(missing[sounded].any())
            for row in np.flatnonzero(sounded):
                self._check_finite(observed[row], steps[row])
        return observed

    def _raw(self, start: int, stop: int) -> np.ndarray:
        rows = self._csi[start:stop]
        return np.asarray(np.ma.filled(rows if rows.dtype.kind in "cf" else rows.astype(float), np.nan))

    def _rows(self, start: int, stop: int) -> np.ndarray:
        rows = self._raw(start, stop).reshape(-1, *self._shape)
        return rows if self._order is None else rows[..., self._order]

    def _check_finite(self, sounding: np.ndarray, step: int) -> None:
        if not np.isfinite(np.vdot(sounding, sounding)):
            raise RisenvError(f"{self._name} is infinite at step {step}. Mark what is missing with NaN.")

    def _check_amplitudes(self, rows: FloatArray, steps: IntArray) -> None:
        if (negative := (rows < 0).any(axis=(1, 2, 3, 4))).any():
            raise RisenvError(
                f"{self._name} is real, so it holds amplitudes, and one is negative at step "
                f"{steps[negative.argmax()]}. From decibels, give 10 ** (values / 20)."
            )
