"""From a file to a compiled knowledge base, with no cached diagram."""

from functools import partial

import numpy as np

from abl_logic import load_kb
from benchmarks.harness import Row, comparison, empty_cache, fastest, once, race, sized
from benchmarks.inputs import ABLKIT, clauses, from_text, spread_kb, tabulated
from benchmarks.sides import ROOT

BATCH = 64
PREFIXES = """@prefix : <urn:example:> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
"""


def ontology(classes):
    """Each class has two disjoint subclasses."""
    axioms = [f":C{at} a owl:Class ; rdfs:subClassOf :C{at // 2} ." for at in range(2, classes + 1)]
    axioms += [f":C{at} owl:disjointWith :C{at + 1} ." for at in range(2, classes, 2)]
    return PREFIXES + "\n".join(axioms)


def afresh(make):
    def load():
        empty_cache()
        assert make().engine == "compiled"

    return load


def ablkit(values):
    return partial(tabulated, values)


@comparison
def languages():
    """Loading in each language, at two sizes."""
    for language in "ASP", "Prolog", "Python":
        for values in 10, 22:
            ours = afresh(partial(spread_kb, language, values=values))
            size, peers = f"{values**3:,} labellings", {ABLKIT: ablkit} if language == "Python" else {}
            yield from race(language, size, lambda _: ours, peers, values, check=False)
    for what, name, text in ("`.sympy`", "clauses.sympy", clauses), ("OWL", "tree.ttl", ontology):
        for count in 50, 500:
            yield Row(
                what, f"{count} variables", fastest(afresh(partial(from_text, name, text(count)))).seconds
            )


@comparison
def growth():
    """How compiling and marginals grow with the length of the numbers."""
    load_kb("addition").marginals(np.full((1, 2, 10), 0.1), [0])  # Imports are start-up, not compiling.
    cases = {"kb/long_addition": [100, 1000], "kb/equation": [100, 1000]}
    cases["benchmarks/kb/shuffled_addition"] = [100]
    cases["benchmarks/kb/subtraction"] = sized([100], [100, 1000])
    cases["benchmarks/kb/checksum"] = sized([50], [50, 200])
    for name, digits in ((name, digits) for name, sizes in cases.items() for digits in sizes):
        load, size = partial(load_kb, ROOT / f"{name}.lp", constants={"digits": digits}), f"{digits:,} digits"
        yield Row(f"`{name}.lp`", size, once(afresh(load)).seconds)
        cached, kb = fastest(load)
        yield Row("the same from the cache", size, cached)
        length, nothing = kb.lengths[0], [None] * BATCH
        scores = np.log(np.random.default_rng(0).dirichlet(np.ones(10), (BATCH, length)))
        labels = kb.query(length, nothing).sample({"digit": scores}, 1).labels["digit"][:, 0]
        results = kb.query(length, nothing, known={"digit": labels}).deduce()
        results = np.array(results) if kb.has_result else results
        seconds = fastest(partial(kb.marginals, scores, results, log=True)).seconds
        yield Row("its marginals, an example", size, seconds / BATCH)
