"""Where each link's array really is and how long its cable, from periods whose track is known."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from risenv.arrays import FloatArray, IntArray
from risenv.episodes.episode import Episode
from risenv.site import Site, Tolerances
from trackers.geometric.paths.links import Link
from trackers.geometric.track.attitude import RESOLUTION, STATED, TURNING, UPRIGHT, AttitudePrior, orient
from trackers.geometric.track.hardware import Hardware
from trackers.geometric.track.likelihood import log_likelihood
from trackers.geometric.track.model import Model
from trackers.geometric.track.priors import log_prior
from trackers.geometric.track.sightings import Run, Sightings
from trackers.geometric.track.solver import move_steps, score_states
from trackers.geometric.track.state import Widening
from trackers.geometric.track.system import empty_system

# Errors that are allowed for even where the site states less, and the shares of them to choose among.
LEAST = Tolerances(position_error=0.5, tilt_error_deg=2.0, antenna_phase_deg=20.0, cable_delay=10e-9)
POSE_SHARES, RADIO_SHARES = (1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001), (1, 0.1, 0.01, 0)
PIECE = 100  # steps that are solved together
NARROWING = 0.6 ** np.arange(19)
TURNED = 1.0  # log-likelihood a step by which a search must beat the stated attitude


@dataclass
class _Piece:
    """Some labelled steps, with the clocks and the attitudes that are fitted beside the hardware."""

    run: Run
    track: FloatArray
    biases: FloatArray
    attitude: AttitudePrior


def link_errors(
    site: Site, links: list[Link], labelled: Iterable[tuple[Episode, IntArray]], speed: float
) -> Hardware:
    """Fit the links' errors to the paths of the given steps of some periods, with the tracker's own cost."""
    widest = _allowed(site.tolerances, 1, 1, 1)
    nominal = Hardware.nominal(links, widest)
    model = Model(replace(site, tolerances=widest), links, nominal, speed)
    widening = np.array(
        Widening(0.0, model.hardware_error, 2 * np.hypot(model.jitter, model.bias), RESOLUTION)
    )
    pieces = list(_pieces(model, labelled, widening[None]))
    errors, prior_precision = nominal.errors, np.linalg.inv(nominal.covariance)
    for share in NARROWING:
        reduced = [_marginalised(model, piece, errors, 2 * share * widening) for piece in pieces]
        precision = prior_precision + sum(matrix for matrix, _, _ in reduced)
        move = np.linalg.solve(
            precision, sum(gradient for _, gradient, _ in reduced) - prior_precision @ errors
        )
        errors = errors + move
        for piece, (_, _, follow) in zip(pieces, reduced, strict=True):
            steps, biases = np.split(follow @ np.append(-move, 1.0), [len(follow) - len(piece.biases)])
            move_steps(piece.track, np.pad(steps.reshape(len(piece.track), -1), ((0, 0), (3, 0))))
            piece.biases += biases
    sizes = {
        _allowed(site.tolerances, *shares): 0 for shares in product(POSE_SHARES, RADIO_SHARES, RADIO_SHARES)
    }
    priors = (Hardware.nominal(links, size).covariance for size in sizes)
    return _under_likeliest_prior(priors, precision - prior_precision, precision @ errors)


def _allowed(stated: Tolerances, pose: float, phase: float, cable: float) -> Tolerances:
    shares = {
        "position_error": pose,
        "tilt_error_deg": pose,
        "antenna_phase_deg": phase,
        "cable_delay": cable,
    }
    sizes = {name: max(getattr(stated, name), share * getattr(LEAST, name)) for name, share in shares.items()}
    return replace(stated, **sizes)


def _under_likeliest_prior(priors: Iterable[FloatArray], precision: FloatArray, pull: FloatArray) -> Hardware:
    """Weigh the labels' normal equations by the prior that they bear out, so that a true site stays true."""
    fits = []
    for prior in priors:
        root = np.linalg.cholesky(prior)
        whitened = np.eye(len(root)) + root.T @ precision @ root
        covariance = root @ np.linalg.solve(whitened, root.T)
        evidence = pull @ covariance @ pull - np.linalg.slogdet(whitened)[1]
        fits.append((evidence, Hardware(covariance @ pull, covariance)))
    return max(fits, key=lambda fit: fit[0])[1]


def _pieces(
    model: Model, labelled: Iterable[tuple[Episode, IntArray]], widening: FloatArray
) -> Iterator[_Piece]:
    biases = len(np.unique(model.prior.biases))
    for episode, known in labelled:
        assert episode.position is not None
        sightings = Sightings(model.site, model.links, model.speed)
        for step in known:
            sightings.add(episode.observation(step))
        track = np.pad(episode.position[known], ((0, 0), (0, model.width - 3)))
        for first in range(0, len(known), PIECE):
            own = track[first : first + PIECE]
            attitude = _orient(model, sightings, first, own, widening)
            yield _Piece(model.run(sightings, first, first + len(own)), own, np.zeros(biases), attitude)


def _orient(
    model: Model, sightings: Sightings, first: int, track: FloatArray, widening: FloatArray
) -> AttitudePrior:
    """Give the steps their first attitudes, and return the prior. A stated heading may be a little off."""
    if TURNING not in model.attitudes or not model.ue_axis.any():
        return model.attitudes[0]
    searched, gain, shared = track.copy(), 0.0, model.prior.shared
    for t in range(len(track)):
        run = model.run(sightings, first + t, first + t + 1)
        orient(run, searched[t : t + 1], shared, widening, model.ue_axis)
        gain += np.subtract(*score_states(run, np.array([searched[t], track[t]]), shared, widening))
    if STATED in model.attitudes and gain < TURNED * len(track):
        return UPRIGHT
    track[:] = searched
    return TURNING


def _marginalised(
    model: Model, piece: _Piece, errors: FloatArray, widening: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """A piece's normal equations for the errors (a Schur complement), and how its other unknowns follow."""
    run, track, shared, biases = piece.run, piece.track, np.append(piece.biases, errors), len(piece.biases)
    widenings = np.tile(widening, (len(track), 1))
    system = empty_system(track, piece.attitude != STATED, len(shared), 0)
    log_likelihood(run, track, shared, widenings, system)
    prior = model.prior._replace(
        attitude=piece.attitude, precision=model.prior.precision[:biases, :biases].copy()
    )
    log_prior(prior, run.times, track, shared, widenings, system)
    others = np.append(
        np.arange(system.shared).reshape(len(track), -1)[:, 3:], system.shared + np.arange(biases)
    )
    matrix = np.triu(system.matrix[:, : len(system.matrix)])
    matrix += np.triu(matrix, 1).T
    own = slice(system.shared + biases, None)
    among, coupling = matrix[np.ix_(others, others)], matrix[own][:, others]
    follow = np.linalg.solve(among, np.column_stack([coupling.T, system.gradient[others]]))
    lost = coupling @ follow
    return matrix[own, own] - lost[:, :-1], system.gradient[own] - lost[:, -1], follow
