"""From the field at the hardware to what a receiver reports: patterns, clocks and noise."""
