"""`omp-kalman`, against closed forms and on sites that it was not tuned on."""

from dataclasses import replace

import numpy as np
import pytest

import risenv
from baselines.omp import OMPKalman
from baselines.omp.kalman import measure
from baselines.omp.model import Model
from baselines.omp.pursuit import Angles, Dictionary, pursue

GRID, TONES = (4, 6), 32
SHORT = {"episode.duration": 0.5}
WALL = {"position": [10.5, 12, 3], "normal": [-1, 0, 0], "shape": [16, 16]}


def wave(steps):
    """A path's samples, shape (elements, subcarriers)."""
    rows, columns, tones = (
        np.exp(1j * step * (np.arange(n) - (n - 1) / 2))
        for step, n in zip(steps, (*GRID, TONES), strict=True)
    )
    return np.outer(np.outer(rows, columns), tones)


def dictionary(weights=None):
    return Dictionary(
        [Angles.covering(GRID, np.array([[-3.0, -3], [3, 3]]))], np.arange(TONES), weights, False
    )


@pytest.mark.parametrize("pilots", [None, 12])
def test_paths_off_the_grid_are_recovered(pilots):
    steps, gains = np.array([[0.31, -1.07, 2.03], [-0.9, 0.55, 2.19], [1.4, 2.0, 4.7]]), [1, 0.5j, -0.2]
    weights = pilots and np.exp(2j * np.pi * np.random.default_rng(0).random((pilots, 24)))
    field = sum(gain * wave(each) for gain, each in zip(gains, steps, strict=True))
    paths = pursue((field if weights is None else weights @ field)[None], dictionary(weights), 1e-8)
    found = np.array([path.value for path in paths if not path.log_likelihood])
    np.testing.assert_allclose(np.exp(1j * found[:, :3]), np.exp(1j * steps), atol=1e-3)
    np.testing.assert_allclose(found[:, 3], 20 * np.log10(np.abs(gains)), atol=0.01)


def test_a_paths_errors_and_covariance_are_the_cramer_rao_bounds():
    draws, steps, noise = np.random.default_rng(1), [0.3, -1.1, 2.0], 1.0
    noises = draws.normal(size=(200, 1, 24, TONES, 2)) @ [1, 1j] * (noise / 2) ** 0.5
    paths = [pursue(wave(steps) + each, dictionary(), noise)[0] for each in noises]
    bound = 6 * noise / (24 * TONES * (np.array([*GRID, TONES]) ** 2 - 1))
    np.testing.assert_allclose(
        np.mean([(path.value[:3] - steps) ** 2 for path in paths], axis=0), bound, rtol=0.3
    )
    np.testing.assert_allclose(
        np.median([path.covariance.diagonal()[:3] for path in paths], axis=0), bound, rtol=0.1
    )
    assert sum(bool(pursue(each, dictionary(), noise)) for each in noises) < 30


def test_the_jacobian_is_the_measurements_slope():
    model = Model(risenv.load_site("RISTrack-Unsynced"), 3.0)
    state = np.random.default_rng(2).normal(size=len(model.prior)) * 3
    for sensor in model.sensors.values():
        slopes = [
            measure(sensor, state + h)[0] - measure(sensor, state - h)[0] for h in 1e-4 * np.eye(len(state))
        ]
        np.testing.assert_allclose(measure(sensor, state)[1], np.transpose(slopes) / 2e-4, atol=1e-7)


@pytest.mark.parametrize("variant", ["RISSense-3D", "RISTrack"])
def test_it_keeps_the_protocol(variant):
    risenv.check_tracker("omp-kalman", variant, config={"episode.duration": 0.25})


PLANAR = {"position": [-8, 3.6, 9.8], "shape": [4, 4], "normal": [0, 1, 0]}


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"bands.mmwave.carrier": 15e9, "bands.mmwave.pilots": {"count": 6, "phase_bits": 1}},
        {"bands.mmwave.surfaces.wall": WALL, "bands.mmwave.receiver.antennas": 2},
        {"bands.mmwave.pilots": False, "noise.power_dbm": 50, "bands.mmwave.surfaces.ris.shape": [12, 12]},
        {
            "bands.mmwave": {"pilots": False, "direct": True, "surfaces": {"ris": False}, "receiver": False},
            "bands.mmwave.receivers": {"south": PLANAR, "north": {"position": [5, 22, 6], "antennas": 4}},
            "motion.orientation": "random",
        },
    ],
    ids=["as it is", "one bit", "two surfaces", "per element", "named receivers"],
)
def test_it_ends_within_a_third_of_a_beam_of_the_user(config):
    """At the area's centre a beam of RISSense is 0.8 m wide."""
    [result] = risenv.evaluate("omp-kalman", "RISSense", config=SHORT | config, episodes=5, progress=False)
    errors = {
        name: np.linalg.norm(result.steps[name] - result.steps["truth"], axis=1)
        for name in ("online", "smoothed")
    }
    assert np.median(errors["online"]) < 0.8 / 3
    assert errors["smoothed"].mean() < errors["online"].mean()


def test_it_finds_a_user_again_who_jumps():
    import gymnasium as gym

    env, tracker = gym.make("risenv/RISSense-v0").unwrapped, OMPKalman()
    tracker.reset(env.site)
    obs, info = env.reset(
        seed=0, options={"trajectory": [[-6, 10, 1.5]] * 15 + [[7, 16, 1.5]] * 25, **tracker.probe()}
    )
    for _ in range(39):
        tracker.observe(obs)
        obs, _, _, _, info = env.step({"position": tracker.estimate(), **tracker.probe()})
    assert np.linalg.norm(tracker.estimate() - info["position"]) < 0.8 / 3


@pytest.mark.parametrize(
    ("variant", "config", "cause"),
    [
        ("DMATrack", {}, "DMA"),
        ("DMASense", {}, "DMA"),
        ("RISSense-Rician", {}, "4 pilots"),
        ("RISSense", {"area.high": [10, 20, 4.5], "bands.mmwave.surfaces.ris.shape": [1, 32]}, "do not fix"),
        ("RISSense", {"bands.mmwave.bandwidth": 4e9}, "squints"),
    ],
)
def test_it_declines_what_it_cannot_model(variant, config, cause):
    with pytest.raises(risenv.Unsupported, match=cause):
        OMPKalman().reset(risenv.load_site(variant, config))


def test_it_declines_amplitudes_alone():
    site = risenv.load_site("RISTrack")
    streams = {name: replace(stream, amplitude_only=True) for name, stream in site.streams.items()}
    with pytest.raises(risenv.Unsupported, match="amplitudes alone"):
        OMPKalman().reset(replace(site, streams=streams))
