import json

import numpy as np
import pytest
import torch
from torch import nn

from abl_logic import InputError
from abl_logic.abx import ABXMetric
from abl_logic.bridge import make_bridge
from abl_logic.data import ListData
from abl_logic.languages import AspKB
from abl_logic.learning import ABLModel, BasicNN, MultiLabelBasicNN

ADDITION = "concept(digit, 1..5). inputs(2). result(A + B) :- digit(0, A), digit(1, B)."


def evaluate(kb, weight, inputs, labels, wrapper=BasicNN, loss=nn.CrossEntropyLoss):
    """Test a linear network with the given weights through a bridge."""
    net = nn.Linear(*weight.shape[::-1], bias=False)
    net.weight.data = 6 * weight
    model = ABLModel(wrapper(net, loss(), torch.optim.SGD(net.parameters(), 0.1)))
    noisy = inputs + 0.05 * torch.randn(inputs.shape, generator=torch.Generator().manual_seed(0))
    bridge = make_bridge("abl", model, kb, metric_list=[ABXMetric(kb)])
    return json.loads(json.dumps(bridge.test((noisy, labels, None))))


def test_merged_symbols_are_told_from_misnamed_ones():
    digits = torch.arange(600).reshape(-1, 2) % 5
    weight = torch.eye(5)[:, [1, 0, 2, 3, 3]]  # Swaps 1 and 2, and reads 5 as 4.
    labels = (digits + 1).tolist()
    labels[0], labels[1][0] = None, None
    metrics = evaluate(AspKB.from_text(ADDITION), weight, torch.eye(5)[digits], labels)
    rows = metrics["abx_symbols"]
    assert [
        (row["symbol"], row["verdict"], row["read_as"], row["accuracy"], row["inputs"]) for row in rows
    ] == [
        ("1", "misnamed", "2", 0, 119),
        ("2", "misnamed", "1", 0, 119),
        ("3", "learned", "3", 1, 119),
        ("4", "merged", "4", 1, 120),
        ("5", "merged", "4", 0, 120),
    ]
    assert [row["closest"] for row in rows[3:]] == ["5", "4"]
    assert [row["abx_error"] for row in rows] == pytest.approx([0, 0, 0, 0.5, 0.5], abs=0.03)
    assert metrics["abx_error"] == pytest.approx(0.5 / 10, abs=0.003)


def test_each_attribute_is_judged_alone():
    kb = AspKB.from_text("attribute(a; b; c). inputs(1).")
    labels = torch.randint(2, (200, 1, 3), generator=torch.Generator().manual_seed(0))
    weight = torch.diag(torch.tensor([1.0, -1, 0]))
    metrics = evaluate(kb, weight, 2.0 * labels - 1, labels.tolist(), MultiLabelBasicNN, nn.BCEWithLogitsLoss)
    verdicts = [(row["concept"], row["verdict"]) for row in metrics["abx_symbols"]]
    assert verdicts == [("a", "learned")] * 2 + [("b", "misnamed")] * 2 + [("c", "merged")] * 2


@pytest.mark.parametrize("labels", [None, [None] * 3, [[1, 1], [1, 2], [1, 1]]])
def test_nothing_is_reported_without_two_symbols_to_compare(labels):
    assert evaluate(AspKB.from_text(ADDITION), torch.eye(5), torch.zeros(3, 2, 5), labels) == {}


def test_predictions_in_plain_lists():
    metric = ABXMetric(AspKB.from_text(ADDITION))
    for _ in range(2):
        probs = [np.eye(5)[[1, 0]]]
        metric.process(ListData(pred_prob=probs, pred_pseudo_label=[[2, 1]], gt_pseudo_label=[[1, 2]]))
    assert [row["verdict"] for row in metric.evaluate()["abx_symbols"]] == ["misnamed"] * 2
    assert metric.evaluate() == {}


def test_a_threshold_beyond_chance_is_refused():
    with pytest.raises(InputError, match="merged_above"):
        ABXMetric(AspKB.from_text(ADDITION), merged_above=25)
