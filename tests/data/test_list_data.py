import numpy as np
import pytest
import torch

from abl_logic import Inputs, ListData, ReasoningMetric, SymbolAccuracy
from tests.toy import adding


@pytest.fixture
def data():
    X = Inputs(torch.arange(10, 20), [[0, 1], [2, -1], [9, 8]])
    return ListData(X=X, gt_pseudo_label=[[1, 2], [3], None], Y=np.array([5, 6, 7]), facts=None)


@pytest.mark.parametrize("index", [slice(None, None, 2), [0, 2], np.array([True, False, True])])
def test_selecting_examples_selects_every_field(data, index):
    chosen = data[index]
    assert [inputs.tolist() for inputs in chosen.X] == [[10, 11], [19, 18]]
    assert (len(chosen), chosen.gt_pseudo_label, chosen.Y.tolist()) == (2, [[1, 2], None], [5, 7])
    assert chosen.facts is None


def test_an_integer_gives_one_examples_entries(data):
    assert [(example.X.tolist(), example.Y) for example in data] == [([10, 11], 5), ([12], 6), ([19, 18], 7)]
    assert data[-2].gt_pseudo_label == [3]
    with pytest.raises(IndexError):
        data[3]


def test_fields_come_and_go(data):
    assert (data.flatten("gt_pseudo_label"), data.elements_num("X")) == ([1, 2, 3], 5)
    data.labels = [{"a": [1], "b": [2, 3]}, None, {"a": [4], "b": []}]
    assert data.flatten("labels") == {"a": [1, 4], "b": [2, 3]}
    del data.labels
    assert "labels" not in data
    assert not hasattr(data, "labels")


def test_metrics_pool_chunks_of_plain_lists():
    metrics = SymbolAccuracy(), ReasoningMetric(adding())
    for metric in metrics:
        metric.process(ListData(pred_pseudo_label=[[1, 2]], gt_pseudo_label=[[1, None]], Y=[3]))
        metric.process(
            ListData(pred_pseudo_label=[[0, 2], [3, 3]], gt_pseudo_label=[[1, 2], [0, 0]], Y=[3, 0])
        )
    assert [metric.evaluate() for metric in metrics] == [
        {"symbol_accuracy": 2 / 5},
        {"reasoning_accuracy": 1 / 3},
    ]
    assert metrics[0].evaluate() == {}
