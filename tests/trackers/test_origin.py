"""The origin of a site's coordinates changes no result, and weights are refused where they cannot apply."""

import json
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import risenv
from risenv.evaluation.players.registry import load_factory, registered, shipped_weights
from tests.support import leaves
from tests.trackers.small import online
from trackers.layout import Layout

KILOMETRE, UTM = np.array([1000.0, -300, 40]), np.array([500_000.3, 5_400_000.3, 100])
BUILT_IN = [
    name for name, point in registered().items() if point.module.startswith(("trackers", "baselines"))
]
X2TRACK = {"width": 4, "frame_epochs": 1, "epochs": 1, "optimiser": "adam"}
FRAMES = {"width": 8, "epochs": 1, "filter_updates": 1, "learning_rate": 1e-4}
AGENT = {"envs": 2, "width": 8, "batch_size": 8}
QUICK = {
    **dict.fromkeys(["x2track", "birnn", "tcn", "nonseq"], X2TRACK),
    **dict.fromkeys(["mmhsa", "mmhsa-ar", "mmhsa-kalman"], FRAMES | {"blocks": 1}),
    **dict.fromkeys(["ppo", "ppo-tracker"], AGENT | {"n_steps": 8, "n_epochs": 1}),
    "sac": AGENT | {"learning_starts": 10, "buffer_size": 100},
    "active-lstm": {"updates": 1, "width": 8, "batch_size": 2, "learning_rate": 1e-6},
    "radiomap": FRAMES | {"modes": 4, "beams": 8},
}
SMALL = {"bands.sub6": False, "bands.mmwave.subcarriers": 8, "bands.mmwave.p_uplink": 0.2}


def surveyed(env, shift, config=None):
    """The overrides that give a statistical site from another origin."""
    config = config or {}
    values = leaves(risenv.episodes.sources.open_source(env, config).config.model_dump())
    places = (key for key in values if key.endswith(".position") or key in ("area.low", "area.high"))
    return config | {key: (values[key] + shift).tolist() for key in places if values[key] is not None}


def told(site, shift):
    """A DMA's site from another origin. A traced scene's own coordinates are fixed."""

    def moved(part, *fields):
        return replace(
            part, **{key: vars(part)[key] + shift for key in fields if vars(part)[key] is not None}
        )

    streams = {name: moved(each, "ports", "elements") for name, each in site.streams.items()}
    pilots = {band: moved(each, "elements", "receiver") for band, each in site.pilots.items()}
    return replace(site, area=moved(site.area, "low", "high"), streams=streams, pilots=pilots)


def play(player, env, config=None, shift=None, steps=6):
    """A few steps' estimates, or a policy's actions."""
    env, probe = gym.make(f"risenv/{env}-v0", config=config).unwrapped, getattr(player, "probe", dict)
    player.reset(env.site if shift is None else told(env.site, shift))
    obs, answers = env.reset(seed=0, options=probe())[0], []
    for _ in range(steps):
        answer = player.act(obs) if hasattr(player, "act") else player.observe(obs) or player.estimate()
        answers.append(answer)
        obs, _, *ends, _ = env.step({"position": answer, **probe()} if probe() else answer)
        if any(ends):
            break
    return np.array(answers)


def home(name):
    """A statistical variant that a tracker or policy serves."""
    factory = load_factory(name)
    if hasattr(factory, "act"):
        return "RISBeam"
    return "RISSense" if hasattr(factory, "probe") and name != "radiomap" else "RISTrack"


def assert_alike(name, here, there, shift):
    shift = 0 if hasattr(load_factory(name), "act") else shift
    np.testing.assert_allclose(there - shift, here, atol=0.02)  # float32 would round a northing by 0.25


@pytest.mark.parametrize("name", BUILT_IN)
def test_shipped_trackers_follow_their_site_to_another_origin(name):
    variants = [each for each in shipped_weights(load_factory(name)) if "-" not in each]
    for env in variants or [home(name)]:
        if hasattr(load_factory(name), "fit") and not variants:
            continue
        player = risenv.make_tracker(f"{name}@{env}" if variants else name)
        if risenv.episodes.sources.open_source(env).config.propagation.kind == "statistical":
            # A phase that rounds to another level sends a closed loop down another path.
            config = {"bands.mmwave.pilots.phase_bits": False} if env == "RISSense" and not variants else {}
            there = play(player, env, surveyed(env, KILOMETRE, config))
            assert_alike(name, play(player, env, config), there, KILOMETRE)
        elif env.startswith("DMA"):
            assert_alike(name, play(player, env), play(player, env, shift=UTM), UTM)


