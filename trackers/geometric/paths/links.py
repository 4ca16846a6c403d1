"""A stream as the tracker sees it: one array that listens to the UE, and how to find its paths."""

import math

import numpy as np

from risenv.arrays import SPEED_OF_LIGHT, ComplexArray, FloatArray, IntArray, as_complex
from risenv.errors import RisenvError, Unsupported
from risenv.site import Site, Stream
from trackers.geometric.paths.codebook import make_codebook
from trackers.geometric.paths.combining import combine
from trackers.geometric.paths.detection import find_paths
from trackers.geometric.paths.fitting import Frame
from trackers.geometric.paths.layout import (
    alias_period,
    array_axes,
    curvature,
    middle,
    model_error,
    sidelobes,
    spanning_axes,
)

MAX_ALIASES = 16
MAX_CURVATURE = 4.0  # radians by which a wavefront may depart from a plane, on average over an array
MAX_PATHS, FEW_PATHS = 24, 16
LARGE_FRAME = 4096  # samples; more than this separate the line of sight from weak paths left unfitted
WARM = 0.6  # a frame starts from the last one's paths if the UE has moved under this share of the resolution
SETTLED = 0.05  # and from those whose length was known to this share of it
UNALIASED = 4.0  # a period that no two cosines are apart
DEPARTURE = 4  # the last of a path's quantities

GEOMETRY = np.dtype(
    [
        ("clock", np.int64),  # its index among a track's clocks
        ("errors", np.int64),  # where its errors start among the shared unknowns
        ("origin", np.float64, 3),  # the array's centre
        ("axes", np.float64, (3, 3)),  # two along the array, and its normal
        ("ue_centre", np.float64, 3),
        ("ue_axis", np.float64, 3),
        # Of the length, the cosines of arrival along `axes` and the cosine of departure; 0 if not measured.
        ("periods", np.float64, 5),
        ("reach", np.float64),  # the longest path that is looked for
    ]
)


