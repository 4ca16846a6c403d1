"""Hypotheses of the UE's motion, each an interacting multiple model (Blom and Bar-Shalom, 1988).

A state is the position, velocity and acceleration along the area's free axes, then each stream's clock offset
in metres. The modes differ in how sharply the UE manoeuvres. It turns more readily than it changes speed.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from risenv.arrays import FloatArray, IntArray


class _Modes(NamedTuple):
    """From a steady course to a sudden turn; each of shape (modes,). Noise grows with the square of the
    speed.

    Attributes:
        jerk: Its spectral density over speed², in s⁻³; `kick` is the acceleration's, in s⁻¹.
        along: How much of that noise changes the speed, relative to what turns the UE.
        change: How fast the speed may change, as a share of itself in a second.
        memory: How long an acceleration lasts, in seconds.
        leaving: How often in a second the mode is drawn anew, by `share`.
    """

    jerk: FloatArray = np.array([1.0, 30, 100, 70])
    kick: FloatArray = np.array([0, 0, 0.25, 3])
    along: FloatArray = np.array([0.1, 0.1, 0.3, 1])
    change: FloatArray = np.array([0.05, 0.2, 2, 1e3])
    memory: FloatArray = np.array([0.6, 0.3, 0.1, 0.03])
    leaving: FloatArray = np.array([1.5, 4, 10, 5])
    share: FloatArray = np.array([0.48, 0.24, 0.14, 0.14])


_MODES = _Modes()


@dataclass
class Hypotheses:
    """Weighted Gaussian states of the UE.

    Attributes:
        weight: The log of each one's probability, shape (hypotheses,).
        modes: Each mode's probability, shape (hypotheses, modes).
        mean: Shape (hypotheses, modes, state).
        covariance: Shape (hypotheses, modes, state, state).
    """

    weight: FloatArray
    modes: FloatArray
    mean: FloatArray
    covariance: FloatArray

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, chosen: IntArray | list[int] | slice) -> "Hypotheses":
        return Hypotheses(self.weight[chosen], self.modes[chosen], self.mean[chosen], self.covariance[chosen])

    def __add__(self, other: "Hypotheses") -> "Hypotheses":
        return Hypotheses(
            *(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self))
        )

    @cached_property
    def moments(self) -> tuple[FloatArray, FloatArray]:
        """Each one's mean (hypotheses, state) and covariance over its modes."""
        mean, covariance = mix(self.modes[:, None], self.mean, self.covariance)
        return mean[:, 0], covariance[:, 0]


