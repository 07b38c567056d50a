"""From examples to each model's flat inputs, and from the models' outputs back to examples."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from abl_logic.data import ranks
from abl_logic.data.inputs import Inputs, Picked
from abl_logic.data.list_data import ListData
from abl_logic.data.packed import ATTRIBUTES, Groups, Packed, Rows, as_probabilities, is_packed, unpack
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.learning import estimators
from abl_logic.learning.basic_nn import BasicNN, MultiLabelBasicNN
from abl_logic.learning.estimator_storage import restore, state_of
from abl_logic.learning.head import watching_layers
from abl_logic.learning.storage import read_state, write_state


class ABLModel:
    """Wraps a `BasicNN` or anything with `fit` and `predict`; or a dict of those, one for each concept."""

    multi_label = False

    def __init__(self, base_model: Any) -> None:
        self.base_model = base_model
        self._kb: KnowledgeBase | None = None
        self._columns: dict[str, int] = {}
        self._stepping = False
        for model in self.models.values():
            if not (hasattr(model, "fit") and hasattr(model, "predict")):
                raise InputError(f"a model needs the methods fit and predict, which {model!r} lacks")
        weights = [id(p) for network in self.networks.values() for p in network.model.parameters()]
        # One network's update would spoil the graph that another keeps through the same weights.
        self._may_keep_graphs = len(set(weights)) == len(weights)

    @property
    def models(self) -> dict[str, Any]:
        """The base models by concept."""
        if isinstance(self.base_model, dict):
            return self.base_model
        alone = ATTRIBUTES if self.multi_label or isinstance(self.base_model, MultiLabelBasicNN) else "label"
        return {next(iter(self._columns), alone): self.base_model}

    @property
    def networks(self) -> dict[str, BasicNN]:
        return {group: model for group, model in self.models.items() if isinstance(model, BasicNN)}

    def attach(self, kb: KnowledgeBase, columns: dict[str, int]) -> None:
        """Learn from `kb` which inputs show which concept. A bridge calls this."""
        if kb is self._kb and columns is self._columns:
            return
        groups = list(kb.groups)
        if set(self.base_model) != set(groups) if isinstance(self.base_model, dict) else len(groups) > 1:
            raise InputError(f"the knowledge base needs ABLModel({{name: model}}) with the names {groups}")
        self._kb, self._columns = kb, columns
        for group, model in self.models.items():
            if (
                group == ATTRIBUTES
                and isinstance(model, BasicNN)
                and not isinstance(model, MultiLabelBasicNN)
            ):
                raise InputError("attributes need a MultiLabelBasicNN, not a BasicNN")
            if self._spreads(group) and (len(groups) > 1 or columns[group] != 2):
                raise InputError(
                    f"a multi-label model fits attributes, or one concept with two values, not {group}"
                )

    def labels_an_input(self, data_examples: ListData) -> int:
        """One, unless a multi-label model fills a row of a two-valued concept with each of its outputs."""
        group = next(iter(self.models))
        if not self._spreads(group):
            return 1
        return self._log_probs(group, data_examples.inputs.flat()[:1]).shape[1]

    @contextmanager
    def training_step(self, *, keep_graph: bool) -> Iterator[None]:
        """Within the block, `predict` may keep its graph for the `train` that follows."""
        self._stepping = keep_graph and self._may_keep_graphs
        try:
            yield
        finally:
            self._stepping = False
            for network in self.networks.values():
                network.end_step()

    def predict(self, data_examples: ListData) -> dict[str, Any]:
        """Set `pred_prob`, `pred_idx` and `embeddings`, which is computed only if it is read."""
        shown = {group: self._shown(group, data_examples.inputs) for group in self.models}
        log_probs = {group: self._predict_rows(group, *shown[group]) for group in shown}
        size = len(data_examples)
        data_examples.pred_prob = prob = Packed(size, lambda: log_probs, as_probabilities)
        data_examples.pred_idx = label = Packed(
            size, lambda: {group: rows.holding(rows.values.argmax(-1)) for group, rows in log_probs.items()}
        )
        data_examples.embeddings = Packed(size, lambda: {g: self._embed(g, *shown[g]) for g in shown})
        return {"label": label, "prob": prob}

    def train(self, data_examples: ListData) -> float | None:
        """Fit to `abduced_soft_label`, or else to `abduced_idx`. Returns the loss, if the models have one."""
        losses = []
        for group, rows in self.targets(data_examples).items():
            model = self.models[group]
            inputs, targets = self._labelled(group, data_examples, rows)
            if not len(inputs):
                continue
            if isinstance(model, BasicNN):
                model.fit(X=inputs, y=targets)
                losses.append(model.loss or 0.0)
            else:
                estimators.fit(model, inputs, targets, yes_no=self._yes_no(group))
        return sum(losses) if losses else None

    def valid(self, data_examples: ListData) -> float:
        """The share of the labels in `abduced_idx` that the models predict."""
        hits = []
        for group, rows in unpack(data_examples.raw("abduced_idx"), list(self.models)).items():
            inputs, targets = self._labelled(group, data_examples, rows)
            hits.append((self._log_probs(group, inputs).argmax(-1) == targets).ravel())
        return float(np.concatenate(hits).mean())

    def targets(self, data_examples: ListData) -> Groups:
        """What `train` fits to. Where the abduced labels were edited, the edit replaces the soft label."""
        groups, hard = list(self.models), data_examples.raw("abduced_idx")
        if data_examples.raw("abduced_soft_label") is None:
            return unpack(hard, groups)
        soft = unpack(data_examples.raw("abduced_soft_label"), groups)
        if is_packed(hard) or hard is None or "proposed_idx" not in data_examples:
            return soft
        edited, proposed = unpack(hard, groups), unpack(data_examples.raw("proposed_idx"), groups)
        for group in groups:
            versions = zip(soft[group].split(), proposed[group].split(), edited[group].split(), strict=True)
            soft[group] = Rows.from_lists(
                [old if np.array_equal(was, now) else self.certain(group, now) for old, was, now in versions]
            )
        return soft

    def certain(self, group: str, indices: np.ndarray) -> np.ndarray:
        """The soft labels that stand for these hard ones."""
        return indices.astype(float) if group == ATTRIBUTES else np.eye(self._columns[group])[indices]

    def head(self, concept: str, data_examples: ListData) -> nn.Linear | None:
        """The layer whose outputs are the concept's classes, if its network ends in one."""
        inputs = self._shown(concept, data_examples.inputs)[0][:2]
        if self._yes_no(concept) or not len(inputs):
            return None
        network = self.networks[concept]
        with watching_layers(network.model) as last, ranks.working(together=False), torch.no_grad():
            predicted = torch.from_numpy(network.predict_log_proba(X=inputs))
            if not last:
                return None
            layer, features = last[0]
            direct = layer(features.to(layer.weight)).log_softmax(-1).to(predicted)
        return layer if direct.shape == predicted.shape and direct.allclose(predicted, atol=0.1) else None

    def state_dict(self) -> dict[str, Any]:
        return {
            group: model.state_dict() if hasattr(model, "state_dict") else state_of(model)
            for group, model in self.models.items()
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if len(state) == len(self.models) == 1:
            state = dict(zip(self.models, state.values(), strict=True))
        if state.keys() != self.models.keys():
            raise InputError(f"the saved models are for {list(state)}, not {list(self.models)}")
        for group, model in self.models.items():
            if hasattr(model, "load_state_dict"):
                model.load_state_dict(state[group])
            else:
                restore(model, state[group])

    def save(self, save_path: str | Path) -> None:
        write_state(save_path, "model", self.state_dict())

    def load(self, load_path: str | Path) -> None:
        self.load_state_dict(read_state(load_path, "model"))

    def _yes_no(self, group: str) -> bool:
        return group == ATTRIBUTES or self.multi_label or isinstance(self.models[group], MultiLabelBasicNN)

    def _spreads(self, group: str) -> bool:
        return group != ATTRIBUTES and self._yes_no(group)

    def _shown(self, group: str, inputs: Inputs) -> tuple[Picked, np.ndarray]:
        """The inputs that show `group`, and how many of them each example has."""
        if self._kb is None or self._spreads(group):
            return inputs.flat(), inputs.lengths
        mask = np.zeros(inputs.table.shape, bool)
        lengths = set(inputs.lengths.tolist())
        for length in lengths:
            shown = self._kb.shown(length).get(group, ())
            if len(lengths) == 1 and len(shown) == length:
                return inputs.flat(), inputs.lengths
            mask[np.ix_(inputs.lengths == length, shown)] = True
        return inputs.flat(mask), mask.sum(1)

    def _log_probs(self, group: str, inputs: Picked) -> np.ndarray:
        model, columns = self.models[group], None if self._spreads(group) else self._columns.get(group)
        if not len(inputs):
            return np.zeros((0, columns or 0, 2) if group == ATTRIBUTES else (0, columns or 0))
        if getattr(type(model), "predict_proba", None) not in _OUR_OWN:
            log_probs = estimators.predict_log_proba(model, inputs, columns, yes_no=self._yes_no(group))
        else:
            log_probs = model.begin_step(inputs) if self._stepping else model.predict_log_proba(X=inputs)
        if columns not in (None, log_probs.shape[1]):
            raise InputError(f"the model has {log_probs.shape[1]} outputs, but {group} needs {columns}")
        return log_probs

    def _predict_rows(self, group: str, inputs: Picked, counts: np.ndarray) -> Rows:
        log_probs = self._log_probs(group, inputs)
        if self._spreads(group):
            return Rows.from_flat(log_probs.reshape(-1, 2), counts * log_probs.shape[1])
        return Rows.from_flat(log_probs, counts)

    def _embed(self, group: str, inputs: Picked, counts: np.ndarray) -> Rows:
        model = self.models[group]
        if not hasattr(model, "extract_features"):
            raise InputError(f"for embeddings, give {type(model).__name__} a method extract_features(X)")
        with ranks.working(together=False):
            features = np.asarray(model.extract_features(X=inputs)) if len(inputs) else np.zeros((0, 0))
        return Rows.from_flat(features, counts)

    def _labelled(self, group: str, data: ListData, rows: Rows) -> tuple[Picked, np.ndarray]:
        """The inputs that have a target, and those targets, in the shape of the model's output."""
        examples = data.inputs if rows.counts.all() else data.inputs.take(np.flatnonzero(rows.counts))
        inputs, targets = self._shown(group, examples)[0], rows.flat()
        if self._spreads(group) and len(inputs):
            targets = (targets[:, 1] if targets.ndim > 1 else targets).reshape(len(inputs), -1)
        return inputs, targets


class MultiLabelABLModel(ABLModel):
    """For a model that gives P(true) for each attribute; `pred_idx` holds vectors of 0 and 1."""

    multi_label = True


# Any other `predict_proba` is a subclass's own, and is called in place of the shorter route.
_OUR_OWN = (BasicNN.predict_proba, MultiLabelBasicNN.predict_proba)
