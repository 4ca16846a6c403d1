"""What users stored with a release still opens, and gives what it gave then. `make.py` wrote these files."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import risenv
from risenv.episodes.sources import open_source
from tests.conftest import OUTSIDE_DATA

FILES = Path(__file__).with_name("0.1.0")
EXPECTED = json.loads((FILES / "expected.json").read_text())


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Makes a copy of a folder the working one."""

    def enter(folder):
        monkeypatch.setattr(sys, "path", list(sys.path))
        copy = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile)
        for each in [copy, *copy.rglob("*")]:
            each.chmod(0o755)
        monkeypatch.chdir(copy)

    return enter


def signature(env):
    episode = risenv.dataset(env, "test")[0]
    return [sum(float(np.abs(csi).mean()) for csi in episode.streams.values()), float(episode.position.sum())]


def test_results_keep_their_scores_and_classes_and_outlast_a_shorter_run(enter):
    enter(FILES)
    results = risenv.load_results("results")
    assert {each.tracker for each in results} == set(EXPECTED["results"])
    for result in results:
        score, category = EXPECTED["results"][result.tracker]
        assert (result.score, result.category) == (pytest.approx(score), category)
    assert risenv.write_leaderboard(results, "board", plots=False).is_file()
    risenv.evaluate("centre", "site.toml", episodes=2, out="results")
    assert sorted(each.episodes for each in risenv.load_results("results").select("centre")) == [2, 5]


@pytest.mark.parametrize("env", EXPECTED["episodes"])
def test_sites_and_recordings_give_the_same_episodes(enter, env):
    enter(FILES)
    assert signature(env) == pytest.approx(EXPECTED["episodes"][env], rel=1e-5)


def test_a_traced_scene_gives_the_free_space_that_it_holds(enter):
    enter(FILES)
    source = open_source("traced.toml", {"noise.enabled": False})
    csi = risenv.as_complex(source.along([3, 4, 1]).streams["mmwave_direct"])
    gain = 299_792_458 / 28e9 / (4 * np.pi * np.linalg.norm([3, 4, 2]))
    np.testing.assert_allclose(np.abs(csi) * source.site.streams["mmwave_direct"].scale, gain, rtol=0.01)


@pytest.mark.parametrize("tracker", EXPECTED["weights"])
def test_weights_keep_their_scores_and_their_class(enter, tracker):
    enter(FILES)
    env, score = EXPECTED["weights"][tracker]
    for config in (None, {"headline": "online_axial"}):
        [result] = risenv.evaluate(tracker, env, episodes=2, config=config)
        assert result.category == "trained in the domain"
        assert config or result.score == pytest.approx(score, rel=1e-4)


def test_an_interrupted_training_resumes_from_its_checkpoint(enter, monkeypatch):
    enter(FILES)
    monkeypatch.setattr("trackers.training.loop.save_checkpoint", lambda *_: pytest.fail("it began again"))
    risenv.train("radiomap", "dma.toml", episodes=4, options=EXPECTED["options"], out="resumed.safetensors")
    assert not list(Path().glob("*.checkpoint-*"))
    [result] = risenv.evaluate("radiomap@resumed.safetensors", "dma.toml", episodes=2)
    assert result.score == pytest.approx(EXPECTED["weights"]["radiomap@radiomap.safetensors"][1], rel=0.05)


def test_larger_files_of_every_release_open(enter):
    folders = sorted((OUTSIDE_DATA.parent / "released").glob("*/expected.json"))
    if not folders:
        pytest.skip("needs the folder `released` beside the one that RISENV_TEST_DATA names")
    enter(folders[0].parents[1])
    for folder in (Path(each.parent.name) for each in folders):
        stored = {
            f"result {r.tracker} {r.episodes}": r.score for r in risenv.load_results(folder / "results")
        }
        for name, expected in json.loads((folder / "expected.json").read_text()).items():
            if name.startswith("result "):
                found = stored[name]
            elif name.endswith((".h5", ".toml")):
                found = sum(signature(folder / name))
            elif name == "habit.npz":
                tracker = f"{folder / 'habit.py'}:Habit@{folder / name}"
                found = risenv.evaluate(tracker, folder / "site.toml", episodes=3)[0].score
            else:
                found = risenv.evaluate(name, name.partition("@")[2], episodes=3)[0].score
            assert found == pytest.approx(expected, rel=1e-3), name
