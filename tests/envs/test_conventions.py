"""What every registered environment promises."""

import copy
import multiprocessing
import pickle
import random
import warnings
from concurrent.futures import ProcessPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence

from risenv.config.variants import about, find_variant, variant_id, variant_names

IDS = [variant_id(name) for name in variant_names()]
FAMILIES = [variant_id(name) for name in variant_names() if "-" not in name]
every_id = pytest.mark.parametrize("env_id", IDS)

# Tracking actions are in metres, and CSI keeps its axes.
EXPECTED_ADVICE = "symmetric and normalized|unconventional shape|flatten the observation"
EXPECTED_ADVICE += "|action space is not based off a numpy array"  # Stable-Baselines3 needs wrap_sensing


def arrays(value):
    if isinstance(value, dict | tuple):
        return [a for item in (value.values() if isinstance(value, dict) else value) for a in arrays(item)]
    return [value] if isinstance(value, np.ndarray) else []


def boxes(space):
    return list(space.values()) if isinstance(space, gym.spaces.Dict) else [space]


def part_way(space, share):
    if isinstance(space, gym.spaces.Dict):
        return {key: part_way(box, share) for key, box in space.items()}
    return (space.low + share * (space.high - space.low)).astype(space.dtype)


def play(env, steps):
    """Go on for some steps, over the ends of episodes, with fixed actions."""
    space, outcomes = env.action_space, []
    for share in np.linspace(0.2, 0.9, steps):
        outcomes.append(env.step(part_way(space, share)))
        if any(outcomes[-1][2:4]):
            outcomes.append(env.reset())
    return outcomes


@every_id
def test_both_libraries_checkers_pass(env_id):
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        if about(find_variant(env_id)).task == "tracking":
            warnings.filterwarnings("ignore", f"(?s).*({EXPECTED_ADVICE})")
        check_env(gym.make(env_id).unwrapped, skip_render_check=env_id not in FAMILIES)
        check_for_sb3(gym.make(env_id))


@every_id
def test_the_spec_survives_json_with_its_overrides(env_id):
    env = gym.make(env_id, config={"episode": {"duration": 2.0}})
    again = gym.make(EnvSpec.from_json(env.spec.to_json()))
    assert again.unwrapped.site.duration == 2
    assert data_equivalence(env.reset(seed=1), again.reset(seed=1), exact=True)


@every_id
def test_bounds_are_finite_and_hold_every_observation(env_id):
    env = gym.make(env_id)
    observed = env.observation_space
    for box in *boxes(env.action_space), *boxes(observed):
        assert box.is_bounded()
        assert (box.low < box.high).all()
    env.reset(seed=0)
    assert all(outcome[0] in observed for outcome in play(env, 110))


@every_id
def test_every_returned_array_is_a_fresh_copy(env_id):
    env, spoiled = gym.make(env_id), gym.make(env_id)
    expected = [env.reset(seed=2), *(outcome for _ in range(20) for outcome in play(env, 1))]
    outcomes = [spoiled.reset(seed=2)]
    while expected:
        for outcome in outcomes:
            assert data_equivalence(outcome, expected.pop(0), exact=True)
            for values in arrays(outcome):
                assert values.base is None
                values.fill(7)
        outcomes = play(spoiled, 1)


@every_id
def test_pickle_and_deepcopy_work_mid_episode(env_id):
    env = gym.make(env_id)
    env.reset(seed=3)
    play(env, 3)
    twins = pickle.loads(pickle.dumps(env)), copy.deepcopy(env)
    expected = tuple(play(env, 70))
    for twin in twins:
        assert data_equivalence(tuple(play(twin, 70)), expected, exact=True)


@every_id
def test_no_global_generator_is_read_or_written(env_id):
    outcomes = []
    for seed in 1, 2:
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        before = random.getstate(), np.random.get_state()  # noqa: NPY002
        env = gym.make(env_id)
        env.reset(seed=5)
        gym.make(env_id).reset(seed=seed)  # another environment has no effect either
        outcomes.append(tuple(play(env, 12)))
        assert data_equivalence((random.getstate(), np.random.get_state()), before)  # noqa: NPY002
    assert data_equivalence(*outcomes, exact=True)
    assert not data_equivalence(env.reset(seed=5), env.reset(seed=6))


def test_a_spawned_worker_needs_no_import():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        made = list(pool.map(gym.make, [f"risenv:{env_id}" for env_id in IDS]))
    for env_id, env in zip(IDS, made, strict=True):
        assert data_equivalence(env.reset(seed=0), gym.make(env_id).reset(seed=0), exact=True)


@pytest.mark.parametrize(
    ("env_id", "mode"), [*((env_id, "sync") for env_id in IDS), *((env_id, "async") for env_id in FAMILIES)]
)
def test_a_vector_environment_reproduces_single_ones(env_id, mode):
    options = {"context": "spawn"} if mode == "async" else {}
    vector, single = gym.make_vec(f"risenv:{env_id}", 2, mode, options), gym.make(env_id)
    vector.reset(seed=10)
    single.reset(seed=11)
    vector.action_space.seed(0)
    actions = vector.action_space.sample()
    batch, rewards, *_ = vector.step(actions)
    vector.close()
    obs, reward, *_ = single.step(list(gym.vector.utils.iterate(vector.action_space, actions))[1])
    assert data_equivalence(
        list(gym.vector.utils.iterate(vector.observation_space, batch))[1], obs, exact=True
    )
    assert rewards[1] == reward


@every_id
def test_it_renders_a_picture_that_changes(env_id):
    env = gym.make(env_id, render_mode="rgb_array")
    env.reset(seed=0)
    first = env.render()
    play(env, 2)
    assert (first.dtype, first.ndim, first.shape[2]) == (np.uint8, 3, 3)
    assert (env.render() != first).any()


@pytest.mark.parametrize("env_id", FAMILIES)
def test_record_video_writes_a_film(env_id, tmp_path):
    from moviepy import VideoFileClip

    env = gym.make(env_id, render_mode="rgb_array")
    recorder = gym.wrappers.RecordVideo(env, tmp_path / "films", lambda n: n == 0, disable_logger=True)
    recorder.reset(seed=0)
    play(recorder, 3)
    shape = env.render().shape
    recorder.close()
    with VideoFileClip(next(tmp_path.glob("films/*.mp4"))) as film:
        assert film.get_frame(0).shape == shape
        assert film.n_frames >= 3
