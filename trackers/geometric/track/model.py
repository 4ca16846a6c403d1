"""All that the tracker derives from a site, once, and the hypotheses that are fitted under it."""

from dataclasses import dataclass

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, FloatArray
from risenv.site import Site
from trackers.geometric.paths.links import Link
from trackers.geometric.track.attitude import STATED, TURNING, AttitudePrior
from trackers.geometric.track.geometry import ERRORS
from trackers.geometric.track.hardware import Hardware
from trackers.geometric.track.priors import Prior
from trackers.geometric.track.sightings import Run, Sightings
from trackers.geometric.track.solver import NO_LANDMARKS, gauss_newton
from trackers.geometric.track.state import ATTITUDE, POSITION

PROCESS_NOISE = 2.0  # m²/s³, until the whole track shows how smooth it is
LEAST_CLOCK = 1e-3  # metres
SIGHTED = 1.5  # lines of sight to a planar array that make a hypothesis more than a guess
EXPLAINED = 0.8  # and the share of the departures that it must fit
SIMPLE, COMPLEX = 0.12, 0.25  # the shares that miss in scenes of complexity 0 and 1
WRONG_SITE = 3.0  # the log odds against an attitude other than the one that the site states
UNSIGHTED = 4.0  # and more for each step with no line of sight, as a turn also fits bounces' lasting errors
NO_OWNERS = np.empty(0, np.int64)


@dataclass
class Hypothesis:
    """A track and its shared unknowns, as `state` lays them out, and what `gauss_newton` made of them.

    Attributes:
        evidence: Its logarithm, less a constant that all hypotheses of one run share.
        sighted: How many of its paths are lines of sight to a planar array.
        hits, misses: How many departures fit it, and how many do not.
    """

    track: FloatArray
    shared: FloatArray
    attitude: AttitudePrior
    evidence: float = 0.0
    sighted: float = 0.0
    hits: float = 0.0
    misses: float = 0.0

    @property
    def blind(self) -> bool:
        """Whether it has no line of sight to a planar array."""
        return self.sighted < 0.5

    @property
    def explained(self) -> bool:
        """Whether far more departures fit than would by chance."""
        return self.hits > EXPLAINED * (self.hits + self.misses + 1)

    @property
    def missed(self) -> float:
        """The share of the departures that do not fit. It is near 0 while there are few."""
        return self.misses / (self.hits + self.misses + 8)

    @property
    def complexity(self) -> float:
        """The scene's, if this is the best that can be found."""
        return min(max((self.missed - SIMPLE) / (COMPLEX - SIMPLE), 0.0), 1.0)

    @property
    def confirmed(self) -> bool:
        return self.sighted > SIGHTED and self.explained

    def under(self, attitude: AttitudePrior) -> "Hypothesis":
        """A start for a fit with another prior on the attitude."""
        return Hypothesis(self.track, self.shared, attitude)


class Model:
    """The links and the prior of a site.

    Attributes:
        width: Of a row of a track.
        hardware_error: The standard deviation that the hardware's errors give to a fix, in metres.
        jitter, bias: The standard deviations of the clock offsets, in metres.
        lever_arm: How far the UE's antennas are from its position, at most, in metres.
        attitudes: The priors on the attitude that are followed online, the likelier first.
    """

    def __init__(self, site: Site, links: list[Link], hardware: Hardware | None, speed: float) -> None:
        self.site, self.links, self.speed = site, links, speed
        self.geometry = geometry = np.stack([link.geometry for link in links])
        self.jitter = SPEED_OF_LIGHT * site.tolerances.timing_jitter
        self.bias = SPEED_OF_LIGHT * site.tolerances.clock_bias
        period = float(geometry["periods"][:, 0].min())
        if 6 * np.hypot(self.jitter, self.bias) > period:  # the bands' aliases of one offset would not agree
            self.jitter, self.bias = min(float(np.hypot(self.jitter, self.bias)), period), 0.0
        self.hardware_error = 0.0 if hardware is None else hardware.position_error(site, links)

        clocks = sorted({link.receiver for link in links}) if self.jitter or self.bias else []
        names, biases = np.unique([name for _, name in clocks], return_inverse=True)
        self.width = 6 + len(clocks)
        geometry["clock"] = [clocks.index(link.receiver) if clocks else 0 for link in links]
        geometry["errors"] = len(names) + ERRORS * np.arange(len(links))

        errors = hardware.errors if hardware else np.zeros(ERRORS * len(links))
        precision = np.eye(len(names) + (len(errors) if hardware else 0)) / max(self.bias, LEAST_CLOCK) ** 2
        if hardware:
            precision[len(names) :, len(names) :] = np.linalg.inv(hardware.covariance)
        area, shared = np.array([site.area.low, site.area.high]), np.pad(errors, (len(names), 0))
        jitter = max(self.jitter, LEAST_CLOCK)
        self.prior = Prior(area, speed, PROCESS_NOISE, STATED, jitter, biases, shared, precision)

        self.lever_arm = float(np.linalg.norm(geometry["ue_centre"], axis=1).max())
        felt = geometry["ue_axis"].any() or self.lever_arm > 1e-3
        self.attitudes = [STATED] if not felt else [STATED, TURNING] if site.orientation_known else [TURNING]
        self.ue_axis = geometry["ue_axis"][geometry["ue_axis"].any(1).argmax()].copy()

    def run(self, sightings: Sightings, first: int, stop: int, complexity: float = 0.0) -> Run:
        """The steps from `first` up to `stop`."""
        starts, times = sightings.starts[first : stop + 1], sightings.times[first:stop]
        return Run(sightings.table, self.geometry, first, starts, times, NO_OWNERS, complexity)

    def fit(
        self,
        run: Run,
        start: Hypothesis,
        widenings: FloatArray,
        shrink: float,
        polish: int = 1,
        process_noise: float = PROCESS_NOISE,
        landmarks: FloatArray = NO_LANDMARKS,
    ) -> Hypothesis:
        """`gauss_newton` from a copy of `start`. One row of widenings serves every step."""
        track, shared, each = start.track.copy(), start.shared.copy(), np.empty((len(start.track), 4))
        each[:] = widenings
        if start.attitude == STATED:
            track[:, ATTITUDE] = each[:, 3] = 0.0
        prior = self.prior._replace(process_noise=process_noise, attitude=start.attitude)
        scores = gauss_newton(run, prior, track, shared, landmarks, each, shrink, polish)
        fit = Hypothesis(track, shared, start.attitude, *scores)
        if start.attitude != STATED and STATED in self.attitudes:
            fit.evidence -= WRONG_SITE + UNSIGHTED * len(track) * max(1 - fit.sighted / SIGHTED, 0)
        return fit

    def inside(self, states: FloatArray) -> FloatArray:
        """The positions of some states, moved into the area."""
        return np.clip(states[..., POSITION], self.site.area.low, self.site.area.high)


def likeliest(fits: list[Hypothesis]) -> Hypothesis:
    return max(fits, key=lambda fit: fit.evidence)
