"""The guard against 32-bit wrap-around, beside Python's own integers."""

import itertools
import operator
import os
import random
from pathlib import Path

import clingo
import pytest

from abl_logic import AspKB, InputError, KnowledgeError
from abl_logic.languages.asp.ground import Grounding
from abl_logic.languages.asp.source import Source
from abl_logic.languages.asp.statements import Statements

NUMBERS = [0, 1, -1, 2, 10, -3, 46340, 46341, -65536, 65536, 2**30, 2**31 - 1, -(2**31) + 1]


def ground(text):
    grounding = Grounding(Statements(Source.read(Path("kb.lp"), text), {}), "", 10_000, strict=True)
    return sorted(
        atom.symbol.arguments[0].number for atom in grounding.control.symbolic_atoms.by_signature("r", 1)
    )


@pytest.mark.parametrize(
    ("symbol", "function", "rights"),
    [
        ("+", operator.add, NUMBERS),
        ("-", operator.sub, NUMBERS),
        ("*", operator.mul, NUMBERS),
        ("**", operator.pow, [0, 1, 2, 9, 10, 19, 20, 30, 31, 32, 64]),
    ],
)
def test_exactly_the_operations_that_overflow_are_errors(symbol, function, rights):
    for left, right in itertools.product(NUMBERS, rights):
        text, exact = f"p({left}, {right}).\nr(A {symbol} B) :- p(A, B).", function(left, right)
        if abs(exact) < 2**31:
            assert ground(text) == [exact]
        else:
            with pytest.raises(KnowledgeError, match=r"kb.lp:2: integer overflow"):
                ground(text)


