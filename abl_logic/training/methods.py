"""The learning methods. Each is a function from a batch's problem to its targets."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from abl_logic.data import ranks
from abl_logic.data.rows import Arrays, choose
from abl_logic.data.targets import REJECTED, USABLE, Targets, certain
from abl_logic.errors import BudgetError, InputError
from abl_logic.knowledge import Ranked, Status
from abl_logic.knowledge.values import as_array
from abl_logic.training.problem import Problem

MOST_CANDIDATES = 4096
_SIMILARITY_CANDIDATES = 32


def likeliest(problem: Problem) -> Targets:
    return _chosen(problem, problem.best(1))


def softly(problem: Problem, k: int | None) -> Targets:
    """The marginals of the best k labellings, or of all."""
    found, remembered = problem.posterior(k), list[Arrays]()

    def best() -> Arrays:
        if not remembered:
            with ranks.working(together=False):  # The other ranks' users may not be looking.
                remembered.append(likeliest(problem).best())
        return remembered[0]

    return Targets(found.status, best, found.marginals, found.unknowns)


def in_turn(problem: Problem, k: int, min_ratio: float) -> Targets:
    """The best k labellings. The best stands in for one that is missing, or under `min_ratio` of it."""
    ranked = problem.best(k)
    with np.errstate(divide="ignore"):
        rivals = (ranked.scores > -np.inf) & (ranked.scores >= ranked.scores[:, :1] + np.log(min_ratio))
    runners_up = [_chosen(problem, ranked, place * rivals[:, place]).best() for place in range(1, k)]
    return _chosen(problem, ranked)._replace(runners_up=runners_up)


def least_cost(problem: Problem, costs_of: Callable[[int, Arrays], Any]) -> Targets:
    """The labelling that a user's function prefers. It gets an example's position and all its candidates."""
    k = 16
    while (ranked := problem.best(k + 1)).found.max() > k:
        if k >= MOST_CANDIDATES:
            raise BudgetError(
                f"a cost function must see every candidate, and an example has over {MOST_CANDIDATES}: "
                "limit them with max_revision or require_more_revision"
            )
        k *= 16
    chosen = np.zeros(len(ranked.found), np.int64)
    for example in np.flatnonzero((ranked.status == USABLE) & (ranked.found > 1)).tolist():
        found = int(ranked.found[example])
        costs = as_array(
            costs_of(example, {g: rows[example, :found] for g, rows in ranked.labels.items()}), float
        )
        if costs.shape != (found,) or np.isnan(costs).any():
            raise InputError(
                f"the cost function must give one number for each of {found} candidates, not {costs}"
            )
        chosen[example] = costs.argmin()
    return _chosen(problem, ranked, chosen)


def most_similar(problem: Problem, embeddings: Arrays) -> Targets:
    """ABLSim's choice among each example's likeliest candidates."""
    from abl_logic.training.similarity import choose_by_similarity

    ranked = problem.best(_SIMILARITY_CANDIDATES)
    ((concept, candidates),) = ranked.labels.items()
    counts = problem.batch.rows(problem.kb)[concept]
    scores = np.where(ranked.status[:, None] == USABLE, ranked.scores, -np.inf)
    return _chosen(problem, ranked, choose_by_similarity(embeddings[concept], counts, candidates, scores))


def without_doubtful(
    problem: Problem, whole: Problem, targets: Targets, min_confidence: float, min_posterior: float
) -> Targets:
    """Reject a labelling that is less likely than so, under the model or given the result in `whole`."""
    labels, status = targets.best(), targets.status.copy()
    chosen = {g: np.take_along_axis(rows, labels[g][..., None], -1) for g, rows in problem.log_probs.items()}
    doubtful = np.exp(problem.total(chosen)) < min_confidence
    if min_posterior:
        every, own = whole.posterior(None), whole.posterior(None, given=labels)
        status[every.status == Status.BUDGET] = Status.BUDGET
        doubtful |= own.log_total < every.log_total + np.log(min_posterior)
    status[doubtful & targets.usable & (status != Status.BUDGET)] = REJECTED
    return targets._replace(status=status)


def with_complete(problem: Problem, targets: Targets) -> Targets:
    """An example whose labels are all given is trained on as it stands, whatever its result says."""
    if (known := problem.known) is None:
        return targets
    complete = is_complete(problem)
    return Targets(
        np.where(complete, USABLE, targets.status),
        cache(lambda: choose(complete, known, targets.best())),
        targets.soft and choose(complete, certain(known, targets.soft), targets.soft),
        targets.beliefs,
        [choose(complete, known, labels) for labels in targets.runners_up],
    )


def is_complete(problem: Problem) -> np.ndarray:
    return problem.total({group: rows < 0 for group, rows in (problem.known or {}).items()}) == 0


def _chosen(problem: Problem, ranked: Ranked, place: np.ndarray | int = 0) -> Targets:
    at = (slice(None) if isinstance(place, int) else np.arange(len(place)), place)
    labels = {group: candidates[at] for group, candidates in ranked.labels.items()}
    beliefs = {
        name: values[at][:, None] == np.arange(len(problem.kb.priors[name]))
        for name, values in ranked.unknowns.items()
        if name in problem.kb.priors
    }
    return Targets(ranked.status, labels.copy, None, beliefs)
