"""Damaged weights are refused."""

import pytest

import risenv
from tests.trackers.test_origin import as_released
from trackers.weights import SHIPPED


def blank_tail(content):
    return content[:-4096] + bytes(4096)


def one_bit(content):
    return content[:-5000] + bytes([content[-5000] ^ 1]) + content[-4999:]


def other_area(content):
    return content.replace(b"[100.0,50.0,10.0]", b"[101.0,50.0,10.0]")


@pytest.mark.parametrize("damage", [blank_tail, one_bit, other_area])
@pytest.mark.parametrize("name", ["nonseq", "knn", "ppo-tracker"])
def test_any_change_to_a_file_is_refused(name, damage, tmp_path):
    (tmp_path / "w").write_bytes(damage((SHIPPED / f"{name}@RISTrack.safetensors").read_bytes()))
    with pytest.raises(risenv.RisenvError, match="w is damaged"):
        risenv.make_tracker(name, weights=tmp_path / "w")


@pytest.mark.parametrize("name", ["nonseq", "knn", "ppo-tracker"])
def test_a_file_with_no_checksum_opens_unless_it_ends_blank(name, tmp_path):
    path = as_released(name, tmp_path / "w")
    risenv.make_tracker(name, weights=path)
    path.write_bytes(blank_tail(path.read_bytes()))
    with pytest.raises(risenv.RisenvError, match="w is damaged"):
        risenv.make_tracker(name, weights=path)
