"""The steering environment."""

import math
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from risenv.arrays import ComplexArray, FloatArray
from risenv.envs.arguments import check_render_mode, read_options, real_array, wrong_action
from risenv.envs.rendering.history import History
from risenv.episodes.sources import EnvLike, Overrides, open_source
from risenv.episodes.splits import FREE_PLAY, MOST_EPISODES
from risenv.episodes.steering import Course, SteeringSource
from risenv.errors import RisenvError
from risenv.measurement.beams.combining import POWER_RANGE
from risenv.measurement.beams.controls import HISTORY
from risenv.numerics.jit import compiled

if TYPE_CHECKING:
    from risenv.envs.steering.picture import BeamPicture


class SteeringEnv(gym.Env[FloatArray, FloatArray]):
    """Keep the beam of a RIS or a DMA on a moving user.

    The observation is flat. It has these rows for each of the last four steps, the newest first, and
    `site.controls.unpack` takes it apart. A RIS has two axes, and a DMA one.

    | observation | size | meaning |
    |---|---|---|
    | direction | axes | the beam's direction cosines |
    | action | as the action | the action that led here, clipped |
    | power | 1 + 2 · axes | log10(power / noise floor) of the beam, and of probes half a beam to each side |

    | | |
    |---|---|
    | action | the turn in beam widths, or with `steering.action = "phases"` each element's phase |
    | reward | the mean over subcarriers of log2(1 + SNR), after the user has moved on by one frame |
    | info | `position` (3,); `los`; `aimed_rate`, the reward of a beam aimed right at the user |
    | end | `truncated` after `episode.duration` |

    `reset` takes the options `episode` and `trajectory`, as the tracking environment does.

    Args:
        variant: A variant's id, or a TOML file that has a `[steering]` table.
        config: Overrides.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012 (as the base class has it)

    def __init__(
        self, variant: EnvLike = "RISBeam", config: Overrides | None = None, render_mode: str | None = None
    ) -> None:
        check_render_mode(render_mode)
        source = open_source(variant, config)
        if not isinstance(source, SteeringSource):
            raise RisenvError(f"{source.name} is a tracking task: it has nothing to steer.")
        self.source, self.site, self.render_mode = source, source.site, render_mode
        controls = self.site.controls
        self._widths, self._as_phases = np.array(controls.widths), controls.action == "phases"
        self._steps, self._shape = source.config.episode.frames, (controls.action_size,)
        self._first_power = len(self._widths) + controls.action_size

        bounds = np.ones((2, HISTORY * (self._first_power + 1 + 2 * len(self._widths))), np.float32)
        bounds[0] = -1
        controls.unpack(bounds).power.T[:] = POWER_RANGE
        self.observation_space, self.action_space = spaces.Box(*bounds), spaces.Box(-1, 1, self._shape)
        self._rows = np.zeros_like(bounds[0]).reshape(HISTORY, -1)
        self._course: Course | None = None
        self._frame = self._steps
        self._history = History()
        self._picture: BeamPicture | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_picture": None}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[FloatArray, dict[str, Any]]:
        super().reset(seed=seed)
        episode, trajectory = read_options(options)
        split, index = episode or (FREE_PLAY, int(self.np_random.integers(MOST_EPISODES)))
        self._course = Course(self.source, split, index, trajectory)
        self._frame, self._history = 0, History()
        self._direction = self._course.acquisition().clip(-1, 1)
        self._beam = self.site.controls.aim(self._direction, self._direction)
        _apply(self._rows, self._direction, self._beam, self._widths, self._as_phases)
        _, info = self._measure(self._course)
        self._rows[1:] = self._rows[0]
        return self._rows.flatten(), info

    def step(self, action: FloatArray) -> tuple[FloatArray, float, bool, bool, dict[str, Any]]:
        if self._course is None or self._frame == self._steps:
            raise gym.error.ResetNeeded("No episode is running: call reset() before step().")
        values = real_array(action, self._shape)
        if values is None or not _apply(
            self._rows, self._direction, beam := values.astype(float), self._widths, self._as_phases
        ):
            raise wrong_action(action, f"finite numbers of shape {self._shape}")
        self._frame, self._beam = self._frame + 1, beam
        rate, info = self._measure(self._course)
        return self._rows.flatten(), rate, False, self._frame == self._steps, info

    def _measure(self, course: Course) -> tuple[float, dict[str, Any]]:
        self._now = position, user, los, paths, diffuse, key = course.at(self._frame)
        powers, beam = self._rows[0, self._first_power :], self._beam if self._as_phases else self._direction
        rate, aimed = self.source.beamformer.measure(powers, beam, self._as_phases, user, paths, diffuse, key)
        if self.render_mode:
            self._history.add(self._frame * self.site.frame, position)
            self._history.recent[-1][4:] = rate, aimed, los
        return rate, {"position": position.copy(), "los": los, "aimed_rate": aimed}

    def weights(self) -> ComplexArray:
        """What multiplies each element's field now, shape (elements,): a RIS's reflection coefficient, or
        the conjugate of a DMA's ½(j + e^{jφ})."""
        return self.source.beamformer.weights(
            self._beam if self._as_phases else self._direction, self._as_phases
        )

    def oracle_action(self) -> FloatArray:
        """The action that aims at where the user will be next, as far as one step can."""
        if self._course is None or self._frame == self._steps:
            raise gym.error.ResetNeeded("No episode is running: call reset() first.")
        return self.site.controls.aim(self._course.at(self._frame + 1).direction, self._direction)

    def render(self) -> Any:
        """The beam's footprint and the user on the plan of the site, beside the weights and the rate."""
        if not self.render_mode:
            return None
        if self._course is None:
            raise gym.error.ResetNeeded("No episode is running: call reset() before render().")
        if self._picture is None:
            from risenv.envs.steering.picture import BeamPicture  # loads matplotlib

            self._picture = BeamPicture(self.source)
        return self._picture.draw(self._history, self.weights(), self._now)


@compiled
def _apply(
    rows: FloatArray, direction: FloatArray, action: FloatArray, widths: FloatArray, as_phases: bool
) -> bool:
    """Clip an action, turn the beam by it, and start a new row. If it is not finite, change nothing."""
    for value in action:
        if not math.isfinite(value):
            return False
    for row in range(len(rows) - 1, 0, -1):
        for column in range(rows.shape[1]):
            rows[row, column] = rows[row - 1, column]
    for index in range(len(action)):
        rows[0, len(direction) + index] = action[index] = min(max(action[index], -1.0), 1.0)
    square = 0.0
    for axis in range(len(direction)):
        direction[axis] += 0.0 if as_phases else action[axis] * widths[axis]
        square += direction[axis] ** 2
    for axis in range(len(direction)):
        direction[axis] /= math.sqrt(max(square, 1.0))
        rows[0, axis] = direction[axis]
    return True
