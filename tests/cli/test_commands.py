"""The commands list, describe, evaluate, train, adapt and leaderboard."""

import csv
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import risenv
from risenv.cli import app
from risenv.config.variants import variant_names
from tests.evaluation.support import AWKWARD_NAMES, TOYS


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    shutil.copy(TOYS, tmp_path)


def run(line, status=0):
    words = shlex.split(line)
    done = CliRunner().invoke(
        app, words + ["--workers", "0"] * (words[0] == "evaluate"), catch_exceptions=False
    )
    assert done.exit_code == status, done.output
    return done


def test_list_names_everything_without_loading_anything_heavy():
    code = "import sys, risenv.cli; risenv.cli.app(['list'], standalone_mode=False); print(*sys.modules)"
    *lines, modules = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert not {"torch", "numba", "pandas", "matplotlib", "h5py", "scipy"} & set(modules.split())
    described = dict(line.split(maxsplit=1) for line in lines if len(line.split()) > 1)
    assert {*variant_names(), "geometric", "x2track", "monopulse"} <= set(described)
    assert "the centre of the area" in described["centre"]


def test_every_built_in_has_a_summary():
    listed = json.loads(run("list --json").stdout)
    assert all(listed["variants"].values())
    assert [name for name, about in listed["trackers"].items() if not about["summary"]] == []


def test_evaluate_prints_the_scores_of_the_python_call():
    records = json.loads(
        run("evaluate centre toys.py:Listener --episodes 2 --sweep noise.snr_db=-10,0 --json").stdout
    )
    same = risenv.evaluate(["centre", "toys.py:Listener"], episodes=2, sweep={"noise.snr_db": [-10, 0]})
    assert [(each["tracker"], each["env"], each["score"]) for each in records] == [
        (result.tracker, result.env, result.score) for result in same
    ]
    assert records[0]["low"] is None


def test_the_table_shows_names_as_they_are():
    names = " ".join(f"centre --name {shlex.quote(name)}" for name in AWKWARD_NAMES)
    table = run(f"evaluate {names} --episodes 5").stdout
    assert all(f" {name} " in table for name in AWKWARD_NAMES)


def test_a_failure_prints_the_others_scores_and_exits_with_1():
    done = run("evaluate centre toys.py:Faulty --episodes 5", status=1)
    assert "training-free" in done.stdout
    assert "Faulty failed on RISTrack: episode test/3, step 2: ZeroDivisionError" in done.stderr
    assert "in _raise" in done.stderr


def test_trackers_and_policies_each_get_the_environments_of_their_task():
    records = json.loads(run("evaluate centre hold --env RISTrack --env RISBeam --episodes 1 --json").stdout)
    scored = {(each["tracker"], each["env"]) for each in records if each["status"] == "complete"}
    assert scored == {("centre", "RISTrack"), ("hold", "RISBeam"), ("oracle", "RISBeam")}
    assert "Nothing was scored" in run("evaluate hold --episodes 1", status=1).stderr


def test_from_training_to_a_leaderboard_whose_commands_reproduce_it():
    run("train toys.py:SafeMean --episodes 3 --option dx=1")
    moved = "--env RISTrack-MovedRIS --set motion.speed=[0,5]"
    run(f"adapt toys.py:SafeMean@SafeMean.safetensors {moved} --labelled 2 --unlabelled 0 --out moved.w")
    run(f"evaluate centre toys.py:SafeMean@moved.w {moved} --episodes 5 --out results")
    run("leaderboard results --out board --no-plots")
    with Path("board/scores.csv").open(encoding="utf-8-sig") as file:
        lines = list(csv.DictReader(file))
    assert [line["class"] for line in lines] == ["training-free", "adapted with 2 labels"]
    assert lines[1]["given"].startswith("3 episodes of RISTrack, then 2 labelled and 0 unlabelled of")
    for line in lines:
        [again] = json.loads(run(line["command"].removeprefix("risenv ") + " --json").stdout)
        assert again["score"] == pytest.approx(float(line["score"]), rel=1e-5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate center", "Did you mean 'centre'"),
        ("evaluate centre --set noise.snr=1", "snr_db"),
        ("evaluate centre --sweep noise.snr_db", "--sweep takes KEY=VALUE"),
        ("evaluate centre --sweep noise.snr_db=0,low", "noise.snr_db"),
        ("evaluate centre --name a --name b", "--name once for each"),
        ("evaluate centre --episodes 1 --out toys.py", "toys.py"),
        ("describe --env site.toml", "no file site.toml"),
        ("train centre", "cannot be trained"),
        ("train toys.py:Mean --out toys.py", "toys.py exists"),
        ("leaderboard absent", "no folder absent"),
        ("leaderboard toys.py", "toys.py: the file is cut short or damaged"),
    ],
)
def test_bad_input_gets_one_line_and_exit_status_1(line, message):
    done = run(line, status=1)
    [printed] = done.stderr.splitlines()
    assert printed.startswith("Error: ")
    assert message in printed
