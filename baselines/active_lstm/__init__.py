"""Zhang, Jiang and Yu's recurrent network for active sensing (arXiv 2312.09002)."""

from baselines.active_lstm.tracker import ActiveLSTM

__all__ = ["ActiveLSTM"]
