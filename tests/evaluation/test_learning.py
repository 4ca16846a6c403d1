import shlex
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from typer.testing import CliRunner

import risenv
from risenv.cli import app
from risenv.evaluation.players.provenance import provenance_of, read_provenance
from tests.evaluation import toys

pytestmark = pytest.mark.usefixtures("project")


def ids(episodes):
    return [episode.id for episode in episodes]


def category(tracker, env="RISTrack", **arguments):
    return risenv.evaluate(tracker, env, episodes=1, **arguments)[0].category


def test_training_gives_the_train_and_validation_splits():
    mine = toys.Mean()
    assert risenv.train(mine, "RISTrack", episodes=12, device="cuda") is mine
    assert ids(mine.given.train) == [f"train/{index}" for index in range(12)]
    assert ids(mine.given.validation) == ["validation/0", "validation/1"]
    assert mine.given.device == "cuda"
    assert mine.given.make_env().reset(seed=0)[0].keys() >= mine.given.site.streams.keys()


def test_adaptation_gives_fresh_target_episodes_and_withholds_the_unlabelled_truth():
    mine = risenv.train(toys.Mean, "RISTrack", episodes=3, config={"noise.snr_db": 0})
    trained_on = mine.given.train
    data = risenv.adapt(mine, "RISTrack-MovedRIS", labelled=2, unlabelled=4).given
    assert ids(data.labelled) == ["adapt/0", "adapt/1"]
    assert ids(data.unlabelled) == [f"unlabelled/{index}" for index in range(4)]
    assert all(episode.position is None and not episode.los for episode in data.unlabelled)
    assert ids(data.source) == ids(trained_on)
    np.testing.assert_array_equal(data.source[0].streams["mmwave_ris"], trained_on[0].streams["mmwave_ris"])
    assert data.site.streams["mmwave_ris"].normal[1] == 1


def test_the_class_follows_from_what_a_tracker_was_given():
    assert category("centre") == "training-free"
    mine = risenv.train(toys.Mean(), "RISTrack", episodes=2)
    assert category(mine) == "trained in the domain"
    assert category(mine, "RISTrack-MovedRIS") == "source only"
    assert category(mine, config={"noise.snr_db": 0}) == "source only"
    risenv.adapt(mine, "RISTrack-MovedRIS", labelled=3, unlabelled=0)
    assert category(mine, "RISTrack-MovedRIS") == "adapted with 3 labels"
    assert category(mine, "RISTrack-Noisy") == "source only"
    mine.save("by-hand.npz")
    assert category("toys.py:Mean@by-hand.npz") == "undeclared"


@pytest.mark.parametrize(("name", "suffix"), [("Mean", "npz"), ("Mean", "bin"), ("SafeMean", "safetensors")])
def test_weights_keep_their_record_and_their_options(name, suffix):
    target, first, second = f"toys.py:{name}", f"a.{suffix}", f"b.{suffix}"
    risenv.train(target, "RISTrack", episodes=2, seed=3, options={"dx": 2}, out=first)
    adapted = risenv.adapt(f"{target}@{first}", "RISTrack-NearRIS", labelled=2, unlabelled=1, out=second)
    loaded = risenv.make_tracker(target, weights=second)
    np.testing.assert_array_equal(loaded.mean, adapted.mean)
    assert loaded.dx == 2
    stages = [(s.action, s.domain.name, s.labelled, s.unlabelled, s.seed) for s in provenance_of(loaded)]
    assert stages == [("train", "RISTrack", 2, 0, 3), ("adapt", "RISTrack-NearRIS", 2, 1, 0)]


def test_a_safetensors_file_holds_the_record_beside_its_own_metadata(project):
    risenv.train(toys.SafeMean, "RISTrack", episodes=2, out=project / "w.safetensors")
    assert [path.name for path in project.glob("w.*")] == ["w.safetensors"]
    with safe_open("w.safetensors", "numpy") as file:
        assert file.metadata()["mine"] == "kept"
        assert str(project) not in str(file.metadata())


