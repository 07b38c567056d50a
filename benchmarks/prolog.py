"""Prolog beside the same rules in ASP."""

from pathlib import Path

import numpy as np

from abl_logic import load_kb
from benchmarks.harness import Row, agree, comparison, empty_cache, fastest, once, sized

KB = Path(__file__).with_name("kb")
BATCH = 64


def ready(path, **constants):
    empty_cache()
    return once(lambda: load_kb(path, constants=constants, engine="compiled"))


def beside_asp(size, prolog, asp, **constants):
    """Both must give the same marginals, on results that random labellings have."""
    (ours, kb), (theirs, other) = ready(prolog, **constants), ready(asp, **constants)
    yield Row("from the file to a compiled program", size, ours, peer="ASP", theirs=theirs)
    random = np.random.default_rng(0)
    probs = random.dirichlet(np.ones(10), (BATCH, kb.lengths[0]))
    results = np.array([other.deduce(labels) for labels in random.integers(10, size=probs.shape[:2])])
    ours, theirs = (fastest(lambda each=each: each.marginals(probs, results)) for each in (kb, other))
    agree(ours.answer, theirs.answer, atol=1e-9)
    yield Row(f"exact marginals of {BATCH}", size, ours.seconds, peer="ASP", theirs=theirs.seconds)


@comparison
def long_addition():
    """Two long numbers, added column by column."""
    for digits in sized([100], [10, 100, 500]):
        yield from beside_asp(f"{digits} digits", "long_addition.pl", "long_addition.lp", digits=digits)


@comparison
def long_sum():
    """The sum of many digits, by a plain foldl."""
    for digits in sized([16, 100], [16, 100, 1000]):
        yield from beside_asp(f"{digits:,} digits", KB / "sum.pl", "sum.lp", digits=digits)


@comparison
def grammar():
    """Whether a row of symbols is an expression."""
    for symbols in sized([60], [20, 60, 100]):
        seconds, kb = ready(KB / "grammar.pl", symbols=symbols)
        yield Row("from the file to a compiled program", f"{symbols} symbols", seconds)
        probs = np.random.default_rng(0).dirichlet(np.ones(7), (BATCH, symbols))
        timing = fastest(lambda kb=kb, probs=probs: kb.marginals(probs, [True] * BATCH))
        yield Row(f"exact marginals of {BATCH}", f"{symbols} symbols", timing.seconds)
