"""Slips that leave an ASP program valid, but not as its author meant it. This runs in a child process."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from abl_logic.diagnosis.rules import Program, Rule
from abl_logic.diagnosis.switches import Switched
from abl_logic.languages.asp.declare import DECLARED
from abl_logic.languages.asp.statements import Statements, words_of
from abl_logic.wording import listed


def lint(program: Program, labels: dict[int, Sequence[tuple[int, str]]]) -> list[str]:
    """`labels` gives, for each length, the input and name of each label variable."""
    statements = program.read().statements
    warnings = [] if program.axioms is not None else list(_unused(statements))
    rules, applying, unread = dict[Rule, None](), set[Rule](), dict[tuple[int, str], bool]()
    for length, names in labels.items():
        if rules and applying == rules.keys():  # Switches make a long example far slower to ground.
            ground = program.ground(program.read_for(length), length).session.program
        else:
            switched = Switched(program, length)
            rules |= dict.fromkeys(switched.rules.values())
            applying |= switched.applying
            ground = switched.plain.session.program
        read = {abs(literal) for rule in ground.rules for literal in rule.body} | set(
            map(abs, ground.minimised)
        )
        for label, literals in zip(names, ground.free, strict=False):
            unread[label] = unread.get(label, True) and read.isdisjoint(map(abs, literals))
    # These were grounded with no #defined facts, so they say nothing of the rules that wait for some.
    waiting = [
        each for each in statements.written if statements.by_facts and words_of(each) & statements.by_facts
    ]
    applying.update(filter(None, map(program.rule, waiting)))
    awaited = set[str]().union(*map(words_of, waiting))
    warnings += [
        f"{rule.place}: this rule never applies, whatever the labels: {' '.join(rule.text.split())}"
        for rule in rules
        if rule not in applying and program.axioms is None
    ]
    inputs: dict[str, list[str]] = {}
    for at, name in (label for label, never in unread.items() if never and label[1] not in ("", *awaited)):
        inputs.setdefault(name, []).append(str(at))
    for name, some in inputs.items():
        hint = " (inputs count from 0)" * (some == ["0"] and max(labels) > 1)
        warnings.append(f"{program.source.path}: no rule reads {name} of input {listed(some, 'or')}{hint}")
    return warnings


def _unused(statements: Statements) -> Iterator[str]:
    """A predicate that is derived and never read is often a misspelt one that would be."""
    ours = ["{}/{}".format(*signature) for signature in DECLARED]
    for (name, arity), (first, *_) in statements.heads.items():
        if (name, arity) not in (*DECLARED, *statements.read) and name[0] != "-":
            hints = [f"; did you mean {each}?" for each in get_close_matches(f"{name}/{arity}", ours, 1, 0.7)]
            yield f"{statements.where(first)}: nothing reads {name}/{arity}{''.join(hints)}"
