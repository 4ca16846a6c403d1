"""The geometric tracker on the variants, on other sites, and on frames that hold nothing."""

from dataclasses import replace

import numpy as np
import pytest

import risenv
from tests.support import ONE_BAND, ONE_PATH
from trackers.geometric import Geometric
from trackers.geometric.track import hypotheses, model


def follow(site, episode, tracker=None):
    """The online and the smoothed track."""
    tracker = tracker or Geometric()
    tracker.reset(site)
    online = []
    for obs in episode.observations():
        tracker.observe(obs)
        online.append(tracker.estimate())
    return np.array(online), tracker.smooth()


def errors(env, episodes, config=None, tracker=None):
    """Each episode's mean axial error, online and smoothed."""
    data, tracker = risenv.dataset(env, "validation", episodes, config=config), tracker or Geometric()
    return np.array([[abs(t - e.position).mean() for t in follow(data.site, e, tracker)] for e in data]).T


def surface(position, normal, **more):
    return {"position": position, "normal": normal, "shape": [8, 8], "spacing_wavelengths": 0.5} | more


def test_it_keeps_the_protocol():
    risenv.check_tracker("geometric")


@pytest.mark.parametrize(
    ("env", "episodes", "online", "smoothed"),
    [
        ("RISTrack", 40, 0.1, 0.015),
        ("RISTrack-Busy", 4, 0.03, 0.003),
        ("RISTrack-MovedRIS", 12, 0.1, 0.02),
        ("RISTrack-Chaotic", 12, 0.1, 0.03),
        ("RISTrack-ManyReflections", 12, 0.3, 0.03),
        ("RISTrack-Blockage", 20, 0.15, 0.04),
        ("RISTrack-Unsynced", 20, 0.2, 0.04),
        ("RISTrack-Field", 3, 0.5, 0.25),
    ],
)
def test_it_tracks_the_variants(env, episodes, online, smoothed):
    assert (errors(env, episodes).mean(1) < [online, smoothed]).all()


def test_it_finds_the_users_of_the_factory(shared_data):
    assert errors(shared_data("factory_60ghz") / "site.toml", 20)[1].mean() < 0.02


ONE_OWN_BAND = {"bands.sub6": False, "bands.mmwave.p_uplink": 0.2, "noise.reference": "each"}
DMA = {"kind": "dma", "position": [50, -55, 15], "normal": [0, 1, 0], "strips": 8, "elements": 16}
SITES = {
    "a room": ONE_OWN_BAND
    | {
        "area": {"low": [0, 0, 0], "high": [8, 6, 2.5]},
        "motion.speed": [0, 2],
        "bands.mmwave.bandwidth": 400e6,
        "bands.mmwave.receiver.position": [0, 3, 2.8],
        "bands.mmwave.surfaces.ris": surface([4, 6.1, 2], [0, -1, 0], stride=1),
    },
    "a flat area": {"area": {"low": [0, -50, 1.5], "high": [100, 50, 1.5]}},
    "three surfaces": {
        "bands.mmwave.surfaces.wall": surface([100, 0, 15], [-1, 0.3, 0], stride=2),
        "bands.mmwave.surfaces.roof": surface([40, 0, 25], [0, 0, -1], up=[0, 1, 0], stride=2),
    },
    "a DMA": ONE_OWN_BAND | {"bands.mmwave.receiver": DMA},
    "a lossy DMA": ONE_OWN_BAND | {"bands.mmwave.receiver": DMA | {"attenuation": 36, "chain_noise_db": 0}},
    "no direct streams": {"bands.sub6.direct": False, "bands.mmwave.direct": False},
    "single antennas": {
        "propagation.los": "always",
        **{
            f"bands.{band}.{key}": 1
            for band in ("sub6", "mmwave")
            for key in ("ue.antennas", "receiver.antennas", "receiver.stride")
        },
    },
    "a band of one subcarrier": {
        "bands.sub6.subcarriers": 1,
        "bands.mmwave.p_uplink": 0.5,
        "propagation.los": "always",
    },
    "curves": {"motion.kind": "bezier", "episode.duration": 1},
    "cars": {"motion.speed": [30, 40]},
    "no clock": {"impairments": {"timing_jitter": 1e-3, "random_phase": True}},
    "a bias of many aliases": {"impairments.clock_bias": 1e-3},
    "no noise": {"noise.enabled": False},
}


