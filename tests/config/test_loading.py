"""Variants, files, bases and overrides."""

import numpy as np
import pytest

import risenv
from risenv.config.loading import load_config
from risenv.config.variants import FOLDER
from risenv.episodes.sources import open_source

SITE = 'base = "RISTrack"\n\n[noise]\nsnr_db = 3  # dB\n\n[bands.mmwave]\np_uplink = 0.5\n'


@pytest.mark.parametrize(
    "name",
    [
        "RISTrack-Noisy",
        "ristrack-noisy",
        "RISTrack-Noisy-v0",
        "risenv/RISTrack-Noisy",
        "risenv:risenv/RISTrack-Noisy-v0",
    ],
)
def test_prefix_version_and_letter_case_are_optional(name):
    setup = load_config(name)
    assert (setup.name, setup.source_domain, setup.config.noise.snr_db) == ("RISTrack-Noisy", "RISTrack", 5)


@pytest.mark.parametrize(
    "content",
    [SITE, SITE.replace("\n", "\r\n"), "\ufeff" + SITE, "\n\n" + SITE.replace(" = ", "\t=\t").rstrip()],
    ids=["clean", "crlf", "bom", "tabs"],
)
def test_a_file_gives_only_what_differs_from_its_base(tmp_path, content):
    (tmp_path / "site.toml").write_bytes(content.encode())
    expected = load_config("RISTrack", {"noise.snr_db": 3, "bands": {"mmwave": {"p_uplink": 0.5}}}).config
    assert load_config(tmp_path / "site.toml").config == expected
    assert expected.bands["mmwave"].carrier == 28e9


def test_a_base_is_found_beside_the_file_that_names_it(tmp_path):
    (tmp_path / "site.toml").write_text(SITE)
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "fast.toml").write_text('base = "../site.toml"\nmotion.speed = [5, 30]\n')
    config = load_config(tmp_path / "more" / "fast.toml").config
    assert (config.noise.snr_db, config.motion.speed) == (3, (5, 30))


def test_overrides_may_hold_arrays_and_are_left_as_they_were():
    overrides = {"area": {"high": np.array([60, 50, 10])}, "bands.sub6.subcarriers": np.int64(8)}
    config = load_config("RISTrack", overrides).config
    assert (config.area.high, config.bands["sub6"].subcarriers) == ((60, 50, 10), 8)
    assert list(overrides) == ["area", "bands.sub6.subcarriers"]


def test_false_removes_a_band_a_surface_or_the_direct_stream():
    def streams(key):
        return set(risenv.load_site("RISTrack").streams) - set(
            risenv.load_site("RISTrack", {key: False}).streams
        )

    assert streams("bands.sub6") == {"sub6_direct", "sub6_ris"}
    assert streams("bands.sub6.surfaces.ris") == {"sub6_ris"}
    assert streams("bands.mmwave.direct") == {"mmwave_direct"}


def test_a_new_kind_drops_the_keys_that_only_the_old_one_had():
    assert load_config("RISTrack-FastUE", {"motion.kind": "still"}).config.motion.model_dump() == {
        "kind": "still",
        "orientation": "fixed",
    }
    assert load_config("RISTrack-FastUE", {"motion.kind": "bezier"}).config.motion.speed == (0, 20)


def test_the_fingerprint_follows_the_episodes_and_not_the_name(tmp_path):
    (tmp_path / "copy.toml").write_bytes((FOLDER / "RISTrack.toml").read_bytes())
    assert open_source(tmp_path / "copy.toml").fingerprint == open_source("RISTrack").fingerprint
    assert (
        open_source("RISTrack", {"noise.snr_db": 5}).fingerprint == open_source("RISTrack-Noisy").fingerprint
    )


def test_the_same_geometry_with_another_noise_level_has_another_fingerprint(tmp_path):
    text = (FOLDER / "RISTrack.toml").read_text()
    (tmp_path / "own.toml").write_text(text.replace("position = [50, 50,", "position = [35, 50,"))
    own, shifted = open_source(tmp_path / "own.toml"), open_source("RISTrack-NearRIS")
    assert own.description == shifted.description
    assert own.fingerprint != shifted.fingerprint
