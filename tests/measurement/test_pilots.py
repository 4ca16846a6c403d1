"""Pilots against the float64 reference, and against the per-element streams of the same episodes."""

import tracemalloc

import numpy as np
import pytest

import risenv
from risenv.episodes.dataset import channels
from risenv.episodes.probes import Probes
from risenv.episodes.sources import open_source
from tests import reference
from tests.support import assert_same_episode, complex_csi, power, reflectors

CLEAN = {"noise.enabled": False, "impairments.evm_db": False}
FLAWLESS = CLEAN | {f"impairments.{key}": 0.0 for key in ("timing_jitter", "clock_bias", "gain_db")}
FLAWLESS |= {"impairments.random_phase": False, "episode.duration": 0.1}
SHORT = {"episode.duration": 0.2}
WALL = {"position": [10.5, 12, 3], "normal": [-1, 0, 0], "shape": [5, 7]}


def probed(source, phases, index=0):
    """Each step's observation when the first band is given these phases."""
    patterns = Probes(source.site).patterns({f"{next(iter(source.site.pilots))}_phases": phases})
    blocks = source.live("train", index)
    return [block.observation(step, patterns) for block in blocks for step in range(len(block))]


def random_phases(pilots, seed=0):
    return np.random.default_rng(seed).uniform(-7, 7, pilots.shape)


def worst(found, expected):
    return np.abs(found - expected).max() / np.sqrt(power(expected))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"direct": True, "ue.antennas": 2, "receiver.antennas": 3, "pilots.phase_bits": False},
        {"bandwidth": 8e9, "subcarriers": 45, "pilots.count": 11, "pilots.min_amplitude": 0.2},
        {"surfaces.aside": WALL, "surfaces.ris.shape": [9, 13], "pilots.phase_bits": 1},
        {"surfaces.ris.position": [0, 4.9, 1.6], "receiver.position": [0.3, 5.3, 1.9], "bandwidth": 1e9},
        {"subcarriers": 1, "pilots.count": 1},
    ],
    ids=["as it is", "direct and arrays", "beam squint", "two surfaces", "near field", "one sample"],
)
@pytest.mark.parametrize("focused", [False, True])
def test_pilots_are_the_references_elements_under_the_patterns(changes, focused):
    config = FLAWLESS | {f"bands.mmwave.{key}": value for key, value in changes.items()}
    if "receiver.position" in changes:
        config |= {"area": {"low": [-0.5, 5.1, 1.5], "high": [0.5, 5.6, 1.5]}}
    source = open_source("RISSense", config)
    band, pilots = source.description["bands"]["mmwave"], source.site.pilots["mmwave"]
    episode = source.episode("train", 3)
    phases = pilots.focus(episode.position[[0] * pilots.count]) if focused else random_phases(pilots)
    weights = reference.ris_coefficients(
        phases, band["pilots"]["phase_bits"], band["pilots"]["min_amplitude"]
    )

    def link(name, position):
        return reference.csi(band, name, position, True, reflectors(source, f"mmwave_{name}", episode))

    obs, position = probed(source, phases, 3)[1], episode.position[1]
    elements = np.concatenate([link(name, position) for name in sorted(band["surfaces"])], axis=2)
    expected = weights @ elements + (link("direct", position) if band["direct"] else 0)
    found = risenv.as_complex(obs["mmwave_pilots"]) * source.site.streams["mmwave_pilots"].scale
    assert worst(found, expected) < 1e-5
    assert obs["probed"].tolist() == [1]


FAULTS = {"position_error": 0.1, "tilt_error_deg": 3, "antenna_phase_deg": 40}


