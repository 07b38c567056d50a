"""Sums over labels: short ones against brute force and the solver, long ones against arithmetic."""

import itertools
import math
import random
import re
from collections import Counter
from fractions import Fraction

import clingo
import numpy as np
import pytest
import torch

from abl_logic import AspKB, KnowledgeError, load_kb
from abl_logic.diagnosis import check_kb, explain_example
from abl_logic.engines.sums import choice
from abl_logic.engines.sums.engine import SumEngine
from abl_logic.languages.asp import compiling
from abl_logic.languages.asp import kb as asp
from tests.laws import check_laws
from tests.oracle import Oracle, World

VALUES, LENGTH = (-1, 0, 3), 4
SUM = "#sum { V, I : c(I, V) }"
LEFT, RIGHT = "#sum { V, I : c(I, V), I < 2 }", "#sum { V, I : c(I, V), I >= 2 }"
ERRORS = {-1: 0.2, 0: 0.6, 2: 0.2}
NOISE = "unknown(e, (-1; 0; 2)). prior(e, 0, 3)."


def difference(labels):
    return sum(labels[:2]) - sum(labels[2:])


# Each program, with the results of a labelling `x` under the error `e` and the facts `f`; None rejects it.
SUMS = {
    f"result(S) :- S = {SUM}.": lambda x, e, f: [sum(x)],
    f"t(S) :- {SUM} = S. result(|S| \\ 2) :- t(S).": lambda x, e, f: [sum(x) % 2],
    f"result(1) :- {SUM} >= 3. result(0) :- {SUM} < 3.": lambda x, e, f: [int(sum(x) >= 3)],
    f"result(0) :- S = {SUM}, S \\ 2 = 0. result(1) :- not result(0).": lambda x, e, f: [sum(x) % 2],
    f"q(|S|) :- S = {SUM}. q(S - 3) :- q(S), S > 2. result(S) :- q(S), S < 3.": lambda x, e, f: [
        abs(sum(x)) % 3
    ],
    "k(I, 1) :- c(I, 3). k(I, 2) :- input(I), not k(I, 1). result(S) :- S = #sum { K, I : k(I, K) }.": (
        lambda x, e, f: [2 * LENGTH - x.count(3)]
    ),
    f":- {SUM} != 2.": lambda x, e, f: [] if sum(x) == 2 else None,
    f":- not {SUM} > 99.": lambda x, e, f: None,
    f"bad :- c(1, 3). bad :- {SUM} > 99. :- bad. :- c(2, 0).": lambda x, e, f: (
        None if x[1] == 3 or x[2] == 0 else []
    ),
    f"-p :- c(0, 3). p :- {SUM} > 4.": lambda x, e, f: None if x[0] == 3 and sum(x) > 4 else [],
    f"result(1) :- not 0 < {SUM} <= 5.": lambda x, e, f: [] if 0 < sum(x) <= 5 else [1],
    f"result(S..S + 1) :- S = {SUM}, S != 2.": lambda x, e, f: [sum(x), sum(x) + 1] * (sum(x) != 2),
    f":- {SUM} > 4. result(V) :- c(0, V).": lambda x, e, f: None if sum(x) > 4 else [x[0]],
    "result(S) :- S = #sum+ { V, I : c(I, V); 7 }.": lambda x, e, f: [7 + sum(max(v, 0) for v in x)],
    "result(N) :- N = #count { I : c(I, V), V != 0 }.": lambda x, e, f: [LENGTH - x.count(0)],
    "result(1) :- 2 { c(I, 3) : input(I) }.": lambda x, e, f: [1] * (x.count(3) >= 2),
    "w(0, 6). w(1, -4). w(3, 10). result(S) :- S = #sum { V * W, I : c(I, V), w(I, W) }.": (
        lambda x, e, f: [6 * x[0] - 4 * x[1] + 10 * x[3]]
    ),
    "big(I) :- c(I, V), V > 0. :- big(1). result(N) :- N = #count { I : input(I), not big(I) }.": (
        lambda x, e, f: None if x[1] > 0 else [LENGTH - x.count(3)]
    ),
    "n(I, N) :- input(I), N = #count { 1 : c(I, 3); 2 : not c(I, 0) }. "
    "result(S) :- S = #sum { N, I : n(I, N) }.": (lambda x, e, f: [x.count(3) + LENGTH - x.count(0)]),
    "result(S) :- length(N), H = N / 2, S = #sum { V, I : c(I, V), I < H }.": lambda x, e, f: [sum(x[:2])],
    "result(S) :- S = #sum { V, I / 2 : c(I, V) }.": lambda x, e, f: [sum({*x[:2]}) + sum({*x[2:]})],
    f"result(A - B) :- A = {LEFT}, B = {RIGHT}.": lambda x, e, f: [difference(x)],
    f"result(|3 * A - B|) :- A = {LEFT}, B = {RIGHT}.": lambda x, e, f: [abs(3 * sum(x[:2]) - sum(x[2:]))],
    f"a(S) :- S = {LEFT}. b(S) :- S = {RIGHT}. result(1) :- a(A), b(B), A > B. result(0) :- a(A), b(A).": (
        lambda x, e, f: [int(difference(x) > 0)] * (difference(x) >= 0)
    ),
    "s(P, S) :- P = 0..1, S = #sum { V, I : c(I, V), I / 2 = P }. result(B - A) :- s(0, A), s(1, B).": (
        lambda x, e, f: [-difference(x)]
    ),
    f"{NOISE} result(S + E) :- S = {SUM}, chosen(e, E).": lambda x, e, f: [sum(x) + e],
    f"{NOISE} result(S) :- S = #sum {{ V, I : c(I, V); E, e : chosen(e, E) }}.": lambda x, e, f: [sum(x) + e],
    "#external f(0..1). result(S) :- S = #sum { V, I : c(I, V), not f(I) }.": (
        lambda x, e, f: [sum(v for at, v in enumerate(x) if f"f({at})" not in f)]
    ),
    f"#external f(0..1). :- f(1), c(1, 0). result(S) :- S = {SUM}, not f(0). result(0) :- f(0).": (
        lambda x, e, f: None if "f(1)" in f and x[1] == 0 else [0 if "f(0)" in f else sum(x)]
    ),
}
NO_SUMS = {
    "result(S) :- S = #sum { V : c(I, V) }.": lambda x, e, f: [sum(set(x))],
    "result(N) :- N = #count { V : c(_, V) }.": lambda x, e, f: [len(set(x))],
    "result(S) :- S = #sum { V, I : c(I, V), c(I + 1, V) }.": (
        lambda x, e, f: [sum(a for a, b in itertools.pairwise(x) if a == b)]
    ),
    f"result(A * B) :- A = {LEFT}, B = {RIGHT}.": lambda x, e, f: [sum(x[:2]) * sum(x[2:])],
    f"result(A - B) :- A = {LEFT}, B = {RIGHT}, A > 0.": lambda x, e, f: [difference(x)] * (sum(x[:2]) > 0),
    f"a(S) :- S = {LEFT}. b(S) :- S = {RIGHT}. result(A - B) :- a(A), b(B), not b(3).": (
        lambda x, e, f: [difference(x)] * (sum(x[2:]) != 3)
    ),
    f"a :- b. b :- a. a :- {SUM} > 2. result(1) :- b.": lambda x, e, f: [1] * (sum(x) > 2),
    f"g(S) :- S = {SUM}. g(S + 1) :- g(S), S < 400. result(1) :- g(400), not g(0).": lambda x, e, f: (
        [1] * (sum(x) > 0)
    ),
    f"p :- not p, {SUM} > 2. result(S) :- S = {SUM}.": lambda x, e, f: None if sum(x) > 2 else [sum(x)],
    f"p :- not p, c(1, 3). result(S) :- S = {SUM}.": lambda x, e, f: None if x[1] == 3 else [sum(x)],
    "result(N) :- c(0, V), N = #count { I : c(I, V) }.": lambda x, e, f: [x.count(x[0])],
    "{ p(0) }. result(S) :- S = #sum { V, I : c(I, V), not p(I) }.": lambda x, e, f: [sum(x), sum(x[1:])],
}


