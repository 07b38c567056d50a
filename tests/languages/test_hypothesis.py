"""Declaring hypotheses, what queries make of them, and the program that is written once they are decided."""

from itertools import product

import clingo
import numpy as np
import pytest

from abl_logic import AspKB, KnowledgeError
from abl_logic.languages.asp.settle import settled

HEAD = "concept(digit, 0..2). inputs(2).\n"
OPERATION = """
% Which operation?
hypothesis(op, (plus; times)).  % one of these
prior(op, plus, 3).

% The sum.
result(A + B) :- digit(0, A), digit(1, B), chosen(op, plus).

% The product.
result(A * B) :- digit(0, A), digit(1, B), chosen(op, times).
"""
PROGRAMS = [
    OPERATION,
    """hypothesis(t, -1..1). result(A-T**2) :- digit(0, A), chosen(t, T), T >= 0.
    result(A-T) :- digit(0, A), chosen(t, T), T < 0.""",
    """hypothesis(op, (a; b)). pair(A, B) :- digit(0, A), digit(1, B).
    apply(a, A + B) :- pair(A, B). apply(b, R) :- twice(R). twice(2 * A) :- digit(0, A).
    result(R) :- chosen(op, O), apply(O, R).""",
    """hypothesis(on, (yes; no)). big :- digit(0, 2), chosen(on, yes). :- digit(1, 0), not chosen(on, yes).
    result(1) :- big. result(0) :- not big.""",
    "hypothesis(on, (yes; no)). p(I) :- digit(I, 1), chosen(on, yes). result(N) :- N = #count { I : p(I) }.",
    "hypothesis(on, (yes; no)). result(A) :- digit(0, A), chosen(on, yes).",
    "hypothesis(w(0..1), (0; 2)). result(S) :- S = #sum { W * D, I : digit(I, D), chosen(w(I), W) }.",
    """hypothesis(to(0..1), (none; 1)). to(9, 9).
    result(V) :- digit(0, A), chosen(to(A), V), V != none. result(B) :- digit(1, A), to(A + 7, B).""",
    """hypothesis(("a.b"; "c, %"), ((0, "é"); (1, x))).  %* a. comment *%
    result((N, A, T)) :- digit(0, A), chosen("a.b", (N, _)), chosen("c, %", (N, T)).
    result(K) :- digit(1, 0), chosen(K, (1, x)).""",
    """hypothesis(h, 0..1). unknown(u, 0..1). prior((h; u), 0, 3).
    result(S) :- S = #sum { V, N : chosen(N, V); A, a : digit(0, A) }.""",
    """#const k = 1. hypothesis(h, 0..2). result(in) :- chosen(h, k), digit(I, 0) : input(I); digit(0, 0).
    result(V) :- chosen(h, T), hypothesis(h, V), V > T, digit(1, 1) : input(1); digit(0, V).
    result(pool) :- chosen(h, (0; 2)), digit(0, 1).
    result(range) :- not chosen(h, 1..2), not not chosen(h, 0).""",
    """hypothesis(h, 0..1). {p; q} = 1 :- chosen(h, _). :~ p, chosen(h, 0). [1@0]
    result(p) :- p. result(q) :- q.""",
]


def answers(text, facts):
    """The results of each optimal answer set, by clingo alone."""
    control = clingo.Control(["0", "--opt-mode=optN", "-Wnone"])
    control.add(f"{text}\ninput(0..1). {facts} #show result/1.")
    control.ground()
    with control.solve(yield_=True) as models:
        found = [(sum(m.cost), sorted(map(str, m.symbols(shown=True)))) for m in models]
    return {tuple(atoms) for cost, atoms in found if cost == min(found)[0]}


