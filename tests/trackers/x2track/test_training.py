from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

import risenv
from baselines.nonseq import NonSeq
from risenv.errors import RisenvError
from tests.trackers.x2track.support import CPU, batch_of, follow
from trackers.training.precision import seeded
from trackers.x2track import X2Track, data
from trackers.x2track.adaptation import OBJECTIVES, CrossDomain
from trackers.x2track.frames import FEATURES
from trackers.x2track.pretraining import mean_error

TINY = {"width": 8, "frame_epochs": 1, "epochs": 1, "batch": 64, "optimiser": "adam", "progress": False}
BRIEF = {"adapt_epochs": 1, "adapt_steps": 2, "batch": 32, "optimiser": "adam", "progress": False}
THIRD_BAND = {
    "carrier": 3.5e9,
    "bandwidth": 10e6,
    "subcarriers": 7,
    "p_uplink": 0.2,
    "receiver": {"kind": "array", "position": [0, 0, 25], "antennas": 3},
}
SECOND_RIS = {"position": [50, -50, 20], "normal": [0, 1, 0], "shape": [3, 5]}


def error(tracker, env):
    samples = data.encode(tracker.network, risenv.dataset(env, "validation", 40))
    with torch.no_grad():
        return mean_error(tracker.network, samples, CPU)


