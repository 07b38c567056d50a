"""Facts, unknowns, attributes, results in parts and hypotheses, in Prolog."""

import itertools

import numpy as np
import pytest

from abl_logic import InputError, KnowledgeError, Limits, learn_rules, load_kb
from abl_logic.diagnosis import explain_example
from abl_logic.languages.asp.space import AspSpace
from abl_logic.languages.functions import SearchSpace, TableSpace
from tests.laws import check_laws
from tests.oracle import Oracle, World

HEAD = "concept(v, V) :- between(0, 2, V).\ninputs(2).\n"
DIGITS = "concept(digit, D) :- between(0, 9, D).\ninputs({}).\n"

LAMPS = """
concept(v, V) :- between(0, 2, V).
attribute(lit). attribute(warm).
inputs(2).
shows(0, attributes). shows(1, v).
unknown(noise, N) :- member(N, [0, 1]).
prior(noise, 0, 3).
:- dynamic bonus/1.
bright([[1, _], _]).
noisy :- chosen(noise, 1).
score(V, S) :- bonus(B), !, S is V + B.
score(V, V).
logic_forward([[Lit, Warm], V], [S, T]) :-
    \\+ (Warm = 1, Lit = 0), score(V, S), ( noisy -> T = Lit ; T is Lit + Warm ).
logic_forward([[1, 1], 2], [0, 0]).
"""


def lamps(facts):
    worlds = []
    for lit, warm, value, noise, own in itertools.product([0, 1], [0, 1], range(3), [0, 1], facts):
        results = [[value + len(own), lit if noise else lit + warm]] * (lit >= warm)
        results += [[0, 0]] * ((lit, warm, value) == (1, 1, 2))
        truths = {"bright(Labels)": lit, "noisy": noise}
        atoms = [{goal for goal, holds in truths.items() if holds}] * len(results)
        labels = {"v": [value], "attributes": [[lit, warm]]}
        worlds.append(
            World(labels, [set(enumerate(each)) for each in results], {"noise": noise}, frozenset(own), atoms)
        )
    columns = {"v": [0, 1, 2], "attributes": ["lit", "warm"]}
    return Oracle(columns, worlds, {"noise": {0: 0.75, 1: 0.25}}, ("bright(Labels)", "noisy"))


@pytest.mark.parametrize(
    ("engine", "rules", "whole"),
    [("compiled", 999, TableSpace), ("solver", 999, AspSpace), ("solver", 1, SearchSpace)],
)
def test_the_laws_hold_with_all_that_a_file_can_declare(prolog, engine, rules, whole):
    kb = prolog(LAMPS, engine=engine, limits=Limits(rules=rules))
    assert isinstance(kb.space(2).whole, whole)
    facts = ["bonus(1)"] * (rules > 1)
    observations = [
        ([2, 2], [], None),
        ([None, 1], facts, {"noise": 1}),
        ([0, 0], [], None),
        ([2, 0], facts, None),
    ]
    space = kb.space(2)
    kb.set_prior("noise", {0: 3, 1: 1})
    check_laws(kb, lamps({(), tuple(facts)}), np.random.default_rng(0), [*observations, (None, [], None)])
    assert kb.space(2) is space


def test_an_observed_list_is_one_whole_result(prolog, engine):
    kb = prolog(
        HEAD
        + "logic_forward([0, B], B).\nlogic_forward([1, B], [B]).\nlogic_forward([2, B], [B, (B, [a])]).",
        engine=engine,
    )
    counts = {
        1: 1,
        (1,): 1,
        (None,): 3,
        (None, None): 3,
        (1, (1, ("a",))): 1,
        (1, (2, None)): 0,
        (1, None, None): 0,
    }
    assert {result: kb.count(result) for result in counts} == counts
    assert [kb.count({0: 2}), kb.count({1: [None, ["a"]]})] == [2, 3]
    assert [kb.deduce([a, 1]) for a in range(3)] == [1, [1], [1, (1, ["a"])]]
    with pytest.raises(InputError, match="no result can match"):
        load_kb("long_addition.pl").count(12)


