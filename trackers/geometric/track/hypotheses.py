"""Follow a few rival tracks over a sliding window of steps, so that a step's cost never grows."""

import numpy as np

from risenv.arrays import FloatArray
from trackers.geometric.track.attitude import STATED, TURNING, AttitudePrior, keep_turning
from trackers.geometric.track.model import Hypothesis, Model
from trackers.geometric.track.search import SHARP, Search
from trackers.geometric.track.sightings import Run, Sightings
from trackers.geometric.track.solver import score_states
from trackers.geometric.track.state import CLOCKS, POSITION, Widening

WINDOW = 8  # steps
RIVALS = 3
HOPELESS = 20.0  # log evidence behind the best at which a track is dropped
BETTER, AS_WELL = 5.0, 3.0  # log-likelihood ahead of the held states, and behind them
SAME = 0.5  # metres within which two tracks are one
LONGEST_PAUSE = 7  # steps between two sweeps of the area, while none finds a better track
SHRINK = 0.1  # of a new step's widening, in each iteration
SWITCH = 4  # steps between two tries of the other prior on the attitude
SLIGHT_TURN = 0.03  # radians


class Follower:
    """Takes the steps one by one, forwards (`direction` 1) or backwards (−1)."""

    def __init__(self, model: Model, search: Search, sightings: Sightings, direction: int = 1) -> None:
        self._model, self._search, self._sightings, self._direction = model, search, sightings, direction
        self._head = -1 if direction > 0 else 0
        self.window: Run
        self.rivals: list[Hypothesis] = []
        self.led_since = 0  # the first step of the window in which the best last took over
        self._sweeps, self._pause, self._wait = 0, 0, 0

    @property
    def best(self) -> Hypothesis:
        return self.rivals[0]

    def take(self, step: int) -> int:
        """Move the window on to `step`, and return the window's first step."""
        size = min(len(self.best.track) + 1, WINDOW) if self.rivals else 1
        first, attitudes = step - size + 1 if self._direction > 0 else step, self._model.attitudes
        complexity = self.best.complexity if self.rivals else 0.0
        self.window = self._model.run(self._sightings, first, first + size, complexity)
        held = _ranked([self._extended(rival) for rival in self.rivals])
        sweep = not (held and held[0].confirmed) and self._wait <= 0
        rivals = self._challenged(held, step, attitudes[0] if sweep else held[0].attitude, sweep)
        if len(attitudes) > 1:  # the site states an attitude, and may be wrong
            best = rivals[0]
            if sweep and (best.attitude != STATED or not best.explained):
                rivals = self._challenged(rivals, step, TURNING, sweep)
            if step % SWITCH == 1:
                rivals = _ranked([*rivals, self._switched(rivals[0])])
        self.rivals = _distinct(rivals)

        if not (held and _same(self.best, held[0]) and self.best.attitude == held[0].attitude):
            self._pause, self._wait, self.led_since = 0, 0, first
        elif sweep:
            self._pause = self._wait = min(2 * self._pause + 1, LONGEST_PAUSE)
        else:
            self._wait -= 1
        self._sweeps += sweep
        return first

    def _challenged(
        self, held: list[Hypothesis], step: int, attitude: AttitudePrior, sweep: bool
    ) -> list[Hypothesis]:
        """`held` and new tracks, best first, from states that fit the step better, or as well elsewhere."""
        model, search = self._model, self._search
        now = model.run(self._sightings, step, step + 1, self.window.complexity)
        sure = bool(held) and held[0].confirmed
        shared = held[0].shared if sure else model.prior.shared
        heads, to_beat, started = [rival.track[self._head] for rival in held], -np.inf, []
        for head, rival in zip(heads, held, strict=True):
            to_beat = max(to_beat, score_states(now, head[None], rival.shared, SHARP)[0])
        if sweep:
            proposals = search.anywhere(now, shared, attitude, self._sweeps)
        else:
            proposals = search.on_rays(now, shared, attitude, heads[0])
        far = 4 * SAME + 2 * model.hardware_error
        for score, state in proposals:
            elsewhere = all(np.abs(state[POSITION] - head[POSITION]).max() > far for head in heads)
            if score > to_beat + (-AS_WELL if elsewhere and not sure else BETTER):
                started.append(self._started(state, shared, attitude))
                heads.append(state)
                to_beat = max(to_beat, score - BETTER)
        if not heads:
            started.append(
                self._started(np.pad(model.site.area.centre, (0, model.width - 3)), shared, attitude)
            )
        return _ranked(held + started)

    def _extended(self, rival: Hypothesis) -> Hypothesis:
        """With a new step where it was heading."""
        model, size = self._model, len(self.window.times)
        times, past = self.window.times[:: self._direction], rival.track[:: self._direction][1 - size :]
        track, gap = np.concatenate([past, past[-1:]]), times[-1] - times[-2]
        reach, turn = model.speed * abs(gap) / 2, rival.attitude.rate * abs(gap)
        if size > 2 and times[-2] != times[-3]:
            ahead = (past[-1, POSITION] - past[-2, POSITION]) * gap / (times[-2] - times[-3])
            track[-1, POSITION] += np.clip(ahead, -4 * reach, 4 * reach)
            if turn:
                since = max(size - 5, 0)
                keep_turning(track, since, size - 2, size - 1, gap / (times[-2] - times[since]), 3 * turn)
        track[-1, CLOCKS] = rival.shared[model.prior.biases]
        widenings = np.zeros((size, 4))
        widenings[self._head] = Widening(reach, max(reach, model.hardware_error), model.jitter, turn)
        start = Hypothesis(track[:: self._direction], rival.shared, rival.attitude)
        return model.fit(self.window, start, widenings, SHRINK)

    def _started(self, state: FloatArray, shared: FloatArray, attitude: AttitudePrior) -> Hypothesis:
        model, shared, biases = self._model, shared.copy(), self._model.prior.biases
        if model.bias:
            shared[: biases.max() + 1] = np.bincount(biases, state[CLOCKS]) / np.bincount(biases)
        age = np.abs(self.window.times - self.window.times[self._head])
        reach, turn = model.speed / 2 * age, attitude.rate * age + SLIGHT_TURN
        widenings = np.column_stack(
            [reach, reach + model.hardware_error + 0.5, 0 * age + 2 * model.jitter, turn]
        )
        return model.fit(
            self.window, Hypothesis(np.tile(state, (len(age), 1)), shared, attitude), widenings, 0.4
        )

    def _switched(self, rival: Hypothesis) -> Hypothesis:
        """The same track with its attitude set free, or back at the site's."""
        start = rival.under(TURNING if rival.attitude == STATED else STATED)
        return self._model.fit(self.window, start, np.array(Widening(0.1, 1.0, 0.0, SLIGHT_TURN)), 0.35)


def _ranked(rivals: list[Hypothesis]) -> list[Hypothesis]:
    return sorted(rivals, key=lambda rival: -rival.evidence)


def _same(one: Hypothesis, other: Hypothesis) -> bool:
    return bool(np.abs(one.track[:, POSITION] - other.track[:, POSITION]).max() <= SAME)


def _distinct(ranked: list[Hypothesis]) -> list[Hypothesis]:
    kept = ranked[:1]
    for rival in ranked[1:]:
        hopeful = len(kept) < RIVALS and rival.evidence > kept[0].evidence - HOPELESS
        if hopeful and not any(_same(rival, other) for other in kept):
            kept.append(rival)
    return kept
