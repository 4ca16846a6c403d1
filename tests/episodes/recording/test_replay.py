"""A recording stands in for the environment that it was made from."""

import json
import os
import pickle
import zlib
from dataclasses import asdict

import gymnasium as gym
import h5py
import numpy as np
import pandas as pd
import pytest

import risenv
from risenv import RisenvError
from risenv.episodes.sources import open_source
from risenv.episodes.splits import SPLITS
from tests.support import assert_same_episode


class Listener:
    """Its estimate depends on every number that it is given."""

    def reset(self, site):
        self.site, self.total = site, 0.0

    def observe(self, obs):
        self.total += sum(float(values.sum(dtype=float)) for values in obs.values())

    def estimate(self):
        return self.site.area.centre + np.sin(self.total)


class Mean(Listener):
    """A learner that answers the mean of its labels, and keeps what it was given."""

    def fit(self, data, *, seed):
        self.data, self.mean = data, np.nanmean(np.concatenate([e.position for e in data.train]), axis=0)

    def adapt(self, data, *, seed):
        self.data, self.mean = data, np.nanmean(np.concatenate([e.position for e in data.labelled]), axis=0)

    def estimate(self):
        return self.mean

    def save(self, path):
        path.write_text(json.dumps(self.mean.tolist()))

    def load(self, path):
        self.mean = np.array(json.loads(path.read_text()))


@pytest.mark.parametrize(
    "variant", ["RISTrack", "RISTrack-MovedRIS", "RISTrack-Field", "RISTrack-Busy", "DMATrack-Lossy"]
)
def test_replay_is_bit_for_bit_and_scores_the_same(variant, tmp_path):
    path = tmp_path / "csi.h5"
    assert risenv.record(path, variant, {"validation": 1, "test": 3}) == {"validation": 1, "test": 3}
    live, replayed = open_source(variant), open_source(path)
    for split, index in ("test", 0), ("test", 2), ("validation", 0):
        assert_same_episode(live.episode(split, index), replayed.episode(split, index))
    np.testing.assert_equal(asdict(replayed.site), asdict(live.site))
    assert (replayed.headline, replayed.source_domain) == (live.headline, live.source_domain)

    first, second = (risenv.evaluate(Listener, env, episodes=3) for env in (variant, path))
    pd.testing.assert_frame_equal(
        *(r.samples().drop(columns="env") for r in (first, second)), check_exact=True
    )
    assert first[0].score == second[0].score


def test_the_geometric_tracker_scores_the_same_in_a_worker(tmp_path):
    risenv.record(tmp_path / "csi.h5", "RISTrack", {"test": 4})
    (live,) = risenv.evaluate("geometric", "RISTrack", episodes=4)
    (replayed,) = risenv.evaluate("geometric", tmp_path / "csi.h5", workers=1)
    np.testing.assert_allclose(replayed.scores, live.scores, rtol=1e-9)


def test_training_and_adaptation_get_the_same_data(original):
    live, replayed = risenv.train(Mean(), "RISTrack", episodes=3), risenv.train(Mean(), original)
    np.testing.assert_array_equal(replayed.mean, live.mean)
    assert (len(replayed.data.train), len(replayed.data.validation)) == (3, 3)

    risenv.adapt(live, "RISTrack", labelled=3, unlabelled=3)
    risenv.adapt(replayed, original, source=original)
    np.testing.assert_array_equal(replayed.mean, live.mean)
    assert [episode.position for episode in replayed.data.unlabelled] == [None] * 3
    assert risenv.evaluate(replayed, original)[0].category == "trained in the domain"


def test_the_environment_plays_it_and_pickles_on_the_way(original):
    env = gym.make("risenv/RISTrack-v0", variant=str(original))
    episode = risenv.dataset(original, "test")[1]
    obs, info = env.reset(options={"episode": "test/1"})
    for step in range(len(episode)):
        np.testing.assert_equal(obs, episode.observation(step))
        env = pickle.loads(pickle.dumps(env))
        obs, reward, done, _, info = env.step(info["position"] + [3, 0, 0])
        assert reward == pytest.approx(-1)
    assert done


def test_a_pickle_holds_no_steps_and_notices_another_file(copy):
    data = risenv.dataset(copy, "test")
    packed = pickle.dumps(data)
    assert data[0].time.tobytes() not in packed
    assert_same_episode(pickle.loads(packed)[2], data[2])
    risenv.record(copy, "RISTrack-Noisy", 3, overwrite=True)
    for stale in data, pickle.loads(packed):
        with pytest.raises(RisenvError, match=r"csi\.h5: the file has changed"):
            stale[0]


