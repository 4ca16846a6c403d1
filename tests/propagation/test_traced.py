"""Traced propagation against exact geometry, in a scene whose paths are known."""

import numpy as np
import pytest

import risenv
from risenv.episodes.sources import open_source
from risenv.episodes.splits import SPLITS
from risenv.propagation import traced
from risenv.propagation.scene import PathTable, Scene, SceneSurface
from risenv.propagation.sight import find_sight
from tests import reference
from tests.support import attitudes, complex_csi, power

STATION, SURFACE = np.array([0.0, -400, 30]), np.array([500.0, 300, 40])
GRID = np.array([[x, y, 1.5] for y in np.arange(20) * 0.1 for x in np.arange(30) * 0.1])
CONFIG = {
    "propagation.kind": "traced",
    "propagation.scene": "free-space",
    "bands.sub6": False,
    "bands.mmwave.p_uplink": 1,
    "noise.enabled": False,
}


def free_space(points, end):
    toward = (end - points)[:, None]
    distance = np.linalg.norm(toward, axis=2)
    unit = toward / distance[..., None]
    return PathTable(abs(reference.friis(distance, 28e9)) + 0j, distance / reference.C, unit, -unit)


@pytest.fixture
def open_scene(monkeypatch):
    def opened(points=GRID, config=None):
        surface = SceneSurface(SURFACE, free_space(points, SURFACE), free_space(SURFACE[None], STATION))
        scene = Scene(28e9, points, STATION, free_space(points, STATION), {"ris": surface})
        monkeypatch.setattr(traced, "load_scene", lambda *_, **__: scene)
        return open_source("RISTrack", CONFIG | (config or {}))

    return opened


@pytest.mark.parametrize("link", ["direct", "ris"])
def test_off_the_grid_the_csi_is_that_of_the_true_position(open_scene, link):
    source = open_scene()
    band = source.description["bands"]["mmwave"]
    band["receiver"]["position"], band["surfaces"]["ris"]["position"] = STATION, SURFACE
    episode = source.episode("train", 0)
    for step in 0, 20, 49:
        exact = reference.csi(band, link, episode.position[step], True, [])
        made = complex_csi(episode, f"mmwave_{link}")[step] * source.site.streams[f"mmwave_{link}"].scale
        assert power(made - exact) < 1e-4 * power(exact)  # what plane waves leave out at 400 m
    assert episode.los[f"mmwave_{link}"].all()


def test_the_scene_gives_the_area_the_positions_and_the_scale(open_scene):
    source = open_scene()
    assert [*source.site.area.low, *source.site.area.high] == pytest.approx([0, 0, 1.5, 2.9, 1.9, 1.5])
    assert source.site.streams["mmwave_ris"].elements.mean(axis=0) == pytest.approx(SURFACE, abs=0.01)
    assert power(complex_csi(source.along(GRID[315]), "mmwave_ris")) == pytest.approx(1, abs=0.01)


def test_snap_stands_the_ue_on_the_nearest_point(open_scene):
    free, snapped = (open_scene(config={"propagation.snap": on}).episode("train", 0) for on in (False, True))
    np.testing.assert_allclose(snapped.position, free.position.round(1), atol=1e-9)


def test_tracks_keep_out_of_a_hole_in_the_grid(open_scene):
    hole = (abs(GRID[:, :2] - [1.45, 0.95]) < 0.4).all(axis=1)
    source = open_scene(GRID[~hole])
    positions = np.concatenate([episode.position for episode in risenv.dataset(source, episodes=30)])
    assert (abs(positions[:, :2] - [1.45, 0.95]).max(axis=1) > 0.37).all()
    with pytest.raises(risenv.RisenvError, match="no point at"):
        source.along([1.45, 0.95, 1.5])


def test_scattered_points_hold_a_still_ue_and_each_is_in_one_split(open_scene):
    points = np.random.default_rng(0).uniform([0, 0, 1.5], [9, 9, 1.5], (12, 3))
    with pytest.raises(risenv.RisenvError, match="must be 'still'"):
        open_scene(points)
    source = open_scene(points, {"motion.kind": "still", "episode.duration": 0.01})
    stood = [
        {tuple(source.episode(split, index).position[0]) for index in range(100)}
        for split in SPLITS
        if source.count(split) != 0
    ]
    assert len(stood) > 2
    assert sorted(point for split in stood for point in split) == sorted(map(tuple, points))


def test_a_position_against_the_scenes_is_refused(open_scene):
    with pytest.raises(
        risenv.RisenvError, match=r"receiver\.position .* traced with it at \[0.0, -400.0, 30.0\]"
    ):
        open_scene(config={"bands.mmwave.receiver.position": [0, 0, 20]})


def test_the_fingerprint_is_of_the_scenes_content_and_not_its_path(open_scene):
    assert open_scene().fingerprint == open_scene(config={"propagation.scene": "elsewhere"}).fingerprint
    assert open_scene().fingerprint != open_scene(GRID + np.array([0, 0, 0.1])).fingerprint


