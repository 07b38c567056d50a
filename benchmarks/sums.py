"""The sum of many digits: the time to be ready, and the exact loss with its gradient beside Dolphin's."""

import argparse
import os
import sys
import tempfile
import time
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any

import torch

from abl_logic import load_kb
from benchmarks.common import best_seconds, print_table

BATCH = 64
MOST_FOR_DOLPHIN = 256  # digits


def their_log_prob(distribution: Any, probs: torch.Tensor, sums: torch.Tensor) -> torch.Tensor:
    """As in Dolphin's own experiment, under its default provenance, which is exact for a sum."""
    total = reduce(add, (distribution(each, range(10)) for each in probs.unbind(1)))
    return total.get_probabilities().gather(1, sums[:, None])[:, 0].log()


def compare(digits: int, distribution: Any) -> list[object]:
    probs = torch.randn(BATCH, digits, 10).softmax(2).requires_grad_()
    sums = torch.distributions.Categorical(probs).sample().sum(1)
    start = time.perf_counter()
    kb = load_kb("sum", constants={"digits": digits})
    kb.log_prob(probs[:1], sums[:1])
    ready = time.perf_counter() - start

    def step(log_prob: Any) -> tuple[torch.Tensor, ...]:
        loss = -log_prob(probs, sums).mean()
        return loss, *torch.autograd.grad(loss, probs)

    ours, theirs = partial(step, kb.log_prob), partial(step, partial(their_log_prob, distribution))
    our_ms = 1e3 * best_seconds(ours, within=1)
    if digits > MOST_FOR_DOLPHIN:
        return [digits, ready, our_ms, "", ""]
    torch.testing.assert_close(ours(), theirs(), rtol=1e-3, atol=1e-5)
    their_ms = 1e3 * best_seconds(theirs, within=1)
    return [digits, ready, our_ms, their_ms, their_ms / our_ms]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dolphin", type=Path, help="a checkout of github.com/aadityanaik/Dolphin")
    parser.add_argument("--digits", type=int, nargs="+", default=[16, 64, 256, 1024])
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.dolphin))
    from dolphin import Distribution
    from dolphin.provenances import get_provenance

    Distribution.provenance = get_provenance("damp")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as os.environ["ABL_LOGIC_CACHE"]:
        load_kb("sum", constants={"digits": 12}).log_prob(
            torch.ones(1, 12, 10), [0]
        )  # Numba loads or compiles.
        rows = (compare(digits, Distribution) for digits in arguments.digits)
        print_table(["Digits", "Ready, s", "Ours, ms", "Dolphin, ms", "Ratio"], rows)


if __name__ == "__main__":
    main()
