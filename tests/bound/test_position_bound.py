"""The Cramér–Rao bound. `tests/trackers/geometric` shows that an estimator reaches it."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import risenv
from risenv.episodes.sources import open_source
from tests import reference

POINTS = np.array([[50.0, 0, 5], [12, -41, 0.5], [83, 37, 9]])
SURFACES = {"bands.sub6.direct": False, "bands.mmwave.direct": False}
FLAT = {"area": {"low": [0, -50, 1.5], "high": [100, 50, 1.5]}}
DMA = {"kind": "dma", "position": [50, -55, 15], "normal": [0, 1, 0], "strips": 4, "elements": 8}
LOSSY_DMA = {
    "bands.sub6": False,
    "noise.reference": "each",
    "bands.mmwave.receiver": DMA | {"attenuation": 60, "chain_noise_db": 0},
}


UNSYNCED = {"impairments.timing_jitter": 1e-8}
HARDWARE = {"impairments": {"antenna_phase_deg": 10, "cable_delay": 1e-10}}
TURNING = {"motion.orientation": "random"}
RECEIVERS = {
    "north": {"position": [40, 45, 6], "shape": [2, 3], "normal": [0, -1, 0]},
    "south": {"position": [70, -55, 3], "offsets": [[0, 0, 0], [0.1, 0, 0.02], [0, 0.03, 0.2]]},
}
SEVERAL = {
    "noise": {"power_dbm": 23},
    "bands.mmwave": {"receivers": RECEIVERS, "subcarriers": 6},
    "bands.sub6": {"receivers.north": RECEIVERS["north"], "subcarriers": 5, "surfaces.ris": False},
}


@pytest.mark.parametrize(
    ("env", "config"),
    [
        ("RISTrack", {}),
        ("RISTrack", SURFACES),
        ("RISTrack-MovedRIS", SURFACES | {"noise.snr_db": -5}),
        ("RISTrack-Unsynced", {}),
        ("RISTrack-Unsynced", {"impairments.timing_jitter": 0}),
        ("RISTrack", SURFACES | FLAT),
        ("RISTrack", LOSSY_DMA),
        ("RISTrack", LOSSY_DMA | HARDWARE),
        ("RISTrack", SURFACES | TURNING),
        ("RISTrack-Unsynced", HARDWARE | TURNING),
        ("RISTrack", SEVERAL | UNSYNCED),
        ("RISTrack", SEVERAL | {"impairments.clock_bias": 1e-8}),
        ("RISTrack", SEVERAL | HARDWARE | TURNING),
    ],
)
def test_it_equals_finite_differences_of_the_channel(env, config):
    site = risenv.load_site(env, config)
    expected = [reference.position_bound(site, point) for point in POINTS]
    np.testing.assert_allclose(risenv.position_bound(env, POINTS, config), expected, rtol=5e-3)


NEAR = np.array([[-3.0, 9, 1.5], [8, 18, 1.5]])
SMALL = {"bands.mmwave.surfaces.ris.shape": [10, 12], "bands.mmwave.subcarriers": 24}
WALL = {"bands.mmwave.surfaces.aside": {"position": [10.5, 12, 3], "normal": [-1, 0, 0], "shape": [5, 7]}}
ARRAYS = {"bands.mmwave": {"ue.antennas": 2, "receiver.antennas": 3}}
SECOND = {"bands.mmwave.receivers.far": {"position": [6, 22, 4], "shape": [2, 2], "normal": [0, -1, 0]}}
STRIPS = {"kind": "dma", "position": [0, 0, 5], "normal": [0, 1, 0], "strips": 3, "elements": 12}
A_DMA = {"bands.mmwave.receiver": STRIPS | {"attenuation": 30, "chain_noise_db": 0}}


@pytest.mark.parametrize(
    ("env", "config"),
    [
        ("RISSense", SMALL),
        ("RISSense", SMALL | WALL),
        ("RISSense", {"bands.mmwave": {"pilots.count": 1, "subcarriers": 12}}),
        ("RISSense-3D", SMALL),
        ("RISSense-3D", SMALL | WALL | {"bands.mmwave.bandwidth": 4e9, "impairments.evm_db": False}),
        ("RISSense-3D", SMALL | ARRAYS | HARDWARE | TURNING),
        ("RISSense-3D", SMALL | SECOND | {"bands.mmwave.pilots.min_amplitude": 0.3}),
        ("RISSense", A_DMA),
        ("RISSense", A_DMA | HARDWARE | {"impairments.timing_jitter": 0, "impairments.clock_bias": 0}),
    ],
    ids=[
        "one RIS",
        "two",
        "squint alone",
        "direct",
        "squint",
        "hardware",
        "two receivers",
        "DMA",
        "DMA's hardware",
    ],
)
def test_with_pilots_it_equals_finite_differences_of_the_pilots(env, config):
    source = open_source(env, config)
    pilots, aims = source.site.pilots["mmwave"], np.random.default_rng(0).normal(0, 1, (8, 3))

    def around(position):
        return {"mmwave_phases": pilots.focus(position + aims[: pilots.count])}

    def expected(position, phases):
        return reference.position_bound(source.site, position, {"mmwave": pilots.coefficients(phases)})

    by_codebook = [expected(point, pilots.codebook) for point in NEAR]
    focused = [expected(point, around(point)["mmwave_phases"]) for point in NEAR]
    np.testing.assert_allclose(risenv.position_bound(source, NEAR), by_codebook, rtol=2e-3)
    np.testing.assert_allclose(risenv.position_bound(source, NEAR, phases=around), focused, rtol=2e-3)
    assert risenv.position_bound(source, NEAR[0], phases=around(NEAR[0])) == pytest.approx(
        focused[0], rel=2e-3
    )
    np.testing.assert_allclose(risenv.position_bound(source.site, NEAR), by_codebook, rtol=2e-2)


KEYKHOSRAVI = """
area = { low = [-30, 1, -15], high = [0, 30, -5] }
noise = { power_dbm = 20, noise_figure_db = 8 }
impairments.clock_bias = 1e-6
[bands.mmwave]
carrier = 30e9
bandwidth = 360e6
subcarriers = 3000
receiver.position = [5, 5, 0]
surfaces.ris = { position = [0, 0, 0], normal = [0, 1, 0], shape = [64, 64] }
pilots.count = 256
"""


def test_it_agrees_with_a_plane_wave_closed_form_and_holds_no_element_at_every_subcarrier(tmp_path):
    """The set-up of Keykhosravi et al., arXiv 2011.02391."""
    (tmp_path / "site.toml").write_text(KEYKHOSRAVI)
    source = open_source(tmp_path / "site.toml")
    tracemalloc.start()
    found = risenv.position_bound(source, [[-r / 2**0.5, r / 2**0.5, -10] for r in (10, 20, 35)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found, [0.090, 0.317, 1.30], rtol=0.15)
    assert peak < 64 * 64 * 3000 * 8


def test_too_few_pilots_or_a_place_behind_the_surface_determine_nothing():
    assert np.isinf(
        risenv.position_bound("RISSense", NEAR, {"bands.mmwave": {"pilots.count": 1, "subcarriers": 1}})
    ).all()
    assert np.isinf(risenv.position_bound("RISSense-Rician", [12, 9, -20]))
    assert np.isinf(risenv.position_bound("RISSense", [0, -9, 1.5]))
    assert np.isfinite(
        risenv.position_bound("RISSense", [0, -9, 1.5], {"bands.mmwave.surfaces.ris.two_sided": True})
    )


@pytest.mark.parametrize(
    ("env", "phases", "cause"),
    [
        ("RISSense", np.zeros((8, 1024)), "a dictionary"),
        ("RISSense", lambda position: None, "a dictionary"),
        ("RISSense", {"mmwave_phases": np.zeros((8, 5))}, r"shape \(pilots, elements\)"),
        ("RISSense", {"mmwave_phases": np.full((8, 1024), np.nan)}, "finite"),
        ("RISSense", {"mmwave": np.zeros((8, 1024))}, "mmwave_phases"),
        ("RISTrack", {"mmwave_phases": np.zeros((8, 16))}, "no pilots"),
    ],
)
def test_bad_phases_are_named(env, phases, cause):
    with pytest.raises(risenv.RisenvError, match=cause):
        risenv.position_bound(env, NEAR, phases=phases)


def test_it_keeps_the_shape_of_the_positions_across_blocks():
    points = np.random.default_rng(0).uniform([0, -50, 0], [100, 50, 10], (90, 100, 3))
    bounds = risenv.position_bound("RISTrack", points)
    assert bounds.shape == (90, 100)
    assert bounds[-1, -1] == pytest.approx(risenv.position_bound("RISTrack", points[-1, -1]), rel=1e-6)
    assert risenv.position_bound("RISTrack", np.empty((0, 3))).shape == (0,)


def test_a_bare_site_has_the_bound_of_its_free_space_world():
    bare = risenv.position_bound(risenv.load_site("RISTrack"), POINTS)
    np.testing.assert_allclose(bare, risenv.position_bound("RISTrack", POINTS), rtol=1e-2)


def test_amplitudes_alone_determine_nothing():
    site = risenv.load_site("RISTrack")
    streams = {name: replace(stream, amplitude_only=True) for name, stream in site.streams.items()}
    assert np.isinf(risenv.position_bound(replace(site, streams=streams), POINTS)).all()


def test_one_line_of_antennas_leaves_a_circle_unless_the_height_is_known():
    line = {"bands.sub6": False, "bands.mmwave.surfaces.ris": False}
    assert np.isinf(risenv.position_bound("RISTrack", POINTS, config=line)).all()
    assert (risenv.position_bound("RISTrack", POINTS, config=line | FLAT) < 1e-3).all()


def test_an_element_pattern_costs_its_gain_on_both_legs():
    one = {"bands.sub6": False, "bands.mmwave.direct": False}
    plain = risenv.position_bound("RISTrack", POINTS[0], config=one)
    shaped = risenv.position_bound(
        "RISTrack", POINTS[0], config=one | {"bands.mmwave.surfaces.ris.pattern_exponent": 2}
    )
    assert plain / shaped == pytest.approx(50 / np.hypot(50, 14.93) * np.sqrt(0.5), rel=1e-3)


def test_a_traced_scene_has_a_bound_only_where_it_has_line_of_sight(shared_data):
    assert np.isinf(risenv.position_bound("DMATrack", risenv.load_site("DMATrack").area.centre))
    factory = shared_data("factory_60ghz") / "site.toml"
    assert 0 < risenv.position_bound(factory, risenv.dataset(factory, "validation", 1)[0].position[0]) < 1e-3


@pytest.mark.parametrize(
    ("env", "positions", "cause"),
    [
        ("RISTrack", [1, 2], "shape"),
        ("RISTrack", "here", "numbers"),
        ("RISTrack", [1, 2, np.nan], "finite"),
        ("RISBeam", [1, 2, 3], "steering"),
    ],
)
def test_bad_input_is_named(env, positions, cause):
    with pytest.raises(risenv.RisenvError, match=cause):
        risenv.position_bound(env, positions)