NEAR = np.array([[x, y, 1.5] for y in range(3, 10) for x in range(-3, 4)], float)
ONE_ANTENNA = {
    "bands.mmwave": {"ue.antennas": 1, "ue.offset": [0, 0, 0], "receiver": {"antennas": 1, "stride": 1}}
}


def open_near(monkeypatch, table, config):
    """A scene on a grid of 1 m, a few metres from its base station at the origin."""
    monkeypatch.setattr(traced, "load_scene", lambda *_, **__: Scene(28e9, NEAR, np.zeros(3), table, {}))
    direct = {"bands.mmwave.surfaces.ris": False, "noise.reference": "each"}
    return open_source("RISTrack", CONFIG | direct | config)


def test_between_the_points_of_a_coarse_grid_a_line_of_sight_is_exact(monkeypatch):
    source = open_near(monkeypatch, free_space(NEAR, np.zeros(3)), ONE_ANTENNA)
    stream, episode = source.site.streams["mmwave_direct"], source.episode("train", 0)
    distance = np.linalg.norm(episode.position, axis=1, keepdims=True)
    made = complex_csi(episode, "mmwave_direct")[:, 0, 0, 0] * stream.scale
    np.testing.assert_allclose(
        made, reference.friis(distance, stream.frequencies) * stream.frequencies / 28e9, 1e-5
    )
    paths = next(source.propagate("train", 0, None, 50)).arrivals["mmwave_direct"].paths
    np.testing.assert_allclose(paths["direction"][:, 0, 0], episode.position / distance, atol=1e-12)


@pytest.mark.parametrize(
    ("longer", "turn", "is_sight"), [(3.2e-4, 0, True), (2e-3, 0, False), (0, 0.02, False)]
)
def test_a_line_of_sight_may_have_the_delay_of_air_but_no_other_length_or_direction(longer, turn, is_sight):
    table = free_space(GRID, STATION)
    table.delay[:] *= 1 + longer
    table.arrival[..., 0] += turn
    assert (find_sight(table, GRID, STATION) == is_sight).all()


@pytest.mark.parametrize("orientation", ["heading", "random"])
def test_a_ue_turns_in_a_scene_as_it_does_in_free_space(open_scene, orientation):
    source = open_scene(config={"motion.orientation": orientation, "bands.mmwave.ue.offset": [0.1, 0, 0.05]})
    band, episode = source.description["bands"]["mmwave"], source.episode("train", 0)
    band["receiver"]["position"], band["surfaces"]["ris"]["position"] = STATION, SURFACE
    for link in "direct", "ris":
        exact = reference.csi(
            band, link, episode.position[30], True, [], rotation=attitudes(source, episode)[30]
        )
        made = complex_csi(episode, f"mmwave_{link}")[30] * source.site.streams[f"mmwave_{link}"].scale
        assert power(made - exact) < 1e-4 * power(exact)


ROAD = np.c_[np.cumsum(np.random.default_rng(0).uniform(0.1, 0.3, 47)), np.zeros(47), np.ones(47)]
LISTED = {"motion.kind": "listed", "episode.duration": 0.05}


def test_listed_points_are_played_once_each_in_the_order_of_the_file(open_scene):
    source = open_scene(ROAD, LISTED | {"splits": {"train": 0.6, "test": 0.4}})
    train, test = (list(risenv.dataset(source, split)) for split in ("train", "test"))
    assert [[len(episode) for episode in split] for split in (train, test)] == [[5] * 6, [5, 5, 5, 2]]
    np.testing.assert_array_equal(np.concatenate([episode.position for episode in train + test]), ROAD)
    assert [ranges.tolist() for ranges in source.held("test", 4).values()] == [[[30, 47]]]
    with pytest.raises(risenv.RisenvError, match="no episode test/4"):
        source.episode("test", 4)
    assert source.fingerprint != open_scene(ROAD, LISTED).fingerprint


def test_a_listed_ue_heads_along_its_points_to_the_last_one(open_scene):
    source = open_scene(ROAD[::-1].copy(), LISTED | {"motion.orientation": "heading"})
    np.testing.assert_allclose(
        attitudes(source, source.episode("test", 0))[..., 0], [[-1, 0, 0]] * 5, atol=1e-9
    )


def test_a_scattered_point_that_is_listed_twice_is_in_one_split(open_scene):
    points = np.tile(np.random.default_rng(0).uniform(0, 9, (30, 3)), (2, 1))
    source = open_scene(points, {"motion.kind": "still", "episode.duration": 0.01})
    train, test = ({tuple(e.position[0]) for e in risenv.dataset(source, s, 200)} for s in ("train", "test"))
    assert (len(train), len(test), train & test) == (15, 6, set())


@pytest.mark.parametrize(
    ("points", "config", "cause"),
    [
        (GRID, {"splits": {"test": 1}}, "tracks are drawn anew"),
        (ROAD, LISTED | {"splits": {"test": 0.5}}, "add up to 0.5"),
        (ROAD, LISTED | {"splits": {"tests": 1}}, "Did you mean 'test'"),
    ],
)
def test_splits_that_cannot_be_made_are_refused(open_scene, points, config, cause):
    with pytest.raises(risenv.RisenvError, match=cause):
        open_scene(points, config)
