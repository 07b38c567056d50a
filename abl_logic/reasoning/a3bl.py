"""Ambiguity-aware abduction: a soft label from many consistent labellings instead of one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from abl_logic.data.structures import ListData
from abl_logic.data.targets import Targets
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.values import as_array
from abl_logic.reasoning.reasoner import ADDITIVE_COSTS, Reasoner
from abl_logic.training import methods
from abl_logic.training.problem import Problem


class A3BLReasoner(Reasoner):
    """Also sets `abduced_soft_label`: each label's share of the weight of the best `topK` labellings.

    `topK=None` (or -1) takes them all, which by default gives the exact posterior. A labelling weighs
    (product of p) ** (1 / temperature), by default at temperature 1; with `dist_func="avg_confidence"` it
    weighs exp(sum of p / temperature), by default at 0.2. With `approximate`, all of them are
    summed by an estimate where the exact sum is not cheap. The other options are those of `Reasoner`.

    The loss must take probabilities as targets, as `nn.CrossEntropyLoss` does.
    """

    def __init__(
        self,
        kb: KnowledgeBase,
        dist_func: str = "confidence",
        idx_to_label: dict[Any, Any] | None = None,
        max_revision: int | float = -1,
        require_more_revision: int | None = None,
        use_zoopt: bool = False,
        topK: int | None = 16,
        temperature: float | None = None,
        multi_label: bool = False,
        approximate: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(
            kb, dist_func, idx_to_label, max_revision, require_more_revision, use_zoopt, **options
        )
        if self.dist_func not in ADDITIVE_COSTS:
            raise InputError(f"soft labels need one of the costs {ADDITIVE_COSTS}, not {self.dist_func!r}")
        self.multi_label = bool(multi_label)  # Whatever it says, the targets follow the model.
        if approximate:
            self.limits["approximate"] = True
        self.topK = None if topK == -1 else topK
        self.temperature = (
            (1.0 if self.dist_func in ("confidence", "rejection") else 0.2)
            if temperature is None
            else temperature
        )
        if not self.temperature > 0 or (self.topK is not None and self.topK < 1):
            raise InputError(f"topK and temperature must be positive, not {topK} and {temperature}")

    def aggregate(self, candidates: Sequence[Any], candidate_probs: Sequence[float]) -> list[Any]:
        """For each input, a tensor of the weight that these candidates, as columns, give each value."""
        (values,) = self.columns.counts.values()
        return list(_weighted(np.eye(values)[as_array(candidates)], candidate_probs))

    def multi_label_aggregate(self, candidates: Sequence[Any], candidate_probs: Sequence[float]) -> list[Any]:
        """A list of one tensor: for each yes/no label, the weight of the candidates in which it is 1."""
        return [_weighted(as_array(candidates) == 1, candidate_probs)]

    def _solve(self, problem: Problem, data: ListData) -> Targets:
        return methods.softly(problem, self.topK)


def _weighted(candidates: np.ndarray, weights: Sequence[float]) -> Any:
    import torch  # Reasoning alone does not wait for it.

    return torch.from_numpy(np.tensordot(as_array(weights), candidates, 1)).float()
