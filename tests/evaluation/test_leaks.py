"""Nothing that was learned from is scored, and a walk gets an honest interval."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import risenv
from risenv.evaluation import leaks
from risenv.evaluation.players.provenance import declare, provenance_of
from risenv.evaluation.results import cells
from risenv.evaluation.results.dependence import Points, Walk
from risenv.evaluation.results.statistics import differ, interval
from tests.evaluation import toys

SITE = """area = { low = [0, 0, 1], high = [8, 6, 1] }
episode = { duration = 1, frame = 0.1 }
[bands.w]
carrier = 5e9
bandwidth = 8e7
subcarriers = 4
receiver = { kind = "array", position = [-1, 3, 2] }
"""
HALL = """episode = { duration = 0.1, frame = 0.1 }
motion.kind = "still"
propagation = { kind = "traced", scene = "hall" }
bands.w = { carrier = 28e9, bandwidth = 8e7, subcarriers = 4, receiver = { kind = "array" } }
"""
GREEDY = {"splits": {"train": 0.9, "validation": 0.1}}
LEAK = "share steps or points"


def wander(rng, steps, stride=0.14):
    """In a room of 8 by 6 m, turned back by its walls. In the long run it is everywhere equally often."""
    heading = np.cumsum(rng.normal(0, 0.15, steps)) + rng.uniform(0, 7)
    free = rng.uniform(0, [16, 12]) + np.cumsum(stride * np.c_[np.cos(heading), np.sin(heading)], 0)
    return np.abs(free % [16, 12] - [8, 6])


def write(name, periods=20, seed=0, **arguments):
    Path("site.toml").write_text(SITE)
    rng, steps = np.random.default_rng(seed), 10 * periods
    csi, place = risenv.as_complex(rng.normal(size=(steps, 4, 2))), wander(rng, steps)
    arguments = {"position": place, "noise_variance": {"w_direct": 1}} | arguments
    risenv.write_recording(name, {"w_direct": csi}, np.arange(steps) / 10, "site.toml", **arguments)


def category(tracker, env, **arguments):
    return risenv.evaluate(tracker, env, **arguments)[0].category


@pytest.mark.parametrize("released", [False, True])
def test_a_recording_split_anew_is_refused_only_where_steps_were_learned_from(project, released):
    write("walk.h5")

    def weights(name, config):
        risenv.train(toys.Mean, "walk.h5", config=config, out=name)
        if released:
            record = json.loads(Path(f"{name}.json").read_text())
            for key in ("held", "configuration", "warm_start"):
                del record["stages"][0][key]
            Path(f"{name}.json").write_text(json.dumps(record))
        return f"toys.py:Mean@{name}"

    greedy, plain = weights("a.npz", GREEDY), weights("b.npz", None)
    for tracker, config in (greedy, None), (plain, {"splits.test": 1}):
        with pytest.raises(risenv.RisenvError, match=LEAK):
            category(tracker, "walk.h5", config=config)
    wider = {"splits": {"train": 0.7, "test": 0.3}}
    assert category(plain, "walk.h5", config=wider) == "trained in the domain"


def test_steps_are_known_in_a_file_that_was_written_again_or_copied(project):
    write("walk.h5")
    write("again.h5", splits=GREEDY["splits"])
    write("other.h5", seed=1, splits=GREEDY["splits"])
    risenv.record("copy.h5", "walk.h5", config=GREEDY)
    for name in ("again.h5", "copy.h5"):
        with pytest.raises(risenv.RisenvError, match=LEAK):
            category(risenv.train(toys.Mean, name), "walk.h5")
    assert category(risenv.train(toys.Mean, "other.h5"), "walk.h5") == "source only"
    assert category(
        risenv.train(toys.Mean, "walk.h5"), "again.h5", config={"splits": {"train": 0.8, "test": 0.2}}
    )


def test_unlabelled_steps_and_a_simulators_own_episodes_leak_too(project):
    write("walk.h5")
    mine = risenv.train(toys.Mean, "walk.h5")
    config = {"splits": {"train": 0.5, "unlabelled": 0.5}}
    risenv.adapt(mine, "walk.h5", config=config, source="walk.h5")
    with pytest.raises(risenv.RisenvError, match=LEAK):
        category(mine, "walk.h5")
    risenv.record("csi.h5", episodes=2)
    mine = risenv.train(toys.Mean, "RISTrack", episodes=2)
    assert category(mine, "csi.h5") == "source only"
    with pytest.raises(risenv.RisenvError, match=LEAK):
        category(mine, "csi.h5", config={"splits.test": 1})


RANGES = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 4)).map(lambda pair: (pair[0], sum(pair))))


@given(RANGES, RANGES)
def test_ranges_overlap_as_sets_do(first, second):
    class Holding:
        def held(self, split, count):
            return {"points": first if split == "train" else second}

    learned, tested = (leaks.held(Holding(), {split: 1}) for split in ("train", "test"))
    sets = [{number for pair in ranges for number in range(*pair)} for ranges in (first, second)]
    assert leaks.overlap(leaks.for_record(learned), tested) == bool(sets[0] & sets[1])


def test_on_a_walk_intervals_miss_and_equal_trackers_differ_about_5_times_in_100():
    rng, misses, apart = np.random.default_rng(0), [], []
    true = np.linalg.norm(rng.uniform(0, [8, 6], (10**6, 2)) - [4, 3], axis=1).mean()
    for _ in range(400):
        track = wander(rng, 3000).reshape(300, 10, 2)
        centre, left, right = (np.linalg.norm(track - [x, 3], axis=2).mean(axis=1) for x in (4, 3, 5))
        walk = Walk(track.mean(axis=1), unbroken=True)
        low, high = interval(centre, walk)
        misses.append(not low < true < high)
        apart.append(differ(np.array([left, right]), walk)[0, 1])
    assert 0.02 < np.mean(misses) < 0.085  # three standard errors
    assert 0.02 < np.mean(apart) < 0.085


def test_episodes_on_few_points_get_the_interval_of_those_points():
    rng, misses = np.random.default_rng(0), []
    for _ in range(400):
        point = rng.integers(56, size=1000)
        low, high = interval(rng.exponential(size=56)[point] + rng.normal(0, 0.2, 1000), Points(point))
        misses.append(not low < 1 < high)
    assert 0.02 < np.mean(misses) < 0.085


def test_a_scenes_points_are_not_scored_after_training_on_them(project):
    Path("hall").mkdir()
    users = np.random.default_rng(0).uniform([2, 2, 1], [9, 9, 2], (40, 3))
    np.savetxt("hall/AP_pos.txt", [[0, 0, 3]])
    np.savetxt("hall/UE_pos.txt", users)
    Path("hall/Info_BM.txt").write_text("<ue>\n".join(["0 5e-8 -60 10 0 190 0\n"] * 40))
    Path("hall.toml").write_text(HALL)
    mine = risenv.train(toys.Mean, "hall.toml", episodes=3)
    [result] = risenv.evaluate(mine, "hall.toml", episodes=60, config={"splits": {"train": 0.7, "test": 0.3}})
    assert result.category == "trained in the domain"
    assert result.dependence.point.max() < 12
    with pytest.raises(risenv.RisenvError, match=LEAK):
        category(risenv.train(toys.Mean, "hall.toml", episodes=3, config=GREEDY), "hall.toml", episodes=1)
    [stage] = provenance_of(mine)
    declare(mine, [stage.model_copy(update={"held": None})])  # the first release trained on every point
    with pytest.raises(risenv.RisenvError, match=LEAK):
        category(mine, "hall.toml", episodes=1)


def test_a_short_walk_gets_no_interval_and_no_lead_but_separate_takes_do(project):
    write("walk.h5", splits={"test": 1})
    [table] = risenv.evaluate({"a": "centre", "b": toys.Fixed(1)}, "walk.h5").tables()
    assert np.isnan([table.rows[0].interval, table.rows[0].minus(table.rows[1])[1:]]).all()
    assert [row.rank for row in table.rows] == [1, 1]
    assert "too short" in dict(cells.notes(table))["Intervals"]
    places = np.repeat(np.random.default_rng(0).uniform(0, [8, 6], (20, 2)), 10, axis=0)
    write("takes.h5", splits={"test": 1}, position=places)
    [result] = risenv.evaluate("centre", "takes.h5")
    assert result.interval == interval(result.scores)
