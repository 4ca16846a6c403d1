"""Short ways to get at a simulation's parts."""

import numpy as np

import risenv
from risenv.episodes.simulator import episode_key
from risenv.propagation.model import Steps

QUIET = {"noise.enabled": False, "propagation.diffuse": False}
ONE_PATH = QUIET | {"propagation.reflections": 0, "propagation.los": "always"}
ONE_BAND = {"bands.sub6": False, "bands.mmwave.p_uplink": 1}


def reflectors(source, stream, episode):
    """The (point, coefficient) pairs that an episode drew for one stream."""
    split, index = episode.id.split("/")
    frames = np.rint(episode.time / source.site.frame).astype(int)
    steps = Steps(episode_key(split, int(index)), frames, episode.scheduled, episode.position)
    paths = source.propagation.arrivals(source.links[stream], steps).paths[0, 0, 1:]
    return [(path["origin"], path["gain"]) for path in paths]


def attitudes(source, episode):
    """The UE's rotation (steps, 3, 3) at each step of an episode."""
    split, index = episode.id.split("/")
    return next(source.propagate(split, int(index), None, len(episode))).steps.rotations


def complex_csi(episode, stream):
    return risenv.as_complex(episode.streams[stream]).astype(complex)


def power(values, axis=None):
    return np.mean(np.abs(values) ** 2, axis=axis)


def assert_same_episode(first, second):
    np.testing.assert_array_equal(first.time, second.time)
    np.testing.assert_array_equal(first.scheduled, second.scheduled)
    np.testing.assert_array_equal(first.position, second.position)
    for name in first.streams:
        np.testing.assert_array_equal(first.streams[name], second.streams[name])
        np.testing.assert_array_equal(first.los[name], second.los[name])


def leaves(table, prefix=""):
    """A nested table's values by their dotted keys."""
    found = {}
    for key, value in table.items():
        found |= leaves(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return found
