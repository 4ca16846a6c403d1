"""radiomap's own patterns: the measurement that it learns them through, and tracking with them."""

import gymnasium as gym
import numpy as np
import pytest
import torch

import risenv
from risenv.episodes.dataset import channels
from risenv.episodes.sources import open_source
from tests.trackers.small import online
from tests.trackers.test_origin import QUICK
from trackers.frames import streams_of
from trackers.radiomap import patterns
from trackers.radiomap.patterns import Measurements, Patterns

HARDWARE = {
    "plain": {},
    "lossy, two bits, two antennas": {
        "bands.mmwave.receiver": {"attenuation": 17.34, "chain_noise_db": 10},
        "bands.mmwave.pilots.phase_bits": 2,
        "bands.mmwave.ue.antennas": 2,
        "impairments.evm_db": -15,
    },
}


@pytest.fixture(autouse=True)
def quick_start(monkeypatch):
    monkeypatch.setattr(patterns, "_START_UPDATES", 10)


@pytest.mark.parametrize("hardware", HARDWARE)
def test_the_measurement_gives_the_simulators_signal_and_noise(hardware):
    source = open_source("DMASense", HARDWARE[hardware])
    quiet = open_source(
        "DMASense", HARDWARE[hardware] | {"noise.enabled": False, "impairments.evm_db": False}
    )
    channel, own = streams_of(channels(source, "train", 1)[0].streams), Patterns(4)
    torch.manual_seed(0)
    measure = Measurements(source.site, {"mmwave_pilots": own}, channel)
    ours = measure(measure.compress(channel))["mmwave_pilots"]
    chosen = {0: source.site.pilots["mmwave"].coefficients(own().detach().numpy())}

    def simulated(of):
        frames = [
            risenv.as_complex(block.observation(step, chosen)["mmwave_pilots"])
            for block in of.live("train", 0)
            for step in range(len(block.time))
        ]
        return np.reshape(frames, ours.shape) * of.site.streams["mmwave_pilots"].scale

    signal, scale = simulated(quiet), source.site.streams["mmwave_pilots"].scale
    noises = [
        np.mean(abs(each - signal) ** 2, (0, 2))
        for each in (scale * ours.detach().numpy(), simulated(source))
    ]
    np.testing.assert_allclose(*noises, rtol=0.25)  # five standard errors of a ratio of means of 800
    ours.abs().sum().backward()
    assert own.angles.grad.all()


def test_learned_patterns_are_stored_and_needed(tmp_path):
    config = {"episode.duration": 3}
    trained = risenv.train("radiomap", "DMASense", config=config, episodes=10, options=QUICK["radiomap"])
    trained.save(tmp_path / "w")
    loaded, data = risenv.make_tracker("radiomap", weights=tmp_path / "w"), risenv.dataset("DMASense", "test")
    for tracker in trained, loaded:
        with pytest.raises(risenv.Unsupported, match="learn_patterns=false"):
            online(tracker, data.site, data[0])
    assert loaded.probe()["mmwave_phases"].shape == data.site.pilots["mmwave"].shape
    np.testing.assert_array_equal(loaded.probe()["mmwave_phases"], trained.probe()["mmwave_phases"])
    risenv.check_tracker(loaded, "DMASense", config=config)


def test_the_shipped_patterns_reach_the_target():
    env, tracker, errors = gym.make("risenv/DMASense-v0").unwrapped, risenv.make_tracker("radiomap"), []
    for seed in range(12):
        tracker.reset(env.site)
        obs, done = env.reset(seed=seed, options=tracker.probe())[0], False
        while not done:
            tracker.observe(obs)
            obs, reward, done, _, _ = env.step({"position": tracker.estimate(), **tracker.probe()})
            errors.append(-reward)
    assert 0 < np.mean(errors) < 0.15