def test_results_that_differ_by_rounding_match_together(prolog):
    tenths = "logic_forward(L, S) :- foldl([X, A, B]>>(B is A + X * 0.1), L, 0.0, S)."
    few, many = (prolog(f"concept(v, V) :- between(0, 2, V).\ninputs({n}).\n{tenths}") for n in (8, 20))
    assert [few.count(0.3), few.deduce([0] * 6 + [1, 2]), many.count(3.9)] == [112, 0.1 + 0.2, 20]
    few.max_err = 0.15
    assert few.count(0) == 9


@pytest.mark.parametrize(
    ("rule", "length"),
    [
        ("foldl([X, A, B]>>(B is A + X), L, 0, S)", 40),
        ("maplist(>(9), L), sum_list(L, T), S is T mod 1000", 16),
    ],
)
def test_a_long_sum_is_exact(prolog, rule, length):
    kb = prolog(DIGITS.format(length) + f"logic_forward(L, S) :- {rule}.")
    probs, chances = np.random.default_rng(0).dirichlet(np.ones(10), length), np.ones(1)
    for row in probs:
        chances = np.convolve(chances, row[: 9 if "maplist" in rule else 10])
    sums = [3, 4 * length, 7 * length]
    np.testing.assert_allclose(kb.log_prob(np.stack([probs] * 3), sums), np.log(chances[sums]))
    assert "terms of its sum" in kb.engine_reason


def test_two_numbers_are_one_sum_of_their_digits(prolog):
    number = "number(Digits, N) :- foldl([D, A, B]>>(B is 3 * A + D), Digits, 0, N).\n"
    rule = "logic_forward([A, B, C, D|Second], S) :- number([A, B, C, D], X), number(Second, Y), S is X + Y."
    kb = prolog(HEAD.replace("(2)", "(8)") + number + rule)
    assert (kb.count(80), kb.count(12), kb.deduce([1, 0, 0, 2, 0, 1, 2, 0])) == (81, 13, 44)
    assert "terms of its sum" in kb.engine_reason


def test_the_solver_gets_the_ground_program_so_that_constraints_prune(prolog):
    rule = "logic_forward(L) :- all_different(L), L = [A, B|_], A #> B + 10."
    text = f":- use_module(library(clpfd)).\nconcept(v, V) :- between(1, 12, V).\ninputs(12).\n{rule}"
    kb, read = prolog(text, engine="solver"), np.eye(12)[None, [0, 0, *range(1, 11)]]
    assert isinstance(kb.space(12), AspSpace)
    assert kb.abduce(read)[0].status == "impossible"
    assert kb.abduce(0.5 * read + 0.5 / 12)[0].labels == [[12, 1, *range(2, 12)]]


def test_an_error_that_one_rare_labelling_raises_is_found(prolog):
    with pytest.raises(KnowledgeError, match=r"kb.pl:3: .*zero.*\[9, 9, 9, 9, 9, 9, 9, 9\]"):
        prolog(DIGITS.format(8) + "logic_forward(L, R) :- sum_list(L, S), R is 100 // (72 - S).")


def test_a_program_that_cannot_be_grounded_says_why(prolog):
    kb = prolog(DIGITS.format(40) + "logic_forward(L, N) :- foldl([D, A, B]>>(B is 10 * A + D), L, 0, N).")
    assert "it is not grounded, as is/2 has too many" in kb.engine_reason
    assert kb.deduce([1] * 40) == int("1" * 40)
    assert kb.abduce(np.eye(10)[None, [1] * 40] * 0.9 + 0.01, [int("1" * 40)])[0].labels == [[1] * 40]


STORY = """concept(link, L) :- member(L, [no, yes]).
inputs(N) :- between(1, 3, N).
:- dynamic mentions/3, asked/2.
:- table reach/3.
unknown(doubt(I), D) :- mentions(I, unsure, _), member(D, [no, yes]).
reach(Labels, A, B) :- mentions(I, A, B), nth0(I, Labels, yes), \\+ chosen(doubt(I), yes).
reach(Labels, A, C) :- reach(Labels, A, B), reach(Labels, B, C).
logic_forward(Labels, R) :- asked(A, B), ( reach(Labels, A, B) -> R = B ; R = none ).
"""


