"""KLay on a PySDD circuit, without `torch.compile`."""

from pathlib import Path

import torch

from benchmarks.semantic_loss_klay import build_circuit, loss
from benchmarks.wide import inputs


def semantic_loss(examples: int, variables: int):
    (path := Path("clauses.sympy")).write_text(inputs.clauses(variables))
    module = build_circuit(path).to_torch_module(compile=False)
    probs = torch.tensor(inputs.bits(examples, variables), requires_grad=True)
    return lambda: torch.autograd.grad(loss(module, probs), probs)[0] * examples
