"""How alike two frames are in one view, weighing least what differs between two visits to one place."""

from dataclasses import dataclass

import numpy as np

from risenv.arrays import FloatArray, IntArray

_DIMENSIONS = 64
_SHRINKAGE = 0.1


@dataclass(frozen=True, eq=False)
class Metric:
    """From a view (frames, size) to unit vectors (frames, dimensions), real or complex.

    Attributes:
        centre: What all places have in common, shape (size,).
        projection: Shape (size, dimensions).
    """

    centre: np.ndarray
    projection: np.ndarray

    @classmethod
    def fit(cls, view: np.ndarray, partners: IntArray, centred: bool) -> "Metric":
        """Principal components, whitened by the differences of each frame from its partner nearby."""
        centre = view.sum(0) / np.maximum(np.count_nonzero(view, axis=0), 1) if centred else 0 * view[0]
        rows = unit((view - centre.astype(view.dtype)) * (view != 0))
        basis = _components(rows, _DIMENSIONS)
        rows = unit(rows @ basis)
        residuals = (rows - turned_to(rows[partners], rows))[rows.any(1) & rows[partners].any(1)]
        variances, directions = np.linalg.eigh(residuals.conj().T @ residuals)
        floor = (_SHRINKAGE + 2 * basis.shape[1] / len(rows)) * variances.mean() + 1e-12
        gains = np.sqrt(floor / (np.maximum(variances, 0) + floor))
        return cls(centre.astype(view.dtype), (basis @ (directions * gains)).astype(view.dtype))

    def __call__(self, view: np.ndarray) -> np.ndarray:
        return unit(((view - self.centre) * (view != 0)) @ self.projection)


def similarity(frames: np.ndarray, others: np.ndarray) -> FloatArray:
    """Of unit vectors (frames, dimensions) and (others, dimensions): at most 1, shape (frames, others)."""
    products = frames.conj() @ others.T
    return np.square(products.real) + np.square(products.imag) if np.iscomplexobj(products) else products


def evidence(vectors: np.ndarray, templates: np.ndarray, floor: float) -> FloatArray:
    """Minus the log of the misfit: a Gaussian's log-likelihood whose variance is unknown, up to a factor."""
    return -np.log(np.maximum(1 - similarity(vectors, templates), 0) + floor)


def unit(rows: np.ndarray) -> np.ndarray:
    """A row of zeros stays so."""
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-20)


def turned_to(rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Complex rows with the common phase that brings each nearest to its target."""
    return (
        rows * np.exp(1j * np.angle(np.vecdot(rows, targets)))[..., None] if np.iscomplexobj(rows) else rows
    )


def _components(rows: np.ndarray, count: int) -> np.ndarray:
    """Orthonormal columns that hold most of the rows' energy, by a randomised subspace iteration."""
    if rows.shape[1] <= count:
        return np.eye(rows.shape[1], dtype=rows.dtype)
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], min(count, len(rows))), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(((rows @ basis).conj().T @ rows).conj().T)[0]
    return basis
