"""Abduction: revise a model's predictions into the best labelling that the knowledge base accepts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..data import ranks
from ..data.labels import groups_of, label_field, lengths_of, pack_labels, row_counts
from ..data.list_data import ListData
from ..data.packed import ATTRIBUTES, Groups, Packed, Rows, is_packed, to_log_probs, unpack
from ..data.queries import Answer, Arrays
from ..errors import InputError
from ..knowledge import KnowledgeBase, Status
from ..knowledge.lattice import enumerate_label_assignments, top_k_satisfying
from .alignment import aligned, read_prior
from .columns import Columns
from .costs import Cost, least_cost, most_similar
from .problem import Problem, part_of, total_by_example

__all__ = ["Reasoner", "enumerate_label_assignments", "top_k_satisfying"]

REJECTED = max(Status) + 1  # beside the values of Status in `abduced_status`
ADDITIVE_COSTS = ("confidence", "avg_confidence", "hamming")


@dataclass
class Abduced:
    status: np.ndarray
    labels: Callable[[], Arrays]  # a soft method needs them only if somebody looks
    unknowns: Arrays  # each example's belief [examples, values]
    soft: Arrays | None = None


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

    temperature, picks_one = 1.0, True
    jitter: np.random.Generator | None = None
    """Set early in a restart: Gumbel noise on the weights makes the best labelling a draw among good ones."""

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
        if not callable(dist_func) and dist_func not in (*ADDITIVE_COSTS, "similarity"):
            raise InputError(
                f"dist_func is a function or one of {(*ADDITIVE_COSTS, 'similarity')}, not {dist_func!r}"
            )
        if dist_func == "similarity" and (kb.attributes or len(kb.concepts) > 1):
            raise InputError(f'dist_func="similarity" works on one concept, not on {groups_of(kb)}')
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
        names = (
            "X",
            "Y",
            "facts",
            "pred_prob",
            "pred_pseudo_label",
            "embeddings" * (self.dist_func == "similarity"),
        )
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
        examples = zip(data_examples, given, _is_complete(known), strict=True)
        labels = [labels if complete else self.abduce(example) for example, labels, complete in examples]
        data_examples.abduced_pseudo_label = labels
        return labels

    def batch_correct(self, data_examples: ListData) -> Sequence[Any]:
        """The likeliest labellings that the constraints alone accept; the prediction where there is none."""
        log_probs = self.columns.scores_to_kb(self.log_probs(data_examples))
        problem = Problem(self.kb, data_examples, log_probs, None, observed=False, **self.limits)
        ranked = problem.best(log_probs, 1)
        labels = {
            group: where_examples(ranked["found"] > 0, ranked["labels", group][:, 0], predicted.values)
            for group, predicted in problem.predicted.items()
        }
        return label_field(self.kb, len(data_examples), lambda: problem.labelled(labels))

    def __call__(self, data_examples: ListData) -> Sequence[Any]:
        return self.batch_abduce(data_examples)

    def log_probs(self, data: ListData) -> Groups:
        """The field `pred_prob` as log-probabilities, in the model's columns."""
        field, groups = data.raw("pred_prob"), groups_of(self.kb)
        if is_packed(field):
            return unpack(field, groups)
        if field is None:
            if data.raw("pred_pseudo_label") is None or self.dist_func in ("confidence", "avg_confidence"):
                raise InputError("there is nothing to revise: the examples have no field `pred_prob`")
            return {
                group: rows.holding(np.zeros((*rows.values.shape, len(self.columns.labels[group]))))
                for group, rows in pack_labels(self.kb, data, "pred_pseudo_label").items()
            }
        log_probs = {}
        for (group, rows), counts in zip(
            unpack(field, groups).items(), row_counts(self.kb, lengths_of(data)).values(), strict=True
        ):
            if rows.values.shape[2:] != (self.columns.counts[group],) or (rows.counts != counts).any():
                raise InputError(
                    f"pred_prob needs {self.columns.counts[group]} columns for each input that shows {group}"
                )
            log_probs[group] = rows.holding(to_log_probs(rows.values, yes_no=group == ATTRIBUTES))
        return log_probs

    def problem(self, data: ListData, known: Groups | None) -> tuple[Problem, Groups]:
        """The batch as this reasoner puts it to the knowledge base, and the weights of its labels."""
        log_probs = self.columns.scores_to_kb(aligned(self.log_probs(data), self.log_priors))
        problem = Problem(self.kb, data, log_probs, known, **self.limits)
        # A user's function may prefer a labelling of probability zero, so its candidates get finite weights.
        cost = (
            "avg_confidence"
            if callable(self.dist_func)
            else self.dist_func.replace("similarity", "confidence")
        )
        weights = problem.weights(cost, self.temperature, self.columns.missing)
        if self.jitter is not None and cost == "confidence" and self.picks_one:
            weights = {
                g: w.holding(w.values + self.jitter.gumbel(size=w.values.shape)) for g, w in weights.items()
            }
        problem.limit_changes(self.max_revision, self.require_more_revision, weights)
        return problem, weights

    def _solve(self, problem: Problem, weights: Groups) -> Abduced:
        if callable(self.dist_func):
            return self._choose(*least_cost(problem, weights, self.dist_func, self.columns))
        if self.dist_func == "similarity":
            return self._choose(*most_similar(problem, weights))
        return self._choose(problem.best(weights, 1), 0)

    def _choose(self, ranked: Answer, position: np.ndarray | int) -> Abduced:
        chosen = (slice(None) if isinstance(position, int) else np.arange(len(position)), position)
        unknowns = {
            name: (values[chosen][:, None] == np.arange(len(self.kb.priors[name]))).astype(float)
            for name, values in part_of(ranked, "unknown").items()
        }
        return Abduced(
            ranked["status"], lambda: {g: v[chosen] for g, v in part_of(ranked, "labels").items()}, unknowns
        )

    def _abduce(self, data: ListData, known: Groups | None) -> Packed:
        problem, weights = self.problem(data, known)
        found = self._solve(problem, weights)
        if self.min_confidence or self.min_posterior:
            self._reject(problem, found)
        for name, beliefs in found.unknowns.items():
            setattr(data, f"belief_in_{name}", beliefs * (found.status == Status.OPTIMAL)[:, None])
        if known is not None:
            _keep_complete(known, found)
        size, usable = len(found.status), found.status == Status.OPTIMAL

        def rows(arrays: Arrays) -> Groups:
            return {g: Rows(arrays[g], shown.counts * usable) for g, shown in problem.log_probs.items()}

        best, columns = Packed(size, lambda: rows(found.labels())), self.columns
        data.abduced_status = found.status
        data.abduced_pseudo_label = labels = label_field(self.kb, size, lambda: best.groups)
        if found.soft is not None:
            soft = rows({g: m[..., 1] if g == ATTRIBUTES else m for g, m in found.soft.items()})
            data.abduced_soft_label = Packed(size, lambda: columns.weights_to_model(soft))
            data.proposed_idx = Packed(size, lambda: columns.indices_to_model(best.groups))
        return labels

    def _reject(self, problem: Problem, found: Abduced) -> None:
        found.labels = cache(found.labels)
        labels = problem.labelled(found.labels())
        unsure = np.exp(problem.log_prob_of(labels)) < self.min_confidence
        if self.min_posterior:
            whole = problem.posterior(problem.log_probs, None)
            own = problem.given(labels).posterior(problem.log_probs, None)
            found.status[whole["status"] == Status.BUDGET] = Status.BUDGET
            unsure |= own["log_total"] < whole["log_total"] + np.log(self.min_posterior)
        found.status[unsure & (found.status == Status.OPTIMAL)] = REJECTED


def _is_complete(known: Groups) -> np.ndarray:
    return total_by_example({group: rows.holding(rows.values < 0) for group, rows in known.items()}) == 0


def _keep_complete(known: Groups, found: Abduced) -> None:
    """An example whose labels are all given is trained on as it stands, whatever its result says."""
    complete, abduced = _is_complete(known), found.labels
    found.status[complete] = Status.OPTIMAL
    found.labels = lambda: {
        g: where_examples(complete, known[g].values, labels) for g, labels in abduced().items()
    }
    if found.soft is not None:
        found.soft = {
            group: where_examples(
                complete, known[group].values[..., None] == np.arange(marginals.shape[-1]), marginals
            )
            for group, marginals in found.soft.items()
        }


def where_examples(examples: np.ndarray, these: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.where(examples.reshape(-1, *[1] * (these.ndim - 1)), these, others)
