import math

import pytest
import torch

from abl_logic import AspKB, SemanticLoss, load_kb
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
