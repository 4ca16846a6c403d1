"""A stream as the tracker sees it: one array that listens to the UE, and how to find its paths."""

from dataclasses import replace

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, ComplexArray, FloatArray, IntArray, as_complex
from risenv.bound.csi import position_bound
from risenv.errors import RisenvError, Unsupported
from risenv.site import Site, Stream
from trackers.geometric.paths.codebook import make_codebook
from trackers.geometric.paths.combining import combine
from trackers.geometric.paths.detection import find_paths
from trackers.geometric.paths.fitting import Frame

MAX_ELEMENTS = 1024  # of a larger surface the middle is read, over which a wavefront is still flat
MAX_ALIASES = 16
MAX_PATHS, FEW_PATHS = 24, 16
LARGE_FRAME = 4096  # samples; more than this separate the line of sight from weak paths left unfitted
WARM = 0.6  # a frame starts from the last one's paths if the UE has moved under this share of the resolution
SETTLED = 0.05  # and from those whose length was known to this share of it
MODEL_ERRORS = 3e-5, 1e-2  # the least and the most that are allowed for
UNALIASED = 4.0  # a period that no two cosines are apart

GEOMETRY = np.dtype(
    [
        ("band", np.int64),
        ("origin", np.float64, 3),  # the array's centre
        ("axes", np.float64, (3, 3)),  # two along the array, and its normal
        ("ue_centre", np.float64, 3),
        ("ue_axis", np.float64, 3),
        # Of the length, the two cosines of arrival and the cosine of departure; 0 if it is not measured.
        ("periods", np.float64, 4),
        ("reach", np.float64),  # the longest path that is looked for
    ]
)


class Link:
    """One stream. Raises `Unsupported` if its paths cannot be found.

    Attributes:
        geometry: A record of type `GEOMETRY`.
        measured: Which of the four quantities of `periods` its paths have.
    """

    def __init__(self, site: Site, name: str) -> None:
        self.name, self.stream = name, site.streams[name]
        stream, limits = self.stream, site.tolerances
        self.band = site.bands.index(stream.band)
        if np.ptp(stream.frequencies) == 0:
            raise Unsupported(f"{name} has one subcarrier, and a path's length needs two or more")
        points = stream.ports if stream.elements is None else stream.elements.reshape(-1, 3)
        if len(axes := _axes(points)) > 2:
            raise Unsupported(f"the antennas of {name} do not lie in one plane")
        self._elements = _middle(points)
        points = points[self._elements]
        antennas = stream.ue_offsets[: None if len(_axes(stream.ue_offsets)) < 2 else 1]  # a line, or one
        ue_axes, self._antennas = _axes(antennas), len(antennas)
        self.measured = np.array([0, *range(1, 1 + len(axes)), *[3] * len(ue_axes)])

        wavenumbers = 2 * np.pi * stream.frequencies / SPEED_OF_LIGHT
        self._wavenumbers = wavenumbers - wavenumbers.mean()
        arrival = wavenumbers.mean() * axes @ (points - points.mean(0)).T
        departure = wavenumbers.mean() * ue_axes @ (antennas - antennas.mean(0)).T
        self._slopes = np.vstack([np.tile(arrival, len(antennas)), np.repeat(departure, len(points), axis=1)])

        early = 4 * SPEED_OF_LIGHT * np.hypot(limits.timing_jitter, limits.clock_bias)
        distance = float(np.linalg.norm(points.mean(0) - site.area.centre))
        reach = distance + 3 * max(float(np.linalg.norm(site.area.size)), distance / 2) + 2 * early
        periods = [_period(self._wavenumbers, 4 * reach), *(_period(row, UNALIASED) for row in self._slopes)]
        if len(axes) == 2 and np.pi / (periods[1] * periods[2]) > MAX_ALIASES:
            raise Unsupported(
                f"the sampled elements of {name} are {1 / min(periods[1:3]):.1f} wavelengths apart, "
                f"which gives a direction over {MAX_ALIASES} aliases"
            )
        self._codebook = make_codebook(name, self._wavenumbers, arrival, departure, periods, -early, reach)

        self.geometry = geometry = np.zeros((), GEOMETRY)
        geometry["band"], geometry["reach"], geometry["periods"][self.measured] = self.band, reach, periods
        geometry["origin"], geometry["axes"][: len(axes)] = points.mean(0), axes
        geometry["axes"][2] = np.cross(*geometry["axes"][:2])
        geometry["ue_centre"], geometry["ue_axis"] = antennas.mean(0), ue_axes.sum(0)

        self._leg = _leg(stream, points)
        leg_error = limits.position_error if stream.kind == "ris" else 0.0
        self._diffuse = _diffuse(self._wavenumbers, leg_error, distance)
        self._model_error = _model_error(arrival, wavenumbers, distance)
        self._noise, self._weights = _whitening(stream, self._elements)
        self._evm = 0.0 if limits.evm_db is None else 10 ** (limits.evm_db / 10)
        self._resolution = 2 * np.pi / np.ptp(wavenumbers)
        self._drift = min(5 * SPEED_OF_LIGHT * limits.timing_jitter, periods[0] / 2)
        small = len(antennas) * len(points) * len(wavenumbers) <= LARGE_FRAME
        self._room = MAX_PATHS if small and len(axes) == 2 else FEW_PATHS
        self._no_paths = np.empty((0, 3, len(self.measured)))

    def paths(self, csi: FloatArray, earlier: FloatArray | None = None, moved: float = 0.0) -> FloatArray:
        """The paths of one frame, as `find_paths` gives them. Column i is quantity `measured[i]`.

        Args:
            earlier: The paths of an earlier frame. Starting from them saves half the work.
            moved: How far the UE may have gone since then, in metres.
        """
        if np.shape(csi) != self.stream.shape:
            raise RisenvError(
                f"{self.name} has the shape {np.shape(csi)}, and the site says {self.stream.shape}."
            )
        received = as_complex(np.require(csi, np.float32, ["C", "W"]))[: self._antennas]
        received = received.reshape(self._antennas, len(self._leg), -1, len(self._wavenumbers))
        may_fail = self.stream.kind != "direct"
        signal, weights, noise, power = combine(
            received, self._elements, self._leg, self._weights, self._noise, self._evm, may_fail
        )
        if not power:
            return self._no_paths
        if earlier is None or moved > WARM * self._resolution:
            earlier = self._no_paths
        start = earlier[earlier[:, 1, 0] < (SETTLED * self._resolution) ** 2, 0]
        frame = Frame(signal, weights, self._slopes, self._wavenumbers, self._diffuse, self._model_error)
        found = find_paths(frame, self._codebook, noise, self._room, start, self._drift)
        found[:, 2] *= power
        return found


