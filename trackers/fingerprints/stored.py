"""NumPy arrays whose names and sizes come from the data, in the form that a learner saves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from trackers.fingerprints.metric import Metric
from trackers.fingerprints.views import Views
from trackers.frames import Axes
from trackers.layout import Layout

_COMPLEX = ":complex"


class Stored(nn.Module):
    """Holds the views and their metrics. A subclass adds its own arrays, and reads them in `prepare`.

    Attributes:
        views: Of the layout's streams.
        metrics: By name, of the views that are used.
    """

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout, self.axes = layout, Axes(layout)
        self._kept: dict[str, np.ndarray] = {}

    @staticmethod
    def wrote(names: Mapping[str, Any]) -> bool:
        """Whether a file with these arrays is of this kind."""
        return any(name.startswith("frequencies/") for name in names)

    def keep(
        self, frequencies: Mapping[str, np.ndarray], metrics: Mapping[str, Metric], arrays: Mapping[str, Any]
    ) -> None:
        """Matrices of float32 or complex64 are rounded to half precision at once, as they will be saved."""
        arrays = {**arrays, **{f"frequencies/{name}": tones for name, tones in frequencies.items()}}
        for name, metric in metrics.items():
            arrays |= {f"centre/{name}": metric.centre, f"projection/{name}": metric.projection}
        self._kept = {}
        for name, values in arrays.items():
            array = np.array(values, order="C")
            half = array.ndim > 1 and array.dtype in (np.float32, np.complex64)
            if np.iscomplexobj(array):
                name, array = name + _COMPLEX, array.view(np.float32)
            self._kept[name] = array.astype(np.float16) if half else array
        self._unpack()

    def prepare(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Take what tracking needs from the arrays that were kept or loaded."""

    def embed(self, csi: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """From streams (frames, *stream.shape) to unit vectors by view."""
        return {name: self.metrics[name](view) for name, view in self.views(csi, self.metrics).items()}

    def _unpack(self) -> None:
        arrays: dict[str, np.ndarray] = {}
        for name, kept in self._kept.items():
            array = kept.astype(np.float32) if kept.dtype == np.float16 else kept
            arrays[name.removesuffix(_COMPLEX)] = (
                array.view(np.complex64) if name.endswith(_COMPLEX) else array
            )
        self.views = Views(self.layout, {name: arrays[f"frequencies/{name}"] for name in self.layout.streams})
        used = sorted(name.removeprefix("centre/") for name in arrays if name.startswith("centre/"))
        self.metrics = {name: Metric(arrays[f"centre/{name}"], arrays[f"projection/{name}"]) for name in used}
        self.prepare(arrays)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination.update({name: torch.from_numpy(array) for name, array in self._kept.items()})

    def _load_from_state_dict(self, state: dict[str, torch.Tensor], *rest: Any) -> None:
        self._kept = {name: tensor.numpy() for name, tensor in state.items()}
        self._unpack()
