"""What a user may choose, and what the site decides."""

from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, Field

from risenv.errors import Unsupported
from risenv.site import Site
from trackers.training import Options


class Setup(BaseModel, frozen=True):
    """What sizes the network.

    Attributes:
        grid: The RIS's rows and columns.
        pilots: In a frame.
        frames: In an episode.
        still: Whether the channel is on one subcarrier and holds for the episode.
        noise: The standard deviation of a sample's noise in physical units, which is the network's unit.
    """

    band: str
    grid: tuple[int, int]
    pilots: int
    frames: int
    still: bool
    noise: float

    @property
    def elements(self) -> int:
        return self.grid[0] * self.grid[1]


class ActiveLSTMOptions(Options, frozen=True):
    """Sizes and schedule.

    Attributes:
        patterns: `active` chooses each frame's from the pilots so far. The paper's two baselines fix them
            beforehand: a `learned` codebook, or a `random` one.
        width: Of the LSTM.
        templates: For a still UE, the parts of the area whose typical channels the pilots are compared
            with. With 0 the LSTM reads the pilots alone, as in the paper.
        updates: Steps of the optimiser.
        batch_size: Episodes in an update; by default 256 for a still UE, and otherwise 64.
        setup: Training sets it from the site.
    """

    shaping: ClassVar[tuple[str, ...]] = ("patterns", "width", "templates", "setup")
    patterns: Literal["active", "learned", "random"] = "active"
    width: Annotated[int, Field(ge=1, le=4096)] = 96
    templates: Annotated[int, Field(ge=0, le=8192)] = 400
    updates: Annotated[int, Field(ge=1)] = 12_000
    batch_size: Annotated[int, Field(ge=1)] | None = None
    learning_rate: Annotated[float, Field(gt=0)] = 5e-3
    setup: Setup | None = None


def sole_band(site: Site) -> str:
    """The band whose pilots are all that the site measures. Any other site is declined."""
    if len(site.streams) != 1 or not site.pilots:
        raise Unsupported("active-lstm needs a site with one stream, of pilots, such as RISSense.")
    ((band, pilots),), (stream,) = site.pilots.items(), site.streams.values()
    if pilots.waveguide is not None or len(pilots.surfaces) != 1 or stream.shape[:2] != (1, 1):
        raise Unsupported("active-lstm needs one RIS, and one antenna at the UE and at the receiver.")
    return band
