"""Queries on long addition, beside a recursion written for that task, KLay on our own circuit and DeepLog.

python -m benchmarks.queries --peer-base python3.12
"""

import argparse
import json
import shutil
import subprocess
import sys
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


def run_peer(python: Path, module: str, **arrays) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder, "inputs.npz"), **arrays)
        return json.loads(subprocess.check_output([python, "-m", module, file], cwd=ROOT))


def check(measured: list, expected: torch.Tensor) -> None:
    torch.testing.assert_close(torch.tensor(measured), expected, rtol=1e-3, atol=1e-3)


def klay_seconds(kb, probs: torch.Tensor, sums: torch.Tensor, expected: torch.Tensor) -> float:
    route = kb.query(probs.shape[1], sums).parts[0].routes[0]
    arrays = route.engine.diagram._asdict() | {"given": route.given, "sizes": route.engine.sizes}
    python = peer_python("klay")
    measured = run_peer(python, "benchmarks.queries_klay", probs=probs.detach().numpy(), **arrays)
    check(measured["log_probs"], expected)
    return measured["seconds"]


def deeplog_python(base: str) -> Path | None:
    too_old = "import sys; sys.exit(sys.version_info < (3, 12))"
    if not shutil.which(base) or subprocess.call([base, "-c", too_old]):
        print(f"DeepLog is left out: {base} is no Python 3.12 or later. Name one with --peer-base.")
        return None
    return peer_python("deeplog", base)


def row(digits: int, deeplog: Path | None) -> list[object]:
    kb = load_kb("long_addition", constants={"digits": digits})
    probs = torch.randn(BATCH, 2 * digits, 10).softmax(2).requires_grad_()
    sums = torch.tensor([kb.deduce(labels) for labels in torch.randint(10, (BATCH, 2 * digits))])

    def gradient(log_prob):
        return torch.autograd.grad(log_prob(probs, sums).sum(), probs)[0]

    torch.testing.assert_close(gradient(kb.log_prob), gradient(carry_recursion), rtol=1e-3, atol=1e-4)
    ours, theirs = (best_seconds(lambda each=each: gradient(each)) for each in (kb.log_prob, carry_recursion))
    expected = kb.log_prob(probs, sums).detach()
    others, set_up = [theirs, klay_seconds(kb, probs, sums, expected)], []
    others += [best_seconds(lambda k=k: kb.abduce(probs, sums, k)) for k in (1, 16)]
    if deeplog:
        arrays = {"probs": probs.detach().numpy(), "sums": sums.numpy()}
        measured = run_peer(deeplog, "benchmarks.queries_deeplog", **arrays)
        check(measured["log_probs"], expected)
        check(measured["gradient"], gradient(kb.log_prob))
        others.insert(2, measured["seconds"])
        set_up.append(measured["set_up"])
    micro = 1e6 / BATCH
    return [digits, ours * micro, *(f"{each * micro:,.1f} ({each / ours:,.1f}x)" for each in others), *set_up]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer-base", default=sys.executable, help="Python 3.12 or later, which DeepLog needs"
    )
    deeplog = deeplog_python(parser.parse_args().peer_base)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    header = ["Digits", "`log_prob` and gradient", "Carry recursion", "KLay", "DeepLog"]
    header += ["`abduce`", "`abduce(k=16)`", "DeepLog's set-up, s"]
    print_table(
        [title for title in header if deeplog or "DeepLog" not in title],
        (row(digits, deeplog) for digits in (1, 4, 15, 100)),
    )


if __name__ == "__main__":
    main()
