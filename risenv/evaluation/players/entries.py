"""The trackers of an evaluation, however the user gave them."""

import os
import tempfile
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from risenv.errors import RisenvError
from risenv.evaluation.players import registry
from risenv.evaluation.players.inputs import BUILT_IN
from risenv.evaluation.players.plugins import code_hash, is_installed, prefer_folder, source_files
from risenv.evaluation.players.provenance import drop_stale_record, sidecar
from risenv.evaluation.results.result import Card
from risenv.evaluation.settings import as_json_data, is_plain, spell
from risenv.site import Site


@dataclass(frozen=True, eq=False)
class Entry:
    """A tracker that any process can make.

    Attributes:
        target: A name that the registry knows; for an object, just its class's name.
        given: The instance or factory, if the user gave one.
        files: Code and weights by relative path, for a worker that shares no disk.
    """

    label: str
    target: str
    weights: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    given: Any = None
    reference: bool = False
    files: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def is_instance(self) -> bool:
        return hasattr(self.given, "reset") and not isinstance(self.given, type)

    @property
    def built_in(self) -> bool:
        point = registry.registered().get(self.target) if self.given is None else None
        return self.reference or (point is not None and point.module.partition(".")[0] in BUILT_IN)

    def blank_card(self) -> Card:
        """What is known without running any of its code."""
        options, weights = as_json_data(dict(self.options)), self.weights and Path(self.weights).name
        return Card(target=self.target, weights=weights, options=options, reference=self.reference)

    def make(self, site: Site, factory: Any = None) -> tuple[Any, Path | None]:
        """The tracker, and the weights file that it was loaded from. `factory` saves importing it."""
        if isinstance(self.given, registry.WeightsBySite):
            return self.given.settle(site), None
        if self.is_instance:
            return self.given, None
        if factory is None:
            factory = registry.load_factory(self.target) if self.given is None else self.given
        path = registry.find_weights(factory, self.weights, site)
        return registry.build(factory, path, self.options), path

    def code_hash(self) -> str | None:
        """None for an object, and where an option is one: their state may hold anything."""
        by_name = self.given is None and is_plain(self.options)
        return code_hash(registry.locate(self.target)[0]) if by_name else None

    def packed(self) -> "Entry":
        """With the user's code and weights inside. What is installed here must be so on the worker."""
        if self.given is not None:
            return self
        files = {}
        home, _ = registry.locate(self.target)
        if ":" in self.target and not (self.reference or is_installed(home)):
            files = {f"code/{name}": code for name, code in source_files(home).items()}
        if self.weights and (weights := Path(self.weights).expanduser()).is_file():
            for path in filter(Path.is_file, (weights, sidecar(weights))):
                files[f"weights/{path.name}"] = path.read_bytes()
        return replace(self, files=files)

    def unpacked(self, scratch: Path | None) -> "Entry":
        """With the files that it carries written out, and named where they now are."""
        if not self.files:
            return self
        folder = Path(tempfile.mkdtemp(dir=scratch))
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        prefer_folder(folder / "code")
        home, _, attribute = self.target.rpartition(":")
        target = f"{folder / 'code' / Path(home).name}:{attribute}" if home.endswith(".py") else self.target
        sent = folder / "weights" / Path(self.weights or "").name
        return replace(self, target=target, weights=str(sent) if sent.is_file() else self.weights, files={})


def as_entries(trackers: Any, options: Mapping[str, Any] | None = None) -> list[Entry]:
    """One tracker, a list of them, or a dictionary of them by label."""
    options = dict(options or {})
    if isinstance(trackers, Mapping):
        entries = [replace(_entry(each, options), label=str(label)) for label, each in trackers.items()]
    else:
        listed = list(trackers) if isinstance(trackers, list | tuple) else [trackers]
        distinct = {each if isinstance(each, str) else id(each): each for each in listed}.values()
        entries = [_entry(each, options) for each in distinct]
        shared = Counter(entry.label for entry in entries)
        entries = [
            replace(entry, label=each) if shared[entry.label] > 1 and isinstance(each, str) else entry
            for entry, each in zip(entries, distinct, strict=True)
        ]
    if not entries:
        raise RisenvError("Name at least one tracker.")
    label, count = Counter(entry.label for entry in entries).most_common(1)[0]
    if count > 1:
        raise RisenvError(f"{count} trackers are called {label}. Pass a dictionary that labels each.")
    if not all(entry.label.strip() and entry.label.isprintable() for entry in entries):
        raise RisenvError("A tracker's label must be one line of printable text.")
    return entries


def _entry(tracker: Any, options: dict[str, Any]) -> Entry:
    suffix = f" ({', '.join(spell(options))})" if options else ""
    if not isinstance(tracker, str):
        if not (callable(tracker) or hasattr(tracker, "reset")):
            raise RisenvError(
                f"A tracker is a name, a class, or an object with a `reset` method, not {tracker!r}."
            )
        inner = (
            tracker.learner
            if isinstance(tracker, registry.WeightsBySite)
            else getattr(tracker, "func", tracker)
        )
        name = getattr(inner, "__name__", type(inner).__name__)
        entry = Entry(name + suffix, name, options=options, given=tracker)
        if options and entry.is_instance:
            raise RisenvError(f"Options are for a constructor, and {name} is already an instance.")
        drop_stale_record(inner)
        return entry
    target, weights = registry.split_name(tracker)
    home, attribute = registry.locate(target)
    if isinstance(home, Path):
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            home = os.path.relpath(home)
        target = f"{home}:{attribute}"
    elif ":" not in target:
        target = next(name for name in registry.registered() if name.lower() == target.lower())
    label = target.rpartition(":")[2] + suffix
    return Entry(f"{label}@{Path(weights).stem}" if weights else label, target, weights, options)
