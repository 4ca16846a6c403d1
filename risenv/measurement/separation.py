"""From CSI measured under several RIS patterns to the direct and per-element streams."""

from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from risenv.arrays import ComplexArray
from risenv.errors import RisenvError

MAX_NOISE_GAIN_DB = 30


def separate(csi: ArrayLike, patterns: ArrayLike, *, axis: int = -2) -> tuple[ComplexArray, ComplexArray]:
    """Solve csi[m] = direct + Σ_n patterns[m, n] · elements[n] by least squares.

    The channel must hold still, and the receiver keep its phase, over one set of patterns.

    Args:
        csi: Complex, shape (..., patterns, subcarriers), as in (steps, ue antennas, ports, patterns,
            subcarriers).
        patterns: The elements' reflection coefficients, such as exp(jθ) or ±1, with shape
            (patterns, elements) or (patterns, rows, columns). N elements need N + 1 patterns or more.
        axis: The axis of `csi` that runs over the patterns, if it is not the last but one.

    Returns:
        The direct stream, shape (..., 1, subcarriers), and the surface's, shape (..., elements, subcarriers).

    Raises:
        RisenvError: If the patterns cannot tell the paths apart, or would drown them in noise.
    """
    mixing = _mixing_matrix(np.asarray(patterns))
    unmixing = _invert(mixing)
    measured = np.asarray(csi)
    if measured.dtype.kind != "c":
        raise RisenvError(f"csi must be complex, not {measured.dtype}; see risenv.as_complex.")
    if measured.ndim < 2 or not -measured.ndim <= axis < measured.ndim or measured.shape[axis] != len(mixing):
        raise RisenvError(
            f"csi has shape {measured.shape}, and its axis {axis} must run over the {len(mixing)} patterns. "
            "Name another with axis=."
        )
    streams = unmixing.astype(measured.dtype) @ np.moveaxis(measured, axis, -2)
    return streams[..., :1, :], streams[..., 1:, :]


def _mixing_matrix(patterns: np.ndarray) -> ComplexArray:
    """Shape (patterns, 1 + elements): the direct path is in every measurement."""
    if patterns.ndim not in (2, 3) or not patterns.size or patterns.dtype.kind not in "biufc":
        raise RisenvError(
            f"patterns must be numbers of shape (patterns, elements), not {patterns.dtype} {patterns.shape}."
        )
    if not np.isfinite(patterns).all():
        raise RisenvError("patterns holds NaN or an infinity.")
    if patterns.dtype.kind != "c":
        if np.abs(patterns).max() > 1:
            raise RisenvError(
                "patterns looks like phases. Give reflection coefficients: np.exp(1j * radians)."
            )
        if np.isin(patterns, (0, 1)).all():
            raise RisenvError(
                "patterns of 0 and 1 are ambiguous. Give 1 - 2.0 * bits for phases of 0 and π, "
                "or bits + 0j for elements that switch off."
            )
    return np.column_stack([np.ones(len(patterns), complex), patterns.reshape(len(patterns), -1)])


def _invert(mixing: ComplexArray) -> ComplexArray:
    count, unknowns = mixing.shape
    if count < unknowns:
        raise RisenvError(
            f"{count} patterns cannot separate {unknowns - 1} elements and the direct path: that takes "
            f"{unknowns}. The shape of patterns is (patterns, elements)."
        )
    # The normal equations are accurate enough, since a badly conditioned set is refused.
    gram = mixing.conj().T @ mixing
    with suppress(np.linalg.LinAlgError):
        covariance = np.linalg.inv(gram)
        if np.abs(covariance.diagonal()).max() <= 10 ** (MAX_NOISE_GAIN_DB / 10):
            return covariance @ mixing.conj().T

    # The weakest direction is the mixture of paths that the patterns do not see.
    blind = np.abs(np.linalg.eigh(gram)[1][:, 0])
    confused = np.flatnonzero(blind > 0.3 * blind.max())
    names = [f"element {path - 1}" if path else "the direct path" for path in confused[:4]]
    raise RisenvError(
        f"These patterns cannot tell apart {', '.join(names)}{' and more' * (len(confused) > 4)}: noise "
        f"would grow by over {MAX_NOISE_GAIN_DB} dB. "
        "Use a DFT or Hadamard matrix without its constant column."
    )
