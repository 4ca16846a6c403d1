"""A recording of any simulated site replays its episodes bit for bit, and tells a tracker the same."""

import dataclasses

import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import risenv
from risenv.episodes.sources import open_source
from tests.propagation.readers import scenes
from tests.scenario.test_receivers import PILOTS, SEVERAL
from tests.support import assert_same_episode

HARDWARE = {
    "impairments": {"antenna_phase_deg": 30, "cable_delay": 5e-9, "gain_db": 3, "clock_bias": 1e-8},
    "motion.orientation": "random",
    "noise.power_dbm": 23,
    "blockage.mean_clear": 0.01,
}


@pytest.mark.parametrize(
    ("env", "config"),
    [
        ("RISTrack", SEVERAL | HARDWARE),
        ("RISTrack", SEVERAL | HARDWARE | PILOTS),
        ("RISTrack", PILOTS | {"bands.mmwave.surfaces.ris.two_sided": True, "bands.mmwave.p_uplink": 0.5}),
        ("RISSense-Rician", {}),
        (
            "DMASense",
            {"episode.duration": 2, "bands.mmwave.receiver": {"chain_noise_db": 0, "power_limit": 9}},
        ),
        (
            "DMASense",
            {
                "propagation.scene": ".",
                "motion": {"kind": "listed", "orientation": "heading"},
                "episode.duration": 1,
            },
        ),
    ],
    ids=["hardware", "with pilots", "in one band of two", "Rician", "DMA", "listed"],
)
def test_it_replays_bit_for_bit(env, config, tmp_path, monkeypatch):
    monkeypatch.chdir(scenes.write_path_lists(tmp_path))
    risenv.record("a.h5", env, {"test": 2}, config=config, progress=False)
    live, recorded = open_source(env, config), open_source("a.h5")
    for index in range(2):
        first, second = live.episode("test", index), recorded.episode("test", index)
        assert_same_episode(first, second)
        assert data_equivalence(first.observation(0), second.observation(0), exact=True)
    np.testing.assert_equal(dataclasses.asdict(recorded.site), dataclasses.asdict(live.site))
