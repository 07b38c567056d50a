"""Abduction: revise a model's predictions into the best labelling that the knowledge base accepts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from abl_logic.data import ranks
from abl_logic.data.labels import label_field, lengths_of, pack_labels, row_counts
from abl_logic.data.list_data import ListData
from abl_logic.data.packed import ATTRIBUTES, Groups, Packed, is_packed, to_log_probs, unpack
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.base import require_kb
from abl_logic.knowledge.lattice import enumerate_label_assignments, top_k_satisfying
from abl_logic.reasoning.abduced import Abduced, is_complete, is_usable, where_examples
from abl_logic.reasoning.alignment import aligned, read_prior
from abl_logic.reasoning.columns import Columns
from abl_logic.reasoning.costs import Cost, least_cost, most_similar
from abl_logic.reasoning.problem import Problem

__all__ = ["Reasoner", "enumerate_label_assignments", "top_k_satisfying"]

ADDITIVE_COSTS = ("confidence", "avg_confidence", "hamming")


class Reasoner:
    """Finds each example's consistent labelling of least cost, exactly.

    dist_func: "confidence", "avg_confidence", "hamming", "similarity", or a function
        (example, candidates, candidate_idxs, results) -> costs.
    idx_to_label: the value of each of the model's columns, if not in the knowledge base's order.
    max_revision: the most labels to change; a float is a share, and -1 is no limit.
    require_more_revision: change at most this many labels more than the fewest possible.
    prior: align each batch's predictions to these shares by column, or to "uniform".
    min_confidence, min_posterior: reject a labelling whose probability under the model, or given the
        result, is lower.
    budget: seconds of search an example.
    """

    temperature = 1.0
    softened = False
    """Set by a bridge while the network is still guessing: give exact marginals as soft labels."""

    def __init__(
        self,
        kb: KnowledgeBase,
        dist_func: str | Cost = "confidence",
        idx_to_label: dict[Any, Any] | None = None,
        max_revision: int | float = -1,
        require_more_revision: int | None = None,
        *,
        prior: Any = None,
        min_confidence: float = 0.0,
        min_posterior: float = 0.0,
        budget: float | None = None,
    ) -> None:
        require_kb(kb)
        if not callable(dist_func) and dist_func not in (*ADDITIVE_COSTS, "similarity"):
            raise InputError(
                f"dist_func is a function or one of {(*ADDITIVE_COSTS, 'similarity')}, not {dist_func!r}"
            )
        if dist_func == "similarity" and (kb.attributes or len(kb.concepts) > 1):
            raise InputError(f'dist_func="similarity" works on one concept, not on {list(kb.groups)}')
        if max_revision != -1 and not 0 <= max_revision <= (1 if isinstance(max_revision, float) else np.inf):
            raise InputError(f"max_revision is -1, a count, or a share from 0 to 1, not {max_revision}")
        if require_more_revision is not None and require_more_revision < 0:
            raise InputError(f"require_more_revision cannot be negative, but is {require_more_revision}")
        if not (0 <= min_confidence <= 1 and 0 <= min_posterior <= 1):
            raise InputError(
                f"min_confidence and min_posterior lie from 0 to 1, not {min_confidence} and {min_posterior}"
            )
        self.kb, self.dist_func = kb, dist_func
        self.max_revision, self.require_more_revision = max_revision, require_more_revision
        self.min_confidence, self.min_posterior = min_confidence, min_posterior
        self.limits: dict[str, Any] = {"budget": budget}
        self.columns = Columns(kb, idx_to_label)
        self.prior = prior

    @property
    def idx_to_label(self) -> dict[Any, Any]:
        labels = self.columns.labels
        return next(iter(labels.values())) if len(labels) == 1 else labels

    @idx_to_label.setter
    def idx_to_label(self, idx_to_label: dict[Any, Any]) -> None:
        self.columns = Columns(self.kb, idx_to_label)

    @property
    def label_to_idx(self) -> dict[Any, Any]:
        inverse = {g: {label: i for i, label in labels.items()} for g, labels in self.columns.labels.items()}
        return next(iter(inverse.values())) if len(inverse) == 1 else inverse

    @property
    def prior(self) -> Any:
        return self._prior

    @prior.setter
    def prior(self, prior: Any) -> None:
        self.log_priors, self._prior = read_prior(prior, self.columns.counts), prior

    def abduce(self, data_example: ListData) -> Any:
        """The labelling for one example with the fields `pred_prob` and `Y`; [] if there is none."""
        names = ["X", "Y", "facts", "pred_prob", "pred_pseudo_label"]
        names += ["embeddings"] if self.dist_func == "similarity" else []
        batch = ListData(**{n: [getattr(data_example, n)] for n in names if data_example.raw(n) is not None})
        if "length" in data_example:
            batch.length = np.array([data_example.length])
        with ranks.working(together=False):
            return self._abduce(batch, None)[0]

    def batch_abduce(self, data_examples: ListData) -> Sequence[Any]:
        """Set and return `abduced_pseudo_label`, [] for a skipped example; `abduced_status` says why."""
        if type(self).abduce is Reasoner.abduce:
            return self._abduce(data_examples, None)
        data_examples.abduced_pseudo_label = labels = [self.abduce(example) for example in data_examples]
        return labels

    def batch_supervised_abduce(self, data_examples: ListData) -> Sequence[Any]:
        """Keep the labels in `known_label`, or else in `gt_pseudo_label`, and abduce those that are None."""
        name = "known_label" if "known_label" in data_examples else "gt_pseudo_label"
        if data_examples.raw(name) is None:
            return self.batch_abduce(data_examples)
        known = pack_labels(self.kb, data_examples, name)
        if type(self).abduce is Reasoner.abduce:
            return self._abduce(data_examples, known)
        given = label_field(self.kb, len(data_examples), lambda: known)
        examples = zip(data_examples, given, is_complete(known), strict=True)
        labels = [labels if complete else self.abduce(example) for example, labels, complete in examples]
        data_examples.abduced_pseudo_label = labels
        return labels

    def batch_correct(self, data_examples: ListData) -> Sequence[Any]:
        """The likeliest labellings that the constraints alone accept.

        Where there is none, or the budget ran out, the prediction stands; `corrected_status` says which.
        """
        log_probs = self.columns.scores_to_kb(self.log_probs(data_examples))
        problem = Problem(self.kb, data_examples, log_probs, None, observed=False, **self.limits)
        ranked = problem.best(log_probs, 1)
        data_examples.corrected_status = ranked["status"]
        labels = {
            group: where_examples(
                is_usable(ranked["status"]), ranked["labels", group][:, 0], predicted.values
            )
            for group, predicted in problem.predicted.items()
        }
        return label_field(self.kb, len(data_examples), lambda: problem.labelled(labels))

    def __call__(self, data_examples: ListData) -> Sequence[Any]:
        return self.batch_abduce(data_examples)

    def log_probs(self, data: ListData) -> Groups:
        """The field `pred_prob` as log-probabilities, in the model's columns."""
        field, groups = data.raw("pred_prob"), list(self.kb.groups)
        if is_packed(field):
            return unpack(field, groups)
        if field is None:
            if data.raw("pred_pseudo_label") is None or self.dist_func in ("confidence", "avg_confidence"):
                raise InputError("there is nothing to revise: the examples have no field `pred_prob`")
            return {
                group: rows.holding(np.zeros((*rows.values.shape, len(self.columns.labels[group]))))
                for group, rows in pack_labels(self.kb, data, "pred_pseudo_label").items()
            }
        log_probs, counts = {}, row_counts(self.kb, lengths_of(data))
        for group, rows in unpack(field, groups).items():
            columns = self.columns.counts[group]
            if rows.values.shape[2:] != (columns,) or (rows.counts != counts[group]).any():
                raise InputError(f"pred_prob needs {columns} columns for each input that shows {group}")
            log_probs[group] = rows.holding(to_log_probs(rows.values, yes_no=group == ATTRIBUTES))
        return log_probs

    def problem(self, data: ListData, known: Groups | None) -> tuple[Problem, Groups]:
        """The batch as this reasoner puts it to the knowledge base, and the weights of its labels."""
        log_probs = self.columns.scores_to_kb(aligned(self.log_probs(data), self.log_priors))
        problem = Problem(self.kb, data, log_probs, known, **self.limits)
        # A user's function may prefer a labelling of probability zero, so its candidates get finite weights.
        cost = "avg_confidence" if callable(self.dist_func) else self.dist_func
        weights = problem.weights(cost, self.temperature, self.columns.missing)
        problem.limit_changes(self.max_revision, self.require_more_revision, weights)
        return problem, weights

    def _solve(self, problem: Problem, weights: Groups) -> Abduced:
        if callable(self.dist_func):
            return Abduced.chosen(problem, *least_cost(problem, weights, self.dist_func, self.columns))
        if self.dist_func == "similarity":
            return Abduced.chosen(problem, *most_similar(problem, weights))
        return Abduced.chosen(problem, problem.best(weights, 1))

    def _abduce(self, data: ListData, known: Groups | None) -> Packed:
        problem, weights = self.problem(data, known)
        if self.softened:
            found = Abduced.softly(problem, problem.log_probs, None)
        else:
            found = self._solve(problem, weights)
        if self.min_confidence or self.min_posterior:
            found.reject(self.min_confidence, self.min_posterior)
        return found.write(self.columns)
