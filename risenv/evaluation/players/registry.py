"""From a tracker's name to a tracker: `name`, `module:object` or `file.py:object`, then `@weights`."""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from risenv.config.variants import about, find_variant
from risenv.episodes.sources import load_site
from risenv.errors import RisenvError, suggest
from risenv.evaluation.players.plugins import Imported, import_code
from risenv.files import PathLike
from risenv.site import Site

GROUP = "risenv.trackers"
_FILE_TARGET = re.compile(r"(.+?\.py)(?::([\w.]*))?(?=@|$)")


@cache
def registered() -> dict[str, EntryPoint]:
    """Every installed tracker and policy by name, not yet imported. A plug-in cannot replace a built-in."""
    points = sorted(entry_points(group=GROUP), key=lambda point: getattr(point.dist, "name", "") == "risenv")
    return dict(sorted({point.name: point for point in points}.items()))


def split_name(name: str) -> tuple[str, str | None]:
    """The tracker and the weights in `tracker@weights`. Either may be a path that holds an @."""
    in_file = _FILE_TARGET.match(name)
    target = in_file[0] if in_file else name.partition("@")[0]
    if name == f"{target}@":
        raise RisenvError(f"{name!r} names no weights after the @.")
    return target, name[len(target) + 1 :] or None


def locate(target: str) -> tuple[Path | str, str]:
    """The file or module that holds a tracker, and its name there. Imports nothing."""
    if in_file := _FILE_TARGET.fullmatch(target):
        path = Path(in_file[1]).expanduser()
        if not path.is_file():
            siblings = [str(other) for other in path.parent.glob("*.py")][:20]
            raise RisenvError(f"There is no file {path}. {suggest(path, siblings)}".strip())
        if not in_file[2]:
            raise RisenvError(f"Name the tracker in {path} too, as in {path}:MyTracker.")
        return path, in_file[2]
    if re.fullmatch(r"\w[\w.]*:[\w.]+", target):
        module, _, attribute = target.partition(":")
        return module, attribute
    for name, point in registered().items():
        if name.lower() == target.lower():
            return point.module, point.attr
    raise RisenvError(f"There is no tracker {target!r}. {suggest(target, registered())}")


def load_factory(target: str) -> Callable[..., Any]:
    """Import the class or function that makes a tracker."""
    return load_code(target)[0]


def load_code(target: str) -> tuple[Callable[..., Any], Imported]:
    """The same, with what it was imported from."""
    home, attribute = locate(target)
    try:
        code = import_code(home)
    except (Exception, SystemExit) as error:  # a script may parse its own arguments, and exit
        raise RisenvError(f"Importing {home} failed: {type(error).__name__}: {error}") from error
    found: Any = code.module
    for part in attribute.split("."):
        if not hasattr(found, part):
            classes = [name for name, value in vars(found).items() if callable(value) and name[0] != "_"]
            raise RisenvError(f"{home} has no {attribute!r}. {suggest(part, classes)}".strip())
        found = getattr(found, part)
    if not callable(found):
        raise RisenvError(f"{target} is neither a class nor a function that makes a tracker.")
    return found, code


