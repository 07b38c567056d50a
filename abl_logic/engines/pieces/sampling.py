"""Estimates and bounds that need no pieces, only a solver: for any language, and for what cannot be cut."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from abl_logic.engines.engine import Engine, Request, Status

_BEST, _DRAWS, _DRAWS_AT_ONCE, _ENOUGH_HITS = 16, 512, 32, 4
_GROWTH, _MOST_LABELS = 4, 1 << 22
_POWERS = np.linspace(0, 1, 21)[:, None]
_TIES = 1e-2  # A solver's weights are rounded, by far less than this share of what a labelling pays.


def weighted(
    solver: Engine, example: Request, random: np.random.Generator
) -> tuple[int, np.ndarray, np.ndarray]:
    """A status, and consistent labellings with the log of the weight that each stands for.

    The best few stand for themselves. For the rest stand those that prove consistent among many drawn from
    the weights alone, so the total is right on average, however thinly the weight is spread.
    """
    deadline = time.monotonic() + example.budget
    (status,), (best,), (scores,) = solver.best(replace(example, budget=example.budget / 2), _BEST)
    best, scores = best[scores > -np.inf], scores[scores > -np.inf]
    if status != Status.BUDGET and len(best) < _BEST:
        return status, best, scores
    seen, others, tried = set(map(tuple, best.tolist())), list[list[int]](), 0
    for count, fitting in _trials(solver, example, random, deadline):
        others += [row for row in fitting if tuple(row) not in seen]
        tried += count
        if tried >= (_DRAWS if others else _DRAWS_AT_ONCE):  # With none, the rest is too rare to be met.
            break
    everything = np.logaddexp.reduceat(solver.open_weights(example)[0], solver.offsets[: solver.scored]).sum()
    scores = np.append(scores, np.full(len(others), everything - np.log(max(tried, 1))))
    labellings = np.concatenate([best, np.array(others, np.int64).reshape(-1, solver.scored)])
    return Status.APPROXIMATE if len(scores) else Status.BUDGET, labellings, scores


def is_likely(solver: Engine, example: Request) -> bool:
    """Whether enough of the labellings that the weights favour are consistent for `weighted` to do well."""
    tried, hits, deadline = 0, 0, time.monotonic() + example.budget / 4
    for count, fitting in _trials(solver, example, np.random.default_rng(1), deadline):
        tried, hits = tried + count, hits + len(fitting)
        if tried >= _DRAWS_AT_ONCE or hits >= _ENOUGH_HITS:
            break
    return hits >= _ENOUGH_HITS


def _trials(
    solver: Engine, example: Request, random: np.random.Generator, deadline: float
) -> Iterator[tuple[int, list[list[int]]]]:
    """Again and again, a number of labellings drawn from the weights alone, and the consistent ones."""
    rows, count = np.split(solver.open_weights(example)[0], solver.offsets[1 : solver.scored]), 2
    if not all(row.max() > -np.inf for row in rows):
        return
    while (left := deadline - time.monotonic()) > 0:
        draws = np.column_stack([(row + random.gumbel(size=(count, len(row)))).argmax(1) for row in rows])
        trials = replace(example[np.zeros(count, int)], budget=left / count)
        trials.given[:, : solver.scored] = draws
        fitting = solver.holds(trials)[0] == Status.OPTIMAL
        if trials.around is not None:
            fitting &= (draws[:, : trials.around.shape[1]] != trials.around).sum(1) <= trials.allowance
        yield count, draws[fitting].tolist()
        count = min(_GROWTH * count, _DRAWS_AT_ONCE)


def estimate(solver: Engine, request: Request, direction: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    """A `posterior` or, with a direction, covariances in place of its marginals.

    The draws are seeded, so an example's answer is the same each time.
    """
    statuses, totals = np.empty(len(request), np.int8), np.empty(len(request))
    marginals = np.zeros(request.weights.shape)
    for row in np.arange(len(request))[:, None]:
        statuses[row], labellings, scores = weighted(solver, request[row], np.random.default_rng(0))
        mine = None if direction is None else direction[row]
        totals[row], marginals[row] = solver.over(labellings[None], scores[None], mine)
    return statuses, totals, marginals


def bounds(solver: Engine, example: Request, deadline: float) -> Iterator[tuple[float, float]]:
    """Ever tighter bounds on the log of one example's total weight, from ever more of its best labellings.

    Any other weighs w <= t, the weight of the last of them, so w <= w^p * t^(1 - p) for any p from 0 to 1;
    and the sum of w^p over all labellings is a product over the variables.
    """
    (weights,), starts = solver.open_weights(example), solver.offsets[: solver.scored]
    powers = np.where(weights > -np.inf, _POWERS * np.nan_to_num(weights), -np.inf)
    sums, top = np.logaddexp.reduceat(powers, starts, 1).sum(1), np.maximum.reduceat(weights, starts).sum()
    yield -np.inf, sums[-1]
    k = 1
    while (left := deadline - time.monotonic()) > 0 and k * solver.scored <= _MOST_LABELS:
        (status,), _, (scores,) = solver.best(replace(example, budget=left), k)
        found, last = np.logaddexp.reduce(scores), scores[-1]
        if status == Status.BUDGET or last == -np.inf:
            yield found, np.inf if status == Status.BUDGET else found
            return
        last += _TIES * (1 + top - last)
        yield found, np.logaddexp(found, (sums + (1 - _POWERS[:, 0]) * last).min())
        k *= _GROWTH
