"""The filter against textbook matrices."""

import numpy as np
import pytest
import torch
from scipy.linalg import expm
from scipy.stats import chi2, multivariate_normal

from trackers.filtering import FilteredTrack, Fixes, MotionFilter
from trackers.filtering.widening import Widening


def single(mean, covariance):
    return Fixes(
        np.zeros((1, 1)), mean[None, None], np.linalg.cholesky(np.linalg.inv(covariance))[None, None]
    )


def kinematics(order, axes, time, variance):
    """The transition and the process noise, by Van Loan's matrix exponential."""
    drift, noise = np.eye(order, k=1), np.diag([0] * (order - 1) + [variance])
    block = expm(np.block([[-drift, noise], [0 * drift, drift.T]]) * time)
    transition = block[order:, order:].T
    return np.kron(transition, np.eye(axes)), np.kron(transition @ block[:order, order:], np.eye(axes))


def isotropic(axes, order, noises, odds=0.1, doubt=30.0):
    motion = MotionFilter(axes, 100.0, order=order, manoeuvres=len(noises))
    motion.levels.copy_(torch.tensor(np.log([1, odds, *[doubt] * (order - 1), *np.repeat(noises, 2)])))
    return motion


def random_fixes(axes, steps=12):
    rng = np.random.default_rng(axes)
    times = rng.uniform(0.5, 2, steps).cumsum()
    shapes = rng.normal(0, 0.3, (steps, axes, axes))
    means = times[:, None] * rng.normal(size=axes) + rng.normal(0, 0.3, (steps, axes))
    return times, means, shapes @ shapes.mT + 0.02 * np.eye(axes)


def condition(state, spread, mean, covariance):
    axes = len(mean)
    gain = spread[:, :axes] @ np.linalg.inv(spread[:axes, :axes] + covariance)
    return state + gain @ (mean - state[:axes]), spread - gain @ spread[:axes]


@pytest.mark.parametrize(("axes", "order"), [(1, 2), (2, 2), (2, 3), (3, 3)])
def test_one_manoeuvre_is_the_kalman_filter_and_its_smoother(axes, order):
    times, means, covariances = random_fixes(axes)
    track = FilteredTrack(isotropic(axes, order, [0.2]))
    state, spread = np.zeros(axes * order), np.diag(np.repeat([300.0, 30, 30][:order], axes) ** 2)
    passed, widening = [], Widening(1)
    for time, elapsed, mean, covariance in zip(
        times, np.diff(times, prepend=times[0]), means, covariances, strict=True
    ):
        transition, noise = kinematics(order, axes, elapsed, 0.04)
        predicted = transition @ state, transition @ spread @ transition.T + noise
        passed.append((state, spread @ transition.T @ np.linalg.inv(predicted[1]), predicted[0]))
        state, spread = condition(*predicted, mean, covariance)
        if time > times[0]:
            innovation = mean - predicted[0][:axes]
            widening.add(
                innovation @ np.linalg.solve(predicted[1][:axes, :axes] + covariance, innovation) / axes
            )
        track.add(time, single(mean, covariance))
        np.testing.assert_allclose(track.offset, state[:axes], atol=1e-7)
        np.testing.assert_allclose(track.covariance, widening.factor * spread[:axes, :axes], atol=1e-7)

    smoothed = [state]  # Rauch, Tung and Striebel
    for state, gain, predicted in passed[:0:-1]:
        smoothed.insert(0, state + gain @ (smoothed[0] - predicted))
    np.testing.assert_allclose(track.smooth(), np.array(smoothed)[:, :axes], atol=2e-3)


def test_two_manoeuvres_are_the_interacting_multiple_model_filter():
    times, means, covariances = random_fixes(2)
    track, noises = FilteredTrack(isotropic(2, 2, [0.02, 0.8], odds=0.25)), [0.02**2, 0.8**2]
    switching, weights = np.array([[0.8, 0.2], [0.2, 0.8]]), np.full(2, 0.5)
    states, spreads = np.zeros((2, 4)), np.array([np.diag([300.0, 300, 30, 30]) ** 2] * 2)
    for time, elapsed, mean, covariance in zip(
        times, np.diff(times, prepend=times[0]), means, covariances, strict=True
    ):
        updated = []
        for joint, variance in zip(switching * weights, noises, strict=True):
            state = np.average(states, 0, joint)
            spread = np.average(spreads + (states - state)[..., None] * (states - state)[:, None], 0, joint)
            transition, noise = kinematics(2, 2, elapsed, variance)
            state, spread = transition @ state, transition @ spread @ transition.T + noise
            fit = multivariate_normal(state[:2], spread[:2, :2] + covariance).pdf(mean)
            updated.append((joint.sum() * fit, *condition(state, spread, mean, covariance)))
        weights, states, spreads = map(np.array, zip(*updated, strict=True))
        weights /= weights.sum()
        track.add(time, single(mean, covariance))
        np.testing.assert_allclose(track.offset, weights @ states[:, :2], atol=1e-7)


