"""What every learner with a torch network shares: options, saving, loading and clear errors."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import torch
from pydantic import BaseModel, ValidationError
from torch import nn

from risenv.errors import RisenvError, suggest
from risenv.evaluation.players.provenance import loaded
from risenv.evaluation.protocols import AdaptationData, TrainingData
from risenv.files import PathLike
from risenv.site import Site
from trackers import weights
from trackers.layout import Layout
from trackers.training.loop import Trainer
from trackers.training.precision import find_device, seeded


class Options(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A learner's keyword arguments. Subclass it to add more.

    Attributes:
        shaping: The options that the network depends on. Loading takes them from the file.
        progress: Whether to report each epoch on the standard error.
    """

    shaping: ClassVar[tuple[str, ...]] = ()
    progress: bool = True


Settings = TypeVar("Settings", bound=Options)
Network = TypeVar("Network", bound=nn.Module)


class NetworkLearner(ABC, Generic[Settings, Network]):
    """A subclass sets `name` and `options_type`, and writes `build`, `fit` and the tracking methods.

    Attributes:
        name: In weights files, and in the names of the shipped ones.
        history: A row for each epoch of the training that made the weights.
    """

    name: ClassVar[str]
    options_type: type[Settings]

    def __init__(self, **options: Any) -> None:
        self.options = self._parse(options)
        self.history: list[dict[str, Any]] = []
        self._given = set(options)
        self._trained: tuple[Layout, Network] | None = None

    @abstractmethod
    def build(self, layout: Layout) -> Network:
        """An untrained network. Keep whatever else is learned from data in its buffers."""

    def rebuild(self, layout: Layout, arrays: weights.Arrays) -> Network:
        """The network for a file's arrays to be loaded into, where a learner has more than one kind."""
        return self.build(layout)

    @classmethod
    def shipped_weights(cls) -> dict[str, Path]:
        return weights.shipped(cls.name)

    @property
    def network(self) -> Network:
        """On the CPU, in evaluation mode."""
        return self._require_weights()[1]

    @property
    def layout(self) -> Layout:
        return self._require_weights()[0]

    def trainer(self, data: TrainingData | AdaptationData, seed: int) -> Trainer:
        return Trainer(seed, find_device(data.device), data.checkpoint, self.options.progress)

    def new_network(self, site: Site, seed: int) -> Network:
        with seeded(seed):
            return self.build(Layout.of(site))

    def keep(self, site: Site | Layout, network: Network, history: list[dict[str, Any]]) -> None:
        """Adopt a trained network, rounded as it will be saved so that reloading changes no estimate."""
        network.cpu().eval()
        for parameter in network.parameters():
            parameter.data.copy_(torch.from_numpy(weights.compact(parameter.detach().numpy())))
        layout = site if isinstance(site, Layout) else Layout.of(site)
        self._trained, self.history = (layout, network), history

    def save(self, path: PathLike) -> None:
        parameters = dict(self.network.named_parameters(remove_duplicate=False))
        arrays = {
            name: weights.compact(value.numpy()) if name in parameters else value.numpy()
            for name, value in self.network.state_dict().items()
        }
        header = {
            "layout": self.layout.model_dump(mode="json"),
            "options": self.options.model_dump(mode="json", include=set(self.options.shaping)),
            "history": self.history,
        }
        weights.write_weights(path, self.name, arrays, header)

    def load(self, path: PathLike) -> None:
        arrays, header = weights.read_weights(path, [self.name])
        asked = self.options
        try:
            self.options = self.options_type(**asked.model_dump() | header["options"])
            layout, history = Layout.stored(path, header["layout"]), header["history"]
            with seeded(0):
                network = self.rebuild(layout, arrays)
            network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
        except (KeyError, TypeError, ValidationError, RuntimeError):
            self.options = asked
            raise RisenvError(
                f"{path} is damaged: it does not describe a whole {self.name} network."
            ) from None
        for option in sorted(self._given):
            if (stored := getattr(self.options, option)) != getattr(asked, option):
                self.options = asked
                raise RisenvError(
                    f"{path} was trained with {option}={stored}; only training anew can change it."
                )
        self._trained, self.history = (layout, network.eval()), history
        loaded(self, path)

    def _require_weights(self) -> tuple[Layout, Network]:
        if self._trained is None:
            raise RisenvError(f"{self.name} has no weights: train it, or load some.")
        return self._trained

    def _parse(self, options: dict[str, Any]) -> Settings:
        try:
            return self.options_type(**options)
        except ValidationError as error:
            first = error.errors()[0]
            option = str(first["loc"][0])
            if first["type"] == "extra_forbidden":
                hint = suggest(option, self.options_type.model_fields)
                raise RisenvError(f"{self.name} has no option {option!r}. {hint}") from None
            raise RisenvError(f"{self.name}'s option {option}={options[option]!r}: {first['msg']}.") from None
