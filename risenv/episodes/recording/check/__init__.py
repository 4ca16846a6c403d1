"""Checking CSI against its truth: how well the line of sight fits, and what fits far better."""

from risenv.episodes.recording.check.findings import Finding, examine
from risenv.episodes.recording.check.sample import choose_steps

__all__ = ["Finding", "choose_steps", "examine"]
