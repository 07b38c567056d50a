"""The knowledge bases in kb/, against plain arithmetic."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest

from abl_logic import AspKB, BudgetError, KBBase, Limits, load_kb

SYMBOLS = [*range(1, 10), *"+-*/"]


def digits_of(number, places):
    return [int(digit) for digit in str(number).zfill(places)]


class LongAddition(KBBase):
    def logic_forward(self, labels):
        half = len(labels) // 2
        return digits_of(
            sum(int("".join(map(str, part))) for part in (labels[:half], labels[half:])), half + 1
        )


class Formula(KBBase):
    def logic_forward(self, labels):
        if any(isinstance(label, int) == bool(at % 2) for at, label in enumerate(labels)):
            return None
        return eval("".join(f"Fraction({label})" if isinstance(label, int) else label for label in labels))


def assert_same_answers(kbs, probs, results):
    expected = kbs[0].abduce(probs, results, k=3), kbs[0].marginals(probs, results)
    assert any(answer.labels for answer in expected[0])
    for kb in kbs[1:]:
        assert [answer.labels for answer in kb.abduce(probs, results, k=3)] == [
            each.labels for each in expected[0]
        ]
        for ours, theirs in zip(kb.marginals(probs, results), expected[1], strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-12)


def test_long_addition_is_the_same_in_three_languages(engine):
    kbs = [
        load_kb(f"long_addition.{suffix}", constants={"digits": 2}, engine=engine) for suffix in ("lp", "pl")
    ]
    probs = np.random.default_rng(0).dirichlet(np.ones(10), (4, 4))
    results = [[0, 4, 2], [1, 9, 9], [1, None, 3], {0: 1, 1: 8}]
    assert_same_answers([LongAddition(range(10), engine=engine), *kbs], probs, results)


def test_formulas_are_the_same_in_three_languages(engine):
    kbs = [load_kb(f"formula.{suffix}", engine=engine) for suffix in ("lp", "pl")]
    rng = np.random.default_rng(0)
    probs = [rng.dirichlet(np.ones(13), length) for length in (3, 1, 3, 3)]
    assert_same_answers([Formula(SYMBOLS, engine=engine), *kbs], probs, [1 / 3, 4, Fraction(7, 2), 100])
    assert [kb.deduce([7, "-", 2, "/", 3]) for kb in kbs] == [Fraction(19, 3)] * 2


def test_a_hundred_digits():
    kb = load_kb("long_addition", constants={"digits": 100}, engine="compiled")
    first, second = 3**209, 7**118
    assert kb.deduce(digits_of(first, 100) + digits_of(second, 100)) == digits_of(first + second, 101)
    assert kb.count(digits_of(first, 101)) == first + 1
    log_prob = kb.log_prob(np.full((1, 200, 10), 0.1), [digits_of(first, 101)]).item()
    assert log_prob == pytest.approx(209 * np.log(3) - 200 * np.log(10))


@pytest.mark.parametrize(("suffix", "engine"), [("lp", "compiled"), ("lp", "solver"), ("pl", "solver")])
def test_the_only_labelling_may_be_very_unlikely(suffix, engine):
    kb = load_kb(f"long_addition.{suffix}", engine=engine)
    probs = np.tile([0.9, *[0.1 / 9] * 9], (2, 8, 1))
    found, none = kb.abduce(probs, [digits_of(19998, 5), digits_of(19999, 5)])
    assert (found.labels, found.status, none.status) == ([[9] * 8], "optimal", "impossible")


def test_signed_subtraction_needs_no_hints():
    kb = load_kb("benchmarks/kb/subtraction.lp", engine="compiled")
    for first, second in np.random.default_rng(0).integers(10**8, size=(20, 2)).tolist():
        expected = [1 if first >= second else -1, *digits_of(abs(first - second), 8)]
        assert kb.deduce(digits_of(first, 8) + digits_of(second, 8)) == expected


def test_small_sudoku(engine):
    kb = load_kb("sudoku", constants={"size": 4}, engine=engine)
    assert (
        kb.count(),
        kb.count(facts=["clue(0, 0, 1)"]),
        kb.count(facts=["clue(0,0,1)", "clue(1,1,1)"]),
    ) == (288, 72, 0)


def test_large_sudoku_falls_to_the_solver_and_is_truthful_about_its_budget():
    kb = load_kb("sudoku", limits=Limits(nodes=1 << 16))
    assert kb.engine == "solver"
    assert "no order of its variables fits" in kb.engine_reason
    row, column = np.divmod(np.arange(81), 9)
    board = (3 * row + row // 3 + column) % 9
    probs = np.random.default_rng(0).dirichlet(np.ones(9), (2, 81))
    probs[0] = probs[0] / 2 + np.eye(9)[board] / 2
    easy, hard = kb.abduce(probs[:1])[0], kb.abduce(probs[1:], budget=0.5)[0]
    assert (easy.status, easy.labels, hard.status) == ("optimal", [(board + 1).tolist()], "budget")
    grid = np.reshape(hard.labels[0], (9, 9))
    boxes = grid.reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)
    assert all(len(set(unit)) == 9 for unit in itertools.chain(grid, grid.T, boxes))
    with pytest.raises(BudgetError, match=r"example 0 did not finish within the budget of 0\.1 s"):
        kb.marginals(probs, budget=0.1)
    with pytest.raises(BudgetError, match="does not compile"):
        load_kb("sudoku", engine="compiled", limits=Limits(nodes=1 << 12))


def test_out_of_budget_is_never_impossible():
    # Two pigeons a hole: of one a hole, integer programming proves at once that they do not fit.
    pigeons = """concept(bit, 0..1). inputs(1). 1 { in(P, 1..10) } 1 :- P = 0..20.
        :- in(P, H), in(Q, H), in(R, H), P < Q, Q < R."""
    answer = AspKB.from_text(pigeons, engine="solver").abduce(np.full((1, 1, 2), 0.5), budget=0.2)[0]
    assert (answer.status, answer.labels) == ("budget", [])


@pytest.mark.parametrize("language", ["lp", "pl"])
def test_knowledge_bases_do_not_disturb_each_other(tmp_path, language, engine):
    rule = {"lp": "result(A {} B) :- v(0, A), v(1, B).", "pl": "logic_forward([A, B], R) :- R is A {} B."}[
        language
    ]
    kbs = []
    for operator in "+*":
        path = tmp_path / f"kb.{language}"
        path.write_text(
            ":- module(kb, []).\n" * (language == "pl")
            + "concept(v, 2). concept(v, 3). inputs(2).\n"
            + rule.format(operator)
        )
        kbs.append(load_kb(path, engine=engine))
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda kb: kb.deduce([2, 3]), kbs * 5)) == [5, 6] * 5
