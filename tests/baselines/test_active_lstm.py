"""The active-sensing LSTM: its training model against the simulator, its protocol, and its weights."""

import numpy as np
import pytest
import torch

import risenv
from baselines.active_lstm import ActiveLSTM
from baselines.active_lstm.aperture import Aperture
from baselines.active_lstm.channels import MovingChannels, StillChannels, phasors
from baselines.active_lstm.follower import invariants
from baselines.active_lstm.templates import Templates
from risenv.arrays import as_complex
from risenv.episodes.dataset import channels
from risenv.episodes.sources import open_source
from risenv.errors import RisenvError, Unsupported
from risenv.evaluation.tasks.tracking import play
from trackers.frames import Axes
from trackers.layout import Layout

RICIAN = "RISSense-Rician"
SMALL = {"episode.duration": 0.2, "bands.mmwave.subcarriers": 8, "bands.mmwave.surfaces.ris.shape": [6, 8]}
QUIET = {"noise": {"variance": 1e-26}}
TINY = {"updates": 2, "width": 8, "templates": 6, "batch_size": 4, "progress": False}
SITES = [(RICIAN, {}), ("RISSense", SMALL)]


def read(env, config, count):
    source = open_source(env, config)
    site = source.site
    return channels(source, "train", count), site.pilots["mmwave"], Axes(Layout.of(site))


def played(tracker, env, count, config=None):
    source = open_source(env, config)
    runs = [steps for steps, _ in play(tracker, source, "validation", range(count), np.zeros(8, int))]
    return {name: np.array([steps[name] for steps in runs]) for name in ("online", "smoothed", "truth")}


@pytest.fixture(scope="module")
def tiny():
    return {
        env: risenv.train(ActiveLSTM, env, config=config, episodes=12, options=TINY) for env, config in SITES
    }


@pytest.mark.parametrize("bits", [False, 1])
def test_training_measures_a_still_channel_as_the_simulator_does(bits):
    config = QUIET | {"bands.mmwave.pilots.phase_bits": bits}
    episodes, pilots, axes = read(RICIAN, config, 3)
    patterns = torch.view_as_real(phasors(torch.tensor(pilots.codebook).float() + 0.1 * bits)).mT
    heard = StillChannels.read(episodes, pilots, axes).measure(patterns.expand(3, -1, -1, -1))
    simulated = [
        each.streams["mmwave_pilots"][0] for each in risenv.dataset(RICIAN, "train", 3, config=config)
    ]
    np.testing.assert_allclose(heard.flatten() * pilots.noise**0.5, np.ravel(simulated), atol=1e-4)


def test_training_rounds_a_moving_channels_phases_and_takes_the_gradient_of_unrounded_ones():
    episodes, pilots, axes = read("RISSense", SMALL | QUIET | {"propagation.reflections": 1}, 2)
    torch.manual_seed(0)
    base, rows, columns = (7 * torch.rand(size, requires_grad=True) for size in (48, (1, 8, 6), (1, 8, 8)))
    frame = MovingChannels.read(episodes, pilots, axes)[torch.tensor([1]), torch.tensor([3])]
    phases = base + (rows[0, :, :, None] + columns[0, :, None]).flatten(1)
    csi = as_complex(episodes[1].streams["mmwave_ris"])[3, 0, 0]
    wanted = pilots.coefficients(phases.detach().numpy()) @ csi
    unrounded = torch.exp(1j * phases) @ torch.from_numpy(csi)
    (slope,) = torch.autograd.grad(unrounded.real.sum(), rows, retain_graph=True)
    for heard in frame.measure(phases), frame.measure(base, (rows, columns)):
        heard = heard[0] * pilots.noise**0.5
        np.testing.assert_allclose(heard.detach(), wanted, atol=1e-3 * np.abs(wanted).max())
        np.testing.assert_allclose(
            torch.autograd.grad(heard.real.sum(), rows)[0], slope, atol=1e-3 * slope.max()
        )


def test_training_adds_noise_of_unit_variance():
    episodes, pilots, axes = read(RICIAN, {}, 1)
    torch.manual_seed(0)
    copies = StillChannels.read(episodes, pilots, axes)[torch.zeros(4000, dtype=int)]
    assert copies.measure(torch.zeros(4000, 1, 2, 64)).var(0).sum().item() == pytest.approx(1, abs=0.06)


def test_slopes_are_those_of_the_focusing_phases_and_lead_back_to_the_place():
    site = risenv.load_site("RISSense")
    pilots, aperture, offsets = site.pilots["mmwave"], Aperture(2), torch.tensor([[0.0, 0.0], [7, -5]])
    aperture.calibrate(pilots, site.area)
    slopes = aperture.slopes(offsets)
    np.testing.assert_allclose(aperture.offsets(slopes), offsets, atol=1e-4)
    turned = (pilots.focus([7, 7.5, 1.5]) - pilots.focus(site.area.centre)).reshape(32, 32)
    across = [np.ptp(np.unwrap(line)) / 2 for line in (turned[:, 16], turned[16])]
    np.testing.assert_allclose((slopes[1] - slopes[0]).abs(), across, atol=0.02)


def test_no_gain_of_phase_or_whole_tap_of_delay_changes_the_invariants():
    pilots = torch.randn(3, 8, 16, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))
    shifted = pilots * torch.exp(1j * (0.7 + 2 * torch.pi * 5 * torch.arange(16) / 16))
    np.testing.assert_allclose(invariants(shifted), invariants(pilots), atol=1e-4)


