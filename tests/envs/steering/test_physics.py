"""The beams, against closed forms and a plain version."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from risenv.envs.steering import SteeringEnv
from tests.reference import C, dma_weights
from tests.steering_reference import plain_surface, surroundings

RIS, DMA = "bands.mmwave.surfaces.ris", "bands.mmwave.receiver"
ALONE = {"propagation.reflections": 0, "steering.blockage": False}
FAR = ALONE | {"area": {"low": [-300, 1, -300], "high": [300, 400, 300]}, "bands.mmwave.subcarriers": 1}
SPOT = [40.0, 300.0, -25.0]


def snr(variant, config, position=SPOT):
    """Of the oracle's beam at a user who stands still."""
    env = SteeringEnv(variant, FAR | config)
    env.reset(seed=0, options={"trajectory": position})
    return np.expm1(np.log(2) * env.step(env.oracle_action())[1])


def decibels(ratio):
    return 10 * np.log10(ratio)


@pytest.mark.parametrize(
    ("variant", "config"),
    [
        ("RISBeam", {}),
        ("RISBeam", {f"{RIS}.shape": [5, 7], "bands.mmwave.subcarriers": 21, "noise.variance": 1e-14}),
        ("DMABeam", {}),
        ("DMABeam", {"steering.phase_bits": 2, f"{DMA}.elements": 13, "bands.mmwave.subcarriers": 3}),
        ("DMABeam", {DMA: {"attenuation": 20, "chain_noise_db": 3, "power_limit": 10, "permittivity": 4}}),
    ],
)
def test_rates_and_mean_powers_are_those_of_the_plain_version(variant, config):
    env = SteeringEnv(variant, config)
    plain, rng, errors = plain_surface(env), np.random.default_rng(0), []
    env.reset(seed=3)
    for _ in range(60):
        obs, rate, _, _, info = env.step(env.oracle_action() + rng.normal(0, 0.3, env.action_space.shape))
        readings = env.site.controls.unpack(obs)
        expected, powers = plain.step(readings.direction[0], *surroundings(env))
        assert rate == pytest.approx(expected, rel=1e-3)
        aimed, _ = plain.step(plain.toward(info["position"]), *surroundings(env))
        assert info["aimed_rate"] == pytest.approx(aimed, rel=1e-3)
        samples = len(plain.frequencies) * (plain.shape[0] if plain.dma else 1)
        errors.append((10 ** readings.power[0] - powers) / np.sqrt((2 * powers - 1) / samples))
    # The mean of n noisy powers has the variance (2·SNR + 1)/n.
    assert abs(np.mean(errors)) < 0.25
    assert np.std(errors) == pytest.approx(1, abs=0.2)


def test_a_focused_ris_has_the_link_budget_and_gains_with_the_square_of_its_elements():
    loss = (C / 28e9 / (4 * np.pi)) ** 4 / (np.linalg.norm(np.subtract(SPOT, [0, 0, 5])) * 10) ** 2
    for side in 1, 4, 16, 32:
        found = snr("RISBeam", {f"{RIS}.shape": [side, side]})
        assert found == pytest.approx(side**4 * 16 * loss / 1e-11, rel=5e-3)


def test_a_dma_gains_with_its_elements():
    found = [snr("DMABeam", {f"{DMA}.elements": n, f"{DMA}.strips": s}) for s, n in [(2, 64), (4, 128)]]
    assert found[1] / found[0] == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize(("bits", "loss"), [(1, 3.92), (2, 0.91), (3, 0.22)])
def test_quantisation_costs_a_focused_ris_its_known_loss(bits, loss):
    assert decibels(snr("RISBeam", {}) / snr("RISBeam", {"steering.phase_bits": bits})) == pytest.approx(
        loss, abs=0.04
    )


def test_the_amplitude_dip_costs_a_focused_ris_its_mean():
    amplitude = 0.8 * ((np.sin(np.linspace(0, 2 * np.pi, 1000, endpoint=False)) + 1) / 2) ** 1.6 + 0.2
    ratio = snr("RISBeam", {"steering.min_amplitude": 0.2}) / snr("RISBeam", {})
    assert ratio == pytest.approx(amplitude.mean() ** 2, rel=0.01)


@pytest.mark.parametrize(("variant", "degrees"), [("RISBeam", [3.2, 3.2]), ("DMABeam", [7.9])])
def test_half_a_beam_width_costs_three_decibels(variant, degrees):
    np.testing.assert_allclose(np.degrees(SteeringEnv(variant).site.controls.widths), degrees, atol=0.05)
    env, ratios = SteeringEnv(variant, FAR), []
    for x in np.linspace(-290, 290, 41):  # a DMA's clipped phases add lobes, which move some directions' gain
        env.reset(seed=0, options={"trajectory": [x, 300, -25]})
        for offset in np.eye(len(degrees)) / 2:
            rates = env.step(env.oracle_action())[1], env.step(offset)[1]
            on, beside = np.expm1(np.log(2) * np.array(rates))
            ratios.append(beside / on)
    assert decibels(np.mean(ratios)) == pytest.approx(-3.01, abs=0.02 if variant == "RISBeam" else 0.25)


