"""The classical answer: amplitude-comparison monopulse, a Kalman filter, and a gate against blockage."""

import math
from dataclasses import dataclass, replace

import numpy as np

from risenv.arrays import FloatArray
from risenv.errors import RisenvError, suggest
from risenv.measurement.beams.controls import controls_of
from risenv.site import Site

_SLOPE = 6.0
"""Of ln(P+/P−) against the miss in beam widths, for a uniform aperture and probes half a beam away."""


@dataclass(frozen=True)
class Tuning:
    """Angles are in beam widths, times in steps, and powers over the noise floor.

    Attributes:
        agility: The deviation of the user's acceleration.
        error: The deviation of a strong measurement of the miss.
        weak: The power at which noise has doubled that variance.
        gate: The share of the recent power under which the path counts as blocked.
        distrust: What the deviation of a blocked measurement is multiplied by.
        forgetting: The share by which the recent power moves to each new one.
        braking: The share of the speed that is dropped at each blocked step.
        boost: The measured miss is multiplied by this.
    """

    agility: float
    error: float
    weak: float
    gate: float
    distrust: float
    forgetting: float
    braking: float
    boost: float


TUNED = {
    "ris": Tuning(0.054, 0.031, 3.2, 0.26, 7.6, 0.049, 0.036, 0.93),
    "dma": Tuning(0.057, 0.17, 0.19, 0.4, 2.6, 0.054, 0.046, 1.1),
}


class Monopulse:
    """Measures the miss from each pair of probes, and aims at the filter's prediction for the next step.

    Args:
        tuning: Any of the fields of `Tuning`, in place of those found for RISBeam or DMABeam.
    """

    reads_geometry = False

    def __init__(self, **tuning: float) -> None:
        known = vars(TUNED["ris"])
        for name, value in tuning.items():
            if name not in known:
                raise RisenvError(f"Monopulse has no option {name!r}. {suggest(name, known)}")
            if not (isinstance(value, int | float) and 0 < value < 1e6):
                raise RisenvError(f"Monopulse's {name} should be a positive number, not {value!r}.")
        self.overrides = tuning

    def reset(self, site: Site) -> None:
        self.controls = controls_of(site)
        [stream] = site.streams.values()
        self.tuning = replace(TUNED[stream.kind], **self.overrides)
        axes = len(self.controls.widths)
        self.beam: FloatArray | None = None
        self.offset, self.speed = [0.0] * axes, [0.0] * axes  # the user's, from the beam
        self.covariance = 0.02, 0.0, 0.05  # of the offset, between the two, of the speed; shared by the axes
        self.recent = 0.0

    def act(self, obs: FloatArray) -> FloatArray:
        readings, tuning = self.controls.unpack(obs), self.tuning
        powers = [max(10**bels - 1, 0.0) for bels in readings.power[0].tolist()]
        level = max(powers) + 1e-9
        self.recent = self.recent or level
        blocked = level < tuning.gate * self.recent
        self.recent += (level - self.recent) * (0.5 if level > self.recent else min(tuning.forgetting, 1))

        variance = tuning.error**2 * (1 + tuning.weak / level) * (tuning.distrust**2 if blocked else 1)
        offset_gain, speed_gain = self._gains(variance)
        floor = 0.02 * level + 0.02
        for axis, (below, above) in enumerate(zip(powers[1::2], powers[2::2], strict=True)):
            miss = math.log((above + floor) / (below + floor)) * tuning.boost / _SLOPE
            surprise = miss - self.offset[axis]
            self.speed[axis] += speed_gain * surprise
            self.speed[axis] *= max(1 - tuning.braking * blocked, 0)
            self.offset[axis] += offset_gain * surprise + self.speed[axis]
        turn = [min(max(offset, -1.0), 1.0) for offset in self.offset]
        self.offset = [offset - made for offset, made in zip(self.offset, turn, strict=True)]
        if self.controls.action == "direction":
            return np.array(turn)
        self.beam = (readings.direction[0] if self.beam is None else self.beam) + turn * self.controls.widths
        return self.controls.phases(self.beam)

    def _gains(self, variance: float) -> tuple[float, float]:
        """The Kalman gains for a measurement, after which the covariance is that of the next step."""
        offset, both, speed = self.covariance
        gains = offset / (offset + variance), both / (offset + variance)
        offset, both, speed = offset * (1 - gains[0]), both * (1 - gains[0]), speed - gains[1] * both
        push = self.tuning.agility**2
        self.covariance = offset + 2 * both + speed + push / 3, both + speed + push / 2, speed + push
        return gains
