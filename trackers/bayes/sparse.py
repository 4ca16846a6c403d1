"""Fitting a line of sight among reflections whose powers are learned as it goes.

Each possible reflection has a power. Sparse Bayesian learning (Tipping, 2001) raises those that the frames
need and lets the others fade, and together they are the noise of a generalised least-squares fit.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from risenv.arrays import ComplexArray, FloatArray, IntArray

_ROUNDS, _RATE = 2, 0.5
_NEEDED = 1.5  # a reflection grows where the residual has this many times the power that it should
_START = 0.3  # of the noise's power, which all reflections together begin with
_MEMORY = 0.7  # the share of a fall in power that is undone, since a reflection fades in and out
_TRUST = 10.0  # in the stated noise, as a number of samples that confirm it


class Problem(NamedTuple):
    """data = gain · (sight + parameters · slopes) + reflections + noise, with a gain for each snapshot.

    Attributes:
        data: Shape (snapshots, samples); `sight` is (samples,), and `slopes` (parameters, samples).
        noise: Its covariance, shape (samples, samples).
        prior: The information (parameters, parameters) before this frame, and `pull` its gradient at zero.
        spare: How many samples the data has beyond the unknowns.
        clear: The |gain| that the line of sight has when nothing blocks it, if that is known.
        mismatch: The share of the reflections' power that their signatures miss.
    """

    data: ComplexArray
    sight: ComplexArray
    slopes: ComplexArray
    noise: ComplexArray | FloatArray
    prior: FloatArray
    pull: FloatArray
    spare: float
    clear: float = 0.0
    mismatch: float = 0.0


class Solution(NamedTuple):
    """What one frame says of a path's parameters, among its reflections.

    Attributes:
        gradient: Of the log likelihood at zero, shape (parameters,), with its Fisher `information`.
        innovation: The residual times its inverse covariance, shape (samples, snapshots).
        spread: The covariance that the innovation should have, shape (samples, samples).
        misfit: The residual's energy, in units of its covariance.
    """

    gradient: FloatArray
    information: FloatArray
    innovation: ComplexArray
    spread: ComplexArray
    misfit: float


Candidates = Callable[[], tuple[IntArray, ComplexArray, FloatArray]]
"""Gives the reflections that matter now: their numbers, signatures (samples, n) and prior shares (n,)."""


def _solve(problem: Problem, precision: ComplexArray | FloatArray) -> Solution:
    data, sight, slopes = problem[:3]
    matched = precision @ sight
    scaled = matched.conj() / np.vdot(sight, matched).real
    gains = data @ scaled
    precision = precision - matched[:, None] * scaled  # the gains are unknown
    whitened, total = precision @ slopes.T, np.vdot(gains, gains).real
    information = 2 * total * (slopes.conj() @ whitened).real
    gradient = 2 * (gains.conj() @ data @ whitened.conj()).real
    posterior = np.linalg.inv(information + problem.prior)
    left = data - gains[:, None] * (posterior @ (gradient + problem.pull) @ slopes)
    innovation = precision @ left.T
    spread = precision - whitened @ (posterior * (total / len(data))) @ whitened.conj().T
    return Solution(gradient, information, innovation, spread, float(np.vdot(left.T, innovation).real))


def fit_among(problem: Problem, candidates: Candidates, powers: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The log likelihood's gradient and information. Updates `powers`, which are over the line of sight's."""
    found = None
    if not powers.any():
        found = _solve(problem, np.linalg.inv(problem.noise))
        if found.misfit < problem.spare + 2 * problem.spare**0.5:  # noise alone explains it
            return found.gradient, found.information
    chosen, atoms, shares = candidates()
    energy = np.vdot(problem.sight, problem.sight).real
    gain = np.linalg.norm(problem.data @ problem.sight.conj()) / (energy * len(problem.data) ** 0.5)
    atoms *= max(float(gain), problem.clear)  # what blocks the line of sight leaves the reflections
    sizes = np.vecdot(atoms.T, atoms.T).real + 1e-30
    floor = _START * shares / (shares @ sizes)
    old = own = np.maximum(powers[chosen], floor)
    for _ in range(_ROUNDS + 1):
        if found is not None:
            seen = found.innovation.T.conj().astype(np.complex64) @ atoms
            expected = np.maximum(
                np.vecdot(atoms.T, (found.spread.astype(np.complex64) @ atoms).T).real, 1e-20
            )
            surprise = np.vecdot(seen.T, seen.T).real / (len(seen) * expected)
            factor = np.minimum((surprise + 0.2) / (_NEEDED + 0.2), 100)
            own = np.clip(own * factor**_RATE, 0.01 * floor, 1)
        alive = np.flatnonzero(own * sizes > 1e-3)
        roots = (atoms[:, alive] * np.sqrt(own[alive])).astype(complex)
        stray = problem.mismatch * (own @ sizes) / len(atoms) * np.eye(len(atoms))
        found = _solve(problem, np.linalg.inv(problem.noise + stray + roots @ roots.conj().T))
    assert found is not None
    powers[chosen] = own = own + _MEMORY * np.maximum(old - own, 0)
    if own @ sizes < 1:
        powers[:] = 0
    scale = max((_TRUST + found.misfit) / (_TRUST + problem.spare), 1)
    return found.gradient / scale, found.information / scale