@pytest.mark.parametrize("text", PROGRAMS)
def test_the_settled_program_gives_the_same_answers(text):
    kb = AspKB.from_text(HEAD + text, engine="solver")
    for places in product(*(range(len(values)) for values in kb.hypotheses.values())):
        values = {name: its[at] for (name, its), at in zip(kb.hypotheses.items(), places, strict=True)}
        written = zip(kb.declarations.hypotheses.values(), places, strict=True)
        chosen = "".join("chosen({},{}).".format(*pairs[at]) for pairs, at in written)
        learned = kb.rewritten(program := settled(kb, values))
        assert not learned.hypotheses and learned.has_result
        assert learned.priors == {name: prior for name, prior in kb.priors.items() if name not in values}
        for a, b in product(range(3), repeat=2):
            facts = f"digit(0,{a}). digit(1,{b})." + "chosen(u,1)." * ("u" in kb.priors)
            assert answers(program, facts) == answers(HEAD + text, facts + chosen), program


@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        (OPERATION, {"op": "times"}, "\n% The product.\nresult(A * B) :- digit(0, A), digit(1, B).\n"),
        (
            "hypothesis(op, (a; b)).\napply(a, A) :- digit(0, A).\napply(b, R) :- twice(R).\n"
            "twice(2 * A) :- digit(0, A).\nresult(R) :- chosen(op, O), apply(O, R).",
            {"op": "a"},
            "apply(a, A) :- digit(0, A).\nresult(R) :- apply(a, R).\n",
        ),
        (
            "hypothesis(to(0..1), (none; 5)).\nresult(V) :- digit(0, A), chosen(to(A), V), V != none.",
            {"to(0)": "none", "to(1)": 5},
            "to(1, 5).\nresult(V) :- digit(0, A), to(A, V), V != none.\n",
        ),
    ],
)
def test_it_reads_as_if_written_by_hand(text, values, expected):
    assert settled(AspKB.from_text(HEAD + text), values) == HEAD + expected


def test_it_stands_alone(tmp_path):
    (tmp_path / "part.lp").write_text("#const top = 1. concept(digit, 0..top).")
    (tmp_path / "kb.lp").write_text(
        '#include "part.lp".\ninputs(1). hypothesis(h, 0..1).'
        "result(A + H + more) :- digit(0, A), chosen(h, H)."
    )
    kb = AspKB(tmp_path / "kb.lp", constants={"top": 3, "more": 10})
    assert AspKB.from_text(settled(kb, {"h": 1})).deduce([3]) == 14


def test_while_open_it_is_weighed_like_an_unknown(asp):
    kb = asp(HEAD + OPERATION)
    assert kb.hypotheses == {"op": ("plus", "times")}
    assert kb.deduce([1, 2]) == 3 and kb.deduce([1, 2], unknowns={"op": "times"}) == 2
    probs = np.eye(3)[[[1, 2]] * 2]
    assert np.allclose(kb.log_prob(probs, [3, 2]).exp(), [0.75, 0.25])


MISTAKES = {
    "hypothesis(h, 0..1). unknown(h, 2). result(V) :- chosen(h, V).": "both an unknown and a hypothesis",
    "hypothesis(h, 0..1). result(A) :- digit(0, A).": "no rule reads a hypothesis",
    "hypothesis(h, I) :- input(I). result(V) :- chosen(h, V).": "the file's own facts",
    "hypothesis(g, 0). hypothesis(h, I) :- input(I). result(V) :- chosen(h, V).": "the file's own facts",
    "#defined f/1. hypothesis(h, 0). hypothesis(h, X) :- f(X). result(V) :- chosen(h, V).": "own facts",
    "hypothesis(t(1..30, 1..30), 1..30). result(V) :- chosen(t(1, 1), V).": "27,000 values in all",
    "hypothesis(h, (a, b)). result(V) :- chosen(h, V).": "semicolons",
    "hypothesis(h, a; b). result(V) :- chosen(h, V).": "did you mean hypothesis/2",
}


@pytest.mark.parametrize("text", MISTAKES)
def test_mistakes(text):
    with pytest.raises(KnowledgeError, match=MISTAKES[text]):
        AspKB.from_text(HEAD + text)
