"""The script that makes the published leaderboard."""

import csv
import runpy
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import risenv
from risenv.config.variants import about, variant_names
from risenv.evaluation.results.storage import write_result

SCRIPT = Path(__file__).parents[2] / "docs" / "leaderboard" / "publish.py"
pytestmark = pytest.mark.usefixtures("project")

SHIPPING = """
from pathlib import Path
from toys import Mean
class Net(Mean):
    shipped_weights = staticmethod(lambda: {"DMATrack": Path("w.npz"), "RISTrack-Busy": Path("w.npz")})
"""


def test_each_set_of_weights_is_planned_where_it_applies():
    Path("net.py").write_text(SHIPPING)
    risenv.train("toys.py:Mean", "RISTrack", episodes=1, out="w.npz")
    plan = runpy.run_path(SCRIPT)["plan"](["centre", "hold", "net.py:Net"])
    assert sorted(plan) == variant_names()
    assert plan["RISTrack"] == ["centre"]
    assert plan["RISTrack-Busy"] == ["centre", "net.py:Net@RISTrack-Busy"]
    assert plan["DMATrack"] == plan["DMATrack-Noisy"] == ["centre", "net.py:Net"]
    assert all(plan[variant] == ["hold"] for variant in plan if about(variant).task == "steering")


@pytest.fixture
def publish(monkeypatch, capsys):
    """Runs the script on two variants, and returns the commands that it had left to run."""
    monkeypatch.setattr("risenv.config.variants.variant_names", lambda: ["RISBeam", "RISTrack"])
    monkeypatch.setattr("risenv.leaderboard.pictures._plots", lambda table: ())

    def run(*flags):
        words = shlex.split("centre hold --episodes 6 --workers 0 --results results --out board")
        monkeypatch.setattr(sys, "argv", ["publish.py", *words, *flags])
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(SCRIPT, run_name="__main__")
        assert not stop.value.code
        return [line for line in capsys.readouterr().out.splitlines() if line.startswith("risenv evaluate")]

    return run


def published():
    with Path("board/scores.csv").open(encoding="utf-8-sig") as file:
        return {line["tracker"]: float(line["score"]) for line in csv.DictReader(file)}


def test_stored_results_are_kept_only_while_they_replay(publish):
    centre = ["risenv evaluate centre --env RISTrack --out results"]
    assert publish("--missing") == ["risenv evaluate hold --env RISBeam --out results", *centre]
    assert not Path("results").exists()
    publish()
    scores = published()
    assert set(scores) == {"centre", "hold", "oracle"}
    assert "| reference | yes | the truth |" in Path("board/README.md").read_text("utf-8")
    assert publish() == []

    [stored] = risenv.load_results("results").select("centre")
    write_result(replace(stored, card=stored.card.model_copy(update={"code_hash": "old"})), Path("results"))
    assert publish() == []
    assert publish("--strict") == centre

    write_result(replace(stored, steps=stored.steps | {"smoothed": stored.steps["truth"]}), Path("results"))
    assert publish("--stored-only") == centre
    assert "centre" not in published()
    assert publish() == centre
    assert published() == scores
