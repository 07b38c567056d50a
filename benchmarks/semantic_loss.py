"""The semantic loss and its gradient, beside KLay on a PySDD circuit of the same constraints."""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import torch

from abl_logic import SemanticLoss, load_kb
from benchmarks.common import ROOT, best_seconds, peer_python, print_table


def definitions(blocks: int) -> list[str]:
    """SCDB's three definitions, over 8 variables a block."""
    rules = ["Equivalent(X{0}, And(X{3}, X{4}))", "Equivalent(X{1}, And(X{5}, X{4}))"]
    rules.append("Equivalent(X{2}, And(X{6}, X{5}, X{7}))")
    return [rule.format(*range(8 * block, 8 * block + 8)) for block in range(blocks) for rule in rules]


def exactly_one(count: int) -> list[str]:
    names = [f"X{number}" for number in range(count)]
    others = [f"Implies({names[at]}, Not(Or({', '.join(names[at + 1 :])})))" for at in range(count - 1)]
    return [f"Or({', '.join(names)})", *others]


CASES = {
    "SCDB, 8 variables": (8, definitions(1)),
    "exactly one of 100": (100, exactly_one(100)),
    # A power of two, so that the peer's balanced vtree never cuts through a copy.
    "128 copies of SCDB, 1,024 variables": (1024, definitions(128)),
}


def compare(name: str, batches: list[int], folder: Path) -> Iterator[list[object]]:
    variables, formulas = CASES[name]
    constraints = folder / "constraints.sympy"
    constraints.write_text("\n".join([f"shape [{variables}]", *formulas]))
    inputs = [0.05 + 0.9 * torch.rand(batch, variables) for batch in batches]
    torch.save(inputs, folder / "probs.pt")
    python = peer_python("klay")
    command = [python, "-m", "benchmarks.semantic_loss_klay", constraints, folder / "probs.pt"]
    theirs = json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)
    start = time.perf_counter()
    kb = load_kb(constraints, engine="compiled")
    kb.prepare()
    setup, loss = time.perf_counter() - start, SemanticLoss(kb)
    for probs, peer in zip(inputs, theirs, strict=True):
        probs.requires_grad_()
        value = loss(probs)
        torch.testing.assert_close(value.item(), peer["loss"], rtol=1e-4, atol=0)
        gradient = torch.autograd.grad(value, probs)[0]
        torch.testing.assert_close(
            gradient, torch.tensor(peer["gradient"]), rtol=1e-2, atol=1e-2 / len(probs)
        )
        ours = 1e6 * best_seconds(lambda probs=probs: torch.autograd.grad(loss(probs), probs))
        eager, compiled = 1e6 * peer["eager"], 1e6 * peer["compiled"]
        yield [name, len(probs), setup, ours, eager, compiled, eager / ours, compiled / ours]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, nargs="+", default=[128])
    batches = parser.parse_args().batches
    torch.set_num_threads(1)
    torch.manual_seed(0)
    header = ["Constraints", "Batch", "Our set-up, s", "Ours, µs", "KLay, µs", "KLay with torch.compile, µs"]
    with tempfile.TemporaryDirectory() as folder:
        rows = (row for name in CASES for row in compare(name, batches, Path(folder)))
        print_table([*header, "Ratio", "Ratio to compiled"], rows)


if __name__ == "__main__":
    main()
