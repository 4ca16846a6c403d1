"""The share of CSI's power that its line of sight explains, with more or less left free."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from risenv.arrays import ComplexArray, FloatArray, IntArray

Clock = Literal["stated", "constant", "free"]
CLOCKS: tuple[Clock, ...] = ("stated", "constant", "free")

_OVERSAMPLING = 4
_MOST_DELAYS = 1024
_RUNS = 8
_ITERATIONS = 12


class Fit(NamedTuple):
    """The mean `share` over the steps, and the `delays` (steps,) in seconds that were added to the model."""

    share: float
    delays: FloatArray


class Delays:
    """Delays to try: a period of the tones' `offsets` in Hz. The site allows those within `allowed` s."""

    def __init__(self, offsets: FloatArray, allowed: float) -> None:
        self.resolution, self.period, self.seconds = np.inf, np.inf, np.zeros(1)
        if len(offsets) > 1:
            spacing = float(np.median(np.diff(offsets)))
            self.resolution, self.period = 1 / (float(np.ptp(offsets)) + spacing), 1 / spacing
            count = min(round(_OVERSAMPLING * self.period / self.resolution), _MOST_DELAYS)
            self.seconds = (np.arange(count) - count // 2) * self.resolution / _OVERSAMPLING
        self.allowed = np.abs(self.seconds) <= allowed + self.resolution / _OVERSAMPLING / 2
        self.undo = np.exp(2j * np.pi * np.outer(offsets, self.seconds)).astype(np.complex64)


class Match:
    """CSI against a model, both of shape (steps, looks, links, tones). A look's phase is always free."""

    def __init__(self, csi: ComplexArray, model: ComplexArray, delays: Delays) -> None:
        csi = csi / max(np.abs(csi.real).max(), 1e-30)  # so that no power overflows
        power = _power(csi).sum((1, 2, 3)) * (_power(model) * (csi != 0)).sum((2, 3)).max(1)
        scale = np.sqrt(np.where(power > 0, power, np.inf))[:, None, None, None]
        self._products, self._delays = (csi * model.conj() / scale).astype(np.complex64), delays

    def fit(self, clock: Clock, free_phases: bool) -> Fit:
        """With `free_phases`, each link also has a phase offset of its own, the same at every step."""
        profile = self._by_link if free_phases else self._together
        chosen = self._choose(profile, clock)
        if not free_phases:
            share = self._together[np.arange(len(chosen)), chosen].mean()
        else:
            sums = np.einsum("slkt,ts->slk", self._products, self._delays.undo[:, chosen])
            # Offsets from half of the steps are scored on the others, or noise alone would fit.
            even = np.arange(len(sums)) * _RUNS // len(sums) % 2 == 0
            halves = [sums[half].reshape(-1, sums.shape[-1]) for half in (even, ~even)]
            share = sum(_power(one @ _offsets(other)).sum() for one, other in (halves, halves[::-1])) / len(
                sums
            )
        delays = self._delays.seconds[chosen]
        if clock == "constant":  # between the delays that were tried: the top of a parabola
            before, peak, after = profile.mean(0).take(chosen[0] + np.arange(-1, 2), mode="wrap")
            between = (after - before) / max(2 * (2 * peak - before - after), 1e-30)
            delays = delays + between * self._delays.resolution / _OVERSAMPLING
        return Fit(float(share), delays)

    @cached_property
    def _together(self) -> FloatArray:
        """The share at each step and delay."""
        return self._profile(self._products.sum(2))

    @cached_property
    def _by_link(self) -> FloatArray:
        """The same if every link's phase were free at every step, up to a factor."""
        return self._profile(self._products.reshape(len(self._products), -1, self._products.shape[-1])[:, :8])

    def _profile(self, rows: ComplexArray) -> FloatArray:
        return (
            _power(rows.reshape(-1, rows.shape[-1]) @ self._delays.undo).reshape(*rows.shape[:2], -1).sum(1)
        )

    def _choose(self, profile: FloatArray, clock: Clock) -> IntArray:
        if clock == "constant":
            return np.full(len(profile), profile.mean(0).argmax())
        return np.where(self._delays.allowed | (clock == "free"), profile, -1).argmax(1)


def _power(values: ComplexArray) -> FloatArray:
    return np.square(values.real) + np.square(values.imag)


def _offsets(rows: ComplexArray) -> ComplexArray:
    """The unit factors (links,) that best align the links of `rows` (samples, links), by power iteration."""
    leading = rows[_power(rows).sum(1).argmax()].conj()
    for _ in range(_ITERATIONS):
        leading = (rows @ leading).conj() @ rows
        leading = leading.conj() / max(np.abs(leading).max(), 1e-30)
    return np.exp(1j * np.angle(leading))
