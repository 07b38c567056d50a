"""A bridge's five steps on its data, as the training loop calls them."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import nn

from abl_logic.data.batch import Batch
from abl_logic.data.fields import batch_of, knowing, log_probs_in
from abl_logic.data.generators import undisturbed
from abl_logic.data.loaders import is_numbered, segments_of
from abl_logic.data.rows import Arrays, Index, flattened, padded
from abl_logic.data.structures import Field, ListData
from abl_logic.data.targets import Targets, certain
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.training.checkpoint import checksum, inputs_checksum
from abl_logic.training.probe import Method
from abl_logic.training.tally import Tally

if TYPE_CHECKING:
    from abl_logic.bridge.simple_bridge import SimpleBridge


class BridgeSteps:
    balances = False

    def __init__(
        self, bridge: "SimpleBridge", data: ListData, labelled: ListData | None, validation: ListData | None
    ) -> None:
        self._bridge, self._data, self._validation, self._labelled = bridge, data, validation, labelled
        self.model, self._reasoner, kb = bridge.model, bridge.reasoner, bridge.reasoner.kb
        self.method: Method = bridge.reasoner
        self.batch, self.has_label_data = batch_of(data, kb), labelled is not None
        if labelled is not None:
            if (batch := batch_of(labelled, kb)).labels is None:
                raise InputError("label_data has no labels: its gt_pseudo_label is None")
            given = Targets.given(batch.labels, np.ones(len(batch), bool))
            self._given = batch, bridge.indices_of(given, batch, "gt_pseudo_label").best()

    @property
    def may_soften(self) -> bool:
        """Whether exact marginals would be a change that this method and its losses can take."""
        reasoner, losses = self._reasoner, (nn.CrossEntropyLoss, nn.BCEWithLogitsLoss)
        is_hard = not hasattr(reasoner, "topK") and not callable(reasoner.dist_func)
        takes_them = all(isinstance(network.loss_fn, losses) for network in self.model.distinct_networks)
        return is_hard and takes_them and reasoner.kb.is_compiled()

    @contextmanager
    def in_loop(self) -> Iterator[None]:
        kb = self._reasoner.kb
        for network in (networks := self.model.distinct_networks):
            network.in_loop = True
        try:
            yield
        finally:
            for network in networks:
                network.in_loop = False
            if self._reasoner.kb is not kb:  # An interrupted run must not leave the rules that it was trying.
                self.use(kb)

    def step(self, rows: Index, softly: bool) -> tuple[Tally, Any]:
        bridge, reasoner, segment = self._bridge, self._reasoner, self._data[rows]
        self.model.keeps_passes, reasoner.softened = not self.has_label_data, softly
        reasoner.balanced = self.balances
        try:
            size = len(segment)
            bridge.predict(segment)
            bridge.idx_to_pseudo_label(segment)
            bridge.abduce_pseudo_label(segment)
            status = reasoner.abduced(segment).status
            if (kept := bridge.filter_pseudo_label(segment)) is not None:
                segment = kept
            targets = reasoner.abduced(segment)
            tally = Tally.of(size, status, len(targets.status))
            if tally.trained or self.has_label_data:
                tally.add_loss(self._fit(segment, tally.trained), tally.trained or 1)
            # Verification learning fits as often at every step, so that a scheduler can count on it.
            for place in range(getattr(reasoner, "top_k", 1) - 1 if tally.trained else 0):
                if targets.runners_up:
                    other = Targets(targets.status, targets.runners_up[place].copy)
                    segment.abduced_pseudo_label = reasoner.labels_field(
                        other, batch_of(segment, reasoner.kb)
                    )
                self._fit(segment, tally.trained)
            return tally, targets.beliefs
        finally:
            self.model.keeps_passes = reasoner.softened = reasoner.balanced = False
            for network in self.model.distinct_networks:
                network.drop_pass()

    def read(self, rows: Index) -> tuple[Batch, Arrays]:
        kb, examples = self._reasoner.kb, self._data[rows]
        with undisturbed(0):
            self._bridge.predict(examples)
        batch = batch_of(examples, kb)
        if (log_probs := log_probs_in(examples, kb, batch, self._reasoner.columns.counts)) is None:
            raise InputError(
                "predict set no `pred_prob`, so a stuck run cannot be noticed: pass recover=False"
            )
        return batch, log_probs

    def use(self, kb: KnowledgeBase) -> None:
        self._bridge.use(kb)

    def evaluate(self, name: str) -> dict[str, Any]:
        return (
            {}
            if self._validation is None
            else self._bridge.evaluate(self._validation, name, self._bridge.corrects)
        )

    def why_skipped(self, tally: Tally) -> str:
        if self._reasoner.max_revision != -1:
            return f". max_revision={self._reasoner.max_revision} may be too low"
        return f". The first result is {self.batch.result(0)!r}" * (
            tally.impossible and self.method.kb.has_result
        )

    def identity(self) -> dict[str, Any]:
        """What another run must have to continue this one."""
        everything, batch = self._data[:], self.batch
        results = everything.get("Y")
        observed = [results.tolist() if hasattr(results, "tolist") else results, batch.lengths.tolist()]
        labelled, labels = self._given if self.has_label_data else (None, None)
        return {
            "checksum of the results": zlib.crc32(repr([observed, everything.get("facts")]).encode()),
            "reasoner": type(self._reasoner).__name__,
            "reasoner's options": {
                name: value
                for name, value in vars(self._reasoner).items()
                if type(value) in (int, float, str)
            },
            "number of known labels": sum(int((rows >= 0).sum()) for rows in (batch.known or {}).values()),
            "checksum of the inputs": inputs_checksum(batch),
            "checksum of the known labels": checksum([batch.known, labels, inputs_checksum(labelled)]),
            "checksum of the priors": checksum([self.method.log_priors, self.method.kb.stated_priors]),
            "order of the columns": checksum(self.method.columns.labels),
        }

    def _fit(self, segment: ListData, size: int) -> Any:
        if size:
            self._bridge.pseudo_label_to_idx(segment)
        return self.model.train(
            self._with_labelled(segment if size else None) if self.has_label_data else segment
        )

    def _with_labelled(self, segment: ListData | None) -> ListData:
        """The inputs and targets of a segment, and then those of the labelled examples."""
        model, kb = self.model, self.method.kb
        lessons = [self._given] if segment is None else [model.lesson(segment), self._given]
        is_soft = any(rows.dtype.kind == "f" for rows in lessons[0][1].values())
        if is_soft:
            lessons[1] = self._given[0], certain(self._given[1], lessons[0][1])
        pool = [each for batch, _ in lessons for each in batch.picked()]
        counts = np.concatenate([(batch.index >= 0).sum(1) for batch, _ in lessons])
        lengths = np.concatenate([batch.lengths for batch, _ in lessons])
        results = np.fromiter((result for batch, _ in lessons for result in batch.results.tolist()), object)
        both = Batch(pool, padded(np.arange(len(pool)), counts), lengths, results, np.arange(len(counts)))
        if all(batch.facts is not None for batch, _ in lessons):
            both = replace(both, facts=np.concatenate([batch.facts for batch, _ in lessons]))
        arrays = {
            group: padded(
                np.concatenate([flattened(its[group], model.counts(batch)[group]) for batch, its in lessons]),
                rows,
            )
            for group, rows in both.rows(kb).items()
        }
        hard = {group: rows.argmax(-1) for group, rows in arrays.items()} if is_soft else arrays
        targets, data = (
            Targets(np.zeros(len(both), np.int8), hard.copy, arrays if is_soft else None),
            both.as_list_data(kb),
        )
        data.abduced_idx = Field(both, lambda: targets, model.show_indices)
        if is_soft:
            data.abduced_soft_label = Field(both, lambda: targets, self._reasoner.show_soft)
        return data


def sampled(data: ListData, source: Any) -> ListData:
    """The examples that a loader's sampler picks, if they came from one."""
    return data[np.unique(np.concatenate(segments_of(source, 0)))] if is_numbered(source) else data


def with_known_labels(data: ListData, kb: KnowledgeBase, ratio: float, seed: int) -> ListData:
    """Training may use the true labels of a seeded share of the examples. Evaluation still sees them all."""
    if not 0 <= ratio <= 1:
        raise InputError(f"labeled_ratio is a share from 0 to 1, not {ratio}")
    if (labels := batch_of(data, kb).labels) is None:
        raise InputError("use_supervised_data needs true labels, but gt_pseudo_label is None")
    known = {group: rows.copy() for group, rows in labels.items()}
    for rows in known.values():
        rows[np.random.default_rng(seed).permutation(len(data))[round(ratio * len(data)) :]] = -1
    return knowing(data, known)
