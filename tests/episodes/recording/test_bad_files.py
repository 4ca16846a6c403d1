"""A spoilt recording gives one line that names the file and the cause, and never other numbers."""

import json

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import risenv
from risenv import RisenvError
from risenv.episodes.sources import open_source
from risenv.episodes.splits import SPLITS
from tests.support import assert_same_episode

CSI = "streams/mmwave_ris/csi"


def read_all(path):
    source = open_source(path)
    return [source.episode(split, index) for split in SPLITS for index in range(source.count(split))]


def assert_refused(path, cause=""):
    with pytest.raises(RisenvError) as caught:
        read_all(path)
    assert_clear(caught.value, path)
    assert cause in str(caught.value)


def assert_clear(error, path):
    assert str(error).startswith(f"{path}: ")
    assert "\n" not in str(error)


def rewrite(path, name, change, **storage):
    with h5py.File(path, "r+") as file:
        values = change(file[name][()])
        del file[name]
        file.create_dataset(name, data=values, **storage)


def put(index, value):
    def change(values):
        values[index] = value
        return values

    return change


@pytest.mark.parametrize("share", [0.001, 0.3, 0.999])
def test_truncated(copy, share):
    copy.write_bytes(copy.read_bytes()[: int(share * copy.stat().st_size)])
    assert_refused(copy, "truncated")


def test_truncated_while_it_is_open(copy):
    data = risenv.dataset(copy, "test")
    copy.write_bytes(copy.read_bytes()[:5000])
    with pytest.raises(RisenvError, match=r"csi\.h5: the file is truncated"):
        data[0]


@pytest.mark.parametrize("content", [b"", b"time,x,y\n0,1,2\n"])
def test_not_hdf5(copy, content):
    copy.write_bytes(content)
    assert_refused(copy, "not an HDF5 file")


def test_missing(tmp_path):
    assert_refused(tmp_path / "absent.h5", "no such file")


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"version": 3}, "version 3 is newer"),
        ({"version": "one"}, "not a whole number"),
        ({"format": "other"}, "write_recording"),
        ({"format": [1, 2]}, "write_recording"),
    ],
)
def test_another_format(copy, attributes, cause):
    with h5py.File(copy, "r+") as file:
        file.attrs.update(attributes)
    assert_refused(copy, cause)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (CSI, lambda csi: csi.swapaxes(3, 4), "axes are swapped"),
        (CSI, np.transpose, "axes are swapped"),
        (CSI, lambda csi: csi.swapaxes(1, 2), "fails its checksum"),  # two axes of the same length
        (CSI, put((4, 0, 1, 2, 3, 0), np.nan), "sounding 4 of 'mmwave_ris' has NaN"),
        (CSI, put((4, 0, 1, 2, 3, 0), 0.25), "sounding 4 of 'mmwave_ris' fails its checksum"),
        (CSI, lambda csi: csi.astype(float), "float32"),
        (CSI, risenv.as_complex, "real numbers"),
        (CSI, lambda csi: csi[1:], "has shape"),
        ("position", np.transpose, "axes are swapped"),
        ("position", put((7, 0), np.inf), "'position' is infinite at step 7"),
        ("time", put(1, np.nan), "outside its period of 0.5 s at step 1"),
        ("time", put(1, 0), "does not increase at step 1"),
        ("scheduled", put(3, 0), "no band is scheduled at step 3"),
        ("scheduled", put(3, 2), "do not fit bool"),
        ("episodes/first_step", put(2, 0), "must rise"),
        ("episodes/split", put(0, 5), "from 0 to 4"),
        ("header", lambda text: text[:-9], "Invalid JSON"),
    ],
)
def test_spoilt_data(copy, name, change, cause):
    rewrite(copy, name, change)
    assert_refused(copy, cause)


@pytest.mark.parametrize("storage", [{}, {"chunks": (5, 2, 2, 16, 6, 2)}])
def test_another_writers_layout_reads_the_same(original, copy, storage):
    rewrite(copy, CSI, np.copy, **storage)
    rewrite(copy, "scheduled", lambda flags: flags.astype(float))
    for first, second in zip(read_all(original), read_all(copy), strict=True):
        assert_same_episode(first, second)


def test_compressed_csi(copy):
    rewrite(copy, CSI, np.copy, compression="gzip")
    assert_refused(copy, "uncompressed")


def test_no_other_file_is_followed(original, copy):
    with h5py.File(copy, "r+") as file:
        del file["streams"]
        file["streams"] = h5py.ExternalLink(str(original), "streams")
    assert_refused(copy, "is a link")


@pytest.mark.parametrize(("length", "cause"), [(10**7, "partly missing"), (10**13, "the limit is")])
def test_a_size_that_is_only_claimed_is_not_allocated(copy, length, cause):
    with h5py.File(copy, "r+") as file:
        del file["time"]
        file.create_dataset("time", (length,), float, chunks=(64,))
    assert_refused(copy, cause)


def test_random_damage_is_refused_or_harmless(tmp_path):
    path = tmp_path / "tiny.h5"
    tiny = {"bands.sub6": False, "bands.mmwave.subcarriers": 2, "bands.mmwave.surfaces.ris.shape": [3, 3]}
    risenv.record(path, "RISTrack", {"test": 2}, config=tiny)
    whole, expected = path.read_bytes(), read_all(path)
    rng, refused = np.random.default_rng(0), 0
    used = np.flatnonzero(np.frombuffer(whole, np.uint8))
    for _ in range(300):
        spoilt = np.frombuffer(whole, np.uint8).copy()
        spoilt[rng.choice(used) + np.arange(-rng.integers(4), 1)] = rng.integers(256)
        path.write_bytes(spoilt)
        try:
            found = read_all(path)
        except RisenvError as error:
            assert_clear(error, path)
            refused += 1
        else:
            for first, second in zip(expected, found, strict=True):
                assert_same_episode(first, second)
    assert refused > 200


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=120)
@given(st.data())
def test_any_value_in_the_header_is_refused_or_playable(original, tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "header.h5"
    path.write_bytes(original.read_bytes())

    def change(text):
        header = json.loads(text.tobytes())
        parent, key = header, "site"
        while isinstance(node := parent[key], dict | list) and node and data.draw(st.integers(0, 7)) < 7:
            parent, key = (
                node,
                data.draw(st.sampled_from(list(node) if type(node) is dict else range(len(node)))),
            )
        parent[key] = data.draw(JSON)
        return np.frombuffer(json.dumps(header).encode(), np.uint8)

    rewrite(path, "header", change)
    try:
        (result,) = risenv.evaluate("centre", path)
    except RisenvError as error:
        assert_clear(error, path)
    else:
        assert np.isfinite(result.score)
