"""Verification learning: the likeliest few labellings that a verifier accepts, with no result needed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from abl_logic.data.labels import label_field, pack_labels
from abl_logic.data.list_data import ListData
from abl_logic.data.packed import Groups, Rows, as_lists
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.reasoning.abduced import Abduced, where_examples
from abl_logic.reasoning.costs import candidates_of
from abl_logic.reasoning.problem import Problem, part_of, total_by_example
from abl_logic.reasoning.reasoner import Reasoner


class VerificationReasoner(Reasoner):
    """Finds the best `top_k` labellings of predictions aligned to `prior` (None turns that off).

    min_ratio: a runner-up is trained on only if it is at least this many times as likely as the best one.
        At 0, a network that reads everything right is still taught `top_k` - 1 wrong labellings.
    max_iter: the most labellings to try, where a Python knowledge base is searched by trial.
    The other options are those of `Reasoner`.
    """

    def __init__(
        self,
        kb: KnowledgeBase,
        top_k: int = 1,
        max_iter: int | None = None,
        idx_to_label: dict[Any, Any] | None = None,
        *,
        prior: Any = "uniform",
        min_ratio: float = 0.5,
        **options: Any,
    ) -> None:
        super().__init__(kb, "confidence", idx_to_label, prior=prior, **options)
        if top_k < 1 or (max_iter is not None and max_iter < 1):
            raise InputError(f"top_k and max_iter must be positive, not {top_k} and {max_iter}")
        if not 0 <= min_ratio <= 1:
            raise InputError(f"min_ratio lies from 0 to 1, not {min_ratio}")
        self.top_k, self.min_ratio = top_k, min_ratio
        self.limits["max_iter"] = max_iter

    def top_k_candidates(self, pred_prob: Any, y: Any = None) -> tuple[list[Any], list[float]]:
        """One example's best labellings and their joint probabilities. One example is not aligned."""
        example = ListData(pred_prob=[pred_prob], Y=[y])
        log_probs = self.columns.scores_to_kb(self.log_probs(example))
        self._list(Problem(self.kb, example, log_probs, None, **self.limits), log_probs)
        return example.top_k_candidates[0], example.top_k_probs[0]

    def batch_top_k(self, data_examples: ListData) -> list[list[Any]]:
        """Set `top_k_candidates` and their `top_k_probs`, as aligned, and return the first."""
        self._list(*self.problem(data_examples, None))
        return data_examples.top_k_candidates

    def runners_up(self, data_examples: ListData) -> list[Sequence[Any]]:
        """After `batch_abduce`, the labellings for the second fit, the third, and so on.

        Where a runner-up is missing or too unlikely, or the best labelling was edited, that one stands in.
        """
        best = pack_labels(self.kb, data_examples, "abduced_pseudo_label")
        if "candidate_0" not in data_examples:
            return [label_field(self.kb, len(data_examples), best.copy)] * (self.top_k - 1)
        first, *others = (data_examples.raw(f"candidate_{place}").groups for place in range(self.top_k))
        edited = (
            total_by_example({g: rows.holding(rows.values != first[g].values) for g, rows in best.items()})
            > 0
        )
        labellings = (
            {
                g: rows.holding(where_examples(edited, rows.values, other[g].values))
                for g, rows in best.items()
            }
            for other in others
        )
        return [label_field(self.kb, len(data_examples), groups.copy) for groups in labellings]

    def _solve(self, problem: Problem, weights: Groups) -> Abduced:
        ranked = problem.best(weights, self.top_k)
        scores, examples = ranked["scores"], np.arange(len(ranked["scores"]))
        with np.errstate(divide="ignore"):
            rivals = (scores > -np.inf) & (scores >= scores[:, :1] + np.log(self.min_ratio))
        for place in range(self.top_k):
            chosen = {
                g: labels[examples, place * rivals[:, place]]
                for g, labels in part_of(ranked, "labels").items()
            }
            setattr(
                problem.data,
                f"candidate_{place}",
                label_field(self.kb, len(scores), problem.labelled(chosen).copy),
            )
        return Abduced.chosen(problem, ranked)

    def _list(self, problem: Problem, weights: Groups) -> None:
        ranked = problem.best(weights, self.top_k)
        examples = range(len(ranked["found"]))
        problem.data.top_k_candidates = [
            candidates_of(problem, ranked, at, self.columns)[0] for at in examples
        ]
        problem.data.top_k_probs = as_lists("", Rows(np.exp(ranked["scores"]), ranked["found"]))
