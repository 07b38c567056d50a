import math

import pytest
import torch

from abl_logic import AspKB, InputError, SemanticLoss, load_kb
from tests.toy import adding, linear, sums


def test_it_is_the_mean_of_logs_over_the_possible_examples(caplog):
    probs = torch.tensor([[[0.9, 0.1], [0.6, 0.4]]] * 3, requires_grad=True)
    criterion = SemanticLoss(adding(2))
    loss = criterion(probs, [1, 0, 5])
    loss.backward()
    assert loss.item() == pytest.approx(-(math.log(0.42) + math.log(0.54)) / 2)
    assert criterion.skipped == 1
    assert "skipped 1 impossible" in caplog.text
    torch.testing.assert_close(probs.grad[0, 0], -torch.tensor([0.4, 0.6]) / 0.42 / 2)
    assert not probs.grad[2].any()


def test_constraints_need_no_results():
    either = AspKB.from_text("attribute(a; b). inputs(1). :- not a(0), not b(0).")
    assert SemanticLoss(either)(torch.tensor([[[0.8, 0.3]]])).item() == pytest.approx(-math.log(0.86))


def test_it_trains_a_network_in_a_plain_loop():
    (X, labels, results), network, criterion = sums(100), linear(), SemanticLoss(adding())
    optimizer = torch.optim.Adam(network.parameters(), 0.2)
    for _ in range(30):
        optimizer.zero_grad()
        criterion(network(X).log_softmax(-1), results, log=True).backward()
        optimizer.step()
    assert network(X).argmax(-1).tolist() == labels.tolist()


def test_a_loss_that_can_only_be_zero_says_so(caplog):
    probs = torch.full((3, 2, 10), 0.1)
    assert SemanticLoss(load_kb("addition"))(probs).item() == pytest.approx(0, abs=1e-6)
    assert "without results the loss is always 0" in caplog.text
    caplog.clear()
    assert SemanticLoss(load_kb("scdb"))(torch.full((3, 8), 0.5)) > 0
    assert SemanticLoss(load_kb("addition"))(probs[:0], []) == 0
    assert not caplog.text


def test_reductions_give_an_impossible_example_no_loss():
    probs, losses = torch.tensor([[[0.9, 0.1], [0.6, 0.4]]] * 3), [-math.log(0.42), 0, -math.log(0.54)]
    assert SemanticLoss(adding(2), "none")(probs, [1, 5, 0]).tolist() == pytest.approx(losses)
    assert SemanticLoss(adding(2), "sum")(probs, [1, 5, 0]).item() == pytest.approx(sum(losses))
    with pytest.raises(InputError, match="reduction must be one of mean, sum, none"):
        SemanticLoss(adding(2), "batchmean")


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize(("log", "k"), [(False, None), (True, None), (False, 3)])
def test_both_modes_of_differentiation_agree_with_finite_differences(asp, reduction, log, k):
    kb = asp(
        """concept(d, 0..2). attribute(a; b). inputs(1..2). unknown(u, 0..1).
        shows(I, (d; a)) :- input(I). shows(1, b).
        result(S) :- S = #sum { V, I : d(I, V); 1, I, a : a(I); 1, I, b : b(I); U : chosen(u, U) }."""
    )
    criterion, random = SemanticLoss(kb, reduction), torch.Generator().manual_seed(0)

    def mixed(*leaves):
        return criterion({"d": leaves[:2], "attributes": leaves[2:]}, [2, 3], log=log, k=k)

    def whole(digits, bits):
        return criterion({"d": digits, "attributes": bits}, [2, 3], log=log, k=k)

    for function, shapes in (mixed, [(1, 3), (2, 3), (1, 2), (2, 2)]), (whole, [(2, 2, 3), (2, 2, 2)]):
        probs = [0.1 + 0.8 * torch.rand(shape, dtype=torch.float64, generator=random) for shape in shapes]
        leaves = [(each.log() if log else each).requires_grad_() for each in probs]
        assert torch.autograd.gradcheck(function, leaves, check_forward_ad=True, fast_mode=True)


@pytest.mark.parametrize(
    "transform",
    [
        torch.func.grad,
        torch.func.jacrev,
        torch.func.jacfwd,
        lambda function: lambda probs: torch.func.vmap(function)(probs[None]),
        lambda function: lambda probs: torch.func.jvp(function, (probs,), (probs,)),
    ],
)
def test_torch_func_is_refused_by_name(transform):
    criterion = SemanticLoss(adding(2))
    with pytest.raises(InputError, match=r"torch\.func"):
        transform(lambda probs: criterion(probs, [1]))(torch.full((1, 2, 2), 0.5))
