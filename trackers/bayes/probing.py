"""Choosing the next frame's patterns for one surface."""

import math

import numpy as np

from risenv.arrays import ComplexArray, FloatArray
from trackers.bayes.belief import Belief, angular_spread
from trackers.bayes.links import Link, Listener
from trackers.bayes.model import Model
from trackers.bayes.motion import Hypotheses
from trackers.bayes.opening import tell_apart

_OFFSET = 1.5  # radians at the surface's edges: a beam is then about half as strong at the UE, and steepest
_BEND = 2.0  # a phase that levels off toward the edges gives a steeper beam than a linear one
_TURNS = 4  # sets of beams that take turns, so that a reflection's error does not repeat
_MOST_FOLLOWED, _MOST_CELLS = 4, 1000
_WORTH_A_BEAM = 0.08  # a hypothesis's probability
_FINDING_SNR = 100.0  # of a frame


class Designer:
    """For one surface of a band with pilots.

    Args:
        order: Its place among the band's surfaces.
    """

    def __init__(self, model: Model, listener: Listener, link: Link, order: int) -> None:
        assert listener.pilots is not None and link.surface is not None
        self._model, self._link, count = model, link, listener.pilots.count
        antennas, ports, _, subcarriers, _ = listener.stream.shape
        offsets = link.aperture.offsets
        self._back = (link.onward * link.onward[:, :1].conj()).mean(axis=0).conj()
        self._back /= np.abs(self._back)
        self._focused = (
            len(offsets) ** 2 * antennas * ports * count * subcarriers / max(listener.pilots.noise, 1e-12)
        )
        # Each surface's common phase steps at its own rate, which parts it from the others and the direct
        # path.
        self._code = np.exp(
            2j * np.pi * np.arange(count) * (count // 2 - order * max(count // 4, 1)) / count
        )[:, None]

        axes, lines = link.grid_axes()
        reaches = np.array([3**0.5 * line.std() for line in lines])
        self._edges = 2 * np.pi * link.aperture.wavenumber * axes * reaches[:, None]
        along = offsets @ axes.T / (reaches + 1e-12)  # from −1 to 1
        bent = np.tanh(_BEND * along) / np.tanh(_BEND)
        layouts = np.array([_layouts(count, turn / _TURNS) for turn in range(_TURNS)])
        self._pencils = (layouts @ bent.T + np.angle(self._code * self._back)).astype("f")
        self._information = np.array(
            [[_information(layout @ bent.T, along) for layout in turned] for turned in layouts]
        )
        self._opening = self._open(np.random.default_rng(order))

    def _open(self, rng: np.random.Generator) -> ComplexArray:
        """For a UE that may be anywhere."""
        cells, link = self._model.cells, self._link
        chosen = rng.permutation(len(cells.points))[:_MOST_CELLS]
        points, shares = cells.points[chosen], cells.shares[chosen]
        waves, power = link.aperture.waves(points)[:, 0], link.power(*link.aperture.rays(points)) + 1e-30
        start = self._split(waves, rng)
        snr = self._focused / start.size / waves.shape[1] * power
        typical = np.median(snr * np.square(np.abs(waves @ start.T)).sum(axis=1))
        return (
            tell_apart(start, waves, points, shares, snr * np.clip(typical, 30, 300) / typical) * self._back
        )

    def _split(self, waves: ComplexArray, rng: np.random.Generator) -> ComplexArray:
        """Patterns that share their power evenly among waves (n, elements), and give each its own
        signature."""
        heard, pull = (
            np.exp(2j * np.pi * rng.random((len(self._code), len(waves)))).astype("F"),
            np.float32(1),
        )
        for _ in range(3):
            patterns = _unit((heard * pull) @ waves.conj())
            heard = patterns @ waves.T
            energy = np.vecdot(heard.T, heard.T).real
            heard, pull = heard / np.sqrt(energy) + 0.3 * _unit(heard), pull * (energy.mean() / energy) ** 0.4
        return patterns

    def patterns(self, belief: Belief, predicted: Hypotheses, step: int) -> FloatArray:
        """The phases (pilots, elements) in radians for a frame in which the hypotheses are `predicted`."""
        model, lost = self._model, math.exp(belief.lost)
        if not step or belief.doubting:
            return np.angle(self._opening)
        shares, axes = np.exp(predicted.weight[:_MOST_FOLLOWED]), len(model.basis)
        followed = np.flatnonzero(shares > min(_WORTH_A_BEAM, shares.max(initial=0) / 2))
        (mean, covariance), beams = (each[: len(followed)] for each in predicted.moments), []
        for share, point, doubt in zip(
            shares[followed], model.points(mean), covariance[:, :axes, :axes], strict=True
        ):
            spread = angular_spread(self._link, point, model.basis.T @ doubt @ model.basis)
            if spread < 1:
                beams.append((share, self._follow(point, doubt, belief, step % len(self._pencils))))
            else:
                rng = np.random.default_rng(step)
                points = (
                    point
                    + rng.multivariate_normal(np.zeros(axes), doubt, min(int(20 * spread), 100)) @ model.basis
                )
                beams.append(
                    (share, np.angle(self._split(self._link.aperture.waves(points)[:, 0], rng) * self._back))
                )
        if (lost := max(lost, 1 - shares[followed].sum())) > 2 * _WORTH_A_BEAM:
            beams.append(
                (
                    lost,
                    np.angle(self._search(belief, predicted[len(followed) :], np.random.default_rng(step))),
                )
            )
        if len(beams) == 1:
            return beams[0][1]
        return np.angle(
            np.sum(
                [np.float32(share**0.3) * (np.cos(phases) + 1j * np.sin(phases)) for share, phases in beams],
                axis=0,
            )
        )

    def _follow(self, point: FloatArray, doubt: FloatArray, belief: Belief, turn: int) -> FloatArray:
        """The phases of pencil beams to all sides of a point, shared between the axes so as to leave the
        least error."""
        link, basis = self._link, self._model.basis
        distance, ray = link.aperture.rays(point[None])
        snr = self._focused * link.power(distance, ray)[0] * math.exp(belief.gains[link].mean)
        jacobian = (self._edges - (self._edges @ ray.T) * ray) @ basis.T / distance
        information = snr * jacobian.T @ self._information[turn] @ jacobian
        left = np.linalg.solve(np.eye(len(basis)) + doubt @ information, doubt[None])
        return self._pencils[turn, int(np.trace(left, axis1=1, axis2=2).argmin())] - np.angle(
            link.aperture.waves(point[None])[0]
        )

    def _search(self, belief: Belief, others: Hypotheses, rng: np.random.Generator) -> ComplexArray:
        """Split beams over as much of the likeliest part of the area as leaves enough power to find the
        UE."""
        model, link = self._model, self._link
        points = np.vstack([model.cells.points, model.points(others.moments[0])])
        shares = (
            np.append(model.cells.shares * np.exp(belief.cells + belief.lost), np.exp(others.weight)) + 1e-30
        )
        shares /= shares.sum()
        snr = self._focused * (shares @ link.power(*link.aperture.rays(points)))
        count = int(np.clip(snr / _FINDING_SNR, 2, 200))
        return (
            self._split(link.aperture.waves(points[rng.choice(len(points), count, p=shares)])[:, 0], rng)
            * self._back
        )


def _layouts(count: int, turn: float) -> list[FloatArray]:
    """Sets of offsets (pilots, 2), as the phase in radians that each adds at the surface's edges. They lie
    about ellipses, and no two are alike, so that a reflection in the beam looks unlike the line of sight."""
    angles = 2 * np.pi * (np.arange(count) + (0.5 + turn) * (count > 3)) / count
    radii = _OFFSET * (1 + 0.2 * np.cos(2.4 * np.arange(count) + 2 * np.pi * turn))
    layouts = []
    for lean in (0.5, 0.7, 1.0, 1.4, 2.0):
        x, y = np.cos(angles) * lean, np.sin(angles) / lean
        layouts.append(np.c_[x, y] * (radii / np.hypot(x, y))[:, None])
    return layouts if count > 3 else [layouts[len(layouts) // 2], layouts[len(layouts) // 2][:, ::-1]]


def _information(phases: FloatArray, along: FloatArray) -> FloatArray:
    """The Fisher information (2, 2) on an offset, at unit SNR for a focused frame and with the gain
    unknown."""
    beams = np.exp(1j * phases) / len(along)
    value, slopes = beams.sum(axis=1).real, (beams @ along).imag
    slopes -= np.outer(value, value @ slopes) / (value @ value)
    return 2 * slopes.T @ slopes / len(phases)


def _unit(values: ComplexArray) -> ComplexArray:
    return values / (np.abs(values) + 1e-20)
