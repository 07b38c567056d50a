"""A minimal set of rules and observations that cannot all hold."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from abl_logic.diagnosis.minimal import minimal
from abl_logic.diagnosis.rules import Program, Rule
from abl_logic.diagnosis.switches import Switched


class Observation(NamedTuple):
    """What is known of one of an engine's variables."""

    text: str
    variable: int
    allowed: tuple[int, ...]


@dataclass(frozen=True)
class Conflict:
    """Without any one of these, the rest could hold: unless the budget ran out, and it is not `minimal`."""

    observations: list[str]
    rules: list[Rule]
    minimal: bool = True


def smallest(
    members: Sequence[Observation | Rule], possible: Callable[[list[Observation | Rule]], bool | None]
) -> Conflict:
    """`possible` gives None where it cannot tell, and the members in question then stay."""
    answers = set()

    def clash(some: list[Observation | Rule]) -> bool:
        answers.add(answer := possible(some))
        return answer is False

    kept = minimal(members, clash)
    texts = [each.text for each in kept if isinstance(each, Observation)]
    return Conflict(texts, [each for each in kept if isinstance(each, Rule)], None not in answers)


def asp_conflict(
    program: Program, length: int, observations: list[Observation], seconds: float
) -> Conflict | None:
    """For a child process. None if only weak constraints, which no switch can lift, stand in the way."""
    switched = Switched(program, length)
    deadline, ground = time.monotonic() + seconds, switched.session.program
    literals: dict[Observation | Rule, list[int]] = {}
    for each in observations:
        values = ground.variables[each.variable]
        if len(each.allowed) == 1:
            literals[each] = [values[each.allowed[0]]]
        else:
            literals[each] = [-literal for at, literal in enumerate(values) if at not in each.allowed]
    literals |= {rule: [switch] for switch, rule in switched.rules.items() if rule in switched.applying}

    def possible(some: Sequence[Observation | Rule]) -> bool | None:
        if time.monotonic() > deadline:
            return None
        return switched.allows([literal for each in some for literal in literals[each]], deadline)

    if switched.evidence.weak and possible(list(literals)) is not False:
        return None
    return smallest(list(literals), possible)


def rules_about(program: Program, wanted: str) -> list[Rule]:
    """For a child process: the weak constraints, or the rules for the result."""
    statements = program.read().statements
    if wanted == "result":
        chosen = [each for (name, _), rules in statements.heads.items() if name == wanted for each in rules]
    else:
        chosen = [each for each in statements.written if each.ast_type.name == "Minimize"]
    return list(dict.fromkeys(filter(None, map(program.rule, chosen))))
