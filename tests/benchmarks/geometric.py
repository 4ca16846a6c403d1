"""The geometric tracker and the bound: `python -m tests.benchmarks.geometric`."""

import numpy as np

import risenv
from risenv.arrays import SPEED_OF_LIGHT
from tests import reference
from tests.benchmarks.timing import best_times, duration, report
from trackers.geometric.paths.links import Link

ELEMENTS = {f"bands.{band}.surfaces.ris.stride": 1 for band in ("sub6", "mmwave")}
SUBCARRIERS = {"bands.sub6.subcarriers": 240, "bands.mmwave.subcarriers": 660}
CASES = [
    ("RISTrack", "RISTrack", {}, 20),
    ("-Busy", "RISTrack-Busy", {}, 2),
    ("-ManyReflections", "RISTrack-ManyReflections", {}, 8),
    ("-Unsynced", "RISTrack-Unsynced", {}, 12),
    ("-Field", "RISTrack-Field", {}, 2),
    ("9x the elements", "RISTrack", ELEMENTS, 6),
    ("10x the subcarriers", "RISTrack", SUBCARRIERS, 4),
    ("100x as long", "RISTrack", {"episode.duration": 50}, 1),
]


def time_tracking(name, env, config, episodes):
    data = risenv.dataset(env, "validation", episodes, config=config)
    periods = [(risenv.make_tracker("geometric"), list(episode.observations())) for episode in data]

    def follow():
        for tracker, observations in periods:
            tracker.reset(data.site)
            for obs in observations:
                tracker.observe(obs)
                tracker.estimate()

    times = best_times({"follow": follow, "smooth": lambda: [t.smooth() for t, _ in periods]}, 0.1, rounds=2)
    steps = sum(len(observations) for _, observations in periods)
    online, smoothing = (duration(seconds / steps) for seconds in times.values())
    print(f"{name:<24}{online:>10} a step, and {smoothing} to smooth", flush=True)


def plain_fit(stream, link, csi, paths, iterations=3):
    """Gauss–Newton on the gains, lengths and cosines, with a dense Jacobian. It searches for no new path."""
    wavenumbers = 2 * np.pi * stream.frequencies / SPEED_OF_LIGHT
    leg = np.linalg.norm(stream.ports[:, None] - stream.elements, axis=-1)[..., None]
    samples = (risenv.as_complex(csi) * np.exp(1j * leg * wavenumbers)).sum(1).ravel()
    across = wavenumbers.mean() * (stream.elements - link.geometry["origin"]) @ link.geometry["axes"][:2].T
    along = wavenumbers.mean() * (stream.ue_offsets - link.geometry["ue_centre"]) @ link.geometry["ue_axis"]
    parts = wavenumbers.mean() - wavenumbers, across[:, :1], across[:, 1:], along[:, None, None]
    slopes = np.stack(np.broadcast_arrays(*parts), axis=-1).reshape(-1, 4)
    for _ in range(iterations):
        basis = np.exp(1j * slopes @ paths.T)
        gains = np.linalg.solve(basis.conj().T @ basis, basis.conj().T @ samples)
        moves = (1j * (basis * gains)[..., None] * slopes[:, None]).reshape(len(samples), -1)
        jacobian = np.hstack([moves, basis, 1j * basis])
        pull = (jacobian.conj().T @ (samples - basis @ gains)).real
        paths = paths + np.linalg.solve((jacobian.conj().T @ jacobian).real, pull)[: paths.size].reshape(
            -1, 4
        )
    return paths


def time_paths(name, config):
    data = risenv.dataset("RISTrack", "validation", 1, config=config | {"bands.mmwave.p_uplink": 1})
    link, (before, csi) = Link(data.site, "mmwave_ris"), data[0].streams["mmwave_ris"][:2]
    earlier = link.paths(before)
    times = best_times(
        {
            "ours": lambda: link.paths(csi, earlier),
            "plain": lambda: plain_fit(link.stream, link, csi, earlier[:, 0]),
        }
    )
    report(f"paths of a frame, {name}", times["ours"], times["plain"], "NumPy")


def time_bound(count):
    source = risenv.dataset("RISTrack").source
    points = np.random.default_rng(0).uniform(source.site.area.low, source.site.area.high, (count, 3))
    times = best_times(
        {
            "ours": lambda: risenv.position_bound(source, points),
            "plain": lambda: reference.position_bound(source.site, points[0]),
        },
        rounds=2,
    )
    report(
        f"position_bound, {count:,} positions", times["ours"], count * times["plain"], "finite differences"
    )


if __name__ == "__main__":
    for case in CASES:
        time_tracking(*case)
    for name, config in ("usual", {}), ("9x the elements", ELEMENTS), ("10x the subcarriers", SUBCARRIERS):
        time_paths(name, config)
    for count in 1000, 10_000:
        time_bound(count)
