"""The parts of radiomap against closed forms."""

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_t

import risenv
from trackers.frames import Frames, labelled_steps
from trackers.radiomap import RadioMap, training
from trackers.radiomap.network import Mixture


def calibrated(env, episodes):
    data = risenv.dataset(env, episodes=episodes)
    stages = RadioMap(beams=32, width=16).new_network(data.site, seed=0)
    training.calibrate(stages, risenv.TrainingData(data.site, data, ()), seed=0)
    return data, stages


def test_the_modes_hold_nearly_all_of_a_dma_frames_signal():
    _, stages = calibrated("DMATrack", 10)
    clean = risenv.dataset("DMATrack", "validation", 2, config={"noise.enabled": False})
    csi = Frames.of(labelled_steps(clean), stages.axes).streams["mmwave_dma"]
    compression = stages.locator.banks[0].compression
    assert (compression(csi) / compression.gain).norm() / csi.norm() == pytest.approx(1, abs=0.01)


def test_the_loss_is_the_likelihood_of_a_mixture_of_students_t():
    weights, means = np.array([0.3, 0.7]), np.array([[0.0, 1], [2, -1]])
    roots = np.array([[[2, 0], [1, 0.5]], [[1, 0], [-0.4, 3]]])
    mixture = Mixture(*(torch.tensor(part)[None] for part in (np.log(weights), means, roots)))
    for truth in np.array([[0.0, 0], [1.5, -1]]):
        densities = [
            multivariate_t(mean, np.linalg.inv(root @ root.T), 8).pdf(truth)
            for mean, root in zip(means, roots, strict=True)
        ]
        assert mixture.surprise(torch.tensor(truth)[None]) == pytest.approx(
            -np.log(2 * np.pi * weights @ densities)
        )


def test_more_frames_than_fit_in_memory_are_refused():
    with pytest.raises(risenv.RisenvError, match="Use fewer episodes"):
        risenv.train("radiomap", "DMATrack", episodes=10**6)
