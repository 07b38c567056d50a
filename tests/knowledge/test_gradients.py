"""Every differentiable query against finite differences, and where probabilities are 0."""

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad, gradcheck

from abl_logic import InputError, load_kb

# Two groups, an attribute that one input does not show, and an unknown that only the longer examples have.
SCENE = """
concept(d, 0..2). attribute(red; big). inputs(1..2).
shows(I, (d; red)) :- input(I). shows(1, big) :- input(1).
unknown(bonus, 0..1) :- input(1).
:- red(0), d(0, 1).
result(S) :- S = #sum { V, I : d(I, V); 1, I, r : red(I); 1, b : big(1); B : chosen(bonus, B) }.
"""
RESULTS, PINS = [3, 2, 4], [None, None, {"bonus": 1}]

QUERIES = {
    "log_prob": lambda kb, probs, **options: kb.log_prob(probs, RESULTS, **options),
    "marginals": lambda kb, probs, **options: flat(kb.marginals(probs, RESULTS, **options)),
    "best 3": lambda kb, probs, **options: flat(kb.marginals(probs, RESULTS, 3, **options)),
    "infer": lambda kb, probs, **options: torch.cat(
        [each.log_probs for each in kb.infer(probs, 3, **options)]
    ),
    "atom_probs": lambda kb, probs, **options: kb.atom_probs(probs, ["red(0)", "d(1,2)"], RESULTS, **options),
}


def flat(groups):
    return torch.cat([each.ravel() for examples in groups.values() for each in examples])


def leaves(prior_shape):
    """Each example's digits, then each one's attributes, then the prior."""
    random = torch.Generator().manual_seed(0)
    shapes = [(2, 3), (1, 3), (2, 3), (2, 2), (1, 2), (2, 2), prior_shape]
    return [0.1 + 0.8 * torch.rand(shape, dtype=torch.float64, generator=random) for shape in shapes]


def asking(kb, query, log):
    def ask(*given):
        probs = {"d": list(given[:3]), "attributes": list(given[3:6])}
        return QUERIES[query](kb, probs, log=log, priors={"bonus": given[6]}, unknowns=PINS)

    return ask


@pytest.mark.parametrize("log, prior_shape", [(False, (2,)), (True, (3, 2))])
@pytest.mark.parametrize("query", QUERIES)
def test_gradients_are_those_of_finite_differences(asp, engine, query, log, prior_shape):
    *probs, prior = leaves(prior_shape)
    given = [each.requires_grad_() for each in (*(each.log() if log else each for each in probs), prior)]
    assert gradcheck(asking(asp(SCENE), query, log), given, fast_mode=engine == "solver")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("query", QUERIES)
def test_no_gradient_is_nan_where_a_probability_is_0_or_1(asp, query, log, dtype):
    *probs, prior = leaves((3, 2))
    probs[0][0, 0], probs[1][0, 1:], probs[3][0], probs[5][1, 0], prior[0, 1] = 0, 0, 0, 1, 0
    given = [each.to(dtype).requires_grad_() for each in (*(p.log() if log else p for p in probs), prior)]
    answer = asking(asp(SCENE), query, log)(*given)
    gradients = torch.autograd.grad(
        answer, given, torch.arange(1, 1 + answer.numel()).view_as(answer).to(dtype)
    )
    assert all(each.isfinite().all() for each in gradients) and gradients[0].any()


@pytest.mark.parametrize("name, digits", [("long_addition", 2), ("sum", 4), ("sum", 40)])
@pytest.mark.parametrize("size", [2, 16])
def test_the_log_of_a_tiny_marginal_has_the_gradient_of_a_ratio(name, digits, size):
    """log P(label | result) is log P(label and result) - log P(result)."""
    kb, random = load_kb(name, constants={"digits": digits}), torch.Generator().manual_seed(0)
    labels = torch.randint(10, (size, kb.lengths[0]), generator=random)
    results = list(map(kb.deduce, labels))
    scores = (20 * torch.randn(*labels.shape, 10, dtype=torch.float64, generator=random)).log_softmax(2)
    scores.requires_grad_()
    ours = kb.marginals(scores, results, log=True)[range(size), 0, labels[:, 0]].log()
    mask = torch.zeros_like(scores)
    mask[:, 0] = torch.eye(10)[labels[:, 0]].log()
    ratio = kb.log_prob(scores + mask, results, log=True) - kb.log_prob(scores, results, log=True)
    assert ours.min() < -20
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), scores)[0] for each in (ours, ratio)))


def test_arrays_give_arrays_unless_a_prior_is_a_tensor():
    kb, probs = load_kb("noisy_addition"), np.random.default_rng(0).dirichlet([1] * 10, (20, 2)).astype("f")
    assert kb.marginals(probs, [7] * 20).dtype == np.float64
    prior = torch.full((19,), 1 / 19, requires_grad=True)
    kb.marginals(probs, [7] * 20, priors={"error": prior})[:, 0, 0].sum().backward()
    assert prior.grad.any()
    assert kb.marginals(torch.tensor(probs).half(), [7] * 20).dtype == torch.float16


@pytest.mark.filterwarnings("ignore:`torch.jit.script`")
def test_what_marginals_cannot_differentiate_is_refused():
    kb, probs = load_kb("addition"), torch.full((1, 2, 10), 0.1, requires_grad=True)
    with pytest.raises(InputError, match="create_graph"):
        torch.autograd.grad(kb.marginals(probs, [3]).sum(), probs, create_graph=True)
    with forward_ad.dual_level(), pytest.raises(InputError, match="forward-mode"):
        kb.marginals(forward_ad.make_dual(probs.detach(), probs.detach()), [3])
    marginals = kb.marginals(probs, [3])
    probs.detach().mul_(2)
    with pytest.raises(RuntimeError, match="inplace"):
        marginals.sum().backward()
