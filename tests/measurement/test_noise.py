"""The noise is white and Gaussian, at the level that the configuration asks for."""

import numpy as np
import pytest
from scipy import stats

import risenv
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
