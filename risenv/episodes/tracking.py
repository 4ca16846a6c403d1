"""The tracking task's episodes: the simulator's paths, measured element by element or through pilots."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from risenv.arrays import FloatArray, Observation
from risenv.config.loading import Setup
from risenv.episodes.episode import Episode, Patterns
from risenv.episodes.simulator import BLOCK_BYTES, Block, Simulator
from risenv.episodes.splits import FREE_PLAY
from risenv.errors import RisenvError
from risenv.measurement.probing import Prober, Probing
from risenv.measurement.radio import make_radio
from risenv.measurement.sounding import Sounder
from risenv.scenario.band import Route

MOST_EPISODE_BYTES = 2**34


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LiveEpisode(Episode):
    """A run of steps whose pilots are measured when they are asked for. `streams` has the others alone."""

    pending: dict[str, Probing]

    def observation(self, step: int, patterns: Patterns | None = None) -> Observation:
        obs = super().observation(step)
        for name, probing in self.pending.items():
            chosen = patterns.get(probing.band) if patterns else None
            obs[name] = probing.measure(step, chosen)
            if chosen is not None:
                obs["probed"][probing.band] = probing.sent[step]
        return obs


class TrackingSource(Simulator):
    """A `Source` of simulated tracking episodes."""

    task = "tracking"

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        site, bands = self.site, self.config.bands.values()
        self.headline: str = self.config.headline
        self._sounders: dict[str, Sounder] = {}
        self._probers: dict[str, Prober] = {}
        self._links_of: dict[str, list[str]] = {}
        for name, stream in site.streams.items():
            band = site.bands.index(stream.band)
            if stream.kind == "pilots":
                route = Route(stream.band, stream.receiver, "pilots")
                self._links_of[name] = [each.stream for each in self.routes_of(name)]
                channels = [self.channels[key] for key in self._links_of[name]]
                radio = make_radio(route, stream, site.tolerances)
                self._probers[name] = Prober(channels, band, site.pilots[stream.band], stream, radio)
            else:
                radio = make_radio(self.links[name].route, stream, site.tolerances)
                self._sounders[name] = Sounder(self.channels[name], band, radio, stream.noise_variance)
        self._step_bytes = sum(band.frame_bytes() for band in bands) + self.path_bytes
        self._mean_steps = self._frames * float(1 - np.prod([1 - band.p_uplink for band in bands]))

    def episode(self, split: str, index: int, trajectory: ArrayLike | None = None) -> Episode:
        """One whole episode, with its truth. Pilots use the codebook."""
        self._check_fits(self._step_bytes)
        return self._measure(f"{split}/{index}", next(self.propagate(split, index, trajectory, self._frames)))

    def blocks(self, split: str, index: int, trajectory: ArrayLike | None = None) -> Iterator[Episode]:
        """The same steps, about `BLOCK_BYTES` at a time."""
        return (self._measure(f"{split}/{index}", block) for block in self._blocks(split, index, trajectory))

    def live(self, split: str, index: int, trajectory: ArrayLike | None = None) -> Iterator[Episode]:
        """The same blocks, whose `observation` measures any pilots with the patterns that it is given."""
        for block in self._blocks(split, index, trajectory):
            yield self._measure(f"{split}/{index}", block, live=True)

    def along(self, trajectory: ArrayLike, index: int = 0) -> Episode:
        """An episode in which the UE stays at a point (3,), or passes points (n, 3) at even times."""
        return self.episode(FREE_PLAY, index, trajectory)

    def channel(self, split: str, index: int) -> Episode:
        """An episode's noise-free per-element CSI in the bands that have pilots, in their observed units."""
        self._check_fits(
            sum(self.config.bands[band].frame_bytes(per_element=True) for band in self.site.pilots)
        )
        steps, arrivals, _ = next(self.propagate(split, index, None, self._frames))
        streams = {name: sounder.sound(steps, arrivals[name]) for name, sounder in self._noise_free.items()}
        los = {name: arrivals[name].los for name in streams}
        return Episode(
            f"{split}/{index}", steps.frames * self.site.frame, steps.scheduled, streams, steps.positions, los
        )

    @cached_property
    def _noise_free(self) -> dict[str, Sounder]:
        """Made on first use, since they hold every element's way to the receiver at every subcarrier."""
        return {
            name: Sounder(self.channels[name], prober.band, prober.radio._replace(evm=0.0), 0.0)
            for stream, prober in self._probers.items()
            for name in self._links_of[stream]
        }

    def _check_fits(self, step_bytes: int) -> None:
        if (size := step_bytes * self._mean_steps) > MOST_EPISODE_BYTES:
            raise RisenvError(
                f"A whole episode would take {size / 2**30:,.0f} GiB; the limit is 16 GiB. "
                "Shorten episode.duration. The environments and `evaluate` stream, and have no such limit."
            )

    def _blocks(self, split: str, index: int, trajectory: ArrayLike | None) -> Iterator[Block]:
        return self.propagate(split, index, trajectory, max(BLOCK_BYTES // self._step_bytes, 1))

    def _measure(self, episode: str, block: Block, live: bool = False) -> Episode:
        steps, arrivals, _ = block
        streams: dict[str, FloatArray] = {}
        los = {}
        for name, sounder in self._sounders.items():
            streams[name], los[name] = sounder.sound(steps, arrivals[name]), arrivals[name].los
        fields = episode, steps.frames * self.site.frame, steps.scheduled, streams, steps.positions, los
        if not self._probers:
            return Episode(*fields)
        pending = {name: Probing(prober, steps, arrivals) for name, prober in self._probers.items()}
        for name in pending:
            los[name] = np.logical_or.reduce([arrivals[link].los for link in self._links_of[name]])
        if live:
            return LiveEpisode(*fields, has_pilots=True, pending=pending)
        for name in self.site.streams:  # in the site's order
            streams[name] = pending[name].with_codebook() if name in pending else streams.pop(name)
        return Episode(*fields, has_pilots=True)
