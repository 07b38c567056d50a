"""DeepProbLog's programs: ProbLog, with choices that networks weigh."""

import heapq
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from abl_logic.dialects.circuits import Circuit
from abl_logic.dialects.clauses import Listing, read_listing
from abl_logic.dialects.model import Compiled, Stock
from abl_logic.dialects.networks import callers
from abl_logic.dialects.neural_calls import Call, Evaluation, call_of
from abl_logic.dialects.neural_clauses import network_of, without_nn
from abl_logic.dialects.neural_queries import Numbering, Query
from abl_logic.dialects.neural_refusals import refuse_tensor_logic
from abl_logic.dialects.neural_weights import neural_log_weights
from abl_logic.dialects.problog import ProbLogProgram
from abl_logic.dialects.program import Inputs, Networks
from abl_logic.dialects.terms import Term, to_prolog
from abl_logic.engines.limits import Limits
from abl_logic.errors import InputError

Planned = TypeVar("Planned")


class _Plan(NamedTuple):
    """A compiled goal, with the call that weighs each of its neural choices."""

    circuit: Circuit
    starts: np.ndarray  # as in `Compiled`, but -1 for a neural choice
    calls: list[Call]


class DeepProbLogProgram(ProbLogProgram):
    """A network's argument is the tensor that `inputs` gives for it, or else the term as a Python value.

    An integer or a name also has the `value` of ProbLog's terms, a string keeps its quotes, and a float is a
    tensor of one number. As in DeepProbLog, the file's evidence does not bear on `log_prob` and `answers`.
    """

    def __init__(self, path: Path, networks: Networks, limits: Limits) -> None:
        super().__init__(path, networks, limits)
        self._numbering = Numbering(self._model.listing.clauses)

    def answers(
        self,
        queries: Sequence[str],
        inputs: Sequence[Inputs] | None = None,
        k: int | None = 1,
        *,
        values: int | None = None,
    ) -> list[dict[str, float]]:
        """For each query with variables, its `k` likeliest instances and their probabilities, best first.

        `k=None` gives all. With `values`, each call of a network may take only that many of its likeliest
        values, as under `k` in DeepProbLog's `Network`. That is no longer exact, but copes with long inputs.
        """
        inputs = self._checked(queries, inputs)
        for name, count in ("k", k), ("values", values):
            if count is not None and not (isinstance(count, int) and count > 0):
                raise InputError(f"{name} must be a positive integer or None, not {count!r}")
        stock, evaluation = self._model.stock(), Evaluation(self._callers)
        with torch.no_grad():
            if values is None:
                found = self._all_instances(stock, queries, inputs)
            else:
                found = self._likely_instances(stock, evaluation, queries, inputs, values)
            plans = [plan for mine in found for _, plan in mine]
            givens = [given for mine, given in zip(found, inputs, strict=True) for _ in mine]
            totals = iter(self._weigh(stock, evaluation, plans, givens).tolist() if plans else ())
        scored = [[(text, total) for text, _ in mine if (total := next(totals)) > -np.inf] for mine in found]
        best = (heapq.nlargest(k or len(mine), mine, key=lambda pair: pair[1]) for mine in scored)
        return [{text: float(np.exp(total)) for text, total in mine} for mine in best]

    def _listing(self) -> Listing:
        listing = read_listing(self.path, ["lists"])
        names = [name for clause in listing.clauses if (name := network_of(clause))]
        refuse_tensor_logic(listing.clauses)
        self._callers = callers(self.path, names, self.networks)
        return replace(listing, clauses=[*map(without_nn, listing.clauses)])

    def _log_prob(self, queries: Sequence[str], inputs: Sequence[Inputs]) -> Tensor:
        stock = self._model.stock()
        plans = self._kept(stock, queries, inputs, partial(self._model.compile, stock), _plan)
        return self._weigh(stock, Evaluation(self._callers), plans, inputs)

    def _all_instances(
        self, stock: Stock, queries: Sequence[str], inputs: Sequence[Inputs]
    ) -> list[list[tuple[str, _Plan]]]:
        def instances(goals: list[Term]) -> list[Any]:
            return [found for _, found in self._model.instances(stock, [(goal, None) for goal in goals])]

        return self._kept(stock, queries, inputs, instances, _plans)

    def _kept(
        self,
        stock: Stock,
        texts: Sequence[str],
        inputs: Sequence[Inputs],
        build: Callable[[list[Term]], list[Any]],
        plan: Callable[[Stock, Any, Query], Planned],
    ) -> list[Planned]:
        """Each goal is built once, and planned once for each way to name its inputs."""
        known = stock.derived
        examples: list[Any] = [(plan, text, *given) for text, given in zip(texts, inputs, strict=True)]
        with suppress(KeyError):
            return [*map(known.__getitem__, examples)]
        new = {
            each: self._numbering.query(each[1], each[2:])
            for each in dict.fromkeys(examples)
            if each not in known
        }
        names = {each: ("goal", plan, to_prolog(query.goal)) for each, query in new.items()}
        goals = {name: new[each].goal for each, name in names.items() if name not in known}
        known.update(zip(goals, build([*goals.values()]), strict=True))
        known.update({each: plan(stock, known[names[each]], query) for each, query in new.items()})
        return [*map(known.__getitem__, examples)]

    def _likely_instances(
        self,
        stock: Stock,
        evaluation: Evaluation,
        texts: Sequence[str],
        inputs: Sequence[Inputs],
        values: int,
    ) -> list[list[tuple[str, _Plan]]]:
        """Grounding and networks take turns, since what one call gives decides which others are needed."""
        queries = [*map(self._numbering.query, texts, inputs)]
        offered: list[list[tuple[Term, tuple[int, ...]]]] = [[] for _ in queries]
        found: dict[int, list[tuple[str, _Plan]]] = {}
        ranked: dict[int, list[int]] = {}  # by call
        while rows := [row for row in range(len(queries)) if row not in found]:
            replies = self._model.instances(stock, [(queries[row].goal, offered[row]) for row in rows])
            asked, ranked_blocks = [], len(evaluation.blocks)
            for row, (lacking, answers) in zip(rows, replies, strict=True):
                for mark in lacking:
                    call = call_of(mark, queries[row].keys, stock.derived)
                    asked.append((row, mark, evaluation.number(call, inputs[row])))
                if not lacking:
                    found[row] = _plans(stock, answers, queries[row])
            evaluation.run()
            orders = (
                each.argsort(dim=1, descending=True, stable=True)
                for each in evaluation.blocks[ranked_blocks:]
            )
            new = [order for each in orders for order in each[:, :values].tolist()]
            ranked.update(zip([*evaluation.starts][len(ranked) :], new, strict=True))
            for row, mark, number in asked:
                offered[row].append((mark, tuple(ranked[number])))
        return [found[row] for row in range(len(queries))]

    def _weigh(
        self, stock: Stock, evaluation: Evaluation, plans: Sequence[_Plan], inputs: Sequence[Inputs]
    ) -> Tensor:
        number = evaluation.number
        numbers = [
            number(call, given) for plan, given in zip(plans, inputs, strict=True) for call in plan.calls
        ]
        evaluation.run()
        base, (circuits, rows, _) = self._weights(stock), zip(*plans, strict=True)
        flat, counts = np.concatenate(rows), np.array([*map(len, rows)])
        flat[flat < 0] = np.array([*map(evaluation.starts.__getitem__, numbers)], np.int64) + len(base)
        starts = np.zeros((len(plans), counts.max()), np.int64)
        starts[np.arange(starts.shape[1]) < counts[:, None]] = flat
        return neural_log_weights(stock.forest, circuits, base, evaluation, starts)


def _plan(stock: Stock, compiled: Compiled, query: Query) -> _Plan:
    starts = compiled.starts.copy()
    starts[[at for at, _ in compiled.outside]] = -1
    stock.charge(200 * len(starts))
    calls = [call_of(choice.arguments[0], query.keys, stock.derived) for _, choice in compiled.outside]
    return _Plan(compiled.circuit, starts, calls)


def _plans(stock: Stock, answers: Sequence[tuple[Term, Compiled]], query: Query) -> list[tuple[str, _Plan]]:
    return [(query.text(term), _plan(stock, compiled, query)) for term, compiled in answers]
