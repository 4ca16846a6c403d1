"""The statistical model's rates and powers against their formulas."""

import numpy as np
import pytest
from scipy import stats

from risenv.episodes.sources import open_source
from risenv.propagation.blockage import field_draws, los_probability
from tests import reference
from tests.support import ONE_BAND, ONE_PATH, QUIET, complex_csi, power, reflectors

SMALL = ONE_BAND | {"bands.mmwave.subcarriers": 2}
RECEIVER, SURFACE = np.array([0, 0, 20]), np.array([50, 50, 20])


def test_the_line_of_sight_probability():
    assert [los_probability(d) for d in (0.0, 18.0, 50.0, 100.0)] == pytest.approx([1, 1, 0.649, 0.348], 2e-3)


@pytest.mark.parametrize(("los", "episodes"), [("per_frame", 60), ("persistent", 3000)])
def test_line_of_sight_comes_at_its_rate_on_each_link(los, episodes):
    frames = 3000 // episodes
    source = open_source("RISTrack", SMALL | {"propagation.los": los, "episode.duration": 0.01 * frames})
    played = [source.along([100, 0, 5], index) for index in range(episodes)]
    direct, ris = (np.concatenate([e.los[f"mmwave_{link}"] for e in played]) for link in ("direct", "ris"))
    assert direct.mean() == pytest.approx(0.348, abs=0.03)
    assert ris.mean() == pytest.approx(los_probability(50 * 2**0.5), abs=0.03)
    assert abs(np.corrcoef(direct, ris)[0, 1]) < 0.07


def test_per_frame_line_of_sight_forgets_the_last_frame():
    source = open_source("RISTrack", SMALL | {"episode.duration": 40})
    los = source.along([70, 0, 5]).los["mmwave_direct"]
    assert abs(np.corrcoef(los[1:], los[:-1])[0, 1]) < 0.06


def test_persistent_blockage_lasts_and_is_shared_by_the_bands():
    source = open_source("RISTrack-Blockage", {"motion": {"kind": "still"}})
    for index in range(30):
        los = source.episode("train", index).los
        for link in "direct", "ris":
            assert len({*los[f"sub6_{link}"], *los[f"mmwave_{link}"]}) == 1


def test_the_blockage_field_has_an_exponential_correlation():
    distances = np.array([0, 5, 25, 50, 150])
    places = np.outer(distances, [0.6, 0.8, 0]) + 7
    field = stats.norm.ppf([field_draws(key, places) for key in range(6000)])
    assert field.std(axis=0) == pytest.approx(1, abs=0.04)
    assert np.corrcoef(field.T)[0] == pytest.approx(np.exp(-distances / 50), abs=0.04)


def test_a_blocked_frame_loses_exactly_the_direct_path():
    clear = open_source("RISTrack", ONE_BAND | ONE_PATH).along([70, 0, 5])
    mixed = open_source("RISTrack", ONE_BAND | ONE_PATH | {"propagation.los": "per_frame"}).along([70, 0, 5])
    for name, los in mixed.los.items():
        assert 0 < los.mean() < 1
        np.testing.assert_array_equal(mixed.streams[name][los], clear.streams[name][los])
        assert not mixed.streams[name][~los].any()


def test_the_line_of_sight_at_the_centre_has_unit_power():
    episode = open_source(
        "RISTrack", ONE_PATH | {"bands.mmwave.p_uplink": 1, "bands.sub6.p_uplink": 1}
    ).along([50, 0, 5])
    for name in episode.streams:
        assert power(complex_csi(episode, name)) == pytest.approx(1, abs=2e-3)


def test_reflectors_are_uniform_in_the_area_with_gaussian_coefficients():
    source = open_source("RISTrack", SMALL | {"propagation.reflections": 4000, "episode.duration": 0.01})
    episode = source.episode("train", 0)
    points, gains = map(np.array, zip(*reflectors(source, "mmwave_ris", episode), strict=True))
    for share in ((points - source.site.area.low) / source.site.area.size).T:
        assert stats.kstest(share, "uniform").pvalue > 1e-3
    assert stats.kstest(abs(gains) ** 2 / 0.1, "expon").pvalue > 1e-3
    assert stats.kstest(np.angle(gains) / (2 * np.pi) + 0.5, "uniform").pvalue > 1e-3
    assert reflectors(source, "mmwave_direct", episode)[0][1] != gains[0]


def test_reflected_power_is_the_variance_times_the_free_space_loss():
    ue = np.array([60, -20, 3])
    source = open_source("RISTrack", SMALL | QUIET | {"propagation.los": "never", "episode.duration": 0.01})
    measured = np.mean([power(complex_csi(source.along(ue, n), "mmwave_direct")) for n in range(1500)])
    points = np.random.default_rng(0).uniform([0, -50, 0], [100, 50, 10], (100_000, 3))
    lengths = np.linalg.norm(points - ue, axis=1) + np.linalg.norm(points - RECEIVER, axis=1)
    expected = 10 * 0.1 * power(reference.friis(lengths, 28e9))
    assert measured * source.site.streams["mmwave_direct"].scale ** 2 == pytest.approx(expected, 0.08, abs=0)


@pytest.mark.parametrize("link", ["direct", "ris"])
def test_the_diffuse_term_has_its_power_and_is_flat_over_subcarriers(link):
    only_diffuse = {"noise.enabled": False, "propagation": {"los": "never", "reflections": 0}}
    source = open_source("RISTrack", SMALL | only_diffuse | {"episode.duration": 20})
    ue, stream = np.array([30, 10, 2]), source.site.streams[f"mmwave_{link}"]
    field = complex_csi(source.along(ue), f"mmwave_{link}") * stream.scale
    if link == "ris":
        onward = np.linalg.norm(stream.ports[:, None] - stream.elements, axis=-1)
        field = (field / reference.friis(onward[..., None], stream.frequencies))[:, :, :1]
    distance = np.linalg.norm(ue + [0, 0, 0.07] - (SURFACE if link == "ris" else RECEIVER))  # noqa: RUF005
    loss_db = 32.4 + 30 * np.log10(distance) + 20 * np.log10(28)
    assert power(field) == pytest.approx(10 ** (-loss_db / 10), rel=0.04, abs=0)
    np.testing.assert_allclose(field[..., 0], field[..., 1], rtol=1e-4)
    draws = field[..., 0].reshape(len(field), -1) / np.sqrt(power(field))
    between_antennas = draws.conj().T @ draws / len(draws) - np.eye(draws.shape[1])
    assert abs(between_antennas).max() < 0.1
    assert abs(np.mean(draws[1:] * draws[:-1].conj())) < 0.04


def test_rician_fading_starts_from_the_ues_antennas_and_not_its_position():
    moved = open_source("RISSense-Rician", {"bands.mmwave.ue.offset": [1, -2, 0]}).along([12, 9, -20])
    there = open_source("RISSense-Rician").along([13, 7, -20])
    np.testing.assert_array_equal(moved.streams["mmwave_pilots"], there.streams["mmwave_pilots"])