def _signature(factory: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(factory)
    except ValueError:  # a compiled class does not tell
        return inspect.signature(lambda **options: None)


def _option_names(factory: Callable[..., Any]) -> list[str] | None:
    """None where any name will do."""
    parameters = _signature(factory).parameters.values()
    return None if any(each.kind is each.VAR_KEYWORD for each in parameters) else [p.name for p in parameters]


def construct(factory: Callable[..., Any], options: Mapping[str, Any]) -> Any:
    """Call a factory, refusing options that it does not have."""
    name, known = getattr(factory, "__name__", "The tracker"), _option_names(factory)
    for option in options:
        if known is not None and option not in known:
            raise RisenvError(f"{name} has no option {option!r}. {suggest(option, known)}".strip())
    try:
        _signature(factory).bind(**options)
    except TypeError as error:
        raise RisenvError(f"{name} cannot be made: {error}.") from None
    return factory(**options)


def shipped_weights(factory: object) -> dict[str, Path]:
    """The weights that come with a learner, by variant."""
    return dict(getattr(factory, "shipped_weights", dict)())


def _default_weights(factory: object) -> dict[str, Path]:
    """Those of each family, and of a variant whose streams have other shapes than its family's."""
    shipped, found = shipped_weights(factory), {}
    for variant, path in shipped.items():
        family = about(variant).family if find_variant(variant) == variant else variant
        if family == variant or (
            hasattr(factory, "fit") and _shapes(variant, path) != _shapes(family, shipped.get(family))
        ):
            found[variant] = path
    return found


def _shapes(variant: str, path: Path | None) -> dict[str, Any]:
    """Of the streams that shipped weights read. Their record is quicker to open than their variant."""
    from risenv.evaluation.players.provenance import read_provenance  # loads pydantic

    if path is not None and (stages := read_provenance(path)):
        return stages[-1].shapes
    return (
        {name: stream.shape for name, stream in site.streams.items()} if (site := _site_of(variant)) else {}
    )


@cache
def _site_of(variant: str) -> Site | None:
    return load_site(variant) if find_variant(variant) else None


def _serving(defaults: dict[str, Path], site: Site) -> Path | None:
    """The weights that fit the site's streams, or else those for the same kind of surface."""
    shapes = {name: stream.shape for name, stream in site.streams.items()}
    for variant, path in defaults.items():
        if _shapes(variant, path) == shapes:
            return path

    return next(
        (path for variant, path in defaults.items() if _hardware_of(variant) == _hardware(site)), None
    )


def _hardware(site: Site) -> tuple[bool, bool]:
    """Whether a site has pilots, and whether it has a DMA."""
    combined = any(pilots.waveguide is not None for pilots in site.pilots.values())
    return bool(site.pilots), combined or any(stream.kind == "dma" for stream in site.streams.values())


def _hardware_of(variant: str) -> tuple[bool, bool] | None:
    return _hardware(site) if (site := _site_of(variant)) else None


def find_weights(factory: object, weights: PathLike | None, site: Site | None = None) -> Path | None:
    """The file that `@weights` names. With none named, the shipped weights that serve the site, if any."""
    if weights is None:
        defaults = _default_weights(factory)
        return (
            next(iter(defaults.values()), None)
            if site is None or len(defaults) < 2
            else _serving(defaults, site)
        )
    if Path(weights).expanduser().is_file():
        return Path(weights).expanduser()
    shipped, variant = shipped_weights(factory), find_variant(str(weights))
    if variant in shipped:
        return shipped[variant]
    if variant:
        have = f"It has them for {', '.join(shipped)}." if shipped else "It ships none."
        raise RisenvError(f"{getattr(factory, '__name__', factory)} has no weights for {variant}. {have}")
    hint = "" if Path(weights).suffix else suggest(weights, shipped)
    raise RisenvError(f"There is no weights file {weights}. {hint}".strip())


def load_weights(learner: Any, path: Path) -> None:
    """Load a file into a learner, with the record of its training."""
    from risenv.evaluation.players.provenance import loaded, read_provenance  # loads pydantic

    if not callable(getattr(learner, "load", None)):
        raise RisenvError(f"{type(learner).__name__} takes no weights: it has no `load` method.")
    read_provenance(path)  # a damaged record is refused before the learner changes
    try:
        learner.load(path)
    except RisenvError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise RisenvError(f"{type(learner).__name__} cannot load {path}: {cause}") from error
    loaded(learner, path)


def options_for(factory: Callable[..., Any], path: Path | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that a user's weights were trained with, under those given now."""
    from risenv.evaluation.players.provenance import read_provenance  # loads pydantic

    if path is None or path in shipped_weights(factory).values():
        return dict(options)
    known, name = _option_names(factory), getattr(factory, "__name__", None)
    recorded = {k: v for s in read_provenance(path) if s.learner == name for k, v in s.options.items()}
    return {key: value for key, value in recorded.items() if known is None or key in known} | dict(options)


def build(factory: Callable[..., Any], path: Path | None, options: Mapping[str, Any]) -> Any:
    """A tracker with the weights in `path`, if there is one."""
    tracker = construct(factory, options_for(factory, path, options))
    if path is not None:
        load_weights(tracker, path)
    return tracker


class WeightsBySite:
    """Stands for a learner that ships weights for several families, until a site or the user chooses."""

    def __init__(self, learner: Any) -> None:
        self.learner = learner
        self.loaded: Path | None = None
        self.chosen_by_user = False
        self._site: Site | None = None

    def settle(self, site: Site) -> Any:
        """The learner, with the weights for this site."""
        if not self.chosen_by_user and site is not self._site:
            if (path := find_weights(self.learner, None, site)) not in (None, self.loaded):
                load_weights(self.learner, path)
            self.loaded, self._site = path, site
        return self.learner

    def reset(self, site: Site) -> None:
        self.settle(site).reset(site)

    def fit(self, *arguments: Any, **keywords: Any) -> None:
        self.chosen_by_user = True
        self.learner.fit(*arguments, **keywords)

    def load(self, path: Path) -> None:
        self.chosen_by_user = True
        load_weights(self.learner, path)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # copy and pickle ask before there is a learner
            raise AttributeError(name)
        return getattr(self.learner, name)


def make_tracker(name: str, *, weights: PathLike | None = None, **options: Any) -> Any:
    """Make a tracker or a policy.

    Args:
        name: A registered name, `module:object` or `file.py:object`, then optionally `@weights`.
        weights: A file, or a variant that the tracker ships weights for. With neither, a learner has the
            shipped weights of the site's family (`RISTrack`, `DMATrack`, ...), or else none.
        options: Passed to the tracker's constructor.
    """
    if not isinstance(name, str):
        raise RisenvError(f"A tracker's name is text, such as 'geometric' or 'mine.py:Mine', not {name!r}.")
    target, named = split_name(name)
    if named is not None and weights is not None:
        raise RisenvError(f"{name!r} already names its weights, so leave out weights={weights!r}.")
    factory, weights = load_factory(target), named or weights
    if weights is None and len(_default_weights(factory)) > 1:
        return WeightsBySite(construct(factory, options))
    return build(factory, find_weights(factory, weights), options)
