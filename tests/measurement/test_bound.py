"""The Cramér–Rao bound. `tests/trackers/geometric` shows that an estimator reaches it."""

import numpy as np
import pytest

import risenv
from risenv.arrays import SPEED_OF_LIGHT

POINTS = np.array([[50.0, 0, 5], [12, -41, 0.5], [83, 37, 9]])
SURFACES = {"bands.sub6.direct": False, "bands.mmwave.direct": False}
FLAT = {"area": {"low": [0, -50, 1.5], "high": [100, 50, 1.5]}}
DMA = {"kind": "dma", "position": [50, -55, 15], "normal": [0, 1, 0], "strips": 4, "elements": 8}
LOSSY_DMA = {
    "bands.sub6": False,
    "noise.reference": "each",
    "bands.mmwave.receiver": DMA | {"attenuation": 60, "chain_noise_db": 0},
}


def free_space(distance, frequencies):
    turns = distance[..., None] * frequencies / SPEED_OF_LIGHT
    return np.exp(-2j * np.pi * turns) / (4 * np.pi * turns)


def line_of_sight(stream, position, lag):
    """In observed units, shape (ue antennas, ports, elements, subcarriers)."""
    points = stream.ports[:, None] if stream.elements is None else stream.elements
    points = points[None] if stream.kind == "ris" else points
    csi = free_space(
        np.linalg.norm((position + stream.ue_offsets)[:, None, None] - points, axis=-1), stream.frequencies
    )
    if stream.kind == "ris":
        csi = csi * free_space(np.linalg.norm(stream.ports[:, None] - points, axis=-1), stream.frequencies)
    return csi * np.exp(-2j * np.pi * lag * stream.frequencies / SPEED_OF_LIGHT) / stream.scale


def by_finite_differences(site, position, clocks, axes=3, step=1e-6):
    """`clocks` has a row for each unknown offset, with a 1 for each band that it delays."""
    moves = [(step * axis, np.zeros(len(site.bands))) for axis in np.eye(3)[:axes]]
    moves += [(np.zeros(3), step * np.array(bands)) for bands in clocks]
    rows = []
    for stream in site.streams.values():
        band, csi = site.bands.index(stream.band), line_of_sight(stream, position, 0)
        evm = 10 ** (site.tolerances.evm_db / 10) if site.tolerances.evm_db else 0
        deviation = np.sqrt((stream.noise_variance + evm * np.mean(abs(csi) ** 2)) / 2)
        deviation = np.broadcast_to(np.asarray(deviation)[..., None], csi.shape).ravel()
        slopes = [
            line_of_sight(stream, position + move, lags[band])
            - line_of_sight(stream, position - move, -lags[band])
            for move, lags in moves
        ]
        slopes = np.reshape(slopes, (len(moves), -1)).T / (2 * step) / deviation[:, None]
        gain = csi.reshape(-1, 1) / deviation[:, None]
        slopes -= gain @ np.linalg.lstsq(gain, slopes)[0]
        rows += [slopes.real, slopes.imag]
    return np.linalg.norm(np.linalg.pinv(np.vstack(rows))[:axes])


@pytest.mark.parametrize(
    ("env", "config", "clocks", "axes"),
    [
        ("RISTrack", {}, [], 3),
        ("RISTrack", SURFACES, [], 3),
        ("RISTrack-MovedRIS", SURFACES | {"noise.snr_db": -5}, [], 3),
        ("RISTrack-Unsynced", {}, [[1, 0], [0, 1]], 3),
        ("RISTrack-Unsynced", {"impairments.timing_jitter": 0}, [[1, 1]], 3),
        ("RISTrack", SURFACES | FLAT, [], 2),
        ("RISTrack", LOSSY_DMA, [], 3),
    ],
)
def test_it_equals_finite_differences_of_the_channel(env, config, clocks, axes):
    site = risenv.load_site(env, config)
    expected = [by_finite_differences(site, point, clocks, axes) for point in POINTS]
    np.testing.assert_allclose(risenv.position_bound(env, POINTS, config=config), expected, rtol=5e-3)


def test_it_keeps_the_shape_of_the_positions_across_blocks():
    points = np.random.default_rng(0).uniform([0, -50, 0], [100, 50, 10], (90, 100, 3))
    bounds = risenv.position_bound("RISTrack", points)
    assert bounds.shape == (90, 100)
    assert bounds[-1, -1] == pytest.approx(risenv.position_bound("RISTrack", points[-1, -1]), rel=1e-6)
    assert risenv.position_bound("RISTrack", np.empty((0, 3))).shape == (0,)


def test_a_bare_site_has_the_bound_of_its_free_space_world():
    bare = risenv.position_bound(risenv.load_site("RISTrack"), POINTS)
    np.testing.assert_allclose(bare, risenv.position_bound("RISTrack", POINTS), rtol=1e-2)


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
