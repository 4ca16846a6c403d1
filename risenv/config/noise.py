"""The `[noise]` table."""

from typing import Annotated, ClassVar

from pydantic import Field

from risenv.scenario.band import Band
from risenv.scenario.fields import Decibels, Flag, OrOff, Real, Section

THERMAL_NOISE = 1.380649e-23 * 290 * 1e3
"""kT at 290 K, in milliwatts a hertz."""

LEVELS = ("variance", "snr_db", "power_dbm")
_BUDGET = ("noise_figure_db", "pilot_seconds")


class Noise(Section):
    """One of `LEVELS` sets the noise: an SNR of `reference`, a physical variance, or a link budget."""

    alternatives: ClassVar = {
        "snr_db": ("variance", "power_dbm", *_BUDGET),
        "variance": ("power_dbm", *_BUDGET),
        "power_dbm": ("variance",),
    }

    enabled: Flag = True
    snr_db: Decibels = 10.0
    reference: Annotated[str, Field(strict=True)] = "each"
    variance: Annotated[Annotated[Real, Field(gt=0, le=1)] | None, OrOff] = None
    power_dbm: Annotated[Decibels | None, OrOff] = None
    noise_figure_db: Annotated[Real, Field(ge=0, le=100)] = 7.0
    pilot_seconds: Annotated[Annotated[Real, Field(ge=1e-12, le=1e3)] | None, OrOff] = None

    def idle_keys(self) -> dict[str, str]:
        if not self.enabled:
            return dict.fromkeys([*LEVELS, "reference", *_BUDGET], "enabled")
        if self.power_dbm is not None:
            return {"reference": "power_dbm"}
        return dict.fromkeys(_BUDGET, "power_dbm") | (
            {} if self.variance is None else {"reference": "variance"}
        )

    def at_one_milliwatt(self, band: Band) -> float:
        """The variance of a sample, relative to unit gain, if antennas and subcarriers share 1 mW."""
        samples = band.subcarriers * band.ue.antennas
        seconds = self.pilot_seconds or samples / band.bandwidth
        return THERMAL_NOISE * 10 ** (self.noise_figure_db / 10) * samples / seconds
