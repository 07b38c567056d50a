"""What ABLkit's reasoner offers to a search by ZOOpt. Our own search is exact, and calls none of it."""

from typing import Any

import numpy as np

from abl_logic import utils
from abl_logic.data.structures import ListData


class ZooptHooks:
    kb: Any
    dist_func: Any

    def zoopt_budget(self, symbol_num: int) -> int:
        return 10 * symbol_num

    def zoopt_score(self, symbol_num: int, data_example: ListData, sol: Any) -> float:
        """The least cost of revising just the labels that `sol.get_x()` marks; `symbol_num` if none fits."""
        example, cost = data_example, self.dist_func
        candidates, results = self.kb.revise_at_idx(
            example.pred_pseudo_label, example.Y, example.get("X"), np.flatnonzero(sol.get_x())
        )
        if not candidates:
            return symbol_num
        if cost == "hamming":
            return float(utils.hamming_dist(example.pred_pseudo_label, candidates).min())
        column_of = self.label_to_idx  # type: ignore[attr-defined]
        indices = [[column_of[label] for label in candidate] for candidate in candidates]
        if callable(cost):
            return float(np.min(cost(example, candidates, indices, results)))
        scored = example.embeddings if cost == "similarity" else example.pred_prob
        return float(getattr(utils, f"{cost}_dist")(scored, indices).min())
