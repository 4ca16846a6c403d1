"""Where elements are, what they hear, and what a DMA's pilots estimate."""

from functools import partial

import numpy as np
import pytest

import risenv
from risenv.episodes.sources import open_source
from tests import reference
from tests.support import ONE_BAND, ONE_PATH, complex_csi, power

WAVELENGTH = reference.C / 28e9
RIS = "bands.mmwave.surfaces.ris"
A_DMA = {"kind": "dma", "position": [50, -60, 6], "normal": [0, 1, 0], "strips": 3, "elements": 8}


def test_the_papers_streams_have_their_shapes():
    site = risenv.load_site("RISTrack")
    assert site.bands == ("sub6", "mmwave")
    assert {name: stream.shape for name, stream in site.streams.items()} == {
        "sub6_direct": (2, 2, 1, 24, 2),
        "sub6_ris": (2, 2, 16, 24, 2),
        "mmwave_direct": (2, 2, 1, 66, 2),
        "mmwave_ris": (2, 2, 16, 66, 2),
    }


def test_elements_go_row_by_row_with_columns_along_up_cross_normal():
    surface = {"shape": [2, 3], "stride": 1, "spacing_wavelengths": 1}
    stream = risenv.load_site("RISTrack", {RIS: surface}).streams["mmwave_ris"]
    expected = [[x, 0, z] for z in (-0.5, 0.5) for x in (-1, 0, 1)]  # +z × −y is +x
    assert (stream.elements - [50, 50, 20]) / WAVELENGTH == pytest.approx(np.array(expected), abs=1e-9)
    assert stream.grid == (2, 3)


def test_a_stride_samples_an_array_that_is_already_centred():
    stream = risenv.load_site("RISTrack").streams["mmwave_ris"]
    assert stream.ports[:, 1] / WAVELENGTH == pytest.approx([-0.25, 0.75])
    assert (stream.elements[:4, 0] - 50) / (0.3 * WAVELENGTH) == pytest.approx([-4.5, -1.5, 1.5, 4.5])


def test_a_pattern_weighs_both_legs_and_hears_nothing_from_behind():
    def heard(surface):
        source = open_source("RISTrack", ONE_BAND | ONE_PATH | {RIS: surface})
        return power(complex_csi(source.along([80, 10, 0]), "mmwave_ris"))

    cosines = 40 / np.linalg.norm([30, 40, 20 - 0.07]), 0.5**0.5
    assert heard({"pattern_exponent": 3}) / heard({}) == pytest.approx(np.prod(cosines) ** 3, rel=1e-3)
    assert heard({"pattern_exponent": 0, "normal": [0, 1, 0], "two_sided": True}) == 0


def test_the_same_elements_are_dead_in_every_episode():
    data = risenv.dataset("RISTrack", episodes=3, config=ONE_BAND | ONE_PATH | {f"{RIS}.failed_share": 0.25})
    dead = np.array([power(complex_csi(episode, "mmwave_ris"), (0, 1, 2, 4)) == 0 for episode in data])
    assert dead[0].sum() == 4
    assert (dead == dead[0]).all()


def test_a_dma_hears_each_elements_own_channel():
    source = open_source("RISTrack", ONE_BAND | ONE_PATH | {"bands.mmwave.receiver": A_DMA})
    stream, episode = source.site.streams["mmwave_dma"], source.episode("train", 0)
    assert list(source.site.streams) == ["mmwave_dma"]
    assert (stream.elements[1, 0] - stream.elements[0, 0]) / WAVELENGTH == pytest.approx([0, 0, 0.5])
    assert (stream.elements[0, 1] - stream.elements[0, 0]) / WAVELENGTH == pytest.approx([-0.2, 0, 0])
    senders = episode.position[0] + stream.ue_offsets
    distance = np.linalg.norm(senders[:, None, None] - stream.elements, axis=-1)
    expected = reference.friis(distance[..., None], stream.frequencies) / stream.scale
    np.testing.assert_allclose(complex_csi(episode, "mmwave_dma")[0], expected, rtol=1e-5)


def weights(phases, **options):
    """What the site says that a DMA makes of phases (strips, elements), as the paper writes it."""
    config = {"bands.sub6": False, "bands.mmwave": {"receiver": A_DMA | options, "pilots.count": 1}}
    return (
        risenv.load_site("RISTrack", config)
        .pilots["mmwave"]
        .coefficients(phases.ravel())
        .reshape(3, 8)
        .conj()
    )


def test_a_dmas_weights_are_lorentzian_and_travel_along_the_strip():
    phases = np.random.default_rng(0).uniform(-np.pi / 2, np.pi / 2, (3, 8))
    along = np.arange(8) * WAVELENGTH / 5
    own = weights(phases, attenuation=20.0) / np.exp(-along * (20 + 1437.45j))
    assert abs(own - 0.5j) == pytest.approx(0.5, abs=1e-3)
    assert np.angle(own - 0.5j) == pytest.approx(phases, abs=1e-3)
    assert weights(np.full((3, 8), -np.pi / 2)) == pytest.approx(0, abs=1e-15)


def test_a_dmas_weights_obey_the_power_limit():
    on = np.full((3, 8), np.pi / 2)
    for limit, expected in (6.0, 6), (100.0, 24):
        assert (abs(weights(on, power_limit=limit, chain_noise_db=0)) ** 2).sum() == pytest.approx(expected)


@pytest.mark.parametrize(
    "options",
    [{}, {"attenuation": 60.0, "chain_noise_db": 0.0}, {"chain_noise_db": -3.0, "power_limit": 0.5}],
    ids=["ideal", "lossy", "limited"],
)
def test_the_fast_estimate_equals_the_literal_pilots(options):
    config = ONE_BAND | {"bands.mmwave.receiver": A_DMA | options, "noise.reference": "each"}
    noisy, clean = (
        complex_csi(open_source("RISTrack", config | {"noise.enabled": on}).episode("train", 0), "mmwave_dma")
        for on in (True, False)
    )
    channel = np.moveaxis(clean, (2, 3), (0, 1)).reshape(3, 8, -1)
    rng, limit = np.random.default_rng(0), options.get("power_limit", np.inf)
    law = partial(
        reference.dma_weights, wavelength=WAVELENGTH, attenuation=options.get("attenuation", 0), limit=limit
    )

    def literal(variance):
        def noise(shape, level):
            return np.sqrt(level / 2) * (rng.normal(size=shape) + 1j * rng.normal(size=shape))

        chain = variance * 10 ** (options.get("chain_noise_db", -np.inf) / 10)
        draws = noise((8, *channel.shape), variance), noise((8, 3, channel.shape[2]), chain)
        return reference.dma_pilot_estimate(channel, law, *draws)

    np.testing.assert_allclose(literal(0), channel, rtol=1e-9)
    fast = power(noisy - clean, (0, 1, 4))
    np.testing.assert_allclose(fast, power(literal(0.1) - channel, 2), rtol=0.08)
    np.testing.assert_allclose(
        fast, risenv.load_site("RISTrack", config).streams["mmwave_dma"].noise_variance, 0.06
    )


def test_the_lossy_variant_loses_10_db_along_a_strip():
    variance = risenv.load_site("DMATrack-Lossy").streams["mmwave_dma"].noise_variance
    assert variance[:, [0, -1]] == pytest.approx(np.tile([0.1 * (1 + 1), 0.1 * (1 + 10)], (8, 1)), rel=1e-3)
