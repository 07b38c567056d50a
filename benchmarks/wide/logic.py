"""Loading knowledge bases, and asking them."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import abl_logic
from benchmarks.wide import inputs

RULES = {
    "ASP": "concept(d, 0..{top}). inputs(3).\n"
    "result(M * (A + B + C)) :- d(0, A), d(1, B), d(2, C), M = #max {{ A; B; C }}.",
    "Prolog": "concept(d, D) :- between(0, {top}, D). inputs(3).\n"
    "logic_forward([A, B, C], R) :- R is max(A, max(B, C)) * (A + B + C).",
}
ONTOLOGY = """@prefix : <urn:example:> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
"""


class Spread(abl_logic.KBBase):
    def logic_forward(self, labels):
        return inputs.spread(labels)


def from_text(name: str, text: str, **options):
    Path(name).write_text(text)
    return abl_logic.load_kb(name, **options)


def three_digit_kb(language: str = "ASP", engine: str = "compiled", values: int = 10):
    if language == "Python":
        kb = Spread(range(values), lengths=[3], engine=engine)
        kb.prepare()
        return kb
    name = "spread.lp" if language == "ASP" else "spread.pl"
    return from_text(name, RULES[language].format(top=values - 1), engine=engine)


def tree_ontology(classes: int) -> str:
    """Each class has two disjoint subclasses."""
    axioms = [f":C{at} a owl:Class ; rdfs:subClassOf :C{at // 2} ." for at in range(2, classes + 1)]
    axioms += [f":C{at} owl:disjointWith :C{at + 1} ." for at in range(2, classes, 2)]
    return ONTOLOGY + "\n".join(axioms)


def load(size: int, language: str):
    if language == "sympy":
        make = partial(from_text, "clauses.sympy", inputs.clauses(size))
    elif language == "OWL":
        make = partial(from_text, "tree.ttl", tree_ontology(size))
    else:
        make = partial(three_digit_kb, language, values=round(size ** (1 / 3)))

    def with_no_cached_diagram():
        os.environ["ABL_LOGIC_CACHE"] = tempfile.mkdtemp(dir=Path.cwd())
        assert make().engine == "compiled"

    return with_no_cached_diagram


def abduce(examples: int, language: str, engine: str, k: int = 1):
    kb, (_, results, probs) = three_digit_kb(language, engine), inputs.three_digits(examples)
    return lambda: [answer.labels[0] for answer in kb.abduce(probs, results, k)]


def query(examples: int, name: str, engine: str = "compiled"):
    kb, (labels, results, probs) = three_digit_kb(engine=engine), inputs.three_digits(examples)
    pairs = list(zip(labels.tolist(), results.tolist(), strict=True))
    return {
        "marginals": lambda: kb.marginals(probs, results),
        "sample": lambda: kb.sample(probs, results, 4),
        "deduce": lambda: [kb.deduce(each) for each, _ in pairs],
        "consistent": lambda: [kb.consistent(*pair) for pair in pairs],
        "count": lambda: [kb.count(result) for _, result in pairs],
        "batch": lambda: kb.query(3, [None] * examples, known={"d": labels}).deduce(),
    }[name]


def mixed_lengths(examples: int):
    """With a fact for each example, and probabilities as a list."""
    text = "concept(d, 0..9). inputs(2..5). #external skip(0..4).\n"
    kb = from_text("skip.lp", text + "result(S) :- S = #sum { D, I : d(I, D), not skip(I) }.")
    random = np.random.default_rng(0)
    probs = [random.dirichlet(np.ones(10), length) for length in random.integers(2, 6, examples)]
    results, facts = random.integers(10, size=examples).tolist(), [["skip(1)"]] * examples
    return lambda: kb.marginals(probs, results, facts=facts)


def log_prob(examples: int, digits: int):
    import torch

    kb = abl_logic.load_kb("long_addition", constants={"digits": digits})
    probs, sums = map(torch.tensor, inputs.long_sums(examples, digits))
    probs.requires_grad_()
    return lambda: torch.autograd.grad(kb.log_prob(probs, sums).sum(), probs)[0]


def semantic_loss(examples: int, variables: int):
    import torch

    loss = abl_logic.SemanticLoss(from_text("clauses.sympy", inputs.clauses(variables)))
    probs = torch.tensor(inputs.bits(examples, variables), requires_grad=True)
    return lambda: torch.autograd.grad(loss(probs), probs)[0] * examples
