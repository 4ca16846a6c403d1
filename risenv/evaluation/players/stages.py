"""What `train` and `adapt` gave a learner, as records and results state it."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator

from risenv.evaluation.settings import spell


class Domain(BaseModel, frozen=True):
    """An environment as a user named it.

    Attributes:
        variant: The registered variant that was named, if one was.
    """

    name: str
    fingerprint: str
    variant: str | None = None
    overrides: dict[str, Any] = {}

    def __str__(self) -> str:
        return " ".join([self.name, *spell(self.overrides)])

    def same_as(self, other: "Domain") -> bool:
        """A variant's id fixes its distribution, even where a later release hashes it differently."""
        mine, theirs = ({**each.overrides, "headline": None} for each in (self, other))
        same_variant = self.variant and (self.variant, mine) == (other.variant, theirs)
        return bool(same_variant) or self.fingerprint == other.fingerprint


class Stage(BaseModel, frozen=True):
    """One call of `train` or `adapt`, on one environment.

    Attributes:
        action: `undeclared` stands for weights of unknown origin that a training started from.
        learner: The name of its class.
        labelled: Episodes with truth; None for a policy that chose for itself.
        source: For an adaptation, the name of the source domain.
        shapes: Of the site's streams.
        cpu_seconds: Spent in this process, so not counting runs that were interrupted.
        warm_start: It made other weights, which a later stage started from.
        mixed: Its episodes were mixed with those of the stage before it, in one training.
        channels: The learner read the noise-free channels of its episodes.
        configuration: The environment's, resolved, by dotted key.
        held: What the episodes stand on, as in `risenv.evaluation.leaks`. None in the first release.
    """

    action: Literal["train", "adapt", "undeclared"]
    learner: str
    options: dict[str, Any] = {}
    domain: Domain
    labelled: int | None
    unlabelled: int = 0
    validation: int = 0
    source: str | None = None
    seed: int
    shapes: dict[str, tuple[int, ...]] = {}
    command: str = ""
    version: str = ""
    cpu_seconds: float = 0.0
    warm_start: bool = False
    mixed: bool = False
    channels: bool = False
    configuration: dict[str, Any] = {}
    held: dict[str, list[tuple[int, int]]] | None = None

    @property
    def counts(self) -> dict[str, int]:
        """The episodes that it was given, by split."""
        if self.action == "adapt":
            return {"adapt": self.labelled or 0, "unlabelled": self.unlabelled}
        return {"train": self.labelled or 0, "validation": self.validation}


def undeclared(learner: str) -> Stage:
    """In place of the stages of weights that have no record."""
    nowhere = Domain(name="undeclared weights", fingerprint="")
    return Stage(action="undeclared", learner=learner, domain=nowhere, labelled=None, seed=0, warm_start=True)


_SOURCE = ("train", "RISTrack", 140_000, 0)
_UNSYNCED = ("train", "RISTrack-Unsynced", 50_000, 0)
_FIRST_SHIPPED = {
    ("X2Track", "ristrack"): [_SOURCE],
    ("X2Track", "ristrack-blockage"): [_SOURCE, ("train", "RISTrack-Blockage", 80_000, 0)],
    ("X2Track", "ristrack-busy"): [_SOURCE, ("train", "RISTrack-Busy", 10_000, 0)],
    ("X2Track", "ristrack-unsynced"): [_SOURCE, _UNSYNCED],
    ("X2Track", "ristrack-field"): [_SOURCE, _UNSYNCED, ("train", "RISTrack-Field", 12_000, 0)],
    **{
        ("X2Track", f"ristrack-{shift.lower()}"): [_SOURCE, ("adapt", f"RISTrack-{shift}", 500, 10_000)]
        for shift in ("HighBS", "MovedRIS", "NearRIS", "StrongReflections")
    },
    **{
        (name, "ristrack"): [_SOURCE, ("train", "RISTrack", 40_000, 0)] for name in ("BiRNN", "TCN", "NonSeq")
    },
}
"""What the first release's shipped networks were given: action, variant, labelled and unlabelled episodes."""


def _with_warm_starts(stages: Any) -> Any:
    """The first release named a warm start only in the options `start` and `frames` of X²Track's family."""
    first = stages[0] if isinstance(stages, list) and stages else None
    if not isinstance(first, dict) or "warm_start" in first or not isinstance(first.get("options"), dict):
        return stages
    learner = str(first.get("learner"))
    if first.get("action") != "train" or (learner, "ristrack") not in _FIRST_SHIPPED:
        return stages
    earlier: list[Stage] = []
    for option, donor in (("start", learner), ("frames", "X2Track")):
        if (weights := first["options"].get(option)) is None:
            continue
        known = [
            _released_stage(donor, *facts) for facts in _FIRST_SHIPPED.get((donor, str(weights).lower()), ())
        ]
        earlier += [stage for stage in known or [undeclared(donor)] if stage not in earlier]
    return [*earlier, *stages]


def _released_stage(learner: str, action: Any, variant: str, labelled: int, unlabelled: int) -> Stage:
    domain = Domain(name=variant, variant=variant, fingerprint="")
    counts: dict[str, Any] = {"labelled": labelled, "unlabelled": unlabelled}
    return Stage(action=action, learner=learner, domain=domain, seed=0, warm_start=True, **counts)


Stages = Annotated[list[Stage], BeforeValidator(_with_warm_starts)]
"""In order, warm starts first."""
