"""`infer` and `atom_probs`, beyond the small programs of the laws."""

import pickle

import numpy as np
import pytest
import torch

from abl_logic import AspKB, BudgetError, InputError, load_kb
from tests.conftest import Sum


def log_probs(sharpness, *shape):
    random = torch.Generator().manual_seed(0)
    return (sharpness * torch.randn(*shape, dtype=torch.float64, generator=random)).log_softmax(-1)


def log_convolved(first, second):
    shifted = [
        torch.nn.functional.pad(first + weight[:, None], (at, second.shape[1] - 1 - at), value=-1e30)
        for at, weight in enumerate(second.T)
    ]
    return torch.stack(shifted).logsumexp(0)


@pytest.mark.parametrize("sharpness", [1, 200])
@pytest.mark.parametrize("digits", [2, 4, 12, 70])
def test_every_sum_and_its_gradient_are_those_of_convolutions(digits, sharpness):
    kb, scores = load_kb("sum", constants={"digits": digits}), log_probs(sharpness, 17, digits, 10)
    expected = scores.requires_grad_()[:, 0]
    for row in scores.unbind(1)[1:]:
        expected = log_convolved(expected, row)
    found = kb.infer(scores, None, log=True).log_probs_of(range(9 * digits + 1))
    torch.testing.assert_close(found, expected)
    direction = log_probs(1, *found.shape).sin()
    torch.testing.assert_close(
        *(torch.autograd.grad(each, scores, direction)[0] for each in (found, expected))
    )
    assert [each.results for each in kb.infer(scores, log=True)] == expected.argmax(1, True).tolist()


@pytest.mark.parametrize(("sharpness", "k"), [(0.5, 1), (2, 7), (2, None), (300, 7)])
def test_the_search_finds_the_likeliest_sums_in_parts(sharpness, k):
    scores = log_probs(sharpness, 20, 6, 10)
    numbers = [
        (each[:, 0, :, None, None] + each[:, 1, None, :, None] + each[:, 2, None, None]).flatten(1)
        for each in scores.chunk(2, dim=1)
    ]
    best = log_convolved(*numbers).topk(k or 1999)
    answers = load_kb("long_addition", constants={"digits": 3}).infer(scores[: 20 if k else 2], k, log=True)
    for answer, values, sums in zip(answers, *best, strict=False):
        assert answer.status == "optimal"
        torch.testing.assert_close(answer.log_probs, values)
        assert (np.array(answer.results) @ [1000, 100, 10, 1]).tolist() == sums.tolist()


def test_a_search_that_is_not_proved_says_so_and_beats_the_likeliest_labels():
    kb, scores = load_kb("long_addition", constants={"digits": 100}), log_probs(1, 3, 200, 10)
    answers, greedy = kb.infer(scores, log=True, budget=0.1), list(map(kb.deduce, scores.argmax(2)))
    found = torch.cat([each.log_probs for each in answers])
    assert {each.status for each in answers} == {"budget"}
    torch.testing.assert_close(found, kb.log_prob(scores, [each.results[0] for each in answers], log=True))
    assert (found > kb.log_prob(scores, greedy, log=True)).all()
    assert {each.status for each in kb.infer(log_probs(20, 3, 200, 10), log=True)} == {"optimal"}
    with pytest.raises(BudgetError, match="not all the results of example 0"):
        kb.infer(scores[:1], None, log=True, budget=0.01).log_probs_of(greedy)


def test_a_solver_proves_a_sure_result_without_listing_them_all():
    scores = log_probs(10, 2, 8, 10)
    compiled, searched = (
        load_kb("long_addition", engine=engine).infer(scores, log=True) for engine in ("compiled", "solver")
    )
    for expected, answer in zip(compiled, searched, strict=True):
        assert (answer.status, answer.results) == ("optimal", expected.results)
        torch.testing.assert_close(answer.log_probs, expected.log_probs)


