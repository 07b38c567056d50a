"""`approximate=True` and `bounds`, where the sums are too large to list."""

import itertools
import math
import pickle
import re

import numpy as np
import pytest
import torch
from scipy.special import softmax

from abl_logic import AspKB, BudgetError, KBBase, Limits, SemanticLoss, load_kb
from tests.puzzles import LATIN_SQUARES, colouring, queens

PATIENT = 600  # seconds, so that no answer depends on the machine's speed
PUZZLES = {
    "Latin square": ("#const n = 5. " + LATIN_SQUARES["pairs"], None),
    "colouring as a result": (colouring(20, 24, 3).replace(":-", "result(yes) :- not bad. bad :-"), "yes"),
    "colouring": (colouring(24, 30, 3), None),
    "queens": (queens(8), None),
}


def noisy(labels, values, boost, seed=0):
    noise = np.random.default_rng(seed).normal(size=(*np.shape(labels), values))
    return softmax(noise + boost * np.eye(values)[labels], -1)


def boards(count):
    rows = np.arange(9)
    board = (3 * rows[:, None] + rows[:, None] // 3 + rows) % 9
    return np.array([np.random.default_rng(at).permutation(9)[board].ravel() for at in range(count)])


@pytest.fixture(scope="module")
def sudoku():
    return load_kb("sudoku", engine="solver")


@pytest.mark.parametrize("text, result", PUZZLES.values(), ids=PUZZLES)
def test_estimates_are_near_the_exact_sums(text, result):
    exact, kb = AspKB.from_text(text), AspKB.from_text(text, engine="solver", limits=Limits(nodes=1 << 14))
    (values,), results = map(len, kb.concepts.values()), [result] * 4
    probs = noisy(np.zeros((4, kb.lengths[0]), int), values, 0) ** 0.5
    probs = torch.tensor(probs / probs.sum(2, keepdims=True), requires_grad=True)
    marginals, truth = kb.marginals(probs, results, approximate=True), exact.marginals(probs, results)
    assert abs(marginals - truth).mean() < abs(probs - truth).mean() / 3
    estimate, total = kb.log_prob(probs, results, approximate=True), exact.log_prob(probs, results)
    assert abs(estimate - total).max() < 1
    (gradient,) = torch.autograd.grad(estimate.sum(), probs)
    torch.testing.assert_close(gradient * probs, marginals)
    direction = torch.randn(probs.shape, dtype=probs.dtype, generator=torch.Generator().manual_seed(0))
    pulled, true = (torch.autograd.grad(each, probs, direction)[0] * probs for each in (marginals, truth))
    assert torch.cosine_similarity(pulled.ravel(), true.ravel(), 0) > 0.8
    low, high = kb.bounds(probs, results, 0.1)
    assert (low <= total).all() and (total <= high).all() and (high < -1).all()

    drawn = kb.sample(probs[:1], results[:1], 300, approximate=True, budget=PATIENT)
    assert all(exact.consistent(labels, result) for labels in drawn[0])
    assert abs(np.eye(values)[np.array(drawn[0]) - 1].mean(0) - truth[0].detach().numpy()).mean() < 0.04
    assert drawn == kb.sample(probs[:1], results[:1], 300, approximate=True, budget=PATIENT)


def test_sudoku_is_corrected_by_its_marginals_and_its_best_board_is_proved(sudoku):
    truth = boards(3)
    probs = noisy(truth, 9, 2)
    with pytest.raises(BudgetError, match="approximate=True"):
        sudoku.marginals(probs, budget=0.05)
    assert (probs.argmax(2) == truth).mean() < 0.75
    assert (sudoku.marginals(probs, approximate=True).argmax(2) == truth).mean() > 0.9
    assert [answer.status for answer in sudoku.abduce(noisy(truth, 9, 1.7), budget=PATIENT)] == [
        "optimal"
    ] * 3
    assert all(map(sudoku.consistent, sudoku.sample(probs[:1], n=3, approximate=True, budget=PATIENT)[0]))
    loss = SemanticLoss(sudoku)(torch.ones(1, 81, 9), approximate=True)
    assert -loss.item() == pytest.approx(math.log(6.67e21), abs=3)  # Felgenhauer and Jarvis's count


def test_an_answer_says_whether_it_is_exact(sudoku):
    (board,) = boards(1)
    clues = [f"clue({at // 9}, {at % 9}, {digit + 1})" for at, digit in enumerate(board)]
    facts, probs = (
        [clues[18:], [], [clues[0], f"clue(0, 1, {board[0] + 1})"], clues[1:]],
        noisy(boards(4), 9, 1),
    )
    options = {"facts": facts, "budget": PATIENT}
    assert sudoku.is_exact(probs, **options) == [True, False, True, True]
    found = pickle.loads(pickle.dumps(sudoku)).log_prob(probs, approximate=True, **options)
    assert found[[0, 2, 3]].tolist() == pytest.approx(
        sudoku.log_prob(probs[[0, 2, 3]], facts=facts[:1] + facts[2:], budget=PATIENT).tolist()
    )
    assert found[1].isfinite() and found[2] == -math.inf


def test_a_graph_given_as_facts_is_summed_exactly_where_it_is_a_tree():
    rules = "concept(c, 1..3). inputs(30). #external e(I, J) : input(I), input(J), I < J. "
    kb = AspKB.from_text(rules + ":- e(I, J), c(I, V), c(J, V).", engine="solver")
    tree = [f"e({(node - 1) // 2}, {node})" for node in range(1, 30)]
    probs, facts = np.ones((2, 30, 3)), [tree, [*tree, "e(1, 2)"]]
    assert kb.is_exact(probs, facts=facts) == [True, False]
    assert kb.log_prob(probs, facts=facts, approximate=True)[0].item() == pytest.approx(math.log(3 * 2**29))
    for bound in kb.bounds(probs, budget=PATIENT, facts=facts):
        assert bound.tolist() == pytest.approx([math.log(3 * 2**29), math.log(3 * 2**28)])


def test_an_example_whose_own_program_does_not_compile_has_pieces():
    text = "concept(c, 1..3). inputs(24). #defined edge/2. :- edge(I, J), c(I, V), c(J, V)."
    exact, kb = AspKB.from_text(text), AspKB.from_text(text, limits=Limits(nodes=1 << 11))
    facts = [re.findall(r"edge\(\d+, \d+\)", colouring(24, edges, 3)) for edges in (1, 34, 34, 34)]
    probs = noisy(np.zeros((4, 24), int), 3, 0)
    assert kb.is_exact(probs, facts=facts) == [True, False, False, False]
    found, truth = kb.marginals(probs, facts=facts, approximate=True), exact.marginals(probs, facts=facts)
    assert abs(found - truth).mean() < abs(probs - truth).mean() / 2


def test_bounds_tighten_with_the_budget(sudoku):
    probs = noisy(boards(1), 9, 4) ** 2
    low, high = sudoku.bounds(probs, budget=1e-6)
    tight_low, tight_high = sudoku.bounds(probs, budget=PATIENT)
    assert low < tight_low <= tight_high < high
    assert tight_low.item() == pytest.approx(sudoku.abduce(probs)[0].log_probs[0], abs=0.01)
    assert tight_high - tight_low < 1e-3


def test_what_only_the_solver_can_refute_is_impossible():
    text = "concept(hole, 1..11). inputs(12). :- hole(I, V), hole(J, V), I < J."
    kb = AspKB.from_text(text, engine="solver", limits=Limits(nodes=1 << 14))
    assert kb.log_prob(np.ones((1, 12, 11)), approximate=True, budget=4).item() == -math.inf


class Thirds(KBBase):
    def logic_forward(self, labels):
        return sum(labels) % 3


def test_python_falls_back_on_the_best_labellings_and_random_ones():
    kb = Thirds(list(range(3)), engine="solver")
    probs = noisy(np.zeros((1, 30), int), 3, 0)
    assert kb.is_exact(probs, [1]) == [False]
    assert kb.log_prob(probs, [1], k=16).exp().item() < 0.01
    assert kb.log_prob(probs, [1], approximate=True, budget=PATIENT).exp().item() == pytest.approx(
        1 / 3, abs=0.07
    )
    assert all(sum(labels) % 3 == 1 for labels in kb.sample(probs, [1], 20, approximate=True)[0])
    low, high = kb.bounds(probs, [1], 0.2)
    assert low < math.log(1 / 3) < high < 1e-6


def test_labels_count_once_where_a_guess_is_too_large_for_one_piece():
    pairs = list(itertools.combinations(range(6), 2))
    text = (
        f"attribute(linked). inputs({len(pairs)}). "
        + " ".join(f"edge({one}, {other}) :- linked({at})." for at, (one, other) in enumerate(pairs))
        + " 1 { colour(N, 1..3) } 1 :- N = 0..6. :- edge(N, M), colour(N, C), colour(M, C)."
    )
    exact, kb = AspKB.from_text(text), AspKB.from_text(text, engine="solver", limits=Limits(nodes=1 << 10))
    probs = np.random.default_rng(0).uniform(0.3, 0.9, (2, len(pairs), 1))
    assert kb.is_exact(probs) == [False, False]
    total, (low, high) = exact.log_prob(probs), kb.bounds(probs, budget=0.2)
    assert (low <= total).all() and (total <= high).all()
    assert abs(kb.log_prob(probs, approximate=True, budget=PATIENT) - total).max() < 0.5