@pytest.fixture(params=["convolutions", "edges"])
def form(request, monkeypatch, tmp_path):
    """Any sum, however short, is taken apart, and answered in this form."""
    monkeypatch.setenv("ABL_LOGIC_CACHE", str(tmp_path))
    for module in asp, compiling:
        monkeypatch.setattr(module, "FEWEST_SUMMED", 0)
    monkeypatch.setattr(choice, "EDGES", (-1, -1) if request.param == "convolutions" else choice.EDGES)
    monkeypatch.setattr(
        compiling, "OWN_SUM_EDGES", -1 if request.param == "convolutions" else compiling.OWN_SUM_EDGES
    )
    return request.param


def is_summed(kb, form="convolutions"):
    return f"{form} from the terms of its sum" in kb.engine_reason


def check_against(rules, results_of, seed=0):
    noisy, chance = "unknown" in rules, random.Random(seed)
    fact_sets = (
        [(), ("f(0)",), ("f(1)",), ("f(0)", "f(1)")] if re.search("#external|#defined", rules) else [()]
    )
    worlds = []
    for labels, error, facts in itertools.product(
        map(list, itertools.product(VALUES, repeat=LENGTH)), ERRORS if noisy else [0], fact_sets
    ):
        found = results_of(labels, error, facts)
        atoms = [] if found is None else [{each if type(each) is tuple else (None, each) for each in found}]
        worlds.append(World({"c": labels}, atoms, {"e": error} if noisy else {}, frozenset(facts)))
    oracle = Oracle({"c": list(VALUES)}, worlds, {"e": ERRORS} if noisy else {})
    kb = AspKB.from_text(f"concept(c, (-1; 0; 3)). inputs({LENGTH}). {rules}")
    results = [dict(atoms) for world in worlds for atoms in world.results if atoms]
    results = [each.get(None, each) for each in chance.choices(results, k=6)] if results else []
    results += [None] + [11] * (bool(results) and type(results[0]) is int)
    pins = [None, None, {"e": 2} if noisy else None]
    observations = [(each, chance.choice(fact_sets), chance.choice(pins)) for each in results]
    check_laws(kb, oracle, np.random.default_rng(seed), observations)
    return kb


