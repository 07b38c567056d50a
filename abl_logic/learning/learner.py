"""One model and the concepts that it serves: which inputs it is given, and which rows it gives back."""

from typing import Any

import numpy as np
import torch
from torch import nn

from abl_logic.data import ranks
from abl_logic.data.batch import Batch
from abl_logic.data.generators import undisturbed
from abl_logic.data.inputs import Picked
from abl_logic.data.rows import Arrays, flattened, is_real, padded
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.knowledge.structure import by_structure
from abl_logic.knowledge.values import as_array
from abl_logic.learning import estimators
from abl_logic.learning.basic_nn import BasicNN
from abl_logic.learning.head import watching_layers


class Learner:
    """A model's outputs for a batch lie on a grid [examples, positions]; a mask picks each group's rows."""

    def __init__(
        self,
        model: Any,
        groups: list[str],
        kb: KnowledgeBase | None,
        columns: dict[str, int],
        multi_label: bool,
        whole_example: bool,
    ) -> None:
        self.model, self.groups, self._kb, self._columns = model, groups, kb, columns
        self._is_network = isinstance(model, BasicNN)
        self._multi_label = multi_label or (self._is_network and model.multi_label)
        # Each output of a multi-label model may fill a row of a two-valued concept.
        self.spreads = self._multi_label and ATTRIBUTES not in groups
        self.has_rows = self.spreads or whole_example  # an input gives several rows
        self._rows_an_input: dict[str, int] = {}
        self._by_shows = bool(kb and (kb.declarations.shows or kb.declarations.own_shows))
        self._sees_all = not (self.has_rows or self._by_shows)
        if self._is_network:
            model.whole_example = whole_example
        if len(groups) > 1 and not (self._is_network and _may_give_a_dict(model.model)):
            raise InputError(self._needs_names())
        if groups == [ATTRIBUTES] and self._is_network and not model.multi_label:
            raise InputError("attributes need a MultiLabelBasicNN, not a BasicNN")
        if self._multi_label and kb and groups != [ATTRIBUTES] and list(columns.values()) != [2]:
            raise InputError(
                f"a multi-label model fits attributes, or one concept with two values, not {groups}"
            )

    def is_yes_no(self, group: str) -> bool:
        return self._multi_label or group == ATTRIBUTES

    def read(self, batch: Batch, keep: bool) -> Arrays:
        if self._sees_all and type(length := batch.length) is int:
            outputs = self._log_probs(Picked(batch.pool, batch.index[:, :length].ravel()), keep)
            return {g: flat.reshape(len(batch), length, *flat.shape[1:]) for g, flat in outputs.items()}
        inputs, given = self._inputs(batch)
        rows = {}
        for group, flat in self._log_probs(inputs, keep).items():
            if self.has_rows:
                self._rows_an_input[group], flat = flat.shape[1], flat.reshape(-1, *flat.shape[2:])
            shown, counts = self._shown(group, batch, given)
            rows[group] = padded(flat[shown], counts)
        return rows

    def teach(self, batch: Batch, targets: Arrays) -> float | None:
        y = {}
        for group in self.groups:
            rows = targets[group]
            y[group] = rows[..., 1] if self.is_yes_no(group) and rows.dtype.kind == "f" else rows
        if self._sees_all and type(length := batch.length) is int:
            inputs = Picked(batch.pool, batch.index[:, :length].ravel())
            y = {group: rows.reshape(len(rows) * length, *rows.shape[2:]) for group, rows in y.items()}
        else:
            inputs, given = self._inputs(batch)
            y = {group: self._laid_out(group, rows, batch, inputs, given) for group, rows in y.items()}
        if not len(inputs):
            return None
        if not self._is_network:
            estimators.fit(self.model, inputs, y[self.groups[0]], yes_no=self.is_yes_no(self.groups[0]))
            return None
        self.model.fit(X=inputs, y=y if self._gives_a_dict(inputs) else y[self.groups[0]])
        return self.model.loss or 0.0

    def embed(self, batch: Batch) -> Arrays:
        if not hasattr(self.model, "extract_features"):
            raise InputError(f"for embeddings, give {type(self.model).__name__} a method extract_features(X)")
        inputs, given = self._inputs(batch)
        features = as_array(self.model.extract_features(X=inputs)) if len(inputs) else np.zeros((0, 0))
        if self.has_rows:
            return dict.fromkeys(self.groups, padded(features, given.sum(1)))
        shown = {group: self._shown(group, batch, given) for group in self.groups}
        return {group: padded(features[mask], counts) for group, (mask, counts) in shown.items()}

    def rows_an_input(self, inputs: Picked) -> int:
        return max(rows.shape[1] for rows in self._log_probs(inputs[:1], False).values())

    def head(self, concept: str, batch: Batch, log_probs: np.ndarray) -> nn.Linear | None:
        if self.is_yes_no(concept) or not self._is_network:
            return None
        with (
            watching_layers(self.model.model, log_probs.shape[-1]) as calls,
            ranks.working(together=False),
            undisturbed(0),
        ):
            inputs, given = self._inputs(batch)
            self._log_probs(inputs, False)
        shown, counts = self._shown(concept, batch, given)
        wanted = torch.from_numpy(np.exp(flattened(log_probs, counts)))
        gaps = {
            layer: float((logits[shown].softmax(1) - wanted).abs().sum(1).mean())
            for layer, outputs in reversed(calls.items())
            if len(logits := torch.cat(outputs)) == len(shown) and len(wanted)
        }
        # Random transforms may make the two readings differ a little.
        return min(gaps, key=gaps.__getitem__) if min(gaps.values(), default=1) < 0.2 else None

    def _inputs(self, batch: Batch) -> tuple[Picked, np.ndarray]:
        """The inputs that show any of the groups, and their mask in the batch's index."""
        given = batch.index >= 0
        if not (self._sees_all or self.has_rows):
            given = np.any([self._positions(group, batch, given.shape[1]) for group in self.groups], 0)
        return Picked(batch.pool, batch.index[given]), given

    def _shown(self, group: str, batch: Batch, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the model's flat outputs are rows of `group`, and how many each example has."""
        if self.has_rows:
            given = given.repeat(self._rows_an_input[group], 1)
        mask = self._positions(group, batch, given.shape[1])
        return mask[given], mask.sum(1)

    def _positions(self, group: str, batch: Batch, width: int) -> np.ndarray:
        kb, lengths = self._kb, batch.lengths
        counts = batch.rows(kb)[group] if kb else lengths
        longest = max(kb.lengths if kb and kb.lengths else lengths, default=0)
        # A network that sees a whole example may leave out the inputs that do not show the group.
        is_compact = self.has_rows and width != longest
        if is_compact and (
            width < counts.max(initial=0) or (kb and len(kb.lengths) == 1 and width != counts[0])
        ):
            raise InputError(f"the model gives {width} rows of {group} an example, but it has {counts.max()}")
        if not kb or not self._by_shows or is_compact:
            return is_real(counts, width)
        mask = np.zeros((len(batch), width), bool)
        for structure, members in by_structure(batch.structures(kb)):
            mask[slice(None) if members is None else members[:, None], list(kb.shown(structure)[group])] = (
                True
            )
        return mask

    def _laid_out(
        self, group: str, rows: np.ndarray, batch: Batch, inputs: Picked, given: np.ndarray
    ) -> np.ndarray:
        """Targets in the shape of the model's output, with -1 where there is none."""
        if self.has_rows and group not in self._rows_an_input:
            self.read(batch[:1], False)
        shown, counts = self._shown(group, batch, given)
        flat = np.full((len(shown), *rows.shape[2:]), -1, rows.dtype)
        flat[shown] = flattened(rows, counts)
        return (
            flat.reshape(len(inputs), self._rows_an_input[group], *rows.shape[2:]) if self.has_rows else flat
        )

    def _gives_a_dict(self, inputs: Picked) -> bool:
        if not hasattr(self, "_is_by_name"):
            self._log_probs(inputs[:1], False)
        return self._is_by_name

    def _log_probs(self, inputs: Picked, keep: bool) -> Arrays:
        first = self.groups[0]
        if not len(inputs):
            return {
                g: np.zeros((0, *[0] * self.has_rows, self._columns.get(g, 0), *[2] * (g == ATTRIBUTES)))
                for g in self.groups
            }
        if self._is_network:
            outputs = self.model.read(inputs, keep)
        else:
            columns = None if self.spreads else self._columns.get(first)
            outputs = estimators.predict_log_proba(self.model, inputs, columns, yes_no=self.is_yes_no(first))
        self._is_by_name = isinstance(outputs, dict)
        if not self._is_by_name:
            outputs = {first: outputs}
        elif not self._kb and first not in outputs:
            raise InputError("with no bridge, a network with several heads needs ABLModel({name: network})")
        for group in self.groups:
            if group not in outputs:
                raise InputError(self._needs_names())
            shape = outputs[group].shape[1 + self.has_rows :]
            if len(shape) != 1 + (group == ATTRIBUTES):
                raise InputError(
                    f"with whole_example, the logits of {group} need the shape [examples, inputs, values]"
                )
            if shape[0] != self._columns.get(group, shape[0]):
                raise InputError(
                    f"the model has {shape[0]} outputs, but {group} needs {self._columns[group]}"
                )
        return (
            outputs if len(outputs) == len(self.groups) else {group: outputs[group] for group in self.groups}
        )

    def _needs_names(self) -> str:
        return (
            f"the knowledge base needs logits for each of {self.groups}: give ABLModel({{name: model}}), "
            "or a network that returns a dict with those names"
        )


def _may_give_a_dict(network: nn.Module) -> bool:
    if type(network) is nn.Sequential:
        return _may_give_a_dict(network[-1])
    return type(network) is not nn.Linear
