"""`write_recording`: a lab's arrays as an environment."""

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import risenv
from risenv import RisenvError
from risenv.episodes.recording.noise import estimate_noise
from risenv.episodes.recording.splits import DEFAULT_SHARES, divide
from risenv.episodes.sources import open_source
from risenv.episodes.splits import SPLITS
from tests.support import complex_csi

STEPS, EPOCH = 100, 1_780_000_000.123
LAB = {
    "bands.sub6": False,
    "area": {"low": [0, -50, 1], "high": [100, 50, 1]},
    "episode": {"duration": 0.5, "frame": 0.1},
    "bands.mmwave": {"subcarriers": 12, "ue.antennas": 1, "surfaces.ris.shape": [6, 9], "p_uplink": 1},
}


@pytest.fixture(scope="module")
def site():
    return risenv.load_site("RISTrack", LAB)


@pytest.fixture
def lab(site):
    """The arguments of `write_recording`: 20 periods of 5 steps."""
    rng = np.random.default_rng(0)
    csi = {name: risenv.as_complex(rng.normal(0, 300, (STEPS, *s.shape))) for name, s in site.streams.items()}
    position = np.column_stack([np.arange(STEPS), np.zeros(STEPS), np.ones(STEPS)])
    return {"csi": csi, "time": EPOCH + np.arange(STEPS) / 10, "site": site, "position": position}


@pytest.fixture
def write(lab, tmp_path):
    def write(**changes):
        risenv.write_recording(tmp_path / "lab.h5", **lab | changes, overwrite=True)
        return open_source(tmp_path / "lab.h5")

    return write


def in_time_order(source):
    return [source.episode(split, i) for split in DEFAULT_SHARES for i in range(source.count(split))]


def test_the_users_numbers_come_back(lab, write, tmp_path):
    source = write()
    episodes = in_time_order(source)
    assert [source.count(split) for split in DEFAULT_SHARES] == [10, 2, 2, 2, 4]
    np.testing.assert_array_equal(np.concatenate([e.position for e in episodes]), lab["position"])
    np.testing.assert_allclose([e.time for e in episodes], [np.arange(5) / 10] * 20, atol=1e-6)
    for name, stream in source.site.streams.items():
        csi = np.concatenate([complex_csi(episode, name) for episode in episodes])
        np.testing.assert_allclose(csi * stream.scale, lab["csi"][name], rtol=1e-6)
        assert np.mean(abs(csi) ** 2) == pytest.approx(1, rel=0.1)
    with h5py.File(tmp_path / "lab.h5") as file:
        np.testing.assert_allclose(file["episodes/start"], lab["time"][::5], rtol=0, atol=1e-6)


def test_other_spellings_give_the_same_recording(lab, write, tmp_path):
    expected = write().fingerprint
    with h5py.File(tmp_path / "raw.hdf5", "w") as raw:
        raw.update(lab["csi"])
        spellings = [
            {"csi": dict(raw)},
            {"csi": {name: csi.squeeze() for name, csi in lab["csi"].items()}},
            {"csi": {name: np.asfortranarray(csi) for name, csi in lab["csi"].items()}},
            {"csi": {name: csi.astype(">c16") for name, csi in lab["csi"].items()}},
            {"csi": {name: csi.tolist() for name, csi in lab["csi"].items()}},
            {"time": lab["time"][:, None]},
            {"time": lab["time"].tolist(), "position": lab["position"].tolist()},
            {"position": lab["position"][:, :2].astype(int)},
        ]
        assert [write(**spelling).fingerprint for spelling in spellings] == [expected] * len(spellings)


def test_datetimes_are_seconds(write):
    time = np.datetime64("2026-05-01T12:00:00") + np.arange(STEPS) * np.timedelta64(100, "ms")
    np.testing.assert_allclose(write(time=time).episode("test", 3).time, np.arange(5) / 10, atol=1e-6)


def test_subcarriers_in_any_order_and_spacing(lab, write):
    tones = 28e9 + 1e6 * np.array([1, 2, 3, 4, 5, 7, 8, -5, -4, -3, -2])  # as an FFT leaves them
    csi = {name: values[..., :11] for name, values in lab["csi"].items()}
    source = write(csi=csi, frequencies={"mmwave": tones}, noise_variance=dict.fromkeys(csi, 4.0))
    stream = source.site.streams["mmwave_ris"]
    np.testing.assert_array_equal(stream.frequencies, np.sort(tones))
    assert stream.noise_variance * stream.scale**2 == pytest.approx(4)
    found = complex_csi(source.episode("train", 0), "mmwave_ris") * stream.scale
    np.testing.assert_allclose(found, csi["mmwave_ris"][:5][..., np.argsort(tones)], rtol=1e-6)


