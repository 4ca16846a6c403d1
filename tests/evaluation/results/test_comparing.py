"""`Results.compare` takes training seeds as the tables do."""

import numpy as np
import pytest

import risenv
from risenv.evaluation.results.result import Problem
from tests.evaluation.support import made_up, stage

ERRORS = np.linspace(1, 2, 20)


def results():
    nets = [made_up(f"net@s{seed}", ERRORS + seed, None, [stage(seed=seed)], target="net") for seed in (1, 3)]
    return [made_up("plain", ERRORS), *nets]


@pytest.mark.parametrize(("name", "difference"), [("net", 2), ("net@s3", 3)])
def test_a_row_is_the_mean_of_its_seeds_and_one_seed_can_be_named(name, difference):
    found = risenv.Results(results()).compare(name, "plain")
    assert found.difference.tolist() == pytest.approx([difference])


def test_a_seed_that_stands_twice_counts_once():
    assert risenv.Results(results() + results()[2:]).compare("net", "plain").difference[0] == pytest.approx(2)


def test_a_failed_seed_leaves_nothing_to_compare():
    *good, last = results()
    failed = last.resized(20, Problem(kind="error", message="diverged"))
    with pytest.raises(risenv.RisenvError, match="net@s3 on RISTrack has none: diverged"):
        risenv.Results([*good, failed]).compare("net", "plain")


def test_two_trackers_under_one_label_are_not_averaged():
    both = [made_up("mine", ERRORS + more, code_hash=code) for code, more in (("old", 1), ("new", 2))]
    found = risenv.Results(results() + both)
    with pytest.raises(risenv.RisenvError, match=r"Name one of 'mine \[old\]', 'mine \[new\]'"):
        found.compare("mine", "plain")
    assert found.compare("mine [new]", "plain").difference[0] == pytest.approx(2)
