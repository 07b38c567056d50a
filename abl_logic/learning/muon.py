"""Muon (Jordan et al., 2024) for a network's hidden weight matrices, and AdamW for the rest of it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
# The odd polynomial that Muon iterates to push every singular value towards one.
LINEAR, CUBIC, QUINTIC = 3.4445, -4.7750, 2.0315
ITERATIONS = 3


class Muon(torch.optim.AdamW):
    """Unlike `torch.optim.Muon`, it takes convolutions, and is one optimiser for the whole network.

    The first and last layers, biases and norms follow AdamW at `lr`; the others move at `matrix_lr`.
    """

    def __init__(
        self, network: nn.Module, lr: float, matrix_lr: float, weight_decay: float, bfloat16: bool = False
    ) -> None:
        parameters = list(network.parameters())
        hidden = [weight for weight in parameters if weight.ndim > 1][1:-1]
        others = [parameter for parameter in parameters if all(parameter is not weight for weight in hidden)]
        groups: list[dict[str, Any]] = [{"params": others}, {"params": hidden, "lr": matrix_lr}]
        super().__init__(groups, lr, betas=(0.8, 0.99), weight_decay=weight_decay, fused=True)
        self.dtype = torch.bfloat16 if bfloat16 else torch.float32
        # Fused AdamW tells a `GradScaler` that it will unscale and check the gradients, but sees only some.
        self._step_supports_amp_scaling = False

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"dtype": self.dtype}

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        self._step_matrices()
        super().step()
        return loss

    @torch.no_grad()
    def _step_matrices(self) -> None:
        group = self.param_groups[1]
        for weight in group["params"]:
            if weight.grad is None:
                continue
            state = self.state[weight]
            if not state:  # AdamW reloads only states that have a step.
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
            direction = weight.grad.lerp_(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
            update = orthogonalise(direction.flatten(1).to(self.dtype)).reshape(weight.shape)
            weight.mul_(1 - group["lr"] * group["weight_decay"]).add_(update, alpha=-group["lr"])
            weight.grad = None  # So that AdamW passes over it.


def orthogonalise(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values much nearer to one."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=CUBIC, alpha=QUINTIC), matrix, beta=LINEAR)
    return matrix