def test_gaps_in_the_truth_are_unscored_and_counted(lab, write):
    position = lab["position"]
    position[[91, 99], 1] = position[85:90] = np.nan
    position[10:15] = np.nan
    source = write(splits={"train": 0.8, "test": 0.2})
    assert [source.count(split) for split in ("train", "unlabelled", "test")] == [14, 1, 5]
    (result,) = risenv.evaluate("centre", source)
    by_period = abs(position[75:, 0] - 50 + 0 * position[75:, 1]).reshape(5, 5)[[0, 1, 3, 4]]
    assert result.score == pytest.approx(np.nanmean(by_period, axis=1).mean())
    assert result.metrics["unscored_steps"] == 7


def test_with_no_truth_all_is_unlabelled(write):
    source = write(position=None)
    assert {split: source.count(split) for split in SPLITS if source.count(split)} == {"unlabelled": 20}
    with pytest.raises(RisenvError, match="has 0 test episodes"):
        risenv.evaluate("centre", source)


def test_no_period_spans_two_takes(write):
    time, takes = np.r_[np.arange(52), np.arange(48)] / 10, ["walk"] * 52 + ["run"] * 48
    lengths = [len(episode) for episode in in_time_order(write(time=time, takes=takes))]
    assert lengths == [5] * 10 + [2] + [5] * 9 + [3]


def test_lost_packets_are_no_steps(lab, write):
    kept = np.arange(STEPS) % 5 != 2
    for csi in lab["csi"].values():
        csi[~kept] = 0
    zeroed = write()
    np.testing.assert_array_equal(zeroed.episode("train", 0).position[:, 0], [0, 1, 3, 4])
    lab["csi"]["mmwave_ris"][~kept] = np.nan
    assert write(scheduled={"mmwave": kept}).fingerprint == zeroed.fingerprint


def test_the_frame_follows_a_faster_recorder(write):
    assert write().site.frame == 0.1
    assert write(time=EPOCH + np.arange(STEPS) / 500).site.frame == 0.002


def test_physical_gains_replay_as_the_simulator_gave_them(tmp_path):
    data = risenv.dataset("RISTrack", "test", 6)
    streams = data.site.streams
    risenv.write_recording(
        tmp_path / "lab.h5",
        {name: np.concatenate([complex_csi(e, name) for e in data]) * s.scale for name, s in streams.items()},
        np.concatenate([episode.time for episode in data]),
        "RISTrack",
        np.concatenate([episode.position for episode in data]),
        takes=[episode.id for episode in data for _ in episode.time],
        los={name: np.concatenate([episode.los[name] for episode in data]) for name in streams},
        calibrated=True,
        splits={"test": 1},
    )
    replayed = risenv.dataset(tmp_path / "lab.h5", "test")
    for first, second in zip(data, replayed, strict=True):
        np.testing.assert_equal(second.streams, first.streams)
        np.testing.assert_equal((second.scheduled, second.los), (first.scheduled, first.los))
    for name, stream in replayed.site.streams.items():
        assert abs(10 * np.log10(stream.noise_variance / streams[name].noise_variance)) < 2


@pytest.mark.parametrize("snr_db", [-10, 20, 100])
@pytest.mark.parametrize("tones", [np.arange(24), np.r_[-28:0, 1:29], np.r_[-28:-1:2, -1, 1:28:2, 28]])
def test_the_noise_estimate_sees_past_the_paths(snr_db, tones):
    rng, frequencies = np.random.default_rng(1), 5e9 + 312.5e3 * tones
    paths = np.exp(-2j * np.pi * rng.uniform(0, 1e-6, (5, 1)) * frequencies)
    clean = risenv.as_complex(rng.normal(0, 0.1**0.5, (16, 5, 2))) @ paths * 10 ** (snr_db / 20)
    noise = risenv.as_complex(rng.normal(0, 0.5**0.5, (*clean.shape, 2)))
    assert abs(10 * np.log10(estimate_noise(clean + noise, frequencies))) < 1


@given(st.lists(st.booleans(), min_size=1, max_size=60), st.lists(st.integers(0, 9), min_size=5, max_size=5))
def test_splits_are_runs_of_time(labelled, parts):
    labelled, parts = np.array(labelled), np.array(parts) + [0, 0, 0, 0, 1]  # noqa: RUF005
    shares = dict(zip(DEFAULT_SHARES, parts / parts.sum(), strict=True))
    names = np.array(SPLITS)[divide(labelled, shares)]
    order = [list(shares).index(name) for name in names[labelled]]
    assert order == sorted(order)
    assert set(names[~labelled]) <= {"unlabelled", "test"}
    assert (np.diff(np.flatnonzero(names == "test")) == 1).all()
    assert ("test" in names) == labelled.any()
    for split, share in shares.items():
        assert abs(np.sum(names[labelled] == split) - share * labelled.sum()) < 4


