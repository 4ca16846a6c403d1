"""What holds for every learner that places single frames: mmhsa and its second stages, radiomap and knn."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import risenv
from tests.trackers.small import SMALL_DMA, online

QUICK = {"progress": False, "filter_updates": 2, "batch_size": 64}
OPTIONS = {
    "mmhsa-kalman": QUICK | {"patch": 16, "width": 32, "blocks": 2, "learning_rate": 0.01},
    "radiomap": QUICK | {"modes": 24, "beams": 48, "width": 48, "layers": 2},
    "knn": {"dimensions": 16},
}
THREE_BANDS = {
    "bands.mmwave.subcarriers": 6,
    "bands.mmwave.surfaces.far": {"position": [50, -50, 9], "normal": [0, 1, 0], "shape": [3, 5]},
    "bands.low": {
        "carrier": 2e9,
        "bandwidth": 1e7,
        "subcarriers": 3,
        "p_uplink": 0.2,
        "ue": {"antennas": 1},
        "receiver": {"kind": "dma", "position": [0, 0, 9], "normal": [1, 0, 0], "strips": 2, "elements": 3},
    },
}

every_learner = pytest.mark.parametrize("name", OPTIONS)


def train(name, env="DMATrack", config=SMALL_DMA, episodes=4, epochs=1, **more):
    options = OPTIONS[name] | ({} if name == "knn" else {"epochs": epochs})
    return risenv.train(name, env, config=config, episodes=episodes, options=options, **more)


@cache
def trained(name):
    return train(name, episodes=100, epochs=2)


@cache
def held_out():
    return risenv.dataset("DMATrack", "test", 8, config=SMALL_DMA)


def error(tracker):
    data = held_out()
    return np.mean([np.linalg.norm(online(tracker, data.site, one) - one.position, axis=1) for one in data])


@every_learner
def test_a_tiny_run_halves_the_error_of_the_centre(name):
    assert error(trained(name)) < 0.5 * error(risenv.make_tracker("centre"))


@every_learner
def test_it_keeps_the_protocol_and_reloads_to_the_same_estimates(name, tmp_path):
    risenv.check_tracker(trained(name), "DMATrack", config=SMALL_DMA)
    trained(name).save(tmp_path / "weights")
    assert error(risenv.make_tracker(name, weights=tmp_path / "weights")) == error(trained(name))


@pytest.mark.parametrize(("name", "stage"), [("mmhsa-kalman", "kalman"), ("radiomap", "motion")])
def test_the_filter_keeps_the_noise_of_training(name, stage):
    quiet, loud = (risenv.load_site("DMATrack", SMALL_DMA | {"noise.snr_db": snr}) for snr in (10, -10))
    motion = getattr(trained(name).network, stage)
    assert motion.noise_ratio(held_out().site) == pytest.approx(1)
    assert motion.noise_ratio(loud) == pytest.approx(100 * motion.noise_ratio(quiet))


@every_learner
def test_a_seed_reproduces(name):
    assert error(train(name, seed=3)) == error(train(name, seed=3))


@every_learner
def test_three_bands_with_two_surfaces_and_a_dma_train(name):
    tracker = train(name, "RISTrack", THREE_BANDS, episodes=12)
    data = risenv.dataset("RISTrack", "test", config=THREE_BANDS)
    track = online(tracker, data.site, data[0])
    assert np.isfinite(track).all()
    assert np.ptp(track, axis=0).all()


@every_learner
def test_steps_without_truth_are_left_out(name):
    data = risenv.dataset("DMATrack", episodes=4, config=SMALL_DMA)
    gaps = [np.arange(50) % 3 == 0, np.ones(50, bool), np.arange(50) > 9, np.zeros(50, bool)]
    episodes = [
        replace(one, position=np.where(gap[:, None], np.nan, one.position))
        for one, gap in zip(data, gaps, strict=True)
    ]
    tracker = type(trained(name))(**trained(name).options.model_dump())
    tracker.fit(risenv.TrainingData(data.site, episodes, ()), seed=0)
    assert error(tracker) < 15
    with pytest.raises(risenv.RisenvError, match="No step of these episodes has a known position"):
        tracker.fit(risenv.TrainingData(data.site, episodes[1:2], ()), seed=0)


@every_learner
def test_weights_for_another_site_are_refused(name):
    with pytest.raises(risenv.RisenvError, match="for another site"):
        trained(name).reset(risenv.load_site("DMATrack"))


@pytest.mark.parametrize("name", ["radiomap", "knn"])
def test_a_frames_common_phase_changes_nothing(name):
    site, episode = held_out().site, held_out()[0]
    turned = replace(
        episode, streams={"mmwave_dma": episode.streams["mmwave_dma"][..., ::-1] * np.float32([-1, 1])}
    )
    np.testing.assert_allclose(
        online(trained(name), site, turned), online(trained(name), site, episode), atol=1e-3
    )
