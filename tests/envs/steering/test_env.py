"""What is particular to the steering environments. The conventions of all ids are tested elsewhere."""

import gymnasium as gym
import numpy as np
import pytest

import risenv
from risenv.envs.steering import SteeringEnv
from risenv.envs.tracking import TrackingEnv
from risenv.episodes import steering
from risenv.errors import RisenvError

both = pytest.mark.parametrize("variant", ["RISBeam", "DMABeam"])


def oracle_rates(env, seed=0):
    env.reset(seed=seed)
    return np.array([env.step(env.oracle_action())[1] for _ in range(env.source.config.episode.frames)])


@both
def test_an_episode_starts_on_the_user_and_is_truncated_after_200_steps(variant):
    env = SteeringEnv(variant)
    controls, misses = env.site.controls, []
    for seed in range(40):
        obs, info = env.reset(seed=seed)
        miss = (controls.unpack(obs).direction[0] - controls.toward(info["position"])) / controls.widths
        misses.append(np.linalg.norm(miss))
    assert 0.15 < max(misses) <= 0.25
    ends = [env.step(env.oracle_action())[2:4] for _ in range(200)]
    assert ends == [(False, False)] * 199 + [(False, True)]
    with pytest.raises(gym.error.ResetNeeded):
        env.step(np.zeros(env.action_space.shape))


def test_the_observation_holds_the_last_four_steps_newest_first():
    env = SteeringEnv("RISBeam")
    controls = env.site.controls
    seen = [controls.unpack(env.reset(seed=0)[0])]
    actions = np.array([[0.5, -0.25], [7, -3], [0, 0.125], [-1, 1]])
    seen += [controls.unpack(env.step(action)[0]) for action in actions]
    applied = actions.clip(-1, 1)
    assert actions[1, 0] == 7, "the caller's array is left alone"
    np.testing.assert_array_equal(seen[-1].action, applied[::-1])
    np.testing.assert_array_equal(seen[-1].power, [readings.power[0] for readings in seen[:0:-1]])
    directions = seen[0].direction[0] + applied.cumsum(axis=0) * controls.widths
    np.testing.assert_allclose(seen[-1].direction, directions[::-1], atol=1e-6)


def test_the_beam_stops_at_the_horizon():
    env = SteeringEnv("RISBeam")
    env.reset(seed=0)
    for _ in range(60):
        obs = env.step([1, 1])[0]
    assert np.linalg.norm(env.site.controls.unpack(obs).direction[0]) == pytest.approx(1)


def test_the_reward_is_of_the_next_steps_channel():
    config = {"episode.duration": 0.1, "propagation.reflections": 0, "steering.blockage": False}
    env = SteeringEnv("RISBeam", config)
    env.reset(seed=0, options={"trajectory": [[-5, 10, 1.5], [5, 10, 1.5]]})
    _, rate, _, _, info = env.step([0, 0])
    assert info["position"].tolist() == [5, 10, 1.5]
    assert rate < 1 < 5 < info["aimed_rate"]


@pytest.mark.parametrize(
    "action", [[np.nan, 0], [0, np.inf], [0], 0.5, [[0, 0]], "up", None, [1j, 0], [0, [1, 2]], [True, False]]
)
def test_a_bad_action_is_refused_and_changes_nothing(action):
    env, twin = SteeringEnv("RISBeam"), SteeringEnv("RISBeam")
    env.reset(seed=0), twin.reset(seed=0)
    with pytest.raises(RisenvError, match=r"finite numbers of shape \(2,\)"):
        env.step(action)
    np.testing.assert_array_equal(env.step([0.1, 0.2])[0], twin.step([0.1, 0.2])[0])


@both
def test_both_action_modes_give_the_oracle_the_same_rates(variant):
    turned, phased = (SteeringEnv(variant, {"steering.action": mode}) for mode in ("direction", "phases"))
    assert phased.action_space.shape == (1024 if variant == "RISBeam" else 256,)
    np.testing.assert_allclose(oracle_rates(phased), oracle_rates(turned), atol=1e-3)