@pytest.mark.parametrize("name", SITES)
def test_it_tracks_on_other_sites(name):
    smoothed = errors("RISTrack", 8, SITES[name])[1]
    assert np.median(smoothed) < 0.03
    assert smoothed.max() < 0.4


def surveyed_from(origin, site, episode):
    """The same site and episode in coordinates whose zero is at `origin`."""
    streams = {
        name: replace(s, ports=s.ports - origin, elements=None if s.elements is None else s.elements - origin)
        for name, s in site.streams.items()
    }
    area = replace(site.area, low=site.area.low - origin, high=site.area.high - origin)
    return replace(site, area=area, streams=streams), replace(episode, position=episode.position - origin)


@pytest.mark.parametrize("origin", [(-1000, 0, 0), (-448_251.37, -5_411_932.81, -35.2)])
@pytest.mark.parametrize(
    ("name", "env"), [("geometric", "RISTrack"), ("geometric@RISTrack-Field", "RISTrack-Field")]
)
def test_the_origin_does_not_matter(name, env, origin):
    data = risenv.dataset(env, "validation", 1, config={"episode.duration": 1})
    here = follow(data.site, data[0], risenv.make_tracker(name))
    there = follow(*surveyed_from(origin, data.site, data[0]), risenv.make_tracker(name))
    apart = abs(np.add(there, origin) - here)  # rounding can tip a choice between rival tracks for a step
    assert np.median(apart[0]) < 1e-3
    assert apart[1].mean() < 0.1 * abs(here[1] - data[0].position).mean()


def test_bounces_alone_place_the_ue():
    assert np.median(errors("RISTrack", 16, {"propagation.los": "never"})[1]) < 0.06


def test_a_scatterer_near_the_line_of_sight_is_not_taken_for_it():
    """Credited anew in every frame, it would pull these two tracks 2.5 m off."""
    exact = {"impairments.position_error": 0, "impairments.tilt_error_deg": 0}
    for env, index, config in ("RISTrack", 14, {}), ("RISTrack-Field", 8, exact):
        data = risenv.dataset(env, "validation", 15, config=config | {"propagation.los": "never"})
        assert abs(follow(data.site, data[index])[1] - data[index].position).mean() < 0.3


def test_it_reads_the_middle_of_a_large_surface():
    large = {"shape": [40, 40], "stride": 1, "spacing_wavelengths": 0.5}
    config = ONE_BAND | ONE_PATH | {"bands.mmwave.surfaces.ris": large, "episode.duration": 0.02}
    assert errors("RISTrack", 2, config).max() < 0.002


def test_it_tracks_a_recording_with_its_own_subcarriers(tmp_path):
    config = ONE_BAND | {"episode.duration": 0.1, "propagation.los": "always"}
    data = risenv.dataset("RISTrack", "validation", 1, config=config)
    episode, kept = data[0], np.r_[34:63, 2:20, 21:32]  # in an FFT's order, with gaps
    risenv.write_recording(
        tmp_path / "walk.h5",
        {name: 7e3 * risenv.as_complex(csi)[..., kept] for name, csi in episode.streams.items()},
        episode.time,
        data.site,
        episode.position,
        frequencies={"mmwave": data.site.streams["mmwave_ris"].frequencies[kept]},
        splits={"validation": 1},
    )
    assert errors(tmp_path / "walk.h5", 1)[1].max() < 0.03


def test_one_frame_reaches_the_bound():
    config = ONE_BAND | {"bands.mmwave.direct": False, "episode.duration": 0.01, "noise.snr_db": 20}
    config |= {"propagation.los": "always", "propagation.reflections": 0, "propagation.diffuse": False}
    data, tracker = risenv.dataset("RISTrack", "validation", 300, config=config), Geometric()
    truth, found = np.array([(e.position[0], follow(data.site, e, tracker)[0][0]) for e in data]).swapaxes(
        0, 1
    )
    ratios = np.linalg.norm(found - truth, axis=1) / risenv.position_bound(data.source, truth)
    assert np.sqrt(np.mean(ratios**2)) == pytest.approx(1, abs=0.1)