@pytest.mark.parametrize("variant", ["RISBeam", "DMABeam"])
def test_the_beam_squints_across_a_wide_band(variant):
    """Phases that are set for the carrier point sin θ·Δf/f away at the offset Δf."""
    spot = np.array([-170.0, 300.0, 5.0])
    config = {"bands.mmwave.subcarriers": 2, "bands.mmwave.bandwidth": 1.6e9}  # at ±400 MHz
    if variant == "RISBeam":
        config[f"{DMA}.position"] = [0, 300, 5]
    # A DMA's waveguide adds √ε to the sine.
    sine, length = (
        170 / np.hypot(170, 300) + (variant == "DMABeam") * 6**0.5,
        16 if variant == "RISBeam" else 6.4,
    )
    narrow = snr(variant, config | {"bands.mmwave.bandwidth": 1e3}, spot)
    expected = np.sinc(length * sine * 400e6 / 28e9) ** 2
    assert expected < 0.97
    assert snr(variant, config, spot) / narrow == pytest.approx(expected, abs=0.015)


def test_distortion_caps_the_snr():
    assert snr("RISBeam", {"noise.variance": 1e-22, "impairments.evm_db": -20}) == pytest.approx(
        100, rel=1e-3
    )


SMALL = {"RISBeam": {f"{RIS}.shape": [3, 7]}, "DMABeam": {f"{DMA}.strips": 3, f"{DMA}.elements": 7}}
ANY_NUMBER = st.floats(allow_nan=False, allow_infinity=False) | st.floats(-1, 1)


@pytest.mark.parametrize("action", ["direction", "phases"])
@pytest.mark.parametrize(
    ("variant", "limits"),
    [
        ("RISBeam", {}),
        ("RISBeam", {"phase_bits": 2}),
        ("RISBeam", {"min_amplitude": 0.2}),
        ("RISBeam", {"phase_bits": 3, "min_amplitude": 0.0}),
        ("DMABeam", {}),
        ("DMABeam", {"phase_bits": 1}),
        ("DMABeam", {"phase_bits": 3}),
    ],
)
def test_weights_stay_on_their_allowed_set_for_any_action(variant, limits, action):
    env = SteeringEnv(variant, SMALL[variant] | {"steering": limits | {"action": action}})
    plain, levels = plain_surface(env), 2 ** limits.get("phase_bits", 0)

    @given(arrays(float, env.action_space.shape, elements=ANY_NUMBER))
    def check(values):
        env.reset(seed=0)
        obs, rate, *_ = env.step(values)
        assert obs in env.observation_space
        assert 0 <= rate < 20
        weights = env.weights().astype(complex)
        if plain.dma:
            phases = np.angle(2 * weights.conj() - 1j)
            np.testing.assert_allclose(np.abs(2 * weights.conj() - 1j), 1, atol=1e-5)
            assert np.abs(phases).max() <= np.pi / 2 + 1e-5
            steps = (phases / np.pi + 0.5) * (levels - 1)
        else:
            phases = np.angle(weights)
            np.testing.assert_allclose(weights, plain.weights(phases), atol=1e-5)
            steps = phases / (2 * np.pi) * levels * (levels > 1)
        np.testing.assert_allclose(steps, np.rint(steps), atol=1e-4)
        if action == "phases" and levels == 1:
            wanted = plain.weights(values.clip(-1, 1) * np.pi / (2 if plain.dma else 1))
            np.testing.assert_allclose(weights.conj() if plain.dma else weights, wanted, atol=1e-5)

    check()


def test_a_dmas_weights_are_those_of_its_hardware_model():
    env = SteeringEnv("DMABeam", {"steering.action": "phases"})
    env.reset(seed=0)
    action, band = np.random.default_rng(0).uniform(-1, 1, (8, 32)), env.source.link.band
    env.step(action.ravel())
    found = env.weights().conj().reshape(8, 32) * band.receiver.waveguide(band.wavelength)
    np.testing.assert_allclose(found, dma_weights(action * np.pi / 2, band.wavelength), atol=1e-5)


@pytest.mark.parametrize("bits", [False, 1, 3])
def test_a_dma_that_is_all_off_scores_nothing(bits):
    env = gym.make("risenv/DMABeam-v0", config={"steering": {"action": "phases", "phase_bits": bits}})
    env.reset(seed=0)
    obs, rate, *_ = env.step(env.action_space.low)
    assert rate == 0
    assert obs in env.observation_space


def test_blockage_has_its_stated_lengths_and_depth():
    env = SteeringEnv("RISBeam", SMALL["RISBeam"] | {"episode.duration": 2000, "propagation.reflections": 0})
    assert env.reset(seed=0, options={"trajectory": [3, 9, 1.5]})[1]["los"]
    infos = [env.step([0, 0])[4] for _ in range(40_000)]
    los, rate = np.array([(info["los"], info["aimed_rate"]) for info in infos]).T
    spells = np.count_nonzero(np.diff(los) < 0)
    assert np.mean(los == 0) == pytest.approx(0.4 / 3.4, abs=0.015)
    assert np.sum(los == 0) * 0.05 / spells == pytest.approx(0.4, rel=0.15)
    snrs = [np.expm1(np.log(2) * rate[los == state].mean()) for state in (1, 0)]
    assert decibels(snrs[0] / snrs[1]) == pytest.approx(20, abs=0.01)
