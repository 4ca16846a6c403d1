"""DeepMIMO v4 folders."""

import tracemalloc

import numpy as np
import pytest

import risenv
from risenv.propagation.kernel import sum_paths
from risenv.propagation.readers import load_scene
from risenv.propagation.scene import PathTable
from risenv.propagation.traced import plane_paths
from risenv.site import Area
from tests.propagation.readers import scenes
from tests.propagation.readers.scenes import CARRIER, POINTS, STATION, assert_same_paths, two_rays


def load(folder, **options):
    return load_scene(folder, carrier=CARRIER, **options)


@pytest.mark.parametrize("width", [0, 1], ids=["500kHz", "100MHz"])
@pytest.mark.parametrize("rotation", [0, 1])
def test_the_kernel_reproduces_the_deepmimo_packages_channels(shared_data, rotation, width):
    folder = shared_data("deepmimo_v4")
    scene, reference = load(folder / "blocked_street"), np.load(folder / "reference.npz")
    users, offsets = reference["user_indices"], reference["subcarrier_offsets_hz"][width]
    np.testing.assert_allclose(scene.points[users], reference["user_positions"], atol=1e-6)
    gain, delay, departure, arrival = (column[users] for column in vars(scene.direct).values())

    # The package drops late paths, divides power among the subcarriers, leaves out the carrier's turn
    # and steers with the carrier's wavelength on all of them.
    gain = gain * (delay < len(offsets) / reference["bandwidths_hz"][width]) / np.sqrt(len(offsets))
    made = []
    for offset in offsets:
        turned = PathTable(gain * np.exp(2j * np.pi * (CARRIER - offset) * delay), delay, departure, arrival)
        paths = plane_paths(turned, np.zeros((len(users), 1, 3)), scene.base_station)[:, 0]
        made.append(sum_paths(paths, reference["element_positions"][0, rotation], np.array([CARRIER])))
    expected = reference["channels"][0, rotation, width]
    errors = np.linalg.norm(np.concatenate(made, 2) - expected, axis=(1, 2))
    assert (errors < 1e-5 * np.linalg.norm(expected, axis=(1, 2))).all()


@pytest.mark.parametrize("suffix", [".npz", ".npy", ".mat"])
@pytest.mark.parametrize("tracer", [scenes.INSITE, scenes.SIONNA, scenes.MATLAB, scenes.AERIAL])
def test_every_tracer_and_file_type_gives_the_same_uplink(tmp_path, tracer, suffix):
    scene = load(scenes.write_deepmimo(tmp_path, tracer, suffix))
    assert_same_paths(scene.direct, two_rays())
    np.testing.assert_array_equal(scene.points, POINTS)
    np.testing.assert_array_equal(scene.base_station, STATION)


def test_tables_stored_by_column_or_big_endian_are_the_same(tmp_path):
    scenes.save_params(tmp_path)
    tables = {key: np.asfortranarray(table.astype(">f8")) for key, table in scenes.deepmimo_tables().items()}
    scenes.save_tables(tmp_path, tables)
    area = Area(np.array([0.0, 1, 0]), np.array([9.0, 2, 9]))
    inside = (POINTS[:, 0] >= 0) & np.isin(POINTS[:, 1], [1, 2])
    assert_same_paths(load(tmp_path, area=area).direct, two_rays(POINTS[inside]))


def test_base_stations_are_numbered_across_sets_and_all_sets_of_users_are_joined(tmp_path):
    stations = {"t000_tx000": STATION, "t000_tx001": STATION + 5, "t001_tx000": STATION + 9}
    scenes.save_params(tmp_path, sets=[("tx rx", 2), ("tx", 1), ("rx", 5), ("rx", 15)])
    for sender, station in stations.items():
        scenes.save_tables(tmp_path, scenes.deepmimo_tables(POINTS[:5], station, width=2), f"{sender}_r002")
        scenes.save_tables(tmp_path, scenes.deepmimo_tables(POINTS[5:], station, width=7), f"{sender}_r003")
    for index, station in enumerate(stations.values()):
        assert_same_paths(load(tmp_path, base_station=index).direct, two_rays(end=station))
    with pytest.raises(risenv.RisenvError, match="has 3 base station"):
        load(tmp_path, base_station=3)


