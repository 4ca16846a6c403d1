from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from risenv.errors import RisenvError
from trackers.training import Cache, ExactLinear, Schedule, Trainer, shuffled
from trackers.training.precision import find_device, seeded
from trackers.training.soap import REFRESH_STEPS, Soap

with seeded(0):
    INPUTS = (
        torch.randn(64, 6) @ torch.diag(torch.logspace(0, -1.5, 6)) @ torch.linalg.qr(torch.randn(6, 6)).Q
    )
    TARGETS = INPUTS @ torch.randn(6, 2) * 3


def fit(trainer, schedule=None, stop_at=None, errors=None, scale=1.0):
    with seeded(1):
        model = nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.Dropout(0.02), ExactLinear(8, 2))
    snapshots = []

    def batches(epoch, rng):
        if epoch == stop_at:
            raise KeyboardInterrupt
        return shuffled(64, 8, rng)

    def validate():
        snapshots.append(model[0].weight.clone())
        return errors[len(snapshots) - 1] if errors else (model(INPUTS) - TARGETS).abs().mean()

    def loss(rows):
        return scale * (model(INPUTS[rows]) - TARGETS[rows]).abs().mean()

    trainer.run("toy", model, schedule or Schedule(6, 0.03), batches=batches, loss=loss, validate=validate)
    return model, snapshots


def same(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


@pytest.mark.parametrize("optimiser", ["soap", "adam"])
def test_it_learns_and_reports_each_epoch(optimiser, capsys):
    trainer = Trainer(0)
    fit(trainer, Schedule(12, 0.05, optimiser=optimiser))
    assert [row["epoch"] for row in trainer.history] == list(range(1, 13))
    assert trainer.history[-1]["validation"] < 0.4 * TARGETS.abs().mean()
    assert "toy: epoch 12/12, loss" in capsys.readouterr().err


def test_a_seed_reproduces_and_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    first, again, other = (fit(Trainer(seed, progress=False))[0] for seed in (3, 3, 4))
    assert same(first, again) and not same(first, other)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("optimiser", ["soap", "adam"])
def test_an_interrupted_run_ends_as_an_unbroken_one(optimiser, tmp_path):
    schedule = Schedule(6, 0.03, optimiser=optimiser)
    with pytest.raises(KeyboardInterrupt):
        fit(Trainer(0, folder=tmp_path, checkpoint_seconds=0), schedule, stop_at=3)
    trainer = Trainer(0, folder=tmp_path)
    resumed, epochs_run = fit(trainer, schedule)
    assert len(epochs_run) == 3 and len(trainer.history) == 6
    assert same(resumed, fit(Trainer(0), schedule)[0])
    finished, epochs_run = fit(Trainer(0, folder=tmp_path), schedule)
    assert same(finished, resumed) and not epochs_run


def test_adam_resumes_with_weights_that_are_stored_channels_last(tmp_path):
    def run(folder, stop_at=None):
        with seeded(0):
            model = nn.Conv2d(2, 3, (1, 3)).to(memory_format=torch.channels_last)

        def batches(epoch, rng):
            if epoch == stop_at:
                raise KeyboardInterrupt
            return INPUTS.view(4, 16, 2, 1, 3)

        trainer, schedule = Trainer(0, folder=folder, checkpoint_seconds=0), Schedule(3, optimiser="adam")
        trainer.run("toy", model, schedule, batches=batches, loss=lambda x: model(x).mean(), validate=None)
        return model

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, stop_at=1)
    assert same(run(tmp_path), run(None))


def test_a_damaged_checkpoint_is_named(tmp_path):
    fit(Trainer(0, folder=tmp_path))
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(RisenvError, match=f"Cannot resume from .*{path.name}"):
        fit(Trainer(0, folder=tmp_path))


def test_the_best_epoch_is_kept():
    model, snapshots = fit(Trainer(0), errors=[5, 4, 1, 2, 3, 2])
    assert torch.equal(model[0].weight, snapshots[2]) and not model.training


def test_rate_factors_reach_the_named_parameters_only():
    moved, _ = fit(Trainer(0), Schedule(1, 0.03, rate_factors={"0.": 0.0}))
    fresh, _ = fit(Trainer(0), Schedule(0))
    assert torch.equal(moved[0].weight, fresh[0].weight) and not torch.equal(moved[3].weight, fresh[3].weight)


def test_a_limit_on_the_gradient_is_applied():
    schedule = Schedule(1, 0.03, optimiser="adam", gradient_norm=1e-9)  # so short that Adam's ε damps it
    limited, fresh = fit(Trainer(0), schedule, scale=1e6)[0], fit(Trainer(0), Schedule(0))[0]
    assert (limited[0].weight - fresh[0].weight).abs().max() < 0.02


def test_a_diverged_loss_and_a_missing_device_are_clear_errors():
    with pytest.raises(RisenvError, match="loss of Sequential is nan"):
        fit(Trainer(0), scale=float("nan"))
    for name in ("cuda:99", "gpu", "meta"):
        with pytest.raises(RisenvError, match=f"device '{name}'"):
            find_device(name)


def test_batches_hold_every_index_once():
    batches = shuffled(103, 10, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(103))
    assert {len(batch) for batch in batches} == {9, 10}


def test_the_cache_remakes_only_what_does_not_fit():
    made = []
    cache = Cache(lambda number: made.append(number) or SimpleNamespace(nbytes=10, number=number), limit=25)
    assert [cache[number].number for number in (0, 1, 2, 2, 3, 0, 1, 2)] == [0, 1, 2, 2, 3, 0, 1, 2]
    assert made == [0, 1, 2, 3, 2]


def test_no_step_of_soap_leaps_when_its_basis_turns_into_dead_units():
    weight, longest = torch.zeros(16, 16), 0.0
    optimiser = Soap([weight], lr=1.0)
    with seeded(0):
        for step in range(2 * REFRESH_STEPS + 6):
            before, weight.grad = weight.clone(), torch.randn(16, 16) * (step < 20)
            weight.grad[:8] = 0
            optimiser.step()
            longest = max(longest, (weight - before).square().mean().sqrt())
    assert 0.1 < longest < 2