@pytest.mark.parametrize("rules", SUMS)
def test_sums_keep_the_laws(rules, form):
    assert is_summed(check_against(rules, SUMS[rules]), form)


@pytest.mark.parametrize("form", ["convolutions"], indirect=True)
@pytest.mark.parametrize("rules", NO_SUMS)
def test_what_only_looks_like_a_sum_keeps_its_meaning(rules, form):
    assert not is_summed(check_against(rules, NO_SUMS[rules]))


@pytest.mark.parametrize("seed", range(12))
def test_random_sums_agree_with_brute_force(seed, form):
    chance = random.Random(seed)
    worth = {
        (at, value): chance.randint(-4, 6)
        for at in range(LENGTH)
        for value in VALUES
        if chance.random() < 0.8
    }
    banned, barred, modulus = chance.choice(list(worth)), chance.randint(0, 8), chance.randint(2, 5)
    rules = "".join(f"w({at}, {value}, {weight}). " for (at, value), weight in worth.items())
    rules += f"""{NOISE} #external f(0..1). :- c{banned}. :- t({barred}), not f(0).
        t(S) :- S = #sum {{ W, I : c(I, V), w(I, V, W), not f(I - 1) }}.
        result(0, |S + E| \\ {modulus}) :- t(S), chosen(e, E).
        result(1, V) :- t(S), S > 2, c(3, V)."""

    def results_of(x, e, f):
        total = sum(worth.get((at, value), 0) for at, value in enumerate(x) if f"f({at - 1})" not in f)
        if x[banned[0]] == banned[1] or (total == barred and "f(0)" not in f):
            return None
        return [(0, abs(total + e) % modulus)] + [(1, x[3])] * (total > 2)

    assert is_summed(check_against(rules, results_of, seed), form)


