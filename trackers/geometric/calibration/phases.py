"""Each port's phase offset: what its line of sight has in common wherever the UE is."""

from collections.abc import Iterable

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, ComplexArray, FloatArray, Observation, as_complex
from risenv.site import Site
from trackers.geometric.paths.links import Link

MAX_FRAMES = 500  # of a link
KERNELS = (1.0, 0.3, 0.1, 0.1, 0.03, 0.03)  # ever narrower, in lost coherence, to leave out the bounces
AGREEING = 0.9  # the coherence of a frame that bears the offsets out
LEAST_FRAMES, LEAST_DIRECTIONS = 5, 3  # that must do so: one scatterer agrees with itself too
LEAST_OFFSET = np.radians(3)  # beyond what a tilt could do
LARGEST_TILT = 0.1  # radians


def port_phases(
    site: Site, links: list[Link], labelled: Iterable[tuple[Observation, FloatArray]]
) -> dict[str, FloatArray]:
    """In radians, for the links whose offsets the site states, or that the steps (with positions) show."""
    frames: dict[Link, list[tuple[ComplexArray, FloatArray]]] = {
        link: [] for link in links if len(link.stream.ports) > 1
    }
    for obs, position in labelled:
        if not (wanting := [link for link, kept in frames.items() if len(kept) < MAX_FRAMES]):
            break
        for link in wanting:
            if obs["scheduled"][link.band] and len(paths := link.paths(obs[link.name])):
                length = paths[paths[:, 2, 0].argmax(), 0, 0]
                frames[link].append((_port_gains(link, obs[link.name], position, length), position))

    found, stated = {}, site.tolerances.antenna_phase_deg > 0
    for link, kept in frames.items():
        if len(kept) < LEAST_FRAMES:
            continue
        gains, positions = map(np.array, zip(*kept, strict=True))
        offsets, coherence = _mode(gains)
        rays = positions[coherence > AGREEING] - link.geometry["origin"]
        directions = np.unique(np.rint(20 * rays / np.linalg.norm(rays, axis=1, keepdims=True)), axis=0)
        shown = len(directions) >= LEAST_DIRECTIONS and _more_than_a_tilt(link, offsets)
        if len(rays) >= LEAST_FRAMES and (stated or shown):
            found[link.name] = np.angle(offsets)
    return found


def _port_gains(link: Link, csi: FloatArray, position: FloatArray, length: float) -> ComplexArray:
    """The path of that length over a line of sight's response, shape (UE antennas, ports), at unit norm."""
    stream, origin = link.stream, link.geometry["origin"]
    landing = stream.ports[:, None] if stream.elements is None else stream.elements
    lengths = np.linalg.norm(landing - position, axis=-1) + length - np.linalg.norm(origin - position)
    if stream.kind == "ris":
        lengths = lengths + np.linalg.norm(stream.ports[:, None] - landing, axis=-1)
    undone = np.exp(2j * np.pi * lengths[..., None] * stream.frequencies / SPEED_OF_LIGHT)
    gains = np.einsum("upek,pek->up", as_complex(np.nan_to_num(np.require(csi, np.float32, "C"))), undone)
    return gains / (np.linalg.norm(gains) + 1e-300)


def _mode(gains: ComplexArray) -> tuple[ComplexArray, FloatArray]:
    """The unit vector over the ports that most frames agree on, and each frame's coherence with it."""
    coherence, rows = np.ones(len(gains)), gains.reshape(-1, gains.shape[-1])
    for kernel in KERNELS:
        weights = np.repeat(np.exp((coherence - coherence.max()) / kernel), gains.shape[1])
        principal = np.linalg.svd(np.sqrt(weights)[:, None] * rows, full_matrices=False)[2][0]
        coherence = (abs(gains @ principal.conj()) ** 2).sum(1)
    return principal * np.exp(-1j * np.angle(principal.sum())), coherence


def _more_than_a_tilt(link: Link, offsets: ComplexArray) -> bool:
    stream, phases = link.stream, np.angle(offsets)
    slopes = 2 * np.pi * stream.carrier / SPEED_OF_LIGHT * (stream.ports - stream.ports.mean(0))
    tilt = np.linalg.lstsq(slopes, phases, rcond=1e-3)[0]
    return bool(np.linalg.norm(tilt) > LARGEST_TILT or np.std(phases - slopes @ tilt) > LEAST_OFFSET)
