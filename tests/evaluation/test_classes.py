"""A tracker's class and what it was given are never understated."""

import logging
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import risenv
from risenv.evaluation.players.provenance import provenance_of, read_provenance
from risenv.evaluation.results import cells
from risenv.evaluation.results.result import Card
from tests.evaluation import toys
from tests.evaluation.support import stage

pytestmark = pytest.mark.usefixtures("project")
SHARED = SimpleNamespace(model=None)


def scored(tracker, env="RISTrack", **arguments):
    return risenv.evaluate(tracker, env, episodes=1, **arguments)[0]


def trained(env="RISTrack", learner=toys.Mean, **arguments):
    return risenv.train(learner, env, episodes=2, **arguments)


class Holder(toys.Fixed):
    def __init__(self, held=None):
        super().__init__()
        self.held = held


class Policy:
    observation_space = None

    def predict(self, obs): ...


class Late(toys.Fixed):
    def reset(self, site):
        self.inner = risenv.make_tracker("toys.py:Mean@w.npz")
        super().reset(site)


class Global(toys.Fixed):
    def estimate(self):
        return SHARED.model.mean


def test_a_wrapper_has_the_class_of_what_it_wraps(monkeypatch):
    inner = trained(out="w.npz")
    monkeypatch.setattr(SHARED, "model", inner)
    for wrapper in Holder({"a": [inner]}), Holder(inner.estimate), Holder(lambda: inner), Late, Global:
        result = scored(wrapper)
        assert (result.category, cells.given(result.card)) == (
            "trained in the domain",
            "2 episodes of RISTrack",
        )
    assert scored(Late, "RISTrack-Noisy").category == "source only"


def test_a_model_with_no_record_is_undeclared():
    np.save("model.npy", [1])
    for wrapper in Holder(Policy()), Holder([trained(), toys.Mean()]), lambda: Holder(np.load("model.npy")):
        assert scored(wrapper).category == "undeclared"
    assert cells.given(scored(Holder(Policy())).card) == "undeclared weights (Policy)"


def test_a_torch_network_is_a_model():
    import torch

    assert scored(Holder(torch.nn.Linear(1, 1))).category == "undeclared"


def test_tools_that_are_not_models_leave_a_tracker_training_free():
    tools = [stats.norm, np.polynomial.Polynomial([1]), logging.getLogger(), risenv.make_tracker("centre")]
    tools.append(type("LineFitter", (), {"fit": lambda self, x, y: None})())
    assert scored(Holder(tools)).category == "training-free"


@pytest.mark.parametrize("learner", [toys.Mean, toys.SafeMean])
def test_weights_changed_by_hand_lose_the_old_record(learner):
    trained("RISTrack-MovedRIS", learner, seed=1, out="moved")
    data = SimpleNamespace(train=risenv.dataset("RISTrack-MovedRIS", episodes=3))
    for change in (lambda mine: mine.load(Path("moved")), lambda mine: mine.fit(data, seed=0)):
        mine = trained(learner=learner)
        assert scored(mine, "RISTrack-MovedRIS").category == "source only"
        change(mine)
        assert scored(mine, "RISTrack-MovedRIS").category == "undeclared"


@pytest.mark.parametrize("env", ["RISTrack", "site.toml", "csi.h5"])
def test_the_headline_is_no_part_of_the_domain(env):
    Path("site.toml").write_text('base = "RISTrack"\nnoise.snr_db = 3')
    risenv.record("csi.h5", episodes=2)
    other = {"headline": "online_euclidean"}
    assert scored(trained(env), env, config=other).category == "trained in the domain"
    assert scored(trained(env, config=other), env).category == "trained in the domain"


@pytest.mark.parametrize("order", [1, -1])
def test_a_table_that_is_off_on_one_side_is_a_difference(order):
    short = {"episode.duration": 0.2}
    trained_on, scored_on = ("RISSense", "RISSense-Blockage")[::order]
    tracker = risenv.train(toys.Mean, trained_on, episodes=2, config=short)
    (result,) = risenv.evaluate(tracker, scored_on, episodes=1, config=short, workers=0)
    assert result.card.differs == ["blockage"]


def test_source_only_says_what_differs():
    result = scored(trained(), config={"noise.snr_db": 0, "bands.sub6": False, "headline": "online_axial"})
    assert result.category == "source only"
    assert cells.given(result.card) == "2 episodes of RISTrack; differs in noise.snr_db, bands.sub6"


