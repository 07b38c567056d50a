"""Pieces, bounds and the integer programme, against the diagram of the whole program."""

import itertools
import math
import os
import threading
from pathlib import Path

import numpy as np
import pytest

from abl_logic.engines.diagram.compiler import compile_program
from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.diagram.engine import DiagramEngine
from abl_logic.engines.diagram.program import Unsupported
from abl_logic.engines.engine import Request, Status
from abl_logic.engines.limits import Limits
from abl_logic.engines.pieces.propagation import Propagation
from abl_logic.engines.pieces.split import split
from abl_logic.engines.solver import optimiser
from abl_logic.engines.solver.searcher import Task
from abl_logic.languages.asp.service import AspService
from abl_logic.languages.asp.source import Source
from tests.knowledge.test_random_programs import RandomProgram
from tests.puzzles import LATIN_SQUARES, colouring, random_puzzle

PROGRAMS = int(os.environ.get("ABL_LOGIC_RANDOM_PROGRAMS", "16"))
EXAMPLES = 4


def grounded(text):
    service = AspService(Source.read(Path("random.lp"), text), {}, Limits())
    declarations = service.declarations().with_columns(None)
    service.ground(declarations, declarations.lengths[0])
    return service._instance.session


def random_cases():
    """Small programs with every construct, and larger ones with loops of constraints."""
    texts = [
        make(seed) for seed in range(PROGRAMS) for make in (lambda s: RandomProgram(s).text(), random_puzzle)
    ]
    return pytest.mark.parametrize("seed, text", list(enumerate(texts)), ids=range(len(texts)))


def whole_and_request(session, random):
    program, scored = session.program, session.scored
    sizes = np.array([len(literals) for literals in program.variables])
    whole = DiagramEngine(compile_program(program, 1 << 20)[0], sizes, scored)
    given = random.integers(
        np.maximum(sizes - (np.arange(len(sizes)) >= len(program.free)), 1), size=(EXAMPLES, len(sizes))
    )
    given[:, :scored][random.random((EXAMPLES, scored)) < 0.95] = FREE
    given[0, scored:] = 0
    weights = random.normal(size=(EXAMPLES, sizes[:scored].sum())) * np.array([[0.3], [1], [4], [300]])
    weights[random.random(weights.shape) < 0.03] = -np.inf
    return whole, Request(given.astype(np.int32), weights, 10.0)


@random_cases()
def test_pieces_of_any_size_bound_the_sum_and_draw_only_what_is_consistent(seed, text):
    session, random = grounded(text), np.random.default_rng(seed)
    try:
        whole, request = whole_and_request(session, random)
    except Unsupported:
        with pytest.raises(Unsupported):
            split(session.program, session.scored, 60, 1000)
        return
    _, totals, marginals = whole.posterior(request)
    for most_edges in 1, 8, 1000:
        pieces = split(session.program, session.scored, math.inf, most_edges)
        propagation = Propagation(pieces, session.scored)
        for row, total in enumerate(totals):
            example = request[np.array([row])]
            low, high = propagation.bounds(example, 0)
            assert low - 1e-8 <= total <= high + 1e-8
            if (
                pieces.complete
                and pieces.determined
                and math.prod(whole.sizes[: whole.scored].tolist()) < 300
            ):
                assert propagation.bounds(example, math.inf) == pytest.approx((total, total))
            for labelling in propagation.drawn(example, 2, random) if pieces.complete else ():
                assert (
                    whole.open_weights(example)[0, whole.offsets[: whole.scored] + labelling].sum() > -np.inf
                )
                check = request[np.array([row])]
                check.given[0, : whole.scored] = labelling
                assert whole.holds(check)[0] == Status.OPTIMAL
        if pieces.complete:
            status, estimates, beliefs = propagation.posterior(request)
            sure = status != Status.APPROXIMATE
            np.testing.assert_allclose(estimates[sure], totals[sure], atol=1e-8)
            np.testing.assert_allclose(beliefs[sure], marginals[sure], atol=1e-8)


@random_cases()
def test_integer_programming_alone_finds_the_best(seed, text, monkeypatch):
    monkeypatch.setattr(optimiser, "_turns", lambda _: itertools.repeat((optimiser._INTEGER, 0, 60)))
    session, random = grounded(text), np.random.default_rng(seed)
    try:
        whole, request = whole_and_request(session, random)
    except Unsupported:
        return
    request.weights[1] = request.weights[1].round() + 1e-5 * random.normal(size=request.weights.shape[1])
    request.around, request.allowance = (
        np.zeros((EXAMPLES, whole.scored), np.int32),
        np.array([2, 99, 99, 99]),
    )
    request.allowance = request.allowance.clip(max=whole.scored)
    searcher, starts = optimiser.Optimiser(lambda: grounded(text), 1), whole.offsets[: whole.scored]
    for row, (weights, best) in enumerate(
        zip(whole.open_weights(request), whole.best(request, 2)[2], strict=True)
    ):
        task = Task(request.given[row].tolist(), 2, 60, costs=(weights.max(initial=0) - weights).tolist())
        task.around, task.allowance = request.around[row].tolist(), int(request.allowance[row])
        proved, solutions = searcher.best(task)
        found = [weights[starts + solution].sum() for solution in solutions]
        assert proved
        assert found == pytest.approx(best[best > -np.inf].tolist(), abs=2e-6 if row < 3 else 1e-3)


@pytest.mark.parametrize("rules", LATIN_SQUARES.values(), ids=LATIN_SQUARES)
def test_a_row_is_one_piece_however_it_is_written(rules):
    session = grounded(f"#const n = 7. {rules}")
    pieces = split(session.program, session.scored, 60, most_edges=1000)
    scopes = np.split(pieces.graph.variable, pieces.graph.ports[1:-1])
    cells = {frozenset(scope[scope < 49].tolist()) for scope in scopes} - {frozenset()}
    grid = np.arange(49).reshape(7, 7)
    assert pieces.complete
    assert cells == {frozenset(line) for line in [*grid.tolist(), *grid.T.tolist()]}


def test_an_interrupted_search_never_claims_that_there_is_nothing():
    session, random, done = grounded(colouring(36, 50, 3)), np.random.default_rng(0), threading.Event()

    def interrupt():
        while not done.wait(random.uniform(0, 3e-4)):
            session.control.interrupt()

    (thread := threading.Thread(target=interrupt)).start()
    try:
        outcomes = {session.solve([], 0) for _ in range(3000)}
    finally:
        done.set()
        thread.join()
    assert not any(each.unsatisfiable or each.exhausted for each in outcomes)
