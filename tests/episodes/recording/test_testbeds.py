"""`write_recording` on what testbeds really give: no clock, no phases, gaps, beam sweeps, given splits."""

import numpy as np
import pytest

import risenv
from risenv import RisenvError
from risenv.episodes.sources import open_source
from risenv.evaluation.results.cells import notes
from tests.support import complex_csi

STEPS = 60
SITE = """
area = { low = [0, 0, 1], high = [6, 6, 1] }
episode = { duration = 1, frame = 0.1 }
[bands.wifi]
carrier = 5e9
bandwidth = 20e6
subcarriers = 1
receivers.north = { position = [3, 7, 2], shape = [2, 2], normal = [0, -1, 0] }
receivers.south = { position = [3, -1, 2], offsets = [[0, 0, 0], [1, 0, 0], [0, 0, 0.3]] }
"""
SWEEP = {
    "bands.wifi.surfaces.ris": {"position": [-1, 3, 2], "normal": [1, 0, 0], "shape": [2, 3]},
    "bands.wifi.pilots.count": 5,
}


@pytest.fixture
def write(tmp_path):
    (tmp_path / "site.toml").write_text(SITE)

    def write(change=lambda csi: csi, config=None, **changes):
        site, rng = risenv.load_site(tmp_path / "site.toml", config), np.random.default_rng(0)
        csi = {
            name: change(risenv.as_complex(rng.normal(size=(STEPS, *stream.shape))))
            for name, stream in site.streams.items()
        }
        position = np.column_stack([np.arange(STEPS) / 10, np.ones(STEPS)])
        given = {"time": np.arange(STEPS) / 10, "position": position} | changes
        risenv.write_recording(tmp_path / "lab.h5", csi, site=site, **given, overwrite=True)
        return open_source(tmp_path / "lab.h5"), csi

    return write


def joined(source, split, read):
    return np.concatenate([read(episode) for episode in risenv.dataset(source, split)])


def test_each_step_goes_to_the_split_that_it_names(write):
    split = np.random.default_rng(0).choice(["train", "test", "adapt"], STEPS // 4).repeat(4)
    source, _ = write(split=split)
    for name in set(split):
        found = joined(source, name, lambda episode: episode.position[:, 0])
        np.testing.assert_allclose(found, np.flatnonzero(split == name) / 10)
    for spelling in split.tolist(), split.astype(bytes), split.astype(object), np.char.upper(split)[:, None]:
        assert write(split=spelling)[0].fingerprint == source.fingerprint


def test_with_no_clock_steps_are_a_second_apart(write):
    source, _ = write(time=None, takes=np.arange(STEPS) // 15, splits={"test": 1})
    assert (source.site.frame, source.site.duration) == (1, 10)
    assert [episode.time.tolist() for episode in risenv.dataset(source, "test")] == [
        [*range(10)],
        [*range(5)],
    ] * 4


@pytest.mark.parametrize("rate", [3, 10, 120])
def test_the_truth_is_interpolated_from_its_own_times(write, rate):
    own = np.arange(rate // 3 * 3, 5 * rate + 1) / rate
    own = own[(own <= 2) | (own >= 4)]
    source, _ = write(position=np.c_[own, 6 - own], position_time=own, splits={"test": 1}, takes=np.zeros(60))
    steps = np.arange(STEPS) / 10
    known = (steps >= own[0]) & (steps <= 5) & ((steps <= 2) | (steps >= 4))
    found = joined(source, "test", lambda episode: episode.position)
    np.testing.assert_allclose(found[np.isfinite(found[:, 0])], np.c_[steps, 6 - steps, 1 + 0 * steps][known])


@pytest.mark.parametrize("kind", [np.float32, np.uint8, complex])
def test_amplitudes_alone_are_marked(write, kind):
    source, csi = write(lambda csi: (1 + 20 * abs(csi)).astype(kind), splits={"test": 1})
    for name, stream in source.site.streams.items():
        assert (stream.measured, stream.amplitude_only, stream.incomplete) == (True, True, False)
        found = joined(source, "test", lambda episode, name=name: complex_csi(episode, name))
        np.testing.assert_allclose(found * stream.scale, csi[name], rtol=1e-6)


def test_what_is_missing_reaches_trackers_as_zero(write):
    def lose(csi):
        csi[7] = np.nan
        if csi.shape[2] == 4:
            csi[:, :, 2] = csi[20:55] = np.nan
        return csi

    source, csi = write(lose, splits={"test": 1})
    assert [(each.incomplete, each.amplitude_only) for each in source.site.streams.values()] == [
        (True, False),
        (False, False),
    ]
    for name, stream in source.site.streams.items():
        found = joined(source, "test", lambda episode, name=name: complex_csi(episode, name))
        expected = np.delete(np.where(np.isnan(csi[name]), 0, csi[name]), 7, axis=0)
        np.testing.assert_allclose(found * stream.scale, expected, rtol=1e-6)
        assert stream.noise_variance == pytest.approx(0.01)


def test_one_missing_sample_marks_its_stream(write):
    source, _ = write(lambda csi: np.ma.masked_equal(csi, csi.flat[100]))
    assert all(stream.incomplete for stream in source.site.streams.values())


def test_a_sweep_has_the_users_codebook_or_none(write):
    assert write(config=SWEEP)[0].site.pilots["wifi"].codebook is None
    bits = np.random.default_rng(0).integers(0, 2, (5, 2, 3))
    source, _ = write(config=SWEEP, codebook={"wifi": np.pi * bits})
    np.testing.assert_array_equal(source.site.pilots["wifi"].codebook, np.pi * bits.reshape(5, 6))
    assert source.site.pilots["wifi"].noise == pytest.approx(0.01)
    assert risenv.evaluate("centre", source)[0].status == "complete"
    wrong = {"look like bits": bits, "or degrees": 180 * bits, "np.angle": 1j * bits, "has shape": bits.T}
    for cause, codebook in wrong.items():
        with pytest.raises(RisenvError, match=cause):
            write(config=SWEEP, codebook={"wifi": codebook})


def test_a_named_receiver_can_be_left_out(write, tmp_path):
    write(config={"bands.wifi.surfaces.ris": SWEEP["bands.wifi.surfaces.ris"]})
    left = {
        "receivers.north": {"wifi_south_direct", "wifi_south_ris"},
        "surfaces.ris": {"wifi_north_direct", "wifi_south_direct"},
        "direct": {"wifi_north_ris", "wifi_south_ris"},
    }
    for key, names in left.items():
        assert set(risenv.load_site(tmp_path / "lab.h5", {f"bands.wifi.{key}": False}).streams) == names


def test_new_floor_is_named_beside_the_score(write):
    def said(**changes):
        return dict(notes(risenv.evaluate("centre", write(**changes)[0]).tables()[0])).get("New floor", "")

    assert said().startswith("100% of the test steps are over 0.3 m from every training step")
    assert not said(split=["train", "test"] * 30)
    assert not said(position=np.column_stack([np.arange(STEPS) % 20 / 4, np.ones(STEPS)]))
