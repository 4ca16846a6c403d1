"""The way from an old DeepMIMO scenario to a scene, through DeepMIMO's own reader."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from risenv.propagation.readers import load_scene
from tests.propagation.readers import scenes
from tests.propagation.readers.scenes import CARRIER, POINTS, STATION

EXAMPLE = Path(__file__).parents[2] / "examples" / "deepmimo_v3.py"
PARAMS = {"carrier_freq": CARRIER, "transmit_power": 0, "num_BS": 1, "user_grids": [[1, 4, 5]]}
KEYS = "phase", "delay", "power", "aoa_az", "aoa_el", "aod_az", "aod_el"


def write_v2(folder, tables):
    def save(name, array):
        savemat(folder / f"{folder.name}.{name}.mat", {"array": array})

    savemat(folder / f"{folder.name}.params.mat", PARAMS)
    for name, keys in {"CIR": KEYS[:3], "DoA": (*KEYS[3:5], "power"), "DoD": (*KEYS[5:], "power")}.items():
        paths = np.dstack([np.ones((20, 2)), *(tables[key] for key in keys)]).reshape(20, -1)
        save(f"1.{name}", np.append(20, np.c_[1:21, np.full(20, 2), paths]))
    save("1.LoS", np.ones(21))
    save("1.PL", np.ones((20, 2)))
    save("Loc", np.c_[1:21, POINTS])
    save("TX_Loc", [[1, *STATION]])


def write_v3(folder, tables):
    savemat(folder / "params.mat", PARAMS | {"doppler_available": 0, "dual_polar_available": 0})
    users = np.stack([*(tables[key] for key in KEYS), np.ones((20, 2))], axis=1)
    channels = np.array([{"p": paths} for paths in users])
    content = {"channels": channels, "rx_locs": np.c_[POINTS, np.ones((20, 2))], "tx_loc": STATION}
    savemat(folder / "BS1_UE_0-20.mat", content)


@pytest.mark.parametrize("write", [write_v2, write_v3])
def test_an_old_scenario_keeps_its_paths(tmp_path, monkeypatch, write):
    pytest.importorskip("DeepMIMOv3")
    (tmp_path / "old").mkdir()
    tables = scenes.deepmimo_tables(tracer=scenes.INSITE, width=2)
    write(tmp_path / "old", {key: table.astype(float) for key, table in tables.items()})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["deepmimo_v3.py", "old", "new", "--rows", "1", "3"])
    runpy.run_path(EXAMPLE)
    scene = load_scene(tmp_path / "new", carrier=CARRIER)
    np.testing.assert_array_equal([*scene.points, scene.base_station], [*POINTS[5:], STATION])
    scenes.assert_same_paths(scene.direct, scenes.two_rays(POINTS[5:]))
