"""The state of one stage of training, on disk and without pickle."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim import Optimizer

from risenv.errors import RisenvError
from risenv.files import atomic

FORMAT = "1"


@dataclass
class Progress:
    """What a stage has achieved: a row for each finished epoch, and the best epoch's weights."""

    history: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)


def save_checkpoint(path: Path, model: nn.Module, optimiser: Optimizer, progress: Progress) -> None:
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    tensors |= {f"best/{name}": value for name, value in progress.best.items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    copies = {name: value.cpu().contiguous().clone() for name, value in tensors.items()}
    with atomic(path) as scratch:
        scratch.write_bytes(save(copies, {"format": FORMAT, "history": json.dumps(progress.history)}))


def load_checkpoint(path: Path, model: nn.Module, optimiser: Optimizer) -> Progress:
    """Put the model and the optimiser back as they were saved."""
    parts: dict[str, dict[str, Tensor]] = {}
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata()
            for key in file.keys():  # noqa: SIM118 (not a dict)
                part, name = key.split("/", 1)
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
        if header["format"] != FORMAT:
            raise ValueError(f"its format is {header['format']}, and this release reads {FORMAT}")
        model.load_state_dict(parts.pop("model"))
        progress = Progress(json.loads(header["history"]), parts.pop("best"))
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise RisenvError(f"Cannot resume from {path} ({error}). Delete it to train afresh.") from None
    state = {int(index): values for index, values in parts.items()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    for parameter, moments in optimiser.state.items():  # fused Adam takes them to be laid out as it is
        alike = {name: value for name, value in moments.items() if name.startswith("exp_avg")}
        moments.update({name: torch.empty_like(parameter).copy_(value) for name, value in alike.items()})
    return progress
