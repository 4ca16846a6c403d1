"""A RIS or a DMA hears only what is in front of it, unless it is two-sided."""

from contextlib import nullcontext

import numpy as np
import pytest

import risenv
from risenv.config.loading import load_config
from risenv.envs.steering import SteeringEnv
from risenv.episodes.sources import open_source
from tests import reference
from tests.propagation.readers import scenes
from tests.support import ONE_BAND, QUIET, assert_same_episode, complex_csi, reflectors

RIS, DMA = "bands.mmwave.surfaces.ris", "bands.mmwave.receiver"
MIDWAY = ONE_BAND | {f"{RIS}.position": [50, 10, 20], "propagation.los": "always", "episode.duration": 0.01}


@pytest.mark.parametrize("y", [-20, 30])
def test_only_the_paths_from_the_front_are_left(y):
    source = open_source("RISTrack", MIDWAY | QUIET)
    episode, band = source.along([40, y, 2]), source.description["bands"]["mmwave"]
    in_front = [pair for pair in reflectors(source, "mmwave_ris", episode) if pair[0][1] < 10]
    assert 0 < len(in_front) < 10
    expected = reference.csi(band, "ris", episode.position[0], y < 10, in_front)
    found = complex_csi(episode, "mmwave_ris")[0] * source.site.streams["mmwave_ris"].scale
    assert np.abs(found - expected).max() < 1e-5 * np.abs(expected).max()
    assert episode.los["mmwave_ris"].tolist() == [y < 10]


@pytest.mark.parametrize("pilots", [{}, {"bands.mmwave.pilots.count": 2, f"{RIS}.stride": 1}])
def test_nothing_is_heard_of_a_ue_behind_it_unless_it_is_two_sided(pilots):
    config = (
        MIDWAY | pilots | {"noise.enabled": False, "propagation.reflections": 0, "bands.mmwave.direct": False}
    )
    for two_sided in False, True:
        source = open_source("RISTrack", config | {f"{RIS}.two_sided": two_sided})
        [csi] = source.along([40, 30, 2]).streams.values()
        assert csi.any() == two_sided
        assert source.reaches([[40, 30, 2], [40, 0, 2]]).tolist() == [two_sided, True]


@pytest.mark.parametrize(("env", "panel"), [("RISBeam", RIS), ("DMABeam", DMA)])
def test_a_beam_serves_nobody_behind_its_surface(env, panel):
    def rate(two_sided):
        config = {"area.low": [-10, -20, 1.5], "propagation.reflections": 0, f"{panel}.two_sided": two_sided}
        played = SteeringEnv(env, config)
        played.reset(seed=0, options={"trajectory": [2, -9, 1.5]})
        return played.step(played.oracle_action())[1]

    assert rate(False) == 0 < rate(True)


@pytest.mark.parametrize("env", ["RISTrack", "RISBeam", "RISSense"])
@pytest.mark.parametrize("away", [1, 0], ids=["behind", "in its plane"])
def test_a_receiver_that_is_not_in_front_is_refused(env, away):
    band = load_config(env).config.bands["mmwave"]
    toward = np.subtract(band.receiver.position, band.surfaces["ris"].position)
    normal = -toward if away else np.cross(toward, [0, 0, 1])
    with pytest.raises(risenv.RisenvError, match=r"receiver, at .* is not in front of .*two_sided = true"):
        open_source(env, {f"{RIS}.normal": normal})
    open_source(env, {RIS: {"normal": normal, "two_sided": True}})


def test_two_sided_is_inherited_until_the_surface_turns_or_the_scene_changes(tmp_path):
    def inherits(config):
        return load_config("DMATrack", config).config.bands["mmwave"].receiver.two_sided

    assert inherits({f"{DMA}.strips": 2, f"{DMA}.normal": [0, 1, 0], "propagation.base_station": 0})
    assert not inherits({f"{DMA}.normal": [0.1, 1, 0]})
    assert not inherits({"propagation.scene": tmp_path})
    assert not inherits({"propagation.base_station": 1})
    assert inherits({"propagation.scene": tmp_path, f"{DMA}.two_sided": True})


@pytest.mark.parametrize(
    ("env", "config", "panel", "matters"),
    [
        ("RISTrack", {}, RIS, False),
        ("RISTrack", MIDWAY, RIS, True),
        ("RISSense", {}, RIS, False),
        ("DMATrack", {}, DMA, True),
        ("DMATrack", {"propagation.scene": "."}, DMA, False),
    ],
)
def test_the_hash_changes_with_the_sides_exactly_where_the_episodes_do(
    env, config, panel, matters, tmp_path, monkeypatch
):
    monkeypatch.chdir(scenes.write_path_lists(tmp_path))
    one, two = (open_source(env, config | {f"{panel}.two_sided": both}) for both in (False, True))
    assert (one.fingerprint != two.fingerprint) == matters
    with pytest.raises(AssertionError) if matters else nullcontext():
        assert_same_episode(one.episode("test", 0), two.episode("test", 0))


def test_27_percent_of_the_streets_paths_come_from_behind_its_dma():
    [leg] = open_source("DMATrack").propagation.legs.values()
    assert np.mean(leg.table.arrival[leg.table.gain != 0, 1] < 0) == pytest.approx(0.27, abs=0.005)
