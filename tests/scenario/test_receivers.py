"""Named receivers, arrays of any layout and a UE that turns, against the float64 reference."""

import numpy as np
import pytest
from scipy import stats

import risenv
from risenv.episodes.sources import open_source
from tests import reference
from tests.support import ONE_BAND, QUIET, assert_same_episode, attitudes, complex_csi, power, reflectors

RECEIVERS = {
    "north": {"position": [40, 45, 6], "shape": [2, 3], "normal": [0.2, -1, 0], "up": [0.3, 0, 1]},
    "south": {"position": [70, -55, 3], "offsets": [[0, 0, 0], [0.1, 0, 0.02], [0, 0.03, 0.2]]},
    "west": {"position": [-5, 9, 9], "antennas": 3, "spacing_wavelengths": 2},
}
SEVERAL = ONE_BAND | {
    "bands.mmwave.receivers": RECEIVERS,
    "bands.mmwave.subcarriers": 5,
    "episode.duration": 0.03,
}
PILOTS = {"bands.mmwave.pilots.count": 3, "bands.mmwave.surfaces.ris": {"stride": 1, "shape": [4, 5]}}
with_and_without_pilots = pytest.mark.parametrize("pilots", [{}, PILOTS], ids=["elements", "pilots"])


@with_and_without_pilots
@pytest.mark.parametrize("orientation", ["fixed", "heading", "random"])
def test_every_receivers_streams_equal_the_equations(pilots, orientation):
    source = open_source("RISTrack", SEVERAL | QUIET | pilots | {"motion.orientation": orientation})
    band, episode = source.description["bands"]["mmwave"], source.episode("train", 1)
    rotation = None if orientation == "fixed" else attitudes(source, episode)[2]
    assert source.site.orientation_known == (orientation == "fixed")
    plain = open_source("RISTrack", SEVERAL).episode("train", 1)

    def link(receiver, name):
        stream = "_".join(filter(None, ["mmwave", receiver, name]))
        paths = plain.los[stream][2], reflectors(source, stream, episode)
        return reference.csi(band, name, episode.position[2], *paths, receiver, rotation)

    assert len(source.site.streams) == (4 if pilots else 8)
    for name, stream in source.site.streams.items():
        if pilots:
            weights = np.exp(1j * source.site.pilots["mmwave"].codebook)
            expected = link(stream.receiver, "direct") + weights @ link(stream.receiver, "ris")
        else:
            expected = link(stream.receiver, stream.kind)
        error = complex_csi(episode, name)[2] * stream.scale - expected
        assert np.abs(error).max() < 1e-5 * np.abs(expected).max()


def test_the_site_names_each_receiver_and_gives_its_layout():
    streams = risenv.load_site("RISTrack", SEVERAL | {"bands.mmwave.receiver": False}).streams
    assert {
        name: (stream.receiver, stream.port_grid) for name, stream in streams.items() if "ris" in name
    } == {
        "mmwave_north_ris": ("north", (2, 3)),
        "mmwave_south_ris": ("south", None),
        "mmwave_west_ris": ("west", (3, 1)),
    }


def test_receivers_share_the_paths_to_a_surface_and_have_their_own_direct_ones():
    source = open_source("RISTrack", SEVERAL | {"episode.duration": 1})
    episode = source.along([99, -40, 2])
    for link, shared in ("ris", True), ("direct", False):
        north, south = (f"mmwave_{name}_{link}" for name in ("north", "south"))
        assert (
            reflectors(source, north, episode)[0][1] == reflectors(source, south, episode)[0][1]
        ) == shared
        assert np.array_equal(episode.los[north], episode.los[south]) == shared


@with_and_without_pilots
@pytest.mark.parametrize("error", [{"timing_jitter": 1e-9}, {"clock_bias": 1e-9}, {"random_phase": True}])
def test_each_receiver_has_its_own_clock_and_phase(pilots, error):
    config = SEVERAL | QUIET | pilots
    clean, impaired = (open_source("RISTrack", config | {"impairments": each}) for each in ({}, error))
    before, after, turns = clean.episode("train", 0), impaired.episode("train", 0), {}
    for name, stream in clean.site.streams.items():
        turn = (complex_csi(after, name) * complex_csi(before, name).conj())[0, ..., 0].sum()
        assert turn / abs(turn) == pytest.approx(
            turns.setdefault(stream.receiver, turn / abs(turn)), abs=1e-4
        )
    assert np.diff(np.sort(np.angle(list(turns.values())))).min() > 1e-3


