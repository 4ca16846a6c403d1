"""The base of what a tracker is told."""

from typing import Any

import numpy as np


class Fixed:
    """Holds read-only copies of its arrays, so that no tracker can change what the next one is told."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                vars(self)[name] = fixed = value.astype(np.float64, order="C")
                fixed.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()
