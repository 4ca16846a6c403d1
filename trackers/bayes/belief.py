"""The belief: a few Gaussian hypotheses, and cells that hold the chance that the UE is somewhere else."""

import math

import numpy as np

from risenv.arrays import BoolArray, FloatArray
from trackers.bayes.fitting import ABSENT, Association, associate, discount, weigh
from trackers.bayes.following import follow
from trackers.bayes.frame import Frame, by_length
from trackers.bayes.likelihood import Gain, Match
from trackers.bayes.links import Heard, Link
from trackers.bayes.model import Model
from trackers.bayes.motion import Hypotheses, mix

_MOST_HYPOTHESES, _MOST_BIRTHS = 16, 12
_NEGLIGIBLE = -9.0  # nats below the best hypothesis
_SEARCH_ABOVE = math.log(0.03)  # the chance of being lost
_PLAIN = 6.0  # nats for a tap that leave no doubt
_DECISIVE = 20.0  # nats
_SETTLED = 5  # clear frames
_STRAYS = 1e-4  # the chance in a frame that the UE leaves every hypothesis
_CELL_SLACK = 0.15  # the share of a signature's energy that differs across a cell
_CHUNK = 2**18  # cells times elements


class Belief:
    """Gaussian hypotheses of the UE's state, and cells for everywhere else.

    Attributes:
        lost: The log chance that no hypothesis holds the UE.
        cells: Where it then is: the log of each cell's density over the mean, shape (cells,).
            doubting: Whether the next frame checks that the hypotheses follow the right path.
            reflections: The powers of each link's possible reflections, over its line of sight's.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.gains = model, dict.fromkeys(model.links, model.gain)
        self.hypotheses = model.motion.born(np.empty((0, len(model.basis))), np.empty(0))
        self.reflections: dict[Link, FloatArray] = {
            link: np.zeros(len(each.points)) for link, each in (model.reflectors | model.echoes).items()
        }
        self.doubting, self._weak, self._clear, self._clear_frames = False, 0, True, 0
        self._on_trial = False
        self.lost, self.cells = 0.0, np.zeros(len(model.cells.points))

    def update(self, prior: Hypotheses, heard: list[Heard]) -> None:
        """Take in a frame, given the hypotheses as they are predicted for it."""
        frame, searching = Frame(self.model, heard, self.gains), self.lost > _SEARCH_ABOVE or self.doubting
        if len(prior) == 1 and not searching and self._is_plain(frame, prior):
            return
        self.lost = float(np.logaddexp(self.lost, math.log(_STRAYS)))
        self.cells *= 0.8  # the UE moves among the cells
        on_trial = self._on_trial
        found, lost = self._weigh(frame, prior, searching)
        if not searching and lost - np.logaddexp.reduce(np.append(found.weight, lost)) > _SEARCH_ABOVE:
            self._on_trial = on_trial
            found, lost = self._weigh(frame, prior, True)
        total = np.logaddexp.reduce(np.append(found.weight, lost))
        found.weight, self.lost = found.weight - total, float(lost - total)
        self.hypotheses = self._merged(found)

    def _is_plain(self, frame: Frame, prior: Hypotheses) -> bool:
        """Take the frame in at once if every link shows the one hypothesis beyond doubt, as most frames
        do."""
        at, covariance = self.model.motion.observe(prior)
        chosen = associate(frame, at, covariance)
        telling = [index for index, heard in enumerate(frame.heard) if heard.freedom > 1]
        if not (
            telling
            and chosen.used.all()
            and chosen.score[0, telling].min() > _PLAIN
            and chosen.clear[0, telling].min() > 0.5
        ):
            return False
        self._on_trial = False
        self.hypotheses = follow(frame, prior, at, chosen.tap[0], chosen.used[0], self.reflections)
        self.hypotheses.weight, self.lost = np.zeros(1), math.log(_STRAYS)
        self.cells.fill(0)
        self._learn_gains(frame, chosen, 0, 1.0)
        return True

    def _learn_gains(self, frame: Frame, chosen: Association, best: int, sure: float) -> None:
        """A Kalman step on the log gain of each link that is clear, if the best hypothesis is `sure`
        enough."""
        self._clear = bool(chosen.clear[best].max() > 0.5)
        self._clear_frames += self._clear
        for heard, excess, clear in zip(
            frame.heard, chosen.excess[best].tolist(), chosen.clear[best], strict=True
        ):
            if clear * sure > 0.5:
                mean, variance = self.gains[heard.link]
                step = variance / (variance + 0.2)
                self.gains[heard.link] = Gain(mean + step * (excess - mean), variance * (1 - step) + 1e-3)

    def doubt_a_weak_path(self) -> None:
        """A reflector or a side lobe can hold the beams too, so search the whole area at growing
        intervals."""
        usual = self.model.gain
        low = [
            link for link, gain in self.gains.items() if gain.mean < usual.mean - 1.7 * usual.variance**0.5
        ]
        self._weak = max(self._weak - 4, 0) if self._clear and len(low) < len(self.gains) else self._weak + 1
        patience = 8 if self._clear_frames > _SETTLED and not low else 2
        self.doubting = self.lost < _SEARCH_ABOVE and self._weak in {
            patience << doubling for doubling in range(24)
        }
        if self.doubting:
            self.gains.update(dict.fromkeys(low, usual))

    def _weigh(self, frame: Frame, prior: Hypotheses, searching: bool) -> tuple[Hypotheses, float]:
        """The hypotheses after a frame and the chance of being lost, with their log weights not
        normalised."""
        model, cells, followed = self.model, self.model.cells, len(prior)
        starts, blur = self._starts(frame, prior), np.full((followed, len(frame.heard)), np.nan)
        if searching:
            variances = np.array(
                [
                    cells.blur[model.links.index(each.link)] ** 2 + model.clock_variance[each.link.stream]
                    for each in frame.heard
                ]
            )
            scans = [self._scan(frame, *pair) for pair in zip(frame.heard, variances, strict=True)]
            peaks = cells.peaks(self.cells + self._ratios(frame, scans, None), _MOST_BIRTHS, 12)
            places = cells.points[peaks] @ model.basis.T
            prior += model.motion.born(places, self.lost + self.cells[peaks])
            starts, blur = np.vstack([starts, places]), np.vstack([blur, variances.T[peaks]])
        weighed = weigh(frame, prior, starts, blur)
        found, lost = weighed.posterior, self.lost
        if searching:
            self._drop_twins(found, followed)
            density = self.cells + self._ratios(frame, scans, weighed.explained)
            for peak in peaks:  # its hypothesis has taken over its share
                density[cells.near(peak)] = self.cells[peak] + ABSENT * len(frame.heard)
            mean = np.logaddexp.reduce(density + np.log(cells.shares))
            self.cells, lost = np.maximum(density - mean, -8), lost + mean
        self._favour_clear_paths(found, weighed.association, followed)
        best = int(found.weight.argmax())
        sure = math.exp(found.weight[best] - np.logaddexp.reduce(np.append(found.weight, lost)))
        chosen = weighed.association
        self._learn_gains(frame, chosen, best, sure)
        if sure > 0.5:
            at = weighed.at[[best]]
            if (
                best < followed and not self._clear
            ):  # a reflection may outshine the path, and have drawn the fit
                at = model.motion.observe(prior[[best]])[0]
            better = follow(
                frame,
                prior[[best]],
                at,
                chosen.tap[best],
                chosen.used[best],
                self.reflections,
            )
            found.modes[best], found.mean[best], found.covariance[best] = (
                better.modes[0],
                better.mean[0],
                better.covariance[0],
            )
        unseen = prior[:followed]
        unseen.weight = unseen.weight + chosen.otherwise[:followed].sum(axis=1)
        return found + unseen, lost

    def _favour_clear_paths(self, found: Hypotheses, chosen: Association, followed: int) -> None:
        """A reflector can be followed as well as a UE can, so only its power tells them apart.

        A clear path that a search finds beside a weak track is put on trial: it gets a share of the next
        frame's beams, which measure its power well, and then it takes over or is dropped.
        """
        clear = (chosen.clear.max(axis=1) > 0.9) & (chosen.score.max(axis=1) > 2)
        if self._on_trial:
            found.weight[1:followed] += np.where(clear[1:followed] & ~clear[0], _DECISIVE, -_DECISIVE)
        self._on_trial = False
        if not followed or not (self.doubting or self._clear_frames > _SETTLED):
            return
        births, track = found.weight[followed:], found.weight[0]
        births -= _DECISIVE * ~clear[followed:]
        if clear[followed:].any() and track > self.lost - _DECISIVE / 2 and not clear[0]:
            births += track - 0.5 - births.max()
            self._on_trial = True

    def _starts(self, frame: Frame, prior: Hypotheses) -> FloatArray:
        """Where each fit begins: at the mean, or at the best of some points about it if it spans several
        beams."""
        model, axes = self.model, len(self.model.basis)
        mean, covariance = prior.moments
        starts = mean[:, :axes].copy()
        for index, own in enumerate(covariance[:, :axes, :axes]):
            spread = max(
                angular_spread(each.link, model.points(mean)[index], model.basis.T @ own @ model.basis)
                for each in frame.heard
            )
            if spread > 0.5:
                draws = np.random.default_rng(0).standard_normal((min(int(60 * spread**2), 400), axes))
                draws[0] = 0
                places = starts[index] + draws @ np.linalg.cholesky(own + 1e-12 * np.eye(axes)).T
                matches = [frame.match(heard, places @ model.basis, _CELL_SLACK) for heard in frame.heard]
                scores = sum((found.direction + found.level).max(axis=1) for found in matches)
                starts[index] = places[np.argmax(scores - np.vecdot(draws, draws) / 2)]
        return starts

    def _scan(self, frame: Frame, heard: Heard, variance: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each cell's log ratios (cells, taps): by direction, and by all else."""
        points, size = self.model.cells.points, max(_CHUNK // len(heard.link.aperture.offsets), 1)
        parts = [
            frame.match(heard, points[first : first + size], _CELL_SLACK)
            for first in range(0, len(points), size)
        ]
        found = Match(*map(np.concatenate, zip(*parts, strict=True)))
        lengths = heard.link.aperture.rays(points)[0] + heard.link.tail
        return found.direction, found.level + by_length(heard, lengths, variance)

    def _ratios(
        self, frame: Frame, scans: list[tuple[FloatArray, FloatArray]], explained: list[FloatArray] | None
    ) -> FloatArray:
        """Each cell's log likelihood ratio, given how well any fitted hypotheses explain each tap."""
        total = np.zeros(len(self.cells))
        for index, (direction, rest) in enumerate(scans):
            top = direction.max(axis=0)
            anywhere = top + np.log(self.model.cells.shares @ np.exp(direction - top))
            anywhere = anywhere if explained is None else np.maximum(anywhere, explained[index])
            total += np.log(
                np.exp(direction + rest - discount(frame.heard[index], anywhere)).sum(axis=1)
                + math.exp(ABSENT)
            )
        return total

    def _near(self, found: Hypotheses, gate: float) -> BoolArray:
        """Whether the position of each column's hypothesis is within each row's own region."""
        axes, (mean, covariance) = len(self.model.basis), found.moments
        apart = mean[None, :, :axes] - mean[:, None, :axes]
        return (
            np.vecdot(apart @ np.linalg.inv(covariance[:, :axes, :axes] + 1e-12 * np.eye(axes)), apart) < gate
        )

    def _drop_twins(self, found: Hypotheses, first: int) -> None:
        """Births that ended on one peak count once."""
        births = found[first:]
        heavier = births.weight[:, None] + 1e-9 * np.arange(len(births))[
            :, None
        ] > births.weight + 1e-9 * np.arange(len(births))
        found.weight[first:][(self._near(births, 2) & heavier).any(axis=0)] = -np.inf

    def _merged(self, found: Hypotheses) -> Hypotheses:
        """The heaviest first, without the negligible, and with those at one place made one."""
        order = np.argsort(-found.weight)
        found = found[
            order[found.weight[order] > max(found.weight.max(initial=-np.inf), self.lost) + _NEGLIGIBLE]
        ]
        if len(found) < 2:
            return found
        near = self._near(found, 4)
        near, free, kept = near | near.T, np.ones(len(found), bool), []
        for index in range(len(found)):
            if free[index]:
                group = np.flatnonzero(free & near[index])
                free[group] = False
                kept.append(index)
                if len(group) > 1:
                    shares = np.exp(found.weight[group] - found.weight[index])[:, None] * found.modes[group]
                    modes, parts = shares.sum(axis=0), found[group]
                    mean, covariance = mix(
                        (shares / modes).T[:, None],
                        parts.mean.swapaxes(0, 1),
                        parts.covariance.swapaxes(0, 1),
                    )
                    found.mean[index], found.covariance[index] = mean[:, 0], covariance[:, 0]
                    found.modes[index] = modes / modes.sum()
                    found.weight[index] += math.log(modes.sum())
        kept.sort(key=lambda index: -found.weight[index])
        self.lost = float(np.logaddexp.reduce(np.append(found.weight[kept[_MOST_HYPOTHESES:]], self.lost)))
        return found[kept[:_MOST_HYPOTHESES]]


def angular_spread(link: Link, point: FloatArray, covariance: FloatArray) -> float:
    """The spread in radians that doubt (3, 3) about a point (3,) gives a link's phases. A beam is about 1.6
    wide."""
    [distance], [ray] = link.aperture.rays(point[None])
    across = np.eye(3) - ray[:, None] * ray
    return math.sqrt(max(np.vdot(across @ covariance @ across, link.aperture.spread), 0)) / distance
