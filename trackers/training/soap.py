"""SOAP: Adam in the eigenbasis of each weight matrix's gradients (Vyas et al., arXiv 2409.11321)."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from trackers.training.precision import mixed_precision

MOMENTUM = 0.95
MEMORY = 0.99
COVARIANCE_STEPS = 4
REFRESH_STEPS = 32
LONGEST_SIDE = 300  # a longer side keeps its own basis: rotating it would cost more than it gains


class Soap(torch.optim.Optimizer):
    """Regression to a thousandth of the area is badly conditioned, and this takes far fewer steps than Adam.

    Parameters of one shape are stacked and updated together, since they are small and many.
    A parameter without a gradient counts as having a zero one.
    """

    def __init__(self, params: Iterable[Any], lr: float, weight_decay: float = 0.0) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            stacks: dict[torch.Size, list[Tensor]] = {}
            for parameter in group["params"]:
                stacks.setdefault(parameter.shape, []).append(parameter)
            for shape, stack in stacks.items():
                gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in stack]
                matrices = torch.stack(gradients).reshape(len(stack), shape[0] if len(shape) > 1 else 1, -1)
                update = _direction(self.state[stack[0]], matrices, rotate=len(shape) > 1)
                if len(shape) > 1 and group["weight_decay"]:
                    torch._foreach_mul_(stack, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_add_(stack, update.reshape(len(stack), *shape).unbind(), alpha=-group["lr"])


def _direction(state: dict[str, Tensor], gradient: Tensor, rotate: bool) -> Tensor:
    """The update for gradients of shape (matrices, rows, columns). Both moments live in the eigenbasis."""
    if not state:
        state.update(step=torch.zeros(()), mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
    step = int(state["step"].add_(1))
    for axis in (1, 2):
        if rotate and 1 < gradient.shape[axis] <= LONGEST_SIDE:
            _follow_basis(state, gradient, axis, step)
    rotated = _rotate(state, gradient, back=False)
    state["mean"].lerp_(rotated, 1 - MOMENTUM)
    state["square"].mul_(MEMORY).addcmul_(rotated, rotated, value=1 - MEMORY)
    correction = (1 - MEMORY**step) ** 0.5 / (1 - MOMENTUM**step)
    return _rotate(state, state["square"].add(1e-20).rsqrt_().mul_(state["mean"]), back=True).mul_(correction)


def _follow_basis(state: dict[str, Tensor], gradient: Tensor, axis: int, step: int) -> None:
    """Average the gradients' covariance along one side, and now and then move toward its eigenvectors."""
    side = gradient if axis == 1 else gradient.mT
    if step == 1:
        state[f"covariance{axis}"] = (1 - MEMORY) * side @ side.mT
        vectors = torch.linalg.svd(state[f"covariance{axis}"].cpu().double()).U  # `mps` has no float64
        state[f"basis{axis}"] = vectors.float().contiguous().to(gradient.device)
    covariance, basis = state[f"covariance{axis}"], state[f"basis{axis}"]
    if step % COVARIANCE_STEPS == 0:
        covariance.baddbmm_(side, side.mT, beta=MEMORY**COVARIANCE_STEPS, alpha=1 - MEMORY**COVARIANCE_STEPS)
    if step % REFRESH_STEPS == 0:
        # One power iteration. The ridge keeps a dead unit's direction, and its arithmetic out of denormals.
        power = covariance @ basis
        values = (power * basis).sum(1, keepdim=True)
        power = power / (values.amax(2, keepdim=True) + 1e-30) + 1e-7 * basis
        order = values.argsort(dim=2, descending=True, stable=True)
        fresh = torch.linalg.qr(power.take_along_dim(order, 2).cpu()).Q  # `mps` may lack it
        state[f"basis{axis}"] = fresh = fresh.contiguous().to(gradient.device)
        # Both moments move over: a mean that met another direction's tiny variance would make a huge step.
        turn = fresh.mT @ basis
        for name, matrix in ("mean", turn), ("square", turn.square().clamp_(min=1e-12)):
            state[name] = matrix @ state[name] if axis == 1 else state[name] @ matrix.mT


def _rotate(state: dict[str, Tensor], matrices: Tensor, back: bool) -> Tensor:
    with mixed_precision(matrices.device):
        if (left := state.get("basis1")) is not None:
            matrices = (left if back else left.mT) @ matrices
        if (right := state.get("basis2")) is not None:
            matrices = matrices @ (right.mT if back else right)
    return matrices.float()
