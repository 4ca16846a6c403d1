"""The Cramér–Rao bound on a position."""
