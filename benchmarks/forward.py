"""Asking forwards: all the results, the likeliest result, and a gradient through marginals."""

from functools import reduce
from operator import add

import numpy as np
import torch

from abl_logic import Run, load_classes, load_kb
from benchmarks.harness import Row, comparison, fastest, race
from benchmarks.inputs import train
from benchmarks.sums import BATCH, DOLPHIN


def with_direction(distribution, probs, direction):
    """The probabilities of all sums and, with a direction, the gradient of their product with it."""
    torch.set_num_threads(1)

    def call():
        found = distribution(probs.detach() if direction is None else probs)
        return found if direction is None else (found, *torch.autograd.grad(found, probs, direction))

    return call


def ours(probs, direction):
    kb, sums = load_kb("sum", constants={"digits": probs.shape[1]}), range(9 * probs.shape[1] + 1)
    return with_direction(lambda each: kb.infer(each, None).log_probs_of(sums).exp(), probs, direction)


def dolphin(probs, direction):
    from dolphin import Distribution
    from dolphin.provenances import get_provenance

    def distribution(probs):
        return reduce(add, (Distribution(each, range(10)) for each in probs.unbind(1))).get_probabilities()

    Distribution.provenance = get_provenance("damp")
    return with_direction(distribution, probs, direction)


@comparison
def all_results():
    """The probability of every sum of some digits, beside Dolphin."""
    torch.manual_seed(0)
    for digits, batch in (2, BATCH), (2, 4096), (16, BATCH), (64, BATCH):
        probs = torch.randn(batch, digits, 10).softmax(2).requires_grad_()
        size = f"{digits} digits, a batch of {batch:,}"
        for what, direction in ("all sums", None), ("and a gradient", torch.randn(batch, 9 * digits + 1)):
            yield from race(what, size, ours, {DOLPHIN: dolphin}, probs, direction, rtol=1e-3, atol=1e-5)


@comparison
def likeliest():
    """The likeliest sum of two long numbers, for a batch of 64, beside `abduce` with the true sum."""
    run, random = Run(train("addition")["folder"]), np.random.default_rng(0)
    for digits in 4, 15, 100:
        kb, size = load_kb("long_addition", constants={"digits": digits}), f"{digits}-digit numbers"
        labels = random.integers(10, size=(BATCH, 2 * digits))
        images = load_classes("digits").draw(labels.reshape(-1, 2), "test")
        probs, sums = np.reshape(run.probs(images), (BATCH, -1, 10)), list(map(kb.deduce, labels))
        seconds, answers = fastest(lambda: [(each.results, each.status) for each in kb.infer(probs)])
        backwards = fastest(lambda: [(each.labels, each.status) for each in kb.abduce(probs, sums)]).seconds
        yield Row("`infer`", size, seconds, peer="`abduce`", theirs=backwards)
        yield Row("proved", size, np.mean([status == "optimal" for _, status in answers]), "%")


@comparison
def marginals():
    """`marginals` and a gradient through them, for a batch of 64, beside the marginals alone."""
    torch.manual_seed(0)
    for name, digits in ("long_addition", 1), ("long_addition", 15), ("long_addition", 100), ("sum", 64):
        kb = load_kb(name, constants={"digits": digits})
        probs = torch.randn(BATCH, kb.lengths[0], 10).softmax(2).requires_grad_()
        sums = torch.tensor([kb.deduce(labels) for labels in torch.randint(10, probs.shape[:2])])
        alone, both = (
            fastest(with_direction(lambda each: kb.marginals(each, sums), probs, direction)).seconds
            for direction in (None, torch.randn_like(probs))
        )
        yield Row("with a gradient", f"{name}, digits={digits}", both, peer="`marginals`", theirs=alone)
