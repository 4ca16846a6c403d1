"""Several receivers, antennas in any layout, and their phase offsets and cables."""

from dataclasses import replace

import numpy as np
import pytest

import risenv
from risenv.arrays import SPEED_OF_LIGHT
from risenv.measurement.radio import make_radio
from risenv.site import Tolerances
from tests.trackers.geometric.test_geometric_calibration import calibrated
from tests.trackers.geometric.test_geometric_tracking import follow
from trackers.geometric import Geometric

ROOM = """
area = { low = [0, 0, 0.5], high = [12, 8, 2] }
episode = { duration = 0.3, frame = 0.05 }
motion = { kind = "straight", speed = [0, 2] }
noise = { snr_db = 15 }
propagation = { reflections = 5, los = "always", diffuse = false }
[bands.wifi]
carrier = 5.8e9
bandwidth = 160e6
subcarriers = 64
ue = { antennas = 2 }
[bands.wifi.receivers]
"""
WAVELENGTH = SPEED_OF_LIGHT / 5.8e9
NORTH, WEST, CORNERS = [6, 9, 2.8], [-1, 3, 2.8], [[13, -1, 2.5], [5, -1, 0.3]]
PLANES = {
    "north": {"position": NORTH, "shape": [4, 4], "normal": [0, -1, 0]},
    "west": {"position": WEST, "shape": [4, 4], "normal": [1, 0, 0]},
}
CIRCLE = [[np.cos(angle), 0, np.sin(angle)] for angle in np.arange(8) * np.pi / 4]
UNSYNCED = {"timing_jitter": 10e-9, "clock_bias": 50e-9, "random_phase": True}
FLAWED = {"antenna_phase_deg": 30, "cable_delay": 5e-9}


def laid_out(position, wavelengths):
    return {"only": {"position": position, "offsets": (WAVELENGTH * np.array(wavelengths)).tolist()}}


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    def episodes(receivers, split="validation", count=6, **config):
        path = tmp_path_factory.mktemp("room") / "room.toml"
        keys = (
            f"{name}.{key} = {value}" for name, table in receivers.items() for key, value in table.items()
        )
        path.write_text(ROOM + "\n".join(keys))
        return risenv.dataset(path, split, count, config=config)

    return episodes


def median_error(data, tracker=None, site=None):
    misses = [follow(site or data.site, episode, tracker)[1] - episode.position for episode in data]
    return np.median(np.linalg.norm(np.concatenate(misses), axis=1))


@pytest.mark.parametrize(
    ("receivers", "impairments"),
    [
        ({"north": PLANES["north"]}, {}),
        (PLANES, UNSYNCED),
        (laid_out(NORTH, 0.6 * np.array(CIRCLE)), {}),
        (laid_out([5, 4, 1.3], 0.5 * np.argwhere(np.ones((2, 2, 2)))), {}),
        (laid_out(WEST, np.random.default_rng(0).uniform(-1, 1, (12, 3))), {}),
        (
            {
                name: {"position": p, "antennas": 4}
                for name, p in zip("abcd", [NORTH, WEST, *CORNERS], strict=True)
            },
            {},
        ),
    ],
    ids=["a plane", "two planes and two clocks", "a circle", "a cube in the room", "a cloud", "four lines"],
)
def test_it_tracks_with_any_receivers(room, receivers, impairments):
    assert median_error(room(receivers, impairments=impairments)) < 0.05


@pytest.mark.parametrize("missing", [0, np.nan])
def test_missing_antennas_are_left_out(room, missing):
    data = room({"north": PLANES["north"]})
    site, episodes = data.site, list(data)
    for episode in episodes:
        episode.streams["wifi_north_direct"][:, :, [0, 5, 6, 15]] = missing
    assert median_error(episodes, site=site) < 0.02


def test_it_declines_antennas_that_are_metres_apart(room):
    with pytest.raises(risenv.Unsupported, match=r"too far apart.*radiomap"):
        Geometric().reset(room(laid_out(NORTH, 60 * np.array(CIRCLE))).site)


@pytest.mark.parametrize(("stated", "orientation"), [(True, "fixed"), (False, "fixed"), (True, "random")])
def test_adapting_finds_the_phase_offsets_and_the_cables(room, stated, orientation, tmp_path):
    flawed = {"impairments": FLAWED, "motion.orientation": orientation}
    labelled, data = room(PLANES, "adapt", 8, **flawed), room(PLANES, **flawed)
    site = data.site if stated else replace(data.site, tolerances=Tolerances())
    calibrated(site, labelled).save(tmp_path / "room.safetensors")
    tracker = risenv.make_tracker("geometric", weights=tmp_path / "room.safetensors")
    cables = tracker.calibration.hardware.errors.reshape(-1, 9)[:, 6]
    for name, cable in zip(sorted(site.streams), cables, strict=True):
        link = data.source.links[name]
        left = np.exp(1j * (tracker.calibration.phases[name] - link.port_phases))
        assert np.degrees(np.angle(left / left.mean()).std()) < 3
        radio = make_radio(link.route, site.streams[name], data.site.tolerances)
        assert cable == pytest.approx(SPEED_OF_LIGHT * radio.cable, abs=0.02)
    assert median_error(data, tracker, site) < 0.02


def test_true_antennas_get_no_offsets(room):
    labelled = room(PLANES, "adapt", 4)
    assert not calibrated(labelled.site, labelled).calibration.phases
