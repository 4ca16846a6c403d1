import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

import risenv
from baselines.tcn import TCN
from risenv.errors import RisenvError
from tests.trackers.x2track.support import batch_of, follow
from trackers.x2track import X2Track
from trackers.x2track.samples import CONTEXT
from trackers.x2track.streaming import Period

FLOAT16_INPUT = 0.05  # metres: training rounds its input to float16, and tracking does not


def steps(episode, rows):
    streams = {name: csi[rows] for name, csi in episode.streams.items()}
    arrays = {name: getattr(episode, name)[rows] for name in ("time", "scheduled", "position")}
    return replace(episode, streams=streams, **arrays)


@torch.no_grad()
def whole_sequence(network, episode):
    by_sample = network(batch_of(network, [episode])).numpy() + network.regressor.centre
    counts = episode.scheduled.sum(1).astype(int)
    return np.add.reduceat(by_sample, np.cumsum(counts) - counts) / counts[:, None]


def test_streaming_equals_the_whole_sequence(scrambled, episodes):
    episode = next(each for each in episodes if each.scheduled.all(1).any())
    online, smoothed = follow(scrambled, episodes.site, episode)
    prefixes = [
        whole_sequence(scrambled.network, steps(episode, slice(n + 1)))[-1] for n in range(len(episode))
    ]
    np.testing.assert_allclose(online, prefixes, atol=FLOAT16_INPUT)
    np.testing.assert_allclose(smoothed, whole_sequence(scrambled.network, episode), atol=FLOAT16_INPUT)
    uses_later_samples = np.abs(online - smoothed).max() > 10 * FLOAT16_INPUT
    assert uses_later_samples == (scrambled.name != "nonseq")


@torch.no_grad()
def test_padding_and_batch_mates_change_nothing(scrambled, episodes):
    network = scrambled.network
    alone = torch.cat([network(batch_of(network, [episode])) for episode in episodes])
    torch.testing.assert_close(network(batch_of(network, episodes)), alone, atol=1e-3, rtol=0)


def test_saved_and_pickled_trackers_give_the_same_estimates(scrambled, episodes, tmp_path):
    expected = follow(scrambled, episodes.site, episodes[0])
    scrambled.save(tmp_path / "w.safetensors")
    loaded = type(scrambled)()
    loaded.load(tmp_path / "w.safetensors")
    for other in loaded, pickle.loads(pickle.dumps(scrambled)):
        np.testing.assert_array_equal(follow(other, episodes.site, episodes[0]), expected)


def test_silence_and_zeros_give_finite_estimates(scrambled, episodes):
    episode = episodes[0]
    scheduled = episode.scheduled.copy()
    scheduled[[0, 2]] = 0
    streams = {name: 0 * csi for name, csi in episode.streams.items()}
    online, smoothed = follow(
        scrambled, episodes.site, replace(episode, scheduled=scheduled, streams=streams)
    )
    np.testing.assert_array_equal(online[0], episodes.site.area.centre)
    np.testing.assert_array_equal(online[2], online[1])
    assert smoothed.shape == online.shape and np.isfinite([online, smoothed]).all()


class Windows:
    """Stands for a network. It places a sample at (its number, samples before it, samples after it)."""

    def __init__(self):
        self.times = []

    def features(self, band, obs):
        return obs["number"]

    def tag(self, features, bands, times):
        return np.column_stack([features, times])

    def locate(self, tokens):
        numbers, times = np.concatenate(tokens).T
        self.times.append(times)
        places = np.arange(len(numbers))
        return np.stack([numbers, places, places[::-1]], 1)


@pytest.mark.parametrize(("gap", "window"), [(1e-3, CONTEXT), (2**-6, 33), (0.75, 1)])
def test_a_long_period_is_read_in_windows_like_those_of_training(gap, window):
    network, count = Windows(), 500
    period = Period(network, [0], span=0.5)
    for number in range(count):
        period.observe({"scheduled": [1], "time": [number * gap], "number": number})
        assert period.estimate().tolist() == [number, min(number, window - 1), 0]
    numbers, before, after = period.smooth().T
    assert numbers.tolist() == list(range(count))
    assert (before + after + 1 == window).all()
    assert min(before[window:].min(), after[:-window].min()) >= window // 4 - 1
    times = np.concatenate(network.times)
    assert times.min() >= 0 and times.max() <= 0.5


def test_wrong_weights_are_clear_errors(episodes, tmp_path):
    shipped = X2Track.shipped_weights()["RISTrack"]
    (tmp_path / "cut").write_bytes(shipped.read_bytes()[:-100])
    save_file({"x": np.zeros(1)}, tmp_path / "foreign")
    for name, cause in ("cut", "truncated"), ("foreign", "not the weights"), ("absent", "no weights file"):
        with pytest.raises(RisenvError, match=cause):
            X2Track().load(tmp_path / name)
    with pytest.raises(RisenvError, match="weights of x2track, not of tcn"):
        TCN().load(shipped)
    with pytest.raises(RisenvError, match="trained with width=48"):
        X2Track(width=8).load(shipped)
    with pytest.raises(RisenvError, match="has no weights"):
        X2Track().reset(episodes.site)


@pytest.mark.parametrize("config", [{"bands.sub6": False}, {"bands.mmwave.subcarriers": 32}])
def test_weights_for_another_site_are_refused(config):
    with pytest.raises(RisenvError, match="for another site"):
        risenv.make_tracker("x2track").reset(risenv.load_site("RISTrack", config=config))


@pytest.mark.parametrize("name", ["x2track", "birnn", "tcn", "nonseq"])
def test_the_shipped_networks_keep_the_protocol(name):
    risenv.check_tracker(name)