@pytest.mark.parametrize("rules", [each for each in SUMS if "#external" in each or "chosen" in each])
def test_sums_with_an_examples_own_facts_keep_the_laws(rules, form):
    kb = check_against(rules.replace("#external f(0..1).", "") + " #defined f/1.", SUMS[rules])
    engine = kb.query(LENGTH, [None], facts=[["f(1)"]]).parts[0].routes[0].engine
    assert isinstance(engine, SumEngine) == (form == "convolutions") and kb.engine == "compiled"


@pytest.mark.parametrize(
    ("rules", "is_cut"),
    [
        (f"{{ e(-1..1) }} = 1. result(S + E) :- S = {SUM}, e(E).", True),
        (f"{{ a; b }} :- {SUM} > 2. :- a, c(0, 3). :- not a, not b, c(1, 0). result(1) :- a, b.", True),
        (f"1 {{ e(V) : c(0, V); e(7) }} 1. :- e(E), {SUM} = E. result(E) :- e(E), E < 7.", True),
        (f"{{ e(0..1) }} = 1. result(0, S + E) :- S = {SUM}, e(E). result(1, E) :- e(E).", False),
    ],
)
def test_choices_beside_a_sum_agree_with_clingo(rules, is_cut, form):
    worlds = []
    for labels in map(list, itertools.product(VALUES, repeat=LENGTH)):
        control = clingo.Control(["0", "-Wnone"])
        control.add(rules + "".join(f"c({at},{value})." for at, value in enumerate(labels)))
        control.ground()
        with control.solve(yield_=True) as models:
            atoms = [
                [each.arguments for each in model.symbols(atoms=True) if each.name == "result"]
                for model in models
            ]
        results = [{(None, *(term.number for term in terms))[-2:] for terms in each} for each in atoms]
        worlds.append(World({"c": labels}, results))
    kb = AspKB.from_text(f"concept(c, (-1; 0; 3)). inputs({LENGTH}). {rules}")
    observed = [-1, 0, 1, 3, 13, None] if is_cut else [[2, 0], [3, 1], [None, 1]]
    oracle = Oracle({"c": list(VALUES)}, worlds)
    check_laws(kb, oracle, np.random.default_rng(0), [(each, [], None) for each in observed])
    assert is_summed(kb, form) == is_cut


def test_a_long_sum_that_may_be_off_by_one():
    rules = (
        "concept(d, 0..9). inputs(100). { e(-1..1) } = 1. result(S + E) :- S = #sum { V, I : d(I, V) }, e(E)."
    )
    kb = AspKB.from_text(rules)
    assert is_summed(kb) and kb.count(0) == 101
    steps = explain_example(kb, labels=[2] * 100, result=199).derivation
    assert [step.conclusion for step in steps] == ["e(-1)", "result(199)"]


def test_a_long_sum_whose_weights_are_facts():
    rules = (
        "concept(d, 0..9). inputs(60). #defined w/2. result(S) :- S = #sum { W * V, I : d(I, V), w(I, W) }."
    )
    kb, weights = AspKB.from_text(rules), [[1] * 60, [2] * 59 + [0], [0] * 59 + [3]]
    facts = [[f"w({at},{weight})" for at, weight in enumerate(row)] for row in weights]
    found = kb.log_prob(np.full((3, 60, 10), 0.1), [1, 4, 27], facts=facts)
    np.testing.assert_allclose(found.exp(), [60 / 10**60, (59 + math.comb(59, 2)) / 10**59, 0.1], rtol=1e-9)
    assert [kb.deduce([9] * 60, facts=each) for each in facts] == [540, 1062, 27]
    assert "result(1062)" in str(explain_example(kb, labels=[9] * 60, result=1062, facts=facts[1]))
    conflict = explain_example(kb, labels=[0] * 60, result=1062, facts=facts[1], budget=0.3).conflict
    assert "the result is 1062" in conflict.observations


