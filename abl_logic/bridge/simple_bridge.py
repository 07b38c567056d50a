"""The five steps of abductive learning, each of which a subclass may override."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from abl_logic.bridge.base_bridge import BaseBridge, Examples
from abl_logic.bridge.steps import BridgeSteps, sampled, with_known_labels
from abl_logic.data import ranks
from abl_logic.data.batch import Batch, labellings
from abl_logic.data.evaluation import BaseMetric, ReasoningMetric, SymbolAccuracy
from abl_logic.data.fields import batch_of, later_value_of
from abl_logic.data.loaders import is_numbered, segments_of
from abl_logic.data.structures import Field, ListData
from abl_logic.data.targets import Targets
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase, Status
from abl_logic.knowledge.space import numbering
from abl_logic.learning import ABLModel
from abl_logic.reasoning import Reasoner
from abl_logic.training.checkpoint import Checkpoint
from abl_logic.training.loop import Chores, Loop
from abl_logic.training.rules.learned import Learned
from abl_logic.training.schedule import Schedule
from abl_logic.training.tally import Progress

logger = logging.getLogger("abl_logic")

_INPUTS_A_CHUNK = 4096


class SimpleBridge(BaseBridge):
    """Trains `model` on what `reasoner` abduces. A subclass may override any step, and edit its fields.

    The fields `pred_prob`, `pred_idx`, `pred_pseudo_label`, `embeddings`, `abduced_pseudo_label`,
    `abduced_soft_label` and `abduced_idx` are lists. Reading them changes no bit of what is trained, and
    whatever is edited is what the next step gets. An edited labelling replaces that example's soft label, and
    `[]` skips the example.
    """

    corrects = False  # whether evaluation also scores the labels that the constraints correct

    def __init__(self, model: ABLModel, reasoner: Reasoner, metric_list: Sequence[BaseMetric] = ()) -> None:
        super().__init__(model, reasoner)
        self.metric_list = list(metric_list)
        self.events: list[str] = []  # what the last `train` did about being stuck, or stopping early
        self.seconds = 0.0  # its time, without evaluation
        self.learned: Learned | None = None  # the rules that it learned, if any were left open

    def use(self, kb: KnowledgeBase) -> None:
        """Reason and score from now on with another knowledge base, which has the same concepts."""
        for metric in self.metric_list:
            if isinstance(metric, ReasoningMetric) and metric.kb is self.reasoner.kb:
                metric.kb = kb
        self.reasoner.kb = kb
        self.model.attach(kb, self.reasoner.columns.counts)

    def predict(self, data_examples: ListData) -> tuple[Sequence[Any], Sequence[Any]]:
        reasoner = self.reasoner
        if self.model.kb is not reasoner.kb or self.model.columns is not reasoner.columns.counts:
            self.model.attach(reasoner.kb, reasoner.columns.counts)
        self.model.predict(data_examples)
        return data_examples.field("pred_idx"), data_examples.field("pred_prob")

    def idx_to_pseudo_label(self, data_examples: ListData) -> Sequence[Any]:
        kb, columns = self.reasoner.kb, self.reasoner.columns
        batch = batch_of(data_examples, kb)
        indices = later_value_of(
            data_examples, "pred_idx", lambda each, _: self.model.read_indices("pred_idx", batch, each)
        )
        labels = Field(batch, lambda: columns.labels_to_kb(indices()), partial(labellings, kb))
        data_examples.pred_pseudo_label = labels
        return labels

    def abduce_pseudo_label(self, data_examples: ListData) -> Sequence[Any]:
        if data_examples._batch is not None and data_examples._batch.known:
            return self.supervised_abduce_pseudo_label(data_examples)
        return self.reasoner.batch_abduce(data_examples)

    def supervised_abduce_pseudo_label(self, data_examples: ListData) -> Sequence[Any]:
        return self.reasoner.batch_supervised_abduce(data_examples)

    def pseudo_label_to_idx(self, data_examples: ListData) -> Sequence[Any]:
        batch = batch_of(data_examples, self.reasoner.kb)
        targets = self.indices_of(self.reasoner.abduced(data_examples), batch, "abduced_pseudo_label")
        data_examples.abduced_idx = indices = Field(batch, lambda: targets, self.model.show_indices)
        return indices

    def indices_of(self, targets: Targets, batch: Batch, name: str) -> Targets:
        """The same targets in the model's columns. A user's may lack a label, or have one with no column."""
        indices = self.reasoner.columns.targets_to_model(targets)
        for group, rows in indices.best().items() if targets.is_revised else ():
            counts = self.model.counts(batch)[group] * targets.usable
            if (rows[np.arange(rows.shape[1]) < counts[:, None]] < 0).any():
                raise InputError(
                    f"to be trained on, each label in {name} must be a value that the model has a column for"
                )
        return indices

    def train(
        self,
        train_data: Examples,
        label_data: Examples | None = None,
        val_data: Examples | None = None,
        loops: float = 50,
        segment_size: int | float | None = None,
        use_supervised_data: bool = False,
        eval_interval: int | None = 1,
        save_interval: int | None = None,
        save_dir: str | Path | None = None,
        *,
        labeled_ratio: float = 1.0,
        shuffle: bool = False,
        seed: int | None = None,
        patience: int | None = None,
        monitor: str | None = None,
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
        segment_size: a number of examples, or as a float a share; by default all, or a loader's batch.
        use_supervised_data: train on the true labels that are not None, of `labeled_ratio` of the examples.
        patience: stop after so many evaluations with no gain in `monitor`, and keep the best weights.
        recover: watch for a stuck network, and relabel its classes or restart it.
        checkpoint: a file for the whole state of training, which `resume` continues from if it exists.
            On a CPU the run then ends bit for bit as an unbroken one. A file of another knowledge base, other
            data or another plan of steps is refused, as is an existing one without `resume`.
        shuffle, seed: a new order for each loop; the seed is by default drawn from torch.
        monitor: a metric's name; one that ends in `loss` or `error` is minimised.
        save_dir, save_interval: where to save the model, and every how many loops.
        learn_priors: after each segment, make each unknown's prior the mean belief of the latest 4,096
            examples, or of the last loop if that is shorter. Each run starts from `kb.stated_priors`.
        callback: gets a `Progress` after each segment.

        A record has the mean `loss`, the metrics, and the numbers of examples `trained` on and skipped:
        `impossible`, over `budget` or `rejected`. A first loop that skips them all is an error. After a
        restart the records are those of the `attempt` that was kept, and `steps_taken` counts every attempt.
        With `patience`, `kept` marks the best loop.

        Each item of a `Dataset` is read once at the start, for its result. Its inputs are loaded again at
        each use, so random transforms are drawn anew. A loader's sampler and `collate_fn` apply. An
        `IterableDataset` is read into memory once.

        After `torch.distributed.init_process_group`, call this on every rank with the same data and the same
        global `segment_size`, and do not wrap the network in `DistributedDataParallel`. Only dropout and
        random augmentation then differ from one process. The first rank writes the files.

        Rules that the knowledge base leaves open are learned too. They are then in `self.learned`, and the
        bridge goes on with them until it is trained again.
        """
        if self.learned and self.reasoner.kb is self.learned.kb:
            self.use(self.learned.source)
        kb, data = self.reasoner.kb, self.checked(train_data, "train")
        if kb.has_result and data[:1].get("Y") is None and not use_supervised_data:
            raise InputError(
                "the knowledge base derives a result, but Y is None. If it only returns True or False, give "
                "True for every example; if no result is known, give a list of None"
            )
        if labeled_ratio != 1 and not use_supervised_data:
            raise InputError("labeled_ratio needs use_supervised_data=True")
        if patience is not None and (val_data is None or not eval_interval):
            raise InputError("patience needs val_data, and an eval_interval")
        labelled = None if label_data is None else sampled(self.checked(label_data, "label"), label_data)
        validation = (
            sampled(data, train_data)
            if val_data is None
            else sampled(self.checked(val_data, "val"), val_data)
        )
        with ranks.working(together=True):
            store = None if checkpoint is None else Checkpoint(checkpoint, checkpoint_seconds, resume)
            if seed is None and store and store.saved:
                seed = store.saved["identity"]["seed"]
            seed = ranks.agreed(int(torch.randint(2**31, ())) if seed is None else seed)
            draw = partial(segments_of, train_data) if is_numbered(train_data) else None
            size = (
                getattr(train_data, "batch_size", None) if segment_size is None and not draw else segment_size
            )
            schedule = Schedule.of(len(data), loops, size, shuffle, seed, draw)
            if use_supervised_data:
                data = with_known_labels(data, kb, labeled_ratio, seed)
            is_scored = bool(self.metric_list) or val_data is not None
            steps = BridgeSteps(self, data, labelled, validation if is_scored else None)
            if store:
                store.identity = steps.identity()
            chores = Chores(
                eval_interval,
                save_interval,
                save_dir,
                callback,
                store,
                patience,
                monitor,
                recover,
                learn_priors,
            )
            with steps.in_loop():
                loop = Loop(steps, schedule, chores)
                self.events = loop.events
                try:
                    history = loop.finish()
                finally:
                    self.seconds = loop.seconds
            self.learned = loop.learned
            if loop.learned:
                self.use(loop.learned.kb)
                if val_data is not None:
                    scores = self._scores(validation, [ReasoningMetric(loop.learned.kb)], False)[0]
                    loop.learned.held_out = scores.get("reasoning_accuracy")
                if loop.learned.doubt and ranks.rank() == 0:
                    logger.warning(loop.learned.doubt)
            return history

    def valid(self, val_data: Examples) -> dict[str, Any]:
        return self.evaluate(sampled(self.checked(val_data, "val"), val_data), "val", self.corrects)

    def test(self, test_data: Examples, correct: bool | None = None) -> dict[str, Any]:
        """The metrics. `correct` adds `corrected_...` ones, for the best labels that constraints accept.

        The result plays no part in that correction. An example that runs out of budget is left as it is, and
        counted in `corrected_over_budget`.
        """
        data = sampled(self.checked(test_data, "test"), test_data)
        return self.evaluate(data, "test", self.corrects if correct is None else correct)

    def evaluate(self, data: ListData, name: str, correct: bool) -> dict[str, Any]:
        """With no metrics named, both accuracies."""
        metrics = self.metric_list or [SymbolAccuracy(), ReasoningMetric(self.reasoner.kb)]
        scores, over_budget = self._scores(data, metrics, correct)
        if not scores:
            logger.warning(
                "%s: there is nothing to score, since no example has a result or a true label", name
            )
        if over_budget:
            scores["corrected_over_budget"] = over_budget
            logger.warning("%s: %d examples ran out of budget, and were left uncorrected", name, over_budget)
        logger.info(
            "%s: %s", name, ", ".join(f"{k} {v:.4f}" for k, v in scores.items() if isinstance(v, float))
        )
        return scores

    def _scores(self, data: ListData, metrics: list[BaseMetric], correct: bool) -> tuple[dict[str, Any], int]:
        """And how many examples were left uncorrected, for lack of budget."""
        kb = self.reasoner.kb
        results: dict[str, list[list[Any]]] = {
            kind: [[] for _ in metrics] for kind in ("", "corrected_")[: 1 + correct]
        }

        def process(chunk: ListData, kind: str) -> None:
            for metric, gathered in zip(metrics, results[kind], strict=True):
                metric.results = gathered
                if isinstance(metric, SymbolAccuracy):
                    metric.kb = kb
                metric.process(chunk)

        size, over_budget = max(1, _INPUTS_A_CHUNK // max(1, int(np.max(batch_of(data, kb).length)))), 0
        for start in range(0, len(data), size):
            chunk = data[rows := slice(start, start + size)]
            with numbering(rows):
                self.predict(chunk)
                self.idx_to_pseudo_label(chunk)
                process(chunk, "")
                if correct:
                    chunk.pred_pseudo_label = self.reasoner.batch_correct(chunk)
                    over_budget += int((chunk.corrected_status == Status.BUDGET).sum())
                    process(chunk, "corrected_")
        scores: dict[str, Any] = {}
        for kind, gathered in results.items():
            for metric, its in zip(metrics, gathered, strict=True):
                metric.results = its
                for key, value in metric.evaluate().items():
                    scores[f"{metric.prefix}/{kind}{key}" if kind + key in scores else kind + key] = value
        return scores, over_budget
