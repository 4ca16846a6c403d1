"""A tracker that chooses its pilots' patterns, through every way of scoring and training it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import risenv
from risenv.evaluation.results import cells
from tests.evaluation import toys
from tests.evaluation.support import assert_same_steps

pytestmark = pytest.mark.usefixtures("project")
SHORT = {"episode.duration": 0.15}


def scored(tracker, **arguments):
    return risenv.evaluate(tracker, "RISSense", config=SHORT, episodes=2, **arguments)[0]


def test_patterns_reach_the_simulator_in_a_worker_too():
    here = scored(toys.Prober)
    assert not np.allclose(here.steps["online"], scored(toys.Listener).steps["online"])
    with ThreadPoolExecutor(1) as executor:
        assert_same_steps(here, scored("toys.py:Prober", executor=executor, workers=1))


def test_a_sweep_and_a_coverage_map_follow_the_patterns():
    swept = risenv.evaluate(
        toys.Prober, "RISSense", config=SHORT, sweep={"noise.power_dbm": [0, 9]}, episodes=1
    )
    assert [result.status for result in swept] == ["complete"] * 2
    found = risenv.coverage(toys.Prober, "RISSense", config=SHORT, spacing=20, episodes=1)
    assert np.isfinite(found.errors).all()


def test_a_recording_is_unsupported_by_a_tracker_that_needs_its_own_patterns():
    risenv.record("csi.h5", "RISSense", {"test": 2}, config=SHORT)
    [result] = risenv.evaluate(toys.Prober, "csi.h5")
    assert (result.status, result.note) == ("unsupported", "it needs its own patterns")


def test_a_covariance_adds_columns():
    both = risenv.evaluate([toys.Prober, "centre"], "RISSense", config=SHORT, episodes=1)
    [table], [plain] = both.tables(), risenv.evaluate(toys.Fixed, episodes=1).tables()
    assert set(cells.figures(table)) - set(cells.figures(plain)) == {"inside_share", "log_likelihood"}


class Reader(toys.Mean):
    def fit(self, data, *, seed):
        if data.channels and not Path("read").exists():
            self.channels = list(data.channels)
            if data.checkpoint:
                Path("read").touch()
                raise KeyboardInterrupt
        super().fit(data, seed=seed)


def test_reading_the_channels_shows_in_given_also_after_resuming():
    def given(learner, **arguments):
        return cells.given(
            scored(risenv.train(learner, "RISSense", episodes=2, config=SHORT, **arguments)).card
        )

    assert "channels" not in given(toys.Mean)
    assert given(Reader).endswith("with their noise-free channels")
    with pytest.raises(KeyboardInterrupt):
        given(Reader, out="w.npz")
    assert given(Reader, out="w.npz").endswith("with their noise-free channels")


def test_mixed_channels_are_those_of_the_mixed_episodes():
    mine = risenv.train(Reader, ["RISSense", "RISSense-Blockage"], episodes=3, config=SHORT)
    for channel, episode in zip(mine.channels, mine.given.train, strict=True):
        np.testing.assert_array_equal(channel.position, episode.position)
    assert risenv.train(toys.Mean, "RISTrack", episodes=1).given.channels is None


def test_a_scene_of_listed_points_follows_the_patterns_on_a_remote_worker():
    Path("hall").mkdir()
    np.savetxt("hall/AP_pos.txt", [[0, 0, 3]])
    np.savetxt("hall/UE_pos.txt", np.linspace([2, 2, 1], [9, 9, 1], 20))
    Path("hall/Info_BM.txt").write_text("<ue>\n".join(["0 5e-8 -60 -135 0 45 0\n"] * 20))
    Path("hall.toml").write_text(
        'episode = { duration = 0.2, frame = 0.1 }\nmotion.kind = "listed"\n'
        'propagation = { kind = "traced", scene = "hall" }\n'
        "[bands.mmwave]\ncarrier = 28e9\nbandwidth = 8e7\nsubcarriers = 2\npilots.count = 2\n"
        'receiver = { kind = "dma", normal = [1, 0, 0], strips = 2, elements = 4 }\n'
    )
    with ThreadPoolExecutor(1) as executor:
        [there] = risenv.evaluate("toys.py:Prober", "hall.toml", executor=executor, workers=1)
    assert_same_steps(there, *risenv.evaluate(toys.Prober, "hall.toml"))
