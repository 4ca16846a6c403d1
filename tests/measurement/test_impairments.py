"""Each impairment against the same episode without it."""

import numpy as np
import pytest
from scipy import stats

import risenv
from risenv.episodes.sources import open_source
from tests.support import ONE_BAND, QUIET, complex_csi, power

EVERY_FRAME = QUIET | {"bands.sub6.p_uplink": 1, "bands.mmwave.p_uplink": 1}


def effects(impairments, episodes, duration):
    """Each stream's delay in seconds and phase at the carrier, both of shape (episodes, frames)."""
    config = EVERY_FRAME | {"episode.duration": duration}
    clean, impaired = (
        open_source("RISTrack", config | {"impairments": table}) for table in ({}, impairments)
    )
    found = {}
    for name, stream in clean.site.streams.items():
        before, after = (
            np.array([complex_csi(source.episode("train", n), name) for n in range(episodes)])
            for source in (clean, impaired)
        )
        turn = (after * before.conj()).sum(axis=(2, 3, 4))
        offsets = stream.frequencies - stream.carrier
        delay = -np.angle((turn[..., 1:] * turn[..., :-1].conj()).sum(-1)) / (2 * np.pi * np.diff(offsets)[0])
        slope = np.exp(-2j * np.pi * delay[..., None] * offsets)
        phase = np.angle((turn / slope).sum(-1))
        explained = before * (np.exp(1j * phase)[..., None] * slope)[:, :, None, None, None]
        assert power(after - explained) < 1e-9 * power(before)
        found[name] = delay, phase
    return found


def assert_a_bands_streams_agree(found):
    for band in "sub6", "mmwave":
        (direct_delay, direct_phase), (delay, phase) = found[f"{band}_direct"], found[f"{band}_ris"]
        assert direct_delay == pytest.approx(delay, abs=1e-12)
        assert np.exp(1j * direct_phase) == pytest.approx(np.exp(1j * phase), abs=1e-4)


def test_jitter_is_a_delay_for_each_frame_and_band():
    found = effects({"timing_jitter": 10e-9}, 1, 3)
    assert_a_bands_streams_agree(found)
    low, high = found["sub6_ris"][0][0], found["mmwave_ris"][0][0]
    assert stats.kstest(np.concatenate([low, high]) / 10e-9, "norm").pvalue > 1e-3
    assert abs(np.corrcoef(low, high)[0, 1]) < 0.2


def test_a_clock_bias_is_one_delay_for_each_period():
    found = effects({"clock_bias": 50e-9}, 80, 0.02)
    assert_a_bands_streams_agree(found)
    delay = found["mmwave_ris"][0]
    assert delay[:, 1] == pytest.approx(delay[:, 0], abs=1e-12)
    assert found["sub6_ris"][0] == pytest.approx(delay, abs=1e-12)
    assert delay.std() == pytest.approx(50e-9, rel=0.25)


def test_a_random_phase_is_uniform_and_delays_nothing():
    found = effects({"random_phase": True}, 1, 3)
    assert_a_bands_streams_agree(found)
    delay, phase = found["mmwave_ris"]
    assert delay == pytest.approx(0, abs=1e-12)
    assert stats.kstest(phase[0] / (2 * np.pi) + 0.5, "uniform").pvalue > 1e-3


def test_evm_caps_the_snr_of_every_frame():
    clean, impaired = (
        open_source("RISTrack", ONE_BAND | QUIET | extra).episode("train", 0)
        for extra in ({}, {"impairments.evm_db": -35})
    )
    for name in clean.streams:
        signal = complex_csi(clean, name)
        ratios = power(complex_csi(impaired, name) - signal, (1, 2, 3, 4)) / power(signal, (1, 2, 3, 4))
        assert 10 * np.log10(ratios) == pytest.approx(-35, abs=1)


def test_hardware_is_off_by_the_stated_errors_and_the_site_does_not_tell_where():
    nominal, field = open_source("RISTrack"), open_source("RISTrack-Field")
    assert (field.site.tolerances.position_error, field.site.tolerances.tilt_error_deg) == (0.5, 2)
    for name in "sub6_ris", "mmwave_ris":
        told, real = nominal.links[name].aperture, field.links[name].aperture
        np.testing.assert_array_equal(field.site.streams[name].elements, told.elements)
        assert np.linalg.norm(real.centre - told.centre) == pytest.approx(0.5)
        before = np.vstack([told.elements - told.centre, told.normal])
        after = np.vstack([real.elements - real.centre, real.normal])
        rotation = np.linalg.lstsq(before, after, rcond=None)[0]
        assert rotation @ rotation.T == pytest.approx(np.eye(3), abs=1e-9)
        assert np.degrees(np.arccos((np.trace(rotation) - 1) / 2)) == pytest.approx(2, rel=1e-4)
    np.testing.assert_array_equal(
        field.links["mmwave_direct"].receiver.elements, field.links["mmwave_ris"].receiver.elements
    )


