"""Tracking one period step by step, with each sample's frame features computed once."""

from bisect import bisect_left, bisect_right

import numpy as np
import torch
from torch import Tensor

from risenv.arrays import FloatArray, Observation
from trackers.x2track.network import TrackingNetwork
from trackers.x2track.samples import CONTEXT
from trackers.x2track.sequence import Periods


class Reader:
    """A trained network on one period."""

    def __init__(self, network: TrackingNetwork) -> None:
        self._network = network

    @torch.inference_mode()
    def features(self, band: int, obs: Observation) -> Tensor:
        """Of one band's frame, shape (1, FEATURES)."""
        frames = self._network.bands[band]
        encoders = zip(frames.streams, frames.encoders, strict=True)
        return frames([torch.from_numpy(encoder.scaled(obs[name][None])).mT for name, encoder in encoders])

    @torch.inference_mode()
    def tag(self, features: list[Tensor], bands: list[int], times: list[float]) -> Tensor:
        """The tokens (samples, FEATURES) of samples whose times are in seconds."""
        joined, time, clocks = torch.cat(features), torch.tensor(times), self._network.clocks
        if len(set(bands)) == 1:
            return clocks[bands[0]](joined, time)
        return torch.stack([clock(joined, time) for clock in clocks])[bands, range(len(bands))]

    @torch.inference_mode()
    def locate(self, tokens: list[Tensor]) -> FloatArray:
        """The offsets (samples, 3) of a window of samples."""
        joined = torch.cat(tokens)
        features = self._network.sequence(joined, Periods(np.array([0, len(joined)]), joined.device))
        return self._network.regressor(features).numpy().astype(np.float64)


class Period:
    """The samples seen so far. A step's offset from the network's centre is the mean of its samples'.

    The network reads a window of at most `CONTEXT` samples, so a step's cost does not grow with the period.

    Args:
        columns: For each of the network's bands, its place in `scheduled`.
        span: The duration that the network was trained on, in seconds. No window is longer, and a later
            one is moved back to end there, so that the network meets only times that it knows.
    """

    def __init__(self, reader: Reader, columns: list[int], span: float) -> None:
        self._reader, self._columns, self._span = reader, columns, span
        self._features: list[Tensor] = []
        self._tokens: list[Tensor] = []
        self._bands: list[int] = []
        self._times: list[float] = []
        self._ends = [0]
        self._latest_window: dict[tuple[int, int], FloatArray] = {}

    def observe(self, obs: Observation) -> None:
        for band, column in enumerate(self._columns):
            if obs["scheduled"][column]:
                self._features.append(self._reader.features(band, obs))
                self._bands.append(band)
                self._times.append(float(obs["time"][0]))
                self._tokens.append(self._reader.tag(self._features[-1:], [band], self._times[-1:]))
        self._ends.append(len(self._times))

    def estimate(self) -> FloatArray:
        """The last step's offset from the samples up to it, shape (3,)."""
        if not self._times:
            return np.zeros(3)
        start, end = self._step(self._ends[-1])
        return self._offsets(self._earliest(end - 1, 1), end)[start - end :].mean(0)

    def smooth(self) -> FloatArray:
        """Every step's offset from the samples before and after it, shape (steps, 3)."""
        count = len(self._times)
        if not count:
            return np.zeros((len(self._ends) - 1, 3))
        last_window, done, offsets = self._earliest(count - 1, 1), 0, np.empty((count, 3))
        while done < count:  # each window gives its middle half, and the first and last their ends too
            first = min(self._earliest(done, 1 / 4), last_window)
            end = self._latest(first, 1)
            keep = end if end == count else max(self._latest(first, 3 / 4), done + 1)
            offsets[done:keep] = self._offsets(first, end)[done - first : keep - first]
            done = keep
        steps = (self._step(end) for end in self._ends[1:])
        return np.array([offsets[start:end].sum(0) / (end - start) for start, end in steps])

    def _earliest(self, sample: int, share: float) -> int:
        """The start of a window of this share of the greatest size that ends with `sample`."""
        in_time = bisect_left(self._times, self._times[sample] - share * self._span, 0, sample)
        return max(in_time, sample + 1 - int(share * CONTEXT))

    def _latest(self, sample: int, share: float) -> int:
        """The end of such a window that starts with `sample`."""
        in_time = bisect_right(self._times, self._times[sample] + share * self._span * (1 + 1e-9), sample + 1)
        return min(in_time, sample + int(share * CONTEXT))

    def _step(self, end: int) -> tuple[int, int]:
        """The samples of the step that ends at `end`. A silent step borrows those of a neighbour."""
        return (self._ends[bisect_left(self._ends, end) - 1], end) if end else (0, 1)

    def _offsets(self, start: int, end: int) -> FloatArray:
        if (start, end) not in self._latest_window:  # a silent step and `smooth` ask for it again
            tokens = self._tokens[start:end]
            if (late := self._times[end - 1] - self._span) > 0:
                times = [time - late for time in self._times[start:end]]
                tokens = [self._reader.tag(self._features[start:end], self._bands[start:end], times)]
            self._latest_window = {(start, end): self._reader.locate(tokens)}
        return self._latest_window[start, end]
