"""What makes a tracking environment usable for reinforcement learning. None of it imports torch."""

from risenv.rl.adapter import PolicyTracker
from risenv.rl.wrappers import CompactCsi, PointedPilots, ScaledActions, wrap_sensing, wrap_tracking

__all__ = ["CompactCsi", "PointedPilots", "PolicyTracker", "ScaledActions", "wrap_sensing", "wrap_tracking"]
