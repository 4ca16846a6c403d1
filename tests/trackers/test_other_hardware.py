"""Every learner trains and runs on pilots, on several receivers, and on planar or arbitrary arrays."""

from dataclasses import replace

import numpy as np
import pytest

import risenv
from tests.trackers.small import online
from tests.trackers.test_origin import QUICK
from trackers.layout import Layout
from trackers.x2track.delay import delay_features

LEARNERS = ["x2track", "birnn", "tcn", "nonseq", "mmhsa-ar", "mmhsa-kalman", "radiomap", "knn", "ppo-tracker"]
RECEIVERS = {
    "bands.sub6": False,
    "bands.mmwave.subcarriers": 4,
    "bands.mmwave.p_uplink": 0.2,
    "bands.mmwave.receiver": False,
    "bands.mmwave.receivers": {
        "panel": {"position": [0, 0, 20], "shape": [2, 3], "normal": [1, 0, 0]},
        "odd": {"position": [100, 0, 20], "offsets": [[0, 0, 0], [0, 0.01, 0], [0, 0.004, 0.02]]},
    },
    "noise": {"variance": 1e-20},
}
PILOTS = {"bands.mmwave.pilots": {"count": 3}, "bands.mmwave.surfaces.ris": {"shape": [3, 3], "stride": 1}}
SITES = {
    "RISSense": ("RISSense", {"episode.duration": 0.5, "bands.mmwave.subcarriers": 8}),
    "one tone and one pilot": ("RISSense-Rician", {}),
    "DMASense": ("DMASense", {"episode.duration": 5}),
    "receivers": ("RISTrack", RECEIVERS),
    "receivers with pilots": ("RISTrack", RECEIVERS | PILOTS),
}


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("name", LEARNERS)
def test_it_trains_and_reads_every_stream(name, site):
    (env, config), options = SITES[site], QUICK.get(name, {})
    if name == "radiomap":
        options = options | {"learn_patterns": False}
    tracker = risenv.train(name, env, config=config, episodes=4, options=options)
    data = risenv.dataset(env, "test", 1, config=config)
    episode = data[0]
    track = online(tracker, data.site, episode)
    assert np.isfinite(track).all()
    for stream, csi in episode.streams.items():
        other = replace(episode, streams=episode.streams | {stream: 30 * csi[..., ::-1]})
        assert not np.array_equal(online(tracker, data.site, other), track), stream


def test_x2tracks_features_tell_which_pilot_was_strong():
    stream = Layout.of(risenv.load_site("RISSense")).streams["mmwave_pilots"]
    csi = np.zeros((2, *stream.shape), np.float32)
    csi[0, ..., 2, :, 0] = csi[1, ..., 5, :, 0] = 1
    first, second = delay_features(stream, csi)
    assert np.abs(first - second).max() == pytest.approx(1, abs=1e-3)


def test_weights_for_another_codebook_are_refused():
    site = risenv.load_site("RISSense")
    other = replace(site.pilots["mmwave"], codebook=site.pilots["mmwave"].codebook[::-1])
    with pytest.raises(risenv.RisenvError, match="another codebook"):
        Layout.of(site).require(replace(site, pilots={"mmwave": other}))