def test_a_templates_score_is_a_gaussians_log_likelihood():
    torch.manual_seed(0)
    templates, patterns, pilots = Templates(5, 4, 2, 1), torch.randn(1, 3, 2, 4), torch.randn(1, 3, 2)
    real, imag, white, offset = torch.randn(4, 5), torch.randn(4, 5), 1.5, 0.8
    templates.responses[:] = torch.stack([torch.cat([real, -imag]), torch.cat([imag, real])])
    templates.direct.normal_()
    templates.terms.data = -torch.tensor([1, white, white + 3 * offset]).log().repeat_interleave(5)
    means = torch.complex(*patterns[0].unbind(1)) @ torch.complex(real, imag) + torch.complex(
        *templates.direct
    )
    residuals = torch.view_as_complex(pilots[0])[:, None] - means
    precision = (white * torch.eye(3) + offset).inverse().to(torch.complex64)
    scores = templates.scores(templates.add(None, patterns, pilots), 0, 3).detach()
    np.testing.assert_allclose(
        scores[0], -(residuals.conj() * (precision @ residuals)).real.sum(0), rtol=1e-4
    )


@pytest.mark.parametrize(("env", "config"), SITES)
def test_it_keeps_the_protocol_and_reloads(tiny, env, config, tmp_path):
    risenv.check_tracker(tiny[env], env, config=config)
    tiny[env].save(tmp_path / "weights")
    (again := ActiveLSTM()).load(tmp_path / "weights")
    np.testing.assert_array_equal(*(played(each, env, 1, config)["online"] for each in (again, tiny[env])))


@pytest.mark.parametrize(("env", "config"), SITES)
@pytest.mark.parametrize("patterns", ["active", "learned", "random"])
def test_only_active_patterns_depend_on_the_pilots_and_random_ones_never_learn(env, config, patterns):
    data, probes = risenv.dataset(env, "train", 2, config=config), []
    for rate in 1e-2, 1e-9:
        options = TINY | {"patterns": patterns, "learning_rate": rate}
        tracker = risenv.train(ActiveLSTM, env, config=config, episodes=4, options=options)
        for episode in data:
            tracker.reset(data.site)
            tracker.observe(episode.observation(0) | {"probed": np.ones(1)})
            probes.append(tracker.probe()["mmwave_phases"])
    assert np.array_equal(probes[0], probes[1]) == (patterns != "active")
    assert np.array_equal(probes[0], probes[2]) == (patterns == "random")


def test_it_locates_with_several_pilots_of_one_bit_and_no_templates():
    config = {"bands.mmwave.pilots": {"count": 3, "phase_bits": 1}, "bands.mmwave.direct": False}
    for templates in 0, 20:  # more than there are episodes
        tracker = risenv.train(
            ActiveLSTM, RICIAN, config=config, episodes=8, options=TINY | {"templates": templates}
        )
        steps = played(tracker, RICIAN, 1, config | {"episode.duration": 0.09})
        np.testing.assert_array_equal(steps["smoothed"][0], [steps["online"][0, -1]] * 9)


def test_it_declines_the_codebooks_pilots(tiny):
    data = risenv.dataset(RICIAN, "train", 1)
    tiny[RICIAN].reset(data.site)
    with pytest.raises(Unsupported, match="own patterns"):
        tiny[RICIAN].observe(data[0].observation(0))


@pytest.mark.parametrize(
    ("env", "config", "reason"),
    [
        ("RISTrack", {}, "one stream, of pilots"),
        ("DMASense", {}, "one RIS"),
        ("RISSense", SMALL | {"bands.mmwave.direct": True}, "direct path"),
        ("RISSense", SMALL | {"bands.mmwave.surfaces.ris.position": [0, 0, 1.5]}, "above or below"),
    ],
)
def test_it_declines_what_it_cannot_learn(env, config, reason):
    with pytest.raises(Unsupported, match=reason):
        risenv.train(ActiveLSTM, env, config=config, episodes=4, options=TINY)


def test_weights_decline_a_site_that_they_could_not_learn():
    with pytest.raises(Unsupported, match="direct path"):
        risenv.make_tracker("active-lstm@RISSense").reset(risenv.load_site("RISSense-3D"))


def test_weights_refuse_another_surface(tiny):
    with pytest.raises(RisenvError, match="another site"):
        tiny[RICIAN].reset(risenv.load_site(RICIAN, {"bands.mmwave.surfaces.ris.shape": [8, 8]}))


@pytest.mark.parametrize(
    ("env", "config", "points"),
    [
        (RICIAN, {}, [[5, -35, -20], [35, 35, -20], [40, -40, 0], [0, 0, 0]]),
        ("RISSense", SMALL, [[-10, 5, 1.5], [10, 20, 1.5], [-8, 3.6, 9.8], [0, 0, 5]]),
    ],
)
def test_the_origin_does_not_matter(tiny, env, config, points):
    keys = "area.low", "area.high", "bands.mmwave.receiver.position", "bands.mmwave.surfaces.ris.position"
    shift = np.array([5e5, 4e6, 100])
    moved = config | dict(zip(keys, (points + shift).tolist(), strict=True))
    here, there = (played(tiny[env], env, 1, each)["online"] for each in (config, moved))
    np.testing.assert_allclose(there - shift, here, atol=1e-2)


def test_the_shipped_weights_locate_the_ue_about_as_well_as_the_notebook():
    steps = played(risenv.make_tracker(f"active-lstm@{RICIAN}"), RICIAN, 100)
    errors = np.linalg.norm(steps["smoothed"] - steps["truth"], axis=2)
    assert errors.mean() < 1.51  # its RMSE, which bounds the mean: 100 episodes are too few for an RMSE


def test_the_shipped_weights_follow_the_ue_within_a_beam():
    steps = played(risenv.make_tracker("active-lstm@RISSense"), "RISSense", 4)
    errors = np.linalg.norm(steps["online"] - steps["truth"], axis=2)
    assert np.median(errors) < 0.1  # a third of the 0.3 m that a beam is wide at 6 m, the nearest range
