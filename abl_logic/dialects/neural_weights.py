"""A sweep whose weights are networks' outputs, each with what it leaves for none of its values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from abl_logic.dialects.autograd import like, narrowed, slopes
from abl_logic.dialects.circuits import Circuit, sweep
from abl_logic.dialects.neural_calls import Evaluation
from abl_logic.engines.form import SLACK
from abl_logic.engines.programs.forest import Forest
from abl_logic.errors import InputError

_FLOOR = 1e-200
_ROUNDINGS = 4


def neural_log_weights(
    forest: Forest, circuits: Sequence[Circuit], base: Tensor, evaluation: Evaluation, starts: np.ndarray
) -> Tensor:
    """As `log_weights`, for the weights `base` and then those of the evaluation's blocks."""
    return _Swept.apply((forest, circuits, starts, evaluation.networks), base, *evaluation.blocks)


class _Swept(torch.autograd.Function):
    """What is left for none is mostly 0, or a little less, yet its slope is part of the outputs' own.

    So it is swept as `_FLOOR`, and the totals are then corrected to the first order.
    """

    @staticmethod
    def forward(context: Any, batch: tuple[Any, ...], base: Tensor, *blocks: Tensor) -> Tensor:
        forest, circuits, starts, networks = batch
        exact = np.concatenate([base.numpy(force=True), *map(_with_rest, blocks, networks)])
        numbers = np.where(is_floored := exact < 0, _FLOOR, exact)
        with np.errstate(divide="ignore"):
            totals, places, shares = swept = sweep(forest, circuits, np.log(numbers), starts)
            changes = np.where(is_floored, exact / _FLOOR - 1, 0)
            factors = 1 + np.einsum("es,es->e", shares, changes[places])
            factors[factors < 1e-9] = 0  # Every world needed a value that is not there.
            totals += np.log(factors)
        shares /= np.where(factors > 0, factors, np.inf)[:, None]
        context.known = swept, numbers, len(base), [(each.shape, each.dtype, each.device) for each in blocks]
        return like(totals, blocks[0] if blocks else base)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        swept, numbers, used, blocks = context.known
        found = slopes(swept, numbers, incoming)
        gradients = [torch.from_numpy(found[:used])]
        for (calls, width), dtype, device in blocks:
            rows = found[used : (used := used + calls * (width + 1))].reshape(calls, -1)
            gradients.append(narrowed(rows[:, :-1] - rows[:, -1:], dtype, device))
        return None, *gradients


def _with_rest(block: Tensor, network: str) -> np.ndarray:
    """A rest that may be rounding alone is taken for 0, and written as just below it."""
    rows = np.empty((len(block), block.shape[1] + 1))
    rows[:, :-1] = block.detach().cpu().double().numpy()
    rest = 1 - rows[:, :-1].sum(1)
    if rest.min() < -SLACK:
        raise InputError(
            f"the probabilities of the network {network} add up to {1 - rest.min():.4g}, more than 1"
        )
    rounding = _ROUNDINGS * torch.finfo(block.dtype).eps * (block.shape[1] > 1)
    rows[:, -1] = np.where(abs(rest) > rounding, rest, -(_FLOOR**1.5))
    return rows.ravel()
