"""Join graphs, against the diagram of the whole program, closed forms and linear programming."""

import itertools
import math
import pickle
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import linprog

from abl_logic import AspKB, BudgetError, ConstraintLayer, Limits, hierarchy_kb
from abl_logic.engines.diagram.program import Unsupported
from abl_logic.engines.engine import Status
from abl_logic.engines.joins.engine import LoopedEngine, TreeEngine
from abl_logic.engines.joins.graph import join
from abl_logic.engines.joins.tables import tables_of
from abl_logic.engines.pieces.split import split
from tests.engines.test_pieces import grounded, random_cases, whole_and_request
from tests.knowledge.test_random_programs import PROGRAMS, RandomProgram
from tests.laws import check_laws
from tests.oracle import Oracle, World


def joined(session, most_each, most_edges=1000):
    pieces = split(session.program, session.scored, math.inf, most_edges)
    tables, sizes = list(tables_of(pieces.graph, 1 << 20)), np.diff(pieces.graph.slots).tolist()
    return pieces.complete and pieces.determined and join(tables, sizes, most_each, 1 << 30, may_loop=True)


def unweighted(request):
    return replace(request, weights=request.weights[:, :0])


@random_cases()
def test_a_tree_answers_as_the_diagram_does(seed, text):
    with suppress(Unsupported):  # Such a program has neither.
        check_trees(grounded(text), np.random.default_rng(seed))


def check_trees(session, random):
    whole, request = whole_and_request(session, random)
    direction = random.normal(size=request.weights.shape)
    for joins in filter(None, (joined(session, 1 << 20, most_edges) for most_edges in (8, 1000))):
        tree = TreeEngine(joins, whole)
        for question, *rest in ["posterior"], ["holds"], ["count", whole.scored], ["covariances", direction]:
            asked = unweighted(request) if question == "holds" else request
            ours, theirs = (getattr(engine, question)(asked, *rest) for engine in (tree, whole))
            for pair in zip(ours, theirs, strict=True):
                np.testing.assert_allclose(*np.array(pair, float), atol=1e-5 if rest else 1e-9)
        for ours, theirs in zip(tree.best(request, 1), whole.best(request, 1), strict=True):
            np.testing.assert_allclose(ours, theirs)
        status, draws = tree.sample(request, random.random((len(request), 400, whole.scored)))
        expected, _, marginals = whole.posterior(request)
        assert status.tolist() == expected.tolist()
        for row in np.flatnonzero(status == Status.OPTIMAL):
            shares = np.bincount(
                (draws[row] + whole.offsets[: whole.scored]).ravel(), None, len(marginals[0])
            )
            np.testing.assert_allclose(shares / 400, marginals[row], atol=0.11)
            drawn = request[np.full(400, row)]
            drawn.given[:, : whole.scored] = draws[row]
            assert not whole.holds(drawn)[0].any()


def with_joins(monkeypatch, text, joins):
    """A program this small would get a diagram."""
    space_of = AspKB._space_of
    monkeypatch.setattr(
        AspKB, "_space_of", lambda kb, length, found: space_of(kb, length, found._replace(diagram=joins))
    )
    return AspKB.from_text(text, engine="solver")