def test_the_fingerprint_is_of_the_content(original, copy, tmp_path):
    def fingerprint(path, config=None):
        return open_source(path, config).fingerprint

    assert fingerprint(copy.rename(tmp_path / "Mesure à 28 GHz.HDF5")) == fingerprint(original)
    risenv.record(tmp_path / "a.h5", "RISTrack", 1)
    risenv.record(tmp_path / "b.h5", "RISTrack", 1, config={"propagation.reflections": 9})
    changes = {"bands.sub6": False}, {"headline": "online_axial"}, {"splits.test": 1}
    others = [fingerprint(tmp_path / "a.h5"), fingerprint(tmp_path / "b.h5")]
    assert len({fingerprint(original), *others, *(fingerprint(original, c) for c in changes)}) == 6


def test_leaving_out_a_band_drops_its_steps(original):
    whole = risenv.dataset(original, "test")[0]
    part = risenv.dataset(original, "test", config={"bands": {"sub6": False, "mmwave": {"direct": False}}})[0]
    heard = whole.scheduled[:, 1] > 0
    assert list(part.streams) == ["mmwave_ris"]
    assert 0 < heard.sum() < len(heard)
    np.testing.assert_array_equal(part.streams["mmwave_ris"], whole.streams["mmwave_ris"][heard])
    np.testing.assert_array_equal(part.position, whole.position[heard])


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"noise.snr_db": 0}, "CSI is fixed, so noise.snr_db=0 cannot apply"),
        ({"headline": "online_axiel"}, "Did you mean 'online_axial'"),
        ({"bands.sub6": False, "bands.mmwave": False}, "leave no CSI"),
        ({"splits.test": 0.5}, "add up to 0.5"),
        ({"splits.tets": 1}, "Did you mean 'test'"),
    ],
)
def test_an_override_that_cannot_apply_is_refused(original, config, cause):
    with pytest.raises(RisenvError, match=rf"csi\.h5: .*{cause}"):
        open_source(original, config)


def test_a_recording_of_a_recording_keeps_its_episodes(original, tmp_path):
    assert risenv.record(tmp_path / "part.h5", original, {"test": None}) == {"test": 3}
    assert_same_episode(*(risenv.dataset(path, "test")[2] for path in (original, tmp_path / "part.h5")))


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("csi.mat", {}, "must end in .h5"),
        ("csi.h5", {"episodes": 0}, "at least one episode"),
        ("csi.h5", {"episodes": -1}, "whole number"),
        ("csi.h5", {"episodes": 2.5}, "whole number"),
        ("csi.h5", {"episodes": {"tset": 1}}, "Did you mean 'test'"),
        ("csi.h5", {"episodes": 10**12}, "GB is free"),
    ],
)
def test_a_refused_recording_leaves_nothing(tmp_path, name, arguments, cause):
    with pytest.raises(RisenvError, match=cause):
        risenv.record(tmp_path / name, "RISTrack", **arguments)
    assert not list(tmp_path.iterdir())


def test_the_file_is_as_the_manual_says(original):
    """Read with h5py alone, as MATLAB would."""
    episode = risenv.dataset(original, "test")[1]
    with h5py.File(original) as file:
        assert (file.attrs["format"], file.attrs["version"]) == (b"risenv recording", 2)
        site = json.loads(file["header"][()].tobytes().decode("ascii"))["site"]
        number = np.flatnonzero(file["episodes/split"][()] == SPLITS.index("test"))[1]
        steps = slice(*file["episodes/first_step"][number : number + 2])
        np.testing.assert_array_equal(file["time"][steps], episode.time)
        np.testing.assert_array_equal(file["position"][steps], episode.position)
        for name, stream in site["streams"].items():
            sounded = file["scheduled"][:, site["bands"].index(stream["band"])] == 1
            rows = (np.cumsum(sounded) - 1)[steps][sounded[steps]]
            csi = file[f"streams/{name}/csi"][()]
            np.testing.assert_array_equal(csi[rows], episode.streams[name][sounded[steps]])
            np.testing.assert_array_equal(file[f"streams/{name}/crc32"], [zlib.crc32(row) for row in csi])
            np.testing.assert_array_equal(file[f"streams/{name}/los"][steps], episode.los[name])
    assert SPLITS == ("train", "validation", "test", "adapt", "unlabelled")
    assert original.read_bytes()[8] <= 2, "HDF5 1.8 reads superblocks up to version 2"


def test_reading_leaves_no_file_open(original):
    before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    data = [risenv.dataset(original, "test") for _ in range(3)]
    assert all(len(episode) for each in data for episode in each)
    assert len(os.listdir("/dev/fd")) <= before  # noqa: PTH208