class Link:
    """One stream. Raises `Unsupported` if its paths cannot be found.

    Args:
        port_phases: Each port's phase offset in radians, where a calibration has found them.

    Attributes:
        geometry: A record of type `GEOMETRY`.
        measured: Which of the five quantities of `periods` its paths have.
        receiver: The band and the receiver's name. Links that have the same share a clock.
        device: What holds its array: that receiver, or a surface, which several receivers may hear.
        skews: The standard deviations of the cosines of arrival for a degree of phase offsets, shape (3,).
        skew: The largest of them for the offsets that are left.
    """

    def __init__(self, site: Site, name: str, port_phases: FloatArray | None = None) -> None:
        self.name, self.stream, self.port_phases = name, site.streams[name], port_phases
        stream, limits = self.stream, site.tolerances
        self.band = site.bands.index(stream.band)
        self.receiver = (stream.band, stream.receiver)
        if stream.amplitude_only:
            raise Unsupported(f"{name} has amplitudes alone, and paths need phases")
        if np.ptp(stream.frequencies) == 0:
            raise Unsupported(f"{name} has one subcarrier, and a path's length needs two or more")
        points = stream.ports if stream.elements is None else stream.elements.reshape(-1, 3)
        axes, self._elements = array_axes(points), middle(points)
        port_of = self._elements // (len(points) // len(stream.ports) if stream.kind == "dma" else 1)
        points = points[self._elements]
        in_line = len(spanning_axes(stream.ue_offsets)) < 2
        antennas = stream.ue_offsets if in_line else stream.ue_offsets[:1]
        ue_axes, self._antennas = spanning_axes(antennas), len(antennas)
        self.measured = np.array([0, *range(1, 1 + len(axes)), *[DEPARTURE] * len(ue_axes)])

        wavenumbers = 2 * np.pi * stream.frequencies / SPEED_OF_LIGHT
        self._wavenumbers = wavenumbers - wavenumbers.mean()
        arrival = wavenumbers.mean() * axes @ (points - points.mean(0)).T
        departure = wavenumbers.mean() * ue_axes @ (antennas - antennas.mean(0)).T
        self._slopes = np.vstack([np.tile(arrival, len(antennas)), np.repeat(departure, len(points), axis=1)])

        early = 4 * SPEED_OF_LIGHT * math.hypot(limits.timing_jitter, limits.clock_bias, limits.cable_delay)
        distance = float(np.linalg.norm(points.mean(0) - site.area.centre))
        reach = distance + 3 * max(float(np.linalg.norm(site.area.size)), distance / 2) + 2 * early
        periods = [
            alias_period(self._wavenumbers, 4 * reach),
            *(alias_period(row, UNALIASED) for row in self._slopes),
        ]
        if len(axes) > 1 and np.pi / (periods[1] * periods[2]) > MAX_ALIASES:
            raise Unsupported(
                f"the sampled elements of {name} are {1 / min(periods[1:3]):.1f} wavelengths apart, "
                f"which gives a direction over {MAX_ALIASES} aliases"
            )
        if curvature(arrival, wavenumbers, distance).mean() > MAX_CURVATURE:
            raise Unsupported(
                f"the antennas of {name} are too far apart for a wavefront to be flat across them"
            )
        self._codebook = make_codebook(name, self._wavenumbers, arrival, departure, periods, -early, reach)

        self.geometry = geometry = np.zeros((), GEOMETRY)
        geometry["reach"], geometry["periods"][self.measured] = reach, periods
        geometry["origin"], geometry["axes"][: len(axes)] = points.mean(0), axes
        geometry["axes"][2] = np.cross(*geometry["axes"][:2])
        geometry["ue_centre"], geometry["ue_axis"] = antennas.mean(0), ue_axes.sum(0)

        self.device = (stream.band, str(points.mean(0).round(3))) if stream.kind == "ris" else self.receiver

        self._leg, self.skews = _leg(stream, points), np.zeros(3)
        unknown_deg = 0.0 if stream.kind == "ris" or port_phases is not None else limits.antenna_phase_deg
        if port_phases is not None:
            undone = port_phases[:, None] if stream.kind == "ris" else port_phases[port_of]
            self._leg *= np.exp(-1j * undone[..., None]).astype(np.complex64)
        if stream.kind != "ris" and len(axes):
            by_port = np.linalg.pinv(arrival.T) @ (port_of[:, None] == np.arange(len(stream.ports)))
            self.skews[: len(axes)] = np.radians(np.linalg.norm(by_port, axis=1))
        self.skew = float(self.skews.max() * unknown_deg)
        self._depth_variance = (self.skews[2] * unknown_deg) ** 2  # it has no offset among the link's errors

        leg_error = limits.position_error if stream.kind == "ris" else 0.0
        self._diffuse = _diffuse(self._wavenumbers, leg_error, distance)
        self._model_error = max(
            model_error(arrival, wavenumbers, distance),
            sidelobes(len(stream.ports), len(axes), unknown_deg),
        )
        self._noise, self._weights = _whitening(stream, self._elements)
        self._evm = 0.0 if limits.evm_db is None else 10 ** (limits.evm_db / 10)
        self.resolution = 2 * np.pi / np.ptp(wavenumbers)
        self._drift = min(5 * SPEED_OF_LIGHT * limits.timing_jitter, periods[0] / 2)
        small = len(antennas) * len(points) * len(wavenumbers) <= LARGE_FRAME
        self._room = MAX_PATHS if small and len(axes) > 1 else FEW_PATHS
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
        if earlier is None or moved > WARM * self.resolution:
            earlier = self._no_paths
        start = earlier[earlier[:, 1, 0] < (SETTLED * self.resolution) ** 2, 0]
        frame = Frame(signal, weights, self._slopes, self._wavenumbers, self._diffuse, self._model_error)
        found = find_paths(frame, self._codebook, noise, self._room, start, self._drift)
        found[:, 2] *= power
        if self._depth_variance:
            found[:, 1, 3] += self._depth_variance
        return found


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
