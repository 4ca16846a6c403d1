"""Reinforcement learning with pilots."""

import warnings
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

import risenv
from risenv.measurement.beams.widening import WideBeams
from risenv.rl import PolicyTracker, wrap_sensing, wrap_tracking

WALL = {"bands.mmwave.surfaces.wall": {"position": [10.5, 12, 3], "normal": [-1, 0, 0], "shape": [5, 7]}}
SHORT = {"episode.duration": 0.5}


def centroid_rule(env):
    """Moves to where the pilots were strongest, and zooms in with time."""
    size = env.action_space.shape[0]

    def predict(obs, deterministic):
        action = np.zeros(size)
        action[:2], action[2] = obs[3 + size + 9 :][:2], max(0.4 - 3 * obs[2], -0.7)
        return action, None

    return SimpleNamespace(
        predict=predict, observation_space=env.observation_space, action_space=env.action_space
    )


@pytest.mark.parametrize(
    ("variant", "config"),
    [(name, {}) for name in ("RISSense", "RISSense-Blockage", "RISSense-3D", "RISSense-Rician", "DMASense")]
    + [("RISSense", WALL | {"area.high": [10, 5, 1.5], "bands.mmwave.p_uplink": 0.5})],
)
def test_the_wrapped_environment_passes_the_checker_in_silence(variant, config):
    from stable_baselines3.common.env_checker import check_env

    env = wrap_sensing(gym.make(f"risenv/{variant}-v0", config=config))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env)
    assert max(env.action_space.shape) <= 20
    assert max(env.observation_space.shape) <= 150
    again = gym.make(EnvSpec.from_json(env.spec.to_json()))
    np.testing.assert_array_equal(again.reset(seed=1)[0], env.reset(seed=1)[0])
    done = False
    while not done:
        obs, _, done, _, _ = env.step(env.action_space.sample())
        assert obs in env.observation_space


@pytest.mark.parametrize(("variant", "config"), [("RISSense", WALL), ("DMASense", {})])
def test_a_beam_of_no_width_is_the_sites_focus(variant, config):
    site = risenv.load_site(variant, config)
    pilots, points = site.pilots["mmwave"], np.array([site.area.low, site.area.centre])
    phases = WideBeams(pilots).phases(points, np.zeros((1, 3)), np.zeros(2))
    np.testing.assert_allclose(np.exp(1j * phases), np.exp(1j * pilots.focus(points)), atol=1e-4)


def test_a_wide_beam_lights_its_patch():
    site = risenv.load_site("RISSense")
    pilots, centre = site.pilots["mmwave"], site.area.centre
    [phases] = WideBeams(pilots).phases(centre[None], np.array([[3.0, 0, 0]]), np.zeros(1))
    across = np.linspace(-10, 10, 201)
    power = abs(np.exp(-1j * pilots.focus(centre + np.outer(across, [1, 0, 0]))) @ np.exp(1j * phases)) ** 2
    assert power[abs(across) < 3].sum() > 0.9 * power.sum()
    assert power[abs(across) < 2].min() > 0.25 * power.max()


def test_a_policy_scores_as_a_tracker_what_it_earns_in_the_environment():
    env = wrap_sensing(gym.make("risenv/RISSense-v0", config=SHORT))
    model, rewards = centroid_rule(env), []
    for index in range(5):
        (obs, _), done = env.reset(options={"episode": f"test/{index}"}), False
        while not done:
            obs, reward, done, _, _ = env.step(model.predict(obs, True)[0])
            rewards.append(reward)
    tracker = PolicyTracker(model)
    assert tracker.reads_geometry
    risenv.check_tracker(tracker, "RISSense", config=SHORT)
    results = risenv.evaluate([tracker, "centre"], "RISSense", config=SHORT, episodes=5, progress=False)
    scores = results.summary().set_index("tracker").score
    assert scores["PolicyTracker"] == pytest.approx(-np.mean(rewards) * 2.5, rel=1e-5)
    assert scores["PolicyTracker"] < scores["centre"] / 2


def test_a_policy_declines_the_codebook_and_another_site():
    tracker = PolicyTracker(centroid_rule(wrap_sensing(gym.make("risenv/RISSense-v0"))))
    data = risenv.dataset("RISSense", "train", 1, config=SHORT)
    tracker.reset(data.site)
    with pytest.raises(risenv.Unsupported, match="its own patterns"):
        tracker.observe(data[0].observation(0))
    with pytest.raises(risenv.RisenvError, match="wrap_sensing"):
        tracker.reset(risenv.load_site("RISSense-3D"))


def test_wrap_tracking_uses_the_codebook():
    env = wrap_tracking(gym.make("risenv/RISSense-v0", config=SHORT))
    model = SimpleNamespace(
        predict=lambda obs, deterministic: (obs[8:11].clip(-1, 1), None),
        observation_space=env.observation_space,
    )
    (obs, _), rewards, done = env.reset(options={"episode": "test/0"}), [], False
    while not done:
        obs, reward, done, _, _ = env.step(model.predict(obs, True)[0])
        rewards.append(reward)
    [score] = (
        risenv.evaluate(PolicyTracker(model), "RISSense", config=SHORT, episodes=1, progress=False)
        .summary()
        .score
    )
    assert score == pytest.approx(-np.mean(rewards) * 2.5, rel=1e-5)


def test_bad_actions_and_sites_with_no_pilots_are_refused():
    env = wrap_sensing(gym.make("risenv/RISSense-v0"))
    env.reset(seed=0)
    for action in np.zeros(3), np.full(19, np.nan):
        with pytest.raises(risenv.RisenvError, match="19 finite numbers"):
            env.step(action)
    with pytest.raises(risenv.RisenvError, match="no pilots"):
        wrap_sensing(gym.make("risenv/RISTrack-v0"))
