"""Abduction: revise a model's predictions into the best labelling that the knowledge base accepts."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from abl_logic.data import ranks
from abl_logic.data.batch import Batch, labellings
from abl_logic.data.fields import batch_of, encoded, labels_in, later_value_of, log_probs_in, value_of
from abl_logic.data.rows import Arrays, as_entries, choose, from_entries, is_blank
from abl_logic.data.structures import Example, Field, ListData
from abl_logic.data.targets import Targets
from abl_logic.errors import InputError, UnsupportedError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.base import require_kb
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.knowledge.lattice import enumerate_label_assignments, top_k_satisfying
from abl_logic.reasoning.zoopt import ZooptHooks
from abl_logic.training import methods
from abl_logic.training.alignment import aligned, read_prior
from abl_logic.training.columns import Columns
from abl_logic.training.own_candidates import OwnCandidates
from abl_logic.training.problem import Problem

__all__ = ["Reasoner", "enumerate_label_assignments", "top_k_satisfying"]

Cost = Callable[[ListData, list[Any], list[Any], list[Any]], Any]

# "rejection" adds a candidate's length to "confidence", and an example's candidates are all as long.
ADDITIVE_COSTS = ("confidence", "avg_confidence", "hamming", "rejection")


class Reasoner(ZooptHooks):
    """Finds each example's consistent labelling of least cost, exactly.

    dist_func: "confidence", "avg_confidence", "hamming", "similarity", or a function
        (example, candidates, candidate_idxs, their results) -> costs.
    idx_to_label: the value of each of the model's columns, if not in the knowledge base's order.
    max_revision: the most labels to change; a float is a share, and -1 is no limit.
    require_more_revision: change at most this many labels more than the fewest possible.
    use_zoopt: any number of labels up to `max_revision` may change; the search is exact all the same.
    prior: align each batch's predictions to these shares by column, or to "uniform".
    min_confidence, min_posterior: reject a labelling whose probability under the model, or given the
        result, is lower.
    budget: seconds of search an example.

    "confidence" takes the highest product of probabilities, "avg_confidence" the highest mean, and "hamming"
    the fewest changes, with the mean to break ties. "similarity" is ABLSim: a beam of 600 over 128 examples
    at a time, so that inputs with close embeddings share a label. It takes each example's 32 likeliest
    labellings, and one concept. A function may be given at most 4,096 candidates.

    Alignment multiplies each probability by its class's share, and divides it by the class's mean probability
    in the segment. A segment with fewer than four inputs a class is padded with the prior. For attributes a
    share is P(true), and several concepts take a dict.
    """

    temperature = 1.0
    softened = False
    """Set by a bridge at the start of a restart, which it reports: give exact marginals as soft labels."""
    balanced = False
    """Set by a bridge while rules are sought, which it reports: concepts with no prior get the uniform."""
    _in_turn: tuple[ListData, Callable[[], Any]] | None = None  # whose examples `abduce` is being given

    def __init__(
        self,
        kb: KnowledgeBase,
        dist_func: str | Cost = "confidence",
        idx_to_label: dict[Any, Any] | None = None,
        max_revision: int | float = -1,
        require_more_revision: int | None = None,
        use_zoopt: bool = False,
        *,
        prior: Any = None,
        min_confidence: float = 0.0,
        min_posterior: float = 0.0,
        budget: float | None = None,
    ) -> None:
        require_kb(kb)
        if not callable(dist_func) and dist_func not in (*ADDITIVE_COSTS, "similarity"):
            raise UnsupportedError(
                f"dist_func is a function or one of {(*ADDITIVE_COSTS, 'similarity')}, not {dist_func!r}"
            )
        if callable(dist_func):
            try:
                inspect.signature(dist_func).bind(*range(4))
            except TypeError as error:
                raise InputError(
                    f"dist_func must take (example, candidates, candidate_idxs, their results): {error}"
                ) from None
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
        self.kb, self.dist_func, self.use_zoopt = kb, dist_func, bool(use_zoopt)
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
        return self._inverted(self.idx_to_label)

    @label_to_idx.setter
    def label_to_idx(self, label_to_idx: dict[Any, Any]) -> None:
        self.idx_to_label = self._inverted(label_to_idx)

    @property
    def prior(self) -> Any:
        return self._prior

    @prior.setter
    def prior(self, prior: Any) -> None:
        self.log_priors, self._prior = read_prior(prior, self.columns.counts), prior

    def abduce(self, data_example: ListData) -> Any:
        """The labelling for one example with the fields `pred_prob` and `Y`; [] if there is none."""
        if self._in_turn and isinstance(data_example, Example):
            among, answers = self._in_turn
            if (position := data_example.place_in(among)) is not None:
                return self._show_labels(
                    answers()[position : position + 1], batch_of(among, self.kb)[position : position + 1]
                )[0]
        data = data_example.alone()
        with ranks.working(together=False):
            batch = batch_of(data, self.kb)
            return self._show_labels(self.targets(data, batch), batch)[0]

    def batch_abduce(self, data_examples: ListData) -> Sequence[Any]:
        """Set and return `abduced_pseudo_label`, [] for a skipped example; `abduced_status` says why."""
        return self._abduce(data_examples, batch_of(data_examples, self.kb))

    def batch_supervised_abduce(self, data_examples: ListData) -> Sequence[Any]:
        """Keep the true labels that training may use, or else all of them, and abduce those that are None."""
        batch = batch_of(data_examples, self.kb)
        return self._abduce(data_examples, replace(batch, known=batch.known or batch.labels))

    def batch_correct(self, data_examples: ListData) -> Sequence[Any]:
        """The likeliest labellings that the constraints alone accept.

        Where there is none, or the budget ran out, the prediction stands; `corrected_status` says which.
        """
        batch = replace(batch_of(data_examples, self.kb), known=None)
        problem = self._problem(data_examples, batch, {}, self.limits | {"observed": False})
        found = methods.likeliest(problem)
        data_examples.corrected_status = found.status
        labels = choose(found.usable, found.best(), problem.predicted())
        return Field(batch, labels.copy, partial(labellings, self.kb))

    def __call__(self, data_examples: ListData) -> Sequence[Any]:
        return self.batch_abduce(data_examples)

    def targets(self, data: ListData, batch: Batch) -> Targets:
        """What this reasoner's method finds for the examples, as the knowledge base's columns."""
        problem = self.problem(data, batch)
        targets = methods.softly(self._plain(problem), None) if self.softened else self._solve(problem, data)
        if self.min_confidence or self.min_posterior:
            whole = self._plain(problem)
            targets = methods.without_doubtful(
                problem, whole, targets, self.min_confidence, self.min_posterior
            )
        return methods.with_complete(problem, targets)

    def problem(self, data: ListData, batch: Batch) -> Problem:
        """The batch as this reasoner puts it to the knowledge base."""
        log_priors = self.log_priors
        if self.balanced:
            log_priors = (
                read_prior(dict.fromkeys(self.kb.concepts, "uniform"), self.columns.counts) | log_priors
            )
        problem = self._problem(data, batch, log_priors, self.limits)
        # A user's function may prefer a labelling of probability zero, so its candidates get finite weights.
        cost = "avg_confidence" if callable(self.dist_func) else self.dist_func
        problem.weigh(cost, self.temperature, self.columns.missing)
        problem.limit_changes(self.max_revision, None if self.use_zoopt else self.require_more_revision)
        return problem

    def abduced(self, data: ListData) -> Targets:
        """The field `abduced_pseudo_label`, with whatever was done to it since it was found."""

        def read(entries: Any, before: Targets | None) -> Targets:
            batch = batch_of(data, self.kb)
            labels = encoded(self.kb, "abduced_pseudo_label", entries, batch) or {}
            usable = ~is_blank(entries) | ((batch.lengths == 0) & (before is None or before.usable))
            return before.revised(labels, usable) if before else Targets.given(labels, usable)

        if (targets := value_of(data, "abduced_pseudo_label", read)) is None:
            raise InputError("abduce_pseudo_label must set the field `abduced_pseudo_label`")
        return targets

    def labels_field(self, targets: Targets, batch: Batch) -> Field:
        return Field(batch, lambda: targets, self._show_labels)

    def _solve(self, problem: Problem, data: ListData) -> Targets:
        if callable(self.dist_func):
            return methods.least_cost(problem, partial(self._costs, self.dist_func, data, problem))
        if self.dist_func != "similarity":
            return methods.likeliest(problem)
        counts, shapes = problem.batch.rows(self.kb), dict.fromkeys(self.kb.groups, (-1,))
        embeddings = value_of(
            data, "embeddings", lambda each, _: from_entries("embeddings", each, shapes, counts)
        )
        if embeddings is None:
            raise InputError(
                'dist_func="similarity" needs the field `embeddings`, which ABLModel.predict sets'
            )
        return methods.most_similar(problem, embeddings)

    def _costs(self, cost: Cost, data: ListData, problem: Problem, example: int, candidates: Arrays) -> Any:
        copies = np.full(len(next(iter(candidates.values()))), example)
        lengths = problem.batch.structures(self.kb)[copies]
        indices = as_entries(
            self.columns.labels_to_model(candidates), self.kb.row_counts(lengths), lists=True
        )
        labels = self.kb.decode_all(candidates, lengths)
        return cost(data[example], labels, indices, problem.results_of(copies, candidates))

    def _abduce(self, data: ListData, batch: Batch) -> Sequence[Any]:
        if type(self).abduce is Reasoner.abduce:  # It would only give each example its part of these.
            return self._offer(data, batch, self.targets(data, batch))
        answers = cache(lambda: self.targets(data, batch))
        given = labellings(self.kb, batch.known, batch) if batch.known else []
        complete = (
            methods.is_complete(self._problem(data, batch, {}, {})) if given else np.zeros(len(batch), bool)
        )
        self._in_turn = data, answers
        try:
            labels = [given[at] if complete[at] else self.abduce(example) for at, example in enumerate(data)]
        finally:
            self._in_turn = None
        del data.abduced_pseudo_label, data.abduced_soft_label
        if answers.cache_info().currsize:
            self._offer(data, batch, answers())
        data.abduced_pseudo_label = labels
        return labels

    def _offer(self, data: ListData, batch: Batch, targets: Targets) -> Field:
        data.abduced_pseudo_label = labels = self.labels_field(targets, batch)
        data.abduced_status = targets.status
        if targets.soft is not None:
            data.abduced_soft_label = Field(
                batch, partial(self.columns.targets_to_model, targets), self.show_soft
            )
        elif "abduced_soft_label" in data:
            del data.abduced_soft_label
        return labels

    def _show_labels(self, targets: Targets, batch: Batch) -> list[Any]:
        entries = self.kb.decode_all(targets.best(), batch.structures(self.kb))
        return [
            entry if usable else [] for entry, usable in zip(entries, targets.usable.tolist(), strict=True)
        ]

    def show_soft(self, targets: Targets, batch: Batch) -> list[Any]:
        soft = {g: rows[..., 1] if g == ATTRIBUTES else rows for g, rows in (targets.soft or {}).items()}
        entries = as_entries(soft, {g: counts * targets.usable for g, counts in batch.rows(self.kb).items()})
        return [
            entry if usable or len(soft) == 1 else []
            for entry, usable in zip(entries, targets.usable, strict=True)
        ]

    def _problem(self, data: ListData, batch: Batch, log_priors: Arrays, options: dict[str, Any]) -> Problem:
        kb, columns = self.kb, self.columns
        predicted = later_value_of(
            data, "pred_pseudo_label", lambda each, _: encoded(kb, "pred_pseudo_label", each, batch)
        )
        if (log_probs := log_probs_in(data, kb, batch, columns.counts)) is None:
            labels = labels_in(data, "pred_pseudo_label", kb, batch)
            if labels is None or self.dist_func in ("confidence", "avg_confidence", "rejection"):
                raise InputError("there is nothing to revise: the examples have no field `pred_prob`")
            log_probs = {g: np.zeros((*rows.shape, len(columns.labels[g]))) for g, rows in labels.items()}
        if log_priors:
            log_probs = aligned(log_probs, batch.rows(kb), log_priors)
        # Correcting asks what the constraints accept with no result, which is no question for that method.
        is_own = getattr(kb, "revises_itself", False) and options.get("observed", True)
        kind = OwnCandidates if is_own else Problem
        return kind(kb, batch, columns.scores_to_kb(log_probs), options, predicted)

    def _plain(self, problem: Problem) -> Problem:
        """The same under the model's own probabilities, with no limit on changes."""
        return type(problem)(self.kb, problem.batch, problem.log_probs, self.limits)

    def _inverted(self, mapping: dict[Any, Any]) -> dict[Any, Any]:
        if len(self.kb.groups) > 1:
            return {group: {value: key for key, value in its.items()} for group, its in mapping.items()}
        return {value: key for key, value in mapping.items()}