@pytest.mark.parametrize(
    "rule",
    [
        "r(Y) :- p(X), Y = X * 100000.",
        "r(1) :- p(X), X * X > 5.",
        "r(1) :- p(X), not p(X * 100000).",
        "r(S) :- S = #sum { X * X : p(X) }.",
        "{ r(X * X / X) : p(X) }.",
        "r(f(X * X)) :- p(X).",
        "r(10 ** 10).",
        "r(X * X * (1..2)) :- p(X).",
        "r(Z) :- Z = Y * Y, Y = X + 1, p(X).",
        "r(S * S) :- S = #sum { X : p(X) }.",
        "r(1) :- S = #sum { X : p(X) }, S * S = 7.",
        "r(N) :- N = #count { X : p(X), X * X < 0 }.",
        ":~ p(X). [X * X]",
        "w(1..4, 1000000000). r(S) :- N = #count { X : p(X) }, S = #sum { W, I : w(I, W), I > N }.",
        "r(X * X) :- p(X). s(S) :- N = #count { X : p(X) }, S = #sum { X : p(X), X > N }.",
        "r((1..3) * 1000000000).",
        "r(X * (30000..30001)) :- p(X).",
        "{ r(X * (30000..30001)) : p(X) }.",
        "r(1) :- p(X), not p(-(30000..30001) * X).",
        "r(N) :- N = #count { X * (30000..30001) : p(X) }.",
        "w(1..3, 1000000000). r(S) :- S = #sum { W, I : w(I, W) }.",
        "w(1..3, 1000000000). r(S) :- S + 1 = #sum { W, I : w(I, W) }.",
        "w(1..3, 1000000000). r(1) :- #sum { W, I : w(I, W) } > 2147483647.",
        "r(Z) :- p(A), (X, Y) = (A, A), Z = X * Y.",
        "r(X) :- p(A), X - 2147483647 = A.",
        "r(X) :- p(X - 2147483647).",
        "r(X) :- p(3 * X - 2147483645).",
        "r(X * X) :- p(X). last(X) :- X + 1 = #count { Y : p(Y) }.",
        "r(1) :- p(X), X + 2147483647 > 0, X + 2147483646 > 0.",
        "r(1) :- 0 <= X <= 5, X * 1000000000 < 0.",
        "r(N) :- H = #max { X : p(X) }, N = #count { X : p(X), X * H > 0 }.",
        "r(X * (30000..30001)); s :- p(X).",
        "r(1) :- p(X * (30000..30001)) : p(X).",
        "#sum { X * (30000..30001) : r(X) : p(X) } 5.",
        "{ r(1) } X * X :- p(X).",
        "#external e(X * X) : p(X).",
        "#external e(Y) : p(X), Y = X * X.",
        "#edge (X, Y) : p(X), Y = X * X.",
        "#minimize { 1@X * X : p(X) }.",
        "#const a = 100000. #const b = f(a * a).",
        "r(-X) :- X = -2147483647 - 1.",
        "r(|X|) :- X = ~2147483647.",
        "r(-f(X * X)) :- p(X).",
        "r(1..X * X) :- p(X).",
        "r(1) :- 1 { p(X) : X * X < 0 }.",
        "w(1..3, -1000000000). r(S) :- p(X), #sum { W, I : w(I, W), I < X } = S.",
    ],
)
def test_overflow_is_found_wherever_it_stands(rule):
    with pytest.raises(KnowledgeError, match="overflow"):
        ground(f"p(100000). {rule}")


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("r(X) :- p(X + 1).", [2, 99999]),
        ("r(X) :- p(Y), Y = X + 1.", [2, 99999]),
        ("r(X) :- 0 < X + 1 < 3.", [0, 1]),
        ("r(X + Y) :- 0 <= X, 0 <= Y, X + Y < 2.", [0, 1]),
        ("r(Y) :- p(X), X < 10, Y = X * X.", [9]),
        ("r(Y) :- p(X), X - 3 != 0, Y = 6 / (X - 3).", [0]),
        ("r(Y) :- p(X), Y = 6 / (X - 3), X != 3.", [0]),
        ("r(Y) :- p(X), Y = 6 / (X - 3), X - 3 != 0.", [0]),
        ("r(N) :- N = #count { X : p(X), X < 9, X * X > 0 }.", [1]),
        ("r(X) :- X + 1 = #count { Y : p(Y) }.", [1]),
        ("r(X) :- p(2 * X + 1).", [1]),
        ("q(3, 9). q(a, b). r(X) :- q(X + 1, _).", [2]),
        ("q(3, 9). r(X) :- q(X, X * X).", [3]),
        ("q(3, 4). s(2, 9). r(X) :- q(X, Y * Y), s(Y, X * X).", [3]),
        ("r(Z) :- p(A), A < 9, (X, Y + 1) = (A, A), Z = X * Y.", [6]),
        ("r(X) :- 1 <= X < Y <= 3, X * Y > 2.", [1, 2]),
        ("r(X) :- p(Y), not X + 1 != Y.", [2, 99999]),
        ("r(1) :- 1 { p(X + 1) }.", [1]),
        ("r(D) :- D = 1..5, 1 { p(I) : D = I - 1 }.", [2]),
        ("r(1) :- p(2 * _ + 1).", [1]),
        ("r(Y) :- p(Y), Y < #sum { X : p(X) }.", [3, 100000]),
        ("r(X) :- p(V), -Y = X, V = |Y|, p(X), Y < #sum { 1 : p(3) }.", [3, 100000]),
        ("{ r(X) : p(X) } :- X + 1 < 9.", [3]),
        ("r(1) :- p(X + 1) : p(3).", [1]),
        ("q(-a). r(1) :- q(-X), q(-f(2 * 3); -X).", [1]),
        ("r(N) :- H = #max { X : p(X) }, N = #count { X : p(X), X < H - 1 }.", [1]),
        ("r(Y) :- p(X), Y = X * X, X - 1 < 9.", [9]),
        ("r((1; 2) * 3).", [3, 6]),
        ("r((1..2) * (1..(1..2) + 1)).", [1, 2, 3, 4, 6]),
        ("r(N) :- N = #count { (1..3) * 2 : p(3) }.", [3]),
        ("r(1) :- 2 { p((3..4) + 0) }. r(2) :- not p((3..4) + 0). r(3) :- p((3..4) + 0) : p(3).", [2, 3]),
        ("w(1..3, 1000000000). r(S) :- w(K, _), K < 3, S = #sum { W, I : w(I, W), I = K }.", [10**9]),
        ("w(1..3, 1000000000). r(1) :- #sum { W, I : w(I, W) } > 5.", [1]),
    ],
)
def test_guards_change_no_meaning(rule, expected):
    assert ground(f"p(3; 100000). {rule}") == expected
    unguarded = clingo.Control(["--warn=none"])
    unguarded.add(f"p(3; 100000). {rule}")
    unguarded.ground()
    assert (
        sorted(each.symbol.arguments[0].number for each in unguarded.symbolic_atoms.by_signature("r", 1))
        == expected
    )