def same(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


def test_a_tiny_run_learns_in_both_stages():
    options = {"width": 16, "frame_epochs": 2, "epochs": 1, "batch": 128, "progress": False}
    tracker = risenv.train("x2track", "RISTrack", episodes=600, options=options)
    *_, frames, sequences = tracker.history
    assert (frames["stage"], sequences["stage"]) == ("frames", "sequences")
    assert (
        max(frames["validation"], sequences["validation"]) < 17.5 / 2
    )  # half the error of the area's centre
    untrained = tracker.new_network(risenv.load_site("RISTrack"), seed=0).sequence.blocks[0].projections
    assert (tracker.network.sequence.blocks[0].projections.weight - untrained.weight).abs().max() > 1e-3
    assert error(tracker, "RISTrack") < 7


def test_a_tiny_adaptation_helps():
    env, options = (
        "RISTrack-MovedRIS",
        {"adapt_epochs": 1, "adapt_steps": 30, "batch": 128, "progress": False},
    )
    source = risenv.dataset("RISTrack", "train", 200)
    target = [risenv.dataset(env, split, 200) for split in ("adapt", "unlabelled")]
    tracker = risenv.make_tracker("x2track", **options)
    before = error(tracker, env)
    tracker.adapt(risenv.AdaptationData(source, target[0].site, *target), seed=0)
    assert error(tracker, env) < 0.5 * before


@pytest.mark.parametrize(
    ("env", "config", "options"),
    [
        ("RISTrack", {"bands.third": THIRD_BAND}, {}),
        ("RISTrack", {"bands.mmwave.surfaces.other": SECOND_RIS}, {"domain": "frequency"}),
        ("DMATrack", {"episode.duration": 100}, {"frozen": True}),
    ],
)
def test_other_sites_train_and_use_every_stream(env, config, options):
    tracker = risenv.train("x2track", env, episodes=4, config=config, options=TINY | options)
    episodes = risenv.dataset(env, "train", 1, config=config)
    episode, site = episodes[0], episodes.site
    smoothed = follow(tracker, site, episode)[1]
    for name, csi in episode.streams.items():
        muted = replace(episode, streams=episode.streams | {name: 0 * csi})
        assert np.abs(follow(tracker, site, muted)[1] - smoothed).max() > 1e-3


def test_a_seed_reproduces():
    first, again, other = (
        risenv.train("x2track", "RISTrack", episodes=8, options=TINY, seed=n) for n in (1, 1, 2)
    )
    assert same(first.network, again.network) and not same(first.network, other.network)


def test_warm_starts_copy_what_they_name():
    shipped, nothing = risenv.make_tracker("x2track").network, {"frame_epochs": 0, "epochs": 0}
    copy = risenv.train("x2track", "RISTrack-Busy", episodes=1, options=nothing | {"start": "RISTrack"})
    assert same(copy.network, shipped)
    options = TINY | {"width": 48, "frame_epochs": 0, "frames": "RISTrack", "frozen": True}
    assert same(risenv.train("tcn", "RISTrack", episodes=8, options=options).network.frames, shipped.frames)
    with pytest.raises(RisenvError, match="for another site"):
        risenv.train("x2track", "DMATrack", episodes=1, options={"start": "RISTrack"})


def test_gaps_in_the_truth_are_left_out(episodes):
    def fit(rows):
        holed = [replace(each, position=each.position.copy()) for each in episodes]
        for each in holed:
            each.position[rows] = np.nan
        tracker = NonSeq(**TINY)
        tracker.fit(risenv.TrainingData(episodes.site, holed, holed), seed=0)
        return tracker

    assert 0 < fit(slice(0, None, 2)).history[-1]["validation"] < 30
    with pytest.raises(RisenvError, match="no positions"):
        fit(slice(None))


def test_parts_hold_every_period_once_and_keep_within_their_memory(scrambled, episodes, monkeypatch):
    monkeypatch.setattr(data, "PART_PERIODS", 2)
    parts = data.Parts(scrambled.network, episodes, memory=0)
    found = np.concatenate([parts[n].position for n in range(parts.count)])
    expected = data.encode(scrambled.network, episodes).position
    assert parts.count == 3 and sorted(found.tolist()) == sorted(expected.tolist())
    assert parts[0] is not (parts[1], parts[0])[1]


def test_a_period_run_backwards_keeps_its_gaps_and_its_truth(episodes):
    samples = data.encode(risenv.make_tracker("x2track").network, episodes)
    [selection] = samples.shuffled(10**6, np.random.default_rng(0))
    directions = set()
    for period in np.split(np.arange(len(selection.time)), selection.starts[1:-1]):
        gaps = np.diff(samples.time[selection.samples[period]])
        np.testing.assert_allclose(np.diff(selection.time[period]), np.abs(gaps), atol=1e-6)
        directions.add(np.sign(gaps.sum()))
    assert directions >= {-1, 1}


def test_the_reversed_gradient_helps_the_classifier_and_confuses_it_through_the_features():
    with seeded(0):
        model = CrossDomain(risenv.make_tracker("x2track").network, OBJECTIVES["x2track"], 1.0)
        source, target = (torch.randn(5, FEATURES, requires_grad=True) for _ in range(2))
    plain = sum(
        functional.binary_cross_entropy_with_logits(model.classifier(features), torch.full((5, 1), label))
        for features, label in ((source, 1.0), (target, 0.0))
    )
    wrt = [source, target, *model.classifier.parameters()]
    expected, found = (torch.autograd.grad(loss, wrt) for loss in (plain, model.domain_loss(source, target)))
    torch.testing.assert_close(found, (-expected[0], -expected[1], *expected[2:]))


@pytest.mark.parametrize("method", ["x2track", "semi-sda"])
def test_only_x2track_keeps_the_source_error_from_the_targets_regressor(method, episodes):
    network = risenv.make_tracker("x2track").network
    CrossDomain(network, OBJECTIVES[method], 1.0)({"source": batch_of(network, episodes)}).backward()
    assert (network.regressor.last.weight.grad is None) == (method == "x2track")
    assert network.bands[0].first.weight.grad.any()


@pytest.mark.parametrize(
    ("method", "needs"),
    [
        ("x2track", {"source", "labelled", "unlabelled"}),
        ("semi-sda", {"source", "labelled", "unlabelled"}),
        ("finetune", {"labelled"}),
        ("uda", {"source", "unlabelled"}),
        ("sda", {"source", "labelled"}),
    ],
)
def test_each_method_runs_on_the_data_that_the_paper_gives_it(method, needs, episodes):
    tracker = risenv.make_tracker("nonseq", method=method, **BRIEF)
    before = tracker.network
    given = {term: episodes if term in needs else () for term in ("source", "labelled", "unlabelled")}
    tracker.adapt(risenv.AdaptationData(site=episodes.site, **given), seed=0)
    assert not same(tracker.network, before)
    for term in needs:
        with pytest.raises(RisenvError, match=f"needs {term} episodes"):
            tracker.adapt(risenv.AdaptationData(site=episodes.site, **given | {term: ()}), seed=0)


@pytest.mark.parametrize(
    ("options", "parts", "samples", "epochs"),
    [
        ({}, 1, 1e5, [5, 12]),
        ({}, 1, 25e3, [10, 24]),
        ({}, 1, 9, [20, 48]),
        ({}, 30, 3e6, [5, 60]),
        ({"epochs": 0}, 30, 3e6, [5, 0]),
    ],
)
def test_the_default_epochs_follow_the_size_of_the_data(options, parts, samples, epochs):
    assert [
        each.epochs for each in X2Track(**options).options.pretraining_schedules(parts, samples)
    ] == epochs


def test_a_misspelt_option_is_named():
    with pytest.raises(RisenvError, match="Did you mean 'epochs'"):
        X2Track(epoch=3)
