"""Verification learning: the likeliest few labellings that a verifier accepts, with no result needed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.labels import label_field
from ..data.list_data import ListData
from ..data.packed import Groups, Packed, Rows, as_lists
from ..errors import InputError
from ..knowledge import KnowledgeBase, Status
from .problem import Problem
from .reasoner import Abduced, Reasoner


class VerificationReasoner(Reasoner):
    """Finds the best `top_k` labellings of predictions aligned to `prior` (None turns that off).

    `max_iter` caps the labellings tried where a Python or Prolog knowledge base is searched by trial. The
    other options are those of `Reasoner`.
    """

    def __init__(
        self,
        kb: KnowledgeBase,
        top_k: int = 1,
        max_iter: int | None = None,
        idx_to_label: dict[Any, Any] | None = None,
        *,
        prior: Any = "uniform",
        **options: Any,
    ) -> None:
        super().__init__(kb, "confidence", idx_to_label, prior=prior, **options)
        if top_k < 1 or (max_iter is not None and max_iter < 1):
            raise InputError(f"top_k and max_iter must be positive, not {top_k} and {max_iter}")
        self.top_k = top_k
        self.limits["max_iter"] = max_iter

    def top_k_candidates(self, pred_prob: Any, y: Any = None) -> tuple[list[Any], list[float]]:
        """One example's best labellings and their joint probabilities. One example is not aligned."""
        example = ListData(pred_prob=[pred_prob], Y=[y])
        log_probs = self.columns.scores_to_kb(self.log_probs(example))
        self._solve(Problem(self.kb, example, log_probs, None, **self.limits), log_probs)
        return self._listed(example)[0], example.top_k_probs[0]

    def batch_top_k(self, data_examples: ListData) -> list[list[Any]]:
        """Set `top_k_candidates` and `top_k_probs`, and return the first."""
        self._solve(*self.problem(data_examples, None))
        return self._listed(data_examples)

    def runners_up(self, data_examples: ListData) -> list[Sequence[Any]]:
        """After `batch_abduce`: the second best labellings, then the third...; [] where none is left."""
        fields = (data_examples.raw(f"candidate_{place}") for place in range(1, self.top_k))
        return [field for field in fields if field is not None]

    def _solve(self, problem: Problem, weights: Groups) -> Abduced:
        ranked = problem.best(weights, self.top_k)
        found = ranked["found"] * (ranked["status"] == Status.OPTIMAL)
        data, size = problem.data, len(found)
        data.candidate_log_probs = np.where(np.arange(self.top_k) < found[:, None], ranked["scores"], -np.inf)
        for place in range(self.top_k):
            groups = {
                group: Rows(ranked["labels", group][:, place], rows.counts * (found > place))
                for group, rows in weights.items()
            }
            setattr(data, f"candidate_{place}", label_field(self.kb, size, groups.copy))
        probs = Rows(np.exp(data.candidate_log_probs), found)
        data.top_k_probs = Packed(size, lambda: {"": probs}, as_lists)
        return self._choose(ranked, 0)

    def _listed(self, data: ListData) -> list[list[Any]]:
        places = zip(data.candidate_0, *self.runners_up(data), strict=True)
        data.top_k_candidates = [[labels for labels in example if labels] for example in places]
        return data.top_k_candidates
