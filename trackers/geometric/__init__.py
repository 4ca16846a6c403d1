"""A training-free tracker: it resolves the paths in each frame and fits a track to them, a stage to a file.

- `paths/`: `selection`, `links` and `layout` read the site; then for each frame `combining`, and `detection`
  with its `fitting`.
- `track/`: `sightings` keeps the paths, and `state` lays out the unknowns. `solver` states the cost, of
  `likelihood` and `priors`, and minimises it. `search` and `attitude` propose tracks and `hypotheses` follows
  them; `uncertainty` says how well; `smoothing` fits the whole period, with `landmarks`.
- `calibration/` fits the hardware's errors.
"""

from trackers.geometric.tracker import Geometric

__all__ = ["Geometric"]
