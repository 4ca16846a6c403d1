"""The options of X²Track, and of the baselines that share its frame encoders."""

from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import Field

from trackers.training import Options, Schedule
from trackers.x2track.frames import Domain

Method = Literal["x2track", "finetune", "uda", "sda", "semi-sda"]
EXACT_SHARE = 0.08
USUAL_SAMPLES, FRAME_EPOCHS, EPOCHS = 100_000, 5, 12


class X2TrackOptions(Options, frozen=True):
    """docs/reproduction.md explains each one."""

    shaping: ClassVar[tuple[str, ...]] = ("domain", "width")
    domain: Domain = "delay"
    width: int = Field(48, ge=2, le=1024)

    start: str | None = None
    frames: str | None = None
    frame_epochs: int | None = Field(None, ge=0)
    epochs: int | None = Field(None, ge=0)
    frozen: bool = False

    method: Method = "x2track"
    adapt_epochs: int = Field(10, ge=1)
    adapt_steps: int = Field(60, ge=1)
    domain_weight: float = Field(0.1, ge=0)

    optimiser: Literal["soap", "adam"] = "soap"
    frame_rate: float = Field(6e-3, gt=0)
    learning_rate: float = Field(2e-3, gt=0)
    adapt_rate: float = Field(1e-3, gt=0)
    regressor_rate: float = Field(2e-2, gt=0)
    weight_decay: float = Field(0.1, ge=0)
    batch: int = Field(512, ge=1)

    def pretraining_schedules(self, parts: int, samples: float) -> tuple[Schedule, Schedule]:
        """Unless told, small data get more epochs, and large data enough to read each part twice."""
        stretch = min(max((USUAL_SAMPLES / samples) ** 0.5, 1), 4)
        first = int(FRAME_EPOCHS * stretch) if self.frame_epochs is None else self.frame_epochs
        second = max(int(EPOCHS * stretch), 2 * parts) if self.epochs is None else self.epochs
        return self._schedule(first, self.frame_rate), self._schedule(second, self.learning_rate)

    def adaptation_schedule(self, lost: float) -> Schedule:
        """The rates fall with the root of `lost`: long steps would undo what a small shift left intact.

        Args:
            lost: The error in the target before adaptation, as a share of the error of the area's centre.
        """
        factors = {"network.regressor.": self.regressor_rate / self.adapt_rate}
        rate = self.adapt_rate * min(lost, 1) ** 0.5
        return replace(self._schedule(self.adapt_epochs, rate), rate_factors=factors)

    def _schedule(self, epochs: int, learning_rate: float) -> Schedule:
        return Schedule(epochs, learning_rate, self.weight_decay, self.optimiser, exact_share=EXACT_SHARE)
