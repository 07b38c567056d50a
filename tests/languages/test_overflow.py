"""The guard against 32-bit wrap-around, beside Python's own integers."""

import itertools
import operator
from pathlib import Path

import clingo
import pytest

from abl_logic import KnowledgeError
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
        if -(2**31) <= exact < 2**31:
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