def test_attributes_two_concepts_and_several_lengths(form):
    kb = AspKB.from_text(
        """concept(c, 1..2). attribute(p; q). inputs(2; 3).
        result(S) :- S = #sum { V, I : c(I, V), p(I); -1, I, q : q(I) }."""
    )
    for length in kb.lengths:
        worlds = []
        for rows in itertools.product(itertools.product((1, 2), (0, 1), (0, 1)), repeat=length):
            labels = {"c": [row[0] for row in rows], "attributes": [list(row[1:]) for row in rows]}
            worlds.append(World(labels, [{(None, sum(c * p - q for c, p, q in rows))}]))
        oracle = Oracle({"c": [1, 2], "attributes": ["p", "q"]}, worlds)
        check_laws(kb, oracle, np.random.default_rng(0), [(each, [], None) for each in (-2, 0, 3, 9, None)])
        assert is_summed(kb, form)


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        ("result(S) :- S = #sum { V * 1000000000, I : c(I, V) }.", "overflow"),
        ("result(S) :- S = #sum { V * 500000000, I : c(I, V) }.", "overflow"),
        (f"result(S * 500000000) :- S = {SUM}.", "overflow"),
        (f"result(1000000000 * A - 1000000000 * B) :- A = {LEFT}, B = {RIGHT}.", "overflow"),
        (f"result(12 / S) :- S = {SUM}.", "division by zero"),
        ("result(S) :- S = #sum { 1, I : c(I, 3); 6 / V, I : c(I, V) }.", "division by zero"),
    ],
)
@pytest.mark.parametrize("form", ["convolutions"], indirect=True)
def test_bad_arithmetic_stays_an_error(rules, complaint, form):
    with pytest.raises(KnowledgeError, match=complaint):
        AspKB.from_text(f"concept(c, (-1; 0; 3)). inputs({LENGTH}). {rules}")


def exact_log_prob(log_probs, totals):
    """One convolution after another, in logarithms, for autograd to differentiate."""
    found = log_probs.new_zeros(1)
    for row in log_probs:
        moved = [
            torch.nn.functional.pad(found + each, (at, 9 - at), value=-1e9) for at, each in enumerate(row)
        ]
        found = torch.stack(moved).logsumexp(0)
    return found[totals].logsumexp(0)


@pytest.mark.parametrize("sharpness", [1, 30, 400])
def test_long_sums_are_exact_in_the_tails(sharpness):
    kb = AspKB.from_text(
        "concept(d, 0..9). inputs(120). t(S) :- S = #sum { V, I : d(I, V) }. result(0, S) :- t(S). "
        "result(1, far) :- t(S), |S - 540| > 530."
    )
    assert is_summed(kb)
    logits = sharpness * torch.randn(120, 10, dtype=torch.float64, generator=torch.manual_seed(0))
    far = [*range(10), *range(1071, 1081)]
    for result, totals in [([total], [total]) for total in (0, 1, 300, 540, 1080)] + [([None, "far"], far)]:
        ours, theirs = (logits.log_softmax(1).requires_grad_() for _ in range(2))
        found, expected = kb.log_prob(ours[None], [result], log=True)[0], exact_log_prob(theirs, totals)
        (found + expected).backward()
        assert found.item() == pytest.approx(expected.item(), rel=1e-12)
        np.testing.assert_allclose(ours.grad, theirs.grad, rtol=1e-8, atol=1e-30)


def test_a_thousand_digits():
    kb = load_kb("sum", constants={"digits": 1024})
    assert isinstance(kb.space(1024).unobserved[0].engine, SumEngine)
    even = np.full((1, 1024, 10), 0.1)
    assert kb.log_prob(even, [1]).item() == pytest.approx(math.log(1024) - 1024 * math.log(10), rel=1e-13)
    by_exclusion = sum(
        (-1) ** j * math.comb(1024, j) * math.comb(4000 - 10 * j + 1023, 1023) for j in range(401)
    )
    assert kb.count(4000) == by_exclusion
    assert kb.count() == 10**1024
    assert kb.log_prob(even, [4000]).item() == pytest.approx(math.log(Fraction(by_exclusion, 10**1024)))
    assert kb.deduce([7] * 1024) == 7168

    gaps = np.tile([0.2, 0, 0.3, 0, 0, 0, 0, 0, 0.5, 0], (3, 1024, 1))
    assert kb.log_prob(gaps, [4001, 8190, 8186]).isfinite().tolist() == [False, False, True]
    (answer,) = kb.abduce(gaps[:1], [8186], k=3)
    assert [Counter(labels) for labels in answer.labels] == [{8: 1023, 2: 1}] * 3
    assert len({tuple(labels) for labels in answer.labels}) == 3
    assert {sum(labels) for labels in kb.sample(gaps[:1], [100], 3, seed=0)[0]} == {100}


