"""The cheapest labelling as an integer programme, for HiGHS.

Its rows are the program's completion. Every answer set meets them, so nothing is cheaper than their optimum;
but in a positive cycle atoms may support each other there, so the optimum must be checked.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array

from abl_logic.engines.diagram.program import Rule
from abl_logic.engines.pieces.circuit import Circuit, is_literal

Row = tuple[Iterable[tuple[int, int]], int]
"""Literals with weights, and the least that the true ones must add up to."""

_SOLVED, _INFEASIBLE = 0, 2
_LARGEST_ROW = 100_000  # Beyond it HiGHS's tolerances blur one unit, so the row is left to the check.
_COST_UNIT = 1e-3  # still a thousand times the gap at which HiGHS stops
_NEARLY = 1e-7


class IntegerProgram:
    """A column for each atom."""

    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit
        self._variables = [*circuit.free, *circuit.observed]
        rows: list[Row] = []
        for literals in circuit.free:
            rows += [_any(literals), ([(-literal, 1) for literal in literals], len(literals) - 1)]
        rows += map(_false, circuit.constraints)
        for atom in circuit.cone(circuit.roots()):
            self._complete(atom, rows)
        rows = [(terms, least) for terms, least in rows if sum(w for _, w in terms) <= _LARGEST_ROW]
        used = chain(*self._variables, (literal for terms, _ in rows for literal, _ in terms))
        self._column = {atom: at for at, atom in enumerate(dict.fromkeys(map(abs, used)))}
        self._rows = self._matrix(rows)
        self._rising = self._rows[0].maximum(0)

    def cheapest(
        self,
        costs: Sequence[tuple[int, int]],
        given: Sequence[int],
        fixed: list[int],
        more: list[Row],
        seconds: float,
    ) -> tuple[bool, tuple[int, ...] | None]:
        """Whether it was proved, and a value for each free variable.

        `costs` are literals with integers, and the literals that are `fixed` must hold.
        """
        deadline = time.monotonic() + seconds
        chosen = [
            literals[value] for literals, value in zip(self._variables, given, strict=True) if value >= 0
        ]
        low, high = np.zeros(len(self._column)), np.ones(len(self._column))
        for literal in chain(chosen, fixed):
            (low if literal > 0 else high)[self._column[abs(literal)]] = literal > 0
        if (low > high).any():
            return True, None
        objective, (matrix, least) = np.zeros(len(low)), self._rows
        for literal, cost in costs:
            objective[self._column[abs(literal)]] += _COST_UNIT * (cost if literal > 0 else -cost)
        binding = self._rising @ (low - high) + matrix @ high < least
        constraints = [LinearConstraint(matrix[binding], least[binding])]
        constraints += [LinearConstraint(*self._matrix(more))] if more else []
        problem = {"bounds": Bounds(low, high), "constraints": constraints}
        # The linear relaxation is often whole already, and several times quicker.
        found = milp(objective, options={"time_limit": seconds}, **problem)
        if found.status != _SOLVED:
            return found.status == _INFEASIBLE, None
        if abs(found.x - found.x.round()).max() > _NEARLY:
            options = {"time_limit": max(deadline - time.monotonic(), 0), "mip_rel_gap": 0}
            found = milp(objective, integrality=1, options=options, **problem)
        if found.x is None:
            return found.status == _INFEASIBLE, None
        truth = found.x.tolist()
        truths = (
            [(truth[self._column[abs(each)]] > 0.5) == (each > 0) for each in literals]
            for literals in self._circuit.free
        )
        return found.status == _SOLVED, tuple(each.index(True) for each in truths)

    def _complete(self, atom: int, rows: list[Row]) -> None:
        """It holds if the body of a rule other than a choice does, and only if that of some rule does."""
        rules = self._circuit.rules[atom]
        if len(rules) == 1 and not rules[0].choice:
            rows += _equivalent(atom, rules[0])
            return
        bodies = [rule.body[0] if is_literal(rule) else self._circuit.new_atom() for rule in rules]
        for body, rule in zip(bodies, rules, strict=True):
            rows += [] if is_literal(rule) else _equivalent(body, rule)
            rows += [] if rule.choice else [_any([atom, -body])]
        rows.append(_any([-atom, *bodies]))

    def _matrix(self, rows: list[Row]) -> tuple[csr_array, np.ndarray]:
        entries: dict[tuple[int, int], int] = defaultdict(int)
        leasts = np.array([least for _, least in rows], float)
        for at, (terms, _) in enumerate(rows):
            for literal, weight in terms:
                entries[at, self._column[abs(literal)]] += weight if literal > 0 else -weight
                leasts[at] -= weight * (literal < 0)
        places = np.array(list(entries), np.int32).reshape(-1, 2).T
        return csr_array((list(entries.values()), places), (len(rows), len(self._column)), float), leasts


def _any(literals: Iterable[int]) -> Row:
    return [(literal, 1) for literal in literals], 1


def _false(rule: Rule) -> Row:
    """Its body does not hold."""
    if rule.weights is None:
        return _any(-literal for literal in rule.body)
    terms = [(-literal, weight) for literal, weight in zip(rule.body, rule.weights, strict=True)]
    return terms, sum(rule.weights) - rule.bound + 1


def _equivalent(atom: int, rule: Rule) -> list[Row]:
    """The atom holds exactly if the rule's body does."""
    terms, least = _false(rule)
    if rule.weights is None:
        needed = [_any([-atom, literal]) for literal in rule.body]
    else:
        needed = [([*zip(rule.body, rule.weights, strict=True), (-atom, rule.bound)], rule.bound)]
    return [([*terms, (atom, least)], least), *needed]