@pytest.mark.parametrize(
    ("variant", "config"),
    [
        ("RISSense", SHORT | {"propagation.diffuse": True, "bands.mmwave.surfaces.ris.failed_share": 0.1}),
        ("RISSense-3D", SHORT | {"impairments": FAULTS, "motion.orientation": "random"}),
        (
            "RISSense-Blockage",
            {"episode.duration": 1, "blockage.mean_clear": 0.1, "bands.mmwave.subcarriers": 4},
        ),
        ("RISSense-Rician", {}),
        ("DMASense", {"episode.duration": 2, "bands.mmwave.receiver": {"attenuation": 9, "elements": 21}}),
        ("factory_60ghz", {"bands.mmwave.pilots.count": 5}),
    ],
)
def test_pilots_and_channels_agree_with_the_per_element_streams(variant, config, shared_data):
    env = variant if "Sense" in variant else shared_data(variant) / "site.toml"
    source = open_source(env, CLEAN | config)
    unguided = {"bands.mmwave.receiver": {"elements": 21}} if variant == "DMASense" else {}
    plain = {key: value for key, value in (CLEAN | config | unguided).items() if "pilots" not in key}
    other = open_source(env, plain | {"bands.mmwave.pilots": False})
    episode, pilots = other.episode("train", 0), source.site.pilots["mmwave"]
    scale, phases = source.site.streams["mmwave_pilots"].scale, random_phases(pilots)
    streams = {
        name: complex_csi(episode, name) * each.scale / scale for name, each in other.site.streams.items()
    }
    if pilots.waveguide:
        by_strip = pilots.coefficients(phases).reshape(pilots.count, 8, -1).swapaxes(0, 1)
        expected = by_strip @ streams["mmwave_dma"]
    else:
        expected = pilots.coefficients(phases) @ streams["mmwave_ris"] + streams.get("mmwave_direct", 0)
    found = risenv.as_complex([obs["mmwave_pilots"] for obs in probed(source, phases)])
    assert worst(found, expected) < 2e-5  # each side may err by 1e-5
    [channel] = channels(source, "train", 1)
    np.testing.assert_array_equal(channel.position, episode.position)
    assert all(worst(complex_csi(channel, name), csi) < 2e-5 for name, csi in streams.items())


def test_a_dmas_coefficients_are_the_conjugate_of_the_papers_weights():
    config = {"bands.mmwave.receiver": {"attenuation": 9, "chain_noise_db": 0, "power_limit": 30}}
    pilots = risenv.load_site("DMASense", config).pilots["mmwave"]
    phases = random_phases(pilots)
    phases[0, 20:] = -2  # few are on, which keeps this pilot under the limit
    expected = [
        reference.dma_weights(each.reshape(8, 32), reference.C / 28e9, 9, 6, 30).conj() for each in phases
    ]
    np.testing.assert_allclose(pilots.coefficients(phases), np.reshape(expected, (4, -1)), atol=1e-5)


@pytest.mark.parametrize(
    ("variant", "config"), [("RISSense", {}), ("DMASense", {"bands.mmwave.receiver.chain_noise_db": 6})]
)
def test_noise_has_the_stated_variance_and_the_same_draws_under_any_patterns(variant, config):
    noisy = open_source(variant, config | {"impairments.evm_db": False})
    quiet, pilots = open_source(variant, config | CLEAN), noisy.site.pilots["mmwave"]
    draws = []
    for phases in random_phases(pilots) / 4, pilots.codebook:
        loud, clean = ([obs["mmwave_pilots"] for obs in probed(each, phases)] for each in (noisy, quiet))
        noise = risenv.as_complex(np.subtract(loud, clean))
        draws.append(noise / np.sqrt(pilots.noise_variance(phases))[..., None])
    assert power(draws[0]) == pytest.approx(1, abs=4 / np.sqrt(draws[0].size))
    np.testing.assert_allclose(*draws, atol=1e-3)


def test_a_dmas_noise_is_its_elements_through_the_weights_and_the_chains():
    site = risenv.load_site("DMASense", {"bands.mmwave.receiver.chain_noise_db": 3})
    element = risenv.load_site("DMATrack").streams["mmwave_dma"]
    phases = np.full((4, 8, 32), -np.pi / 2)
    phases[1, 2, :5] = np.pi / 2
    expected = np.full((8, 4), 10**0.3)
    expected[2, 1] += 5
    found = (
        site.pilots["mmwave"].noise_variance(phases.reshape(4, -1)) * site.streams["mmwave_pilots"].scale ** 2
    )
    np.testing.assert_allclose(found, expected * element.noise_variance * element.scale**2, rtol=1e-5)


@pytest.mark.parametrize("variant", ["RISSense", "RISSense-3D", "RISSense-Rician", "DMASense"])
def test_the_codebook_is_what_data_sets_hold_and_has_about_unit_power(variant):
    source = open_source(variant, CLEAN)
    episodes = [source.episode("train", index) for index in range(30)]
    live = probed(source, source.site.pilots["mmwave"].codebook)
    np.testing.assert_array_equal(
        [obs["mmwave_pilots"] for obs in live], episodes[0].streams["mmwave_pilots"]
    )
    assert episodes[0].observation(0)["probed"].tolist() == [0]
    assert 1 / 4 < np.median([power(complex_csi(episode, "mmwave_pilots")) for episode in episodes]) < 4


def test_focus_adds_all_elements_in_phase():
    source = open_source(
        "RISSense", FLAWLESS | {"propagation.reflections": 0, "bands.mmwave.pilots.phase_bits": False}
    )
    pilots, centre = source.site.pilots["mmwave"], source.site.area.centre
    block = next(source.live("train", 0, centre))
    obs = block.observation(0, Probes(source.site).patterns({"mmwave_phases": pilots.focus([centre] * 8)}))
    # Random patterns have unit power there, so N elements in phase have N.
    np.testing.assert_allclose(np.abs(risenv.as_complex(obs["mmwave_pilots"])) ** 2, 1024, rtol=0.01)


