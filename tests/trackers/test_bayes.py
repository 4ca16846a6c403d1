"""`bayes` against closed forms, the bound and its targets. Episodes are validation ones."""

import numpy as np
import pytest

import risenv
from risenv.episodes.sources import open_source
from risenv.evaluation.tasks.tracking import asker
from risenv.evaluation.tasks.uncertainty import judge
from tests import reference
from trackers.bayes import Bayes
from trackers.bayes.delays import Resolver
from trackers.bayes.motion import Motion
from trackers.bayes.steering import Aperture

SMALL = {"bands.mmwave.surfaces.ris.shape": [16, 16], "noise.power_dbm": 38, "episode.duration": 1}


def play(variant, config, episodes, **options):
    """The errors (episodes, steps, 3) and covariances, and the site."""
    source, tracker = open_source(variant, config), Bayes(**options)
    ask, rows = asker(tracker, source.site), []
    for index in range(episodes):
        tracker.reset(source.site)
        for block in source.live("validation", index):
            for step in range(len(block)):
                tracker.observe(block.observation(step, ask and ask()))
                rows.append((tracker.estimate() - block.position[step], tracker.covariance()))
    errors, covariances = map(np.array, zip(*rows, strict=True))
    return errors.reshape(episodes, -1, 3), covariances, source.site


def distances(*arguments, **options):
    return np.linalg.norm(play(*arguments, **options)[0], axis=-1)


