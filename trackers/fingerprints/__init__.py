"""Fingerprints of measured CSI, for the trackers that compare a frame with labelled ones."""

from trackers.fingerprints.metric import Metric, evidence, unit
from trackers.fingerprints.stored import Stored
from trackers.fingerprints.views import Views
from trackers.fingerprints.walks import Walks, tuning_sets

__all__ = ["Metric", "Stored", "Views", "Walks", "evidence", "tuning_sets", "unit"]