def test_a_user_with_no_path_gives_only_noise(tmp_path):
    tables = scenes.deepmimo_tables()
    for key in tables.keys() - {"rx_pos", "tx_pos"}:
        tables[key][7] = np.nan
    scenes.save_params(tmp_path)
    scenes.save_tables(tmp_path, tables)
    source = risenv.dataset("DMATrack", config={"propagation.scene": tmp_path}).source
    dark, lit = (np.square(source.along(POINTS[row]).streams["mmwave_dma"]).sum(-1).mean() for row in (7, 8))
    assert dark == pytest.approx(0.1, rel=0.1)
    assert lit > 0.3


def test_of_half_a_million_users_only_the_area_is_held(tmp_path):
    points = np.zeros((500_000, 3), np.float32)
    points[:, 1], points[:, 0] = np.divmod(np.arange(len(points)), 1000)
    row = scenes.deepmimo_tables(width=10)
    tables = {
        key: np.broadcast_to(table[0], (len(points), 10)) for key, table in row.items() if "pos" not in key
    }
    tables["power"] = tables["power"] - points[:, :1] / 100
    scenes.save_params(tmp_path, sets=[("tx", 1), ("rx", len(points))])
    scenes.save_tables(tmp_path, tables | {"rx_pos": points, "tx_pos": row["tx_pos"]}, suffix=".npy")
    tracemalloc.start()
    scene = load(tmp_path, area=Area(np.array([300.0, 200, 0]), np.array([349.0, 299, 0])))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(scene.points) == 5000
    assert 20 * np.log10(abs(scene.direct.gain[:, 0])) == pytest.approx(
        row["power"][0, 0] - scene.points[:, 0] / 100
    )
    assert peak < 50e6  # the positions; the tables take 140 MB


@pytest.mark.parametrize(
    ("key", "table", "cause"),
    [
        ("phase", None, "is missing"),
        ("delay", np.ones((19, 4)), "a row for each of 20 points"),
        ("aoa_az", np.ones((20, 3)), "3 paths a user"),
        ("rx_pos", np.where(np.arange(20)[:, None] == 4, np.nan, POINTS), "position 5 is .nan"),
        ("tx_pos", np.ones((2, 3)), "one position"),
        ("delay", np.full((20, 4), np.nan), "delay in seconds is nan"),
        ("delay", np.full((20, 4), 80.0), "delay in seconds is 80"),
        ("power", np.full((20, 4), None), "real numbers, not object"),
    ],
)
def test_a_bad_table_is_named(tmp_path, key, table, cause):
    file = scenes.write_deepmimo(tmp_path) / f"{key}_t000_tx000_r001.npz"
    file.unlink()
    if table is not None:
        scenes.save_tables(tmp_path, {key: table})
    with pytest.raises(risenv.RisenvError, match=cause) as error:
        load(tmp_path)
    assert file.name in str(error.value)


@pytest.mark.parametrize("name", ["O1_28B.params.mat", "O1_28B.3.CIR.mat", "BS1_UE_0-100.mat"])
def test_an_older_version_is_told_apart(tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(risenv.RisenvError, match=r"DeepMIMO v3 or older.*deepmimo_v3\.py"):
        load(tmp_path)


def test_a_snapshot_shares_its_parents_parameters_and_the_parent_points_to_it(tmp_path):
    scenes.save_params(tmp_path)
    (tmp_path / "scene_0").mkdir()
    scenes.save_tables(tmp_path / "scene_0", scenes.deepmimo_tables())
    assert_same_paths(load(tmp_path / "scene_0").direct, two_rays())
    with pytest.raises(risenv.RisenvError, match=r"Name one, such as .*scene_0"):
        load(tmp_path)


def test_an_unknown_tracer_is_not_guessed(tmp_path):
    with pytest.raises(risenv.RisenvError, match="'Mine' has unknown conventions"):
        load(scenes.write_deepmimo(tmp_path, "Mine"))


def test_another_carrier_or_an_area_without_points_is_refused(tmp_path):
    scenes.write_deepmimo(tmp_path)
    with pytest.raises(risenv.RisenvError, match=r"traced at 28 GHz, but the band's carrier is 3\.5 GHz"):
        load_scene(tmp_path, carrier=3.5e9)
    with pytest.raises(risenv.RisenvError, match=r"Its points span \[-2.0, 0.0, 1.5\]"):
        load(tmp_path, area=Area(np.zeros(3), np.ones(3)))