def test_a_rule_that_cannot_be_checked_is_refused_with_its_line():
    with pytest.raises(KnowledgeError, match=r":2: this rule cannot be checked"):
        AspKB.from_text("concept(d, 1). inputs(1).\nr(X) :- 2147483640 < X, X - 2147483647 < 5.")
    with pytest.raises(KnowledgeError, match=r"kb.lp:2: unsafe variables: Y"):
        ground("p(1).\nr(X) :- p(X), X * Y > 0.")


def test_overflow_in_a_declaration_or_a_constant():
    with pytest.raises(KnowledgeError, match=":2: integer overflow"):
        AspKB.from_text("concept(d, 0..1).\ninputs(65536 * 65536 + 2).")
    text = "#const n = 1. concept(d, 0..1). inputs(1).\nresult(n * n)."
    with pytest.raises(KnowledgeError, match=":2: integer overflow"):
        AspKB.from_text(text, constants={"n": 100000})
    for value in (2**31, -(2**31), (1, 2**32 + 1), "f(4294967297)"):
        with pytest.raises(InputError, match="overflows"):
            AspKB.from_text(text, constants={"n": value})


DIGITS = "concept(d, 0..3). inputs(3). top(H) :- H = #max { V : d(_, V) }.\n"


@pytest.mark.parametrize(
    ("rules", "result"),
    [
        ("result(H - L) :- H = #max { V : d(_, V) }, L = #min { V : d(_, V) }.", 2),
        ("result(R) :- top(H), L = #min { V : d(_, V) }, R = |L - H|.", 2),
        ("result(-H) :- top(H).", -3),
        ("result(S) :- S = #sum { H : top(H) }.", 3),
        ("result(N) :- top(H), N = #count { X : X = 0..H }.", 4),
        ("result(N) :- top(H), N = #count { V : d(_, V), V < H - 1 }.", 1),
        ("result(S / N) :- S = #sum { V, I : d(I, V) }, N = #count { I : d(I, _) }.", 2),
        ("result(A / B) :- d(1, A), d(0, B). :- d(0, 0).", 3),
        ("result(H + 1) :- H = #max { V : d(_, V), V > 0 }. :- top(0).", 4),
        ("result(1). :~ top(H). [H]", 1),
    ],
)
def test_what_is_undefined_for_no_labelling_is_no_mistake(asp, rules, result):
    assert asp(DIGITS + rules).deduce([1, 3, 2]) == result


@pytest.mark.parametrize(
    "rules",
    [
        "result(H + 1) :- H = #max { V : d(_, V), V > 0 }.",
        "result(6 / H) :- top(H).",
        "result(1) :- top(H), 6 / H > 0, 7 / H > 0.",
        "fine :- top(H), 6 / H > 0. :- not fine.",
        ":- top(H), 6 \\ H = 1.",
        "result(S) :- S = #sum { a : top(2) }.",
        "result(N) :- N = #count { 6 / V : d(_, V) }.",
        "{ p(1..a) : top(2) }.",
        "#external e. result(H / 0) :- top(H), e.",
        ":~ top(2). [a]",
        "#const n = 1 / 0. p(n).",
    ],
)
def test_what_is_undefined_for_some_labelling_is_a_mistake(rules):
    with pytest.raises(KnowledgeError, match=r":2: .*(undefined|ignored)"):
        AspKB.from_text(DIGITS + rules)


