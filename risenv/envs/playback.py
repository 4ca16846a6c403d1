"""Handing out an episode's steps one at a time."""

import copy
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from risenv.arrays import FloatArray, Observation
from risenv.episodes.episode import Patterns
from risenv.episodes.resumable import Resumable
from risenv.episodes.simulator import Simulator
from risenv.episodes.sources import Source, live_blocks
from risenv.errors import RisenvError


class Playback:
    """A cursor in one episode, which holds one block of it. It can be pickled anywhere on the way."""

    def __init__(self, source: Source, split: str, index: int, trajectory: ArrayLike | None) -> None:
        if trajectory is not None and not isinstance(source, Simulator):
            raise RisenvError("A recording's UE cannot be given a trajectory.")
        self._source = source
        self._asked = (split, index) if trajectory is None else (split, index, copy.deepcopy(trajectory))
        self._blocks = Resumable(partial(live_blocks, source, *self._asked))
        self.finished = False
        self._read_block()

    def _read_block(self) -> None:
        block = self._blocks.next()
        if block is None:
            self.finished = True
            return
        self._block, self._step = block, 0
        self._positions = np.full((len(block), 3), np.nan) if block.position is None else block.position
        self._los = {name: flags.tolist() for name, flags in block.los.items()}

    def advance(self) -> None:
        """Move to the next step, or past the last."""
        if self._step + 1 < len(self._positions):
            self._step += 1
        else:
            self._read_block()

    def current(self, patterns: Patterns | None) -> tuple[Observation, FloatArray, dict[str, bool]]:
        """Fresh copies of the observation, the truth (3,) and the line of sight."""
        obs, position = self._block.observation(self._step, patterns), self._positions[self._step].copy()
        los = {name: flags[self._step] for name, flags in self._los.items()}
        if self.finished:
            for values in obs.values():
                values.fill(0)
            obs["time"][0] = duration = self._source.site.duration
            if isinstance(self._source, Simulator):
                position = self._source.track(*self._asked)[0](np.array([duration]))[0].copy()
        return obs, position, los