def make_links(site: Site) -> list[Link]:
    """The links whose paths can be found. Raises `Unsupported` if they cannot place a UE."""
    if piloted := [name for name, stream in site.streams.items() if stream.kind == "pilots"]:
        raise Unsupported(f"{piloted[0]} holds pilots, not each element's channel: use bayes")
    links, reasons = [], []
    for name in sorted(site.streams):
        try:
            links.append(Link(site, name))
        except Unsupported as reason:
            reasons.append(str(reason))
    if links:
        usable = replace(site, streams={link.name: link.stream for link in links})
        probes = site.area.low + site.area.size * np.array([[0.31, 0.58, 0.23], [0.83, 0.19, 0.67]])
        if np.isfinite(position_bound(usable, probes)).any():
            return links
        reasons.append(
            f"the lengths and angles of {' and '.join(usable.streams)} do not determine a position"
        )
    raise Unsupported("; ".join(reasons))


def _middle(points: FloatArray) -> IntArray:
    """The indices of the `MAX_ELEMENTS` points nearest the centre, in order."""
    return np.sort(np.argsort(np.linalg.norm(points - points.mean(0), axis=1), kind="stable")[:MAX_ELEMENTS])


def _axes(points: FloatArray) -> FloatArray:
    """Unit vectors that span the points, shape (0 to 3, 3). For a grid they follow its rows and columns."""
    axes, rest = [], points - points[0]
    least = 1e-3 * np.abs(rest).max()
    while (beyond := np.flatnonzero(np.linalg.norm(rest, axis=1) > least)).size:
        axes.append(rest[beyond[0]] / np.linalg.norm(rest[beyond[0]]))
        rest = rest - np.outer(rest @ axes[-1], axes[-1])
    return np.reshape(axes, (-1, 3))


def _period(slopes: FloatArray, longest: float) -> float:
    """The least x for which exp(j x slopes) is the same everywhere, if the slopes lie on a lattice."""
    gaps = np.diff(np.sort(slopes))
    gap = gaps[gaps > 1e-3 * gaps.max()].min()
    on_lattice = np.allclose(gaps / gap, np.rint(gaps / gap), rtol=0, atol=1e-2)
    return float(min(2 * np.pi / gap, longest) if on_lattice else longest)


def _leg(stream: Stream, points: FloatArray) -> ComplexArray:
    """What undoes a surface's known leg to each port, eq. (5), and sums the ports at unit noise."""
    if stream.kind != "ris":
        return np.ones((1, len(points), len(stream.frequencies)), np.complex64)
    turns = (
        np.linalg.norm(stream.ports[:, None] - points, axis=-1)[..., None]
        * stream.frequencies
        / SPEED_OF_LIGHT
    )
    return (np.exp(2j * np.pi * turns) / np.sqrt(len(stream.ports))).astype(np.complex64)


def _model_error(slopes: FloatArray, wavenumbers: FloatArray, distance: float) -> float:
    """The share of a path's energy that beam squint and a curved wavefront can put in one false path."""
    squint = slopes.var(1).sum() * (wavenumbers.std() / wavenumbers.mean()) ** 2
    curvature = np.var((slopes**2).sum(0) / (2 * wavenumbers.mean() * max(distance, 1e-3)))
    return float(np.clip((squint + curvature) / 6, *MODEL_ERRORS))


def _whitening(stream: Stream, elements: IntArray) -> tuple[float, FloatArray]:
    """The least noise variance of the elements, and the weights that give all of them that one."""
    variances = np.ravel(stream.noise_variance)
    if stream.kind != "dma" or len(variances) == 1 or not variances.min():
        return float(variances.mean()), np.ones(len(elements))
    return float(variances.min()), np.sqrt(variances.min() / variances[elements])


def _diffuse(wavenumbers: FloatArray, leg_error: float, distance: float) -> FloatArray:
    """Spectra that span a term at zero length, give or take the error of the leg that was undone."""
    if distance * np.ptp(wavenumbers) < 2 * np.pi:  # in so narrow a band the paths are flat too
        return np.empty((0, len(wavenumbers)))
    # Waves over three standard deviations of that error, each as strong as it is likely.
    errors = np.linspace(0, 3, 32)[:, None]
    waves = np.exp(-(errors**2) / 4 + 1j * leg_error * errors * wavenumbers)
    _, strengths, spectra = np.linalg.svd(np.vstack([waves.real, waves.imag]), full_matrices=False)
    return np.ascontiguousarray(spectra[strengths**2 > 1e-3 * strengths[0] ** 2])
