"""Writes the files of a release. Run it with that release installed, in a folder that has the site files.

`expected.json` gets what the release made of them. They are never written again by a later one.
"""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np

import risenv
from risenv.propagation.readers import native
from risenv.propagation.scene import PathTable, Scene

C = 299_792_458
TINY = {"modes": 2, "beams": 2, "width": 4, "layers": 0, "components": 1, "epochs": 2, "filter_updates": 1}


def scene():
    points, station = np.array([[x, y, 1.0] for x in (2, 3, 4) for y in (2, 3, 4)]), np.array([0, 0, 3.0])
    way = (station - points)[:, None]
    metres = np.linalg.norm(way, axis=2)
    gain = np.exp(-2j * np.pi * 28e9 * metres / C) * C / 28e9 / (4 * np.pi * metres)
    direct = PathTable(gain, metres / C, way / metres[..., None], -way / metres[..., None])
    native.write([Scene(28e9, points, station, direct, {})], Path("scene"))


def main():
    scene()
    risenv.record("simulated.h5", "site.toml", {"train": 1, "test": 2})
    rng = np.random.default_rng(0)
    csi = {"mmwave_direct": risenv.as_complex(rng.normal(size=(20, 2, 4, 2)))}
    time, truth, noise = np.arange(20) / 10, rng.uniform(2, 4, (20, 2)), {"mmwave_direct": 0.1}
    risenv.write_recording("measured.h5", csi, time, "traced.toml", truth, noise_variance=noise)
    risenv.train("mean.py:Mean", "site.toml", episodes=5, out="mean.npz")
    risenv.train("knn", "measured.h5", out="knn.safetensors")
    risenv.train("radiomap", "dma.toml", episodes=4, options=TINY, out="radiomap.safetensors")
    with (
        patch("trackers.radiomap.tracker.train_motion", side_effect=KeyboardInterrupt),
        suppress(KeyboardInterrupt),
    ):
        risenv.train("radiomap", "dma.toml", episodes=4, options=TINY, out="resumed.safetensors")
    results = risenv.evaluate(["centre", "mean.py:Mean@mean.npz"], "site.toml", episodes=5, out="results")
    results += risenv.evaluate("hold", "RISBeam", config={"episode.duration": 0.1}, episodes=2, out="results")

    expected = {"results": {each.tracker: [each.score, each.category] for each in results}}
    expected["episodes"], expected["weights"] = {}, {}
    for env in ("site.toml", "simulated.h5", "measured.h5"):
        episode = risenv.dataset(env, "test")[0]
        sizes = sum(float(np.abs(csi).mean()) for csi in episode.streams.values())
        expected["episodes"][env] = [sizes, float(episode.position.sum())]
    for tracker, env in (
        ("mean.py:Mean@mean.npz", "site.toml"),
        ("knn@knn.safetensors", "measured.h5"),
        ("radiomap@radiomap.safetensors", "dma.toml"),
    ):
        expected["weights"][tracker] = [env, risenv.evaluate(tracker, env, episodes=2)[0].score]
    expected["options"] = TINY
    Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    shutil.rmtree("__pycache__", ignore_errors=True)


if __name__ == "__main__":
    main()
