"""Searching one example's labellings with no knowledge base, only a test."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from abl_logic.engines.solver.lattice import Trials, cheapest_first
from abl_logic.engines.solver.searcher import Task
from abl_logic.errors import InputError
from abl_logic.knowledge.values import as_array


class Satisfying(tuple[list[list[Any]], list[float]]):
    """Unpacks as (labellings, their joint probabilities)."""

    status: str
    """`optimal`; `budget` if `max_iter` ended the search; or `impossible`."""
    is_fallback: bool
    """The one labelling is the most probable of all, and does not pass the test."""


def enumerate_label_assignments(
    pred_prob: Any, max_iter: int | None = 10000
) -> Iterator[tuple[list[int], float, list[float]]]:
    """The labellings of [inputs, values] that have any probability, most probable first.

    Each comes as its column indices, its joint probability and its labels' probabilities.
    """
    probs, costs = _read(pred_prob)
    for choice in islice(cheapest_first(costs.tolist()), max_iter):
        chosen = probs[np.arange(len(probs)), choice].tolist()
        yield list(choice), math.prod(chosen), chosen


def top_k_satisfying(
    pred_prob: Any,
    predicate: Callable[[list[Any]], bool],
    top_k: int = 1,
    max_iter: int | None = 10000,
    idx_to_label: Mapping[int, Any] | None = None,
    *,
    fallback: bool = False,
) -> Satisfying:
    """The most probable labellings that pass `predicate`; if none does, with `fallback` the best of all."""
    if top_k < 1:
        raise InputError(f"top_k must be 1 or more, not {top_k!r}")

    def labels(choice: tuple[int, ...]) -> list[Any]:
        return [idx_to_label[at] for at in choice] if idx_to_label else list(choice)

    probs, costs = _read(pred_prob)
    trials = Trials([probs.shape[1]] * len(probs), lambda choice, _: predicate(labels(choice)), max_iter)
    finished, found = trials.best(Task([], top_k, math.inf, costs=costs.ravel().tolist()))
    choices = found or ([tuple(probs.argmax(axis=1).tolist())] if fallback else [])
    joint = [probs[np.arange(len(probs)), choice].prod().item() for choice in choices]
    answer = Satisfying(([labels(choice) for choice in choices], joint))
    answer.status = "budget" if not finished else "optimal" if found else "impossible"
    answer.is_fallback = fallback and not found
    return answer


def _read(pred_prob: Any) -> tuple[np.ndarray, np.ndarray]:
    probs = as_array(pred_prob).astype(np.float64)
    if probs.ndim != 2 or not probs.size or not (probs.min() >= 0 and probs.max() < np.inf):
        raise InputError(f"pred_prob must hold probabilities in the shape [inputs, values], not {probs!r}")
    with np.errstate(divide="ignore"):
        return probs, -np.log(probs)
