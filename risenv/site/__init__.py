"""What an operator knows of a deployment, which is all that a tracker is told."""

from dataclasses import dataclass, field
from typing import Literal

from risenv.arrays import FloatArray
from risenv.site.fixed import Fixed
from risenv.site.pilots import Pilots as Pilots

StreamKind = Literal["direct", "ris", "dma", "pilots"]


@dataclass(frozen=True, eq=False)
class Area(Fixed):
    """The box that holds the UE, with corners of shape (3,) in metres. It may be flat along any axis."""

    low: FloatArray
    high: FloatArray

    @property
    def centre(self) -> FloatArray:
        return (self.low + self.high) / 2

    @property
    def size(self) -> FloatArray:
        return self.high - self.low

    @property
    def free_axes(self) -> list[int]:
        """Those along which it is not flat: thicker than a millimetre."""
        return [axis for axis in range(3) if self.size[axis] > 1e-3]

    @property
    def chi_square_95(self) -> float:
        """The squared Mahalanobis distance that bounds a Gaussian's 95% region over `free_axes`."""
        return (0.0, 3.841459, 5.991465, 7.814728)[len(self.free_axes)]


@dataclass(frozen=True, eq=False)
class Stream(Fixed):
    """One link of one band, or all its links under the pilots' patterns.

    Positions are nominal, in metres, and after striding.

    Attributes:
        shape: (ue antennas, ports, elements, subcarriers, 2). Pilots take the place of elements.
        carrier: In Hz.
        frequencies: Absolute, in Hz, shape (subcarriers,).
        scale: Physical CSI is the observed CSI times this.
        noise_variance: Of one complex sample in observed units; shape (ports, elements) for a DMA
            with chain noise, and (ports, pilots) for a DMA's pilots under the codebook.
        ue_offsets: From the UE's position to its antennas in its own frame, shape (antennas, 3).
        ports: Receive antennas, or the centres of a DMA's strips, shape (ports, 3).
        elements: Shape (elements, 3) for a RIS, (ports, elements, 3) for a DMA, and otherwise None.
        normal: The unit vector that the surface faces, shape (3,); None where `elements` is.
        grid: The (rows, columns) of the sampled elements, which are numbered row by row.
        receiver: Its name; empty for a band's `receiver`. Its streams in a band share a clock and a phase.
        port_grid: The (rows, columns) of the ports, numbered row by row; None if they form no known grid.
        measured: Whether its CSI came through `write_recording`, and not from the simulator.
        amplitude_only: Whether it has no phases: the real part is the amplitude, and the imaginary part is 0.
        incomplete: Whether some samples are missing at steps at which its band is scheduled. Those are 0.
    """

    band: str
    kind: StreamKind
    shape: tuple[int, int, int, int, int]
    carrier: float
    frequencies: FloatArray
    scale: float
    noise_variance: float | FloatArray
    ue_offsets: FloatArray
    ports: FloatArray
    elements: FloatArray | None
    normal: FloatArray | None
    grid: tuple[int, int]
    receiver: str = ""
    port_grid: tuple[int, int] | None = None
    measured: bool = False
    amplitude_only: bool = False
    incomplete: bool = False


@dataclass(frozen=True)
class Tolerances:
    """The hardware's stated imperfections: their sizes, never their drawn values.

    Attributes:
        timing_jitter: Standard deviation of a delay drawn per frame, band and receiver, in seconds.
        clock_bias: Standard deviation of a delay drawn per episode and receiver, which the bands share.
        random_phase: Whether each frame of each band has an unknown common phase.
        evm_db: Noise power relative to the mean power of a stream's frame, or None.
        position_error: How far each receiver and surface is from its nominal position, in metres.
        tilt_error_deg: How far each is turned about its centre, in degrees.
        gain_db: Standard deviation of a gain drawn per episode, which all streams share.
        antenna_phase_deg: Standard deviation of each receive port's fixed phase offset.
        cable_delay: Standard deviation of each stream's fixed delay, in seconds.
    """

    timing_jitter: float = 0.0
    clock_bias: float = 0.0
    random_phase: bool = False
    evm_db: float | None = None
    position_error: float = 0.0
    tilt_error_deg: float = 0.0
    gain_db: float = 0.0
    antenna_phase_deg: float = 0.0
    cable_delay: float = 0.0


@dataclass(frozen=True, eq=False)
class Site:
    """A deployment. It holds no seed, scatterer or calibration error.

    Attributes:
        duration: Of a tracking period, in seconds.
        frame: The time between two chances to transmit, in seconds.
        bands: Names by ascending carrier: the order of `scheduled` and `probed`.
        pilots: By band, for those that are measured through patterns.
        orientation_known: Whether the UE's own frame is always the site's.
    """

    area: Area
    duration: float
    frame: float
    bands: tuple[str, ...]
    streams: dict[str, Stream]
    tolerances: Tolerances = field(default_factory=Tolerances)
    pilots: dict[str, Pilots] = field(default_factory=dict)
    orientation_known: bool = True
