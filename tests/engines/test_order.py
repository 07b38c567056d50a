"""Natural ways to write a task must compile to a small diagram, with no hint of an order."""

import numpy as np
import pytest

from abl_logic import AspKB, Limits, load_kb

N = 12


def number(digits):
    return int("".join(map(str, digits)))


def digits_of(value, places):
    return [int(digit) for digit in str(value).zfill(places)]


CASES = {
    "both signs at once": (
        r"""inputs(2 * n). gap(I, A - B) :- I = 0..n - 1, digit(n - 1 - I, A), digit(2 * n - 1 - I, B).
        borrow((1; -1), 0, 0). rest(S, I, S * G - B) :- gap(I, G), borrow(S, I, B).
        borrow(S, I + 1, 1) :- rest(S, I, R), R < 0. borrow(S, I + 1, 0) :- rest(S, I, R), R >= 0.
        sign(1 - 2 * B) :- borrow(1, n, B).
        result(0, S) :- sign(S). result(n - I, (R + 10) \ 10) :- sign(S), rest(S, I, R).""",
        lambda v: [1 if v[:N] >= v[N:] else -1, *digits_of(abs(number(v[:N]) - number(v[N:])), N)],
    ),
    "guessed carries": (
        """inputs(2 * n). 1 { carry(I, 0..1) } 1 :- I = -1..n - 1. :- carry(n - 1, 1).
        pair(I, A + B) :- I = 0..n - 1, digit(I, A), digit(n + I, B).
        :- pair(I, P), carry(I, C), carry(I - 1, Out), (P + C) / 10 != Out.
        result(C) :- carry(-1, C).""",
        lambda v: (number(v[:N]) + number(v[N:])) // 10**N,
    ),
    "one multiplier for every column": (
        r"""inputs(n + 1). carry(n - 1, 0). carry(I - 1, T / 10) :- total(I, T).
        total(I, A * M + C) :- I = 0..n - 1, digit(I, A), digit(n, M), carry(I, C).
        result(I + 1, T \ 10) :- total(I, T). result(0, C) :- carry(-1, C).""",
        lambda v: digits_of(number(v[:N]) * v[N], N + 1),
    ),
    "one flag for many distant pairs": (
        """inputs(2 * n). clash :- digit(I, D), digit(2 * n - 1 - I, D).
        result(true) :- clash. result(false) :- not clash.""",
        lambda v: any(a == b for a, b in zip(v, reversed(v), strict=True)),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_compiles(name):
    rules, expected = CASES[name]
    kb = AspKB.from_text("concept(digit, 0..9). " + rules, constants={"n": N}, limits=Limits(nodes=1 << 19))
    assert kb.engine == "compiled"
    for labels in np.random.default_rng(0).integers(10, size=(20, kb.lengths[0])).tolist():
        assert kb.deduce(labels) == expected(labels)


@pytest.mark.parametrize("name", ["both signs at once", "one multiplier for every column"])
def test_what_every_column_reads_does_not_make_it_quadratic(name):
    kb = AspKB.from_text("concept(digit, 0..9). " + CASES[name][0], constants={"n": 100})
    assert kb.engine == "compiled"
    for labels in np.random.default_rng(0).integers(10, size=(5, kb.lengths[0])).tolist():
        first, second = number(labels[:100]), number(labels[100:])
        difference = [1 if first >= second else -1, *digits_of(abs(first - second), 100)]
        assert kb.deduce(labels) == (difference if "signs" in name else digits_of(first * second, 101))


def test_a_sign_that_is_found_from_the_other_end_does_not_make_it_quadratic():
    kb = load_kb("benchmarks/kb/subtraction.lp", constants={"digits": 120}, limits=Limits(nodes=1 << 16))
    assert kb.engine == "compiled"
    for shared, labels in enumerate(np.random.default_rng(0).integers(10, size=(6, 240)).tolist()):
        labels[120 : 120 + 24 * shared] = labels[: 24 * shared]
        first, second = number(labels[:120]), number(labels[120:])
        assert kb.deduce(labels) == [1 if first >= second else -1, *digits_of(abs(first - second), 120)]


def test_a_checksum_that_every_digit_reads_does_not_make_it_quadratic():
    kb = load_kb("benchmarks/kb/checksum.lp", constants={"digits": 50}, limits=Limits(nodes=1 << 19))
    assert kb.engine == "compiled"
    for labels in np.random.default_rng(0).integers(10, size=(5, 50)).tolist():
        assert kb.deduce(labels) == [(label + sum(labels)) % 10 for label in labels]


def test_labels_that_pick_an_entry_of_a_table_are_decided_before_the_entries():
    kb = AspKB.from_text(
        """concept(digit, 0..4). inputs(2). hypothesis(entry(0..4, 0..4), 0..8).
        result(R) :- digit(0, A), digit(1, B), chosen(entry(A, B), R).""",
        limits=Limits(nodes=1 << 17),
    )
    assert kb.engine == "compiled"
    assert kb.deduce([3, 1], unknowns={f"entry({a},{b})": a + b for a in range(5) for b in range(5)}) == 4