def test_one_knowledge_base_feeds_another():
    """As the two in one program do."""
    larger = "result(M) :- M = #max { T : total(_, T) }."
    second = AspKB.from_text(f"concept(total, 0..18). inputs(2). {larger}")
    pairs = "total(P, A + B) :- P = 0..1, d(2 * P, A), d(2 * P + 1, B)."
    both, scores = AspKB.from_text(f"concept(d, 0..9). inputs(4). {pairs} {larger}"), log_probs(2, 3, 4, 10)
    totals = load_kb("addition").infer(scores.requires_grad_().view(6, 2, 10), None, log=True)
    chained = second.log_prob(totals.log_probs_of(range(19)).view(3, 2, 19), [0, 7, 18], log=True)
    whole = both.log_prob(scores, [0, 7, 18], log=True)
    torch.testing.assert_close(
        *((each, *torch.autograd.grad(each.sum(), scores)) for each in (chained, whole))
    )


def test_results_are_laid_out_as_they_are_named(engine):
    kb, probs = Sum([0.1, 0.2, 0.3], lengths=[2], engine=engine), [[[0.5, 0.3, 0.2]] * 2]
    answers = kb.infer(probs, None)
    assert answers[0].results == pytest.approx([0.1 + 0.2, 0.4, 0.2, 0.5, 0.6])
    assert answers.log_probs_of([0.4, 7, 0.3]).exp()[0].tolist() == pytest.approx([0.29, 0, 0.3])
    assert len(answers) == len(answers[-1:]) == 1 and not kb.infer(np.empty((0, 2, 3)))
    for call, message in [
        (lambda: answers.log_probs_of(["0.4"]), "no result can match"),
        (lambda: kb.infer(probs).log_probs_of([0.4]), "pass k=None"),
        (lambda: kb.infer(probs, 0), "k must be"),
        (lambda: kb.infer(np.log(probs)), "pass log=True"),
        (lambda: kb.atom_probs(probs, ["a"]), "has no atoms"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_a_result_is_the_callers_to_edit():
    kb, probs = load_kb("driving"), np.full((1, 1, 21), 0.3)
    first = kb.infer(probs)[0].results[0]
    expected = first.copy()
    first.clear()
    assert kb.infer(probs)[0].results == [expected]


def test_atoms_follow_the_priors_and_survive_pickling():
    kb, probs = load_kb("noisy_addition"), np.full((1, 2, 10), 0.1)
    atoms = ["chosen(error, 0)", "digit(0, 3).", "digit(0, 33)"]
    assert kb.atom_probs(probs, atoms)[0].tolist() == pytest.approx([0.9, 0.1, 0])
    kb.set_prior("error", dict.fromkeys(kb.priors["error"], 1))
    for each in kb, pickle.loads(pickle.dumps(kb)):
        assert each.atom_probs(probs, atoms)[0].tolist() == pytest.approx([1 / 19, 0.1, 0])
    assert kb.atom_probs(probs, []).shape == (1, 0)
    for wrong in "digit(0, 3)", ["digit(0, 3). :- 1 = 1"], ["digit(0)"]:
        with pytest.raises(InputError, match="atom"):
            kb.atom_probs(probs, wrong)


def test_atoms_of_each_examples_own_program():
    kb = AspKB.from_text(
        """concept(open, 0..1). inputs(3). #defined door/3.
        reach(A, B) :- door(I, A, B), open(I, 1).  reach(A, C) :- reach(A, B), reach(B, C)."""
    )
    facts = [["door(0,a,b)", "door(1,b,c)", "door(2,a,c)"], ["door(0,c,b)", "door(1,b,a)", "door(2,a,c)"]]
    found = kb.atom_probs(
        [[[0.5, 0.5], [0.6, 0.4], [0.9, 0.1]]] * 2, ["reach(a,c)", "reach(a,a)"], facts=facts
    )
    np.testing.assert_allclose(found, [[1 - 0.8 * 0.9, 0], [0.1, 0.02]])


@pytest.mark.parametrize(
    ("name", "text", "atoms"),
    [
        ("kb.sympy", "shape [2]\nX.0 | X.1\n", ["X.0", "x1"]),
        ("kb.cnf", "p cnf 2 1\n1 2 0\n", ["x1", "x2(0)"]),
    ],
)
def test_formulas_name_their_variables(tmp_path, name, text, atoms):
    (tmp_path / name).write_text(text)
    kb = load_kb(tmp_path / name)
    np.testing.assert_allclose(kb.atom_probs([[0.5, 0.2]], atoms), [[0.5 / 0.6, 0.2 / 0.6]])
    assert kb.infer([[0.5, 0.2]])[0].log_probs.exp().item() == pytest.approx(0.6)