def ratios(env, config, change, episodes=1):
    """By stream, the CSI with a change over that without it, shape (episodes, *episode's CSI)."""
    sources = [open_source(env, config | extra) for extra in (change, {})]
    played = [[source.episode("train", n) for n in range(episodes)] for source in sources]
    return {
        name: np.divide(*([complex_csi(episode, name) for episode in each] for each in played))
        for name in sources[0].site.streams
    }


SHORT = EVERY_FRAME | {"episode.duration": 0.02, "propagation.los": "always"}
PILOTS = {"bands.mmwave": {"pilots.count": 3, "surfaces.ris.stride": 1}}
with_and_without_pilots = pytest.mark.parametrize("pilots", [{}, PILOTS], ids=["elements", "pilots"])


@with_and_without_pilots
def test_a_gain_is_log_normal_and_holds_for_an_episodes_every_stream(pilots):
    config = SHORT | pilots | {"propagation.diffuse": True}
    found = ratios("RISTrack", config, {"impairments.gain_db": 3}, 150)
    gains = np.median(found["sub6_ris"].real.reshape(150, -1), axis=1)
    for ratio in found.values():
        np.testing.assert_allclose(ratio.reshape(150, -1) / gains[:, None], 1, atol=2e-3)
    assert stats.kstest(20 * np.log10(gains) / 3, "norm").pvalue > 1e-3


@with_and_without_pilots
def test_each_antenna_has_one_phase_offset_in_all_episodes_and_on_all_its_streams(pilots):
    config = (
        SHORT
        | pilots
        | {"bands.mmwave.receiver": {"antennas": 200, "stride": 1}, "bands.mmwave.subcarriers": 2}
    )
    found = ratios("RISTrack", config, {"impairments.antenna_phase_deg": 30}, 2)
    heard = np.concatenate(
        [np.moveaxis(r, 3, 0).reshape(200, -1) for n, r in found.items() if "mm" in n], axis=1
    )
    np.testing.assert_allclose(heard / heard[:, :1], 1, atol=1e-3)
    np.testing.assert_allclose(abs(heard), 1, atol=1e-3)
    assert stats.kstest(np.angle(heard[:, 0], deg=True) / 30, "norm").pvalue > 1e-3


@with_and_without_pilots
def test_each_stream_has_one_cable_delay_in_all_episodes(pilots):
    receivers = {f"r{n}": {"position": [0, n - 20, 20]} for n in range(40)}
    config = SHORT | pilots | {"bands.mmwave.receivers": receivers, "bands.mmwave.subcarriers": 3}
    delays, site = [], risenv.load_site("RISTrack", config)
    for name, ratio in ratios("RISTrack", config, {"impairments.cable_delay": 1e-9}, 2).items():
        offsets, first = site.streams[name].frequencies - site.streams[name].carrier, ratio[0, 0, 0, 0, 0]
        delays.append(-np.angle(first[-1] / first[0]) / (2 * np.pi * np.ptp(offsets)))
        np.testing.assert_allclose(ratio * np.exp(2j * np.pi * delays[-1] * offsets), 1, atol=1e-3)
    assert np.diff(np.sort(delays)).min() > 0
    assert stats.kstest(np.array(delays) / 1e-9, "norm").pvalue > 1e-3


@with_and_without_pilots
def test_blockage_in_tracking_weakens_the_ues_own_path_on_every_link_at_once(pilots):
    config = SHORT | pilots | {"episode.duration": 600, "episode.frame": 0.1, "propagation.reflections": 0}
    config |= {"bands.sub6.subcarriers": 1, "bands.mmwave.subcarriers": 1}
    spells = {"blockage": {"loss_db": 20, "mean_blocked": 0.4, "mean_clear": 1.6}}
    los = open_source("RISTrack", config | spells).episode("train", 0).los
    for name, ratio in ratios("RISTrack", config, spells).items():
        np.testing.assert_array_equal(los[name], los["sub6_ris"])
        np.testing.assert_allclose(
            ratio.reshape(6000, -1) / np.where(los[name], 1, 0.1)[:, None], 1, atol=1e-3
        )
    assert np.mean(~los["sub6_ris"]) == pytest.approx(0.2, abs=0.04)
    only_bounces = config | {
        "propagation.los": "never",
        "propagation.reflections": 2,
        "episode.duration": 3,
    }
    assert all(
        np.allclose(ratio, 1, rtol=0, atol=1e-12)
        for ratio in ratios("RISTrack", only_bounces, spells).values()
    )
