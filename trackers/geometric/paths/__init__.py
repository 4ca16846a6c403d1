"""From a frame of CSI to its paths: each one's length, directions and power."""
