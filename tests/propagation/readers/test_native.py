"""The format that `risenv trace` writes, and the built-in street."""

import numpy as np
import pytest

import risenv
from risenv.propagation.readers import STREET, load_scene, native
from risenv.site import Area
from tests.propagation.readers import scenes
from tests.propagation.readers.scenes import CARRIER, POINTS, SURFACE, C, assert_same_paths, two_rays


def test_a_carrier_that_was_not_traced_is_refused(tmp_path):
    with pytest.raises(risenv.RisenvError, match=r"traced at 28 GHz, but the band's carrier is 60 GHz"):
        load_scene(scenes.write_native(tmp_path), carrier=60e9)


def test_each_carrier_reads_back_its_own_scene_cropped(tmp_path):
    scenes.write_native(tmp_path)
    scene = load_scene(tmp_path, carrier=CARRIER, area=Area(np.array([-9.0, 3, 0]), np.full(3, 9.0)))
    assert_same_paths(scene.direct, two_rays(POINTS[15:]))
    assert_same_paths(scene.surfaces["wall"].incoming, two_rays(POINTS[15:], SURFACE))
    assert_same_paths(scene.surfaces["wall"].outgoing, two_rays(SURFACE[None]))
    np.testing.assert_array_equal(load_scene(tmp_path, carrier=5.9e9).base_station, SURFACE)


def test_a_scene_of_version_1_opens(tmp_path):
    file = scenes.write_native(tmp_path) / native.FILE
    np.savez(file, **dict(np.load(file)) | {"version": 1})
    assert_same_paths(
        load_scene(tmp_path, carrier=CARRIER).surfaces["wall"].incoming, two_rays(POINTS, SURFACE)
    )


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("version", 3, "has format 3"),
        ("1/direct/delay", None, "no array named '1/direct/delay'"),
        ("1/direct/delay", np.zeros((20, 3)), "differ in shape"),
        ("points", POINTS[1:], "a row for each of 19 points"),
        ("points", POINTS * np.nan, "position 1 is"),
    ],
)
def test_a_bad_array_is_named(tmp_path, key, value, cause):
    file = scenes.write_native(tmp_path) / native.FILE
    arrays = dict(np.load(file)) | {key: value}
    np.savez(file, **{name: array for name, array in arrays.items() if array is not None})
    with pytest.raises(risenv.RisenvError, match=rf"scene\.npz.*{cause}"):
        load_scene(tmp_path, carrier=CARRIER)


@pytest.mark.parametrize(
    ("name", "cause"), [("gone", "does not exist"), ("a.xml", "is a file"), (".", "is not a scene")]
)
def test_what_is_no_scene_is_told_apart(tmp_path, name, cause):
    (tmp_path / "a.xml").touch()
    with pytest.raises(risenv.RisenvError, match=cause):
        load_scene(tmp_path / name, carrier=CARRIER)


def test_the_street_is_as_the_manual_describes_it():
    street = load_scene(None, carrier=28e9)
    grid = [[x, y, 1.5] for y in np.linspace(12, 22, 51) for x in np.linspace(-15, 15, 151)]
    np.testing.assert_allclose(street.points, grid, atol=1e-9)
    present = street.direct.gain != 0
    assert present.sum(1).min() == 8
    detours = C * street.direct.delay - np.linalg.norm(street.points - street.base_station, axis=1)[:, None]
    assert detours[present].min() > 5  # so no line of sight
    assert (STREET / native.FILE).stat().st_size < 2e6
