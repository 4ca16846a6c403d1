"""`risenv trace`. Most tests put a solver that loses paths in Sionna's place; the last need Sionna RT."""

import sys
from importlib.util import find_spec
from unittest.mock import MagicMock

import numpy as np
import pytest
from typer.testing import CliRunner

import risenv
from risenv.cli import app
from risenv.episodes.sources import open_source
from risenv.propagation import tracing
from risenv.propagation.readers import STREET, load_scene
from tests.propagation.readers.scenes import CARRIER, STATION, SURFACE, C, assert_same_paths, two_rays

SITE = f"""
base = "RISTrack"
area = {{ low = [0, 0, 1.5], high = [1.8, 1.4, 1.5] }}
bands.sub6 = false
bands.mmwave.receiver.position = {STATION.tolist()}
bands.mmwave.surfaces.ris.position = {SURFACE.tolist()}
"""
METAL_GROUND = """<scene version="2.1.0">
  <bsdf type="itu-radio-material" id="metal"><string name="type" value="metal"/></bsdf>
  <shape type="cube" id="ground">
    <transform name="to_world"><scale value="60, 60, 0.5"/><translate value="0, 0, -0.5"/></transform>
    <ref id="metal" name="bsdf"/>
  </shape>
</scene>"""

needs_sionna = pytest.mark.skipif(not find_spec("sionna"), reason="needs the extra `trace`")


@pytest.fixture
def trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site.toml").write_text(SITE)
    (tmp_path / "ground.xml").write_text(METAL_GROUND)

    def run(*options, scene="ground.xml", env="site.toml"):
        return CliRunner().invoke(app, ["trace", scene, "--env", env, "--out", "out", *options])

    return run


@pytest.fixture
def solved(monkeypatch):
    """The sizes of the batches solved. Each table loses its own paths; crowded ones share a loss."""
    sizes = []

    def solve(self, points, receiver, table_size):
        sizes.append(len(points))
        paths = two_rays(points, receiver)
        rows = np.dstack([paths.gain.real, paths.gain.imag, paths.delay, paths.departure, paths.arrival])
        lost = np.zeros(rows.shape[:2], bool)
        if len(points) > 1:
            lost[tracing._TABLE_SIZES.index(table_size) :: 3 if len(points) > 32 else 99, 0] = True
            lost[-1, 1] = len(points) > 32
        return [row[~gone][::-1] for row, gone in zip(rows, lost, strict=True)]

    monkeypatch.setitem(sys.modules, "sionna", MagicMock())
    monkeypatch.setattr(tracing.Tracer, "_solve", solve)
    return sizes


def test_lost_paths_are_recovered_and_the_scene_is_ready_to_simulate(trace, solved, tmp_path):
    assert "80 points with 2 to 2 paths" in trace().output
    scene = load_scene(tmp_path / "out", carrier=CARRIER)
    assert_same_paths(scene.direct, two_rays(scene.points))
    assert_same_paths(scene.surfaces["ris"].incoming, two_rays(scene.points, SURFACE))
    assert_same_paths(scene.surfaces["ris"].outgoing, two_rays(SURFACE[None]))
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["scene.npz"]
    data = risenv.dataset("site.toml", config={"propagation": {"kind": "traced", "scene": "out"}})
    assert data[0].los["mmwave_ris"].any()


PLACES = {"west": [-9, -4, 3], "east": [12, -7, 4]}
NAMED = [f"--set=bands.mmwave.receivers.{name}.position={place}" for name, place in PLACES.items()]
TRACED = {"propagation": {"kind": "traced", "scene": "out"}}


def assert_each_receiver_has_its_own_paths(tolerance):
    """Whatever order the site gives them in, and though it leaves their positions to the scene."""
    source = open_source(
        "site.toml", TRACED | {"bands.mmwave.receivers": {"east": {}, "west": {"antennas": 2}}}
    )
    assert source.propagation.stations == {"mmwave": {"": 0, "west": 1, "east": 2}}
    points = source.propagation.ground.points
    for (_, receiver, link), leg in source.propagation.legs.items():
        station = np.array(PLACES.get(receiver, STATION))
        np.testing.assert_array_equal(leg.station, station)
        exact = two_rays(points, station if link == "direct" else SURFACE)
        np.testing.assert_allclose(leg.table.delay, exact.delay, rtol=tolerance)
        if link == "ris":
            np.testing.assert_allclose(
                leg.onward.delay, two_rays(SURFACE[None], station).delay, rtol=tolerance
            )
    assert all(los.all() for los in source.episode("train", 0).los.values())


def test_several_receivers_are_traced_and_found_again_by_name(trace, solved):
    assert "to the receiver 'east': 80 points" in trace(*NAMED).output
    assert_each_receiver_has_its_own_paths(1e-6)
    assert sum("incoming/delay" in key for key in np.load("out/scene.npz")) == 1
    renamed = open_source("site.toml", TRACED | {"bands.mmwave.receivers.roof.base_station": 2})
    assert renamed.site.streams["mmwave_roof_direct"].ports.tolist() == [PLACES["east"]]
    with pytest.raises(
        risenv.RisenvError, match=r"not traced for the receiver 'eastt'\. Did you mean 'east'"
    ):
        open_source("site.toml", TRACED | {"bands.mmwave.receivers.eastt": {}})


