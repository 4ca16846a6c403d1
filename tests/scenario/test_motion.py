"""Tracks against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from risenv.episodes.sources import open_source

KINDS = ["straight", "back_and_forth", "bezier", "still"]
VAST = {"low": [-1e6] * 3, "high": [1e6] * 3}
FRAMES = np.arange(50) * 0.01


def tracks(config, count, times=FRAMES):
    """Shape (count, times, 3)."""
    source = open_source("RISTrack", config)
    return np.array([source.track("train", index)[0](times) for index in range(count)])


@given(
    st.sampled_from(KINDS),
    st.tuples(*[st.sampled_from([0, 0.3, 4, 100])] * 3),
    st.sampled_from([0.5, 3, 60]),
)
def test_tracks_stay_in_the_area_and_under_the_speed(kind, size, duration):
    low = np.array([5, -3, 1.5])
    config = {"motion.kind": kind, "area": {"low": low, "high": low + size}, "episode.duration": duration}
    points = tracks(config, 5, np.linspace(0, duration, 301))
    assert ((low <= points) & (points <= low + size)).all()
    assert np.linalg.norm(np.diff(points, axis=1), axis=2).max() <= 10.1 * duration / 300


def test_straight_tracks_are_uniform_in_start_speed_and_direction():
    points = tracks({"area": VAST, "motion.speed": [2, 6]}, 2000, np.array([0, 0.25, 0.5]))
    velocity = (points[:, 2] - points[:, 0]) / 0.5
    speed = np.linalg.norm(velocity, axis=1)
    np.testing.assert_allclose(points[:, 1], points[:, 0] + velocity * 0.25, rtol=0, atol=1e-8)
    heading = velocity / speed[:, None]  # each part of a uniform direction is uniform, by Archimedes
    for share in (speed - 2) / 4, *(heading.T + 1) / 2, *(points[:, 0].T / 2e6 + 0.5):
        assert stats.kstest(share, "uniform").pvalue > 1e-3


def test_a_flat_area_does_not_slow_the_ue():
    points = tracks({"area": {"low": [-1e6, -1e6, 1], "high": [1e6, 1e6, 1]}, "motion.speed": [3, 3]}, 20)
    assert np.linalg.norm(np.diff(points, axis=1), axis=2) == pytest.approx(0.03, abs=1e-8)


def test_a_ue_bounces_like_a_ball():
    config = {"area": {"low": [10, 0, 0], "high": [11, 0, 0]}, "motion.speed": [4, 4]}
    x = tracks(config, 10, np.arange(1001) * 0.0005)[..., 0]
    assert x[:, -1] == pytest.approx(x[:, 0])  # 2 m is there and back
    assert x.min(axis=1) == pytest.approx(10, abs=2e-3)
    assert x.max(axis=1) == pytest.approx(11, abs=2e-3)


def test_back_and_forth_reverses_in_one_frame_of_ten():
    moves = np.diff(
        tracks({"area": VAST, "motion": {"kind": "back_and_forth", "speed": [5, 5]}}, 200), axis=1
    )
    cosines = (moves[:, 1:] * moves[:, :-1]).sum(axis=2) / 0.05**2
    assert abs(cosines) == pytest.approx(1, abs=1e-4)
    assert (cosines < 0).mean() == pytest.approx(0.1, abs=0.012)


def test_a_bezier_track_curves_at_constant_speed():
    points = tracks(
        {"area": VAST, "motion": {"kind": "bezier", "speed": [8, 8]}}, 30, np.linspace(0, 0.5, 401)
    )
    moves = np.linalg.norm(np.diff(points, axis=1), axis=2)
    assert moves.sum(axis=1) == pytest.approx(4, rel=2e-3)
    assert np.quantile(abs(moves / 0.01 - 1), 0.99) < 0.01
    assert np.median(np.linalg.norm(points[:, -1] - points[:, 0], axis=1)) < 3.2


def test_without_a_speed_a_bezier_track_joins_uniform_points():
    ends = tracks({"motion": {"kind": "bezier", "speed": False}}, 500, np.array([0, 0.5]))
    for share in ((ends - [0, -50, 0]) / [100, 100, 10]).reshape(500, 6).T:
        assert stats.kstest(share, "uniform").pvalue > 1e-3


def test_a_still_ue_stays():
    assert not np.ptp(tracks({"motion.kind": "still"}, 5), axis=1).any()