def ris(change):
    return lambda lab: {"csi": lab["csi"] | {"mmwave_ris": change(lab["csi"]["mmwave_ris"])}}


def spoilt_at(step, value):
    return ris(lambda csi: np.where((np.arange(STEPS) == step).reshape(-1, 1, 1, 1, 1), value, csi))


MISTAKES = {
    "axes are swapped": ris(lambda csi: csi.swapaxes(3, 4)),
    "Its axes are swapped": ris(np.transpose),
    "pass frequencies=": ris(lambda csi: csi[..., 1:]),
    "see risenv.as_complex": ris(lambda csi: np.stack([csi.real, csi.imag], -1)),
    "From decibels": ris(lambda csi: 20 * np.log10(abs(csi)) - 90),
    "or real amplitudes, not <U": ris(lambda csi: csi.astype(str)),
    "infinite at step 0": spoilt_at(0, np.inf),
    "infinite at step 42": spoilt_at(42, np.inf),
    "always zero at 2.7945e+10 Hz": ris(lambda csi: csi * (np.arange(12) > 0)),
    "is zero or NaN at every step": ris(np.zeros_like),
    "Did you mean 'mmwave_ris'": lambda lab: {"csi": lab["csi"] | {"mmwave_irs": 0}},
    "lacks 'mmwave_direct'": lambda lab: {"csi": {"mmwave_ris": lab["csi"]["mmwave_ris"]}},
    "must be a dict": lambda lab: {"csi": lab["csi"]["mmwave_ris"]},
    "csi['mmwave_ris'] is ragged": ris(lambda csi: [*csi[1:], csi[0, ..., 1:]]),
    "position is ragged": lambda lab: {"position": [*lab["position"][1:], None]},
    "time is ragged": lambda lab: {"time": [[0, 1], [2]]},
    "looks like ms": lambda lab: {"time": lab["time"] * 1000},
    "Give time in seconds": lambda lab: {"time": np.arange(STEPS) * 100},
    "Keep it in float64": lambda lab: {"time": lab["time"].astype(np.float32)},
    "does not increase at step 50": lambda lab: {"time": np.arange(STEPS) % 50 / 10},
    "time is NaN or infinite at step 99": lambda lab: {"time": [*lab["time"][1:], np.nan]},
    "time must be seconds": lambda lab: {"time": lab["time"].astype(str)},
    "(3, 100), not (100, 3): axes are swapped": lambda lab: {"position": lab["position"].T},
    "Give metres": lambda lab: {"position": lab["position"] * 100},
    "must be absolute, in Hz": lambda lab: {"frequencies": {"mmwave": np.arange(12) * 1e6}},
    "lists a subcarrier twice": lambda lab: {"frequencies": {"mmwave": [28e9] * 12}},
    "true or false for each": lambda lab: {"scheduled": {"mmwave": [1, 0]}},
    "takes has shape": lambda lab: {"takes": [1, 2]},
    "as a number from 0": lambda lab: {"noise_variance": {"mmwave_ris": -1}},
    "add up to 0.9": lambda lab: {"splits": {"train": 0.7, "test": 0.2}},
    "splits must be a dict": lambda lab: {"splits": [0.8, 0.2]},
    "Did you mean 'validation'": lambda lab: {"split": ["valid"] * STEPS},
    "For shares, pass splits=": lambda lab: {"split": {"test": 1}},
    "both divide the steps": lambda lab: {"split": ["test"] * STEPS, "splits": {"test": 1}},
    "pass position_time=": lambda lab: {"position": lab["position"][::2]},
    "on the same clock": lambda lab: {"position_time": np.arange(STEPS) / 10},
    "the same seconds twice": lambda lab: {"position_time": EPOCH + np.arange(STEPS) % 50},
    "and time is None": lambda lab: {"time": None, "position_time": lab["time"]},
    "the site has none": lambda lab: {"codebook": {"mmwave": np.zeros((2, 2))}},
    "'header.headline' is wrong": lambda lab: {"headline": "rmse"},
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_named_and_nothing_is_written(lab, write, tmp_path, cause):
    with pytest.raises(RisenvError, match=r"lab\.h5 was not written: [^\n]*$") as caught:
        write(**MISTAKES[cause](lab))
    assert cause in str(caught.value)
    assert not list(tmp_path.iterdir())
