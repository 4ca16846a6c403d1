"""Making a player for a match, and noting all that it is made of."""

import copy
import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from risenv.evaluation.players import inputs, registry
from risenv.evaluation.players.entries import Entry
from risenv.evaluation.players.parts import borrowed_stages, learned_parts
from risenv.evaluation.players.plugins import Imported
from risenv.evaluation.players.provenance import (
    drop_stale_record,
    provenance_of,
    saved_hash,
    sidecar,
    watching_loads,
)
from risenv.evaluation.players.stages import Stage, undeclared
from risenv.evaluation.protocols import learns
from risenv.evaluation.results.result import Card
from risenv.site import Site

_MODEL_FILES = (".ckpt", ".joblib", ".keras", ".npy", ".npz", ".onnx", ".pkl", ".pt", ".pth", ".safetensors")
Factories = dict[str, tuple[Any, Imported]]


class OwnSite:
    """Stands for a player, and resets it with a copy of the site, so that a change harms nobody else."""

    def __init__(self, player: Any, site: Site) -> None:
        self._player, self._site = player, copy.deepcopy(site)

    def reset(self, site: Site) -> None:
        self._player.reset(self._site)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._player, name)


class Loaded:
    """An entry's player on one site.

    Args:
        factories: By target, what this process has imported for the evaluation. It keeps to that code,
            whatever is edited meanwhile.

    Attributes:
        made: The player itself.
        player: The same, as the task plays it.
        weights: The file that it was loaded from.
    """

    def __init__(self, entry: Entry, site: Site, scratch: Path | None, factories: Factories) -> None:
        self.entry, self._local = entry, entry.unpacked(scratch)
        self._read: set[Path] = set()
        self._loads: dict[Path, list[Stage]] = {}
        self._code: Imported | None = None
        factory = None
        if entry.given is None:
            if entry.target not in factories:
                factories[entry.target] = registry.load_code(self._local.target)
            factory, self._code = factories[entry.target]
            self._code.prefer()
        with self.watching():
            self.made, self.weights = self._local.make(site, factory)
        if self.weights is None and not entry.is_instance:
            drop_stale_record(self.made)
        self.player = self.made if entry.reference else OwnSite(self.made, site)
        self._weights_hash = self.weights and inputs.file_hash(self.weights)
        self.ingredients = {"risenv": inputs.risenv_hash()}
        """Hashes by name, which must be the same wherever and whenever a run's player is made."""
        if self._code is not None:
            own = {"its code": self._code.hash, "its weights file": self._weights_hash}
            self.ingredients |= {name: digest for name, digest in own.items() if digest}
            self.ingredients |= {str(path): digest for path, digest in self._data().items()}

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Note the files that a plug-in reads meanwhile."""
        with ExitStack() as stack:
            loads = stack.enter_context(watching_loads())
            read = set() if self.entry.built_in else stack.enter_context(inputs.watching_reads())
            yield
        self._read |= read
        self._loads |= {path.resolve(): stages for path, stages in loads}

    def card(self) -> Card:
        made, geometry = self.made, getattr(self.made, "reads_geometry", None)
        data = self._data() | {
            path: inputs.content_hash(path) for path in inputs.named_in(self.entry.options)
        }
        hashes = sorted(data.values()) + ([] if self.entry.built_in else [inputs.built_in_hash()])
        in_memory = self.weights is None and (learns(made) or provenance_of(made))
        details = {
            "learns": learns(made),
            "reads_geometry": None if geometry is None else bool(geometry),
            "stages": self._stages(list(data)),
            "weights_hash": saved_hash(made, inputs.file_hash) if in_memory else self._weights_hash,
            "data_hash": hashlib.sha256("".join(hashes).encode()).hexdigest() if hashes else None,
        }
        return self.entry.blank_card().model_copy(update=details)

    def _data(self) -> dict[Path, str]:
        """The other files that it has read, with their hashes."""
        known = {self.weights.resolve(), sidecar(self.weights).resolve()} if self.weights else set()
        known |= set(self._code.sources if self._code else ())
        paths = filter(Path.is_file, (self._read | set(self._loads)) - known)
        return {path: inputs.file_hash(path) for path in paths} | (self._code.data if self._code else {})

    def _stages(self, data: list[Path]) -> list[Stage]:
        """Its own, after those of the models inside it. A model with no record leaves it undeclared."""
        own, parts = provenance_of(self.made), learned_parts(self.made)
        if not own and (learns(self.made) or self.weights):
            return []
        if own:
            return [*borrowed_stages(parts, [], own), *own]
        loaded = [stage for stages in self._loads.values() for stage in stages]
        stages = borrowed_stages(parts, loaded, [])
        unknown = [type(part).__name__ for part in parts if not provenance_of(part)]
        unknown += [path.name for path in data if path.suffix in _MODEL_FILES and path not in self._loads]
        return [*stages, *map(undeclared, unknown[:1])]
