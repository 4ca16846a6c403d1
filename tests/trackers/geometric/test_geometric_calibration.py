"""Calibrating the hardware from labelled periods."""

from dataclasses import replace

import numpy as np
import pytest

import risenv
from risenv.site import Tolerances
from tests.trackers.geometric.test_geometric_tracking import errors, follow
from trackers.geometric import Geometric
from trackers.weights import read_weights, write_weights

SHORT = {"episode.duration": 1}
EXACT = {"impairments.position_error": 0, "impairments.tilt_error_deg": 0}


def calibrated(site, labelled):
    tracker = Geometric()
    tracker.adapt(risenv.AdaptationData([], site, labelled, []), seed=0)
    return tracker


@pytest.fixture(scope="module")
def field():
    return risenv.adapt(Geometric(), "RISTrack-Field", labelled=20, unlabelled=0, config=SHORT)


def test_it_removes_most_of_the_error_that_miscalibration_adds(field):
    exact, nominal, fitted = (
        errors("RISTrack-Field", 8, config, tracker)[1].mean()
        for config, tracker in ((SHORT | EXACT, None), (SHORT, None), (SHORT, field))
    )
    assert nominal > 3 * exact
    assert fitted - exact < 0.2 * (nominal - exact)


def test_it_finds_where_the_surfaces_are(field):
    source = risenv.dataset("RISTrack-Field").source
    for name, found in zip(
        sorted(source.links), field.calibration.hardware.errors.reshape(-1, 9), strict=True
    ):
        if name.endswith("ris"):
            shift = source.links[name].aperture.elements.mean(0) - source.site.streams[name].elements.mean(0)
            assert np.linalg.norm(shift) > 0.45
            assert np.linalg.norm(found[:3] - shift) < 0.1


def test_it_finds_errors_that_the_site_does_not_state_despite_gaps_in_the_labels():
    off = {"impairments.position_error": 0.2, "impairments.tilt_error_deg": 1, "propagation.los": "always"}
    data = risenv.dataset("RISTrack", "adapt", 12, config=off)
    site, labelled = replace(data.site, tolerances=Tolerances()), list(data[:8])
    for episode in labelled:
        episode.position[::3] = np.nan
    before, after = (
        np.mean([abs(follow(site, episode, tracker)[1] - episode.position).mean() for episode in data[8:]])
        for tracker in (Geometric(), calibrated(site, labelled))
    )
    assert after < before / 4


def test_one_period_does_not_spoil_a_true_site():
    data = risenv.dataset("RISTrack", "adapt", 1)
    assert (
        errors("RISTrack", 10, tracker=calibrated(data.site, data))[1].mean()
        < 1.1 * errors("RISTrack", 10)[1].mean()
    )


def test_it_needs_a_label():
    data = risenv.dataset("RISTrack", "unlabelled", 2)
    with pytest.raises(risenv.RisenvError, match="labelled"):
        calibrated(data.site, data)


def test_a_saved_calibration_tracks_alike_and_only_on_its_site(field, tmp_path):
    field.save(tmp_path / "field.safetensors")
    loaded = risenv.make_tracker("geometric", weights=tmp_path / "field.safetensors")
    np.testing.assert_array_equal(
        errors("RISTrack-Field", 1, SHORT, loaded), errors("RISTrack-Field", 1, SHORT, field)
    )
    with pytest.raises(risenv.RisenvError, match="another site"):
        loaded.reset(risenv.load_site("RISTrack-MovedRIS"))


def test_a_calibration_is_refused_where_the_hardware_has_other_errors(field):
    for tracker in (
        field,
        risenv.make_tracker("geometric@RISTrack-Field"),
    ):  # the shipped file is a released one
        with pytest.raises(risenv.RisenvError, match=r"position_error = 0\.5, and this one 0"):
            tracker.reset(risenv.load_site("RISTrack"))


def test_half_a_calibration_is_refused(field, tmp_path):
    field.save(path := tmp_path / "field.safetensors")
    arrays, header = read_weights(path, ["geometric"])
    write_weights(path, "geometric", arrays | {"errors": arrays["errors"][:9]}, header)
    with pytest.raises(risenv.RisenvError, match="damaged"):
        Geometric().load(path)


def test_the_shipped_calibration_is_used_only_when_named():
    assert risenv.make_tracker("geometric").calibration is None
    assert (
        errors("RISTrack-Field", 2, tracker=risenv.make_tracker("geometric@RISTrack-Field"))[1].mean() < 0.05
    )
