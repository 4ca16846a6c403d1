"""Traced propagation against exact geometry, in a scene whose paths are known."""

import numpy as np
import pytest

import risenv
from risenv.episodes.sources import open_source
from risenv.episodes.splits import SPLITS
from risenv.propagation import traced
from risenv.propagation.scene import PathTable, Scene, SceneSurface
from tests import reference
from tests.support import complex_csi, power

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
