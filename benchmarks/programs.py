"""Examples that each bring a program of their own: here a graph of ten links among six nodes."""

import random
from functools import partial
from itertools import islice

import clingo
import numpy as np
import torch

from abl_logic import ABLModel, AspKB, BasicNN, ListData, make_bridge
from benchmarks.harness import Row, apart, comparison, once, peak_megabytes, sized

GRAPHS = """
concept(open, 0..1).  inputs(10).  #defined link/3.  #defined asked/2.
reached(A) :- asked(A, _).
reached(B) :- reached(A), link(I, A, B), open(I, 1).
result(yes) :- reached(B), asked(_, B).  result(no) :- not result(yes).
"""


def distinct(kb, examples, facts=lambda each: each):
    """Those whose programs differ in more than names."""
    seen = set()
    for each in examples:
        if (shape := kb.programs.reader.canonical(facts(each)).atoms) not in seen:
            seen.add(shape)
            yield each


def graphs():
    chance = random.Random(0)
    while True:
        links = [(at, at + 1) for at in range(5)] + [chance.sample(range(6), 2) for _ in range(5)]
        yield [*(f"link({at},n{a},n{b})" for at, (a, b) in enumerate(links)), "asked(n0,n5)"]


def ground(text, concept, examples):
    """What clingo takes to ground one. `examples` are lengths with facts."""

    def each():
        for length, facts in examples:
            control = clingo.Control()
            labels = f"{{ {concept}(I, V) : concept({concept}, V) }} = 1 :- input(I). input(0..{length - 1})."
            control.add(f"{text} {labels} {'. '.join(facts)}.")
            control.ground()

    return once(each).seconds / len(examples)


def beside_clingo(text, concept, examples, one_pass):
    """clingo is quicker in a process of its own."""
    plain, size = apart(ground, text, concept, examples), f"{len(examples):,} programs"
    new, known = once(one_pass).seconds, once(lambda: [one_pass() for _ in range(30)]).seconds / 30
    for what, seconds in ("new", new), ("known", known):
        yield Row(
            f"loss and gradient, a {what} program",
            size,
            seconds / len(examples),
            "s",
            "clingo grounds it",
            plain,
        )


@comparison
def grounding():
    """A new program and a known one, beside clingo's plain grounding."""
    kb, probs = AspKB.from_text(GRAPHS), torch.full((64, 10, 2), 0.5, requires_grad=True)
    examples = list(islice(distinct(kb, graphs()), 17 * 64))

    def one_pass(starts):
        for start in starts:
            torch.autograd.grad(
                kb.log_prob(probs, ["yes"] * 64, facts=examples[start : start + 64]).mean(), probs
            )

    one_pass([0])  # The first batch starts the processes.
    timed = partial(one_pass, range(64, len(examples), 64))
    yield from beside_clingo(GRAPHS, "open", [(10, facts) for facts in examples[64:]], timed)


def two_epochs(count):
    """An input is a noisy view of whether its link is open. The results come from a walk."""
    torch.manual_seed(0)
    kb, network, results = AspKB.from_text(GRAPHS), torch.nn.Linear(2, 2), []
    examples, labels = list(islice(distinct(kb, graphs()), count)), (torch.rand(count, 10) < 0.6).long()
    for facts, row in zip(examples, labels.numpy(), strict=True):
        links, reached = [fact[:-1].split(",")[1:] for fact in np.compress(row, facts[:10])], {"n0"}
        for _ in links:
            reached |= {b for a, b in links if a in reached}
        results.append("yes" if "n5" in reached else "no")
    X = torch.eye(2)[labels] + 0.2 * torch.randn(count, 10, 2)
    data = ListData(X=X, gt_pseudo_label=labels, Y=results, facts=examples)
    model = BasicNN(network, torch.nn.CrossEntropyLoss(), torch.optim.Adam(network.parameters(), 0.05))
    epoch = partial(make_bridge("posterior", ABLModel(model), kb).train, data, loops=1, segment_size=256)
    return peak_megabytes(lambda: (once(epoch), once(epoch)))


@comparison(slow=True)
def scale():
    """Training on ever more examples, no two of which have the same program."""
    for count in sized([3000, 30_000], [3000, 30_000, 100_000]):
        size, (megabytes, (first, later)) = f"{count:,} programs", apart(two_epochs, count)
        yield Row("the first epoch, an example", size, first.seconds / count)
        yield Row("a later one", size, later.seconds / count)
        yield Row("memory, all processes", size, megabytes, "MB")
        yield Row("labels right", size, later.answer[-1]["symbol_accuracy"], "%")
