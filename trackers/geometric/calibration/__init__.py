"""What labelled periods show of the hardware: `phases` of the antennas, then the links' `errors`."""

from trackers.geometric.calibration.stored import Calibration

__all__ = ["Calibration"]
