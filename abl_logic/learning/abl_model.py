"""From examples to each model's flat inputs, and from the models' outputs back to examples."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from abl_logic.data import ranks
from abl_logic.data.batch import Batch
from abl_logic.data.fields import batch_of, value_of
from abl_logic.data.generators import undisturbed
from abl_logic.data.inputs import Inputs
from abl_logic.data.rows import Arrays, as_entries, flattened, from_entries, is_blank, take, to_probs
from abl_logic.data.structures import Field, ListData
from abl_logic.data.targets import Targets
from abl_logic.errors import InputError, UnsupportedError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.learning.basic_nn import BasicNN
from abl_logic.learning.estimator_storage import restore, state_of
from abl_logic.learning.learner import Learner
from abl_logic.learning.storage import read_state, required_path, write_state


class ABLModel:
    """Wraps a `BasicNN` or anything with `fit` and `predict`; or a dict of those, one for each concept.

    One network may serve several concepts, by returning a dict of logits. With `whole_example`, an example
    has one input, for which the network returns logits [examples, inputs, values].
    If its examples differ in length, give a `ListData` with the field `length`.

    A scikit-learn model's classes are column indices. It is refitted on each segment, so keep
    `segment_size=1.0`. Soft labels reach it as weighted rows, or as the likeliest class if it takes no
    `sample_weight`.
    """

    multi_label = False
    keeps_passes = False  # set by a bridge: what is predicted is fitted next

    def __init__(self, base_model: Any, *, whole_example: bool = False) -> None:
        self.base_model, self.whole_example = base_model, whole_example
        for model in base_model.values() if isinstance(base_model, dict) else [base_model]:
            if not (hasattr(model, "fit") and hasattr(model, "predict")):
                raise UnsupportedError(f"a model needs the methods fit and predict, which {model!r} lacks")
            if whole_example and not isinstance(model, BasicNN):
                raise InputError(f"whole_example needs a BasicNN, not a {type(model).__name__}")
        self.attach(None, {})

    def attach(self, kb: KnowledgeBase | None, columns: dict[str, int]) -> None:
        """Learn from `kb` which inputs show which concept. A bridge calls this."""
        base, groups = self.base_model, list(columns)
        if not isinstance(base, dict):
            is_multi_label = self.multi_label or getattr(base, "multi_label", False) is True
            models = dict.fromkeys(groups if kb else [ATTRIBUTES if is_multi_label else "label"], base)
        elif kb and base.keys() != columns.keys():
            raise InputError(f"the knowledge base needs ABLModel({{name: model}}) with the names {groups}")
        else:
            models = {group: base[group] for group in groups or base}
        self._learners = [
            Learner(
                model,
                [g for g in models if models[g] is model],
                kb,
                columns,
                self.multi_label,
                self.whole_example,
            )
            for model in {id(model): model for model in models.values()}.values()
        ]
        self.models: dict[str, Any] = models
        self.networks: dict[str, BasicNN] = {
            g: model for g, model in models.items() if isinstance(model, BasicNN)
        }
        self.kb, self.columns = kb, columns
        self._by_group = {group: learner for learner in self._learners for group in learner.groups}
        self.distinct_networks: list[BasicNN] = list(dict.fromkeys(self.networks.values()))
        weights = [id(p) for network in self.distinct_networks for p in network.model.parameters()]
        # One network's update would spoil the graph that another keeps through the same weights.
        self._may_keep_passes = len(set(weights)) == len(weights)

    def prepare(self, data: ListData) -> None:
        """Where one input has several labels, set each example's `length` as the knowledge base sees it."""
        if self.whole_example and data.field("X") is not None:
            data.X = Inputs.one_each(data.X)
        unset = data.get("length") is None and (data._batch is None or data.field("X") is not None)
        if unset and any(learner.has_rows for learner in self._learners):
            inputs = Inputs.of(data.X)
            if self.kb and self.whole_example and len(self.kb.lengths) == 1:
                data.length = np.full(len(inputs), self.kb.lengths[0])
            else:
                with ranks.working(together=False), undisturbed():
                    rows = max(learner.rows_an_input(inputs.flat()) for learner in self._learners)
                data.length = (inputs.table >= 0).sum(1) * rows

    def read(self, batch: Batch) -> Arrays:
        """Log-probabilities [examples, rows, ..., values] by group, in the models' own columns."""
        log_probs: Arrays = {}
        for learner in self._learners:
            log_probs |= learner.read(batch, self.keeps_passes and self._may_keep_passes)
        return log_probs

    def teach(self, batch: Batch, targets: Arrays) -> float | None:
        """Fit to labels or soft labels in the models' own columns. Returns the loss, if they have one."""
        losses = [loss for learner in self._learners if (loss := learner.teach(batch, targets)) is not None]
        return sum(losses) if losses else None

    def predict(self, data_examples: ListData) -> dict[str, Any]:
        """Set `pred_prob`, `pred_idx` and `embeddings`, which is computed only if it is read."""
        if data_examples._batch is None or data_examples.field("X") is not None:
            self.prepare(data_examples)
        batch = batch_of(data_examples, self.kb)
        log_probs = self.read(batch)
        data_examples.pred_prob = prob = Field(batch, log_probs.copy, self._show_probs)
        data_examples.pred_idx = label = Field(
            batch, lambda: {group: rows.argmax(-1) for group, rows in log_probs.items()}, self._show_predicted
        )
        data_examples.embeddings = Field(batch, partial(self._embed, batch), self._show_embeddings)
        return {"label": label, "prob": prob}

    def train(self, data_examples: ListData) -> float | None:
        """Fit to `abduced_soft_label`, or else to `abduced_idx`. Returns the loss, if the models have one."""
        return self.teach(*self.lesson(data_examples))

    def valid(self, data_examples: ListData) -> float:
        """The share of the labels in `abduced_idx` that the models predict."""
        self.prepare(data_examples)
        batch = batch_of(data_examples, self.kb)
        targets = self._indices(data_examples, batch)
        if targets is None or not targets.usable.any():
            raise InputError("there is nothing to compare with: no example has labels in `abduced_idx`")
        batch, labels = batch[targets.usable], take(targets.best(), targets.usable)
        hits = [
            flattened(rows.argmax(-1) == labels[group][:, : rows.shape[1]], self.counts(batch)[group]).ravel()
            for group, rows in self.read(batch).items()
        ]
        return float(np.concatenate(hits).mean())

    def lesson(self, data: ListData) -> tuple[Batch, Arrays]:
        """The examples that have targets, and those targets. An edited labelling replaces its soft label."""
        if data._batch is None:
            self.prepare(data)
        batch = batch_of(data, self.kb)
        hard = self._indices(data, batch)
        targets = value_of(data, "abduced_soft_label", partial(self._read_soft, batch)) or hard
        if targets is None:
            raise InputError("there is nothing to train on: the examples have no field `abduced_idx`")
        if (
            hard
            and hard.is_revised
            and hard is not targets
            and type(data.field("abduced_soft_label")) is Field
        ):
            targets = targets.revised(hard.best(), hard.usable)
        arrays = targets.soft or targets.best()
        if not np.count_nonzero(targets.status):
            return batch, arrays
        return batch[targets.usable], take(arrays, targets.usable)

    def counts(self, batch: Batch) -> Arrays:
        """By group, each example's number of rows."""
        return batch.rows(self.kb) if self.kb else dict.fromkeys(self.models, batch.lengths)

    def show_indices(self, targets: Targets, batch: Batch) -> list[Any]:
        return _unless_skipped(as_entries(targets.best(), self.counts(batch), lists=True), targets)

    def read_indices(self, name: str, batch: Batch, entries: Any) -> Arrays:
        shapes = {g: (self.columns.get(g, -1),) if g == ATTRIBUTES else () for g in self.models}
        return from_entries(name, entries, shapes, self.counts(batch))

    def head(self, concept: str, batch: Batch, log_probs: Arrays) -> nn.Linear | None:
        """The layer whose outputs are those log-probabilities of the concept's classes, if there is one."""
        return self._by_group[concept].head(concept, batch, log_probs[concept])

    def state_dict(self) -> dict[str, Any]:
        return {
            each.groups[0]: each.model.state_dict()
            if hasattr(each.model, "state_dict")
            else state_of(each.model)
            for each in self._learners
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if len(state) == len(self._learners) == 1:
            state = {self._learners[0].groups[0]: next(iter(state.values()))}
        saved: list[Any] = [
            next((state[group] for group in each.groups if group in state), None) for each in self._learners
        ]
        if None in saved or not state.keys() <= self.models.keys():
            raise InputError(f"the saved models are for {list(state)}, not {list(self.models)}")
        for learner, its in zip(self._learners, saved, strict=True):
            if hasattr(learner.model, "load_state_dict"):
                learner.model.load_state_dict(its)
            else:
                restore(learner.model, its)

    def save(self, save_path: str | Path | None = None) -> None:
        """Write a file that loads with no pickled code. What could not be loaded so is refused by name.

        A scikit-learn model needs the extra `skops`.
        """
        write_state(required_path(save_path), "model", self.state_dict())

    def load(self, load_path: str | Path | None = None) -> None:
        """Take over the state that `save` wrote."""
        self.load_state_dict(read_state(required_path(load_path), "model"))

    def _indices(self, data: ListData, batch: Batch) -> Targets | None:
        def read(entries: Any, before: Targets | None) -> Targets:
            usable = ~is_blank(entries) | ((batch.lengths == 0) & (before is None or before.usable))
            return Targets.given(self.read_indices("abduced_idx", batch, entries), usable)

        return value_of(data, "abduced_idx", read)

    def _read_soft(self, batch: Batch, entries: Any, before: Targets | None) -> Targets:
        soft = from_entries(
            "abduced_soft_label",
            entries,
            {g: (self.columns.get(g, -1),) for g in self.models},
            self.counts(batch),
        )
        soft = {g: np.stack([1 - rows, rows], -1) if g == ATTRIBUTES else rows for g, rows in soft.items()}
        given = Targets.given({}, ~is_blank(entries) | (batch.lengths == 0))
        return (before or given)._replace(
            status=given.status, soft={g: rows.astype(float) for g, rows in soft.items()}
        )

    def _show_probs(self, log_probs: Arrays, batch: Batch) -> list[Any]:
        probs = {
            g: to_probs(rows, self._by_group[g].is_yes_no(g), np.float64) for g, rows in log_probs.items()
        }
        return self._show_predicted(probs, batch)

    def _show_predicted(self, arrays: Arrays, batch: Batch) -> list[Any]:
        entries = as_entries(arrays, self.counts(batch))
        if self._learners[0].spreads:  # a row for each input, as the model gave them
            inputs = (batch.index >= 0).sum(1).tolist()
            return [
                rows.reshape(count, -1) if count else rows
                for rows, count in zip(entries, inputs, strict=True)
            ]
        return entries

    def _embed(self, batch: Batch) -> Arrays:
        with ranks.working(together=False), undisturbed():
            return {group: rows for learner in self._learners for group, rows in learner.embed(batch).items()}

    def _show_embeddings(self, embeddings: Arrays, batch: Batch) -> list[Any]:
        by_input = dict.fromkeys(self.models, (batch.index >= 0).sum(1))
        return as_entries(embeddings, by_input if self._learners[0].has_rows else self.counts(batch))


class MultiLabelABLModel(ABLModel):
    """For a model that gives P(true) for each attribute; `pred_idx` holds vectors of 0 and 1.

    It also fits a knowledge base with one two-valued concept, which then gets a label for each output.
    """

    multi_label = True


def _unless_skipped(entries: list[Any], targets: Targets) -> list[Any]:
    return [entry if usable else [] for entry, usable in zip(entries, targets.usable.tolist(), strict=True)]
