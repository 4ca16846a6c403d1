"""How the UE moves. A new model is one file with a `MotionModel`, and its name in `Motion`."""

from typing import TYPE_CHECKING

from risenv.scenario.fields import one_of
from risenv.scenario.motion.back_and_forth import BackAndForth
from risenv.scenario.motion.bezier import Bezier
from risenv.scenario.motion.listed import Listed
from risenv.scenario.motion.model import MotionModel
from risenv.scenario.motion.still import Still
from risenv.scenario.motion.straight import Straight

if TYPE_CHECKING:
    Motion = MotionModel
else:
    Motion = one_of(Straight, BackAndForth, Bezier, Still, Listed)
