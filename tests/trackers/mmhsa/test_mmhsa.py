"""The paper's networks against torch's own layers and the paper's formula."""

import numpy as np
import pytest
import torch
from torch import nn

import risenv
from tests.trackers.small import SMALL_DMA, online
from trackers.frames import Frames, labelled_steps
from trackers.mmhsa import MMHSA, MMHSAWithAR
from trackers.mmhsa.network import EncoderBlock, patches
from trackers.training.precision import seeded


def untrained(kind, site, **options):
    tracker = kind(width=16, **options)
    tracker.keep(site, tracker.new_network(site, seed=0), [])
    return tracker


def test_patches_are_squares_of_the_image_with_parts_interleaved():
    image = torch.arange(1.0, 19).view(3, 6)
    cut = patches(torch.view_as_complex(image.view(1, 3, 3, 2)), 2)[0]
    assert cut[[0, 1, 5]].tolist() == [[1, 2, 7, 8], [3, 4, 9, 10], [17, 18, 0, 0]]
    assert patches(torch.view_as_complex(image.view(1, 3, 3, 2)), 64).tolist() == [[list(range(1, 19))]]


@torch.no_grad()
def test_a_block_is_torchs_transformer_layer():
    with seeded(0):
        ours, tokens = EncoderBlock(12, 3), torch.randn(2, 5, 12)
        theirs = nn.TransformerEncoderLayer(12, 3, 24, 0.0, "gelu", batch_first=True, norm_first=True)
    attention = theirs.self_attn
    attention.in_proj_weight, attention.in_proj_bias = ours.project.weight, ours.project.bias
    attention.out_proj, theirs.linear1, theirs.linear2 = ours.join, ours.widen, ours.narrow
    torch.testing.assert_close(ours(tokens), theirs(tokens))
    torch.testing.assert_close(ours(tokens, 2), theirs(tokens)[:, :2])


@pytest.mark.parametrize(("env", "patch"), [("DMATrack", 64), ("RISTrack", 20)])
def test_tracking_gives_what_the_trained_network_gives(env, patch):
    data = risenv.dataset(env)
    tracker = untrained(MMHSA, data.site, patch=patch)
    stages = tracker.network
    stages.regressor.gains.fill_(0.7)
    offsets = stages.regressor(Frames.of(labelled_steps(data[:1]), stages.axes).streams).detach().numpy()
    expected = stages.axes.on(data.site).position(offsets)
    np.testing.assert_allclose(online(tracker, data.site, data[0]), expected, atol=1e-3)


@pytest.mark.parametrize("literal", [False, True])
def test_the_second_stage_is_the_papers_sum(literal):
    data = risenv.dataset("DMATrack", config=SMALL_DMA)
    tracker, area = untrained(MMHSAWithAR, data.site, literal=literal), data.site.area
    model = tracker.network.autoregression
    model.gamma.data.fill_(-3.0)
    model.stretch.data = torch.tensor([1.0, -2.0])
    first = online(untrained(MMHSA, data.site), data.site, data[0])[:, :2]
    decay, z, centre = 1 / (1 + np.exp(3)), np.array([1.02, 0.96]), area.centre[:2]

    expected = []
    for step in range(len(first)):
        weights, past = decay ** np.arange(step, -1, -1), first[: step + 1]
        expected.append(
            z * (weights @ past) if literal else centre + z * np.average(past - centre, 0, weights)
        )
    np.testing.assert_allclose(online(tracker, data.site, data[0])[:, :2], expected, atol=1e-4)
    in_training = model(torch.tensor(first - centre).float()[None])[0].detach().numpy()
    np.testing.assert_allclose(in_training + centre, expected, atol=1e-4)


def test_sizes_that_cannot_work_are_refused():
    site = risenv.load_site("RISTrack")
    with pytest.raises(risenv.RisenvError, match="heads=5 does not divide width=16"):
        untrained(MMHSA, site, heads=5)
    with pytest.raises(risenv.Unsupported, match="Raise the option `patch`"):
        untrained(MMHSA, site, patch=2)
