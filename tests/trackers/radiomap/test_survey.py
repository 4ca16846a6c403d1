"""The survey, and `knn` on measured CSI: against dense references, and in a room made with plain NumPy."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import risenv
from risenv.arrays import SPEED_OF_LIGHT
from trackers.fingerprints import Views, unit
from trackers.fingerprints.metric import similarity
from trackers.layout import Layout
from trackers.radiomap.survey import Survey
from trackers.radiomap.survey.cells import Kriging, lay_cells
from trackers.radiomap.survey.chain import Chain, Motion
from trackers.radiomap.survey.track import Follower, straightened

SITE = """
area = { low = [0, 0, 1], high = [2, 2, 1] }
episode = { duration = 4, frame = 0.1 }
impairments = { timing_jitter = 50e-9, random_phase = true }
[bands.wifi]
carrier = 2.4e9
bandwidth = 40e6
subcarriers = 12
receivers.a = { position = [-1, 1, 2], antennas = 3 }
receivers.b = { position = [3, 3, 2], antennas = 2 }
"""
WAVELENGTH = SPEED_OF_LIGHT / 2.4e9
TIME = np.arange(480) / 10
SPLIT = np.repeat(["train", "train", "validation", "test"], 120)
TURN = 2 * np.pi * TIME / 12.03  # four laps of 2.5 m, none at quite the same places
WALK = np.column_stack([1 + 0.4 * np.cos(TURN), 1 + 0.4 * np.sin(TURN), np.ones_like(TURN)])


@pytest.fixture(scope="module")
def site_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("survey") / "site.toml"
    path.write_text(SITE)
    return path


def measure(stream, rng):
    """Twenty scatterers and no line of sight; each packet has its own gain, phase and delay."""
    scatterers = rng.uniform([-8, -8, 0], [10, 10, 3], (20, 3))
    lengths = np.linalg.norm(WALK[:, None, None] - scatterers, axis=-1)
    lengths = lengths + np.linalg.norm(stream.ports[:, None] - scatterers, axis=-1)
    delays = lengths / SPEED_OF_LIGHT + rng.normal(0, 50e-9, (len(WALK), 1, 1))
    csi = np.exp(-2j * np.pi * delays[..., None] * stream.frequencies).sum(2)
    csi += risenv.as_complex(rng.normal(0, 0.4, (*csi.shape, 2)))
    return csi * rng.uniform(0.5, 2, (len(WALK), 1, 1))


def lose(csi):
    return np.where(np.random.default_rng(csi.size).random((*csi.shape[:2], 1)) < 0.15, np.nan, csi)


def record(site_file, path, change=np.asarray, config=None):
    site, rng = risenv.load_site(site_file, config), np.random.default_rng(0)
    csi = {name: change(measure(stream, rng)) for name, stream in site.streams.items()}
    risenv.write_recording(path, csi, TIME, site, WALK, split=SPLIT)
    return path


CASES = {
    "each packet's own clock": (np.asarray, None),
    "amplitudes": (abs, None),
    "missing antennas": (lose, None),
    "one tone": (np.asarray, {"bands.wifi.subcarriers": 1}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_few_hundred_frames_place_a_lap_within_a_quarter_wavelength(case, site_file, tmp_path):
    path = record(site_file, tmp_path / "lab.h5", *CASES[case])
    (result,) = risenv.evaluate(risenv.train("radiomap", path, options={"method": "survey"}), path)
    assert result.score < WAVELENGTH / 4
    assert result.metrics["inside_share"] >= 0.9


@pytest.mark.parametrize("name", ["radiomap", "knn"])
def test_by_default_measured_csi_is_tracked_and_its_weights_come_back(name, site_file, tmp_path):
    path, out = record(site_file, tmp_path / "lab.h5"), tmp_path / "map.safetensors"
    quick = {"epochs": 1, "filter_updates": 1, "beams": 8, "width": 8} if name == "radiomap" else {}
    tracker = risenv.train(name, path, options=quick, out=out)
    assert isinstance(tracker.network, Survey) == (name == "radiomap")
    fresh, stored = risenv.evaluate([tracker, f"{name}@{out}"], path, workers=0)
    assert fresh.score == stored.score < WAVELENGTH / 4
    with pytest.raises(risenv.RisenvError, match="with phases, and here it has amplitudes alone"):
        tracker.reset(risenv.load_site(record(site_file, tmp_path / "amplitudes.h5", abs)))


def test_two_signal_strengths_alone_follow_a_lap(site_file, tmp_path):
    one = {"subcarriers": 1, "receivers.a.antennas": 1, "receivers.b.antennas": 1}
    site, path = risenv.load_site(site_file, {"bands.wifi": one}), tmp_path / "lab.h5"
    csi = {name: 1 / np.linalg.norm(WALK - stream.ports, axis=1) for name, stream in site.streams.items()}
    risenv.write_recording(path, csi, TIME, site, WALK, split=SPLIT)
    (result,) = risenv.evaluate(risenv.train("radiomap", path, options={"method": "survey"}), path)
    assert result.score < 0.02  # a step's length
    assert result.metrics["inside_share"] >= 0.9


def test_each_view_is_blind_to_what_it_says(site_file):
    site, rng = risenv.load_site(site_file), np.random.default_rng(0)
    views = Views(Layout.of(site), {name: stream.frequencies for name, stream in site.streams.items()})
    csi = {name: measure(stream, rng)[:1] for name, stream in site.streams.items()}

    def blind(change):
        one, other = (
            views({name: np.stack([(x := each * by(each)).real, x.imag], -1) for name, each in csi.items()})
            for by in (np.ones_like, change)
        )
        alike = {name for name in one if similarity(unit(one[name]), unit(other[name])) > 0.9999}
        return {name.partition("/")[0] for name in alike}

    unphased = {"power", "amplitude", "decibels", "slope"}
    assert blind(lambda csi: 3j) == unphased - {"power"} | {
        "complex",
        "aligned",
        "spectrum",
        "aligned spectrum",
    }
    assert blind(lambda csi: np.exp(0.4j * np.arange(12))) == unphased | {"aligned", "aligned spectrum"}
    assert blind(lambda csi: np.exp(2j * np.arange(csi.shape[1]))[:, None]) == unphased


@pytest.mark.parametrize("stride", [0.1, 1.0])
def test_the_chain_is_the_forward_backward_algorithm(stride):
    rng, times = np.random.default_rng(0), [0, 1, 3, 4]
    cells = rng.uniform(0, 2, (300, 2))
    chain = Chain(cells, 0.05, rng.normal(stride, stride / 5, (20, 2)), Motion(1.0, 0.2, 0.01))
    logs, follower = rng.normal(0, 2, (4, 300)).astype(np.float32), Follower(cells, chain)
    for time, row in zip(times, logs, strict=True):
        follower.add(time, row)
    one, two = (np.array([chain.predict(row, gap) for row in np.eye(300)]) for gap in (1, 2))
    np.testing.assert_allclose(one.sum(1), 1, rtol=1e-5)
    assert ((one @ cells - cells)[(cells < 0.8).all(1)].mean(0) > stride / 2).all()
    likelihood = np.exp(logs)
    first = likelihood[0] * (one @ (likelihood[1] * (two @ (likelihood[2] * (one @ likelihood[3])))))
    np.testing.assert_allclose(follower.in_hindsight()[0], follower.place(first / first.sum()), atol=1e-4)


def test_cells_fill_a_path_and_no_more():
    path = np.column_stack([np.r_[0:5, 20:25], np.zeros(10)])
    cells, size = lay_cells(path, 0.25, 1.5)
    assert size == 0.25
    np.testing.assert_allclose(np.sort(cells[:, 0]), np.r_[0:4.1:0.25, 20:24.1:0.25])


def test_kriging_finds_a_wave_between_samples_whose_own_phases_are_lost():
    rng, slopes = np.random.default_rng(0), np.linspace(-1, 1, 16)
    labelled, between = np.arange(20.0)[:, None], np.arange(5.5, 15)[:, None]
    vectors = unit(np.exp(1j * (labelled * slopes + rng.uniform(0, 7, (20, 1)))))
    found = Kriging(labelled, between).expect(vectors, 0.8, 0.03)
    truth = unit(np.exp(1j * between * slopes))
    assert similarity(found, truth).diagonal().min() > 0.99 > 0.92 > similarity(vectors, truth).max()


def test_straightening_keeps_a_steady_walk():
    times = np.array([0, 1, 1.5, 4, 5, 30])
    track = np.outer(times, [1, -2])
    np.testing.assert_allclose(straightened(track, times, 1.0), track, atol=1e-6)


def test_the_wsr_example_on_two_of_its_arcs(shared_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = dict(np.load(shared_data("measured/wsr.npz")))
    two_arcs = data["position"][:, 0] < -0.6
    np.savez("some.npz", **{name: each[two_arcs] if len(each) > 30 else each for name, each in data.items()})
    monkeypatch.setattr(sys, "argv", ["wsr.py", "some.npz"])
    radiomap, knn = runpy.run_path(str(Path(__file__).parents[3] / "examples/wsr/wsr.py"))["results"]
    assert radiomap.score < 0.025
    assert knn.score < 0.49
