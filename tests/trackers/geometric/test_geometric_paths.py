"""Finding the paths of one frame."""

import numba
import numpy as np
import pytest

import risenv
from tests.support import ONE_BAND, ONE_PATH, reflectors
from trackers.geometric.cholesky import factor, inverse_diagonal, solve
from trackers.geometric.paths.links import Link
from trackers.geometric.track.vectors import wrapped

wrapped = wrapped.py_func
STILL = ONE_BAND | {"motion.kind": "still", "propagation.los": "always", "episode.duration": 0.02}


@numba.njit
def _solved(matrix, vector):
    log_determinant = factor(matrix)
    solve(matrix, vector)
    return log_determinant, vector, inverse_diagonal(matrix)


@pytest.mark.parametrize(("size", "band"), [(1, 1), (7, 7), (16, 16), (45, 45), (70, 4)])
def test_cholesky_equals_lapack_with_and_without_a_band(size, band):
    random = np.random.default_rng(size)
    root = np.triu(np.tril(random.normal(size=(size, size))), -band) + 4 * np.eye(size)
    root[-3:] = np.tril(random.normal(size=(size, size)) + 6 * np.eye(size))[-3:]  # a dense border
    matrix, vector = root @ root.T, random.normal(size=size)
    half_log, x, diagonal = _solved(np.pad(np.triu(matrix), ((0, 0), (0, -size % 16))), vector.copy())
    assert 2 * half_log == pytest.approx(np.linalg.slogdet(matrix)[1])
    np.testing.assert_allclose(x, np.linalg.solve(matrix, vector), atol=1e-9)
    np.testing.assert_allclose(diagonal[:size], np.diag(np.linalg.inv(matrix)))


def test_cholesky_stays_finite_on_a_singular_matrix():
    assert all(np.isfinite(part).all() for part in _solved(np.ones((16, 16)), np.ones(16)))


def expected(link, position, bounce=None):
    """The length and the three cosines of the line of sight, or of a bounce at a point."""
    origin, ue = link.geometry["origin"], position + link.geometry["ue_centre"]
    arrival, departure = (ue - origin, origin - ue) if bounce is None else (bounce - origin, bounce - ue)
    length = np.linalg.norm(arrival) + (bounce is not None) * np.linalg.norm(departure)
    cosines = link.geometry["axes"][:2] @ arrival / np.linalg.norm(arrival)
    return np.array([length, *cosines, departure[1] / np.linalg.norm(departure)])


def misses(link, found, truth):
    return wrapped(found[:, 0] - truth, link.geometry["periods"][link.measured])


@pytest.mark.parametrize("index", range(4))
@pytest.mark.parametrize("reflections", [4, 19])  # more than 16 paths take a second vector
def test_it_finds_the_line_of_sight_and_the_bounces(index, reflections):
    config = STILL | {
        "noise.snr_db": 40,
        "propagation.reflections": reflections,
        "propagation.reflection_variance": 1,
    }
    data = risenv.dataset("RISTrack", "validation", 4, config=config)
    episode, link = data[index], Link(data.site, "mmwave_ris")
    found = link.paths(episode.streams["mmwave_ris"][0])
    points = [None, *(point for point, _ in reflectors(data.source, "mmwave_ris", episode))]
    hits = [
        (abs(misses(link, found, expected(link, episode.position[0], point))) < [0.05, 0.005, 0.005, 0.01])
        .all(1)
        .any()
        for point in points
    ]
    assert sum(hits) >= 0.85 * len(points)
    assert len(found) <= len(points) + 3


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("extra", [{}, {"bands.mmwave.surfaces.ris.failed_share": 0.2}])
def test_the_stated_variances_are_the_real_ones(warm, extra):
    config = STILL | {"propagation.reflections": 0, "episode.duration": 2} | extra
    data = risenv.dataset("RISTrack", "validation", 1, config=config)
    episode, link = data[0], Link(data.site, "mmwave_ris")
    earlier = link.paths(episode.streams["mmwave_ris"][0]) if warm else None
    frames = [link.paths(csi, earlier) for csi in episode.streams["mmwave_ris"]]
    assert sum(len(paths) > 1 for paths in frames) < 6  # false alarms
    found = np.array([paths[paths[:, 2, 0].argmax()] for paths in frames])
    ratios = np.mean(misses(link, found, expected(link, episode.position[0])) ** 2 / found[:, 1], axis=0)
    assert ((ratios > 0.6) & (ratios < 1.35)).all(), ratios


@pytest.mark.parametrize("gain", [1e-25, 1e25])
def test_the_unit_of_the_csi_does_not_matter(gain):
    data = risenv.dataset("RISTrack", "validation", 1, config=ONE_BAND | ONE_PATH)
    link, csi = Link(data.site, "mmwave_ris"), data[0].streams["mmwave_ris"][0]
    np.testing.assert_allclose(link.paths(csi * np.float32(gain))[:, 0], link.paths(csi)[:, 0], atol=1e-5)


def test_beam_squint_does_not_split_a_path():
    wide = {"bands.mmwave.bandwidth": 2e9, "bands.mmwave.subcarriers": 128}
    data = risenv.dataset("RISTrack", "validation", 12, config=STILL | ONE_PATH | wide)
    link = Link(data.site, "mmwave_ris")
    for episode in data:
        powers = np.sort(link.paths(episode.streams["mmwave_ris"][0])[:, 2, 0])
        assert powers[:-1].sum() < 0.05 * powers[-1]