@pytest.mark.parametrize("form", ["convolutions"], indirect=True)
@pytest.mark.parametrize("rarest", [0.1, 1e-200])
def test_samples_follow_the_marginals(form, rarest):
    kb = AspKB.from_text(
        f"concept(c, (-1; 0; 3)). inputs(4). {NOISE} result(|S + E - 5|) :- S = {SUM}, chosen(e, E)."
    )
    probs = np.random.default_rng(0).random((1, 4, 3)) * [rarest, 1, rarest]
    drawn = np.array(kb.sample(probs, [7], 3000, seed=0)[0])
    np.testing.assert_allclose((drawn[..., None] == VALUES).mean(0), kb.marginals(probs, [7])[0], atol=0.04)


def test_a_parity_of_many_digits_is_a_narrow_diagram():
    kb = AspKB.from_text("concept(d, 0..9). inputs(300). result(S \\ 2) :- S = #sum { V, I : d(I, V) }.")
    assert is_summed(kb, "edges")
    assert kb.count(1) == 10**300 // 2


HALVES = """concept(d, 0..3). inputs(200).
left(S) :- S = #sum { V, I : d(I, V), 0 < I < 100 }.
right(S) :- S = #sum { 2 * V, I : d(I, V), I >= 100 }.
result(A - B) :- left(A), right(B).
:- d(5, 4).
:- left(A), right(B), A - B > 290.
"""


def test_a_long_sum_is_checked():
    found = check_kb(AspKB.from_text(HALVES, name="halves.lp"), budget=0.5)
    assert found.warnings == [
        "halves.lp:5: this rule never applies, whatever the labels: :- d(5, 4).",
        "halves.lp: no rule reads d of input 0 (inputs count from 0)",
    ]


def test_a_long_sum_is_explained():
    kb = AspKB.from_text(HALVES, name="halves.lp")
    steps = explain_example(kb, labels=[1] * 200).derivation
    assert {step.conclusion: len(step.premises) for step in steps} == {
        "left(99)": 99,
        "right(200)": 100,
        "result(-101)": 2,
    }
    conflict = explain_example(kb, labels=[None] * 200, result=295, budget=0.3).conflict
    assert conflict.observations == ["the result is 295"]
    assert "halves.lp:6" in [rule.place for rule in conflict.rules]


@pytest.mark.parametrize(("length", "engine"), [(12, "auto"), (18, "solver")])
def test_a_sum_is_explained_however_it_was_ground(length, engine):
    rules = f"concept(c, 1..2). inputs({length}). result(S) :- S = #sum {{ V, I : c(I, V) }}."
    kb, ones = AspKB.from_text(rules, engine=engine), [1] * length
    assert [step.conclusion for step in explain_example(kb, labels=ones, result=length).derivation] == [
        f"result({length})"
    ]
    conflict = explain_example(kb, labels=ones, result=2 * length).conflict
    assert len(conflict.observations) == 2  # One digit that is no 2 is enough.


def test_few_changes_to_a_long_sum():
    query, around = (
        load_kb("sum", constants={"digits": 300}).query(300, [1518, 1519]),
        {"digit": np.full((2, 300), 5)},
    )
    scores = {"digit": np.zeros((2, 300, 10))}
    # Five digits rise by 4, but for 2 or 1 in all.
    ways = math.comb(300, 5) * np.array([15, 5])
    assert np.exp(query.posterior(scores, around=around, max_changes=5).log_total) == pytest.approx(ways)
    assert query.best(scores, around=around, max_changes=[4, 5]).found.tolist() == [0, 1]
