"""Calling a network that was written for one input at a time, or for a batch, as few times as it allows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn

from abl_logic.engines.form import SLACK
from abl_logic.errors import InputError

Call = tuple[Any, ...]
Join = Callable[[Sequence[Tensor]], Tensor]


def _end_to_end(tensors: Sequence[Tensor]) -> Tensor:
    """For inputs that are batches themselves, all of one size."""
    return torch.stack(list(tensors)).flatten(0, 1)


class Caller:
    """Calls on tensors are joined if, in one trial on two of them, that leaves the answers as they were.

    A network's attribute `batching` overrules the trial. Where it is true, arguments that are no tensors
    come as lists.
    """

    def __init__(self, name: str, network: Callable[..., Any]) -> None:
        self._name, self._network = name, network
        self._batching: bool | None = getattr(network, "batching", None)
        self._is_tried = self._batching is not None
        self._join: Join | None = None
        self._needs_batch = False

    def probabilities(self, calls: Sequence[Call], widths: Collection[int]) -> Tensor:
        """`[calls, width]`, for one of these widths."""
        outputs = self._outputs(calls, widths)
        if not isinstance(outputs, Tensor):
            (outputs,) = _joined(torch.stack, [*zip(outputs)]) or [  # type: ignore[arg-type]
                torch.stack([self._checked(output, widths).flatten() for output in outputs])
            ]
        self._checked(outputs, widths, len(calls))
        low, high = (end.item() for end in outputs.detach().aminmax())
        if not (low >= 0 and high <= 1 + SLACK):
            raise InputError(
                f"the network {self._name} must give probabilities, but gave {high if low >= 0 else low:g}; "
                "end it with a softmax or a sigmoid"
            )
        return outputs.reshape(len(calls), -1)

    def values(self, calls: Sequence[Call]) -> Sequence[Any]:
        """Whatever the network gives for each call."""
        return list(self._outputs(calls, ()))

    def _outputs(self, calls: Sequence[Call], widths: Collection[int]) -> Tensor | list[Any]:
        if self._batching:
            return self._network(*map(_batch, zip(*calls, strict=True)))
        if len(calls) > 1 and all(isinstance(argument, Tensor) for argument in calls[0]):
            if not self._is_tried:
                self._try_joining(calls[0], calls[-1], widths)
            if self._join and (arguments := _joined(self._join, calls)):
                return self._network(*arguments)
        return [self._alone(call, widths) for call in calls]

    def _alone(self, call: Call, widths: Collection[int]) -> Any:
        """As it is or, if the network cannot take that, as a batch of one."""
        if self._needs_batch:
            return self._as_batch(call)
        try:
            output = self._network(*call)
            return self._checked(output, widths) if widths else output
        except Exception:
            if self._batching is None and all(isinstance(argument, Tensor) for argument in call):
                with suppress(Exception):
                    output = self._as_batch(call)
                    output = self._checked(output, widths) if widths else output
                    self._needs_batch = True
                    return output
            raise

    def _as_batch(self, call: Call) -> Tensor:
        return self._network(*(argument[None] for argument in call)).squeeze(0)

    def _try_joining(self, first: Call, second: Call, widths: Collection[int]) -> None:
        if not _joined(torch.stack, [first, second]):  # type: ignore[arg-type]
            return
        with _without_effects(self._network):
            apart = [self._alone(call, widths) for call in (first, second)]
            if not all(isinstance(each, Tensor) and each.shape == apart[0].shape for each in apart):
                self._is_tried = True
                return
            if _are_close(*apart):  # That would not show whether one input sways another's answer.
                return
            self._is_tried = True
            for join in (torch.stack, _end_to_end) if widths else (torch.stack,):
                with suppress(Exception):
                    together = self._network(*_joined(join, [first, second]))  # type: ignore[arg-type]
                    if (widths or len(together) == 2) and _are_close(together, torch.stack(apart)):
                        self._join = join  # type: ignore[assignment]
                        return

    def _checked(self, output: Any, widths: Collection[int], calls: int = 1) -> Tensor:
        if not (isinstance(output, Tensor) and output.is_floating_point()):
            kind = output.dtype if isinstance(output, Tensor) else type(output).__name__
            raise InputError(f"the network {self._name} must give a tensor of probabilities, not {kind}")
        if output.numel() / calls not in widths:
            raise InputError(
                f"the network {self._name} must give {min(widths)} probabilities for an input, "
                f"but gave the shape {list(output.shape)} for {calls}"
            )
        return output


def callers(path: object, names: Collection[str], networks: dict[str, Any]) -> dict[str, Caller]:
    """One for each network that a program names."""
    for name in names:
        if not callable(networks.get(name)):
            given = ", ".join(map(str, networks)) or "none"
            raise InputError(f"{path} needs networks={{{name!r}: a module}}; the names given are: {given}")
    return {name: Caller(name, networks[name]) for name in names}


def _batch(arguments: Sequence[Any]) -> Any:
    return torch.stack(list(arguments)) if isinstance(arguments[0], Tensor) else list(arguments)


def _joined(join: Join, calls: Sequence[Call]) -> list[Tensor]:
    """Nothing, if they differ in shape or kind."""
    with suppress(RuntimeError, TypeError, IndexError, ValueError):
        return [join(arguments) for arguments in zip(*calls, strict=True)]
    return []


def _are_close(one: Tensor, other: Tensor) -> bool:
    slack = max(1e-5, 4 * torch.finfo(one.dtype).eps) if one.is_floating_point() else 0
    return one.numel() == other.numel() and torch.allclose(one.flatten(), other.flatten(), slack, slack)


@contextmanager
def _without_effects(network: object) -> Iterator[None]:
    """No dropout, no statistics gathered and no gradient."""
    parts = [part for part in network.modules() if part.training] if isinstance(network, nn.Module) else []
    try:
        for part in parts:
            part.training = False
        with torch.no_grad():
            yield
    finally:
        for part in parts:
            part.training = True
