"""The schedule, and what a frame may and may not depend on."""

import collections
import itertools
import tracemalloc

import numpy as np
import pytest
from scipy import stats

import risenv
from risenv.episodes import simulator, tracking
from risenv.episodes.episode import join
from risenv.episodes.sources import open_source
from risenv.episodes.splits import SPLITS
from tests.support import ONE_BAND, assert_same_episode

TINY = {f"bands.{band}": {"subcarriers": 2, "surfaces.ris": False} for band in ("sub6", "mmwave")}


def traffic(sub6, mmwave, duration):
    config = {"bands.sub6.p_uplink": sub6, "bands.mmwave.p_uplink": mmwave, "episode.duration": duration}
    return open_source("RISTrack", TINY | config)


@pytest.mark.parametrize("rates", [(0.1, 0.3), (0.5, 0.05)])
def test_schedules_are_independent_draws_given_one_transmission(rates):
    source, counts = traffic(*rates, 0.02), collections.Counter()
    for index in range(5000):
        episode, table = source.episode("train", index), np.zeros((2, 2), int)
        table[np.rint(episode.time / 0.01).astype(int)] = episode.scheduled
        counts[tuple(table.ravel())] += 1
    outcomes = list(itertools.product((0, 1), repeat=4))[1:]
    chances = np.array([np.where(outcome, rates * 2, 1 - np.array(rates * 2)).prod() for outcome in outcomes])
    assert (
        stats.chisquare([counts[outcome] for outcome in outcomes], chances / chances.sum() * 5000).pvalue
        > 1e-3
    )


def test_a_tiny_rate_gives_one_step_at_a_uniform_time():
    episodes = list(risenv.dataset(traffic(1e-9, 3e-9, 0.5), episodes=1000))
    assert {len(episode) for episode in episodes} == {1}
    assert np.mean([episode.scheduled[0, 1] for episode in episodes]) == pytest.approx(0.75, abs=0.05)
    assert np.mean([episode.time[0] for episode in episodes]) == pytest.approx(0.245, abs=0.02)


def test_a_stream_is_zero_exactly_where_its_band_is_silent():
    source = open_source("RISTrack")
    for episode in risenv.dataset(source, episodes=10):
        assert episode.scheduled.any(axis=1).all()
        for name, stream in source.site.streams.items():
            heard = episode.streams[name].reshape(len(episode), -1).any(axis=1)
            np.testing.assert_array_equal(heard, episode.scheduled[:, source.site.bands.index(stream.band)])


@pytest.mark.parametrize("env", ["RISTrack", "RISTrack-Chaotic", "RISTrack-Field", "DMATrack-Lossy"])
@pytest.mark.parametrize("block_bytes", [1, 200_000])
def test_frames_do_not_depend_on_the_block_size(env, block_bytes, monkeypatch):
    monkeypatch.setattr(tracking, "BLOCK_BYTES", block_bytes)
    source = open_source(env)
    blocks = list(source.blocks("test", 4))
    assert len(blocks) > 1
    assert_same_episode(join(blocks), source.episode("test", 4))


def test_removing_a_band_or_a_link_leaves_the_rest_unchanged():
    whole = open_source("RISTrack-Field").episode("train", 1)
    part = open_source("RISTrack-Field", {"bands.sub6": False, "bands.mmwave.direct": False}).episode(
        "train", 1
    )
    kept = whole.scheduled[:, 1] == 1
    np.testing.assert_array_equal(part.position, whole.position[kept])
    np.testing.assert_array_equal(part.streams["mmwave_ris"], whole.streams["mmwave_ris"][kept])


def test_a_sweep_over_noise_keeps_the_tracks_the_scatterers_and_the_draws():
    clean, low, high = (
        open_source("RISTrack", {"noise": noise}).episode("test", 2).streams["mmwave_ris"]
        for noise in ({"enabled": False}, {"snr_db": 20}, {"snr_db": 0})
    )
    np.testing.assert_allclose(high - clean, 10 * (low - clean), atol=1e-4)


def test_no_two_splits_share_an_episode():
    keys = [simulator.episode_key(split, index) for split in (*SPLITS, "env") for index in range(3000)]
    assert len(set(keys)) == len(keys)


def test_any_number_of_bands_and_surfaces():
    wall = {"position": [100, 0, 8], "normal": [-1, 0, 0], "shape": [2, 5]}
    mid = {"carrier": 12e9, "bandwidth": 50e6, "subcarriers": 7, "receiver": {"position": [0, 9, 9]}}
    data = risenv.dataset("RISTrack", config={"bands.mid": mid, "bands.mmwave.surfaces.wall": wall})
    assert data.site.bands == ("sub6", "mid", "mmwave")
    assert data[0].streams["mid_direct"].shape == (50, 1, 1, 1, 7, 2)
    assert data[0].streams["mmwave_wall"].shape == (50, 2, 2, 10, 66, 2)


def test_a_256_by_256_surface_works():
    surface = {"bands.mmwave.surfaces.ris": {"shape": [256, 256], "stride": 1}, "bands.mmwave.subcarriers": 8}
    block = next(open_source("RISTrack", ONE_BAND | surface).blocks("train", 0))
    assert block.streams["mmwave_ris"].shape == (1, 2, 2, 65_536, 8, 2)


def test_a_whole_episode_past_the_limit_is_refused_but_streams():
    source = open_source("RISTrack-Busy", {"episode.duration": 50_000})
    with pytest.raises(risenv.RisenvError, match="limit is 16 GiB"):
        source.episode("train", 0)
    assert len(next(source.blocks("train", 0))) > 1


def peak_bytes(items):
    tracemalloc.start()
    try:
        collections.deque(items, maxlen=0)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_is_flat_over_many_episodes():
    data = risenv.dataset(traffic(1, 1, 0.02), episodes=3000)
    data[0]  # compiles
    assert peak_bytes(data) < peak_bytes(data[:300]) + 10_000


def test_memory_is_flat_over_a_one_hour_episode():
    minute, hour = (traffic(0.1, 0.1, duration) for duration in (360, 3600))
    minute.episode("train", 0)  # compiles
    assert peak_bytes(hour.blocks("train", 0)) < 1.2 * peak_bytes(minute.blocks("train", 0))
