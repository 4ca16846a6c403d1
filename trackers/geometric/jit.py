"""The numba settings of this tracker's loops. Sums may be reordered, so that they vectorise."""

from typing import Any

from numba import njit

from risenv.numerics.jit import compiler

_REORDER = {"reassoc", "contract", "arcp", "nsz", "afn"}

internal: Any = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy", fastmath=_REORDER)
"""For functions that only compiled code calls. Skipping their Python wrappers shortens the first run."""

compiled = compiler(no_cfunc_wrapper=True, fastmath=_REORDER)
"""For functions that Python calls."""
