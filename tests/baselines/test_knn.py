"""Fingerprinting against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import risenv
from baselines.knn.database import nearest
from baselines.knn.spectra import Spectrum
from tests.trackers.small import SMALL_DMA, online
from trackers.layout import StreamLayout


@given(st.integers(0, 1000), st.integers(1, 70), st.integers(1, 20))
def test_the_search_is_exact(seed, dimensions, count):
    codes = np.random.default_rng(seed).integers(-127, 128, (2503, dimensions), np.int8)
    distances = np.square(codes[2500:, None].astype(int) - codes[:2500]).sum(-1)
    np.testing.assert_array_equal(
        nearest(codes[:2500].T.copy(), codes[2500:], count), distances.argsort(1, "stable")[:, :count]
    )


def test_a_plane_wave_peaks_at_its_delay_and_angles():
    stream = StreamLayout(band="b", kind="ris", shape=(1, 2, 12, 5, 2), grid=(3, 4))
    _, row, column, subcarrier = np.indices((2, 3, 4, 5))
    csi = 3 * np.exp(2j * np.pi * (row / 6 + 5 * column / 8 - 2 * subcarrier / 5))[None]
    shares, power = Spectrum(stream)(csi)
    assert np.unravel_index(shares.argmax(), (5, 6, 8)) == (2, 1, 5)
    assert (shares.sum(), power.item()) == pytest.approx((1, 9))
    bins = np.array([109, 3, 101])
    np.testing.assert_allclose(Spectrum(stream, bins)(csi)[0], shares[:, bins])


def test_on_the_grid_it_looks_test_frames_up():
    config = SMALL_DMA | {"area": {"low": [4, 14, 0], "high": [8, 16, 2]}}
    errors = {}
    for env in "DMATrack", "DMATrack-Grid":
        tracker = risenv.train("knn", env, config=config, episodes=60)
        data = risenv.dataset(env, "test", 4, config=config)
        errors[env] = np.mean(
            [np.linalg.norm(online(tracker, data.site, one) - one.position, axis=1) for one in data]
        )
    assert errors["DMATrack-Grid"] < 0.02 < 0.1 < errors["DMATrack"]
    assert len(tracker.network.bands[0].codes) <= 21 * 11  # a fingerprint for each point