def test_a_long_period_costs_no_more_a_step_and_is_smoothed_without_seams(monkeypatch):
    sizes, solve = [], model.gauss_newton
    monkeypatch.setattr(
        model, "gauss_newton", lambda run, *rest: sizes.append(len(run.times)) or solve(run, *rest)
    )
    data = risenv.dataset(
        "RISTrack", "validation", 1, config={"episode.duration": 25, "motion.kind": "bezier"}
    )
    episode, tracker = data[0], Geometric()
    tracker.reset(data.site)
    for obs in episode.observations():
        tracker.observe(obs)
    assert len(episode) > 400
    assert max(sizes) == hypotheses.WINDOW
    assert len(sizes) < 4 * len(episode)
    assert abs(tracker.smooth() - episode.position).mean(1).max() < 0.15


@pytest.mark.parametrize("env", ["RISTrack", "RISTrack-Field"])
@pytest.mark.parametrize("content", ["zeros", "noise", "loud noise", "ones", "nan", "inf", "huge"])
def test_frames_without_paths_give_a_point_in_the_area(env, content):
    data = risenv.dataset(env, "validation", 1, config={"episode.duration": 0.6})
    episode, random = data[0], np.random.default_rng(0)

    def junk(name, csi):
        noise = random.normal(size=csi.shape) * np.sqrt(data.site.streams[name].noise_variance / 2)
        values = {
            "zeros": 0,
            "noise": noise,
            "loud noise": 100 * noise,
            "ones": 1,
            "nan": np.nan,
            "inf": np.inf,
            "huge": 3e38,
        }
        return np.broadcast_to(values[content], csi.shape).astype(np.float32)

    streams = {name: junk(name, csi) for name, csi in episode.streams.items()}
    for track in follow(data.site, replace(episode, streams=streams)):
        assert ((track >= data.site.area.low) & (track <= data.site.area.high)).all()


def test_it_coasts_through_lost_frames():
    data = risenv.dataset("RISTrack-Busy", "validation", 1)
    episode = data[0]
    for csi in episode.streams.values():
        csi[:3] = csi[20:32] = np.nan
    assert abs(follow(data.site, episode)[1] - episode.position).max() < 0.1


def test_smoothing_midway_changes_nothing():
    data = risenv.dataset("RISTrack-Field", "validation", 1, config={"episode.duration": 1.5})
    tracker = Geometric()
    tracker.reset(data.site)
    for obs in data[0].observations():
        tracker.observe(obs)
        tracker.smooth()
    np.testing.assert_array_equal(tracker.smooth(), follow(data.site, data[0])[1])


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"bands.mmwave.surfaces.ris": False}, "do not determine a position"),
        ({"bands.mmwave.subcarriers": 1}, "one subcarrier"),
        ({"bands.mmwave.surfaces.ris.spacing_wavelengths": 1}, "3.0 wavelengths apart"),
        ({"bands.mmwave.bandwidth": 100e3}, "cannot tell a line of sight"),
        ({"bands.mmwave.bandwidth": 10e9}, "lengths repeat every 2 m"),
    ],
)
def test_it_declines_a_site_with_the_reason(config, reason):
    with pytest.raises(risenv.Unsupported, match=f"{reason}.*radiomap"):
        Geometric().reset(risenv.load_site("RISTrack", ONE_BAND | config))


def test_it_leaves_pilots_to_bayes_and_amplitudes_to_radiomap():
    with pytest.raises(risenv.Unsupported, match="bayes"):
        Geometric().reset(risenv.load_site("RISSense"))
    site = risenv.load_site("RISTrack")
    streams = {name: replace(stream, amplitude_only=True) for name, stream in site.streams.items()}
    with pytest.raises(risenv.Unsupported, match=r"amplitudes alone.*radiomap"):
        Geometric().reset(replace(site, streams=streams))


def test_bad_input_is_named():
    with pytest.raises(risenv.RisenvError, match="speed"):
        Geometric(speed=0)
    data, tracker = risenv.dataset("RISTrack", "validation", 1, config=ONE_BAND), Geometric()
    tracker.reset(data.site)
    obs = data[0].observation(0)
    with pytest.raises(risenv.RisenvError, match="mmwave_ris has the shape"):
        tracker.observe(obs | {"mmwave_ris": obs["mmwave_ris"][:1]})