def test_two_receivers_never_share_a_base_station_unasked(trace, solved):
    trace()
    with pytest.raises(risenv.RisenvError, match="would both stand at the scene's base station 0"):
        open_source("site.toml", TRACED | {"bands.mmwave.receivers.a": {}})
    assert len(open_source("site.toml", TRACED | {"bands.mmwave.receivers.a.base_station": 0}).links) == 4


def test_only_the_strongest_paths_are_kept(trace, solved, tmp_path):
    trace("--paths", "1")
    scene = load_scene(tmp_path / "out", carrier=CARRIER)
    np.testing.assert_allclose(scene.direct.gain, two_rays(scene.points).gain[:, :1], rtol=1e-6)


def test_more_rays_make_smaller_batches(trace, solved):
    assert trace("--rays", "1000000").exit_code == 0
    assert max(solved) == 8


def test_a_file_that_is_no_scene_is_never_replaced(trace, solved, tmp_path):
    (tmp_path / "out").mkdir()
    np.savez(tmp_path / "out" / "scene.npz", mine=[1])
    assert "is not a traced scene" in trace("--overwrite").output
    assert (list(np.load(tmp_path / "out" / "scene.npz")), solved) == (["mine"], [])


def test_a_full_disk_names_the_scene_and_keeps_the_batches(trace, solved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez_compressed", MagicMock(side_effect=OSError(28, "No space left on device")))
        assert trace().output.strip() == "Error: out/scene.npz: No space left on device."
    solved.clear()
    assert (trace().exit_code, solved) == (0, [])


def test_an_interrupted_run_resumes_and_a_finished_one_is_kept(trace, solved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("risenv.propagation.readers.native.write", MagicMock(side_effect=KeyboardInterrupt))
        assert trace().exit_code == 130
    solved.clear()
    assert trace().exit_code == 0
    assert not solved
    assert "--overwrite" in trace().output
    assert trace("--overwrite").exit_code == 0


@pytest.mark.parametrize(
    ("options", "names", "cause"),
    [
        (["--spacing", "0"], {}, "positive number"),
        (["--spacing", "1e-5"], {}, "over the limit of 2,000,000"),
        ([], {"env": "DMATrack"}, "no scene yet to give area, bands.mmwave.receiver.position"),
        (["--rays", "100000000", "--bounces", "5"], {}, "Rays times bounces is over the limit"),
        ([], {"scene": "gone.xml"}, "gone.xml"),
    ],
)
def test_bad_input_is_refused_before_any_tracing(trace, solved, options, names, cause):
    result = trace(*options, **names)
    assert (result.exit_code, solved) == (1, [])
    assert cause in result.output


def test_without_sionna_the_message_names_the_package(trace, monkeypatch):
    monkeypatch.setitem(sys.modules, "sionna", None)
    assert "pip install sionna-rt" in trace().output


@needs_sionna
def test_over_metal_sionna_gives_the_two_ray_model(trace, tmp_path):
    assert trace("--spacing", "1", "--bounces", "1").exit_code == 0
    scene = load_scene(tmp_path / "out", carrier=CARRIER)
    for paths, end in (scene.direct, STATION), (scene.surfaces["ris"].incoming, SURFACE):
        exact = two_rays(scene.points, end)
        np.testing.assert_allclose(paths.delay, exact.delay, rtol=1e-5)
        np.testing.assert_allclose(paths.departure, exact.departure, atol=1e-4)
        np.testing.assert_allclose(paths.arrival, exact.arrival, atol=1e-4)
        # Metal reflects a vertically polarised wave whole and unturned.
        np.testing.assert_allclose(paths.gain, C / (4 * np.pi * CARRIER * C * exact.delay), rtol=0.01)


@needs_sionna
def test_sionna_traces_several_receivers(trace):
    assert trace("--spacing", "1", "--bounces", "1", *NAMED).exit_code == 0
    assert_each_receiver_has_its_own_paths(1e-5)


@needs_sionna
def test_the_street_is_what_its_sources_trace_to(trace, tmp_path):
    names = {"scene": str(STREET / "street.xml"), "env": str(STREET / "site.toml")}
    assert trace("--spacing", "5", **names).exit_code == 0
    first = dict(np.load(tmp_path / "out" / "scene.npz"))
    assert trace("--spacing", "5", "--overwrite", **names).exit_code == 0
    np.testing.assert_equal(dict(np.load(tmp_path / "out" / "scene.npz")), first)
    fresh, shipped = (load_scene(folder, carrier=CARRIER) for folder in (tmp_path / "out", None))
    rows = np.linalg.norm(fresh.points[:, None] - shipped.points, axis=2).argmin(1)
    np.testing.assert_allclose(abs(fresh.direct.gain), abs(shipped.direct.gain[rows]), rtol=1e-3)
    np.testing.assert_allclose(np.sort(fresh.direct.delay), np.sort(shipped.direct.delay[rows]), rtol=1e-5)
