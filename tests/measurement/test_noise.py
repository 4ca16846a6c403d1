"""The noise is white and Gaussian, at the level that the configuration asks for."""

import itertools

import numpy as np
import pytest
from scipy import stats

import risenv
from risenv.envs.steering import SteeringEnv
from risenv.episodes.sources import open_source
from risenv.numerics.random import add_noise, label
from tests.support import ONE_BAND, complex_csi, power

NO_PATHS = ONE_BAND | {"propagation": {"los": "never", "reflections": 0, "diffuse": False}}


@pytest.fixture(scope="module")
def noise():
    """Unit noise of shape (episodes, frames, antennas, ports, elements, subcarriers)."""
    data = risenv.dataset("RISTrack", episodes=20, config=NO_PATHS)
    drawn = np.array([complex_csi(episode, "mmwave_ris") for episode in data])
    return drawn / np.sqrt(data.site.streams["mmwave_ris"].noise_variance)


def test_it_has_the_sites_variance_and_is_circular(noise):
    limit = 5 / np.sqrt(noise.size)
    assert power(noise) == pytest.approx(1, abs=limit)
    assert abs(noise.mean()) < limit
    assert abs((noise**2).mean()) < 1.5 * limit


def test_it_is_gaussian_in_its_body(noise):
    for part in noise.real, noise.imag:
        assert stats.kstest(part.ravel()[:500_000] * np.sqrt(2), "norm").pvalue > 1e-3


def test_it_is_gaussian_in_its_tails():
    samples = np.zeros(2**24, np.complex64)
    add_noise(samples, label("tails"), np.sqrt(2))
    parts = np.abs(samples.view(np.float32))
    for deviations in 3, 4, 4.5, 5:
        expected = 2 * stats.norm.sf(deviations) * parts.size
        assert np.count_nonzero(parts > deviations) == pytest.approx(expected, abs=4 * np.sqrt(expected))


@pytest.mark.parametrize("axis", range(6), ids=["seed", "frame", "antenna", "port", "element", "subcarrier"])
def test_it_is_uncorrelated_along_each_axis(noise, axis):
    along = np.moveaxis(noise, axis, 0)
    for lag in {1, 2, 16} & set(range(len(along))):
        first, second = along[lag:], along[:-lag]
        limit = 4 / np.sqrt(first.size)
        assert abs(np.mean(first * second.conj())) < limit
        assert abs(np.mean((abs(first) ** 2 - 1) * (abs(second) ** 2 - 1))) < limit


def test_each_stream_has_its_own():
    episode = open_source("RISTrack", NO_PATHS).episode("train", 0)
    direct = complex_csi(episode, "mmwave_direct").reshape(50, -1)
    ris = complex_csi(episode, "mmwave_ris").reshape(50, -1)[:, : direct.shape[1]]
    assert abs(np.mean(direct * ris.conj())) < 4 * np.sqrt(power(direct) * power(ris) / direct.size)


@pytest.mark.parametrize("size", [1, 15, 17, 100])
def test_it_fills_an_array_of_any_size_and_nothing_beyond(size):
    samples = np.zeros(size + 32, np.complex64)
    add_noise(samples[:size], 1, 1.0)
    assert samples[:size].all()
    assert not samples[size:].any()


def physical_noise(site):
    return {name: stream.noise_variance * stream.scale**2 for name, stream in site.streams.items()}


def test_all_streams_share_the_noise_that_gives_the_reference_its_snr():
    site = risenv.load_site("RISTrack")
    assert site.streams["mmwave_ris"].scale ** 2 == pytest.approx(3.87e-20, rel=1e-3, abs=0)
    assert list(physical_noise(site).values()) == pytest.approx([3.87e-21] * 4, rel=1e-3, abs=0)


def test_with_each_every_bands_surface_has_the_snr():
    site = risenv.load_site("RISTrack", {"noise": {"reference": "each", "snr_db": 20}})
    physical = physical_noise(site)
    for band in site.bands:
        assert site.streams[f"{band}_ris"].noise_variance == pytest.approx(0.01)
        assert physical[f"{band}_direct"] == pytest.approx(physical[f"{band}_ris"], rel=1e-9, abs=0)


def test_a_variance_sets_the_noise_outright():
    site = risenv.load_site("RISTrack", {"noise.variance": 1e-18})
    assert list(physical_noise(site).values()) == pytest.approx([1e-18] * 4, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("env", "config"),
    [
        ("RISTrack-NearRIS", None),
        ("RISTrack", {"bands.mmwave.surfaces.ris.position": [10, 50, 5]}),
        ("RISTrack", {"bands.mmwave": False}),
    ],
)
def test_moving_or_removing_hardware_never_retunes_a_receiver(env, config):
    base = risenv.load_site("RISTrack")
    for name, stream in risenv.load_site(env, config).streams.items():
        assert stream.scale == base.streams[name].scale
        assert stream.noise_variance == base.streams[name].noise_variance


THERMAL = 1.380649e-23 * 290  # watts a hertz


@pytest.mark.parametrize("env", ["RISTrack", "DMATrack", "RISBeam", "DMABeam", "RISSense", "RISSense-Rician"])
@pytest.mark.parametrize("budget", [{}, {"noise_figure_db": 3, "pilot_seconds": 2e-5}])
def test_a_link_budget_gives_thermal_noise_on_every_task(env, budget):
    plain = {"noise_figure_db": 7, "pilot_seconds": False}
    source = open_source(env, {"noise": {"power_dbm": 17} | plain | budget})
    for name, variance in physical_noise(source.site).items():
        band = source.config.bands[source.site.streams[name].band]
        hertz = band.subcarriers * band.ue.antennas / 2e-5 if budget else band.bandwidth
        expected = THERMAL * 10 ** (0.3 if budget else 0.7) * hertz / 10 ** (1.7 - 3)
        assert variance == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("env", ["RISBeam", "DMABeam"])
def test_steering_hears_the_link_budgets_noise(env):
    def rate(noise):
        played = SteeringEnv(env, {"noise": noise})
        played.reset(seed=0)
        return played.step(played.oracle_action())[1]

    assert rate({"power_dbm": 10}) == pytest.approx(rate({"variance": THERMAL * 10**0.7 * 100e6 / 0.01}))
    assert rate({"power_dbm": 10}) < rate({"power_dbm": 13})


def test_the_last_file_to_set_the_noise_decides_how(tmp_path):
    ways = {"snr_db": 4, "variance": 1e-17, "power_dbm": 30}
    for first, second in itertools.permutations(ways, 2):
        (tmp_path / "a.toml").write_text(f'base = "RISTrack"\nnoise.{first} = {ways[first]}')
        later = {f"noise.{second}": ways[second]}
        found, alone = (
            physical_noise(risenv.load_site(env, later)) for env in (tmp_path / "a.toml", "RISTrack")
        )
        assert found == alone
        with pytest.raises(risenv.RisenvError, match="both set the noise"):
            risenv.load_site("RISTrack", later | {f"noise.{first}": ways[first]})
    with pytest.raises(risenv.RisenvError, match=r"noise_figure_db has no effect without noise\.power_dbm"):
        risenv.load_site("RISTrack", {"noise.noise_figure_db": 3})


def test_a_link_budget_needs_no_reference_stream():
    street = {"propagation.kind": "traced", "bands.sub6": False, "bands.mmwave.surfaces.ris": False}
    assert list(risenv.load_site("RISTrack", street | {"noise.power_dbm": 23}).streams) == ["mmwave_direct"]