@pytest.mark.parametrize("seed", range(PROGRAMS // 15))
def test_the_laws_hold_for_trees(monkeypatch, seed):
    for program in map(RandomProgram, itertools.count(100 * seed)):
        with suppress(Unsupported):
            if joins := joined(grounded(program.text()), 1 << 20, 8):
                break
    kb, oracle = with_joins(monkeypatch, program.text(), joins), program.oracle(())
    assert isinstance(kb.space(program.length).whole._engine, TreeEngine)
    keys = sorted({key for world in oracle.worlds for atoms in world.results for key, _ in atoms})
    check_laws(kb, oracle, np.random.default_rng(seed), list(program.observations(keys)))


def test_the_laws_hold_for_loops(monkeypatch):
    links = list(itertools.product(range(3), range(3, 6)))
    text = "concept(b, 0..1). inputs(6)." + "".join(f":- b({low},1), b({high},0)." for low, high in links)
    kb = with_joins(monkeypatch, text, joined(grounded(text), 1))
    assert isinstance(kb.space(6)._engine, LoopedEngine)
    worlds = [
        World({"b": list(row)}, [set()] * all(row[low] <= row[high] for low, high in links))
        for row in itertools.product([0, 1], repeat=6)
    ]
    # Its sums are cheap only because it is so small, so here they are not estimated.
    monkeypatch.setattr(LoopedEngine, "approximating", lambda engine: engine)
    check_laws(kb, Oracle({"b": [0, 1]}, worlds), np.random.default_rng(0), [(None, [], None)] * 8)


def links_of(classes, seed):
    """Each class has one parent or two, among the earlier half."""
    random = np.random.default_rng(seed)
    pairs = [(child, random.integers(child // 2 + 1)) for child in range(1, classes) for _ in range(2)]
    return np.unique([pair for at, pair in enumerate(pairs) if at % 2 or random.random() < 0.6], axis=0)


@pytest.mark.parametrize(
    "more, is_closure",
    [("", True), (":- b(0,0). :- b(39,1). :- b(1,0), b(0,1).", True), (":- b(5,1), b(6,1).", False)],
)
def test_loops_are_bounded_closely_and_decoded_exactly(more, is_closure):
    rules = "".join(f":- b({child},1), b({parent},0)." for child, parent in links_of(40, 0))
    session = grounded(f"concept(b, 0..1). inputs(40). {rules} {more}")
    joins = joined(session, 6)
    assert not joins.is_tree and joins.is_closure == is_closure
    for seed in range(8):
        whole, request = whole_and_request(session, np.random.default_rng(seed))
        request.given[:2] = -1
        request = replace(request, weights=request.weights.clip(-1e3) if seed % 2 else request.weights)
        looped = LoopedEngine(joins, whole)
        for ours, theirs in zip(looped.best(request, 1), whole.best(request, 1), strict=True):
            np.testing.assert_allclose(ours, theirs)
        assert looped.holds(unweighted(request))[0].tolist() == whole.holds(unweighted(request))[0].tolist()
        (status, *ours), (expected, *theirs) = (
            looped.approximating().posterior(request),
            whole.posterior(request),
        )
        assert status.tolist() == np.where(expected, expected, Status.APPROXIMATE).tolist()
        assert (ours[0] >= theirs[0] - 1e-9).all()
        np.testing.assert_allclose(ours[0], theirs[0], atol=0.5 if is_closure else 2.5)
        np.testing.assert_allclose(ours[1], theirs[1], atol=0.15 if is_closure else 0.4)


def test_a_bushy_program_compiles_to_a_tree_and_is_cached():
    text = """concept(colour, 1..4). inputs(255).
    :- input(I), I > 0, colour(I, C), colour((I - 1) / 2, C).
    result(C) :- colour(0, C)."""
    AspKB.from_text(text, limits=Limits(nodes=1 << 15))
    kb = pickle.loads(pickle.dumps(AspKB.from_text(text, limits=Limits(nodes=1 << 15))))
    assert kb.engine == "compiled" and "tree of tables" in kb.engine_reason and "cached" in kb.engine_reason
    assert kb.count() == 4 * 3**254 == 4 * kb.count(2)
    even = np.full((1, 255, 4), 0.25)
    np.testing.assert_allclose(kb.marginals(even, [2])[0, 1], [1 / 3, 0, 1 / 3, 1 / 3])
    assert kb.deduce(kb.abduce(even, [3])[0].labels[0]) == 3


def test_a_tangled_hierarchy_is_estimated_only_on_request():
    links = links_of(500, 1)
    kb = hierarchy_kb(500, links, limits=Limits(nodes=1 << 17, budget=0.1))
    logits = torch.randn(3, 500, dtype=torch.float64, generator=torch.Generator().manual_seed(0)) * 2 - 1
    with pytest.raises(BudgetError, match="approximate=True"):
        ConstraintLayer(kb)(logits)
    assert kb.is_exact(logits.sigmoid()) == [False] * 3

    layer, (children, parents) = ConstraintLayer(kb, approximate=True), links.T
    probs, labels = layer(logits), layer.decode(logits)
    assert (probs[:, children] <= probs[:, parents]).all()
    below = np.eye(500)[children] - np.eye(500)[parents]
    for gains, found in zip(logits.numpy(), labels, strict=True):
        assert (
            found.tolist() == linprog(-gains, below, np.zeros(len(links)), bounds=(0, 1)).x.round().tolist()
        )
    for function in layer, lambda each: layer.loss(each, labels):
        assert torch.autograd.gradcheck(function, logits.requires_grad_(), fast_mode=True)
    assert layer(logits * 1e4).isfinite().all() and 0 <= layer.loss(logits * 1e4, labels) < math.inf
    np.testing.assert_allclose(layer(logits.detach() * 100), labels, atol=0.5)

    single, direction = logits.detach().float().requires_grad_(), logits.detach().sign()
    rough, fine = (torch.autograd.grad(layer(each), each, direction.to(each))[0] for each in (single, logits))
    np.testing.assert_allclose(rough, fine, atol=0.02)

    # Rare classes that switch whole loops on are what belief propagation cannot learn.
    rare = layer.decode(100 * torch.eye(500)[-40:] - 1).float().mean(0)
    bias = torch.full([500], -2.0)
    optimiser = torch.optim.Adam([bias], 0.15)
    for _ in range(70):
        bias.grad = layer(bias) - rare
        optimiser.step()
    np.testing.assert_allclose(layer(bias), rare, atol=0.03)
