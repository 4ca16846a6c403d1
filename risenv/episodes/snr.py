"""Each stream's SNR as it is over the area: from a simulator's paths, or from a recording's CSI."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from risenv.arrays import ComplexArray, FloatArray
from risenv.episodes.simulator import Simulator
from risenv.episodes.sources import Source
from risenv.episodes.splits import SPLITS
from risenv.numerics.random import derive, label
from risenv.propagation.channel import Channel
from risenv.propagation.model import Steps
from risenv.propagation.paths import Paths, arrive
from risenv.site import Pilots

_DRAWS = 128  # of the scatterers, each of which serves a share of the places
_PLACES, _SCENE_POINTS, _PATH_BYTES = 4096, 20_000, 2**26
_RAYS, _PILOTS, _FEWEST = 2**22, 32, 8
_EPISODES, _CSI_BYTES = 64, 2**27


class SNR(NamedTuple):
    """Of one sample, with the EVM counted as noise. A level is None where there is no signal or no noise.

    Attributes:
        mean_db: The mean power over the mean noise.
        range_db: The 10th and the 90th percentile, over the places or steps that have any signal.
        dark_share: Of the places, which no path of the stream reaches; None for a recording.
    """

    mean_db: float | None
    range_db: tuple[float, float] | None
    dark_share: float | None


def measure_snr(source: Source) -> dict[str, SNR]:
    """By stream. A simulator's is over places, without spells of blockage; a recording's is over steps."""
    simulated, evm_db = isinstance(source, Simulator), source.site.tolerances.evm_db
    evm, found = 0.0 if evm_db is None else 10 ** (evm_db / 10), {}
    for name, power in (_simulated(source) if isinstance(source, Simulator) else _recorded(source)).items():
        noise = float(np.mean(source.site.streams[name].noise_variance))
        signal = power if simulated else (power - noise) / (1 + evm)
        mean, heard = None, None
        if (noise or evm) and signal.sum() > 0:
            mean = 10 * math.log10(signal.mean() / (noise + evm * signal.mean()))
            low, high = np.percentile(signal[signal > 0] / (noise + evm * signal[signal > 0]), [10, 90])
            heard = 10 * math.log10(low), 10 * math.log10(high)
        found[name] = SNR(mean, heard, float(np.mean(power == 0)) if simulated else None)
    return found


def sample_places(source: Simulator) -> FloatArray:
    """Places (n, 3) that stand for the area: uniform in it, or a scene's points or a sample of those."""
    most, random = max(_PATH_BYTES // source.path_bytes, _FEWEST), np.random.default_rng(0)
    if ground := getattr(source.propagation, "ground", None):
        return random.permutation(ground.points)[: min(most, _SCENE_POINTS)]
    return random.uniform(source.site.area.low, source.site.area.high, (min(most, _PLACES), 3))


def _simulated(source: Simulator) -> dict[str, FloatArray]:
    """The observed power (places,) of a sample of each stream, at the carrier."""
    places, site, powers = sample_places(source), source.site, {}
    for name, stream in site.streams.items():
        pilots, some = site.pilots.get(stream.band), places
        if pilots is not None:
            some = places[: max(_RAYS // (len(pilots.elements) * source.propagation.most_paths), _FEWEST)]
        links = [_link_power(source.channels[route.stream], pilots, some) for route in source.routes_of(name)]
        powers[name] = np.sum(links, axis=0) / stream.scale**2
    return powers


def _mixing(channel: Channel, pilots: Pilots | None) -> tuple[FloatArray, ComplexArray]:
    """The points (panels, points, 3) whose field a link's samples are made of, and the weights
    (panels, points, samples) of a few of those samples."""
    link, faults, wavelength = channel.link, channel.faults(), channel.link.band.wavelength
    if pilots is None or link.kind == "direct":
        centre = link.aperture.centre[None]
        power = 1.0 if faults is None else np.mean(abs(faults) ** 2)
        if link.kind == "ris":
            power *= np.mean(np.sum(abs(arrive(channel.return_paths(), centre, wavelength)[1]) ** 2, axis=1))
        return centre[None], np.full((1, 1, 1), math.sqrt(power), complex)
    assert pilots.codebook is not None
    span = pilots.spans[[surface.name for surface in pilots.surfaces].index(link.route.name)]
    weights = pilots.coefficients(pilots.codebook[:_PILOTS])[:, span].T
    if link.kind == "ris":  # the first port stands for all
        weights = (
            weights * _field(channel.return_paths()[0], link.aperture.elements, wavelength).sum(0)[:, None]
        )
    if link.aperture.response is not None:
        weights = weights * link.aperture.response[:, None]
    points = link.aperture.elements.reshape(-1, link.shape[2], 3)
    return points, weights.reshape(*points.shape[:2], -1)


def _field(paths: Paths, points: FloatArray, wavelength: float) -> ComplexArray:
    lengths, gains = arrive(paths, points, wavelength)
    return np.asarray(gains * np.exp(-2j * np.pi / wavelength * lengths))


def _link_power(channel: Channel, pilots: Pilots | None, places: FloatArray) -> FloatArray:
    """The physical power (places,) of a link's part in a sample, with the paths added as powers."""
    (points, weights), powers = _mixing(channel, pilots), []
    flat_gain = np.mean(np.sum(abs(weights) ** 2, axis=1))
    for draw, some in enumerate(np.array_split(places, min(_DRAWS, len(places)))):
        steps = Steps(derive(label("survey"), draw), np.arange(len(some)), np.ones((len(some), 0)), some)
        paths, diffuse, _, _, fading = channel.arrivals(steps)
        field = _field(paths[:, 0], points.reshape(-1, 3), channel.link.band.wavelength)
        heard = field.reshape(len(some), -1, *points.shape[:2]).swapaxes(1, 2) @ weights
        power = np.mean(np.sum(abs(heard) ** 2, axis=2), axis=(1, 2)) + flat_gain * diffuse**2
        powers.append(power * (1 if fading is None else np.mean(abs(fading) ** 2)))
    return np.concatenate(powers)


def _recorded(source: Source) -> dict[str, FloatArray]:
    """The mean power (steps,) of each stream's CSI, noise included, at the start of a few episodes."""
    site, spent = source.site, 0
    powers: dict[str, list[float]] = {name: [] for name in site.streams}
    for split, index in _some_episodes(source):
        block = next(source.blocks(split, index))
        for name, csi in block.streams.items():
            sent = csi[block.scheduled[:, site.bands.index(site.streams[name].band)] > 0]
            squares = np.square(sent, dtype=float).sum(-1).reshape(len(sent), math.prod(sent.shape[1:-1]))
            present = (squares > 0).sum(1)  # a missing antenna or packet has no noise either
            powers[name] += (np.nansum(squares, axis=1)[present > 0] / present[present > 0]).tolist()
            spent += csi.nbytes
        if spent > _CSI_BYTES:
            break
    return {name: np.array(each) for name, each in powers.items()}


def _some_episodes(source: Source) -> Iterator[tuple[str, int]]:
    """Spread over the largest split, which is the test split only where there is no other."""
    split = max(SPLITS, key=lambda name: min(source.count(name) or 0, 0.5 if name == "test" else math.inf))
    for index in np.random.default_rng(0).permutation(source.count(split) or 0)[:_EPISODES]:
        yield split, int(index)
