"""The queries, on a task that nothing was tuned to: the largest of three digits times their sum."""

import numpy as np

from benchmarks.harness import Row, comparison, fastest, race, sized
from benchmarks.inputs import ABLKIT, ablkit_batch, from_text, spread, spread_kb, tabulated, three_digits


def ours(examples, language, engine):
    kb, (_, results, probs) = spread_kb(language, engine), three_digits(examples)
    return lambda: [answer.labels[0] for answer in kb.abduce(probs, results)]


def ablkit(examples, language, engine):
    """It tabulates, its fastest way, unless we search. Then its cache is off: it would know the batch."""
    from ablkit.reasoning import KBBase, Reasoner

    _, results, probs = three_digits(examples)
    searched = type("Searched", (KBBase,), {"logic_forward": spread})([*range(10)], use_cache=False)
    kb = tabulated() if engine == "compiled" else searched
    batch = ablkit_batch(probs, results.tolist(), probs.argmax(2).tolist())
    # Three more revisions than the fewest make its answer the exact one.
    return lambda: Reasoner(kb, require_more_revision=3).batch_abduce(batch)


@comparison
def abduce():
    """The likeliest labelling in each language and engine, beside ABLkit."""
    for engine in "compiled", "solver":
        for language in "ASP", "Prolog", "Python":
            for examples in sized([100], [100, 1000]):
                size, arguments = f"{examples:,} examples", (examples, language, engine)
                yield from race(f"{language}, {engine}", size, ours, {ABLKIT: ablkit}, *arguments)


@comparison
def others():
    """Every other query, at two sizes."""
    kb, searched, random = spread_kb(), spread_kb(engine="solver"), np.random.default_rng(0)
    text = "concept(d, 0..9). inputs(2..5). #external skip(0..4).\n"
    skipping = from_text("skip.lp", text + "result(S) :- S = #sum { D, I : d(I, D), not skip(I) }.")
    for examples in 100, 1000:
        labels, results, probs = three_digits(examples)
        pairs, nothing = list(zip(labels.tolist(), results.tolist(), strict=True)), [None] * examples
        ragged = [random.dirichlet(np.ones(10), length) for length in random.integers(2, 6, examples)]
        sums, facts = random.integers(10, size=examples).tolist(), [["skip(1)"]] * examples
        for what, call in {
            "`abduce(k=8)`": lambda: [answer.labels[0] for answer in kb.abduce(probs, results, 8)],
            "`marginals`": lambda: kb.marginals(probs, results),
            "`marginals`, solver": lambda: searched.marginals(probs, results),
            "`marginals`, mixed lengths and facts": lambda: skipping.marginals(ragged, sums, facts=facts),
            "`sample`": lambda: kb.sample(probs, results, 4),
            "`deduce`, one at a time": lambda: [kb.deduce(each) for each, _ in pairs],
            "`consistent`, one at a time": lambda: [kb.consistent(*pair) for pair in pairs],
            "`count`, one at a time": lambda: [kb.count(result) for _, result in pairs],
            "`query(...).deduce()`": lambda: kb.query(3, nothing, known={"d": labels}).deduce(),
        }.items():
            yield Row(what, f"{examples:,} examples", fastest(call).seconds)
