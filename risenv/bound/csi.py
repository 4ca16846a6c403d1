"""The Cramér–Rao bound on a position, from one line-of-sight frame of every band.

A sample's phase is −k·(distance + clock), for its subcarrier's wavenumber k. An unknown complex gain takes
away the mean of its gradient, k·r with r = (ray, 1), so a link's Fisher information is twice its energy over
the noise times the covariance of that gradient: E[k²]·Cov(r) + Var(k)·E[r]·E[r]ᵀ. The first term is the
angles, and the second the delay.
"""

import numpy as np
from numpy.typing import ArrayLike

from risenv.arrays import SPEED_OF_LIGHT, FloatArray
from risenv.episodes.sources import EnvLike, Overrides, open_source
from risenv.episodes.world import World
from risenv.errors import RisenvError
from risenv.measurement.beams.controls import SteeringSite
from risenv.propagation.model import Steps
from risenv.propagation.paths import arrive
from risenv.scenario.link import Link
from risenv.site import Site, Stream

_BLOCK_RAYS = 2**18
_SINGULAR = 1e-11  # the ratio of singular values below which only rounding tells two positions apart
_NO_NOISE = 1e-30


def position_bound(
    env: EnvLike | Site, positions: ArrayLike, *, config: Overrides | None = None
) -> FloatArray:
    """The least root-mean-square Euclidean error of any unbiased fix from one line-of-sight frame, in metres.

    Every band transmits. Each link's complex gain is unknown, and so is the clock where the site states a
    jitter (one offset a band) or only a bias (one for all). An axis along which the area is flat is known.
    Reflections, the diffuse term, aliases and miscalibration are left out.

    The statistical model has line of sight everywhere, a traced scene only where it has that path. For a
    recording or a bare site, each stream has unit power at the area's centre and weakens as in free space.

    Args:
        env: A variant's id, a TOML file, a recording or a site.
        positions: Of the UE, in metres, shape (..., 3).
        config: Overrides.

    Returns:
        Shape (...). Infinite where the frame does not determine the position.
    """
    site, world = _open(env, config)
    points = _points(positions)
    flat = points.reshape(-1, 3)
    most = max(len(stream.ue_offsets) * len(_aperture(stream)) for stream in site.streams.values())
    size, bounds = max(_BLOCK_RAYS // most, 1), np.empty(len(flat))
    onward = {name: _onward_power(world, name) for name in site.streams}
    for start in range(0, len(flat), size):
        bounds[start : start + size] = _bound(site, world, onward, flat[start : start + size])
    return bounds.reshape(points.shape[:-1])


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


def _aperture(stream: Stream) -> FloatArray:
    """Where the UE's paths land, shape (elements, 3)."""
    return stream.ports if stream.elements is None else stream.elements.reshape(-1, 3)


def _onward_power(world: World | None, name: str) -> FloatArray:
    """The power gain from each element to the receiver, averaged over ports and subcarriers."""
    gains = None if world is None else world.channels[name].onward()
    return np.ones(1) if gains is None else np.mean(np.abs(gains.astype(complex)) ** 2, axis=(0, 2))


def _sight_power(world: World, link: Link, positions: FloatArray) -> FloatArray:
    """The physical power gain of the line of sight at the aperture's centre, shape (positions,)."""
    propagation, count, aperture = world.propagation, len(positions), link.aperture
    if propagation.spherical:
        toward = positions + link.ue_offsets.mean(0) - aperture.centre
        distance = np.maximum(np.linalg.norm(toward, axis=1), link.band.wavelength / (4 * np.pi))
        return (
            aperture.pattern(toward / distance[:, None]) * link.band.wavelength / (4 * np.pi * distance)
        ) ** 2
    steps = Steps(0, np.zeros(count, int), np.ones((count, len(world.site.bands)), np.float32), positions)
    arrivals = world.channels[link.route.stream].arrivals(steps)
    lengths, gains = (
        each[..., 0] for each in arrive(arrivals.paths[:, 0], aperture.centre[None], link.band.wavelength)
    )
    first = gains[np.arange(count), np.where(gains != 0, lengths, np.inf).argmin(1)]
    return np.abs(first) ** 2 * (arrivals.los & propagation.reaches(link, positions))


def _snr(site: Site, world: World | None, name: str, onward: FloatArray, positions: FloatArray) -> FloatArray:
    """Of an antenna's subcarrier, summed over a surface's ports; shape (positions, elements)."""
    stream = site.streams[name]
    if world is None:
        centre = _aperture(stream).mean(0)
        power = np.sum((site.area.centre - centre) ** 2) / (np.sum((positions - centre) ** 2, axis=1) + 1e-12)
    else:
        power = _sight_power(world, world.links[name], positions) / stream.scale**2
    powers = power[:, None] * np.broadcast_to(onward, len(_aperture(stream)))
    evm = 0.0 if site.tolerances.evm_db is None else 10 ** (site.tolerances.evm_db / 10)
    noise = np.maximum(np.ravel(stream.noise_variance) + evm * powers.mean(1, keepdims=True), _NO_NOISE)
    return powers / noise * (len(stream.ports) if stream.kind == "ris" else 1)


def _root_information(stream: Stream, snr: FloatArray, positions: FloatArray) -> FloatArray:
    """R, shape (positions, rows, 4), such that RᵀR is a link's information on the position and its clock.

    The links' SNRs differ by 110 dB, which the information itself would lose to rounding.
    """
    rays = (positions[:, None] + stream.ue_offsets)[:, :, None] - _aperture(stream)
    rays = rays.reshape(len(positions), -1, 3)
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True) + 1e-300
    weights = np.tile(2 * len(stream.frequencies) * snr, len(stream.ue_offsets))[..., None]
    total = weights.sum(1)
    mean = (weights * rays).sum(1) / (total + 1e-300)
    wavenumbers = 2 * np.pi * stream.frequencies / SPEED_OF_LIGHT
    angles = np.linalg.qr(np.sqrt(weights * np.mean(wavenumbers**2)) * (rays - mean[:, None]), mode="r")
    delay = np.sqrt(total) * wavenumbers.std() * np.pad(mean, ((0, 0), (0, 1)), constant_values=1)
    return np.concatenate([np.pad(angles, ((0, 0), (0, 0), (0, 1))), delay[:, None]], axis=1)


def _bound(
    site: Site, world: World | None, onward: dict[str, FloatArray], positions: FloatArray
) -> FloatArray:
    free = np.flatnonzero(site.area.size > 0)
    clocks = len(site.bands) if site.tolerances.timing_jitter else int(site.tolerances.clock_bias > 0)
    unknowns = clocks + len(free)
    # A band that hears nothing would leave its clock's column empty, and the factorisation ill defined.
    rows = [
        np.broadcast_to(np.diag([1e-12] * clocks + [0.0] * len(free)), (len(positions), unknowns, unknowns))
    ]
    for name, stream in site.streams.items():
        root = _root_information(stream, _snr(site, world, name, onward[name], positions), positions)
        own_clock = np.arange(clocks) == min(site.bands.index(stream.band), clocks - 1)
        rows.append(np.concatenate([root[..., 3:] * own_clock, root[..., free]], axis=-1))
    stacked = np.concatenate(rows, axis=1)
    values = np.linalg.svd(np.asarray(np.linalg.qr(stacked, mode="r"))[:, clocks:, clocks:], compute_uv=False)
    known = (values > _SINGULAR * np.abs(stacked).max((1, 2), initial=0)[:, None]).all(1)
    return np.where(known, np.sqrt((np.maximum(values, 1e-100) ** -2).sum(1)), np.inf)
