"""A whole calibration: what it holds, its file, and the sites to which it applies."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError, conlist

import risenv
from risenv.arrays import FloatArray, IntArray
from risenv.episodes.episode import Episode
from risenv.errors import RisenvError
from risenv.evaluation.players.provenance import read_provenance
from risenv.site import Site, Tolerances
from trackers.geometric.calibration.errors import link_errors
from trackers.geometric.calibration.phases import port_phases
from trackers.geometric.paths.links import Link
from trackers.geometric.paths.selection import make_links
from trackers.geometric.track.geometry import ERRORS
from trackers.geometric.track.hardware import Hardware, stated_errors
from trackers.weights import Arrays

MAX_STEPS = 10_000  # more would change nothing that matters


class Scope(BaseModel):
    """The site on which a calibration was made.

    Attributes:
        places: By stream: its array's centre and three axes, then its receiver's centre.
        stated: The sizes of the hardware's errors that the site gave.
        carriers: Of the streams that have phase offsets, which hold at no other.
    """

    places: dict[str, conlist(float, min_length=15, max_length=15)]  # type: ignore[valid-type]
    stated: dict[str, float] = {}
    carriers: dict[str, float] = {}


@dataclass(frozen=True)
class Calibration:
    hardware: Hardware
    phases: dict[str, FloatArray]
    scope: Scope

    @classmethod
    def fit(cls, site: Site, labelled: Sequence[Episode], speed: float) -> "Calibration":
        if next(_known_steps(labelled), None) is None:
            raise RisenvError("Calibration needs labelled periods, and was given no step with a position.")
        steps = (
            (episode.observation(step), episode.position[step])  # type: ignore[index]
            for episode, known in _known_steps(labelled)
            for step in known
        )
        phases = port_phases(site, make_links(site), steps)
        links = make_links(site, phases)
        carriers = {name: site.streams[name].carrier for name in phases}
        scope = Scope(places=_places(links), stated=stated_errors(site.tolerances), carriers=carriers)
        return cls(link_errors(site, links, _known_steps(labelled), speed), phases, scope)

    def stored(self) -> tuple[Arrays, dict[str, Any]]:
        """The arrays and the header of its file."""
        phases = {f"phases/{name}": values for name, values in self.phases.items()}
        return vars(self.hardware) | phases, self.scope.model_dump()

    @classmethod
    def restored(cls, path: Path, arrays: Arrays, header: dict[str, Any]) -> "Calibration":
        damaged = RisenvError(f"{path} is damaged: it does not hold a whole calibration.")
        try:
            scope = Scope.model_validate(header)
            errors, covariance = (arrays[name].astype(float) for name in ("errors", "covariance"))
            phases = {name: arrays[f"phases/{name}"].astype(float).ravel() for name in scope.carriers}
            np.linalg.cholesky(covariance)
        except (ValidationError, KeyError, np.linalg.LinAlgError):
            raise damaged from None
        if errors.shape != (ERRORS * len(scope.places),) or covariance.shape != errors.shape * 2:
            raise damaged
        scope.stated = scope.stated or _recorded_errors(path)
        return cls(Hardware(errors, covariance), phases, scope)

    def links(self, site: Site) -> list[Link]:
        """The site's links, with their phase offsets. Refuses a site whose hardware is not the calibrated."""
        links = make_links(site)
        if reason := self._difference(site, _places(links)):
            raise RisenvError(f"This calibration is for another site: {reason}.")
        return make_links(site, self.phases) if self.phases else links

    def _difference(self, site: Site, places: dict[str, list[float]]) -> str:
        then, stated = self.scope.places, stated_errors(site.tolerances)
        if places.keys() != then.keys():
            return f"it has the streams {', '.join(then)}, and this one has {', '.join(places)}"
        changes = np.array([np.subtract(places[name], then[name]) for name in places]).reshape(-1, 5, 3)
        changes[:, [0, 4]] -= np.median(changes[:, [0, 4]], axis=(0, 1))  # another origin moves all alike
        for name, change in zip(places, changes, strict=True):
            if np.abs(change).max() > 1e-3:
                return f"{name} is not where it was"
        for name, carrier in self.scope.carriers.items():
            if (site.streams[name].carrier, len(site.streams[name].ports)) != (
                carrier,
                len(self.phases[name]),
            ):
                return f"{name} had {len(self.phases[name])} ports at {carrier / 1e9:g} GHz"
        for name, size in self.scope.stated.items():
            if stated.get(name, size) != size:
                return f"its site states impairments.{name} = {size:g}, and this one {stated[name]:g}"
        return ""


def _known_steps(labelled: Iterable[Episode]) -> Iterator[tuple[Episode, IntArray]]:
    room = MAX_STEPS
    for episode in labelled:
        if episode.position is not None:
            known = np.flatnonzero(np.isfinite(episode.position).all(1))[:room]
            if len(known):
                yield episode, known
            if not (room := room - len(known)):
                return


def _places(links: list[Link]) -> dict[str, list[float]]:
    return {
        link.name: np.vstack([link.geometry["origin"], link.geometry["axes"], link.stream.ports.mean(0)])
        .round(4)
        .ravel()
        .tolist()
        for link in links
    }


def _recorded_errors(path: Path) -> dict[str, float]:
    """A file of the first release has no `stated`, but its record may name a variant."""
    domain = stages[-1].domain if (stages := read_provenance(path)) else None
    if domain is None or not domain.variant:
        return {}
    try:
        tolerances: Tolerances = risenv.load_site(domain.variant, domain.overrides).tolerances
    except RisenvError:  # its overrides name a scene that is not here
        return {}
    return stated_errors(tolerances)
