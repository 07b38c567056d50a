"""The calls that ABLkit's documents show, in every language of knowledge base."""

import logging
import re
import shutil
import textwrap

import pytest
import torch
from torch import nn

import abl_logic
from abl_logic import (
    ABLLogger,
    ABLModel,
    KBBase,
    PrologKB,
    Reasoner,
    ReasoningMetric,
    SimpleBridge,
    SymbolAccuracy,
    VerificationBridge,
    VerificationReasoner,
    make_bridge,
    print_log,
)
from abl_logic.bridge import METHODS
from abl_logic.reasoning.reasoner import enumerate_label_assignments, top_k_satisfying
from tests.toy import Parrot, adding, as_lists, blank_model, sums


class AddKB(KBBase):
    def __init__(self):
        super().__init__(list(range(4)))

    def logic_forward(self, digits):
        return sum(digits)


@pytest.fixture(params=["python", "prolog"])
def kb(request, tmp_path):
    if request.param == "python":
        return AddKB()
    if not shutil.which("swipl"):
        pytest.skip("SWI-Prolog is not installed")
    (tmp_path / "add.pl").write_text("logic_forward([A, B], Sum) :- Sum is A + B.\n")
    return PrologKB(pseudo_label_list=list(range(4)), pl_file=str(tmp_path / "add.pl"))


def test_every_method_learns_in_every_language(kb):
    for method in METHODS:
        bridge = make_bridge(method, blank_model(), kb)
        bridge.train(as_lists(sums(150)), loops=3, segment_size=0.1)
        scores = bridge.test(as_lists(sums(50, seed=1)))
        assert scores["symbol_accuracy"] == scores["reasoning_accuracy"] == 1


def test_a_knowledge_base_may_read_the_inputs():
    class Shifted(AddKB):
        def logic_forward(self, digits, x):
            return digits[0] + int(x[0][0] * 100)

    parrot, X = Parrot(), [[[0.1, 0.2, 0.3, 0.4]], [[0.25, 0.25, 0.25, 0.25]]]
    make_bridge("abl", ABLModel(parrot), Shifted()).train((X, None, [11, 28]), loops=1)
    assert parrot.targets == [[1, 3]]


def test_a_subclass_may_write_the_loop_itself():
    class OwnLoop(SimpleBridge):
        def train(self, train_data):
            examples = self.data_preprocess(*train_data)
            for start in [*range(0, len(examples), 25)] * 3:
                segment = examples[start : start + 25]
                self.predict(segment)
                self.idx_to_pseudo_label(segment)
                self.abduce_pseudo_label(segment)
                self.pseudo_label_to_idx(segment)
                loss = self.model.train(segment)
            return loss

    X, labels, results = as_lists(sums(150))
    bridge = OwnLoop(blank_model(), Reasoner(AddKB()), [SymbolAccuracy(prefix="sums")])
    assert bridge.train((X, labels, [99, *results[1:]])) < 0.5
    assert bridge.test((X, labels, results)) == {"symbol_accuracy": 1}


def test_the_lattice_helpers_are_where_the_documents_say():
    probs = [[0.9, 0.1], [0.6, 0.4]]
    assert [labels for labels, *_ in enumerate_label_assignments(probs)] == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert top_k_satisfying(probs, lambda labels: sum(labels) == 1)[0] == [[0, 1]]


def test_a_script_logs_to_a_folder_of_its_own(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    logger = logging.getLogger("abl_logic")
    monkeypatch.setattr(logger, "handlers", [])
    request.addfinalizer(lambda level=logger.level: logger.setLevel(level))
    monkeypatch.setattr(ABLLogger, "_instances", {})
    print_log("Hello.", logger="current")
    make_bridge("abl", blank_model(), adding()).test(sums(5))
    log = (tmp_path / ABLLogger.get_current_instance().log_dir / "log.txt").read_text()
    assert "Hello." in log
    assert "test: symbol_accuracy" in log


def test_each_sample_in_the_documents_runs_with_only_its_imports_changed(outside):
    documents = sorted((outside / "seeds").glob("00[01]_*"))
    if not documents:
        pytest.skip("ABLkit's pages Advanced and Bridge are not among the outside files")
    pattern = r"^\.\. code(?:-block)?:: python\n((?:\n| {4}.*\n?)+)"
    samples = [textwrap.dedent(s) for page in documents for s in re.findall(pattern, page.read_text(), re.M)]
    assert len(samples) == 6
    X, labels, Y = train_data = as_lists(sums(100))
    for sample in samples:
        torch.manual_seed(0)
        kb, model = AddKB(), blank_model()
        metric_list = [SymbolAccuracy(), ReasoningMetric(kb)]
        names = {
            "kb": kb,
            "model": model,
            "metric_list": metric_list,
            "train_data": train_data,
            "X": X,
            "Y": Y,
        }
        names["bridge"] = SimpleBridge(model, Reasoner(kb), metric_list)
        names["pseudo_label_with_some_None"] = [*labels[:10], *[None] * 90]
        names |= {"MyMultiLabelNet": lambda: nn.Linear(4, 21), "ListData": abl_logic.ListData}
        exec(sample.replace("ablkit", "abl_logic"), names)
        if "train" in names:
            names["train"](names["bridge"], train_data, segment_size=0.5)
        if "train(" in sample:
            assert names["bridge"].test(train_data)["symbol_accuracy"] > 0.9, sample


def test_max_iter_bounds_a_search_by_trial():
    def skipped(max_iter):
        reasoner = VerificationReasoner(AddKB(), top_k=1, max_iter=max_iter, prior=None)
        data = [[[0.7, 0.2, 0.06, 0.04]] * 15] * 2, None, [0, 2]
        return VerificationBridge(ABLModel(Parrot()), reasoner).train(data, loops=1)[0]["budget"]

    assert (skipped(5), skipped(10000)) == (1, 0)


def test_a_loop_of_one_s_own_may_join_labelled_examples_and_ask_for_soft_labels():
    parrot, X = Parrot(), [[[0.1, 0.2, 0.3, 0.4]] * 2] * 3
    bridge = make_bridge("a3bl", ABLModel(parrot), AddKB())
    labelled = bridge.data_preprocess("label", (X[:1], [[2, 1]], None))
    for segment, validation in bridge.train_data_iter((X, None, [0, 99, 6]), segment_size=2):
        bridge.predict(segment)
        bridge.idx_to_pseudo_label(segment)
        assert bridge.abduce_soft_label(segment)[0].sum() == pytest.approx(2)
        bridge.filter_pseudo_label(segment)
        bridge.concat_data_examples(segment, labelled)
        bridge.pseudo_label_to_idx(segment)
        bridge.model.train(segment)
        assert len(validation) == 3
    assert parrot.targets == [[0, 0, 2, 1], [3, 3, 2, 1]]


def test_a_metric_may_take_its_results_as_an_argument():
    class Count(abl_logic.BaseMetric):
        def process(self, data_examples):
            self.results += data_examples.pred_pseudo_label

        def compute_metrics(self, results):
            return {"examples": len(results)}

    assert SimpleBridge(blank_model(), Reasoner(AddKB()), [Count()]).test(sums(5)) == {"examples": 5}