def test_each_example_brings_its_own_facts(prolog):
    kb = prolog(STORY)
    ring = [
        "mentions(0, 'Ann', b)",
        'mentions(1, b, "Cy")',
        """mentions(2, "Cy", 'Ann').""",
        "asked(b, 'Ann')",
    ]
    unsure = ["mentions(0, unsure, b)", "asked(unsure, b)"]
    probs = [np.array([[0.5, 0.5], [0.2, 0.8], [0.1, 0.9]]), np.array([[0.4, 0.6]])]
    np.testing.assert_allclose(kb.log_prob(probs, ["Ann", "b"], facts=[ring, unsure]).exp(), [0.72, 0.3])
    assert kb.deduce(["yes"], facts=unsure, unknowns={"doubt(0)": "yes"}) == "none"
    account = explain_example(kb, labels=["no", "yes", "yes"], result="Ann", facts=ring)
    assert account.derivation[-1].conclusion == "logic_forward([no,yes,yes],'Ann')"
    for fact in "asked(X, b)", "asked(a, b). halt", "asked(a, b) :- halt", "reach(a, b, c)", ":- halt", "3":
        with pytest.raises(InputError, match=r"example 1: .*the fact"):
            kb.log_prob(probs, None, facts=[ring, [fact]])
    with pytest.raises(InputError, match="not one call of a predicate that the file defines"):
        kb.atom_probs(probs, ["halt"], facts=[ring, unsure])


def test_a_program_that_keeps_state_takes_facts_by_listing(prolog):
    rule = "logic_forward([A, B], S) :- flag(n, _, A), extra(E), flag(n, N, 0), S is N + B + E."
    kb = prolog(f"{HEAD}:- dynamic extra/1.\n{rule}")
    assert [kb.count(4, facts=[f"extra({extra})"]) for extra in (0, 2)] == [1, 3]


def test_a_file_may_use_our_words_for_its_own_ends(prolog):
    own = "attribute(red).\nunknown(a, b).\nprior(x, y, z).\nhypothesis(h, 1).\nchosen(X, X).\n"
    kb = prolog(HEAD + own + "logic_forward([A, _], R) :- attribute(_), chosen(A, R).")
    assert (kb.attributes, kb.priors, kb.count(1)) == ((), {}, 3)


def test_a_mistake_in_an_unknown_is_named(prolog):
    for message, text in {
        "kb.pl:4: .*adding up to 1": "unknown(n, 0). unknown(n, 1).\nprior(n, 0, 0.9).",
        "kb.pl:4: .*no such unknown": "unknown(n, 0).\nprior(m, 0, 1).",
        "chosen/2 is not defined": "",
    }.items():
        with pytest.raises(KnowledgeError, match=message):
            prolog(f"{HEAD}{text}\nlogic_forward(_, R) :- chosen(n, R).")


def test_a_hypothesis_is_learned_and_written_in(prolog, tmp_path):
    (tmp_path / "ops.pl").write_text(
        "op(plus, A, B, R) :- R is A + B.\nop('A times B', A, B, R) :- R is A * B."
    )
    rule = "logic_forward([A, B], R) :- chosen(op, Op), op(Op, A, B, S), offset(K), R is S + K."
    text = f"{HEAD}:- include(ops).\noffset(0).\nhypothesis(op, Op) :- op(Op, 0, 0, _).\n{rule}"
    labels = list(map(list, itertools.product(range(3), repeat=2))) * 4
    learned = learn_rules(
        prolog(text, constants={"offset": 5}), [a * b + 5 for a, b in labels], labels=labels
    )
    assert (learned.verdict, learned.rules[0].text) == ("learned", "op = 'A times B'")
    (tmp_path / "run").mkdir()
    (path := tmp_path / "run" / "learned.pl").write_text(learned.program)
    kb = load_kb(path)
    assert (kb.hypotheses, kb.deduce([1, 2]), kb.fingerprint) == ({}, 7, learned.kb.fingerprint)
