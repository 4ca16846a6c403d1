"""A step of each DMA tracker.

OMP_NUM_THREADS=1 python -m tests.benchmarks.frame_trackers
"""

from functools import partial

import risenv
from tests.benchmarks.timing import best_times, report

SIZES = {
    "8 × 32 elements": {},
    "16 × 160 elements": {"bands.mmwave.receiver": {"strips": 16, "elements": 160}},
}
NAMES = "mmhsa-ar", "mmhsa-kalman", "radiomap", "knn"


def make(name, config):
    """The shipped weights, or else a moment's training: the time of a step does not depend on them."""
    if not config:
        return risenv.make_tracker(name, weights="DMATrack")
    options = {} if name == "knn" else {"epochs": 1, "filter_updates": 1, "progress": False}
    return risenv.train(name, "DMATrack", config=config, episodes=1, options=options)


def play(tracker, site, observations):
    tracker.reset(site)
    for obs in observations:
        tracker.observe(obs)
        tracker.estimate()


def main():
    for size, config in SIZES.items():
        data = risenv.dataset("DMATrack", "validation", config=config)
        observations = list(data[0].observations())
        for name in NAMES:
            if config and name == "knn":
                continue  # a database of one episode would flatter it
            times = best_times({name: partial(play, make(name, config), data.site, observations)})
            report(f"{name}, {size}", times[name] / len(observations))


if __name__ == "__main__":
    main()
