"""Each impairment against the same episode without it."""

import numpy as np
import pytest
from scipy import stats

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
