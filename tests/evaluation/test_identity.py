"""A stored result belongs to exactly what made it, and is never replaced by less."""

import itertools
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import risenv
from risenv import files
from risenv.evaluation import harness
from risenv.evaluation.execution import loading
from risenv.evaluation.players import entries, inputs
from risenv.evaluation.results.keeping import keep
from risenv.evaluation.results.result import Problem
from tests.evaluation import toys
from tests.evaluation.support import assert_same_steps, made_up

pytestmark = pytest.mark.usefixtures("project")


def plug_in(init, top=""):
    code = f"import numpy as np\nimport safetensors.numpy as st\nfrom toys import Fixed\n{top}\n"
    Path("mine.py").write_text(
        f"{code}class Mine(Fixed):\n    def __init__(self, path=None):\n        {init}\n"
    )


def offset(tracker="mine.py:Mine", episodes=2, **arguments):
    """Along x from the centre, which must be the same in all episodes."""
    [result] = risenv.evaluate(tracker, episodes=episodes, out="results", **arguments)
    [found] = np.unique(result.steps["online"][:, 0]) - 50
    return found


def stored(folder="results"):
    return sorted((result.status, len(result.seconds)) for result in risenv.load_results(folder))


@pytest.mark.parametrize(
    ("name", "helper", "top"),
    [
        ("mine.py:Mine", "aide.py", "import aide"),
        ("mine:Mine", "aide.py", "import aide"),
        ("mine.py:Mine", "aide.py", "aide = __import__('ai' + 'de')"),
        ("mine.py:Mine", "lib/aide.py", "import sys; sys.path.append('lib'); import aide"),
    ],
)
def test_an_edited_helper_is_imported_again(project, monkeypatch, name, helper, top):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.syspath_prepend(project)
    for module in ("aide", "mine"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    Path("lib").mkdir()
    plug_in("self.dx = aide.DX", top)
    for dx in (1, 2):  # of one size, and within a second
        Path(helper).write_text(f"DX = {dx}")
        assert offset(name, episodes=dx) == dx
    assert stored() == [("complete", 2)]


@pytest.mark.parametrize(
    ("init", "top", "path"),
    [
        ("self.dx = st.load_file(path)['dx'][0]", "", "model/a.safetensors"),
        ("self.dx = st.load_file(path + '/a.safetensors')['dx'][0]", "", "model"),
        ("self.dx = np.load('model/a.npy')[0]", "", None),
        ("self.dx = DX", "DX = np.load('model/a.npy')[0]", None),
    ],
    ids=["a file in an option", "a folder in an option", "a file in the code", "a file read on import"],
)
def test_a_changed_data_file_is_scored_afresh(capsys, init, top, path):
    from safetensors.numpy import save_file

    Path("model").mkdir()
    plug_in(init, top)
    for dx in (1, 2):
        np.save("model/a.npy", [dx])
        save_file({"dx": np.array([dx])}, "model/a.safetensors")
        assert offset(episodes=dx, options={"path": path}) == dx
    assert "afresh" in capsys.readouterr().err
    assert offset(episodes=5, options={"path": path}) == 2
    assert capsys.readouterr().err == "Reusing 2 of 5 episodes, stored in results.\n"


def test_a_file_that_changes_during_a_run_fails_it_and_an_edit_of_code_does_not_reach_it():
    np.save("a.npy", [1])
    plug_in("self.dx = np.load('a.npy')[0]")
    with pytest.warns(harness.TrackerFailure, match="a.npy changed during the evaluation"):
        risenv.evaluate(["mine.py:Mine", lambda: np.save("a.npy", [2]) or toys.Fixed()], episodes=1)
    plug_in("self.dx = 1")
    first, _ = risenv.evaluate(["mine.py:Mine", lambda: plug_in("self.dx = 2") or toys.Fixed()], episodes=1)
    assert first.steps["online"][0, 0] == 51


def test_an_object_in_an_option_is_never_taken_for_the_same():
    class Model:
        def __repr__(self):
            return "Model()"

    plug_in("self.dx = path.dx")
    for dx in (1, 2):
        model = Model()
        model.dx = dx
        assert offset(options={"path": model}) == dx


def test_a_change_of_risenv_under_one_version_is_scored_afresh(monkeypatch, capsys):
    offset("centre")
    for module in (harness, loading.inputs):
        monkeypatch.setattr(module, "risenv_hash", lambda: "edited")
    offset("centre")
    assert capsys.readouterr().err.startswith("Scoring centre afresh")


def test_risenvs_hash_covers_what_makes_results_and_no_more(project, monkeypatch):
    monkeypatch.setattr(inputs, "RISENV", project / "package")
    hashes = []
    for name in ("numerics/a.py", "plots/a.py", "evaluation/tasks/a.py"):
        (project / "package" / name).parent.mkdir(parents=True)
        (project / "package" / name).write_text("A = 1")
        hashes.append(inputs.risenv_hash.__wrapped__())
    assert hashes[0] == hashes[1] != hashes[2]


def test_instances_each_keep_a_result_and_one_scored_again_keeps_one():
    for dx, episodes in (0, 3), (10, 3), (20, 3), (10, 4), (10, 2):
        offset(toys.Fixed(dx), episodes)
    with pytest.warns(harness.TrackerFailure):
        risenv.evaluate(toys.Fixed(np.nan), episodes=2, out="results")
    assert stored() == [("complete", 3), ("complete", 3), ("complete", 4)]


def test_a_tracker_that_changes_its_site_harms_nobody():
    class Vandal(toys.Fixed):
        def reset(self, site):
            site.streams.clear()
            site.area.low.flags.writeable = True
            site.area.low[:] = -7
            super().reset(site)

    vandal, after = risenv.evaluate([Vandal, toys.Listener], episodes=2)
    assert vandal.steps["los"].shape[1] == 4
    assert_same_steps(after, *risenv.evaluate(toys.Listener, episodes=2))


def test_what_a_folder_keeps_does_not_depend_on_the_order_in_which_runs_end(project):
    whole = made_up("a", np.arange(8))
    runs = [
        whole.resized(2),
        whole.resized(4),
        replace(whole.resized(3), episodes=8, problem=Problem(kind="crash", message="")),
        replace(whole.resized(6), episodes=8),
    ]
    for number, order in enumerate(itertools.permutations(runs)):
        for run in order:
            keep(run, project / str(number))
        assert stored(str(number)) == [("complete", 4), ("unfinished", 6)]
    keep(whole, project / "0")
    assert len(list((project / "0").iterdir())) == 1


def test_edited_code_replaces_a_result_only_with_as_much(project):
    for code, episodes, kept in ("old", 6, [6]), ("new", 2, [2, 6]), ("new", 6, [6]):
        keep(made_up("a", np.arange(episodes), code_hash=code), project / "results")
        assert [count for _, count in stored()] == kept
    assert risenv.load_results("results")[0].card.code_hash == "new"


def test_a_lock_is_waited_for_and_taken_over_from_a_killed_run(project, monkeypatch):
    monkeypatch.setattr(files, "_LOCK_SECONDS", 0.1)
    start = files.time.monotonic()
    with files.locked(project / "a"), files.locked(project / "a"):
        assert files.time.monotonic() - start > 0.1
    assert not list(project.glob(".a*"))


def test_a_plug_in_on_another_drive_keeps_its_whole_path(project, monkeypatch):
    def on_windows(path):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    with monkeypatch.context() as patched:
        patched.setattr(os.path, "relpath", on_windows)
        [entry] = entries.as_entries(f"{project / 'toys.py'}:Fixed")
    assert (entry.label, entry.target) == ("Fixed", f"{project / 'toys.py'}:Fixed")
