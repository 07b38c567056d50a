"""The work on a NeurASP program that is done in a child process."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import clingo
from clingo import Symbol, SymbolType

from abl_logic.dialects.neurasp_text import DECLARING, NEURAL, WEIGHED, split_observation
from abl_logic.dialects.stable_models import PICK, Required, StableModels, Unrecorded, diagram_of
from abl_logic.engines.diagram.diagram import FREE, Diagram
from abl_logic.engines.limits import Limits
from abl_logic.engines.programs.turns import for_one_turn
from abl_logic.engines.programs.workshop import Workshop
from abl_logic.engines.solver.optimiser import Optimiser
from abl_logic.engines.solver.searcher import Task
from abl_logic.errors import AblError, BudgetError, InputError, KnowledgeError
from abl_logic.languages.asp.ground import Grounding
from abl_logic.languages.asp.source import Source
from abl_logic.languages.asp.statements import Statements

_KEPT_GROUNDINGS = 16
_FILLER = "__filler"
_OURS = {NEURAL, WEIGHED, PICK, _FILLER}


class Reading(NamedTuple):
    """What one network reads: for each of its terms, `events` choices among `values` values."""

    network: str
    events: int
    values: int
    terms: list[str]


class Declared(NamedTuple):
    """The choices are those of the readings, term by term, and then the probabilistic rules."""

    readings: list[Reading]
    choices: list[list[str]]
    constants: dict[str, str]


class NeurAspService:
    def __init__(self, source: Source, limits: Limits) -> None:
        self._statements, self._limits, self._workshop = Statements(source, {}), limits, Workshop()
        self._models = lru_cache(_KEPT_GROUNDINGS)(self._ground)
        self._optimiser = lru_cache(_KEPT_GROUNDINGS)(
            lambda observation: Optimiser(lambda: self._ground(observation).hardened(), limits.labellings)
        )

    def declare(self, _: object) -> list[Declared]:
        self._models("")  # Whatever goes wrong after this is an observation's fault.
        return [self._declared]

    def diagrams(self, observations: Sequence[str]) -> list[Diagram | AblError | None]:
        def diagram(observation: str) -> Diagram:
            models, rest, required = self._observing(observation)
            return diagram_of(models, lambda: self._models(rest), required, self._workshop, self._limits)

        return for_one_turn(diagram, observations)

    def best_models(self, examples: Sequence[tuple[str, list[float]]]) -> list[Any]:
        """For an observation and a cost for each atom of each choice: a list of one model, or of none."""

        def best(example: tuple[str, list[float]]) -> list[list[str]]:
            (observation, costs), budget = example, self._limits.budget
            models, _, required = self._observing(observation)
            task = Task([FREE] * len(self._declared.choices), 1, budget, costs=costs)
            proved, solutions = self._optimiser(observation).best(task)
            if not proved:
                raise BudgetError(f"finding its most probable stable model passed the limit of {budget:g} s")
            if not solutions:
                return []
            assumed = models.assumptions(required) + models.session.assumptions(solutions[0])
            return models.listed(assumed, 1, _atoms)[0]

        return for_one_turn(best, examples)

    def _observing(self, observation: str) -> tuple[StableModels, str, Required]:
        """Observations that differ only in which atoms they require share one ground program."""
        rest, required = split_observation(observation, self._declared.constants)
        try:
            models = self._models(rest, Unrecorded) if rest else self._models(rest)
        except KnowledgeError as error:  # Its line number would be taken for one of the file's.
            raise InputError(re.sub(r"^.*?: | \(is a full stop.*", "", str(error))) from None
        return models, rest, required

    def _ground(self, more: str, kind: type[StableModels] = StableModels) -> StableModels:
        return kind(self._statements, self._declared.choices, more, self._limits)

    @cached_property
    def _declared(self) -> Declared:
        """As in NeurASP, an nn atom counts if the grounder derives it with no network and no observation."""
        control = Grounding(self._statements, f"{DECLARING}.", self._limits.rules, strict=False).control
        readings, choices = self._neural(
            [atom.symbol for atom in control.symbolic_atoms.by_signature(NEURAL, 2)]
        )
        rules: dict[int, dict[int, str]] = defaultdict(dict)
        for atom in sorted(atom.symbol for atom in control.symbolic_atoms.by_signature(WEIGHED, 3)):
            rule, place, weighed = atom.arguments
            if place.number in rules[rule.number]:
                raise self._refusal(WEIGHED, "one probability of a probabilistic rule is for several atoms")
            rules[rule.number][place.number] = str(weighed)
        choices += [list(atoms.values()) for atoms in rules.values()]
        if sum(map(len, rules.values())) != self._statements.source.code.count(WEIGHED):
            raise self._refusal(WEIGHED, "an atom of a probabilistic rule is undefined")
        for atoms in choices:
            if len(set(atoms)) < len(atoms):
                raise self._refusal("", f"one choice offers an atom twice: {'; '.join(atoms)}")
        names = re.findall(r"#const\s+([\w']+)", self._statements.source.code)
        constants = {name: str(control.get_const(name)) for name in names}
        return Declared(readings, choices or [[_FILLER]], constants)

    def _neural(self, atoms: list[Symbol]) -> tuple[list[Reading], list[list[str]]]:
        terms: dict[tuple[str, int, int], dict[str, list[Symbol]]] = defaultdict(dict)
        seen = set[tuple[str, str]]()
        for call, domain in sorted(atom.arguments for atom in atoms):
            if call.type != SymbolType.Function or not call.name or len(call.arguments) < 2:
                raise self._refusal(NEURAL, f"nn/2 starts as in nn(digit(1, image), ...), not with {call}")
            events, term = call.arguments[0], ",".join(map(str, call.arguments[1:]))
            if events.type != SymbolType.Number or events.number < 1:
                raise self._refusal(
                    NEURAL, f"nn/2 needs a positive number of events; {events} is not supported"
                )
            if (call.name, term) in seen:
                raise self._refusal(NEURAL, f"nn/2 declares {call.name} twice for {term}")
            seen.add((call.name, term))
            terms[call.name, events.number, len(domain.arguments)][term] = domain.arguments
        choices = [
            [f"{name}({event},{term},{value})" for value in values]
            for (name, events, _), domains in terms.items()
            for term, values in domains.items()
            for event in range(events)
        ]
        return [Reading(*shape, list(domains)) for shape, domains in terms.items()], choices

    def _refusal(self, name: str, why: str) -> KnowledgeError:
        return self._statements.error((name, 3 if name == WEIGHED else 2), why)


def _atoms(model: clingo.Model) -> list[str]:
    return [str(atom) for atom in sorted(model.symbols(atoms=True)) if atom.name not in _OURS]
