"""What a picture of an episode needs to remember, in bounded memory."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from risenv.arrays import ComplexArray, FloatArray

RECENT_STEPS = 64
OLDER_STEPS = 512


@dataclass
class Sounding:
    """A stream's latest CSI, of shape `stream.shape`, with its time and line of sight (None if unknown)."""

    time: float
    csi: FloatArray
    los: bool | None


@dataclass
class History:
    """The latest steps in full, and ever fewer of the older ones.

    A step is a row of shape (7,): time, the true x, y, z, and the estimated x, y, z, NaN where unknown.

    Attributes:
        patterns: The coefficients (pilots, elements) of the latest frame, by band.
        covariance: Of the latest estimate, in m², shape (3, 3).
    """

    soundings: dict[str, Sounding] = field(default_factory=dict)
    patterns: dict[str, ComplexArray] = field(default_factory=dict)
    covariance: FloatArray | None = None
    recent: deque[FloatArray] = field(default_factory=deque)
    _older: list[FloatArray] = field(default_factory=list)
    _retired: int = 0
    _stride: int = 1

    def add(self, time: float, position: FloatArray) -> None:
        self.recent.append(np.array([time, *position, np.nan, np.nan, np.nan]))
        if len(self.recent) <= RECENT_STEPS:
            return
        oldest = self.recent.popleft()
        if self._retired % self._stride == 0:
            self._older.append(oldest)
        self._retired += 1
        if len(self._older) > OLDER_STEPS:
            self._older = self._older[::2]
            self._stride *= 2

    def steps(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Times (steps,), positions (steps, 3) and estimates (steps, 3)."""
        rows = np.array([*self._older, *self.recent]).reshape(-1, 7)
        return rows[:, 0], rows[:, 1:4], rows[:, 4:]
