"""A ProbLog listing whose goals are compiled as they are asked for. It needs no torch."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from abl_logic.dialects.circuits import Circuit, Sweep, sweep
from abl_logic.dialects.clauses import Listing
from abl_logic.dialects.grounder import Choice, Offered
from abl_logic.dialects.learnable import Learnable, learnables, with_outside
from abl_logic.dialects.service import Service, Worlds
from abl_logic.dialects.terms import Term
from abl_logic.engines.limits import Limits
from abl_logic.engines.programs.forest import Tree
from abl_logic.engines.programs.library import Shelf
from abl_logic.engines.worker import Worker
from abl_logic.errors import AblError, BudgetError, KnowledgeError


class Compiled(NamedTuple):
    """A goal. The weights lie in one flat array: the learnable ones, the fixed ones, and any others."""

    circuit: Circuit
    starts: np.ndarray  # for each choice, where its weights begin; 0 for those that are `outside`
    outside: tuple[
        tuple[int, Choice], ...
    ]  # the choices that are neither fixed nor learnable, by their place


class Stock(Shelf):
    """The compiled goals, and the fixed weights that they use."""

    def __init__(self, learned: int) -> None:
        super().__init__()
        self.fixed = np.empty(0)
        self._learned, self._starts, self._weights = learned, dict[tuple[float, ...], int](), list[float]()

    def start_of(self, weights: tuple[float, ...]) -> int:
        if (start := self._starts.get(weights)) is None:
            start = self._starts[weights] = self._learned + len(self._weights)
            self._weights += weights
        return start

    def settle(self) -> None:
        if len(self.fixed) < len(self._weights):
            self.fixed = np.append(self.fixed, self._weights[len(self.fixed) :])


class Model:
    def __init__(self, path: Path, listing: Listing, limits: Limits) -> None:
        self.path, self.listing, self._limits = path, with_outside(listing), limits
        self._worker = Worker(partial(Service, path, self.listing, limits), str(path), limits, reusable=True)
        self.learnables: list[Learnable] = learnables(
            self.listing, lambda expressions: self._worker.call("values", expressions, doing="loading")
        )
        ends = np.cumsum([0, *(len(each.weights) for each in self.learnables)]).tolist()
        self._learned_at = {each.clause: start for each, start in zip(self.learnables, ends, strict=False)}
        self._learned: int = ends[-1]
        self._stock, self._lock = Stock(self._learned), threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_stock": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _stock=Stock(state["_learned"]), _lock=threading.RLock())

    def stock(self) -> Stock:
        """Take it once a batch. A full one is put aside whole, and stays valid for whoever holds it."""
        if self._stock.size > self._limits.cache_gb * 2**30:
            self._stock = Stock(self._learned)
        return self._stock

    def compile(self, stock: Stock, goals: Sequence[Term], with_evidence: bool = False) -> list[Compiled]:
        """Nothing is looked up here: keep what it gives in `stock.derived`."""
        with self._lock:
            return self._in_turns(stock, goals, "goals", with_evidence)

    def instances(
        self, stock: Stock, tasks: Sequence[tuple[Term, Offered | None]]
    ) -> list[tuple[list[Term], list[tuple[Term, Compiled]]]]:
        """As `Service.instances`, with no evidence."""
        with self._lock:
            found = [
                (lacking, [(term, self._stocked(stock, worlds)) for term, worlds in answers])
                for lacking, answers in self._replies(tasks, "instances")
            ]
            stock.settle()
            return found

    def probabilities(self, learned: np.ndarray) -> dict[str, float]:
        """Of the file's queries, given its evidence and these learnable weights."""
        stock = self.stock()
        with self._lock:
            if "queries" not in stock.derived:
                stock.derived["queries"] = self._queries(stock)
        evidence, queries = stock.derived["queries"]
        with np.errstate(divide="ignore"):
            scores = np.log(np.append(learned, stock.fixed))

        def swept(goal: Compiled) -> Sweep:
            if goal.outside:
                raise KnowledgeError(f"{self.path}: its queries call networks, so they need log_prob")
            return sweep(stock.forest, [goal.circuit], scores, [goal.starts])

        (total,), _, (shares,) = swept(evidence)
        self.check_evidence(total)
        true = shares[np.cumsum(evidence.circuit.sizes) - 1]
        found = (
            true[each] if isinstance(each, int) else np.exp(swept(each).totals[0] - total)
            for each in queries.values()
        )
        return {name: min(1.0, float(each)) for name, each in zip(queries, found, strict=True)}

    def _queries(self, stock: Stock) -> tuple[Compiled, Mapping[str, int | Compiled]]:
        """The evidence, and for each query its variable in that circuit, or else a circuit of its own."""
        names = self._worker.call("queries", doing="grounding the queries")
        with suppress(BudgetError):
            if found := self._worker.call("together", doing="compiling the queries"):
                evidence = self._stocked(stock, found[0])
                stock.settle()
                return evidence, found[1]
        (evidence,) = self.compile(stock, ["true"], with_evidence=True)
        return evidence, dict(zip(names, self._in_turns(stock, names, "one_by_one"), strict=True))

    def check_evidence(self, log_probability: float) -> None:
        if log_probability == -np.inf:
            raise KnowledgeError(f"{self.path}: the evidence is inconsistent: its probability is 0")

    def _in_turns(self, stock: Stock, tasks: Sequence[Any], method: str, *more: object) -> list[Compiled]:
        done = [self._stocked(stock, reply) for reply in self._replies(tasks, method, *more)]
        stock.settle()
        return done

    def _replies(self, tasks: Sequence[Any], method: str, *more: object) -> list[Any]:
        done: list[Any] = []
        while len(done) < len(tasks):
            for reply in self._worker.call(
                method, tasks[len(done) :], *more, doing="grounding and compiling"
            ):
                if isinstance(reply, AblError):
                    self._worker.close()  # Its tables may be half done.
                    raise reply
                if reply:
                    done.append(reply)
        return done

    def _stocked(self, stock: Stock, worlds: Worlds) -> Compiled:
        starts, outside = [], []
        for at, choice in enumerate(worlds.choices):
            starts.append(
                stock.start_of(choice.weights) if choice.weights else self._learned_at.get(choice.clause, 0)
            )
            if not choice.weights and choice.clause not in self._learned_at:
                outside.append((at, choice))
        stock.charge(16 * len(starts) + 200 * len(outside))
        circuit = Circuit(stock.forest.add(Tree.of(worlds.diagram)), worlds.sizes)
        return Compiled(circuit, np.array(starts, np.int64), tuple(outside))
