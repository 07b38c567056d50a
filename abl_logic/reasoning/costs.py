"""Costs that do not add up over labels, and so must look at the candidates one by one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from abl_logic.data.labels import label_field
from abl_logic.data.list_data import ListData
from abl_logic.data.packed import Groups, Packed, Rows, as_lists, unpack
from abl_logic.data.queries import Answer
from abl_logic.errors import BudgetError, InputError
from abl_logic.knowledge import Status
from abl_logic.reasoning.columns import Columns
from abl_logic.reasoning.problem import Problem, part_of

Cost = Callable[[ListData, list[Any], list[Any], list[Any]], Any]
MOST_CANDIDATES = 4096
_SIMILARITY_CANDIDATES = 32


def least_cost(problem: Problem, weights: Groups, cost: Cost, columns: Columns) -> tuple[Answer, np.ndarray]:
    """Every candidate of each example, and the position of the one that the user's function prefers."""
    k = 16
    while (ranked := problem.best(weights, k + 1))["found"].max() > k:
        if k >= MOST_CANDIDATES:
            raise BudgetError(
                f"a cost function must see every candidate, and an example has over {MOST_CANDIDATES}: "
                "limit them with max_revision or require_more_revision"
            )
        k *= 16
    chosen = np.zeros(len(ranked["found"]), np.int64)
    for position in np.flatnonzero((ranked["status"] == Status.OPTIMAL) & (ranked["found"] > 1)).tolist():
        found, example = int(ranked["found"][position]), problem.data[position]
        labels, indices = candidates_of(problem, ranked, position, columns)
        costs = np.asarray(cost(example, labels, indices, [getattr(example, "Y", None)] * found), float)
        if costs.shape != (found,) or np.isnan(costs).any():
            raise InputError(
                f"the cost function must give one number for each of {found} candidates, not {costs}"
            )
        chosen[position] = costs.argmin()
    return ranked, chosen


def candidates_of(
    problem: Problem, ranked: Answer, position: int, columns: Columns
) -> tuple[list[Any], list[Any]]:
    """One example's candidates, as values and as the model's columns."""
    found = int(ranked["found"][position])
    groups = {
        group: Rows(ranked["labels", group][position, :found], np.full(found, rows.counts[position]))
        for group, rows in problem.log_probs.items()
    }
    indices = Packed(found, lambda: columns.indices_to_model(groups), as_lists)
    return label_field(problem.kb, found, lambda: groups).items, indices.items


def most_similar(problem: Problem, weights: Groups) -> tuple[Answer, np.ndarray]:
    """Each example's likeliest candidates, and the position of the one that ABLSim chooses."""
    from abl_logic.reasoning.similarity import choose_by_similarity

    if problem.data.raw("embeddings") is None:
        raise InputError('dist_func="similarity" needs the field `embeddings`, which ABLModel.predict sets')
    ranked = problem.best(weights, _SIMILARITY_CANDIDATES)
    ((concept, candidates),) = part_of(ranked, "labels").items()
    embeddings = unpack(problem.data.raw("embeddings"), [concept])[concept]
    scores = np.where(ranked["status"][:, None] == Status.OPTIMAL, ranked["scores"], -np.inf)
    return ranked, choose_by_similarity(embeddings.values, embeddings.counts, candidates, scores)
