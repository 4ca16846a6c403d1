import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from risenv.arrays import as_complex
from trackers.layout import StreamLayout
from trackers.x2track.delay import KAISER_BETA, delay_features
from trackers.x2track.frames import CNN, FEATURES, ComplexEncoder
from trackers.x2track.sequence import HEADS, Periods, attend

STREAM = StreamLayout(band="b", kind="ris", shape=(2, 1, 6, 20, 2), grid=(2, 3))
LENGTHS = st.lists(st.integers(1, 20), min_size=1, max_size=4)


@settings(max_examples=15)
@given(LENGTHS)
def test_attention_stays_within_each_period(lengths):
    starts = np.cumsum([0, *lengths])
    x = np.random.default_rng(0).normal(size=(sum(lengths), 3, FEATURES // HEADS, HEADS))
    expected = []
    for period in np.split(x, starts[1:-1]):
        query, key, value = period.swapaxes(0, 1)
        weights = softmax(np.einsum("qdh,kdh->qkh", query, key) / np.sqrt(FEATURES // HEADS), axis=1)
        expected.append(np.einsum("qkh,kdh->qdh", weights, value).reshape(-1, FEATURES))
    found = attend(torch.tensor(x).flatten(1), Periods(starts, torch.device("cpu")))
    np.testing.assert_allclose(found, np.concatenate(expected), atol=1e-9)


@settings(max_examples=15)
@given(st.integers(1, 70), st.integers(1, 7), st.integers(2, 9))
def test_the_cnn_states_its_outputs(length, channels, width):
    cnn = CNN(length, channels, width)
    assert cnn(torch.ones(2, length, channels)).shape == (2, cnn.outputs)


def test_delay_features_follow_their_formula_and_ignore_a_common_phase():
    csi = np.random.default_rng(0).normal(size=(3, *STREAM.shape)).astype(np.float32)
    window = np.kaiser(20, KAISER_BETA)
    y = 32 * np.fft.ifft(as_complex(csi) * window / window.sum(), 32).reshape(3, 2, 2, 3, 32)
    rms = np.sqrt(np.mean(np.abs(y) ** 2, axis=(1, 2, 3)))
    expected = [np.log(rms), rms]
    for axis, lag in (1, 1), (2, 1), (3, 1), (3, 2):
        line = np.moveaxis(y, axis, 1)
        z = np.mean(line[:, lag:] * line[:, :-lag].conj(), axis=(1, 2, 3))
        expected += [z.real / np.sqrt(np.abs(z)), z.imag / np.sqrt(np.abs(z))]
    turned = (as_complex(csi) * np.complex64(np.exp(2j)))[..., None].view(np.float32)
    for each in csi, turned:
        np.testing.assert_allclose(delay_features(STREAM, each), np.stack(expected, 1), atol=2e-4)


def test_the_papers_encoder_scales_amplitudes_over_the_data_not_by_sample():
    encoder = ComplexEncoder(STREAM, "frequency")
    csi = np.ones((3, *STREAM.shape), np.float32) * np.float32([0.6, -0.8])
    csi *= np.float32([1, 2, 5]).reshape(3, 1, 1, 1, 1, 1)
    encoder.calibrate(csi)
    amplitude, cosine, sine = encoder(csi)[:, 0].view(3, 3, -1)[..., 0].T.tolist()
    assert amplitude == pytest.approx([-1, -0.5, 1], abs=1e-3)
    assert cosine + sine == pytest.approx([0.6] * 3 + [-0.8] * 3, abs=1e-3)
