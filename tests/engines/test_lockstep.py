"""A whole batch in SIMD lanes must give what its examples give one by one, which the laws check."""

import numpy as np
import pytest
import torch

from abl_logic import AspKB, InputError, SemanticLoss, load_kb

ATTRIBUTES = """attribute(a; b; c). inputs(2). #external banned.
:- a(I), b(I), not c(1 - I). :- banned, c(0).
result(N) :- N = #count { I : a(I) }."""


@pytest.fixture(scope="module", params=["attributes", "digits", "prolog"])
def case(request):
    """A knowledge base, the shape of an example's probabilities, and possible results."""
    if request.param == "attributes":
        return AspKB.from_text(ATTRIBUTES), (2, 3), [0, 1, 2, None]
    if request.param == "prolog":
        return load_kb("addition.pl"), (2, 10), [3, 9, 12]
    return load_kb("long_addition", constants={"digits": 2}), (4, 10), [[0, 4, 2], [1, None, 9], [1, 0, 0]]


def batch_of(case, size, dtype=torch.float64):
    kb, shape, results = case
    probs = torch.rand(size, *shape, dtype=dtype, generator=torch.Generator().manual_seed(size))
    probs[0, 0, 1], probs[0, 1, 2] = 0, 1
    return kb, probs, [results[row % len(results)] for row in range(size)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("size", [1, 70])
def test_log_prob_and_its_gradient(case, size, log, dtype):
    kb, probs, results = batch_of(case, size, dtype)
    probs = (probs.log() if log else probs).requires_grad_()
    # The sum over the best k, here all of them, takes another sweep.
    single = torch.cat(
        [kb.log_prob([row], [result], 10**4, log=log) for row, result in zip(probs, results, strict=True)]
    )
    factors = torch.arange(1, size + 1)
    for ours, expected in [
        (kb.log_prob(probs, results, log=log) * factors, single * factors),
        (SemanticLoss(kb)(probs, results, log=log), -single.mean()),
        (SemanticLoss(kb, "sum")(list(probs), results, log=log), -single.sum()),
        (SemanticLoss(kb, "none")(probs, results, log=log) * factors, -single * factors),
    ]:
        torch.testing.assert_close(ours, expected)
        gradients = (
            torch.autograd.grad(each.sum(), probs, retain_graph=True)[0] for each in (ours, expected)
        )
        torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-5)


def test_best_and_marginals_with_ties_known_labels_and_impossible_examples(case):
    kb, probs, results = batch_of(case, 70)
    (group,), length = kb.groups, probs.shape[1]
    rng, shape = np.random.default_rng(0), kb.layout(length).shapes[group]
    scores = rng.choice([0, 1, 2, 5, -np.inf], (70, *shape), p=[0.25, 0.25, 0.2, 0.2, 0.1])
    known = np.where(rng.random(scores.shape[:-1]) < 0.2, rng.integers(shape[-1], size=scores.shape[:-1]), -1)
    query = kb.query(length, results, known={group: known})
    best, posterior = query.best({group: scores}), query.posterior({group: scores})
    assert 0 < best.found.sum() < 70
    for row in range(70):
        one, mine = kb.query(length, [results[row]], known={group: known[[row]]}), {group: scores[[row]]}
        assert (best.labels[group][row, 0] == one.best(mine, 2).labels[group][0, 0]).all()
        np.testing.assert_allclose(
            posterior.marginals[group][row], one.posterior(mine).marginals[group][0], atol=1e-12
        )
        assert posterior.log_total[row] == pytest.approx(one.posterior(mine).log_total[0])


@pytest.mark.parametrize("early", [1e-4, 1 - 1e-4, 0.5])
def test_a_branch_that_is_lost_on_the_way_may_still_win(early):
    """Each half of the inputs favours another of the two labellings, by a factor of up to 1e1200."""
    kb = AspKB.from_text(r"attribute(a). inputs(600). :- a(I), not a((I + 1) \ 600).")
    probs = torch.tensor([early] * 300 + [1 - early] * 300, dtype=torch.float64).repeat(20, 1)[..., None]
    expected = np.log(2) + 300 * np.log(early * (1 - early))
    np.testing.assert_allclose(kb.log_prob(probs), expected)
    np.testing.assert_allclose(kb.marginals(probs), 0.5)


def test_weights_that_sum_past_one_do_not_overflow():
    kb = AspKB.from_text("concept(v, 0..9). inputs(400).")
    np.testing.assert_allclose(kb.log_prob(torch.ones(2, 400, 10, dtype=torch.float64)), 400 * np.log(10))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_tiny_probability_gives_a_finite_gradient(dtype):
    probs = torch.full((1, 2, 10), 1e-7 if dtype is torch.float16 else 1e-39, dtype=dtype, requires_grad=True)
    load_kb("addition").log_prob(probs, [0]).backward()
    assert probs.grad.isfinite().all()
    assert probs.grad[0, 0, 0] > 6e4


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("odd", [2.0, torch.nan, torch.inf, -0.1])
def test_mistakes_are_not_passed_over(case, odd, log):
    kb, probs, results = batch_of(case, 70)
    probs = probs.log() if log else probs
    probs[69, 1, 2] = abs(odd) if log else odd
    with pytest.raises(InputError, match="example 69"):
        kb.log_prob(probs, results, log=log)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("log", [False, True])
def test_marginals_and_their_gradient(case, log, dtype):
    kb, probs, results = batch_of(case, 70, dtype)
    probs[1, 0] = 0  # An impossible example is declined, and so is done again on its own.
    probs = (probs.log() if log else probs).requires_grad_()
    direction = torch.randn(probs.shape, dtype=dtype, generator=torch.Generator().manual_seed(0))
    together = kb.marginals(probs, results, log=log)
    single = torch.cat(
        [kb.marginals(probs[at : at + 7], results[at : at + 7], log=log) for at in range(0, 70, 7)]
    )
    torch.testing.assert_close(together, single)
    gradients = [torch.autograd.grad(each, probs, direction)[0] for each in (together, single)]
    assert gradients[0].isfinite().all() and gradients[0].any()
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-5)