@with_and_without_pilots
def test_each_receiver_has_its_own_noise_and_adding_one_changes_no_other(pilots):
    twins = {"bands.mmwave.receivers": dict.fromkeys("ab", RECEIVERS["west"]), "propagation.los": "never"}
    silent = (
        SEVERAL
        | pilots
        | twins
        | {"propagation": {"reflections": 0, "diffuse": False}, "episode.duration": 1}
    )
    source, link = open_source("RISTrack", silent), "pilots" if pilots else "ris"
    first, second = (complex_csi(source.episode("train", 0), f"mmwave_{name}_{link}") for name in "ab")
    assert abs(np.mean(first * second.conj())) < 4 * power(first) / first.size**0.5
    alone, joined = (
        open_source("RISTrack", SEVERAL | pilots | {"bands.mmwave.receivers": each})
        for each in ({}, RECEIVERS)
    )
    physical = [
        complex_csi(s.episode("train", 0), f"mmwave_{link}") * s.site.streams[f"mmwave_{link}"].scale
        for s in (alone, joined)
    ]
    np.testing.assert_allclose(*physical, rtol=1e-4)


def turning(config, episodes):
    source = open_source("RISTrack", ONE_BAND | {"bands.mmwave.subcarriers": 1} | config)
    played = [source.episode("train", index) for index in range(episodes)]
    return np.array([episode.position for episode in played]), np.array(
        [attitudes(source, e) for e in played]
    )


@pytest.mark.parametrize("kind", ["straight", "bezier", "back_and_forth"])
def test_a_heading_ue_is_upright_and_points_where_it_goes(kind):
    vast = {"low": [-1e5, -1e5, 0], "high": [1e5, 40, 1e3]}
    places, rotations = turning({"motion": {"orientation": "heading", "kind": kind}, "area": vast}, 10)
    np.testing.assert_allclose(rotations[..., 2] - [0, 0, 1], 0, atol=1e-12)
    moves = np.diff(places[..., :2], axis=1)
    cosines = np.sum(rotations[:, :-1, :2, 0] * moves, axis=-1) / np.linalg.norm(moves, axis=-1)
    assert np.quantile(cosines, 0.02) > (0.9 if kind == "bezier" else 1 - 1e-6)


def test_a_random_attitude_is_uniform_and_turns_steadily_at_up_to_90_degrees_a_second():
    _, rotations = turning({"motion.orientation": "random", "episode": {"duration": 0.3, "frame": 0.1}}, 500)
    np.testing.assert_allclose(rotations @ rotations.mT - np.eye(3), 0, atol=1e-12)
    for part in rotations[:, 2].reshape(500, 9).T:  # each is uniform, by Archimedes
        assert stats.kstest((part + 1) / 2, "uniform").pvalue > 1e-4
    turns = rotations[:, 1:] @ rotations[:, :-1].mT
    np.testing.assert_allclose(turns[:, 0], turns[:, 1], atol=1e-12)
    rates = np.degrees(np.arccos((np.trace(turns[:, 0], axis1=1, axis2=2) - 1) / 2)) / 0.1
    assert stats.kstest(rates / 90, "uniform").pvalue > 1e-3


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"receivers.a": {"antennas": 2}}, r"receivers\.a\.position is missing"),
        ({"receivers.a": {"position": [0, 0, 9], "shape": [2, 2]}}, "normal is missing"),
        ({"receiver": {"shape": [2, 2], "normal": [1, 0, 0], "antennas": 3}}, "Give one"),
        ({"receiver.offsets": [[0, 0]]}, "too few numbers"),
        ({"receiver.base_station": 1}, "there is no scene"),
        ({"receiver": False}, "receiver is missing"),
        ({"receivers.a": {"position": [0, 60, 9]}}, r"receivers\.a, at .* is not in front"),
        ({"pilots.count": 2}, "stride = 1"),
        ({"pilots.count": 0}, "greater than or equal to 1"),
        ({"pilots.count": 200, "surfaces.ris": {"shape": [1024, 1024], "stride": 1}}, "phases; the limit is"),
        (
            {
                "pilots.count": 1,
                "surfaces.ris": {"shape": [1024, 1024], "stride": 1},
                "receiver.antennas": 999,
            },
            "the limit with pilots",
        ),
    ],
)
def test_hardware_that_cannot_be_is_refused_in_one_line(table, cause):
    with pytest.raises(risenv.RisenvError, match=cause) as refusal:
        risenv.load_site("RISTrack", {"bands.mmwave": table})
    assert "\n" not in str(refusal.value)


def test_the_order_of_the_receivers_tables_changes_neither_the_hash_nor_the_pilots():
    config = SEVERAL | PILOTS | {"bands.mmwave.receiver": False, "noise.reference": "each"}
    forward, backward = (
        open_source("RISTrack", config | {"bands.mmwave.receivers": dict(order(RECEIVERS.items()))})
        for order in (list, reversed)
    )
    assert forward.fingerprint == backward.fingerprint
    assert_same_episode(forward.episode("train", 0), backward.episode("train", 0))
