"""A closed-loop step beside quadriga-lib making the same link and NumPy applying the patterns.

OMP_NUM_THREADS=1 python -m tests.benchmarks.pilots
"""

import itertools
import tracemalloc

import gymnasium as gym
import numpy as np

import risenv
from tests.benchmarks.peers import at_best_batch
from tests.benchmarks.simulator import RISLink
from tests.benchmarks.timing import best_times, endless, report

PLAIN = {"bands.mmwave.pilots": False}
LARGE = {"surfaces.ris.shape": [100, 100], "pilots.count": 256, "subcarriers": 3000, "bandwidth": 360e6}


def closed_loop(variant, config=None):
    """A job that plays an episode with other phases at every step, and the number of its steps."""
    env = gym.make(f"risenv/{variant}-v0", config=config)
    site, rng = env.unwrapped.site, np.random.default_rng(0)
    patterns = itertools.cycle([rng.uniform(-np.pi, np.pi, site.pilots["mmwave"].shape) for _ in range(3)])

    def play():
        env.reset(options={"mmwave_phases": next(patterns)})
        while not env.step({"position": site.area.low, "mmwave_phases": next(patterns)})[2]:
            pass

    return play, round(site.duration / site.frame)


def peer(config, count, batches):
    """The link to the RIS from quadriga-lib; the fixed way onward and the patterns in NumPy. No noise."""
    link = RISLink("RISSense", {key: value for key, value in config.items() if "pilots" not in key} | PLAIN)
    link.check()
    elements, subcarriers = link.stream.shape[2:4]
    onward, phases = np.ones((elements, subcarriers), np.complex64), np.ones((count, elements), np.float32)

    def frames(size):
        fields = link.quadriga(size)
        for frame in range(size):
            levels = np.array([1, 1j, -1, -1j], np.complex64)[np.rint(phases * (2 / np.pi)).astype(int) & 3]
            levels @ (fields[:, 0, :, frame].astype(np.complex64) * onward)

    return {("peer", size): lambda size=size: frames(size) for size in batches}


def main():
    play, steps = closed_loop("RISSense")
    episodes = endless(risenv.dataset("RISSense", episodes=10**9))
    times = best_times({"step": play, "data": episodes} | peer({}, 8, (1, 8)), seconds=2, rounds=10)
    theirs = at_best_batch(times, "peer")
    report("RISSense, a step with its share of reset", times["step"] / steps, theirs, "quadriga-lib")
    report("RISSense, a frame of a data set", times["data"] / steps, theirs, "quadriga-lib")
    for variant in "RISSense-3D", "RISSense-Rician", "DMASense":
        play, steps = closed_loop(variant)
        report(f"{variant}, a step", best_times({"step": play})["step"] / steps)

    large = {f"bands.mmwave.{key}": value for key, value in LARGE.items()} | {"episode.duration": 0.1}
    tracemalloc.start()
    play, steps = closed_loop("RISSense", large)
    play()
    print(f"The large site's arrays peak at {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB.")
    tracemalloc.stop()
    times = best_times({"step": play} | peer(large, 256, (1,)), rounds=2)
    what = "100 × 100 elements, 256 pilots, 3,000 subcarriers"
    report(what, times["step"] / steps, at_best_batch(times, "peer"), "quadriga-lib")


if __name__ == "__main__":
    main()
