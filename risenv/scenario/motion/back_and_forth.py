"""The "chaotic UE tracks" of Hu et al. (2024), Table II."""

from typing import Literal

import numpy as np

from risenv.arrays import FloatArray, IntArray
from risenv.numerics.jit import compiled
from risenv.numerics.random import derive, uniform
from risenv.scenario.fields import Share, SpeedRange
from risenv.scenario.motion.model import FREE, MotionModel, Track
from risenv.scenario.motion.straight import line
from risenv.site import Site


class BackAndForth(MotionModel):
    """Along a straight track, turning round at each frame with probability `p_reverse`."""

    kind: Literal["back_and_forth"] = "back_and_forth"
    speed: SpeedRange = (0.0, 10.0)
    p_reverse: Share = 0.1

    def draw(self, site: Site, key: int) -> Track:
        forward, turns = line(site, key, self.speed), derive(key, FREE)
        walk = np.array([0, 0, 1])
        return lambda times: forward(_net_times(times, site.frame, self.p_reverse, turns, walk))


@compiled
def _net_times(times: FloatArray, frame: float, p_reverse: float, key: int, walk: IntArray) -> FloatArray:
    """Seconds gone forward less seconds gone back. `walk` keeps (frames, net frames, sense) between calls."""
    net = np.empty(len(times))
    for step in range(len(times)):
        while (walk[0] + 1) * frame <= times[step]:
            walk[0] += 1
            walk[1] += walk[2]
            if uniform(key, walk[0]) < p_reverse:
                walk[2] = -walk[2]
        net[step] = walk[1] * frame + walk[2] * (times[step] - walk[0] * frame)
    return net