def test_a_dmas_focus_beats_every_other_direction():
    pilots = risenv.load_site("DMASense").pilots["mmwave"]
    points = np.c_[np.linspace(-15, 15, 11), np.full(11, 17), np.full(11, 1.5)]
    waves = reference.friis(np.linalg.norm(points[:, None] - pilots.elements, axis=-1), 28e9)
    heard = np.abs(pilots.coefficients(pilots.focus(points)) @ (waves / np.abs(waves)).T)
    assert heard.argmax(axis=1).tolist() == list(range(11))


def test_blocks_do_not_depend_on_their_size(monkeypatch):
    from risenv.episodes import tracking
    from risenv.episodes.episode import join

    source = open_source(
        "RISSense-Blockage",
        {"motion.orientation": "heading", "bands.mmwave.p_uplink": 0.5, "bands.mmwave.ue.antennas": 2},
    )
    monkeypatch.setattr(tracking, "BLOCK_BYTES", 30_000)
    blocks = list(source.blocks("train", 1))
    assert len(blocks) > 5
    assert_same_episode(join(blocks), source.episode("train", 1))


def test_the_rician_variant_is_the_notebooks_set_up():
    """Means and variances of the notebook's equations, for a UE held at one place."""
    source, place = (
        open_source("RISSense-Rician", CLEAN | {"bands.mmwave.pilots": False}),
        np.array([12, 9, -20]),
    )
    episodes = [source.along(place, index) for index in range(1500)]
    direct, elements = (
        np.array([complex_csi(episode, name)[:, 0, 0, :, 0] for episode in episodes]) * stream.scale
        for name, stream in source.site.streams.items()
    )
    assert direct.shape[1] == 6 and (elements == elements[:, :1]).all() and (direct == direct[:, :1]).all()
    receiver, (k, i) = np.array([40, -40, 0]), np.divmod(np.arange(64), 16)
    waves = [np.exp(1j * np.pi * (i * u[1] + k * u[2]) / np.linalg.norm(u)) for u in (receiver, place)]
    direct = direct[:, 0] * 10 ** ((32.6 + 36.7 * np.log10(np.linalg.norm(place - receiver))) / 20)
    elements = elements[:, 0] * np.prod(
        [10 ** ((30 + 22 * np.log10(np.linalg.norm(u))) / 20) for u in (receiver, place)]
    )
    for found, mean in (direct, (10 / 11) ** 0.5), (elements, 10 / 11 * waves[0] * waves[1]):
        variance = 1 - np.mean(np.abs(mean) ** 2)
        np.testing.assert_allclose(found.mean(axis=0), mean, atol=4 * (variance / 1500) ** 0.5)
        assert power(found - mean) == pytest.approx(variance, rel=5 / found.size**0.5)
    stream = risenv.load_site("RISSense-Rician").streams["mmwave_pilots"]
    assert 10 * np.log10(stream.noise_variance * stream.scale**2) == pytest.approx(-115)


@pytest.mark.parametrize("env", ["RISSense-3D", "DMASense"])
def test_pilots_never_hold_every_element_at_every_subcarrier(env):
    panel = (
        {"surfaces.ris.shape": [100, 100]} if "RIS" in env else {"receiver": {"strips": 10, "elements": 1000}}
    )
    config = {"bands.mmwave": panel | {"subcarriers": 3000}, "episode": {"duration": 1, "frame": 1}}
    open_source(env, SHORT | {"episode.frame": 0.2}).episode("train", 0)  # compiles
    tracemalloc.start()
    source = open_source(env, config)
    probed(source, source.site.pilots["mmwave"].codebook)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000 * 3000 * 8 / 10


@pytest.mark.parametrize(
    ("phases", "cause"),
    [
        (np.zeros((1024, 8)), r"shape \(pilots, elements\) = \(8, 1024\), not \(1024, 8\)"),
        (0.0, "shape"),
        (np.r_[np.zeros(8191), np.nan].reshape(8, 1024), "NaN"),
        (np.full((8, 1024), np.inf, np.float32), "infinite"),
        (np.ones((8, 1024), complex), r"np\.angle"),
        ([[0.0], [0.0, 1.0]], "array of radians"),
        (None, "real numbers"),
    ],
)
def test_bad_phases_get_one_clear_line(phases, cause):
    with pytest.raises(risenv.RisenvError, match=f"^mmwave_phases .*{cause}[^\n]*$"):
        probed(open_source("RISSense", SHORT), phases)
