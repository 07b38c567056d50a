"""Programs past plain compiling, none of which anything was tuned to, at a size and at ten times that."""

import json
from functools import partial

import numpy as np

from benchmarks.harness import Row, comparison, empty_cache, fastest, once
from benchmarks.inputs import command, from_text

BATCH = 8
WEIGHTED = "concept(d, 0..4). result(S) :- S = #sum { W * D, I : d(I, D), weight(I, W) }."
PROGRAMS = {
    "a weighted sum": f"{WEIGHTED} weight(I, 1 + I \\ 3) :- input(I).",
    "a sum whose weights are facts": f"{WEIGHTED} #defined weight/2.",
    "a remainder, guessed and checked": """concept(d, 0..4). { result(0..4) } = 1.
        :- result(R), S = #sum { D, I : d(I, D) }, S \\ 5 != R.""",
    "reachability on a ladder": """concept(d, 0..1).
        link(I, I / 3 * 2 + I \\ 3 / 2, I / 3 * 2 + 1 + I \\ 3) :- input(I).
        seen(0). seen(B) :- seen(A), link(I, A, B), d(I, 1). seen(A) :- seen(B), link(I, A, B), d(I, 1).
        result(1) :- length(N), seen(N / 3 * 2). result(0) :- not result(1).""",
    "colouring a tangled graph": """concept(d, 0..4).
        edge(I, (I * K + 1) \\ N) :- input(I), length(N), K = (1; 7; 13).
        :- edge(I, J), I != J, d(I, C), d(J, C).""",
}


def examples(kb, length):
    """Probabilities that lean towards a consistent labelling, with its result and facts."""
    random, values = np.random.default_rng(0), len(kb.concepts["d"])
    weights = random.integers(1, 4, (BATCH, length)) if kb.declarations.defined else [[]] * BATCH
    facts = [[f"weight({at},{weight})" for at, weight in enumerate(row)] for row in weights]
    if not kb.has_result:
        (answer,) = kb.abduce(np.full((1, length, values), 1 / values))
    labels = random.integers(values, size=(BATCH, length)) if kb.has_result else answer.labels[:1] * BATCH
    odds = np.exp(random.normal(size=(BATCH, length, values)) + 2.5 * np.eye(values)[labels])
    results = [
        kb.deduce(*pair[:1], facts=pair[1]) if kb.has_result else None
        for pair in zip(labels, facts, strict=True)
    ]
    return odds / odds.sum(2, keepdims=True), results, facts


@comparison
def queries():
    """Loading, each query and each command."""
    for (name, rules), length in ((each, length) for each in PROGRAMS.items() for length in (30, 300)):
        empty_cache()
        size = f"{length} inputs"
        loading, kb = once(partial(from_text, "rules.lp", f"inputs({length}). {rules}"))
        preparing, (probs, results, facts) = once(partial(examples, kb, length))
        yield Row(f"{name}: ready for {BATCH} examples", size, loading + preparing)
        for what, query in {
            "`marginals`": partial(kb.marginals, approximate=True),
            "`abduce`": kb.abduce,
            "`sample`": partial(kb.sample, approximate=True),
        }.items():
            yield Row(
                f"{what}, an example", size, fastest(partial(query, probs, results, facts=facts))[0] / BATCH
            )
        one = ["--probs", json.dumps(probs[0].tolist()), *(f"--fact={fact}" for fact in facts[0])]
        one += ["--result", results[0]] * kb.has_result
        for verb, arguments in {"check": ["--budget", 1], "abduce": ["-k", 1, *one], "explain": one}.items():
            yield Row(
                f"`abl-logic {verb}`", size, once(partial(command, verb, "rules.lp", *arguments)).seconds
            )