def test_the_track_picks_the_component_that_continues_it():
    track = FilteredTrack(isotropic(2, 2, [0.01]))
    for time in range(5):
        track.add(time, single(np.array([time, 0.0]), 0.01 * np.eye(2)))
    roots = np.tile(10 * np.eye(2), (1, 2, 1, 1))
    track.add(5, Fixes(np.log([[0.99, 0.01]]), np.array([[[-8.0, 3], [5, 0]]]), roots))
    assert track.offset == pytest.approx([5, 0], abs=1e-3)


def test_fitting_finds_that_straight_tracks_can_be_averaged():
    rng, times = np.random.default_rng(0), np.arange(40) * 0.01
    truth = (rng.normal(0, 5, (10, 1, 2)) * times[:, None]).reshape(-1, 2)
    roots = np.tile(np.eye(2) / 0.1, (400, 1, 1, 1))
    fixes = Fixes(np.zeros((400, 1)), truth[:, None] + rng.normal(0, 0.1, (400, 1, 2)), roots)
    elapsed = np.tile(np.diff(times, prepend=np.nan), 10)
    error = MotionFilter(2, 10.0, order=2, manoeuvres=1).fit(elapsed, fixes, truth, 15)
    steps = np.arange(1, 41)
    line_fit = 0.1 * np.sqrt(np.pi / 2) * np.sqrt((4 * steps - 2) / (steps * (steps + 1))).mean()
    assert error == pytest.approx(line_fit, rel=0.15)


def test_the_calibrated_region_holds_95_percent_of_new_tracks_though_the_fixes_understate_their_error():
    rng, times = np.random.default_rng(0), np.arange(20.0)
    truth = (rng.normal(0, 1, (200, 1, 2)) * times[:, None]).reshape(-1, 2)
    noisy = truth[:, None] + rng.normal(0, 0.3, (4000, 1, 2))
    fixes = Fixes(np.zeros((4000, 1)), noisy, np.tile(np.eye(2) / 0.1, (4000, 1, 1, 1)))
    motion, elapsed = isotropic(2, 2, [0.01]), np.tile(np.diff(times, prepend=np.nan), 100)
    motion.calibrate(elapsed, Fixes(*(part[:2000] for part in fixes)), truth[:2000])
    inside = []
    for first in range(2000, 4000, 20):
        track = FilteredTrack(motion)
        for step, time in enumerate(times, first):
            track.add(time, Fixes(*(part[step : step + 1] for part in fixes)))
            error = track.offset - truth[step]
            inside.append(error @ np.linalg.solve(track.covariance, error) < chi2.ppf(0.95, 2))
    assert np.mean(inside) == pytest.approx(0.95, abs=0.025)


def test_fixes_that_worsen_unannounced_widen_the_region_and_stated_noise_moves_no_estimate():
    rng, motion, inside = np.random.default_rng(0), isotropic(2, 2, [1e-3]), []
    for _ in range(10):
        track, warned = FilteredTrack(motion), FilteredTrack(motion, noise_ratio=9)
        for time in range(200):
            fix = single(time + rng.normal(0, 0.3, 2), 0.01 * np.eye(2))
            track.add(time, fix)
            warned.add(time, fix)
            error = track.offset - time
            inside.append(error @ np.linalg.solve(track.covariance, error) < chi2.ppf(0.95, 2))
        assert warned.offset.tolist() == track.offset.tolist()
    assert np.mean(inside) >= 0.9  # unwidened, 1 − 0.05 ** (1 / 9) = 28%


def test_stated_noise_that_the_innovations_do_not_show_is_forgotten():
    widening = Widening(100)
    assert widening.factor > 50
    for _ in range(200):
        widening.add(0.9)
    assert widening.factor == 1


def test_levels_stored_without_an_inflation_load():
    motion, stored = isotropic(2, 2, [0.01]), isotropic(2, 2, [0.5])
    motion.inflation.fill_(4)
    motion.load_state_dict({"units": stored.units, "levels": stored.levels})
    assert motion.inflation == 1
    assert motion.levels.equal(stored.levels)
