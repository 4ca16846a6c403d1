"""Telling a fault in the data from a room that hides the line of sight."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, ComplexArray, FloatArray
from risenv.episodes.recording.check.fits import CLOCKS, Clock, Delays, Fit, Match
from risenv.episodes.recording.check.readings import AS_GIVEN, Reading, readings
from risenv.episodes.recording.check.sample import Sample, sample
from risenv.site import Site

FEWEST_STEPS = 8

_FAR_BETTER = 5.0  # times the ratio of explained to unexplained power
_LEAST_GAIN = 0.12  # in the share that is explained
_WEAK_BUT_BETTER = 3.5  # times the share itself, for a room whose echoes have most of the power
_OVER_CHANCE = 2.5  # that ratio again, against the same steps with their truths exchanged
_MOSTLY, _NEARLY_ALL = 0.5, 0.78
_AS_GOOD = 0.9
_STEADY = 1.3  # times the power that is left unexplained when each step has a delay of its own
_TAPE = 0.3  # metres by which a path may be off unstated
_DEVIATIONS = 10  # of the stated delays
_WALLS = 30.0  # metres that an echo may add beyond twice the site's size
_LARGE_OFFSETS_DEG = 20


@dataclass(frozen=True)
class Finding:
    """What the check makes of one stream.

    Attributes:
        fit: The share of its power that the line of sight explains; NaN if it cannot be checked.
        better: That share once `cause` is allowed for; NaN if nothing fits far better.
        cause: What fits far better, or why the stream cannot be checked.
        is_fault: Whether the CSI contradicts its truth, so that a tracker which reads geometry is misled.
    """

    stream: str
    fit: float = math.nan
    better: float = math.nan
    cause: str = ""
    remedy: str = ""
    is_fault: bool = False

    def __str__(self) -> str:
        return (
            f"{self.stream}: {self.cause}. The line of sight explains {self.fit:.0%} of its power, and "
            f"{self.better:.0%} with that allowed for. To mend it, {self.remedy}."
        )


class _Guess(NamedTuple):
    reading: Reading
    clock: Clock
    free_phases: bool


def examine(site: Site, name: str, csi: ComplexArray, position: FloatArray) -> Finding:
    """Check the steps that `choose_steps` gave.

    Args:
        csi: Shape (steps, ue antennas, ports, elements, subcarriers).
        position: Their truth in metres, shape (steps, 3).
    """
    stream, heard = site.streams[name], csi.any(axis=(1, 2, 3, 4))
    if stream.amplitude_only:
        return Finding(name, cause="it has amplitudes alone")
    if heard.sum() < FEWEST_STEPS:
        return Finding(name, cause=f"it has under {FEWEST_STEPS} steps with a truth outside the test split")
    taken = sample(site, name, position[heard])
    if taken.places[0].size < 2 or not taken.model.any():
        return Finding(name, cause="it has no two samples whose phases can be compared")
    csi = csi if heard.all() else csi[heard]
    csi = csi - csi.mean(axis=3, keepdims=True) if taken.centred else csi
    return _Inquiry(site, name, csi, taken).finding()


def _far_better(share: float, other: float, times: float = _FAR_BETTER) -> bool:
    if share - other >= _LEAST_GAIN / 2 and share >= _WEAK_BUT_BETTER * other:
        return True
    return share - other >= _LEAST_GAIN and share * (1 - other) >= times * other * (1 - share)


class _Inquiry:
    def __init__(self, site: Site, name: str, csi: ComplexArray, taken: Sample) -> None:
        self._name, self._stream, self._csi, self._taken = name, site.streams[name], csi, taken
        limits = site.tolerances
        stated = math.hypot(limits.timing_jitter, limits.clock_bias, limits.cable_delay)
        self._allowed = _DEVIATIONS * stated + (_TAPE + 4 * limits.position_error) / SPEED_OF_LIGHT
        self._delays = Delays(taken.offsets, self._allowed)
        self._stated = _Guess(AS_GIVEN, "stated", False)
        self._offsets_stated = limits.antenna_phase_deg >= _LARGE_OFFSETS_DEG
        size = np.linalg.norm(site.area.size) + np.linalg.norm(self._stream.ports[0] - site.area.centre)
        self._longest_echo = float(2 * size + _WALLS) / SPEED_OF_LIGHT
        pilots = site.pilots.get(self._stream.band)
        self._patterns_unknown = pilots is not None and pilots.codebook is None
        self._matches: dict[tuple[Reading, bool], Match] = {}
        self._fits: dict[tuple[_Guess, bool], Fit] = {}

    def finding(self) -> Finding:
        fit = self._fit(self._stated).share
        if fit > 1 - _LEAST_GAIN:
            return Finding(self._name, fit)
        has_links, has_tones = self._taken.places.shape[1] > 1, len(self._taken.offsets) > 1
        guesses = [
            _Guess(reading, clock, free_phases)
            for free_phases in (False, True)[: 1 + has_links]
            for reading in (AS_GIVEN, *readings(self._stream))
            for clock in CLOCKS[: 3 if has_tones else 1]
            if reading is AS_GIVEN or clock == "stated" or not free_phases  # all three would fit too much
        ]
        guesses = [each for each in guesses if _far_better(self._fit(each).share, fit) and self._holds(each)]
        if not guesses:
            late = _Guess(AS_GIVEN, "constant", False)
            share = self._fit(late).share if has_tones else 0.0
            if share < _MOSTLY or not _far_better(share, fit):
                return Finding(self._name, fit)
            cause, remedy = self._of_clock("constant", self._fit(late).delays)
            return Finding(
                self._name, fit, share, f"{cause}, from a cable or an echo", f"for a cable, {remedy}"
            )
        best = max(self._fit(each).share for each in guesses)
        good = [each for each in guesses if self._fit(each).share >= _AS_GOOD * best]
        return self._explain(fit, min(good, key=self._freedom))

    def _freedom(self, guess: _Guess) -> int:
        return (
            2 * (guess.reading is not AS_GIVEN) + (0, 2, 3)[CLOCKS.index(guess.clock)] + 4 * guess.free_phases
        )

    def _fit(self, guess: _Guess, exchanged: bool = False) -> Fit:
        """With `exchanged`, each step is given the truth of another."""
        if (guess, exchanged) not in self._fits:
            if (key := (guess.reading, exchanged)) not in self._matches:
                model = self._taken.model
                model = model[np.random.default_rng(0).permutation(len(model))] if exchanged else model
                csi = self._taken.take(self._csi, guess.reading)
                self._matches[key] = Match(csi, model, self._delays)
            self._fits[guess, exchanged] = self._matches[key].fit(guess.clock, guess.free_phases)
        return self._fits[guess, exchanged]

    def _holds(self, guess: _Guess) -> bool:
        """Whether each part of a guess is needed, and no echo or chance would fit as well."""
        fit = self._fit(guess)
        simpler = [guess._replace(reading=AS_GIVEN), guess._replace(clock="stated")]
        if any(each != guess and not _far_better(fit.share, self._fit(each).share) for each in simpler):
            return False
        if guess.reading is not AS_GIVEN and guess.clock != "stated" and self._is_an_echo(fit.share):
            return False
        follows_truth = _far_better(fit.share, self._fit(guess, exchanged=True).share, _OVER_CHANCE)
        if guess.clock == "stated":
            return follows_truth
        # With no angle to go by, the strongest of a few echoes may pass for a late line of sight.
        clear = fit.share >= (_MOSTLY if self._taken.places.shape[1] > 1 else _NEARLY_ALL)
        no_echo = self._is_no_echo(fit.delays) or (clear and self._jumps(fit.delays))
        if guess.reading is AS_GIVEN and no_echo and fit.share >= _MOSTLY:
            return True
        # A cable's delay is the same everywhere, and a lone echo's is only nearly so.
        steady = 1 - fit.share <= _STEADY * (1.01 - self._fit(guess._replace(clock="free")).share)
        return follows_truth and (no_echo or (guess.clock == "constant" and clear and steady))

    def _is_an_echo(self, share: float) -> bool:
        """Whether one echo fits as well. From the far wall it shortens as the line of sight lengthens."""
        echo = self._fit(_Guess(AS_GIVEN, "free", True))
        return echo.share >= _AS_GOOD * share and not (
            self._is_no_echo(echo.delays) or self._jumps(echo.delays)
        )

    def _is_no_echo(self, delays: FloatArray) -> bool:
        """An echo comes after the line of sight, and not long after it. Delays repeat with their period."""
        slack, period = self._allowed + self._delays.resolution / 2, self._delays.period
        if math.isinf(period):
            return False
        latest = min(self._longest_echo + slack, 0.75 * period)
        return bool(np.mean((delays + slack) % period > latest + slack) > 0.2)

    def _jumps(self, delays: FloatArray) -> bool:
        """Whether the delay usually changes by more between neighbours than the UE's move can explain."""
        period = self._delays.period
        moved = np.linalg.norm(np.diff(self._taken.position, axis=0), axis=1)[::2] / SPEED_OF_LIGHT
        jumps = np.abs((np.diff(delays)[::2] + period / 2) % period - period / 2)
        return bool(np.mean(jumps > 2 * moved + 0.2 * self._delays.resolution) > 0.6)

    def _explain(self, fit: float, guess: _Guess) -> Finding:
        better = self._fit(guess)
        parts = [guess.reading[:2]] if guess.reading is not AS_GIVEN else []
        if guess.clock != "stated":
            parts.append(self._of_clock(guess.clock, better.delays))
        # Free phases can fit an echo too, and no tracker reads geometry through unknown patterns.
        is_fault = bool(parts) and not self._patterns_unknown
        if guess.free_phases:
            is_fault &= (
                guess.reading is not AS_GIVEN or self._offsets_stated or self._is_no_echo(better.delays)
            )
            if not self._offsets_stated:
                remedy = "state impairments.antenna_phase_deg = 104 in the site"  # of a uniform phase
                parts.append(("each antenna has a phase offset of its own", remedy))
        if not parts:
            return Finding(self._name, better.share)
        cause, remedy = (", and ".join(words) for words in zip(*parts, strict=True))
        return Finding(self._name, fit, better.share, cause, remedy, is_fault)

    def _of_clock(self, clock: Clock, delays: FloatArray) -> tuple[str, str]:
        period = self._delays.period
        mean = float(np.angle(np.exp(2j * np.pi * delays / period).mean()) * period / (2 * np.pi))
        if clock == "constant":
            return (
                f"it has a constant delay of {1e9 * mean:.3g} ns ({mean * SPEED_OF_LIGHT:.3g} m)",
                f"multiply it by np.exp(2j * np.pi * frequencies * {mean:.3g}), or state "
                f"impairments.cable_delay = {abs(mean):.2g} in the site",
            )
        spread = max(float(np.std((delays - mean + period / 2) % period)), self._delays.resolution / 8)
        return (
            f"its clock is not synchronised: the delay is off by {1e9 * mean:.3g} ± {1e9 * spread:.2g} ns",
            f"state impairments = {{ timing_jitter = {spread:.2g}, clock_bias = {abs(mean):.2g}, "
            "random_phase = true } in the site",
        )
