"""X²Track behind the benchmark's interface."""

from collections.abc import Callable, Sequence
from copy import deepcopy

import torch

from risenv.arrays import FloatArray, Observation
from risenv.episodes.episode import Episode
from risenv.errors import RisenvError
from risenv.evaluation.players.registry import find_weights
from risenv.evaluation.protocols import AdaptationData, TrainingData
from risenv.site import Site
from trackers.layout import Layout
from trackers.training import NetworkLearner
from trackers.training.precision import seeded
from trackers.x2track.adaptation import OBJECTIVES, CrossDomain, train_across_domains
from trackers.x2track.data import MEMORY, PART_PERIODS, Parts, calibrate
from trackers.x2track.network import TrackingNetwork
from trackers.x2track.options import X2TrackOptions
from trackers.x2track.pretraining import mean_error, train_frames, train_sequences
from trackers.x2track.samples import Samples
from trackers.x2track.sequence import SequenceEncoder, Transformer
from trackers.x2track.streaming import Period, Reader

HELD_OUT = 10  # an adaptation validates on one in this many of its labelled periods


class X2Track(NetworkLearner[X2TrackOptions, TrackingNetwork]):
    """The tracker of Hu, Niyato and Luo (arXiv 2405.06299). Its keyword arguments are `X2TrackOptions`."""

    name = "x2track"
    options_type = X2TrackOptions
    reads_geometry = False
    fit_options = ("start", "frames", "frozen", "frame_epochs", "epochs", "frame_rate", "learning_rate")
    sequence_encoder: Callable[[], SequenceEncoder] = Transformer
    _period: Period | None = None

    def build(self, layout: Layout) -> TrackingNetwork:
        return TrackingNetwork(layout, self.options.domain, self.options.width, self.sequence_encoder())

    def reset(self, site: Site) -> None:
        self._centre = self.network.regressor.centre + self.layout.require(site)
        columns = [site.bands.index(band) for band in self.layout.bands]
        self._period = Period(Reader(self.network), columns, self.layout.duration)

    def observe(self, obs: Observation) -> None:
        self._current().observe(obs)

    def estimate(self) -> FloatArray:
        return self._current().estimate() + self._centre

    def smooth(self) -> FloatArray:
        return self._current().smooth() + self._centre

    def fit(self, data: TrainingData, *, seed: int) -> None:
        """Both steps of pre-training."""
        options, trainer = self.options, self.trainer(data, seed)
        if not len(data.train):
            raise RisenvError(f"{self.name} needs at least one training episode.")
        network = self.new_network(data.site, seed)
        self._initialise(network, data)
        network.to(trainer.device)
        train = Parts(network, data.train)
        first, second = options.pretraining_schedules(train.count, train.samples)
        validation = _validation(network, data.validation)
        train_frames(trainer, network, first, options.batch, train.__getitem__, validation)
        if options.frozen:
            network.frames.requires_grad_(False)
            train = Parts(network, data.train, frozen_on=trainer.device)
            validation = _validation(network, data.validation, trainer.device)
        train_sequences(
            trainer, network, second, options.batch, lambda n: train[first.epochs + n], validation
        )
        self.keep(data.site, network.requires_grad_(), trainer.history)

    def adapt(self, data: AdaptationData, *, seed: int) -> None:
        """Cross-domain training, or the baseline that the option `method` names."""
        options, trainer = self.options, self.trainer(data, seed)
        self._require_order(data.site)
        objective, network = OBJECTIVES[options.method], deepcopy(self.network)
        # The adapted weights are in the target's coordinates, and the source may have an origin of its own.
        moved = self.layout.shift(data.site)
        network.regressor.centre = network.regressor.centre + moved
        source = getattr(data.source, "site", None)
        shifts = {"source": moved - (self.layout.shift(source) if source else 0.0)}
        held_out = len(data.labelled) // HELD_OUT
        episodes: dict[str, Sequence[Episode]] = {
            "source": data.source[:PART_PERIODS],
            "labelled": data.labelled[held_out:],
            "unlabelled": data.unlabelled,
        }
        terms = [term for term in episodes if getattr(objective, term)]
        for term in terms:
            if not len(episodes[term]):
                raise RisenvError(
                    f"The method {options.method} needs {term} episodes. {_methods_without(term)}"
                )
        with seeded(seed):
            model = CrossDomain(network, objective, options.domain_weight)
        parts = {
            term: Parts(network, episodes[term], MEMORY // len(terms), shifts.get(term, 0.0))
            for term in terms
        }
        lost = _share_lost(self.network, parts["labelled"][0], data.site) if objective.labelled else 1.0
        train_across_domains(
            trainer,
            model,
            objective,
            options.adaptation_schedule(lost),
            min(options.adapt_steps, max(map(len, episodes.values()))),
            -(-options.batch // 2),
            {term: each.__getitem__ for term, each in parts.items()},
            _validation(network, data.labelled[:held_out]),
        )
        self.keep(data.site, network, self.history + trainer.history)

    def _current(self) -> Period:
        if self._period is None:
            raise RisenvError("Call reset(site) before the first observation.")
        return self._period

    def _initialise(self, network: TrackingNetwork, data: TrainingData) -> None:
        """Copy what the options `start` and `frames` name, or else scale the input to the data."""
        if self.options.start is not None:
            donor = self._donor(type(self), self.options.start, data.site)
            # The buffers that follow from the area and the duration stay this site's.
            network.load_state_dict(dict(donor.named_parameters()), strict=False)
            network.frames.load_state_dict(donor.frames.state_dict())
        if self.options.frames is not None:
            network.frames.load_state_dict(
                self._donor(X2Track, self.options.frames, data.site).frames.state_dict()
            )
        elif self.options.start is None:
            calibrate(network, data.train)

    def _donor(self, learner: type["X2Track"], weights: str, site: Site) -> TrackingNetwork:
        donor = learner(**self.options.model_dump(include=set(self.options.shaping)))
        donor.load(find_weights(learner, weights) or weights)
        donor._require_order(site)
        return donor.network

    def _require_order(self, site: Site) -> None:
        self.layout.require_shapes(site)
        if site.bands != self.layout.bands or list(site.streams) != list(self.layout.streams):
            raise RisenvError(
                f"To train on from these weights, list the streams as {', '.join(self.layout.streams)}."
            )


def _validation(
    network: TrackingNetwork, episodes: Sequence[Episode], frozen_on: torch.device | None = None
) -> Samples | None:
    return Parts(network, episodes, frozen_on=frozen_on)[0] if len(episodes) else None


@torch.no_grad()
def _share_lost(network: TrackingNetwork, labelled: Samples, site: Site) -> float:
    """The network's error as a share of that of always answering the area's centre."""
    return mean_error(network, labelled, torch.device("cpu")) / max(float(site.area.size.mean()) / 4, 1e-9)


def _methods_without(term: str) -> str:
    others = [method for method, objective in OBJECTIVES.items() if not getattr(objective, term)]
    return f"Give it some, or choose the method {' or '.join(others)}."
