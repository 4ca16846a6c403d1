"""Antennas and surfaces. A new type of surface is one file with a `Panel`, and its name in `Surface`."""

from typing import TYPE_CHECKING

from risenv.scenario.fields import one_of
from risenv.scenario.hardware.antennas import ArrayReceiver
from risenv.scenario.hardware.dma import DMA
from risenv.scenario.hardware.panel import Panel
from risenv.scenario.hardware.ris import RIS

if TYPE_CHECKING:
    Receiver = ArrayReceiver | DMA
    Surface = Panel
else:
    Receiver = one_of(ArrayReceiver, DMA)
    Surface = one_of(RIS)
