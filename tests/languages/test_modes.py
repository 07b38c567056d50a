"""Rules from modes and true labels. The oracle is the Python function that made the results."""

import itertools
import math
import operator
import random

import clingo
import pytest

from abl_logic import AspKB, BudgetError, InputError, KnowledgeError, learn_rules
from abl_logic.diagnosis import check_kb
from abl_logic.languages.asp.modes.bodies import candidate_rules
from abl_logic.languages.asp.modes.rule import Atom, Rule

DIGITS = "concept(digit, 0..4). even(N) :- concept(digit, N), N \\ 2 = 0.\n"
READ = "modeb(digit(const(place), out(n))). constant(place, 0..1).\n"
PAIR = f"{DIGITS} inputs(2). {READ} modeh(result(out(n))).\n"
LIST = f"""{DIGITS} inputs(2..4).
next(I, I + 1) :- input(I), input(I + 1).  last(N - 1) :- length(N).
modeb(digit(in(place), out(n))).  modeb(next(in(place), out(place))).
"""
FOLD = f"""{LIST} result(N) :- from(0, N).
modeh(from(in(place), out(n))).  modeb(from(in(place), out(n))).  modeb(last(in(place))).
"""
LESS = "modeb(less(in(n), in(n)))."


def operations(*names):
    return "".join(f"modeb({name}(in(n), in(n), out(n))).\n" for name in names)


def labellings(*lengths):
    return [list(each) for length in lengths for each in itertools.product(range(5), repeat=length)]


def learned(text, rule, labels=None, wrong=0.0):
    kb, choices = AspKB.from_text(text), random.Random(0)
    labels = labels or [choices.choices(range(5), k=choices.choice(kb.lengths)) for _ in range(400)]
    results = [rule(*(choices.choice(labels) if choices.random() < wrong else each)) for each in labels]
    return learn_rules(kb, results, labels=labels)


TASKS = {
    "difference": (PAIR + operations("plus", "minus"), lambda a, b: b - a),
    "a constant and negation": (
        PAIR + "modeb(even(in(n))). modeb(1, plus(in(n), const(k), out(n))). constant(k, 6..9).",
        lambda a, b: b + 7 * (a % 2),
    ),
    "a maximum by comparing": (PAIR + LESS, max),
    "a remainder": (
        PAIR + operations("plus") + "modeb(mod(in(n), const(k), out(n))). constant(k, 2..4).",
        lambda a, b: (a + b) % 3,
    ),
    "three words": (
        f"{DIGITS} inputs(2). {READ} {LESS} modeb(equal(in(n), in(n))). max_rules(3). max_body(3)."
        "modeh(result(const(word))). constant(word, (up; down; level)).",
        lambda a, b: "up" if a < b else "down" if a > b else "level",
    ),
    "a product of a list": (FOLD + operations("plus", "times"), lambda *digits: math.prod(digits)),
    "a count": (
        f"""{DIGITS} inputs(2..4). max_body(5).
        next(I, I + 1) :- input(I).  from(N, 0) :- length(N).  result(N) :- from(0, N).
        modeh(from(in(place), out(count))).  modeb(from(in(place), out(count))).
        modeb(digit(in(place), out(n))).  modeb(next(in(place), out(place))).  modeb(even(in(n))).
        modeb(plus(in(count), const(k), out(count))).  constant(k, 1..2).""",
        lambda *digits: sum(each % 2 for each in digits),
    ),
    "a test with no output": (
        f"{LIST} {LESS} modeh(falls(in(place))). max_rules(1)."
        "result(0) :- falls(_). result(1) :- not falls(_).",
        lambda *digits: int(sorted(digits) == list(digits)),
    ),
}


@pytest.mark.parametrize("name", TASKS)
def test_the_rule_is_found_though_a_tenth_of_the_results_are_wrong(name):
    text, rule = TASKS[name]
    found = learned(text, rule, wrong=0.1)
    assert found.verdict == "learned"
    assert "mode" not in found.program
    kb = AspKB.from_text(found.program)
    everything = labellings(*kb.lengths)
    assert [*map(kb.deduce, everything)] == [rule(*each) for each in everything]


def test_the_shortest_program_is_written_as_a_person_would():
    found = learned(PAIR + operations("plus", "minus") + LESS, lambda a, b: a + b, labellings(2) * 4)
    assert found.program.endswith("% Learned.\nresult(A + B) :- digit(0, A), digit(1, B).\n")
    assert [(rule.support, rule.evidence > 0) for rule in found.rules] == [(100, True)]
    assert found.runners_up
    assert all(rival.fit < 1 and rival.behind > 0 for rival in found.runners_up)


