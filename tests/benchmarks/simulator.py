"""The simulator beside quadriga-lib, the fastest public one with exact geometry.

OMP_NUM_THREADS=1 python -m tests.benchmarks.simulator
"""

import itertools

import gymnasium as gym
import numpy as np
import quadriga_lib

import risenv
from risenv.episodes.sources import open_source
from risenv.propagation.kernel import lay_out, radiate
from tests.benchmarks.peers import at_best_batch, noise_jobs
from tests.benchmarks.timing import best_times, endless, play_episode, report
from tests.support import ONE_BAND, power

BATCHES = (1, 8, 50)
FRAMES = 50


class RISLink:
    """The 28 GHz link from the UE to the RIS over one episode, for both simulators."""

    def __init__(self, variant, config, tile=64):
        source = open_source(variant, config)
        self.stream, link = source.site.streams["mmwave_ris"], source.links["mmwave_ris"]
        steps, arrivals, _ = next(source.propagate("train", 0, None, FRAMES))
        self.paths, self.bandwidth = arrivals["mmwave_ris"].paths, link.band.bandwidth
        self.layout = lay_out(self.stream.elements, self.stream.frequencies)

        offsets, centre = self.stream.ue_offsets, link.aperture.centre
        self.ues, self.centre = steps.positions + offsets.mean(axis=0), centre
        # Its time grows as the square of an array's size, so it is quickest on a surface cut into tiles.
        tiles = np.array_split(self.stream.elements - centre, -(-len(self.stream.elements) // tile))
        self.ue, self.tiles = self.array(offsets - offsets.mean(axis=0)), list(map(self.array, tiles))
        self.bounces = [
            np.vstack([(ue + centre) / 2, paths["origin"][0, 1:]]).T.copy(order="F")
            for ue, paths in zip(self.ues, self.paths, strict=True)
        ]
        self.lengths = [
            np.linalg.norm(points.T - ue, axis=1) + np.linalg.norm(points.T - centre, axis=1)
            for ue, points in zip(self.ues, self.bounces, strict=True)
        ]
        self.losses = [(3e8 / 28e9 / (4 * np.pi * lengths)) ** 2 for lengths in self.lengths]
        self.polarisation = np.zeros((8, self.paths.shape[2]), order="F")
        self.polarisation[:2] = self.paths["gain"][0, 0].real, self.paths["gain"][0, 0].imag

    @staticmethod
    def array(offsets):
        antenna = quadriga_lib.arrayant.generate("omni", res=90, freq=28e9)  # the default grid is slower
        for key in "e_theta_re", "e_theta_im", "e_phi_re", "e_phi_im":
            antenna[key] = np.asfortranarray(np.repeat(antenna[key], len(offsets), axis=2))
        identity = np.eye(len(offsets), order="F")
        return antenna | {"element_pos": offsets.T, "coupling_re": identity, "coupling_im": 0 * identity}

    def quadriga(self, frames):
        coefficients, delays, level = [], [], np.zeros(3)
        for frame in range(frames):
            points = self.bounces[frame]
            made = [
                quadriga_lib.arrayant.get_channels_spherical(
                    self.ue, tile, points, points, self.losses[frame], self.lengths[frame], self.polarisation,
                    self.ues[frame], level, self.centre, level, 28e9, use_absolute_delays=True, complex=True,
                )
                for tile in self.tiles
            ]  # fmt: skip
            coefficient, delay = made[0] if len(made) == 1 else map(np.concatenate, zip(*made, strict=True))
            coefficients.append(coefficient)
            delays.append(delay)
        grid = (self.stream.frequencies - 28e9) / self.bandwidth
        return quadriga_lib.channel.baseband_freq_response(
            coefficients, delays, self.bandwidth, pilot_grid=grid
        )

    def ours(self):
        fields = np.empty((*self.paths.shape[:2], np.prod(self.stream.shape[2:4])), np.complex64)
        single, paths = np.empty(0, np.float32), self.paths.reshape(-1, self.paths.shape[2])
        for field, own in zip(fields.reshape(len(paths), -1), paths, strict=True):
            radiate(field, own, 1 + 0j, 0.0, self.layout, single, 0.0, 0)
        return fields

    def check(self):
        """Both compute the same channel, but that quadriga-lib's loss is flat over the band."""
        theirs = np.moveaxis(self.quadriga(1)[..., 0], 1, 0)
        ours = self.ours()[0].reshape(theirs.shape)
        assert power(theirs - ours) < 1e-4 * power(ours)

    def jobs(self):
        self.check()
        return {("quadriga", size): lambda size=size: self.quadriga(size) for size in BATCHES}


def main():
    clear = ONE_BAND | {"propagation.los": "always"}
    sparse, dense = (RISLink("RISTrack", clear | {"bands.mmwave.surfaces.ris.stride": s}) for s in (3, 1))
    env = gym.make("risenv/RISTrack-v0", config=ONE_BAND)
    periods = risenv.dataset("RISTrack", episodes=10**9)
    ours = {
        "link": sparse.ours,
        "frames": endless(risenv.dataset("RISTrack", episodes=10**9, config=ONE_BAND)),
        "steps": lambda: play_episode(env),
        "periods": lambda: list(itertools.islice(periods, 200)),
    }
    times = best_times(sparse.jobs() | noise_jobs(sparse.stream, BATCHES) | ours, seconds=1, rounds=10)
    link, noise = at_best_batch(times, "quadriga"), at_best_batch(times, "noise")
    report("RIS link, 16 elements", times["link"] / FRAMES, link, "quadriga-lib")
    report("torch's noise for that link's frame", noise)
    report("whole 28 GHz frame, risenv.dataset", times["frames"] / FRAMES, link + noise, "P")
    report("whole 28 GHz frame, env.step with its share of reset", times["steps"] / FRAMES, link + noise, "P")
    report("whole RISTrack period, risenv.dataset", times["periods"] / 200, 2 * (link + noise), "2 P")

    times = best_times(dense.jobs() | {"link": dense.ours}, seconds=1)
    report("RIS link, 144 elements", times["link"] / FRAMES, at_best_batch(times, "quadriga"), "quadriga-lib")


if __name__ == "__main__":
    main()