class Term:
    """Random arithmetic over X, as text and with Python's integers. A `linear` one can bind X."""

    def __init__(self, chance, depth, *, linear, variable=True):
        self.operator, self.parts = None, []
        if not depth:
            self.text = "X" if variable else f"({chance.choice([*NUMBERS[1:], 3, 7, 2 * 10**9])})"
            return
        self.operator = chance.choice(
            ["+", "-", "*", "-x"] + ([] if linear else ["**", "|x|", "~x", "^", "&"])
        )
        self.parts = [Term(chance, depth - 1, linear=linear, variable=variable)]
        if "x" in self.operator:
            self.text = f"({self.operator.replace('x', self.parts[0].text)})"
            return
        if self.operator == "**":
            self.parts.append(Term(chance, 0, linear=False))
            self.parts[1].text = chance.choice("0235")
        else:
            self.parts.append(Term(chance, 0, linear=linear, variable=not linear and chance.random() < 0.3))
            chance.shuffle(self.parts)
        self.text = f"({self.parts[0].text} {self.operator} {self.parts[1].text})"

    def value(self, x):
        return eval(self.text.replace("|(", "abs((").replace("|X|", "abs(X)").replace(")|", "))"), {"X": x})

    def fits(self, x):
        return abs(self.value(x)) < 2**31 and all(part.fits(x) for part in self.parts)

    def is_fatal(self):
        """clingo divides by a slope that has wrapped to 0, which would end this process."""
        slope = self.value(1) - self.value(0)
        return (slope and slope % 2**32 == 0) or any(part.is_fatal() for part in self.parts)


PLACES = [
    "r(T) :- p(X).",
    "r(Y) :- p(X), Y = T.",
    "r(Y) :- p(Z), (X, f(1)) = (Z, f(1)), (Y, 1) = (T, 1).",
    "r(T + (0..0)); never :- p(X). :- never.",
    "{ r(Y) : p(X), Y = T }.",
    "#count { 1 : r(T * (1..1)) : p(X) } 1.",
    "r(Y) :- Y = #max { T : p(X) }.",
    "r(Y) :- X = #min { Z : p(Z) }, Y = #max { W : p(Z), W = T }.",
    "#external r(T) : p(X).",
    "s(T) :- p(X). r(Y) :- s(Y), s(T) : p(X).",
]
BINDINGS = ["r(X) :- q(T).", "r(X) :- q(V), T = V.", "r(X) :- T = #max { V : q(V) }.", "r(X) :- q(T), p(X)."]


@pytest.mark.parametrize("seed", range(int(os.environ.get("ABL_LOGIC_RANDOM_TERMS", "6"))))
def test_random_terms_are_exact_or_refused(seed):
    chance = random.Random(seed)
    for place in PLACES:
        term, x = Term(chance, chance.randint(1, 3), linear=False), chance.choice(NUMBERS)
        text = f"p({x}). {place.replace('T', term.text)}"
        if term.is_fatal():
            continue
        if term.fits(x):
            assert ground(text) == [term.value(x)], text
        else:
            with pytest.raises(KnowledgeError, match="integer overflow"):
                ground(text)
    for place in BINDINGS * 3:
        term, x = Term(chance, chance.randint(1, 3), linear=True), chance.choice([*NUMBERS, 2**31 + 5])
        offset, slope = term.value(0), term.value(1) - term.value(0)
        value = (term.value(x) + 2**31) % 2**32 - 2**31  # What the term would be if it wrapped
        if value == -(2**31) or ("p(X)" in place and x >= 2**31) or term.is_fatal():
            continue
        if slope % 2**32 == 2**32 - 1 and (value - offset) % 2**32 == 2**31:
            continue  # clingo's own division ends the process, which is this one.
        exact = [(value - offset) // slope] * ((value - offset) % slope == 0)
        text = f"p({x % 2**31 if x > 0 else x}). q({value}). {place.replace('T', term.text)}"
        try:
            assert ground(text) == [each for each in exact if "p(X)" not in place or each == x], text
        except KnowledgeError as error:
            assert "integer overflow" in str(error), text
            assert not (
                term.fits(x) and max(map(abs, (slope, offset, slope * x, x))) < 2**31 and term.fits(0)
            )