def test_the_recorded_command_makes_the_same_weights():
    config, options = {"area": {"high": [9, 50, 10]}}, {"passes": 2}
    risenv.train("toys.py:SafeMean", "RISTrack", episodes=3, seed=1, config=config, options=options, out="w")
    [stage] = read_provenance(Path("w").rename("first"))
    assert CliRunner().invoke(app, shlex.split(stage.command)[1:]).exit_code == 0
    first, again = (risenv.make_tracker("toys.py:SafeMean", weights=path) for path in ("first", "w"))
    np.testing.assert_array_equal(first.mean, again.mean)
    assert again.passes == 2


def test_a_record_does_not_outlive_the_weights_that_it_describes():
    mine = risenv.train(toys.Mean, "RISTrack", episodes=2, out="w.npz")
    mine.mean += 1
    mine.save("w.npz")
    assert category("toys.py:Mean@w.npz") == "undeclared"


def test_only_the_same_command_finds_an_interrupted_checkpoint(project):
    class Interrupted(toys.Mean):
        def fit(self, data, *, seed):
            if not (data.checkpoint / "state").exists():
                (data.checkpoint / "state").touch()
                raise KeyboardInterrupt
            super().fit(data, seed=seed)

    for seed in (0, 1):
        with pytest.raises(KeyboardInterrupt):
            risenv.train(Interrupted, "RISTrack", episodes=2, seed=seed, out="w.npz")
    assert not Path("w.npz").exists()
    risenv.train(Interrupted, "RISTrack", episodes=2, seed=0, out="w.npz")
    assert len(list(project.glob("w.npz.checkpoint-*"))) == 1


def test_weights_are_replaced_only_on_request_and_only_whole():
    class Spilling(toys.Mean):
        def save(self, path):
            path.write_text("half")
            raise OSError("disk full")

    risenv.train(toys.Mean, "RISTrack", episodes=1, out="w.npz")
    precious = Path("w.npz").read_bytes()
    with pytest.raises(risenv.RisenvError, match="--overwrite"):
        risenv.train(toys.Mean, "RISTrack", episodes=2, out="w.npz")
    with pytest.raises(OSError, match="disk full"):
        risenv.train(Spilling, "RISTrack", episodes=2, out="w.npz", overwrite=True)
    assert Path("w.npz").read_bytes() == precious


def test_a_learner_without_fitting_weights_is_refused_before_any_episode():
    remedy = r"Train it with: risenv train toys\.py:Mean --env RISTrack"
    with pytest.raises(risenv.RisenvError, match=f"has no weights for RISTrack. {remedy}"):
        risenv.evaluate(["toys.py:Counting", "toys.py:Mean"], episodes=1)
    risenv.train(toys.Mean, "RISTrack", episodes=2, out="w.npz")
    with pytest.raises(risenv.RisenvError, match=f"has the shape .* {remedy} --set bands.sub6.subcarriers=8"):
        risenv.evaluate("toys.py:Mean@w.npz", config={"bands.sub6.subcarriers": 8}, episodes=1)
    assert toys.log_size() == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: risenv.train("centre", "RISTrack"), "cannot be trained: it has no fit"),
        (lambda: risenv.train("toys.py:Mean@w.npz", "RISTrack"), "starts from scratch"),
        (lambda: risenv.train(toys.Mean, "RISTrack", episodes=0), "whole number"),
        (lambda: risenv.train(toys.Mean, "RISTrack", seed=-1), "seed"),
        (lambda: risenv.train(toys.Mean, "RISTrack", out="."), "is a folder"),
        (lambda: risenv.train(toys.Mean(), "RISTrack", options={"dx": 1}), "instance"),
        (lambda: risenv.adapt("x2track", "RISTrack-Noisy", options={"epochs": 1}), "epochs is for training"),
        (lambda: risenv.adapt("centre", "RISTrack-Noisy"), "cannot be adapted"),
        (lambda: risenv.adapt("toys.py:Mean", "RISTrack-Noisy"), "no weights to adapt"),
        (lambda: risenv.adapt(toys.Mean(), "RISTrack-Noisy", labelled=0, unlabelled=0), "needs some"),
        (lambda: risenv.adapt(toys.Mean(), "RISTrack-Busy"), "Name the source domain"),
    ],
)
def test_bad_input_gets_an_error_that_names_the_cause(call, message):
    with pytest.raises(risenv.RisenvError, match=message):
        call()
