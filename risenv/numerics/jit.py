"""The numba settings that the hot loops share."""

import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic


def _homes(module: str) -> set[str]:
    """The modules of the compiled code that a module has imported."""
    values = vars(sys.modules[module]).values()
    return {value.__module__ for value in values if isinstance(value, Dispatcher | _Intrinsic)} - {module}


@cache
def _digest(module: str) -> int:
    """Changes with a module's file, the numbers that it imports, and the compiled code that it can reach."""
    names = vars(sys.modules[module])
    numbers = {name: value for name, value in names.items() if type(value) in (int, float)}
    below = [_digest(home) for home in sorted(_homes(module))]
    return zlib.crc32(Path(names["__file__"]).read_bytes() + repr((numbers, below)).encode())


def compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator that compiles a function that Python calls, and caches it on disk.

    Args:
        options: For `numba.njit`.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        # numba checks only a function's own file, so an upgrade would keep old copies of the helpers that
        # it calls. The cache file is named after the function.
        function.__qualname__ += f"_{_digest(function.__module__):x}"
        return njit(cache=True, nogil=True, error_model="numpy", **options)(function)

    return decorate


compiled = compiler()

inlined: Any = njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy")
"""For helpers that only compiled code calls. Skipping their Python wrappers shortens the first run."""
