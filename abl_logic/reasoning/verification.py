"""Verification learning: the likeliest few labellings that a verifier accepts, with no result needed."""

from typing import Any

import numpy as np

from abl_logic.data.fields import batch_of
from abl_logic.data.structures import ListData
from abl_logic.data.targets import Targets
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.reasoning.reasoner import Reasoner
from abl_logic.training import methods
from abl_logic.training.problem import Problem


class VerificationReasoner(Reasoner):
    """Finds the best `top_k` labellings of predictions aligned to `prior` (None turns that off).

    min_ratio: a runner-up is trained on only if it is at least this many times as likely as the best one.
        At 0, a network that reads everything right is still taught `top_k` - 1 wrong labellings.
    max_iter: the most labellings to try, where a Python knowledge base is searched by trial.
    The other options are those of `Reasoner`.

    Each segment is fitted `top_k` times, so size the scheduler for that.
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
        self._list(example, self._problem(example, batch_of(example, self.kb), {}, self.limits))
        return example.top_k_candidates[0], example.top_k_probs[0]

    def batch_top_k(self, data_examples: ListData) -> list[list[Any]]:
        """Set `top_k_candidates` and their `top_k_probs`, as aligned, and return the first."""
        self._list(data_examples, self.problem(data_examples, batch_of(data_examples, self.kb)))
        return data_examples.top_k_candidates

    def _solve(self, problem: Problem, data: ListData) -> Targets:
        return methods.in_turn(problem, self.top_k, self.min_ratio)

    def _list(self, data: ListData, problem: Problem) -> None:
        ranked = problem.best(self.top_k)
        for name, lists in (
            ("top_k_candidates", self.kb.decode_all(ranked.labels, problem.batch.structures(self.kb))),
            ("top_k_probs", np.exp(ranked.scores).tolist()),
        ):
            data[name] = [each[:found] for each, found in zip(lists, ranked.found.tolist(), strict=True)]
