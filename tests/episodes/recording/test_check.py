"""Checking CSI against its truth, on rooms made with plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import risenv
from risenv import RisenvError
from risenv.arrays import SPEED_OF_LIGHT
from risenv.cli import app
from risenv.episodes.recording import Recording
from risenv.episodes.recording.check import examine
from risenv.site import Tolerances

SITE = """
area = { low = [0, 0, 1], high = [8, 6, 1] }
episode = { duration = 2, frame = 0.5 }
[bands.wifi]
carrier = 5.775e9
bandwidth = 80e6
subcarriers = 16
receivers.line = { position = [-1, 3, 2.5], antennas = 4 }
receivers.one = { position = [9, 1, 2] }
receivers.plane = { position = [4, 7, 2], normal = [0, -1, 0], shape = [4, 4] }
"""
TIME = np.arange(80) / 2
WALK = np.column_stack([4 + 3 * np.sin(0.3 * TIME), 3 + 2 * np.sin(0.23 * TIME), np.ones_like(TIME)])
NAMES = ("wifi_line_direct", "wifi_one_direct", "wifi_plane_direct")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    path = tmp_path_factory.mktemp("check") / "site.toml"
    path.write_text(SITE)
    return risenv.load_site(path)


def path(stream, senders, before=0):
    """Shape (steps, 1, ports, 1, subcarriers)."""
    lengths = np.linalg.norm(senders[:, None] - stream.ports, axis=-1) + np.reshape(before, (-1, 1))
    return np.exp(-2j * np.pi * lengths[:, None, :, None, None] * stream.frequencies / SPEED_OF_LIGHT)


def room(stream):
    return path(stream, WALK) - 0.4 * path(stream, WALK * [1, -1, 1] - [0, 2, 0])


def delayed(seconds):
    tones = 5e6 * np.arange(16)
    return lambda csi: csi * np.exp(-2j * np.pi * np.reshape(seconds, (-1, 1, 1, 1, 1)) * tones)


def regrid(change):
    return lambda csi: change(csi.reshape(-1, 4, 4, 16)).reshape(csi.shape)


JITTER = delayed(np.random.default_rng(0).normal(0, 20e-9, len(TIME)))
FAULTS = [
    *[(name, "phase rises with distance", np.conj) for name in NAMES],
    *[(name, "shifted by half the band", lambda csi: np.fft.fftshift(csi, -1)) for name in NAMES],
    *[(name, "constant delay of 2", delayed(25e-9)) for name in NAMES],
    *[(name, "constant delay of -4", delayed(-45e-9)) for name in NAMES],
    *[(name, "not synchronised", JITTER) for name in NAMES],
    (NAMES[0], "subcarriers are in reverse order", lambda csi: csi[..., ::-1]),
    (NAMES[0], "ports are in reverse order", lambda csi: csi[:, :, ::-1]),
    (NAMES[2], "ports and subcarriers are swapped", lambda csi: csi.swapaxes(2, 4)),
    (NAMES[2], "rows and columns of its ports are swapped", regrid(lambda csi: csi.swapaxes(1, 2))),
    (NAMES[2], "the rows of its ports are in reverse", regrid(lambda csi: csi[:, ::-1])),
    (NAMES[2], "the columns of its ports are in reverse", regrid(lambda csi: csi[:, :, ::-1])),
    (NAMES[2], "should fall, and its clock is not", lambda csi: JITTER(csi).conj()),
]


@pytest.mark.parametrize(("name", "cause", "spoil"), FAULTS)
def test_a_fault_is_named(site, name, cause, spoil):
    found = examine(site, name, spoil(room(site.streams[name])), WALK)
    assert found.is_fault
    assert cause in found.cause
    assert found.better == pytest.approx(1 / 1.16, abs=0.12)


@pytest.mark.parametrize("name", NAMES)
def test_the_fit_is_the_line_of_sights_share_of_the_power(site, name):
    rng, csi = np.random.default_rng(0), path(site.streams[name], WALK)
    found = examine(site, name, csi + risenv.as_complex(rng.normal(0, 0.5, (*csi.shape, 2))), WALK)
    assert (found.fit, found.cause) == (pytest.approx(2 / 3, abs=0.04), "")


@pytest.mark.parametrize("name", NAMES)
def test_a_stated_clock_is_no_fault(site, name):
    stated = replace(site, tolerances=Tolerances(timing_jitter=20e-9))
    assert not examine(stated, name, JITTER(room(site.streams[name])), WALK).cause


@pytest.mark.parametrize("seed", range(6))
def test_a_room_with_no_line_of_sight_passes(site, seed):
    rng = np.random.default_rng(seed)
    walls = [
        ([1, -1, 1], [0, -2, 0]),
        ([1, -1, 1], [0, 16, 0]),
        ([-1, 1, 1], [-4, 0, 0]),
        ([-1, 1, 1], [20, 0, 0]),
    ]
    for name in NAMES:
        stream = site.streams[name]
        # Alone, the wall behind a receiver gives just what a longer cable does.
        seen = rng.permutation(walls)[: 1 + seed % 3] if seed % 3 else [walls[seed % 2]]
        echoes = [path(stream, WALK * sign + shift) for sign, shift in seen]
        for scatterer in rng.uniform([-2, -1, 0], [10, 8, 3], (4 * (seed // 3), 1, 3)):
            echoes.append(path(stream, scatterer, np.linalg.norm(WALK - scatterer, axis=1)))
        assert not examine(site, name, sum(echoes), WALK).is_fault


def test_writing_refuses_and_the_command_reports_and_neither_reads_a_test_step(site, tmp_path):
    def write(spoilt, **options):
        csi = {name: room(site.streams[name]) for name in NAMES}
        csi[NAMES[2]][spoilt] = csi[NAMES[2]][spoilt].conj()
        split = np.where(TIME < 12, "train", "test")
        risenv.write_recording(
            tmp_path / "x.h5", csi, TIME, site, WALK, split=split, overwrite=True, **options
        )
        return CliRunner().invoke(app, ["check", str(tmp_path / "x.h5")])

    with pytest.raises(RisenvError, match=r"wifi_plane_direct: its phase rises.*csi\.conj\(\).*check=False"):
        write(TIME < 12)
    assert not list(tmp_path.iterdir())
    assert write(TIME >= 12).exit_code == 0
    done = write(TIME < 12, check=False)
    assert done.exit_code == 1
    assert "csi.conj()" in done.stdout
    assert "wifi_plane_direct contradicts its truth" in done.stderr


@pytest.mark.parametrize("variant", ["RISTrack", "RISSense"])
def test_the_simulators_own_csi_passes_and_its_conjugate_does_not(variant, tmp_path):
    risenv.record(tmp_path / "x.h5", variant, {"train": 12}, config={"noise.enabled": False})
    source = Recording(tmp_path / "x.h5")
    assert not any(each.is_fault for each in source.check())
    name, episodes = list(source.site.streams)[-1], risenv.dataset(source)
    csi = np.concatenate([risenv.as_complex(each.streams[name][:4]) for each in episodes])
    position = np.concatenate([each.position[:4] for each in episodes])
    assert "phase rises" in examine(source.site, name, csi.conj(), position).cause


def test_techtile_is_conjugated(shared_data, tmp_path):
    data = np.load(shared_data("measured/techtile.npz"))
    (tmp_path / "site.toml").write_text(SITE)
    band = {"carrier": 920e6, "subcarriers": 1, "receivers": {"one": False, "plane": False}}
    band["receivers"]["line"] = {"position": [0, 0, 0], "offsets": data["antennas"].tolist()}
    site = risenv.load_site(tmp_path / "site.toml", {"bands.wifi": band})
    options = {"site": site, "position": data["position"], "split": data["split"]}
    with pytest.raises(RisenvError, match=r"phase rises with distance.*phase offset of its own"):
        risenv.write_recording(tmp_path / "x.h5", {NAMES[0]: data["csi"]}, **options)
    risenv.write_recording(tmp_path / "x.h5", {NAMES[0]: data["csi"].conj()}, **options)
