"""The Cramér–Rao bound on a position, from one line-of-sight frame of every band."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from risenv.arrays import ComplexArray, FloatArray
from risenv.bound.elements import ElementStream
from risenv.bound.information import least_error
from risenv.bound.pilots import PilotStream
from risenv.episodes.probes import Probes
from risenv.episodes.sources import EnvLike, Overrides, open_source
from risenv.episodes.world import World
from risenv.errors import RisenvError
from risenv.measurement.beams.controls import SteeringSite
from risenv.site import Site

_BLOCK_RAYS = 2**18

Phases = Mapping[str, ArrayLike]


def position_bound(
    env: EnvLike | Site,
    positions: ArrayLike,
    config: Overrides | None = None,
    *,
    phases: Phases | Callable[[FloatArray], Phases] | None = None,
) -> FloatArray:
    """The least root-mean-square Euclidean error of any unbiased fix from one line-of-sight frame, in metres.

    Every band transmits, and waves are spherical. An axis along which the area is flat is known. Unknown are:

    - the complex gain of each direct path and of each surface, at each receiver;
    - each receiver's clock, where the site states a jitter (one offset a band) or only a bias (one for all);
    - antenna phase offsets and cable delays, with the site's tolerances as Gaussian priors;
    - the UE's orientation, unless the site knows it. The bound is for a UE that points as the site's axes do,
      with a prior of one radian about each.

    Reflections, the diffuse term, aliases, miscalibration and streams of amplitudes alone are left out. The
    statistical model has line of sight everywhere, a traced scene only where it has that path. For a
    recording or a bare site, each stream has unit power at the area's centre and weakens as in free space.

    Args:
        env: A variant's id, a TOML file, a recording or a site.
        positions: Of the UE, in metres, shape (..., 3).
        config: Overrides.
        phases: The pilots' patterns as `probe()` gives them, or a function from a position (3,) to those.
            A band that is left out uses its codebook.

    Returns:
        Shape (...). Infinite where the frame does not determine the position.
    """
    site, world = _open(env, config)
    points, patterns = _points(positions), _Patterns(site, phases)
    flat = points.reshape(-1, 3)
    streams = {
        name: (PilotStream if stream.kind == "pilots" else ElementStream)(site, world, name)
        for name, stream in site.streams.items()
        if not stream.amplitude_only
    }
    if not streams:
        return np.full(points.shape[:-1], np.inf)
    size = max(_BLOCK_RAYS // max(patterns.size, *(stream.size for stream in streams.values())), 1)
    bounds = np.empty(len(flat))
    for start in range(0, len(flat), size):
        block = flat[start : start + size]
        coefficients = patterns.at(block)
        roots = {
            name: stream.root(block, coefficients[site.streams[name].band])
            if isinstance(stream, PilotStream)
            else stream.root(block)
            for name, stream in streams.items()
        }
        bounds[start : start + size] = least_error(site, roots)
    return bounds.reshape(points.shape[:-1])


class _Patterns:
    """The coefficients that each band's pilots have at each position.

    Attributes:
        size: How many of them one more position takes.
    """

    def __init__(self, site: Site, phases: Phases | Callable[[FloatArray], Phases] | None) -> None:
        self._site, self._probes, self._phases = site, Probes(site), phases
        self._fixed = None if callable(phases) else self._of({} if phases is None else phases)
        self.size = callable(phases) * sum(each.count * len(each.elements) for each in site.pilots.values())

    def _of(self, phases: Phases) -> dict[str, ComplexArray]:
        if not isinstance(phases, Mapping):
            raise RisenvError(
                f"phases should be a dictionary, as in {{'mmwave_phases': …}}, not {phases!r:.60}."
            )
        chosen, found = self._probes.patterns(phases), {}
        for band, pilots in self._site.pilots.items():
            if (given := chosen.get(self._site.bands.index(band))) is not None:
                found[band] = given[None]
            elif pilots.codebook is None:
                raise RisenvError(f"The patterns of the band {band!r} are unknown. Give its {band}_phases.")
            else:
                found[band] = pilots.coefficients(pilots.codebook)[None]
        return found

    def at(self, positions: FloatArray) -> dict[str, ComplexArray]:
        """By band, shape (positions or 1, pilots, elements)."""
        if not callable(self._phases):
            return self._fixed or {}
        each = [self._of(self._phases(position.copy())) for position in positions]
        return {band: np.concatenate([found[band] for found in each]) for band in self._site.pilots}


def _open(env: EnvLike | Site, config: Overrides | None) -> tuple[Site, World | None]:
    if isinstance(env, Site):
        if config:
            raise RisenvError("Overrides need an environment's name or file, not a site.")
        return env, None
    source = open_source(env, config)
    if isinstance(source.site, SteeringSite):
        raise RisenvError(f"{source.name} is a steering task, and has no position to bound.")
    return source.site, source if isinstance(source, World) else None


def _points(positions: ArrayLike) -> FloatArray:
    try:
        points = np.asarray(positions, float)
    except (TypeError, ValueError):
        raise RisenvError(f"positions should be numbers of shape (..., 3), not {positions!r:.60}.") from None
    if points.shape[-1:] != (3,):
        raise RisenvError(f"positions should have the shape (..., 3), not {points.shape}.")
    if not np.isfinite(points).all():
        raise RisenvError("positions should be finite, and some are NaN or infinite.")
    return points