def test_the_oracle_obeys_the_limit_of_a_step():
    env = SteeringEnv("RISBeam", {"motion.speed": [40, 40], "steering.blockage": False})
    env.reset(seed=0)
    steps = [(action := env.oracle_action(), *env.step(action)) for _ in range(50)]
    assert max(np.abs(step[0]).max() for step in steps) == 1
    assert min(step[2] - step[5]["aimed_rate"] for step in steps) < -1


@pytest.mark.parametrize("motion", ["straight", "back_and_forth", "bezier"])
def test_an_episode_does_not_depend_on_the_size_of_its_blocks(motion, monkeypatch):
    env = SteeringEnv("DMABeam", {"motion.kind": motion})
    whole = oracle_rates(env)
    monkeypatch.setattr(steering, "_MOST_BLOCK_FRAMES", 7)
    np.testing.assert_allclose(oracle_rates(env), whole, rtol=1e-6)


def test_a_beam_follows_the_strongest_path_of_a_traced_scene():
    env = SteeringEnv("DMABeam", {"propagation.kind": "traced", "motion.speed": [1, 2]})
    followed = np.mean([oracle_rates(env, seed).mean() for seed in range(3)])
    held = []
    for seed in range(3):
        env.reset(seed=seed)
        held += [env.step([0])[1] for _ in range(200)]
    assert followed > 1.2 * np.mean(held)


@pytest.mark.parametrize(
    ("variant", "config", "cause"),
    [
        ("RISBeam", {"bands.mmwave.direct": True}, "direct = false"),
        ("RISBeam", {"bands.mmwave.surfaces.ris.stride": 2}, "stride = 1"),
        ("RISBeam", {"bands.mmwave.p_uplink": 0.5}, "p_uplink = 1"),
        ("RISBeam", {"bands.mmwave.ue.antennas": 2}, "antennas = 1"),
        ("RISBeam", {"noise.enabled": False}, "noise.enabled = true"),
        ("RISBeam", {"impairments.random_phase": True}, "random_phase has no effect"),
        ("RISBeam", {"headline": "online_axial"}, "headline has no effect"),
        ("RISBeam", {"steering.phase_bits": 0}, "phase_bits"),
        ("RISBeam", {"steering.action": "phase"}, "Did you mean 'phases'"),
        ("DMABeam", {"steering.min_amplitude": 0.2}, "min_amplitude has no effect on steering a DMA"),
        ("DMABeam", {"bands.mmwave.receiver.elements": 1}, "nothing to steer"),
        ("RISTrack", {"steering.phase_bits": 2}, r"takes no \[steering\]"),
        ("RISTrack", {}, "is a tracking task"),
    ],
)
def test_what_cannot_be_steered_is_refused_with_the_cause(variant, config, cause):
    with pytest.raises(RisenvError, match=cause):
        SteeringEnv(variant, config)


def test_a_steering_task_has_no_episodes_of_csi():
    with pytest.raises(RisenvError, match="steering task"):
        TrackingEnv("RISBeam")
    with pytest.raises(RisenvError, match="steering task"):
        risenv.dataset("RISBeam", split="train", episodes=1)


@both
@pytest.mark.parametrize("action", ["direction", "phases"])
def test_the_picture_is_brightest_where_the_beam_points(variant, action):
    env = SteeringEnv(variant, {"steering.action": action}, "rgb_array")
    env.reset(seed=0, options={"trajectory": [7, 12, 1.5]})
    first = env.render()
    env.step(env.oracle_action())
    assert (first != env.render()).any()
    image, controls = env._picture._gain, env.site.controls
    gain, (left, right, bottom, top) = image.get_array(), image.get_extent()
    y, x = np.divide(np.unravel_index(gain.argmax(), gain.shape), np.subtract(gain.shape, 1))
    brightest = np.array([left + x * (right - left), bottom + y * (top - bottom), 1.5])
    assert (
        np.abs((controls.toward(brightest) - controls.toward(np.array([7, 12, 1.5]))) / controls.widths).max()
        < 0.2
    )
