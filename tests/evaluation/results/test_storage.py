import json
import subprocess
import sys

import numpy as np
import pytest

import risenv
from risenv.evaluation.results.storage import write_result
from tests.evaluation import toys
from tests.evaluation.support import AWKWARD_NAMES, assert_same_steps, made_up


@pytest.fixture
def path(tmp_path):
    write_result(made_up("a", np.arange(6)), tmp_path)
    return next(tmp_path.iterdir())


def test_a_result_reads_back_as_it_was(tmp_path):
    mine = risenv.train(toys.Mean, "RISTrack", episodes=2)
    made = risenv.evaluate(mine, config={"motion.speed": (0, 5)}, episodes=5, out=tmp_path / "a" / "b")
    read = risenv.load_results(tmp_path, tmp_path / "a")
    assert read.summary().equals(made.summary())
    assert (read[0].card, read[0].configuration) == (made[0].card, made[0].configuration)
    assert_same_steps(read[0], made[0])


def test_any_label_makes_a_harmless_file_of_its_own(tmp_path):
    labels = [*AWKWARD_NAMES, "x", "X", "追踪", "n" * 500]
    risenv.evaluate(dict.fromkeys(labels, "centre"), episodes=1, out=tmp_path / "out")
    assert [each.name for each in tmp_path.iterdir()] == ["out"]
    assert all(each.is_file() and each.name[0].isalnum() for each in (tmp_path / "out").iterdir())
    assert sorted(result.tracker for result in risenv.load_results(tmp_path)) == sorted(labels)


def test_a_file_cut_or_changed_anywhere_is_refused_by_name_or_read_rightly(path):
    whole, [sound] = path.read_bytes(), risenv.load_results(path)
    for place in range(0, len(whole), 37):
        for damaged in whole[:place], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]:
            path.write_bytes(damaged)
            try:
                [read] = risenv.load_results(path)
            except risenv.RisenvError as error:
                assert str(error).startswith(str(path))
            else:
                assert_same_steps(sound, read)


def in_header(**changes):
    def change(arrays):
        fields = json.loads(arrays["header"].tobytes()) | changes
        return {"header": np.frombuffer(json.dumps(fields).encode(), np.uint8)}

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (in_header(format=2, card=None), "format 2 is newer"),
        (in_header(episodes=0), "not those of a risenv result"),
        (in_header(episodes=3), "more episodes"),
        (in_header(headline="luck"), "not those of a risenv result"),
        (in_header(task="os"), "no task 'os'"),
        (in_header(versions={}), "not those of a risenv result"),
        (lambda arrays: {"seconds": np.array([print], object)}, "not those of a risenv result"),
        (lambda arrays: {"steps.episode": np.array([0, 1, 1, 3, 4, 5])}, "episodes are missing"),
        (lambda arrays: {"steps.truth": arrays["steps.truth"][1:]}, "differ in length"),
        (lambda arrays: {"steps.smoothed": np.full((6, 3), np.nan)}, "not finite"),
    ],
)
def test_wrong_contents_are_refused(path, change, message):
    arrays = dict(np.load(path))
    np.savez(path, **arrays | change(arrays))
    with pytest.raises(risenv.RisenvError, match=f"{path.name}: .*{message}"):
        risenv.load_results(path.parent)


KILLED_WHILE_WRITING = """
import os, pathlib, sys, risenv
from risenv.evaluation.results.storage import write_result
def spill(path, data):
    path.write_text("PK half")
    os._exit(9)
pathlib.Path.write_bytes = spill
write_result(risenv.load_results(sys.argv[1])[0], pathlib.Path(sys.argv[1]))
"""


def test_a_kill_during_a_write_leaves_the_old_file_whole(path):
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, path.parent]).returncode == 9
    assert [result.score for result in risenv.load_results(path.parent)] == pytest.approx([2.5])


def test_a_missing_or_empty_folder_is_named(tmp_path):
    with pytest.raises(risenv.RisenvError, match="holds no results"):
        risenv.load_results(tmp_path)
    with pytest.raises(risenv.RisenvError, match="no folder"):
        risenv.load_results(tmp_path / "absent")
