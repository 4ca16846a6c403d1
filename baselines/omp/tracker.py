"""`omp-kalman`."""

import math

import numpy as np

from baselines.omp.association import Hypothesis, Scan, associate, predict
from baselines.omp.model import Model
from baselines.omp.smoothing import smooth
from baselines.omp.sweep import Sweep
from risenv.arrays import FloatArray, Observation, as_complex
from risenv.errors import RisenvError
from risenv.site import Site

_PATIENCE_SECONDS = 0.22, 0.98  # without any path, and without a clear one, before the sweep starts again
_CONTENDER = 3.0  # log-odds under the best


class OMPKalman:
    """A beam sweep, orthogonal matching pursuit (OMP) and an extended Kalman filter. It needs no training.

    OMP finds each frame's paths. The filter takes the angles, the delay and the level of the one that is
    most likely the line of sight, and ignores the reflections.

    Args:
        speed: How fast the UE may move along each axis, as a standard deviation in m/s.
        acceleration: The velocity's random change in one second, in m/s.
        active: Whether it chooses the pilots' patterns. Otherwise they are the codebook's.
    """

    reads_geometry = True

    def __init__(self, speed: float = 3.0, acceleration: float = 2.0, active: bool = True) -> None:
        for name, value in ("speed", speed), ("acceleration", acceleration):
            if isinstance(value, bool) or not isinstance(value, int | float) or not 1e-6 <= value <= 1e4:
                raise RisenvError(
                    f"{name} should be a positive number of m/s, at most 10,000, not {value!r}."
                )
        self.speed, self.acceleration, self.active = float(speed), float(acceleration), active
        self._site: Site | None = None

    def reset(self, site: Site) -> None:
        if site is not self._site:
            self._model = Model(site, self.speed)
            self._sweeps = {
                band: Sweep(each, self._model, site.area.centre) for band, each in site.pilots.items()
            }
            self._site, self._origin = site, site.area.centre
        self._rivals = [Hypothesis(0.0, np.zeros(len(self._model.prior)), self._model.prior)]
        self._times: list[float] = []
        self._scans: list[list[Scan]] = []
        self._aim(site)

    def probe(self) -> dict[str, FloatArray]:
        return {f"{band}_phases": phases.copy() for band, phases in self._phases.items()}

    def observe(self, obs: Observation) -> None:
        site, model, step, time = self._site, self._model, len(self._times), float(obs["time"][0])
        assert site is not None
        if step:
            self._rivals = predict(model, self._rivals, round(time - self._times[-1], 6), self.acceleration)
        focus, scans = model.point_of(self._rivals[0].mean), []
        for listener in model.listeners:
            band, patterns = listener.stream.band, None
            if not obs["scheduled"][column := site.bands.index(band)]:
                continue
            if listener.stream.kind == "pilots":
                pilots, is_own = site.pilots[band], obs["probed"][column] and band in self._phases
                patterns = pilots.coefficients(self._phases[band] if is_own else pilots.codebook)  # type: ignore[arg-type]
            scans += [
                Scan(step, *heard) for heard in listener.hear(as_complex(obs[listener.name]), patterns, focus)
            ]
        # Large arrays first: they can start a track, and leave little doubt about the others' paths.
        scans.sort(key=lambda scan: -scan.aperture.offsets.size)
        for scan in scans:
            may_start = scan.aperture.offsets.size > 3 or scans[0].aperture.offsets.size == 3
            self._rivals = associate(model, self._rivals, scan, may_start)
        self._times.append(time)
        self._scans.append(scans)
        self._aim(site)

    def estimate(self) -> FloatArray:
        return self._origin + self._model.point_of(self._rivals[0].mean)

    def covariance(self) -> FloatArray:
        """The second moment of the hypotheses about the best one."""
        axes, best = self._model.axes, self._rivals[0]
        count, total, moment = len(axes), 0.0, np.zeros((3, 3))
        for rival in self._rivals:
            weight, gap = math.exp(rival.score - best.score), (rival.mean - best.mean)[:count]
            moment[axes[:, None], axes] += weight * (rival.covariance[:count, :count] + np.outer(gap, gap))
            total += weight
        return (moment + moment.T) / (2 * total)

    def smooth(self) -> FloatArray:
        states = smooth(self._model, self._rivals[0], self._times, self._scans, self.acceleration)
        return self._origin + np.array([self._model.point_of(state) for state in states]).reshape(-1, 3)

    def _aim(self, site: Site) -> None:
        """Choose the next frame's patterns: a sweep, or beams on the best hypothesis and any close rival."""
        self._phases: dict[str, FloatArray] = {}
        if not (self.active and self._sweeps):
            return
        model, best, step, count = self._model, self._rivals[0], len(self._times), len(self._model.axes)
        if best.seen < 0 or (step % 2 and self._is_in_doubt(best)):
            self._phases = {band: sweep.search(step) for band, sweep in self._sweeps.items()}
            return
        transition, noise = model.motion(site.frame, self.acceleration)
        targets: list[tuple[FloatArray, FloatArray]] = []
        for rival in self._rivals:
            if rival.seen >= 0 and rival.score > best.score - _CONTENDER:
                point = model.point_of(transition @ rival.mean)
                if all(
                    sweep.are_apart(point, other) for other, _ in targets for sweep in self._sweeps.values()
                ):
                    targets.append(
                        (point, (transition @ rival.covariance @ transition.T + noise)[:count, :count])
                    )
        self._phases = {band: sweep.follow(step, targets) for band, sweep in self._sweeps.items()}

    def _is_in_doubt(self, track: Hypothesis) -> bool:
        """Whether it has lost its path, or was found late and so may be on a reflector."""
        unseen, unclear = (self._times[-1] - self._times[step] for step in (track.seen, track.clear))
        is_lost = unseen > _PATIENCE_SECONDS[0] or unclear > _PATIENCE_SECONDS[1] or track.clear < 0
        return is_lost or track.is_on_probation(len(self._times))
