"""The one training loop."""

import math
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress as Bar
from torch import Tensor, nn

from risenv.errors import RisenvError
from trackers.training.checkpoint import Progress, load_checkpoint, save_checkpoint
from trackers.training.precision import CPU, mixed_precision, seeded
from trackers.training.soap import Soap

Batch = TypeVar("Batch")
WARM_UP = 0.03  # the share of a stage over which the learning rate rises; it then falls linearly to zero


@dataclass(frozen=True)
class Schedule:
    """How one stage is optimised.

    Attributes:
        rate_factors: Multiplies the learning rate of the parameters whose names start with a key.
        keep_best: Whether to end with the epoch that validated best, or else with the last.
        exact_share: The last share of the stage that runs in float32, as validation then does. Weights
            trained in bfloat16 alone come to rely on its rounding, and err a little more without it.
        gradient_norm: A step's gradient is shortened to this length, if it is longer.
    """

    epochs: int
    learning_rate: float = 3e-3
    weight_decay: float = 0.01
    optimiser: Literal["soap", "adam"] = "soap"
    rate_factors: Mapping[str, float] = field(default_factory=dict)
    keep_best: bool = True
    exact_share: float = 0.0
    gradient_norm: float | None = None


@dataclass
class Trainer:
    """Runs the stages of one fit.

    Attributes:
        folder: Holds a checkpoint for each stage. A stage that finds its own there carries on from it,
            and ends with the same weights as if it had never stopped.
        checkpoint_seconds: An epoch that ends sooner than this after the last checkpoint writes none.
        history: A row for each epoch: stage, epoch, loss, validation, and seconds of CPU time.
    """

    seed: int
    device: torch.device = CPU
    folder: Path | None = None
    progress: bool = True
    checkpoint_seconds: float = 15.0
    history: list[dict[str, Any]] = field(default_factory=list)

    def run(
        self,
        stage: str,
        model: nn.Module,
        schedule: Schedule,
        *,
        batches: Callable[[int, np.random.Generator], Sequence[Batch]],
        loss: Callable[[Batch], Tensor],
        validate: Callable[[], float] | None,
    ) -> None:
        """Train `model`, and leave it in evaluation mode with the weights of its best epoch.

        Args:
            batches: Gives one epoch's batches (often arrays of indices) from its number and generator.
            loss: The scalar to minimise on a batch. It may draw from torch's generator.
            validate: The error on validation data. If None, the last epoch is kept.
        """
        model.to(self.device)
        if not schedule.epochs:
            model.eval()
            return
        optimiser = _optimiser(model, schedule)
        path = self.folder and self.folder / f"{zlib.crc32(stage.encode()):08x}.safetensors"
        progress = load_checkpoint(path, model, optimiser) if path and path.exists() else Progress()
        console = Console(stderr=True, quiet=not self.progress, markup=False, highlight=False, soft_wrap=True)
        if progress.history:
            console.print(f"{stage}: resuming after epoch {len(progress.history)} from {self.folder}")
        saved = time.monotonic()
        with Bar(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task(stage, total=1.0)
            for epoch in range(len(progress.history), schedule.epochs):
                started = time.process_time()
                rng = np.random.default_rng([self.seed, zlib.crc32(stage.encode()), epoch])
                with seeded(int(rng.integers(2**63)), self.device):
                    work = batches(epoch, rng)
                    model.train()
                    total = torch.zeros((), device=self.device)
                    for index, batch in enumerate(work):
                        done = (epoch + (index + 0.5) / len(work)) / schedule.epochs
                        with mixed_precision(self.device, wanted=done < 1 - schedule.exact_share):
                            value = loss(batch)
                        _descend(model, optimiser, value, schedule, done)
                        total += value.detach() / len(work)
                        bar.update(task, completed=done)
                    row = {"loss": total.item()} | self._validation(model, validate, schedule)
                _record(stage, progress, model, row | {"seconds": time.process_time() - started})
                figures = ", ".join(f"{name} {value:.4g}" for name, value in row.items())
                console.print(f"{stage}: epoch {epoch + 1}/{schedule.epochs}, {figures}")
                if path and (
                    epoch + 1 == schedule.epochs or time.monotonic() - saved >= self.checkpoint_seconds
                ):
                    save_checkpoint(path, model, optimiser, progress)
                    saved = time.monotonic()
        if schedule.keep_best:
            model.load_state_dict(progress.best)
        model.zero_grad()
        model.eval()
        self.history += [{"stage": stage, "epoch": n + 1, **row} for n, row in enumerate(progress.history)]

    def _validation(
        self, model: nn.Module, validate: Callable[[], float] | None, schedule: Schedule
    ) -> dict[str, float]:
        model.eval()
        with torch.no_grad(), mixed_precision(self.device, wanted=not schedule.exact_share):
            return {} if validate is None else {"validation": float(validate())}


def _ramp(done: float) -> float:
    return min(done / WARM_UP, (1 - done) / (1 - WARM_UP))


def _optimiser(model: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    by_factor: dict[float, list[Tensor]] = {}
    for name, parameter in model.named_parameters():
        factor = next((value for key, value in schedule.rate_factors.items() if name.startswith(key)), 1.0)
        if parameter.requires_grad:
            by_factor.setdefault(factor, []).append(parameter)
    groups = [{"params": parameters, "factor": factor} for factor, parameters in by_factor.items()]
    if schedule.optimiser == "soap":
        return Soap(groups, schedule.learning_rate, schedule.weight_decay)
    return torch.optim.AdamW(groups, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)


def _descend(
    model: nn.Module, optimiser: torch.optim.Optimizer, loss: Tensor, schedule: Schedule, done: float
) -> None:
    if not math.isfinite(loss.item()):
        raise RisenvError(
            f"The training loss of {type(model).__name__} is {loss.item()}. "
            "Lower the learning_rate option, and check the data for NaN or infinity."
        )
    for group in optimiser.param_groups:
        group["lr"] = schedule.learning_rate * _ramp(done) * group["factor"]
    optimiser.zero_grad()
    loss.backward()
    if schedule.gradient_norm:
        nn.utils.clip_grad_norm_(model.parameters(), schedule.gradient_norm)
    optimiser.step()


def _record(stage: str, progress: Progress, model: nn.Module, row: dict[str, float]) -> None:
    """Add an epoch to the history, and keep its weights unless an earlier epoch validated better."""
    error = row.get("validation", 0.0)
    if not math.isfinite(error):
        raise RisenvError(f"The validation error of the stage {stage!r} is {error}. Check the data for NaN.")
    if all(error <= earlier.get("validation", 0.0) for earlier in progress.history):
        progress.best = {name: value.detach().clone() for name, value in model.state_dict().items()}
    progress.history.append(row)
