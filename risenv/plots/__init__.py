"""Figures for papers, drawn from results.

Each function draws on `ax`, or else on a new figure that pyplot does not manage, and returns the axes.
A tracker is a row of the tables, over its training seeds. One with an unfinished or failed seed is left out.
"""

from risenv.plots.coverage import coverage_map
from risenv.plots.curves import cdf, sweep
from risenv.plots.maps import error_map, track

__all__ = ["cdf", "coverage_map", "error_map", "sweep", "track"]
