"""The tracking environment."""

import copy
import math
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from risenv.arrays import Observation
from risenv.envs.arguments import OPTIONS, check_render_mode, read_options, real_array, wrong_action
from risenv.envs.playback import Playback
from risenv.envs.rendering import TrackView
from risenv.episodes.episode import Patterns
from risenv.episodes.probes import Probes
from risenv.episodes.simulator import Simulator
from risenv.episodes.sources import EnvLike, Overrides, open_source, require_episodes
from risenv.episodes.splits import FREE_PLAY, MOST_EPISODES, SPLITS
from risenv.site import Site

_LARGEST_CSI = 1e18  # noise has no bound, and this one's square is finite in float32
_FLAT_PADDING = 0.5  # metres


class TrackingEnv(gym.Env[Observation, Any]):
    """Estimate where a UE is from its uplink CSI.

    A step is the next frame in which the UE transmits.

    | observation | shape | meaning |
    |---|---|---|
    | `time` | (1,) | seconds into the period |
    | `scheduled` | (bands,) | 1 for each of `site.bands` that carries this frame |
    | `<band>_<link>` | (ue antennas, ports, elements, subcarriers, 2) | CSI / `scale`; zero if unscheduled |
    | `<band>_pilots` | (ue antennas, ports, pilots, subcarriers, 2) | in their place, with pilots |
    | `probed` | (bands,) | with pilots: 1 where the action's phases were used, 0 for the codebook |

    | | |
    |---|---|
    | action | the estimate (3,) in metres for the last observation; never clipped |
    | action, with pilots | `{"position": …, "<band>_phases": (pilots, elements)}`, the next frame's radians |
    | reward | minus its error, axial (L1/3) or Euclidean as the headline says; 0 in a recording's gaps |
    | info | `position`, the truth (3,) at the observation beside it; `los`, a flag for each stream |
    | end | `terminated` with an observation at `time = duration` in which nothing is scheduled |

    | option of `reset` | effect |
    |---|---|
    | `episode` | plays that episode of a split, as in `"test/12"` |
    | `trajectory` | holds the UE at a point (3,), or takes it through points (n, 3) at even times |
    | `<band>_phases` | the first frame's patterns |

    Args:
        variant: A variant's id, a TOML file or a recording, whose `train` split is played if it has one.
        config: Overrides.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012 (as the base class has it)

    def __init__(
        self, variant: EnvLike = "RISTrack", config: Overrides | None = None, render_mode: str | None = None
    ) -> None:
        check_render_mode(render_mode)
        self.source = open_source(variant, config)
        require_episodes(self.source)
        self.site: Site = copy.deepcopy(self.source.site)  # a tracker may change the one that it is given
        self._probes = Probes(self.site)
        self.render_mode = render_mode
        self.observation_space, self.action_space = _spaces(self.site)
        self._axial = self.source.headline.endswith("axial")
        self._view = TrackView(self.site, self.source.name) if render_mode else None
        self._playback: Playback | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        episode, trajectory = read_options(options, self._probes.by_key)
        patterns = self._probes.patterns(options or {}, besides=OPTIONS)
        self._playback = Playback(self.source, *(episode or self._draw_episode()), trajectory)
        if self._view:
            self._view.clear()
        return self._emit(self._playback, patterns)

    def _draw_episode(self) -> tuple[str, int]:
        if isinstance(self.source, Simulator):
            return FREE_PLAY, int(self.np_random.integers(MOST_EPISODES))
        split = next(split for split in ("train", "unlabelled", *SPLITS) if self.source.count(split))
        return split, int(self.np_random.integers(self.source.count(split) or 0))

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        playback = self._playback
        if playback is None or playback.finished:
            raise gym.error.ResetNeeded("No episode is running: call reset() before step().")
        patterns = None
        if isinstance(action, dict):
            action, patterns = action.get("position"), self._probes.patterns(action, besides=("position",))
        estimate = _checked(action)
        (x, y, z), (true_x, true_y, true_z) = estimate, self._truth
        offsets = abs(x - true_x), abs(y - true_y), abs(z - true_z)
        error = sum(offsets) / 3 if self._axial else math.hypot(*offsets)
        if self._view:
            self._view.answer(np.array(estimate))
        playback.advance()
        obs, info = self._emit(playback, patterns)
        return obs, 0.0 if math.isnan(error) else -error, playback.finished, False, info

    def _emit(self, playback: Playback, patterns: Patterns | None) -> tuple[Observation, dict[str, Any]]:
        obs, position, los = playback.current(patterns)
        self._truth: list[float] = position.tolist()
        if self._view and not playback.finished:
            self._view.show(obs, position, los, patterns)
        return obs, {"position": position, "los": los}

    def render(self) -> Any:
        """The plan of the site with the track and the estimates, beside the current CSI."""
        return self._view.image() if self._view else None


def _checked(action: Any) -> list[float]:
    values = real_array(action, (3,))
    if values is None or not math.isfinite(sum(estimate := values.tolist())):
        raise wrong_action(action, "three finite numbers, the position [x, y, z] in metres")
    return estimate


def _spaces(site: Site) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    observed: dict[str, spaces.Space[Any]] = {
        "time": spaces.Box(0, np.float32(site.duration), (1,)),
        "scheduled": spaces.Box(0, 1, (len(site.bands),)),
    }
    for name, stream in site.streams.items():
        observed[name] = spaces.Box(-_LARGEST_CSI, _LARGEST_CSI, stream.shape)
    padding = np.where(site.area.size < 1e-3, _FLAT_PADDING, 0)
    low, high = (site.area.low - padding).astype(np.float32), (site.area.high + padding).astype(np.float32)
    if not site.pilots:
        return spaces.Dict(observed), spaces.Box(low, high)
    observed["probed"] = spaces.Box(0, 1, (len(site.bands),))
    chosen: dict[str, spaces.Space[Any]] = {"position": spaces.Box(low, high)}
    for band, pilots in site.pilots.items():
        reach = np.float32(math.pi / 2 if pilots.waveguide else math.pi)
        chosen[f"{band}_phases"] = spaces.Box(-reach, reach, pilots.shape)
    return spaces.Dict(observed), spaces.Dict(chosen)
