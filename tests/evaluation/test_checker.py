import itertools

import numpy as np
import pytest

import risenv
from tests.evaluation import toys


@pytest.mark.parametrize("tracker", ["centre", toys.Listener, toys.Listener(), toys.Mean, toys.SafeMean])
def test_sound_trackers_pass(tracker):
    assert risenv.check_tracker(tracker) is None


def test_the_protocols_need_no_base_class():
    assert isinstance(toys.Fixed(), risenv.Tracker)
    assert isinstance(toys.Mean(), risenv.Learner)
    assert not isinstance(toys.Fixed(), risenv.Learner | risenv.Policy)


class Remembers(toys.Listener):
    heard = 0.0
    reset = toys.Fixed.reset


class Unseeded(toys.Fixed):
    made = itertools.count()

    def __init__(self):
        self.dx = next(self.made)


class Drifts(toys.Fixed):
    def estimate(self):
        self.centre = self.centre + 1
        return self.centre


class CountsQuestions(toys.Fixed):
    """Repeats an answer when asked twice, and still depends on having been asked."""

    def reset(self, site):
        super().reset(site)
        self.asked = set()

    def estimate(self):
        self.asked.add(self.steps)
        return self.centre + len(self.asked)


class Flat(toys.Fixed):
    def estimate(self):
        return self.centre[:2]


class Raises(toys.Fixed):
    def observe(self, obs):
        obs["csi"]


class Forgets(toys.Mean):
    def load(self, path):
        self.mean = np.zeros(3)


class Unsaved(toys.Mean):
    save = None


@pytest.mark.parametrize(
    ("tracker", "rule"),
    [
        (Remembers, "reset must forget the last episode"),
        (Unseeded, "two trackers made alike"),
        (Drifts, "estimate must have no side effects"),
        (CountsQuestions, "estimate must have no side effects"),
        (Flat, r"shape \(2,\)"),
        (Raises, "step 0 of episode train/0: KeyError: 'csi'"),
        (Forgets, "load must restore"),
        (Unsaved, "has fit but no save"),
    ],
)
def test_each_broken_rule_is_named(tracker, rule):
    with pytest.raises(risenv.RisenvError, match=rule):
        risenv.check_tracker(tracker)


class Prober(toys.Fixed):
    """Keeps the protocol, and its answers depend on what its own patterns let it hear."""

    def reset(self, site):
        super().reset(site)
        self.pilots, self.heard, self.asked = site.pilots["mmwave"], 0.0, set()

    def observe(self, obs):
        super().observe(obs)
        self.heard = float(np.abs(obs["mmwave_pilots"]).mean())

    def estimate(self):
        return self.centre + self.heard

    def covariance(self):
        return np.eye(3) * (1 + self.heard)

    def probe(self):
        return {"mmwave_phases": self.pilots.focus([self.centre + self.steps] * 8)}


def prober(**methods):
    return type("Changed", (Prober,), methods)


def noting(method):
    """Remembers when it was called, which the estimate then depends on."""
    return prober(
        **{method: lambda self: self.asked.add(self.steps) or getattr(Prober, method)(self)},
        observe=lambda self, obs: Prober.observe(self, obs) or setattr(self, "heard", len(self.asked)),
    )


def needing_its_patterns(error):
    def observe(self, obs):
        if not obs["probed"][0]:
            raise error("it needs its own patterns.")

    return prober(observe=observe)


SENSE = {"env": "RISSense", "config": {"episode.duration": 0.2}}
draws = np.random.default_rng(0)


@pytest.mark.parametrize("tracker", [Prober, needing_its_patterns(risenv.Unsupported)])
def test_sound_trackers_with_pilots_pass(tracker):
    assert risenv.check_tracker(tracker, **SENSE) is None


@pytest.mark.parametrize(
    ("tracker", "rule"),
    [
        (prober(probe=lambda self: {"mmwave_phases": np.zeros((8, 3))}), r"shape \(pilots, elements\)"),
        (prober(probe=lambda self: {"mmwave_phases": np.full((8, 1024), np.nan)}), "should be finite"),
        (
            prober(probe=lambda self: {"mmwave_phases": draws.normal(size=(8, 1024))}),
            "probe must have no side",
        ),
        (noting("probe"), "probe must have no side effects"),
        (noting("covariance"), "covariance must have no side effects"),
        (prober(covariance=lambda self: np.eye(2)), r"shape \(3, 3\)"),
        (prober(covariance=lambda self: np.eye(3) * np.nan), "not symmetric"),
        (
            prober(
                reset=lambda self, site: Prober.reset(self, site) or setattr(self, "shift", draws.normal()),
                covariance=lambda self: np.eye(3) * self.shift**2,
            ),
            r"in covariance\(\): reset must forget",
        ),
        (needing_its_patterns(KeyError), "with the codebook"),
    ],
)
def test_each_broken_rule_of_probes_and_covariances_is_named(tracker, rule):
    with pytest.raises(risenv.RisenvError, match=rule):
        risenv.check_tracker(tracker, **SENSE)


def test_a_film_plays_the_trackers_own_patterns(tmp_path):
    from risenv.evaluation.film import film

    film(tracker := Prober(), out=tmp_path / "end.png", **SENSE)
    [result] = risenv.evaluate(Prober(), "RISSense", config=SENSE["config"], episodes=1, progress=False)
    np.testing.assert_allclose(tracker.estimate(), result.steps["online"][-1], atol=1e-5)