def test_programs_that_differ_only_on_unseen_labels_are_tied():
    falling = [[a, b] for a, b in labellings(2) if a >= b] * 8
    found = learned(PAIR + operations("minus", "distance"), lambda a, b: a - b, falling)
    assert found.verdict == "tied"
    both = found.rules[0].text + found.doubt
    assert "result(A - B)" in both
    assert "result(|A - B|)" in both


def test_programs_that_differ_only_at_unseen_lengths_are_tied():
    assert learned(FOLD + operations("plus"), lambda a, b: a + b, labellings(2) * 8).verdict == "tied"


@pytest.mark.parametrize("rule", [lambda a, b: (a * a + 3 * b) % 7, lambda a, b: a + b - (a == b == 3)])
def test_a_rule_outside_the_modes_fits_none_even_if_one_is_close(rule):
    assert learned(PAIR + operations("plus", "minus"), rule).verdict == "fits none"


def test_a_close_rule_fits_none_though_two_classes_were_merged_to_suit_it():
    kb, labels = AspKB.from_text(PAIR + operations("plus")), labellings(2) * 20
    results = [b if a == 3 else a + b for a, b in labels]
    found = learn_rules(kb, results, labels=[[0 if each == 3 else each for each in pair] for pair in labels])
    assert (found.fit, found.verdict) == (0.8, "fits none")


def test_results_that_no_program_gives_are_refused():
    with pytest.raises(InputError, match="gives any of the results: those are 'cat'"):
        learned(PAIR + operations("plus"), lambda a, b: "cat")


def test_each_rule_is_made_once():
    kb = AspKB.from_text(f"{PAIR} max_body(2). modeb(even(in(n))).")
    assert sorted(map(str, candidate_rules(kb.declarations.modes, "kb"))) == sorted(
        f"result(A) :- digit({place}, A){test}."
        for place in (0, 1)
        for test in ("", ", even(A)", ", not even(A)")
    )


def test_arithmetic_keeps_its_meaning_with_few_brackets():
    exact = {"plus": operator.add, "minus": operator.sub, "times": operator.mul, "mod": operator.mod}
    exact |= {"div": operator.floordiv, "distance": lambda a, b: abs(a - b), "max": max}
    texts, expected = [], set()
    for (inner, f), (outer, g), is_left in itertools.product(exact.items(), exact.items(), (True, False)):
        last = Atom(outer, (0, "3", 1) if is_left else ("47", 0, 1), True)
        texts.append(str(Rule(Atom("p", (str(len(texts)), 1)), (Atom(inner, ("19", "7", 0), True), last))))
        expected.add(f"p({len(texts) - 1},{g(f(19, 7), 3) if is_left else g(47, f(19, 7))})")
    control = clingo.Control()
    control.add("".join(texts))
    control.ground()
    assert {str(atom.symbol) for atom in control.symbolic_atoms} == expected
    assert any(text.endswith(", 19 * 7 + 47).") for text in texts)


def test_check_counts_the_programs_and_refuses_too_many():
    assert "The modes allow 2 programs." in str(check_kb(AspKB.from_text(PAIR)))
    with pytest.raises(BudgetError, match=r"allow about [\d.]+ x 10\^\d+ rules.*Lower max_body"):
        check_kb(AspKB.from_text(PAIR + operations("plus", "minus", "times") + "max_body(9)."))


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        (operations("pluss"), "no rule derives pluss/3; did you mean plus/3"),
        ("modeb(even(in(number))).", "needs a variable of type number"),
        ("modeb(even(var(n))).", r"var\(n\) is no mode"),
        ("modeb(less(in(n), const(k))).", r"const\(k\) has no values"),
        ("modeb(plus(out(n), in(n), in(n))).", "as its last argument only"),
        ("modeh(other(out(n))).", "every modeh must name one predicate"),
        ("maxbody(3).", "nothing reads maxbody/1"),
        ("max_rules(0).", "needs a number from 1"),
        ("{ guess }.", "there can be no choice"),
    ],
)
def test_a_slip_in_the_modes_is_named(addition, message):
    with pytest.raises(KnowledgeError, match=message):
        AspKB.from_text(PAIR + addition)
