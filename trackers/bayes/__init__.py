"""`bayes`: a belief over the UE's motion, weighed by the streams' likelihood, that chooses its own pilots."""

from trackers.bayes.tracker import Bayes

__all__ = ["Bayes"]
