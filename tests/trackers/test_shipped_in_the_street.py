"""The shipped weights keep the order that the manual reports, on a few validation episodes."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import risenv
from tests.trackers.small import online


def errors(names, env, episodes=8):
    data = risenv.dataset(env, "validation", episodes)
    played = list(data)
    return [
        np.concatenate(
            [np.linalg.norm(online(tracker, data.site, one) - one.position, axis=1) for one in played]
        ).mean()
        for tracker in map(risenv.make_tracker, names)
    ]


def test_on_dmatrack_each_stage_helps_and_radiomap_halves_the_error():
    radiomap, kalman, ar, first, knn = errors(
        ["radiomap", "mmhsa-kalman", "mmhsa-ar", "mmhsa", "knn"], "DMATrack"
    )
    assert kalman < ar < first < knn < 0.6
    assert radiomap < 0.5 * ar


def test_in_noise_radiomap_stays_well_ahead():
    radiomap, ar = errors(["radiomap@DMATrack-Noisy", "mmhsa-ar@DMATrack-Noisy"], "DMATrack-Noisy")
    assert radiomap < 0.7 * ar < 0.5


def test_knn_takes_the_fingerprints_of_the_sites_family():
    knn, centre = errors(["knn", "centre"], "RISTrack")
    assert knn < 0.4 * centre


def test_the_example_prints_scores_and_draws(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", "--quick"])
    found = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "dma_tracking.py"))
    assert found["clear"].summary().score.max() < 1
    assert {file.name for file in tmp_path.glob("*.png")} == {"dma_errors.png", "dma_tracks.png"}


@pytest.mark.parametrize("name", ["radiomap", "mmhsa-kalman"])
@pytest.mark.parametrize("env", ["DMATrack", "DMATrack-Lossy", "DMATrack-Noisy"])
def test_the_95_percent_region_holds_about_that(name, env):
    data, tracker, inside = risenv.dataset(env, "adapt", 20), risenv.make_tracker(f"{name}@DMATrack"), []
    for episode in data:
        tracker.reset(data.site)
        for obs, truth in zip(episode.observations(), episode.position, strict=True):
            tracker.observe(obs)
            error = (tracker.estimate() - truth)[:2]
            inside.append(error @ np.linalg.solve(tracker.covariance()[:2, :2], error) < 5.991)
    assert 0.9 <= np.mean(inside) <= 0.98
