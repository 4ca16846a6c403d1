"""The command describe: what it states is what the episodes have."""

import json
import shlex

import numpy as np
import pytest
from typer.testing import CliRunner

import risenv
from risenv.cli import app
from risenv.episodes.facts import facts
from risenv.episodes.sources import open_source
from tests.propagation.readers import scenes
from tests.support import complex_csi, power


def run(line):
    done = CliRunner().invoke(app, ["describe", *shlex.split(line)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_it_shows_streams_and_the_resolved_configuration():
    about = json.loads(run("--env ristrack-noisy --set bands.mmwave.subcarriers=8 --json"))
    stream, plain = about["streams"]["mmwave_ris"], json.loads(run("--json"))["streams"]["mmwave_ris"]
    assert (stream["shape"], stream["bytes"]) == ([2, 2, 16, 8, 2], 4096)
    assert stream["snr_db"] == pytest.approx(plain["snr_db"] - 5)
    assert (about["name"], about["source_domain"]) == ("RISTrack-Noisy", "RISTrack")
    text = run("--set noise.enabled=false")
    assert "(2, 2, 16, 66, 2)" in text
    assert "no noise" in text
    assert "bands.sub6.p_uplink = 0.1" in text
    assert "Receiver of mmwave: at [0.0, 0.0, 20.0] m" in text
    assert "mean rate" in run("--env RISBeam")
    assert "Pilots of mmwave: 8 a frame, on 1,024 elements (ris) with 2-bit phases" in run("--env RISSense")


@pytest.mark.parametrize(
    ("env", "config"),
    [
        ("RISTrack", {"bands.sub6": False, "bands.mmwave.carrier": 140e9}),
        ("RISTrack-Unsynced", {"bands.mmwave.surfaces.ris.failed_share": 0.5}),
        ("RISSense", {"impairments.gain_db": 0}),
        ("RISSense-Rician", {}),
        ("DMASense", {}),
        ("DMATrack-Lossy", {}),
    ],
)
def test_the_snr_is_that_of_the_csi(env, config):
    config = config | {"motion.kind": "still", "episode": {"duration": 0.01, "frame": 0.01}}
    source = open_source(env, config)
    clean = open_source(env, config | {"noise.enabled": False, "impairments.evm_db": False})
    episodes = [(source.episode("train", n), clean.episode("train", n)) for n in range(600)]
    for name, stream in facts(source)["streams"].items():
        heard, signal = np.array([[complex_csi(each, name) for each in pair] for pair in episodes]).swapaxes(
            0, 1
        )
        assert stream["snr_db"] == pytest.approx(
            10 * np.log10(power(signal) / power(heard - signal)), abs=0.7
        )


@pytest.mark.parametrize(
    ("env", "config", "stream", "dbm"),
    [
        ("RISTrack", {}, "mmwave_ris", 118),
        ("RISSense", {}, "mmwave_pilots", 23),
        ("DMATrack-Lossy", {"noise.power_dbm": -4}, "mmwave_dma", -4),
        ("DMASense", {"noise.power_dbm": 9, "bands.mmwave.receiver.chain_noise_db": 3}, "mmwave_pilots", 9),
    ],
)
def test_it_gives_the_power_that_the_noise_implies_and_so_does_a_recording(
    env, config, stream, dbm, tmp_path
):
    config = config | {"episode": {"duration": 0.5, "frame": 0.25}, "motion.kind": "still"}
    risenv.record(tmp_path / "a.h5", env, {"train": 64}, config=config, progress=False)
    live, recorded = (facts(each) for each in (open_source(env, config), open_source(tmp_path / "a.h5")))
    for found in live, recorded:
        assert found["streams"][stream]["power_dbm"] == pytest.approx(dbm, abs=0.15)
    assert recorded["streams"][stream]["snr_db"] == pytest.approx(live["streams"][stream]["snr_db"], abs=2.5)
    assert recorded["receivers"][-1]["position"] == pytest.approx(live["receivers"][-1]["position"], abs=0.01)


def test_in_a_scene_it_names_the_base_station_and_says_what_the_grid_costs(tmp_path):
    text = run("--env DMATrack")
    assert "Receiver of mmwave: base station 0 of the scene, at [0.0, 0.0, 6.0] m" in text
    assert "Grid: taken from the next point, 0.2 m away" in text
    assert "Grid" not in run("--env DMATrack-Grid --set episode.duration=1").partition("\n")[2]

    # A row of points that crosses the path off the ground, whose image is as far as this:
    points = np.array([[1 + 0.5 * x, 10, 1.5] for x in range(-3, 4)])
    length = np.hypot(30, 9.5)
    scenes.write_path_lists(tmp_path, points, ris=False)
    cost = facts(open_source("DMATrack", {"propagation.scene": tmp_path}))["grid_cost"]["mmwave_dma"]
    expected = {
        "spacing": 0.5,
        "angle_deg": np.degrees(0.5 / length),
        "across": 0.5,
        "length": 0.5**2 / 2 / length,
    }
    assert cost == pytest.approx(expected | {"unmatched_share": 0}, rel=0.01)


def test_it_gives_the_share_of_points_without_a_path_and_the_splits(tmp_path):
    points = np.random.default_rng(0).uniform([-9, 0, 1], [9, 9, 2], (20, 3))
    scenes.write_path_lists(tmp_path, points, ris=False)
    lines = scenes.path_lines(scenes.two_rays(points))
    (tmp_path / "Info_BM.txt").write_text("<ue>\n".join(["", "", "", *lines[3:]]))
    line = f"--env DMATrack --set propagation.scene={tmp_path} --set motion.kind=still"
    line += " --set splits.train=0.75 --set splits.test=0.25"
    assert "No path reaches 15.0% of the places." in run(line)
    assert "Points: 15 train, 0 validation, 5 test" in run(line)
    assert json.loads(run(line + " --json"))["streams"]["mmwave_dma"]["no_path_share"] == 0.15
