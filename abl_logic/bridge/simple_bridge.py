"""The five steps of abductive learning, and the evaluation of what they learn."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from abl_logic.bridge.base_bridge import BaseBridge, Examples
from abl_logic.bridge.checkpoint import Checkpoint
from abl_logic.bridge.plan import Plan
from abl_logic.bridge.run import Chores, Run
from abl_logic.bridge.supervision import joined, known_labels
from abl_logic.bridge.tally import Progress, Tally
from abl_logic.data import ranks
from abl_logic.data.labels import label_field, pack_labels, with_shown_labels
from abl_logic.data.list_data import ListData
from abl_logic.data.metrics import BaseMetric
from abl_logic.data.packed import Groups, Packed, as_lists, is_packed, unpack
from abl_logic.errors import InputError
from abl_logic.knowledge import Status
from abl_logic.knowledge.space import numbering
from abl_logic.learning import ABLModel
from abl_logic.reasoning import Reasoner
from abl_logic.reasoning.abduced import is_usable

logger = logging.getLogger("abl_logic")
_INPUTS_A_CHUNK = 4096
_READING_STEPS = "predict", "idx_to_pseudo_label"


class SimpleBridge(BaseBridge):
    """Trains `model` on what `reasoner` abduces. A subclass may override any step, and edit its fields."""

    corrects = False  # whether evaluation also scores the labels that the constraints correct

    def __init__(self, model: ABLModel, reasoner: Reasoner, metric_list: Sequence[BaseMetric] = ()) -> None:
        super().__init__(model, reasoner)
        self.metric_list = list(metric_list)
        self.events: list[str] = []  # what the last `train` did about being stuck
        self.seconds = 0.0  # its time, without evaluation

    def predict(self, data_examples: ListData) -> tuple[Sequence[Any], Sequence[Any]]:
        self._attach()
        self.model.predict(data_examples)
        return data_examples.raw("pred_idx"), data_examples.raw("pred_prob")

    def idx_to_pseudo_label(self, data_examples: ListData) -> Sequence[Any]:
        kb, columns, indices = self.reasoner.kb, self.reasoner.columns, data_examples.raw("pred_idx")
        labels = label_field(
            kb, len(indices), lambda: columns.indices_to_kb(unpack(indices, list(kb.groups)))
        )
        data_examples.pred_pseudo_label = labels
        return labels

    def abduce_pseudo_label(self, data_examples: ListData) -> Sequence[Any]:
        if "known_label" in data_examples:
            return self.reasoner.batch_supervised_abduce(data_examples)
        return self.reasoner.batch_abduce(data_examples)

    def filter_pseudo_label(self, data_examples: ListData) -> ListData:
        """Drop, in place, the examples that have no abduced labelling."""
        usable = _has_labelling(data_examples)
        if not usable.all():
            data_examples.update(data_examples[usable])
        return data_examples

    def pseudo_label_to_idx(self, data_examples: ListData) -> Sequence[Any]:
        labels, columns = data_examples.raw("abduced_pseudo_label"), self.reasoner.columns
        if is_packed(labels):
            indices: Any = Packed(len(labels), lambda: columns.indices_to_model(labels.groups), as_lists)
        else:
            edited = self._indices(data_examples, "abduced_pseudo_label")
            indices = Packed(len(labels), edited.copy, as_lists).items
        data_examples.abduced_idx = indices
        return indices

    def train(
        self,
        train_data: Examples,
        label_data: Examples | None = None,
        val_data: Examples | None = None,
        loops: float = 50,
        segment_size: int | float = 1.0,
        use_supervised_data: bool = False,
        eval_interval: int | None = 1,
        save_interval: int | None = None,
        save_dir: str | Path | None = None,
        *,
        labeled_ratio: float = 1.0,
        shuffle: bool = False,
        seed: int | None = None,
        recover: bool = True,
        learn_priors: bool = True,
        callback: Callable[[Progress], object] | None = None,
        checkpoint: str | Path | None = None,
        checkpoint_seconds: float = 60.0,
        resume: bool = False,
    ) -> list[dict[str, Any]]:
        """Pass over `train_data` `loops` times, a segment at a time, and return one record a loop.

        label_data: fully labelled examples that join every segment.
        val_data: evaluated every `eval_interval` loops (None for never); by default, `train_data`.
        segment_size: a number of examples, or as a float a share of them.
        use_supervised_data: train on the true labels that are not None, of `labeled_ratio` of the examples.
        recover: watch for a stuck network, and relabel its classes or restart it.
        checkpoint: a file for the whole state of training, which `resume` continues from if it exists.
        """
        data = self.checked(train_data)
        if self.reasoner.kb.has_result and data.raw("Y") is None and not use_supervised_data:
            raise InputError(
                "the knowledge base derives a result, but Y is None. If it only returns True or False, give "
                "True for every example; if no result is known, give a list of None"
            )
        if labeled_ratio != 1 and not use_supervised_data:
            raise InputError("labeled_ratio needs use_supervised_data=True")
        labelled = None if label_data is None else self._labelled(label_data)
        validation = data if val_data is None else self.checked(val_data)
        with ranks.working(together=True):
            store = None if checkpoint is None else Checkpoint(checkpoint, checkpoint_seconds, resume)
            if seed is None and store and store.saved:
                seed = store.saved["identity"]["seed"]
            seed = int(torch.randint(2**31, ())) if seed is None else seed
            plan = Plan.of(len(data), loops, segment_size, shuffle, ranks.agreed(seed))
            if use_supervised_data:
                data.known_label = known_labels(self.reasoner.kb, data, labeled_ratio, plan.seed)
            chores = Chores(validation, eval_interval, save_interval, save_dir, callback, store)
            # The watch reads the network directly, so it cannot judge a subclass's own way of reading it.
            recover &= all(
                getattr(type(self), step) is getattr(SimpleBridge, step) for step in _READING_STEPS
            )
            run = Run(self, data, labelled, plan, chores, recover=recover, learn_priors=learn_priors)
            return run.finish()

    def train_segment(self, segment: ListData, labelled: ListData | None = None) -> Tally:
        """The five steps on one segment."""
        size = len(segment)
        with self.model.training_step(keep_graph=labelled is None):
            self.predict(segment)
            self.idx_to_pseudo_label(segment)
            self.abduce_pseudo_label(segment)
            tally = Tally.of(_has_labelling(segment), segment.raw("abduced_status"))
            self.filter_pseudo_label(segment)
            if len(segment) or labelled is not None:
                tally.add_loss(self._fit(segment, labelled), len(segment) or 1)
        tally.trained = len(segment)
        tally.rejected = size - tally.trained - tally.impossible - tally.budget
        return tally

    def valid(self, val_data: Examples) -> dict[str, Any]:
        return self.evaluate(self.checked(val_data), "val", self.corrects)

    def test(self, test_data: Examples, correct: bool | None = None) -> dict[str, Any]:
        """The metrics. `correct` adds `corrected_...` ones, for the best labels that constraints accept."""
        return self.evaluate(self.checked(test_data), "test", self.corrects if correct is None else correct)

    def evaluate(self, data: ListData, name: str, correct: bool) -> dict[str, Any]:
        if not self.metric_list:
            return {}
        data = with_shown_labels(self.reasoner.kb, data)
        raw: list[list[Any]] = [[] for _ in self.metric_list]
        corrected: list[list[Any]] = [[] for _ in self.metric_list]
        size, over_budget = max(1, _INPUTS_A_CHUNK // int(data.length.max())), 0
        for start in range(0, len(data), size):
            chunk = data[rows := slice(start, start + size)]
            self.predict(chunk)
            self.idx_to_pseudo_label(chunk)
            with numbering(rows):
                self._process(chunk, raw)
            if correct:
                chunk.pred_pseudo_label = self.reasoner.batch_correct(chunk)
                over_budget += int((chunk.corrected_status == Status.BUDGET).sum())
                self._process(chunk, corrected)
        scores = self._scores(raw, "") | (self._scores(corrected, "corrected_") if correct else {})
        if over_budget:
            scores["corrected_over_budget"] = over_budget
            logger.warning("%s: %d examples ran out of budget, and were left uncorrected", name, over_budget)
        logger.info(
            "%s: %s", name, ", ".join(f"{k} {v:.4f}" for k, v in scores.items() if isinstance(v, float))
        )
        return scores

    def _fit(self, segment: ListData, labelled: ListData | None) -> float | None:
        if labelled is None:
            self.pseudo_label_to_idx(segment)
            return self.model.train(segment)
        if len(segment):
            self.pseudo_label_to_idx(segment)
        return self.model.train(joined(self.model, segment, labelled) if len(segment) else labelled)

    def _labelled(self, label_data: Examples) -> ListData:
        data = self.checked(label_data)
        if data.raw("gt_pseudo_label") is None:
            raise InputError("label_data has no labels: its gt_pseudo_label is None")
        data.abduced_idx = Packed(len(data), self._indices(data, "gt_pseudo_label").copy, as_lists)
        return data

    def _indices(self, data: ListData, name: str) -> Groups:
        labels = pack_labels(self.reasoner.kb, data, name, may_be_empty=True)
        indices = self.reasoner.columns.indices_to_model(labels)
        if any((rows.flat() < 0).any() for rows in indices.values()):
            raise InputError(
                f"to be trained on, each label in {name} must be a value that the model has a column for"
            )
        return indices

    def _process(self, chunk: ListData, results: list[list[Any]]) -> None:
        for metric, gathered in zip(self.metric_list, results, strict=True):
            metric.results = gathered
            metric.process(chunk)

    def _scores(self, results: list[list[Any]], kind: str) -> dict[str, Any]:
        scores: dict[str, Any] = {}
        for metric, gathered in zip(self.metric_list, results, strict=True):
            metric.results = gathered
            for name, value in metric.evaluate().items():
                key = kind + name
                scores[f"{metric.prefix}/{key}" if key in scores else key] = value
        return scores


def _has_labelling(data: ListData) -> np.ndarray:
    labels = data.raw("abduced_pseudo_label")
    if labels is None:
        raise InputError("abduce_pseudo_label must set the field `abduced_pseudo_label`")
    if is_packed(labels) and "abduced_status" in data:
        return is_usable(data.abduced_status)
    return np.array([labelling is not None and len(labelling) > 0 for labelling in labels])
