"""Devices, number formats and seeds."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from risenv.errors import RisenvError

CPU = torch.device("cpu")


def find_device(name: str) -> torch.device:
    """The device called `name` (`cpu`, `cuda`, `cuda:1`), if this machine has it."""
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise RisenvError(f"Cannot train on the device {name!r}: {reason}") from None
    return device


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """Multiply matrices in bfloat16 where the hardware does so itself; emulated, it is slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and native)


class ExactLinear(nn.Linear):
    """A last layer that stays in float32: bfloat16 would round 100 m to the nearest half metre."""

    def forward(self, input: Tensor) -> Tensor:
        if not torch.is_autocast_enabled(input.device.type):  # entering the block costs more than the layer
            return super().forward(input.float())
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed the generators of the CPU and of `device` inside the block, and then restore the caller's.

    No other device is touched: its driver may be one that torch cannot start.
    """
    with ExitStack() as restore:
        restore.callback(torch.set_rng_state, torch.get_rng_state())
        torch.default_generator.manual_seed(seed)
        if device.type != "cpu":
            backend = torch.get_device_module(device)
            restore.callback(backend.set_rng_state, backend.get_rng_state(device), device)
            backend.set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        yield