def mix(shares: FloatArray, mean: FloatArray, covariance: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The moments of mixtures (..., mixtures, parts) of Gaussians (..., parts, state)."""
    mixed = shares @ mean
    apart = mean[..., None, :, :] - mixed[..., None, :]
    within = (shares @ covariance.reshape(*covariance.shape[:-2], mean.shape[-1] ** 2)).reshape(
        *mixed.shape, mixed.shape[-1]
    )
    return mixed, within + (apart * shares[..., None]).mT @ apart


class Motion:
    """How hypotheses move from one frame to the next.

    Args:
        half: Half the area's size along its free axes, in metres.
        clocks: The prior covariance of the streams' offsets, in m².
        speed: The UE's typical speed in m/s.

    Attributes:
        observed: The parts of a state that the streams depend on: the position and the offsets.
    """

    def __init__(self, half: FloatArray, clocks: FloatArray, speed: float) -> None:
        self.half, self.axes, self._speed = half, len(half), speed
        self.size = 3 * self.axes + len(clocks)
        self.observed = np.r_[: self.axes, 3 * self.axes : self.size]
        # A Gaussian with this variance is as dense at its mean as a uniform point in the area.
        variances = np.r_[
            2 * half**2 / np.pi, np.repeat([speed**2 / self.axes, (0.6 * speed) ** 2], self.axes)
        ]
        self.prior = np.diag(np.pad(variances, (0, len(clocks))))
        self.prior[3 * self.axes :, 3 * self.axes :] = clocks
        self._seconds = -1.0

    def born(self, positions: FloatArray, weight: FloatArray) -> Hypotheses:
        """About positions (n, axes), with nothing else known."""
        count, modes = len(positions), len(_MODES.share)
        mean = np.zeros((count, modes, self.size))
        mean[..., : self.axes] = positions[:, None]
        return Hypotheses(
            weight, np.tile(_MODES.share, (count, 1)), mean, np.tile(self.prior, (count, modes, 1, 1))
        )

    def observe(self, hypotheses: Hypotheses) -> tuple[FloatArray, FloatArray]:
        """Each one's mean and covariance in the observed parts of the state."""
        mean, covariance = hypotheses.moments
        return mean[:, self.observed], covariance[:, self.observed[:, None], self.observed]

    def confine(self, states: FloatArray) -> FloatArray:
        """States (n, ...) with their positions brought to just outside the area, at the most."""
        states[:, : self.axes] = np.minimum(
            np.maximum(states[:, : self.axes], -1.05 * self.half), 1.05 * self.half
        )
        return states

    def _prepare(self, t: float) -> None:
        """The matrices for a step of `t` seconds."""
        self._seconds, axes = t, self.axes
        self._transition = np.tile(np.eye(self.size), (len(_MODES.memory), 1, 1))
        for transition, tau in zip(self._transition, _MODES.memory, strict=True):
            memory = np.exp(-t / tau)
            lasting = tau * (1 - memory)
            transition[: 3 * axes, : 3 * axes] = np.kron(
                [[1, t, t * lasting / 2], [0, 1, lasting], [0, 0, memory]], np.eye(axes)
            )
        jerk = np.array(
            [[t**5 / 20, t**4 / 8, t**3 / 6], [t**4 / 8, t**3 / 3, t**2 / 2], [t**3 / 6, t**2 / 2, t]]
        )
        kick = np.array([[t**3 / 3, t**2 / 2, 0], [t**2 / 2, t, 0], [0, 0, 0]])
        self._noise = _MODES.jerk[:, None, None] * jerk + _MODES.kick[:, None, None] * kick
        stay = np.exp(-t * _MODES.leaving)
        self._switches = np.diag(stay) + (1 - stay) * _MODES.share[:, None]

    def predict(self, old: Hypotheses, seconds: float) -> Hypotheses:
        """`seconds` later."""
        if abs(seconds - self._seconds) > 1e-6:
            self._prepare(seconds)
        axes, joint = self.axes, self._switches * old.modes[:, None]
        modes = joint.sum(axis=2)
        mean, covariance = mix(joint / modes[..., None], old.mean, old.covariance)
        velocity, spread = mean[..., axes : 2 * axes], covariance[..., axes : 2 * axes, axes : 2 * axes]
        along = velocity[..., None] * velocity[..., None, :] + spread
        squared = np.trace(along, axis1=-2, axis2=-1)[..., None, None]
        shape = (np.eye(axes) - (1 - _MODES.along[:, None, None]) * along / squared) * (
            np.minimum(squared, 25 * self._speed**2) + 0.1 * self._speed**2
        )
        mean, covariance = (
            (self._transition @ mean[..., None])[..., 0],
            self._transition @ covariance @ self._transition.mT,
        )
        noise = self._noise[:, :, None, :, None] * shape[:, :, None, :, None, :]
        covariance[..., : 3 * axes, : 3 * axes] += noise.reshape(*modes.shape, 3 * axes, 3 * axes)
        mean, covariance = self._keep_speed(mean, covariance)
        outside = np.abs(mean[..., :axes]) > self.half
        if outside.any():  # it bounces off the area's faces, or else turns sharply there
            signs = np.ones_like(mean)
            signs[..., : 3 * axes] = np.tile(1 - 2 * outside, 3)
            face = np.sign(mean[..., :axes]) * self.half * outside
            mean *= signs
            mean[..., :axes] += 2 * face
            covariance *= signs[..., None] * signs[..., None, :]
        return Hypotheses(old.weight, modes, mean, covariance)

    def _keep_speed(self, mean: FloatArray, covariance: FloatArray) -> tuple[FloatArray, FloatArray]:
        """A Kalman update on the acceleration being at right angles to the velocity, as far as each mode
        holds that."""
        velocity, acceleration = (slice(order * self.axes, (order + 1) * self.axes) for order in (1, 2))
        jacobian = np.zeros_like(mean)
        jacobian[..., velocity], jacobian[..., acceleration] = mean[..., acceleration], mean[..., velocity]
        speed = np.vecdot(mean[..., velocity], mean[..., velocity])
        second_order = (
            covariance[..., velocity, velocity] * covariance[..., acceleration, acceleration]
        ).sum(axis=(2, 3))
        cross = (covariance @ jacobian[..., None])[..., 0]
        noise = (_MODES.change * speed) ** 2 + 0.3 * second_order + 1e-9
        kalman_gain = cross / (np.vecdot(jacobian, cross) + noise)[..., None]
        innovation = -np.vecdot(mean[..., velocity], mean[..., acceleration])
        return mean + kalman_gain * innovation[..., None], covariance - kalman_gain[..., None] * cross[
            ..., None, :
        ]

    def update(
        self, prior: Hypotheses, at: FloatArray, gradient: FloatArray, information: FloatArray
    ) -> Hypotheses:
        """Weigh by a log likelihood that is 0 at `at` (hypotheses, observed), and has these derivatives
        there."""
        observed, information = self.observed, information[:, None]
        cross = prior.covariance[..., observed]
        own, offset = cross[..., observed, :], (prior.mean[..., observed] - at[:, None])[..., None]
        pull = information @ offset
        innovation = gradient[:, None, :, None] - pull
        scaling = np.eye(len(observed)) + information @ own
        kalman_gain = cross @ np.linalg.inv(scaling)  # on the innovation in information form
        shift = kalman_gain @ innovation
        covariance = prior.covariance - kalman_gain @ information @ cross.mT
        fit = offset * (innovation + pull / 2) + shift[..., observed, :] * innovation / 2
        evidence = fit.sum(axis=(2, 3)) - np.linalg.slogdet(scaling)[1] / 2
        best = evidence.max(axis=1)
        modes = prior.modes * np.exp(evidence - best[:, None]) + 1e-12
        total = modes.sum(axis=1)
        weight = prior.weight + best + np.log(total)
        return Hypotheses(
            weight, modes / total[:, None], prior.mean + shift[..., 0], (covariance + covariance.mT) / 2
        )
