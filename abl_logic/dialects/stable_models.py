"""The stable models of a program with weighted choices, as NeurASP takes them.

Each counts in full, even where another makes the same choices. Under weak constraints only those count that
are optimal among all, whatever their choices.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any

import clingo
import numpy as np
from clingo import Symbol, TruthValue

from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.encoding import TooLarge
from abl_logic.engines.diagram.outline import Outline
from abl_logic.engines.diagram.program import GroundProgram, Rule, Unsupported
from abl_logic.engines.limits import Limits
from abl_logic.engines.programs.workshop import Workshop
from abl_logic.engines.solver.session import Session
from abl_logic.errors import BudgetError
from abl_logic.languages.asp.ground import Grounding
from abl_logic.languages.asp.statements import Statements

PICK = "__pick"

Required = Sequence[tuple[Symbol, bool]]
Costs = dict[int, int]  # by priority

# Listing is quicker where models are few, however tangled the rules. So the two take turns.
_EARLY_TURNS = (256, 1 << 17), (1 << 14, 0)


class StableModels(Grounding):
    """`choices` has the atoms of each, of which exactly one holds. `more` is further text."""

    def __init__(
        self, statements: Statements, choices: Sequence[Sequence[str]], more: str, limits: Limits
    ) -> None:
        self._levels: dict[int, list[tuple[int, int]]] = defaultdict(list)
        picks, lines = list[list[Symbol]](), [f"#show {PICK}/2."]
        for choice, atoms in enumerate(choices):
            numbers = [[clingo.Number(choice), clingo.Number(at)] for at in range(len(atoms))]
            picks.append([clingo.Function(PICK, pair) for pair in numbers])
            # Other rules may derive the atom too, so it cannot be the variable itself.
            for atom, pick in zip(atoms, picks[-1], strict=True):
                lines.append(f"#external {pick}. [free] {atom} :- {pick}. :- {atom}, not {pick}.")
        super().__init__(statements, "".join(lines) + more, limits.rules, strict=False)
        if self.overflow:
            raise self.overflow
        program, self.recording = self.program, False
        program.free = [[self.literal(pick) for pick in mine] for mine in picks]
        taken = {atom for rule in program.rules for atom in rule.head}.union(*program.free)
        program.rules += [
            Rule(value == TruthValue.Free, [atom], [])
            for atom, value in self.externals.items()
            if atom not in taken and value in (TruthValue.Free, TruthValue.True_)
        ]
        with self.control.backend() as backend:
            for literals in program.free:
                backend.add_rule([], [-literal for literal in literals])
                backend.add_weight_rule([], 2, [(literal, 1) for literal in literals])
        meaning = {pick: (choice, at) for choice, mine in enumerate(picks) for at, pick in enumerate(mine)}
        self.session = Session(self.control, program, len(picks), meaning)

    def minimize(self, priority: int, literals: Sequence[tuple[int, int]]) -> None:
        super().minimize(priority, literals)
        if self.recording:
            self._levels[priority] += literals

    def literal(self, atom: Symbol) -> int:
        """0 if it is in no stable model."""
        known = self.control.symbolic_atoms[atom]
        return known.literal if known else 0

    def assumptions(self, required: Required) -> list[int]:
        never = [self.program.free[0][0], -self.program.free[0][0]]
        assumed = []
        for atom, holds in required:
            literal = self.literal(atom)
            assumed += [literal if holds else -literal] if literal else never if holds else []
        return assumed

    def listed(
        self, assumed: list[int], most: int, read: Callable[[clingo.Model], Any]
    ) -> tuple[list[Any], Costs]:
        """Up to `most` models, and what each costs under the weak constraints."""
        options: Any = self.control.configuration.solve
        options.opt_mode = "optN"
        found, costs = list[Any](), Costs()

        def keep(model: clingo.Model) -> bool:
            if not (self._levels and model.cost) or model.optimality_proven:
                if not found:
                    costs.update(zip(model.priority, model.cost, strict=True))
                found.append(read(model))
            return len(found) < most

        self.session.solve(assumed, math.inf, on_model=keep)
        return found, costs

    def constrained(self, required: Required, costs: Costs) -> GroundProgram:
        """With plain constraints for what is required, and in place of the weak ones."""
        demands = [Rule(False, [], [-literal]) for literal in self.assumptions(required)]
        return replace(self.program, rules=self.program.rules + self._bounds(costs) + demands, minimised=[])

    def hardened(self) -> Session:
        """The program, with no weak constraints, whose models are the ones that count."""
        bounds = self._bounds(self.listed([], 1, id)[1]) if self._levels else []
        self.control.remove_minimize()
        with self.control.backend() as backend:
            for rule in bounds:
                backend.add_weight_rule([], rule.bound, list(zip(rule.body, rule.weights or (), strict=True)))
        self.program.rules += bounds
        self.program.minimised = []
        return self.session

    def _bounds(self, costs: Costs) -> list[Rule]:
        return [_at_most(cost, self._levels[priority]) for priority, cost in costs.items()]


class Unrecorded(StableModels):
    """Only for listing. It grounds twice as fast, as clingo does not report its plain rules."""

    rule = clingo.Observer.rule

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # A session cannot tell without the rules whether merging equivalent atoms is safe.
        self.control.configuration.asp.eq = "0"  # type: ignore[union-attr]


def diagram_of(
    models: StableModels,
    recorded: Callable[[], StableModels],
    required: Required,
    workshop: Workshop,
    limits: Limits,
) -> Diagram:
    """One path a model. After the choices come variables of two values, which tell models apart.

    `recorded` gives the same models with their rules.
    """
    obstacle, costs = "", Costs()
    for most, nodes in (*_EARLY_TURNS, (0, limits.nodes), (limits.labellings, 0)):
        if most := min(most, limits.labellings):
            rows, costs = models.listed(
                models.assumptions(required), most + 1, lambda model: models.session.read(model)[0]
            )
            if len(rows) <= most:
                return _table(rows, len(models.program.free))
        if nodes:
            try:
                with suppress(TooLarge):
                    program = _without_guesses(recorded().constrained(required, costs))
                    return workshop.compile(program, min(nodes, limits.nodes))[0]
                obstacle = f"no order of its variables fits in {limits.nodes:,} nodes"
            except Unsupported as error:
                obstacle = str(error)
    raise BudgetError(f"{obstacle}, and it has over {limits.labellings:,} stable models")


def _at_most(cost: int, terms: list[tuple[int, int]]) -> Rule:
    """A negative weight is a positive one on the opposite literal, less a constant."""
    body = [literal if weight > 0 else -literal for literal, weight in terms if weight]
    gain = sum(-weight for _, weight in terms if weight < 0)
    return Rule(False, [], body, [abs(weight) for _, weight in terms if weight], cost + gain + 1)


def _table(rows: list[tuple[int, ...]], choices: int) -> Diagram:
    """Equal rows are numbered, in binary."""
    copies = Counter(rows)
    bits = range((max(copies.values(), default=1) - 1).bit_length())
    numbered = [
        (*row, *(copy >> bit & 1 for bit in bits)) for row, many in copies.items() for copy in range(many)
    ]
    return Diagram.from_rows(np.array(numbered, np.int32).reshape(len(rows), choices + len(bits)))


def _without_guesses(program: GroundProgram) -> GroundProgram:
    """The same models, each with values of its own: what the compiler would guess becomes a variable."""
    outline, fresh = Outline(program), count(program.unused_atom())
    negated = {atom: None for stratum in outline.strata for atom in stratum.guessed}
    twin = {atom: next(fresh) for atom in outline.chosen | negated}
    if not twin:
        return program
    rules = [rule for group in outline.constraints.values() for rule in group]
    for atom, deriving in outline.rules.items():
        for choice, _, body, weights, bound in deriving:
            body = [-twin[-literal] if -literal in negated else literal for literal in body]
            if choice and weights is not None:
                rules.append(Rule(False, [offered := next(fresh)], body, weights, bound))
                body, weights = [offered], None
            rules.append(Rule(False, [atom], [*body, twin[atom]] if choice else body, weights, bound))
    for atom, other in twin.items():
        rules += [Rule(False, [], [atom, -other]), Rule(False, [], [-atom, other])]
    return GroundProgram(rules, [*program.free, *([-other, other] for other in twin.values())])