@pytest.mark.parametrize("when", ["__init__", "fit"])
def test_a_warm_start_counts(when):
    def start(self, *arguments, **keywords):
        self.donor = risenv.make_tracker("toys.py:Mean@donor.npz").mean
        getattr(toys.Mean, when)(self, *arguments, **keywords)

    warm = type("Warm", (toys.Mean,), {when: start})
    trained("RISTrack-Noisy", out="donor.npz")
    result = scored(trained(learner=warm), "RISTrack-Noisy")
    assert result.category == "trained in the domain"
    assert cells.given(result.card) == "2 episodes of RISTrack-Noisy, then 2 episodes of RISTrack"
    Path("donor.npz.json").unlink()
    assert scored(trained(learner=warm)).category == "undeclared"


@pytest.mark.parametrize(
    ("options", "before"),
    [
        (
            {"start": "RISTrack-Unsynced"},
            "140,000 episodes of RISTrack, then 50,000 episodes of RISTrack-Unsynced",
        ),
        ({"frames": "mine.safetensors"}, "undeclared weights (X2Track)"),
    ],
)
def test_the_first_releases_warm_starts_are_read_from_its_options(options, before):
    old = stage(on="DMATrack").model_dump(exclude_unset=True) | {"learner": "X2Track", "options": options}
    card = Card.model_validate({"target": "x2track", "stages": [old]})
    assert cells.given(card) == f"{before}, then 100 episodes of DMATrack"
    assert Card.model_validate_json(card.model_dump_json()) == card


@pytest.mark.parametrize(("learner", "name"), [(toys.SafeMean, "w.safetensors"), (toys.Mean, "w.npz")])
def test_a_plug_ins_damaged_weights_are_refused(learner, name):
    trained(learner=learner, out=name)
    zeros = 8 if learner is toys.SafeMean else 256
    Path(name).write_bytes(Path(name).read_bytes()[:-zeros] + bytes(zeros))
    with pytest.raises(risenv.RisenvError, match=f"{name} is damaged"):
        read_provenance(Path(name))


def test_a_calibration_for_another_site_is_refused():
    moved = {"bands.mmwave.surfaces.ris.position": [40, 50, 20]}
    with pytest.raises(risenv.RisenvError, match=r"cannot run on .* another site"):
        scored("geometric@RISTrack-Field", "RISTrack-Field", config=moved)


def test_several_environments_are_mixed_evenly_and_all_recorded():
    envs = ["RISTrack", "RISTrack-Busy"]
    mine = risenv.train(toys.Mean, envs, episodes=11)
    expected = [risenv.dataset(envs[index % 2])[index] for index in range(11)]
    assert [(each.id, len(each)) for each in mine.given.train] == [(each.id, len(each)) for each in expected]
    assert [each.id for each in mine.given.train[3:9:5]] == ["train/3", "train/8"]
    assert [len(each) > 25 for each in mine.given.validation] == [False, True]
    env, played = mine.given.make_env(), []
    for seed in (0, None, None, 1):
        env.reset(seed=seed)
        played.append(env.unwrapped.source.name)
    assert played == envs * 2
    assert "--env RISTrack --env RISTrack-Busy" in provenance_of(mine)[-1].command
    for env in envs:
        assert (result := scored(mine, env)).category == "trained in the domain"
    assert cells.given(result.card) == "6 episodes of RISTrack mixed with 5 episodes of RISTrack-Busy"
    risenv.adapt(mine, "RISTrack-Noisy", labelled=1, unlabelled=0)
    assert [len(each) for each in mine.given.source] == list(map(len, expected))
    assert len(provenance_of(mine)) == 3


def test_a_recording_limits_a_mixture():
    risenv.record("csi.h5", episodes={"train": 3})
    assert len(risenv.train(toys.Mean, ["RISTrack-Noisy", "csi.h5"]).given.train) == 6


@pytest.mark.parametrize(
    ("other", "message"),
    [("DMATrack", "cannot be mixed"), ("RISBeam", "a steering task"), ("ristrack", "once")],
)
def test_environments_that_do_not_mix_are_refused(other, message):
    with pytest.raises(risenv.RisenvError, match=message):
        trained(["RISTrack", other])


def test_a_training_that_finds_its_file_taken_saves_beside_it():
    class Slow(toys.Mean):
        def fit(self, data, *, seed):
            trained(seed=1, out="w.npz")
            super().fit(data, seed=seed)

    with pytest.raises(risenv.RisenvError, match=r"saved as w-2\.npz"):
        trained(learner=Slow, seed=2, out="w.npz")
    assert [read_provenance(Path(name))[-1].seed for name in ("w.npz", "w-2.npz")] == [1, 2]
