"""DeepLog 5.0, with the encoding of `benchmarks.queries`."""

import torch

from benchmarks.queries_deeplog import addition_log_prob
from benchmarks.wide import inputs


def log_prob(examples: int, digits: int):
    probs, sums = map(torch.tensor, inputs.long_sums(examples, digits))
    log_probs = addition_log_prob(probs.requires_grad_(), sums)
    return lambda: torch.autograd.grad(log_probs().sum(), probs)[0]
