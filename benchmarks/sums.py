"""The sum of many digits."""

from functools import reduce
from operator import add

import torch

from abl_logic import load_kb
from benchmarks.harness import Peer, Row, comparison, once, race, sized

DOLPHIN = Peer("Dolphin", checkout="aadityanaik/Dolphin")
BATCH = 64
MOST_FOR_DOLPHIN = 256  # digits


def loss_and_gradient(log_prob, probs, sums):
    torch.set_num_threads(1)

    def step():
        loss = -log_prob(probs, sums).mean()
        return loss, *torch.autograd.grad(loss, probs)

    return step


def ours(probs, sums):
    return loss_and_gradient(load_kb("sum", constants={"digits": probs.shape[1]}).log_prob, probs, sums)


def dolphin(probs, sums):
    """As in its own experiment, under its default provenance, which is exact for a sum."""
    from dolphin import Distribution
    from dolphin.provenances import get_provenance

    def log_prob(probs, sums):
        total = reduce(add, (Distribution(each, range(10)) for each in probs.unbind(1)))
        return total.get_probabilities().gather(1, sums[:, None])[:, 0].log()

    Distribution.provenance = get_provenance("damp")
    return loss_and_gradient(log_prob, probs, sums)


@comparison
def loss():
    """The exact loss of a long sum with its gradient, beside Dolphin."""
    torch.manual_seed(0)
    ours(torch.ones(1, 12, 10, requires_grad=True), [0])()  # Numba loads or compiles.
    for digits in sized([16, 64, 256], [16, 64, 256, 1024]):
        probs = torch.randn(BATCH, digits, 10).softmax(2).requires_grad_()
        sums, size = torch.distributions.Categorical(probs).sample().sum(1), f"{digits:,} digits"
        ready = once(lambda: ours(probs[:1], sums[:1])())
        yield Row("from the file to a first answer", size, ready.seconds)
        peers = {DOLPHIN: dolphin} if digits <= MOST_FOR_DOLPHIN else {}
        yield from race("loss and gradient of 64", size, ours, peers, probs, sums, rtol=1e-3, atol=1e-5)
