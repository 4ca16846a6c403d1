"""A site as arrays that paths arrive at, and each stream as what orthogonal matching pursuit takes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from baselines.omp.pursuit import Angles, Dictionary, Path, pursue
from risenv.arrays import SPEED_OF_LIGHT, ComplexArray, FloatArray, IntArray
from risenv.errors import Unsupported
from risenv.site import Site, Stream

_FEWEST_PILOTS = 3
_FEWEST_TONES_TO_NOTCH = 8


@dataclass(frozen=True, eq=False)
class Aperture:
    """A RIS, or a receiver's antennas. Positions are in metres from the area's centre.

    Attributes:
        centre: Shape (3,).
        offsets: From the centre to the elements, shape (rows, columns, 3).
        steps: The phase step along rows and along columns is this (2, 3) times a path's unit direction.
        per_metre: The phase step along the subcarriers, for each metre of a path.
        level: In dB and observed units, of a line of sight from 1 m away.
        is_surface: Whether it is a RIS.
        is_isotropic: Whether its elements' gain is the same in all directions.
    """

    stream: Stream
    centre: FloatArray
    offsets: FloatArray
    steps: FloatArray
    per_metre: float
    level: float
    is_surface: bool
    is_isotropic: bool

    def curvature(self, focus: FloatArray) -> ComplexArray:
        """What a spherical wave from a point adds to a plane wave, shape (elements,)."""
        way, offsets = focus - self.centre, self.offsets.reshape(-1, 3)
        length = max(float(np.linalg.norm(way)), 1e-3)
        sag = (np.einsum("ij,ij->i", offsets, offsets) - (offsets @ way / length) ** 2) / (2 * length)
        radians = (-2 * np.pi * self.stream.carrier / SPEED_OF_LIGHT * sag).astype(np.float32)
        return np.cos(radians) + 1j * np.sin(radians)


class Listener:
    """Finds the paths in one stream. The UE's antennas, and the ports behind a RIS, are snapshots.

    Args:
        points: A grid over the area, from its centre, shape (points, 3).
    """

    def __init__(self, site: Site, name: str, points: FloatArray) -> None:
        self.name, self.stream = name, (stream := site.streams[name])
        if stream.amplitude_only:
            raise Unsupported(f"{name} has amplitudes alone, and angles and delays need phases.")
        self._evm = 0.0 if site.tolerances.evm_db is None else 10 ** (site.tolerances.evm_db / 10)
        self._noise = float(np.mean(stream.noise_variance))
        self._slots, self._spacing = _slots(name, stream.frequencies)
        self._ports, origin = stream.ports - site.area.centre, site.area.centre
        surfaces, has_direct = [], stream.kind == "direct"
        if stream.kind == "pilots":
            pilots = site.pilots[stream.band]
            if pilots.waveguide is None and pilots.count < _FEWEST_PILOTS + pilots.direct:
                raise Unsupported(
                    f"it needs {_FEWEST_PILOTS + pilots.direct} pilots a frame to find a direction."
                )
            if pilots.codebook is None:
                raise Unsupported(f"the patterns of {name} are unknown.")
            has_direct = pilots.direct
            for surface, span in zip(pilots.surfaces, pilots.spans, strict=True):
                elements = pilots.elements[span].reshape(*surface.grid, 3)
                surfaces.append(self._aperture(elements - origin, True, surface.pattern_exponent is None))
        elif stream.elements is not None:
            surfaces.append(self._aperture(stream.elements.reshape(*stream.grid, 3) - origin, True))
        if stream.kind == "dma" or (stream.kind == "pilots" and pilots.waveguide):
            raise Unsupported("its dictionary has no model of a DMA.")
        if stream.port_grid is None and _too_wide(self._ports, stream):
            raise Unsupported(f"the antennas of {name} are too far apart to hear a path at one delay.")

        # Antennas on no grid give no direction, and are snapshots too.
        array = (
            self._ports.reshape(*stream.port_grid, 3) if stream.port_grid else self._ports.mean(0)[None, None]
        )
        self._surfaces, self._direct = surfaces, [self._aperture(array, False)] * has_direct
        self.apertures = self._surfaces + self._direct
        self._angles = {each: _angles(each, points) for each in self.apertures}
        self._onward = self._onward_phases() if surfaces else np.ones(())
        # A diffuse term is flat over the subcarriers, and would take one path for each element.
        self._notched = stream.kind != "pilots" and len(self._slots) >= _FEWEST_TONES_TO_NOTCH

    def hear(
        self, csi: ComplexArray, patterns: ComplexArray | None, focus: FloatArray
    ) -> Iterator[tuple[Aperture, list[Path]]]:
        """Each aperture's paths in a frame (ue antennas, ports, elements or pilots, subcarriers).

        Args:
            patterns: The pilots' coefficients (pilots, elements), if the stream has pilots.
            focus: Where the UE is expected, for the curvature of its wave.
        """
        csi = np.nan_to_num(csi) if np.isnan(csi).any() else csi
        noise, tones = self._noise + self._evm * np.vdot(csi, csi).real / csi.size, csi.shape[-1]
        direct = csi.mean(axis=2) if self._direct else None
        if self._surfaces:
            bent = np.concatenate([each.curvature(focus) for each in self._surfaces])
            if patterns is None:
                weights, csi = None, csi * (self._onward * bent[:, None]).conj()
            else:
                weights = patterns * (self._onward * bent)
                if direct is not None:  # it is the same in every pilot
                    weights, csi = weights - weights.mean(axis=0), csi - csi.mean(axis=2, keepdims=True)
            yield from self._find(csi.reshape(-1, csi.shape[2], tones), self._surfaces, weights, noise)
        if direct is not None:
            bent = self._direct[0].curvature(focus)[:, None].conj()
            yield from self._find(
                direct.reshape(-1, len(bent), tones) * bent, self._direct, None, noise / csi.shape[2]
            )

    def onward(self, aperture: Aperture) -> float:
        """The metres that a path's delay still has after the aperture."""
        if self.stream.kind != "pilots" or not aperture.is_surface:
            return 0.0
        return float(np.linalg.norm(aperture.centre - self._ports.mean(axis=0)))

    def _find(
        self, samples: ComplexArray, apertures: list[Aperture], weights: ComplexArray | None, noise: float
    ) -> Iterator[tuple[Aperture, list[Path]]]:
        if self._notched:
            samples = samples - samples.mean(axis=-1, keepdims=True)
        dictionary = Dictionary(
            [self._angles[each] for each in apertures], self._slots, weights, self._notched
        )
        paths = pursue(samples, dictionary, noise)
        for index, aperture in enumerate(apertures):
            yield aperture, [path for path in paths if path.aperture == index]

    def _onward_phases(self) -> ComplexArray:
        """The known way from each element to the ports: for pilots at the carrier, shape (elements,), and
        otherwise (ports, elements, subcarriers)."""
        elements = np.concatenate([each.centre + each.offsets.reshape(-1, 3) for each in self._surfaces])
        lengths = np.linalg.norm(elements - self._ports[:, None], axis=-1) / SPEED_OF_LIGHT
        if self.stream.kind != "pilots":
            return np.exp(-2j * np.pi * lengths[..., None] * self.stream.frequencies).astype(np.complex64)
        radians = 2 * np.pi * self.stream.carrier * lengths
        ends = np.cumsum([each.offsets.size // 3 for each in self._surfaces])[:-1]
        if max(block.std(axis=1).max() for block in np.split(radians - radians.mean(axis=0), ends, 1)) > 1:
            raise Unsupported(f"the antennas of {self.name} are too far apart to share one beam of a RIS.")
        return np.exp(-1j * radians.mean(axis=0)).astype(np.complex64)

    def _aperture(self, elements: FloatArray, is_surface: bool, is_isotropic: bool = True) -> Aperture:
        stream, centre = self.stream, elements.mean(axis=(0, 1))
        if _too_wide(elements.reshape(-1, 3), stream):
            raise Unsupported(f"an array of {self.name} is too large for its bandwidth: its beam squints.")
        wavelength, counts = SPEED_OF_LIGHT / stream.carrier, np.array(elements.shape[:2])[:, None]
        steps = (np.array([elements[-1, 0], elements[0, -1]]) - elements[0, 0]) / np.maximum(counts - 1, 1)
        gain = wavelength / (4 * np.pi) / stream.scale
        if is_surface:
            gain *= wavelength / (4 * np.pi * np.linalg.norm(centre - self._ports.mean(axis=0)))
        return Aperture(
            stream,
            centre,
            elements - centre,
            2 * np.pi / wavelength * steps,
            -2 * np.pi * self._spacing / SPEED_OF_LIGHT,
            20 * np.log10(gain),
            is_surface,
            is_isotropic,
        )


def _too_wide(points: FloatArray, stream: Stream) -> bool:
    """Whether they are further apart than a delay that the band resolves."""
    return bool(np.linalg.norm(np.ptp(points, axis=0)) * np.ptp(stream.frequencies) > SPEED_OF_LIGHT)


def _slots(name: str, frequencies: FloatArray) -> tuple[IntArray, float]:
    """Each subcarrier's place on an even grid, and the grid's spacing in Hz."""
    if len(frequencies) == 1:
        return np.zeros(1, int), 0.0
    spacing = float(np.diff(frequencies).min())
    places = (frequencies - frequencies[0]) / (spacing or 1)
    if spacing <= 0 or places[-1] > 16 * len(places) or np.abs(places - np.rint(places)).max() > 0.01:
        raise Unsupported(f"the subcarriers of {name} are not on an even, ascending grid.")
    return np.rint(places).astype(int), spacing


def _angles(aperture: Aperture, points: FloatArray) -> Angles:
    ways = points - aperture.centre
    directions = ways / np.maximum(np.linalg.norm(ways, axis=1, keepdims=True), 1e-9)
    rows, columns, _ = aperture.offsets.shape
    return Angles.covering((rows, columns), directions @ aperture.steps.T)
