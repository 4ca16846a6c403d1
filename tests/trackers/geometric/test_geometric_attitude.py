"""A UE that points anywhere and turns, scenes whose paths bounce often, and the stated uncertainty."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import risenv
from risenv.evaluation.tasks.uncertainty import judge
from tests.trackers.geometric.test_geometric_tracking import errors, follow
from trackers.geometric import Geometric
from trackers.geometric.track.geometry import bounce_on, direct_row, pose_of, view_of
from trackers.geometric.track.state import Widening
from trackers.geometric.track.vectors import composed


@numba.njit
def _composed(second, first):
    return composed(second, first)


def test_turns_compose_as_scipy_has_it():
    for second, first in Rotation.random(40, 0).as_rotvec().reshape(20, 2, 3):
        wanted = (Rotation.from_rotvec(second) * Rotation.from_rotvec(first)).as_rotvec()
        np.testing.assert_allclose(_composed(tuple(second), tuple(first)), wanted, atol=1e-12)


@numba.njit
def _rows(path, link, track, shared):
    pose, sharp = pose_of(link, shared), Widening(0.0, 0.0, 0.0, 0.0)
    view = view_of(pose, link, track, 0)
    direct = direct_row(path, link, pose, 0, view, sharp), direct_row(path, link, pose, 4, view, sharp)
    return direct[0], direct[1], bounce_on(path, link, pose, 0, view, sharp).row


def test_the_derivatives_by_the_attitude_are_the_finite_differences():
    data, tracker = risenv.dataset("RISTrack-Turning", "validation", 1), Geometric()
    follow(data.site, data[0], tracker)
    path, model = next(path for path in tracker.sightings.table if path["ray_count"]), tracker._model

    def rows(turn):
        attitude = Rotation.from_rotvec(turn) * Rotation.from_rotvec([0.4, -1.1, 2.0])
        track = np.array([[40.0, 3.0, 5.0, *attitude.as_rotvec()]])
        return _rows(path, model.geometry[path["link"]], track, model.prior.shared)

    residuals = np.array([[[row.residual for row in rows(h * e)] for e in np.eye(3)] for h in (-1e-5, 1e-5)])
    stated = [row.now.attitude for row in rows(np.zeros(3))]
    np.testing.assert_allclose(stated, (residuals[0] - residuals[1]).T / 2e-5, atol=1e-6)


@pytest.mark.parametrize("degrees", [0.3, 2, 100, 180])
def test_a_wrongly_stated_heading_costs_little(degrees):
    data, tracker = risenv.dataset("RISTrack", "validation", 16), Geometric()
    turn = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
    streams = {name: replace(s, ue_offsets=s.ue_offsets @ turn) for name, s in data.site.streams.items()}
    site = replace(data.site, streams=streams)
    assert (
        np.mean([abs(follow(site, episode, tracker)[1] - episode.position).mean() for episode in data]) < 0.02
    )


@pytest.mark.parametrize("orientation", ["random", "heading"])
def test_it_tracks_a_ue_that_turns(orientation):
    assert errors("RISTrack", 24, {"motion.orientation": orientation})[1].mean() < 0.03


def drive(folder, side, episodes):
    config = {"propagation.scene": str(folder / side), "splits": {"test": 1}}
    data = risenv.dataset(folder / "site.toml", "test", 7, config=config)
    misses = [follow(data.site, data[index])[1] - data[index].position for index in episodes]
    return np.linalg.norm(misses, axis=-1).mean()


def test_a_line_of_sight_that_bends_at_the_ue_still_places_it(shared_data):
    assert drive(shared_data("drive_73ghz"), "side", [1, 5]) < 0.1


def test_bounces_off_moving_vehicles_do_not_reverse_the_track(shared_data):
    """The car covers 8 m in a period, and scatterers that kept pace with it would have it stand still."""
    assert drive(shared_data("drive_73ghz"), "front", [5]) < 1


@pytest.mark.parametrize("env", ["RISTrack", "RISTrack-Turning", "RISTrack-Unsynced"])
def test_the_95_percent_region_holds_most_steps_and_a_far_smaller_one_does_not(env):
    data, tracker, steps = risenv.dataset(env, "validation", 40), Geometric(), []
    for episode in data:
        tracker.reset(data.site)
        for obs, position in zip(episode.observations(), episode.position, strict=True):
            tracker.observe(obs)
            steps.append((tracker.estimate() - position, tracker.covariance()))
    misses, covariances = map(np.array, zip(*steps, strict=True))
    assert judge(misses, covariances, data.site.area)["inside"].mean() > 0.9
    assert judge(misses, covariances / 4, data.site.area)["inside"].mean() < 0.9


def test_before_any_frame_the_covariance_is_the_areas():
    tracker = Geometric()
    tracker.reset(risenv.load_site("RISTrack"))
    np.testing.assert_allclose(tracker.covariance(), np.diag([100, 100, 10]) ** 2 / 12)
