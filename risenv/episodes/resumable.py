"""An iterator over an episode's blocks that can be pickled on the way."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")


class Resumable(Generic[Item]):
    """Generators do not pickle, so a copy calls `start` again and skips what was read."""

    def __init__(self, start: Callable[[], Iterator[Item]]) -> None:
        self._start, self._read = start, 0
        self._rest: Iterator[Item] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_rest": None}

    def next(self) -> Item | None:
        """None after the last."""
        if self._rest is None:
            self._rest = islice(self._start(), self._read, None)
        self._read += 1
        return next(self._rest, None)
