"""How honest a tracker's `covariance()` is, over the axes along which the area is not flat."""

from typing import Any

import numpy as np

from risenv.arrays import FloatArray
from risenv.errors import RisenvError
from risenv.evaluation.tasks import Steps
from risenv.site import Area

_LEAST_VARIANCE = 1e-12  # m²: a tracker that is sure and wrong gets a very low likelihood, and not an error


def covariance_of(tracker: Any) -> FloatArray:
    """A copy of a tracker's covariance (3, 3) in m², if it is one."""
    answer = tracker.covariance()
    found = np.asarray(answer)
    if found.shape != (3, 3) or found.dtype.kind not in "fiu":
        what = "None" if answer is None else f"{found.dtype} of shape {found.shape}"
        raise RisenvError(f"covariance() returned {what}, not real numbers of shape (3, 3).")
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rows = found.tolist()
    slack = 1e-4 * (xx + yy + zz)
    symmetric = abs(xy - yx) + abs(xz - zx) + abs(yz - zy) <= slack < 1e30
    if not (symmetric and np.linalg.eigvalsh(found.astype(float))[0] >= -slack):
        raise RisenvError(f"covariance() returned {rows}, which is not symmetric and positive semi-definite.")
    return found.astype(np.float64)


def judge(offsets: FloatArray, covariances: FloatArray, area: Area) -> Steps:
    """Whether each error (steps, 3) is `inside` the Gaussian's 95% region, and its `log_likelihood`."""
    axes = area.free_axes
    variances, directions = np.linalg.eigh(covariances[:, axes][:, :, axes])
    variances = np.maximum(variances, _LEAST_VARIANCE)
    squares = (np.einsum("si,sij->sj", offsets[:, axes], directions) ** 2 / variances).sum(axis=1)
    log_likelihood = -(squares + np.log(2 * np.pi * variances).sum(axis=1)) / 2
    return {"inside": squares <= area.chi_square_95, "log_likelihood": log_likelihood}


def honesty(steps: Steps, weight: FloatArray) -> dict[str, float]:
    """The means of `judge`'s columns, with the steps weighted as for the score."""
    scored, names = weight > 0, {"inside_share": "inside", "log_likelihood": "log_likelihood"}
    if not scored.any():
        return dict.fromkeys(names, np.nan)
    return {
        name: float(np.average(steps[column][scored], weights=weight[scored]))
        for name, column in names.items()
    }
