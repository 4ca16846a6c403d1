"""From the paths of many frames to a track."""
