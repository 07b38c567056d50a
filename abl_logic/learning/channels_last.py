"""Run a network's plain stacks of convolutions channels-last, where a CPU pools several times faster."""

from contextlib import AbstractContextManager, ExitStack
from typing import Any

import torch
from torch import Tensor, nn


def convolution_stacks(module: nn.Module) -> list[nn.Module]:
    """The outermost `Sequential`s that pool and hold only torch's own layers, which take any layout."""
    layers = list(module.modules())
    if type(module) is nn.Sequential and all(type(m).__module__.startswith("torch.nn.") for m in layers):
        return [module] if any(isinstance(layer, nn.MaxPool2d) for layer in layers) else []
    return [stack for child in module.children() for stack in convolution_stacks(child)]


def channels_last(stacks: list[nn.Module]) -> AbstractContextManager[Any]:
    """Each stack's output is put back in the usual layout, since the code around it may call `view`."""
    hooks = ExitStack()
    for stack in stacks:
        hooks.enter_context(stack.register_forward_pre_hook(_entering))
        hooks.enter_context(stack.register_forward_hook(_leaving))
    return hooks


def _entering(stack: nn.Module, inputs: tuple[Tensor]) -> Tensor | None:
    return inputs[0].to(memory_format=torch.channels_last) if inputs and inputs[0].ndim == 4 else None


def _leaving(stack: nn.Module, inputs: tuple[Tensor], output: Any) -> Any:
    return output.contiguous() if isinstance(output, Tensor) else output
