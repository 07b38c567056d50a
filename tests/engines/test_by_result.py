"""A diagram for each observed result, where that of all results is too large."""

import itertools
import math
from functools import partial

import numpy as np
import pytest

from abl_logic import AspKB, BudgetError, Limits, load_kb
from abl_logic.engines.programs.by_result import ByResult
from abl_logic.engines.programs.library import NOT_COMPILED
from tests.knowledge.test_random_programs import PROGRAMS, RandomProgram
from tests.laws import check_laws


def by_result(kb, length, refused=lambda result: False):
    """Put the engine in front of a solver, for a program that would have compiled whole."""
    space = getattr(kb.space(length), "whole", kb.space(length))
    fetch = partial(kb.programs.of_results, space.layout.structure)

    def picky(results):
        forest, numbers = fetch(results)
        return forest, [
            NOT_COMPILED if refused(result) else at for result, at in zip(results, numbers, strict=True)
        ]

    space._engine, space.is_compiled = ByResult(picky, space._engine), True


def test_the_laws_hold_whichever_results_are_left_to_the_solver():
    built = 0
    for seed in range(PROGRAMS // 3):
        program = RandomProgram(seed)
        if program.results and not (program.externals or program.weak):
            kb, oracle = AspKB.from_text(program.text(), engine="solver"), program.oracle()
            by_result(kb, program.length, lambda result: sum(result) == 2)
            keys = {key for world in oracle.worlds for atoms in world.results for key, _ in atoms}
            check_laws(kb, oracle, np.random.default_rng(seed), list(program.observations(sorted(keys))))
            built += len(kb.programs.library.shelf().forest._bodies)
    assert built > PROGRAMS / 10


def test_a_result_that_is_left_to_the_solver_is_truthful_about_its_budget():
    kb = load_kb("ordering", engine="solver")
    by_result(kb, 8, lambda result: not all(result))
    with pytest.raises(BudgetError, match="example 1 did not finish"):
        kb.log_prob(np.full((2, 8, 10), 0.1), [list(range(8)), {0: 3}], budget=0.05)


def test_the_order_of_eight_digits():
    kb, rng = load_kb("ordering", limits=Limits(nodes=1 << 20)), np.random.default_rng(0)
    assert kb.engine == "compiled"
    assert "each observed result" in kb.engine_reason
    labels, probs = rng.integers(10, size=(6, 8)), rng.dirichlet(np.ones(10), (6, 8))
    orders = labels.argsort(kind="stable")
    assert [kb.deduce(row) for row in labels.tolist()] == orders.tolist()
    rising = np.array(list(itertools.combinations_with_replacement(range(10), 8)))
    for mine, order, found in zip(probs, orders, kb.log_prob(probs, orders), strict=True):
        fitting = rising[((np.diff(rising) > 0) | (np.diff(order) > 0)).all(axis=1)]
        assert found.item() == pytest.approx(math.log(mine[order, fitting].prod(axis=1).sum()))
        assert kb.count(order.tolist()) == len(fitting)
    assert kb.abduce(probs[:1], [[0] * 8])[0].status == "impossible"
