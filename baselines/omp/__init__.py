"""The textbook tracker: a beam sweep, orthogonal matching pursuit and an extended Kalman filter."""

from baselines.omp.tracker import OMPKalman

__all__ = ["OMPKalman"]
