"""The ground rules by which an answer set comes to hold its result. This runs in a child process."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from clingo import Symbol
from clingo.ast import ASTType

from abl_logic.diagnosis.answer_set import AnswerSet
from abl_logic.diagnosis.instances import Use, uses_in
from abl_logic.diagnosis.rules import Program, Rule
from abl_logic.languages.asp.statements import Statements


class Step(NamedTuple):
    """One use of a rule."""

    conclusion: str
    premises: list[str]
    rule: Rule


def derive(
    program: Program, length: int, given: Sequence[int], seconds: float
) -> tuple[list[Step], list[Rule]]:
    """The steps, premises first; and other rules for the atoms that those need to be false."""
    reader = program.read()
    halves = program.long_sum(length)
    if halves and not halves.has_choices:
        # It has one answer set, and fewer results, which it numbers in its own way.
        instance = program.ground(halves.settled(given), length)
        given = [*given[: len(instance.session.program.free)], *[0] * len(instance.evidence.values)]
    else:
        instance = program.ground(halves.tied() if halves else reader, length)
    answer = AnswerSet(instance, given, seconds, program.source.path)
    statements = [each for written in reader.statements.written for each in written.unpool()]
    supports = _well_founded(uses_in(statements, reader.statements.arguments, answer.atoms))
    steps, blocked = [], dict[Rule, None]()
    for use in _premises_first(answer, supports):
        if rule := program.rule(statements[use.statement]):
            premises = list(dict.fromkeys(map(str, use.needs + use.counts)))
            for atom in use.absent:
                because = ", ".join(map(str, answer.blockers(atom)))
                premises.append(f"not {atom}".replace('"_"', "_") + f" [as {because}]" * bool(because))
            steps.append(Step(str(use.head), premises, rule))
            derivable = list(filter(answer.could_be_derived, use.absent))
            blocked |= dict.fromkeys(_deriving(derivable, reader.statements, program))
    used = {step.rule for step in steps}
    return steps, [rule for rule in blocked if rule not in used]


def _well_founded(uses: list[Use]) -> dict[Symbol, Use]:
    """For each derived atom, a use whose premises are derived before it, so that no reason is circular."""
    derived = {use.head for use in uses}
    lacking = [{atom for atom in use.needs + use.counts if atom in derived} for use in uses]
    readers = defaultdict(list)
    for at, atoms in enumerate(lacking):
        for atom in atoms:
            readers[atom].append(at)
    supports: dict[Symbol, Use] = {}

    def ready() -> Iterator[Use]:
        yield from (
            use for use, atoms in zip(uses, lacking, strict=True) if not atoms and use.head not in supports
        )

    def stuck() -> Iterator[Use]:
        """An aggregate inside a recursion also counts atoms that only follow from it."""
        for use, atoms in zip(uses, lacking, strict=True):
            if use.head not in supports and atoms.isdisjoint(use.needs):
                yield use._replace(counts=[atom for atom in use.counts if atom not in atoms])

    while queue := deque(ready()) or deque(sorted(stuck(), key=lambda use: -len(use.counts))[:1]):
        while queue:
            if (use := queue.popleft()).head not in supports:
                supports[use.head] = use
                for at in readers[use.head]:
                    lacking[at].discard(use.head)
                    queue += [] if lacking[at] else [uses[at]]
    return supports


def _premises_first(answer: AnswerSet, supports: dict[Symbol, Use]) -> Iterator[Use]:
    stack, seen = [(goal, False) for goal in reversed(answer.goals)], set()
    while stack:
        atom, done = stack.pop()
        if done:
            yield supports[atom]
        elif atom in supports and atom not in seen:
            seen.add(atom)
            use = supports[atom]
            premises = chain(use.needs, use.counts, *map(answer.blockers, use.absent))
            stack += [(atom, True), *reversed([(each, False) for each in premises])]


def _deriving(atoms: list[Symbol], statements: Statements, program: Program) -> Iterator[Rule]:
    for atom in atoms:
        for statement in statements.heads.get(("-" * atom.negative + atom.name, len(atom.arguments)), ()):
            if statement.ast_type == ASTType.Rule and statement.body and (rule := program.rule(statement)):
                yield rule
