import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import hadamard

import risenv
from tests.support import power


def gaussian(rng, *shape):
    return risenv.as_complex(rng.normal(0, 0.5**0.5, (*shape, 2)))


def measure(direct, elements, patterns):
    return np.stack([direct[..., 0, :] + (row[:, None] * elements).sum(axis=-2) for row in patterns], axis=-2)


@given(st.integers(1, 12), st.integers(3, 9), st.lists(st.integers(1, 3), max_size=3), st.integers(0, 999))
def test_random_phases_give_back_the_streams(count, spare, leading, seed):
    rng = np.random.default_rng(seed)
    direct, elements = gaussian(rng, *leading, 1, 5), gaussian(rng, *leading, count, 5)
    patterns = np.exp(2j * np.pi * rng.random((count + spare, count)))
    found = risenv.separate(measure(direct, elements, patterns), patterns)
    np.testing.assert_allclose(found[0], direct, atol=1e-9)
    np.testing.assert_allclose(found[1], elements, atol=1e-9)


@pytest.mark.parametrize("patterns", [hadamard(16)[:, 1:], np.fft.fft(np.eye(16))[:, 1:]])
def test_orthogonal_patterns_divide_the_noise_by_their_number(patterns):
    for stream in risenv.separate(gaussian(np.random.default_rng(0), 16, 20_000), patterns):
        np.testing.assert_allclose(power(stream, axis=-1), 1 / 16, rtol=0.04)


def test_grids_of_patterns_another_axis_and_single_precision():
    rng, patterns = np.random.default_rng(0), hadamard(8)[:, 1:7]
    direct, elements = gaussian(rng, 4, 1, 5), gaussian(rng, 4, 6, 5)
    csi = measure(direct, elements, patterns).swapaxes(0, 1).astype(np.complex64)
    _, found = risenv.separate(csi, patterns.reshape(8, 2, 3), axis=0)
    assert found.dtype == np.complex64
    np.testing.assert_allclose(found, elements, atol=1e-5)


GOOD = hadamard(8)[:, 1:5]


@pytest.mark.parametrize(
    ("patterns", "cause"),
    [
        (GOOD[:4], "4 patterns cannot separate 4 elements and the direct path"),
        (hadamard(8)[:, :4], "cannot tell apart the direct path, element 0:"),
        (GOOD[:, [0, 1, 2, 1]], "cannot tell apart element 1, element 3:"),
        (np.exp(1e-3j * GOOD), "noise would grow"),
        (GOOD * np.pi, "looks like phases"),
        (GOOD > 0, "ambiguous"),
        (GOOD * np.nan, "NaN"),
        (GOOD[0], r"shape \(patterns, elements\)"),
        (np.vstack([GOOD, GOOD]), "must run over the 16 patterns"),
    ],
)
def test_a_set_that_cannot_separate_is_refused(patterns, cause):
    with pytest.raises(risenv.RisenvError, match=cause):
        risenv.separate(np.ones((8, 3), complex), patterns)


@pytest.mark.parametrize(
    ("csi", "axis", "cause"),
    [
        (np.ones((8, 3)), -2, "must be complex"),
        (np.ones((3, 8), complex), 2, "its axis 2 must run over the 8 patterns"),
    ],
)
def test_unusable_csi_is_refused(csi, axis, cause):
    with pytest.raises(risenv.RisenvError, match=cause):
        risenv.separate(csi, GOOD, axis=axis)
