"""The examples on planning and on measured CSI."""

import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", "--quick"])
    return lambda name: runpy.run_path(str(EXAMPLES / name))


def test_a_lab_recording_made_without_the_simulator_is_tracked_to_centimetres(run):
    geometric, centre = run("lab_recording/lab_recording.py")["results"]
    assert geometric.score < 0.05 < 1 < centre.score
    assert geometric.metrics["unscored_steps"] == 5
    assert Path("lab_track.png").exists()


def test_the_placement_study_reports_each_spot(run, capsys):
    spots = run("placement_study.py")["SPOTS"]
    lines = capsys.readouterr().out.splitlines()
    assert [line[:16].strip() for line in lines] == list(spots)
    assert Path("placement.png").exists()


def test_the_sensing_figures_are_drawn_and_aimed_beams_lower_the_bound(run):
    example = run("sensing_figures.py")
    assert len(list(Path().glob("sensing_*.png"))) == 3
    codebook, aimed = (example["mean_bound"]("RISSense", {}, focused) for focused in (False, True))
    assert aimed < codebook
