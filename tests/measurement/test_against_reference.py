"""The simulator's CSI against the paper's equations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import risenv
from risenv.episodes.sources import open_source
from tests import reference
from tests.support import ONE_BAND, ONE_PATH, QUIET, complex_csi, power, reflectors


def floats(low, high):
    return st.floats(low, high, allow_subnormal=False)


def points(*ranges):
    return st.tuples(*(floats(*bounds) for bounds in ranges)).map(list)


surfaces = st.fixed_dictionaries(
    {
        "position": points((-200, 200), (60, 300), (0, 50)),
        "normal": points((-1, 1), (-1, -0.2), (-1, 1)),
        "up": points((-0.1, 0.1), (0, 0), (1, 2)),
        "shape": st.tuples(st.integers(2, 7), st.integers(2, 7)),
        "spacing_wavelengths": floats(0.1, 3),
        "stride": st.integers(1, 3),
        "two_sided": st.just(True),
    }
)
bands = st.fixed_dictionaries(
    {
        "carrier": floats(2e9, 140e9),
        "bandwidth": floats(1e5, 2e9),
        "subcarriers": st.integers(1, 300),
        "p_uplink": st.just(1),
        "ue": st.fixed_dictionaries(
            {
                "antennas": st.integers(1, 3),
                "spacing_wavelengths": floats(0.2, 2),
                "offset": points(*[(-1, 1)] * 3),
            }
        ),
        "receiver": st.fixed_dictionaries(
            {
                "position": points((-300, -10), (-50, 50), (0, 60)),
                "antennas": st.integers(2, 5),
                "stride": st.integers(1, 3),
            }
        ),
        "surfaces": st.fixed_dictionaries({"ris": surfaces}, optional={"wall": surfaces}),
    }
)


def expected(source, episode, band_name, link, step):
    stream = f"{band_name}_{link}"
    band = source.description["bands"][band_name]
    band["surfaces"] = {
        name: s | {"position": np.array(s["position"])} for name, s in band["surfaces"].items()
    }
    scatterers = reflectors(source, stream, episode)
    physical = reference.csi(band, link, episode.position[step], episode.los[stream][step], scatterers)
    return physical / source.site.streams[stream].scale


@given(bands, st.integers(1, 12), st.integers(0, 10**6))
def test_noise_free_csi_equals_the_equations(band, reflections, index):
    config = {"bands": {"sub6": False, "mmwave": False, "new": band}, "episode.duration": 0.02}
    source = open_source("RISTrack", QUIET | config | {"propagation.reflections": reflections})
    episode = source.episode("train", index)
    for link in "direct", *band["surfaces"]:
        wanted = expected(source, episode, "new", link, 1)
        error = complex_csi(episode, f"new_{link}")[1] - wanted
        assert np.abs(error).max() < 1e-5 * np.abs(wanted).max()


def test_rounding_stays_10_db_under_each_streams_noise():
    every_frame = {"bands.sub6.p_uplink": 1, "bands.mmwave.p_uplink": 1, "episode.duration": 0.01}
    source = open_source("RISTrack", QUIET | every_frame)
    for index in range(20):
        episode = source.episode("train", index)
        for name, stream in risenv.load_site("RISTrack").streams.items():
            error = complex_csi(episode, name)[0] - expected(source, episode, *name.split("_"), 0)
            assert power(error) < stream.noise_variance / 10


def test_a_surface_at_very_high_snr_is_computed_in_float64():
    config = ONE_BAND | {"propagation.diffuse": False, "noise.snr_db": 125, "episode.duration": 0.01}
    source = open_source("RISTrack", config)
    episode = source.episode("train", 0)
    error = complex_csi(episode, "mmwave_ris")[0] - expected(source, episode, "mmwave", "ris", 0)
    assert power(error) / source.site.streams["mmwave_ris"].noise_variance == pytest.approx(1, abs=0.1)


def test_the_phase_falls_with_frequency_at_the_rate_of_the_delay():
    source = open_source("RISTrack", ONE_BAND | ONE_PATH)
    csi = complex_csi(source.along([30, 0, 5]), "mmwave_direct")[0, 0, 0, 0]
    distance = np.linalg.norm([30, 0, 20 - 5.07])
    assert np.angle(csi[1:] / csi[:-1]) == pytest.approx(
        -2 * np.pi * 120e6 / 66 * distance / reference.C, abs=1e-4
    )


def test_the_beam_squints_across_a_wide_band():
    wide = {"bands.mmwave": {"bandwidth": 8e9, "subcarriers": 2, "surfaces.ris.stride": 1}}
    source = open_source("RISTrack", {"bands.sub6": False, "bands.mmwave.p_uplink": 1} | ONE_PATH | wide)
    csi = complex_csi(source.along([60, 0, 5]), "mmwave_ris")[0, 0, 0]
    low, high = np.angle(csi[1] / csi[0])
    assert high / low == pytest.approx(30 / 26, rel=1e-3)


def test_the_channel_does_not_jump_when_the_ue_moves_a_little():
    source = open_source("RISTrack", ONE_BAND | QUIET | {"propagation.los": "always"})
    here, there = (complex_csi(source.along([40 + shift, 7, 3]), "mmwave_ris")[0] for shift in (0, 1e-5))
    assert 0 < power(here - there) < (2 * np.pi * 1e-5 / 0.0107) ** 2 * 3 * power(here)


def test_a_ue_that_touches_an_antenna_gives_finite_csi():
    config = {
        "bands.mmwave": {"receiver": {"position": [1, 1, 1], "antennas": 1, "stride": 1}, "ue.antennas": 1}
    }
    source = open_source("RISTrack", config | {"bands.sub6": False, "bands.mmwave.ue.offset": [0, 0, 0]})
    assert np.isfinite(risenv.as_complex(source.along([1, 1, 1]).streams["mmwave_direct"])).all()