def test_waves_are_spherical_and_their_gradient_is_their_phases():
    elements = np.random.default_rng(0).uniform(-0.1, 0.1, (21, 3))
    aperture, point = Aperture(elements, 28e9 / reference.C), np.array([0.4, 0.9, -0.3])

    def wave(at):
        own, centre = (np.linalg.norm(at - ends, axis=-1) for ends in (elements, aperture.centre))
        return reference.friis(own, 28e9) / reference.friis(centre, 28e9)

    [found] = aperture.waves(point[None], gradient=True)
    np.testing.assert_allclose(found[0], wave(point), atol=1e-5)
    turns = [np.angle(wave(point + step) / wave(point - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(found[1:], 1j * np.array(turns) * wave(point), atol=1e-2)


def test_paths_a_third_of_the_resolution_apart_are_told_apart_as_well_as_is_stated():
    frequencies, lengths = (np.arange(64) - 31.5) * 100e6 / 64, np.array([20.0, 21.0, 33.0])
    resolver, rng, misses = Resolver(frequencies, (0, 60), 0.0), np.random.default_rng(0), []
    for _ in range(100):
        frame = rng.normal(0, 30, (4, 3, 2)).view(complex)[..., 0] @ resolver.ramps(lengths)
        taps = resolver((frame + rng.normal(0, 0.5**0.5, (4, 64, 2)).view(complex)[..., 0])[None], 1.0)
        nearest = np.abs(taps.lengths[: len(taps.paths), None] - lengths).argmin(axis=0)
        misses.append((taps.lengths[nearest] - lengths) / taps.variances[nearest] ** 0.5)
    assert np.std(misses) == pytest.approx(1, abs=0.25)


def test_the_update_in_information_form_is_kalmans():
    motion, measured, noise = (
        Motion(np.array([5.0, 4.0]), np.eye(1), 2.0),
        np.array([1, -2, 0.5]),
        np.diag([0.1, 0.2, 3]),
    )
    prior, at = motion.born(np.array([[0.5, 0.3]]), np.zeros(1)), np.array([[0.2, -1, 0]])
    information, seen = np.linalg.inv(noise), np.eye(motion.size)[motion.observed]
    posterior = motion.update(prior, at, (measured - at) @ information, information[None])
    innovation, innovation_covariance = (
        measured - seen @ prior.mean[0, 0],
        seen @ motion.prior @ seen.T + noise,
    )
    kalman_gain = motion.prior @ seen.T @ np.linalg.inv(innovation_covariance)
    np.testing.assert_allclose(
        posterior.moments[0][0], prior.mean[0, 0] + kalman_gain @ innovation, atol=1e-9
    )
    np.testing.assert_allclose(
        posterior.moments[1][0], motion.prior - kalman_gain @ seen @ motion.prior, atol=1e-9
    )
    misfits = (
        innovation @ np.linalg.solve(innovation_covariance, innovation),
        (measured - at) @ information @ (measured - at).T,
    )
    evidence = (
        misfits[1].item() - misfits[0] - np.log(np.linalg.det(innovation_covariance @ information))
    ) / 2
    assert posterior.weight[0] == pytest.approx(evidence)


def test_it_follows_within_three_centimetres_and_knows_how_well():
    errors, covariances, site = play("RISSense", None, 20)
    assert np.linalg.norm(errors[:, 1:], axis=-1).mean() < 0.03
    assert 0.88 < judge(errors.reshape(-1, 3), covariances, site.area)["inside"].mean() < 0.99


def test_its_own_patterns_beat_what_the_codebook_allows_any_single_frame():
    config = SMALL | {"propagation.reflections": 0, "impairments.gain_db": 0.0}
    places = np.concatenate(
        [episode.position for episode in risenv.dataset("RISSense", "validation", 4, config=config)]
    )
    bound = np.median(risenv.position_bound("RISSense", places, config))
    active, passive = (np.median(distances("RISSense", config, 4, active=active)) for active in (True, False))
    # Focusing 256 elements gains 24 dB, of which beams to the side keep over half: an error 4 times smaller.
    assert active < bound / 4 < passive < bound


WALL = {"position": [10.5, 12, 4], "normal": [-1, 0, 0], "shape": [12, 12]}


@pytest.mark.parametrize(
    ("variant", "changes"),
    [
        ("RISSense", {"pilots.phase_bits": 1, "carrier": 10e9, "pilots.count": 6}),
        ("RISSense", {"surfaces.wall": WALL}),
        ("RISSense", {"receivers.other": {"position": [8, 4, 8], "antennas": 2}, "ue.antennas": 2}),
        ("RISSense-Blockage", {}),
    ],
    ids=["one bit at 10 GHz", "two surfaces", "two receivers", "blockage"],
)
def test_it_holds_on_other_sites(variant, changes):
    config = SMALL | {f"bands.mmwave.{key}": value for key, value in changes.items()}
    assert np.median(distances(variant, config, 3)) < 0.15


def test_the_direct_paths_delay_gives_an_unknown_height():
    assert np.median(distances("RISSense-3D", {"episode.duration": 0.5}, 16)) < 0.15


def test_it_reads_the_range_from_the_curvature_of_per_element_csi():
    config = {"area": {"low": [-1, 1, 4.5], "high": [1, 2.5, 5.5]}, "bands.mmwave.pilots": False}
    config |= {"noise.snr_db": 10, "episode.duration": 0.2, "motion.speed": [0, 1]}
    assert np.median(distances("RISSense", config, 4)) < 0.02


def test_it_finds_a_user_again_who_has_jumped():
    source, tracker = open_source("RISSense", SMALL), Bayes()
    ask = asker(tracker, source.site)
    tracker.reset(source.site)
    block = next(source.live("validation", 0, [[-6, 8, 1.5]] * 8 + [[7, 16, 1.5]] * 12))
    for step in range(20):
        tracker.observe(block.observation(step, ask()))
    assert np.linalg.norm(tracker.estimate() - [7, 16, 1.5]) < 0.3


def test_it_keeps_the_protocol():
    risenv.check_tracker("bayes", "RISSense", config=SMALL | {"episode.duration": 0.3})


@pytest.mark.parametrize(
    ("variant", "config", "reason"),
    [
        ("DMASense", None, "no model of a DMA"),
        ("RISSense-Rician", None, "needs 3 pilots"),
        ("RISTrack", None, "0.9 wavelengths apart"),
        ("RISSense", {"impairments.tilt_error_deg": 2}, "as the site says"),
    ],
)
def test_it_declines_what_it_cannot_model(variant, config, reason):
    with pytest.raises(risenv.Unsupported, match=reason):
        Bayes().reset(risenv.load_site(variant, config))


@pytest.mark.parametrize("options", [{"active": "no"}, {"speed": 0}, {"speed": "fast"}])
def test_bad_options_are_named(options):
    with pytest.raises(risenv.RisenvError, match=next(iter(options))):
        Bayes(**options)