@pytest.mark.parametrize("name", [name for name in BUILT_IN if hasattr(load_factory(name), "fit")])
def test_training_in_utm_coordinates_gives_the_same_tracker(name, tmp_path):
    env, found = home(name), []
    for shift in 0 * UTM, UTM:
        config = surveyed(env, shift, SMALL if env == "RISTrack" else {"episode.duration": 0.5})
        risenv.train(name, env, episodes=2, config=config, options=QUICK.get(name)).save(tmp_path / "w")
        found.append(play(risenv.make_tracker(name, weights=tmp_path / "w"), env, config))
    assert_alike(name, *found, UTM)


def test_adapting_across_origins_gives_the_same_tracker():
    options, found = {"adapt_epochs": 1, "adapt_steps": 2, "batch": 16, "optimiser": "adam"}, []
    for shift in 0 * UTM, UTM:
        env, config = "RISTrack-MovedRIS", surveyed("RISTrack-MovedRIS", shift)
        tracker = risenv.make_tracker("nonseq", **options)
        target = [risenv.dataset(env, split, 3, config=config) for split in ("adapt", "unlabelled")]
        source = risenv.dataset("RISTrack", "train", 3)
        tracker.adapt(risenv.AdaptationData(source, target[0].site, *target), seed=0)
        found.append(play(tracker, env, config))
    assert_alike("nonseq", *found, UTM)


@pytest.mark.parametrize("shift", [0 * UTM, np.array([0, 100, -10]), UTM], ids=["same", "coincident", "UTM"])
@pytest.mark.parametrize("env", ["RISTrack", "RISTrack-MovedRIS", "RISTrack-HighBS", "RISTrack-BigUE"])
def test_moved_hardware_is_not_taken_for_another_origin(env, shift):
    found = Layout.of(risenv.load_site("RISTrack")).require(risenv.load_site(env, surveyed(env, shift)))
    np.testing.assert_allclose(found, shift, atol=1e-6)


@pytest.mark.parametrize("shift", [0 * UTM, UTM], ids=["same", "UTM"])
@pytest.mark.parametrize("env", ["RISTrack", "RISTrack-MovedRIS"])
@pytest.mark.parametrize(("low", "high"), [(0, 40), (-50, 300), (30, 130)])
def test_other_bounds_of_the_area_are_not_taken_for_another_origin(env, shift, low, high):
    config = surveyed(env, shift, {"area.low": [low, -50, 0], "area.high": [high, 50, 10]})
    found = Layout.of(risenv.load_site("RISTrack")).require(risenv.load_site(env, config))
    np.testing.assert_allclose(found, shift, atol=1e-6)


def test_a_policy_that_tracks_keeps_its_scale_in_a_larger_area():
    data, tracker = risenv.dataset("RISTrack", "test", 1), risenv.make_tracker("ppo-tracker")
    larger = risenv.load_site("RISTrack", {"area.high": [300, 50, 10]})
    np.testing.assert_allclose(online(tracker, larger, data[0]), online(tracker, data.site, data[0]))


@pytest.mark.parametrize("name", ["nonseq", "knn@RISTrack", "ppo-tracker"])
@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"bands.mmwave.carrier": 39e9}, "carrier in GHz of 28, and here it is 39"),
        ({"bands.sub6.bandwidth": 40e6}, "subcarrier spacing"),
        ({"bands.mmwave.surfaces.ris.spacing_wavelengths": 0.5}, "surface with a radius"),
        ({"area.low": [200, -50, 0], "area.high": [300, 50, 10]}, "lies outside"),
    ],
)
def test_weights_that_cannot_apply_are_refused(name, config, cause):
    with pytest.raises(risenv.RisenvError, match=cause):
        risenv.make_tracker(name).reset(risenv.load_site("RISTrack", config))


def as_released(name, path, record=True):
    """A shipped file as the first release wrote it: with no checksum and no surveys."""
    shipped = shipped_weights(load_factory(name))["RISTrack"]
    with safe_open(shipped, "numpy") as file:
        metadata = file.metadata()
    header = json.loads(metadata["risenv"])
    del header["sha256"], header["layout"]["surveys"]
    if name == "ppo-tracker":
        del header["layout"]
    save_file(load_file(shipped), path, (metadata if record else {}) | {"risenv": json.dumps(header)})
    return path


@pytest.mark.parametrize(("name", "record"), [("nonseq", True), ("nonseq", False), ("ppo-tracker", True)])
def test_released_weights_follow_their_site_too(name, record, tmp_path):
    tracker = risenv.make_tracker(name, weights=as_released(name, tmp_path / "w", record))
    here = play(risenv.make_tracker(name), "RISTrack")
    assert_alike(name, here, play(tracker, "RISTrack", surveyed("RISTrack", KILOMETRE)), KILOMETRE)
    if record:
        with pytest.raises(risenv.RisenvError, match="carrier"):
            tracker.reset(risenv.load_site("RISTrack", {"bands.mmwave.carrier": 39e9}))
