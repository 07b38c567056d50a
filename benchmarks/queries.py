"""Queries on long addition, beside a recursion written for that one task and KLay on our own circuit.

python -m benchmarks.queries
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import pad

from abl_logic import load_kb
from benchmarks.common import ROOT, best_seconds, peer_python, print_table

BATCH = 64


def carry_recursion(probs: torch.Tensor, sums: torch.Tensor) -> torch.Tensor:
    """log P(sum). All columns' 2 by 2 carry matrices come from one gather; only their product is a loop."""
    first, second = probs.chunk(2, dim=1)
    pairs = sums[:, 1:, None] + torch.tensor([0, -1, 10, 9])  # a + b, by (carry out, carry in)
    partners = (pairs[..., None] - torch.arange(10) + 10).flatten(2)
    matching = pad(second, (10, 10)).gather(2, partners).unflatten(2, (4, 10))
    steps = (matching @ first[..., None]).view(len(probs), -1, 2, 2).unbind(1)
    carry, totals = probs.new_tensor([[1], [0]]).expand(len(probs), 2, 1), []
    for step in reversed(steps):
        carry = torch.bmm(step, carry)
        totals.append(carry.sum(1, keepdim=True))
        carry = carry / totals[-1]
    return torch.cat([*totals, carry.gather(1, sums[:, :1, None])], 1).log().sum((1, 2))


def klay_seconds(kb, probs: torch.Tensor, sums: torch.Tensor, expected: torch.Tensor) -> float:
    route = kb.query(probs.shape[1], sums).routes[0]
    arrays = route.engine.diagram._asdict() | {"given": route.given, "sizes": route.engine.sizes}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder, "circuit.npz"), probs=probs.detach().numpy(), **arrays)
        python = peer_python("klay", "klaycircuits", "pysdd", "torch", "numpy")
        measured = json.loads(
            subprocess.check_output([python, "-m", "benchmarks.queries_klay", file], cwd=ROOT)
        )
    torch.testing.assert_close(torch.tensor(measured["log_probs"]), expected, rtol=1e-3, atol=1e-3)
    return measured["seconds"]


def row(digits: int) -> list[object]:
    kb = load_kb("long_addition", constants={"digits": digits})
    probs = torch.randn(BATCH, 2 * digits, 10).softmax(2).requires_grad_()
    sums = torch.tensor([kb.deduce(labels) for labels in torch.randint(10, (BATCH, 2 * digits))])

    def gradient(log_prob):
        return torch.autograd.grad(log_prob(probs, sums).sum(), probs)[0]

    torch.testing.assert_close(gradient(kb.log_prob), gradient(carry_recursion), rtol=1e-3, atol=1e-4)
    ours, theirs = (best_seconds(lambda each=each: gradient(each)) for each in (kb.log_prob, carry_recursion))
    klay = klay_seconds(kb, probs, sums, kb.log_prob(probs, sums).detach())
    best, top = (best_seconds(lambda k=k: kb.abduce(probs, sums, k)) for k in (1, 16))
    micro = 1e6 / BATCH
    return [
        digits,
        ours * micro,
        *(f"{each * micro:,.1f} ({each / ours:.1f}x)" for each in (theirs, klay, best, top)),
    ]


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    header = ["Digits", "`log_prob` and gradient", "Carry recursion", "KLay", "`abduce`", "`abduce(k=16)`"]
    print_table(header, map(row, (1, 4, 15, 100)))
