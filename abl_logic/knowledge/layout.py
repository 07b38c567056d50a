"""Where each label and unknown of one structure stands among an engine's variables and slots."""

import math
from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from abl_logic.engines.form import Form, scores_of
from abl_logic.errors import InputError
from abl_logic.knowledge.declarations import ATTRIBUTES, Declarations, Value
from abl_logic.knowledge.structure import Structure
from abl_logic.knowledge.values import as_array

Key = TypeVar("Key")
Arrays = Mapping[str, np.ndarray]


class Layout:
    """Variables run by group and then row, and end with the unknowns. An attribute is (false, true).

    Engines need a variable, so where there is nothing to choose they get a `filler` with one value.
    """

    def __init__(self, declarations: Declarations, structure: Structure) -> None:
        self.structure, declarations = structure, declarations.of(structure)
        self.length = length = structure.length
        self.shown = {group: declarations.inputs_showing(group, length) for group in declarations.groups}
        self.rows = {group: len(inputs) for group, inputs in self.shown.items()}
        # The shape of one example's scores; without its last axis, of its labels.
        self.shapes = {group: (self.rows[group], *shape) for group, shape in declarations.row_shapes.items()}
        self.unknowns = {
            name: len(declarations.priors[name]) for name in declarations.unknowns.get(length, ())
        }
        self.priors = {name: declarations.priors[name] for name in self.unknowns}  # as declared
        with np.errstate(divide="ignore"):  # The log-priors of those that the examples' facts declare.
            self.own = {name: np.log(shares) for name, _, shares in structure.unknowns or () if shares}
        label_sizes = [np.full(math.prod(shape[:-1]), shape[-1]) for shape in self.shapes.values()]
        self.labels = sum(map(len, label_sizes))
        self.filler = not (self.labels or self.unknowns)
        others = [1] if self.filler else list(self.unknowns.values())
        self.sizes = np.concatenate([*label_sizes, others]).astype(np.int64)
        self.offsets = np.cumsum(self.sizes) - self.sizes
        self.scored, self.slots = len(self.sizes), int(self.sizes.sum())
        self.explanations = math.prod(self.sizes.tolist())
        self._variables = _runs({group: math.prod(shape[:-1]) for group, shape in self.shapes.items()})
        self._slots = _runs({group: math.prod(shape) for group, shape in self.shapes.items()})
        self._unknown_slots = _runs(self.unknowns, self.slots - sum(self.unknowns.values()))

        bits = self._variables.get(ATTRIBUTES, slice(0, 0))
        self.forms = [Form(self.sizes, range(bits.start, bits.stop), log) for log in (False, True)]
        widths = {group: self.rows[group] * len(columns) for group, columns in declarations.groups.items()}
        self._columns, self.prior_columns = _runs(widths), _runs(self.unknowns, sum(widths.values()))

        # To the engine, an attribute that its input does not show is false and costs nothing.
        self.unshown = np.empty((0, len(declarations.attributes)), dtype=bool)  # by row, if any may be
        if declarations.attributes and length in declarations.shows:
            shown = [
                np.isin(self.shown[ATTRIBUTES], declarations.inputs_showing(name, length))
                for name in declarations.attributes
            ]
            self.unshown = ~np.array(shown, dtype=bool).T
        self.hidden = bits.start + np.flatnonzero(self.unshown)  # their variables
        self.hidden_slots = (self.offsets[self.hidden, None] + [0, 1]).ravel()
        self._hidden_columns = self.forms[0].slots.searchsorted(self.hidden_slots[1::2])
        self._is_one_run = len(self.shapes) == 1 and self.labels == self.scored and not len(self.hidden)

    def even_scores(self, examples: int = 1) -> dict[str, np.ndarray]:
        return {group: np.zeros((examples, *shape)) for group, shape in self.shapes.items()}

    def join_scores(self, scores: Arrays, priors: Mapping[Value, np.ndarray], examples: int) -> np.ndarray:
        parts = [
            self._checked("scores", scores, group, (examples, *shape)) for group, shape in self.shapes.items()
        ]
        if self._is_one_run:
            return np.ascontiguousarray(parts[0], np.float64)
        weights = (np.zeros if self.filler else np.empty)((examples, self.slots))
        for part, run in zip(parts, self._slots.values(), strict=True):
            weights[:, run] = part
        for name, run in self._unknown_slots.items():
            weights[:, run] = priors[name]
        if len(self.hidden_slots):
            weights[:, self.hidden_slots] = 0
        return weights

    def join_probs(
        self, probs: Arrays, log_priors: Mapping[Value, np.ndarray], examples: int, log: bool
    ) -> np.ndarray:
        """[examples, columns] in the form `forms[log]`, from [examples, rows, columns] by group."""
        if self._is_one_run:
            (array,) = probs.values()
            return np.ascontiguousarray(array.reshape(examples, len(self.forms[0].slots)))
        parts = [probs[group].reshape(examples, run.stop - run.start) for group, run in self._columns.items()]
        for name, size in self.unknowns.items():
            parts.append(prior := np.empty((examples, size)))
            prior[:] = log_priors[name] if log else np.exp(log_priors[name])
        if self.filler:
            parts.append(np.full((examples, 1), float(not log)))
        joined = np.ascontiguousarray(np.concatenate(parts, axis=1))
        if len(self.hidden):
            scores_of(joined[:, self._hidden_columns], log)  # They too must be probabilities.
            joined[:, self._hidden_columns] = -np.inf if log else 0
        return joined

    def join_direction(self, direction: Arrays, examples: int) -> np.ndarray:
        """In the shape and type that `join_probs` gives, with 0 for all but the labels that are shown."""
        if self._is_one_run:
            return self.join_probs(direction, {}, examples, log=False)
        dtype = np.result_type(*direction.values()) if self.labels == self.scored else np.float64
        joined = np.zeros((examples, len(self.forms[0].slots)), dtype)
        for group, run in self._columns.items():
            joined[:, run] = direction[group].reshape(examples, run.stop - run.start)
        joined[:, self._hidden_columns] = 0
        return joined

    def split_derivatives(self, flat: np.ndarray, probs: Arrays) -> dict[str, np.ndarray]:
        """From the shape that `join_probs` gives, back to that of `probs`."""
        if self._is_one_run:
            ((group, array),) = probs.items()
            return {group: flat.reshape(array.shape)}
        if len(self.hidden):
            flat[:, self._hidden_columns] = 0
        return {group: flat[:, run].reshape(probs[group].shape) for group, run in self._columns.items()}

    @property
    def labellings(self) -> int:
        return math.prod(self.sizes[: self.labels].tolist()) >> len(self.hidden)

    def hidden_shares(self, scores: Arrays) -> np.ndarray:
        """[examples, hidden, 2]. The result says nothing of these, so they stay as the network has them."""
        pairs = as_array(scores[ATTRIBUTES])[:, self.unshown].astype(np.float64)
        return np.exp(pairs - np.logaddexp.reduce(pairs, axis=2, keepdims=True))

    def join_labels(self, labels: Arrays, examples: int) -> np.ndarray:
        """[examples, labels], with -1 for a group that is left out."""
        joined = np.full((examples, self.labels), -1, dtype=np.int32)
        for group in labels:
            if group not in self.shapes:
                raise InputError(
                    f"there are labels for {group!r}, but the concepts are: {', '.join(self.shapes)}"
                )
            part = self._checked("labels", labels, group, (examples, *self.shapes[group][:-1]))
            if part.size and not (part.min() >= -1 and part.max() < self.shapes[group][-1]):
                raise InputError(
                    f"column indices of {group} must lie from -1 to {self.shapes[group][-1] - 1}"
                )
            joined[:, self._variables[group]] = part
        if len(self.hidden_slots):
            joined[:, self.hidden] = 0
        return joined

    def split_scores(self, flat: np.ndarray) -> tuple[dict[str, np.ndarray], dict[Value, np.ndarray]]:
        groups = {
            group: flat[:, run].reshape(len(flat), *self.shapes[group]) for group, run in self._slots.items()
        }
        return groups, {name: flat[:, run] for name, run in self._unknown_slots.items()}

    def split_labels(self, flat: np.ndarray) -> tuple[dict[str, np.ndarray], dict[Value, np.ndarray]]:
        groups = {
            group: flat[..., run].reshape(*flat.shape[:-1], *self.shapes[group][:-1])
            for group, run in self._variables.items()
        }
        return groups, {name: flat[..., at] for at, name in enumerate(self.unknowns, self.labels)}

    def _checked(self, what: str, arrays: Arrays, group: str, shape: tuple[int, ...]) -> np.ndarray:
        array = arrays[group] if group in arrays else np.empty((shape[0], 0))
        array = array if type(array) is np.ndarray else as_array(array)
        if array.shape != shape and (array.size or math.prod(shape)):
            raise InputError(
                f"at length {self.length} the {what} of {group} need the shape {shape}, not {array.shape}"
            )
        return array.reshape(shape[0], math.prod(shape[1:]))


def _runs(counts: Mapping[Key, int], start: int = 0) -> dict[Key, slice]:
    return {key: slice(start, start := start + count) for key, count in counts.items()}
