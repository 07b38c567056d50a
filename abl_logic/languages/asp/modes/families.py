"""Which rules differ in what they derive, and which of them can stand together in a program.

A learned predicate is a function of its inputs. So the rules of a program must share out the cases between
them, and rules that apply in the same cases, a family, can take each other's place.
"""

import random
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from clingo import Symbol, SymbolType

from abl_logic.errors import BudgetError
from abl_logic.languages.asp.modes.cases import Cases
from abl_logic.languages.asp.modes.declare import Modes
from abl_logic.languages.asp.modes.rule import Rule
from abl_logic.languages.asp.modes.trials import Rows, Trials

_MOST_TEAMS = 50_000
_ASSUMED_NUMBERS = range(13)
_BASE, _UP, _DOWN = 0, 1, -1  # A recursion ends for certain if it always steps the same way.

# A place is a length with the inputs of the head. Each kind of rule covers all of a place's cases, or none.
_TEAMS = """
1 { pick(F) : family(F, _) } most.
applies(K, P, C, F) :- pick(F), family(F, K), covers(F, P, C).
applies(0, P, C, given) :- covers(given, P, C).
covered(K, P, C) :- applies(K, P, C, _).
covered(K, P) :- covered(K, P, _).
:- covered(K, P, C), 2 { applies(K, P, C, F) }.
:- covered(K, P), case(P, C), not covered(K, P, C).
:- covered(1, _), covered(-1, _).
:- not covered(0, _).
goes_on :- covered(K, P), K != 0, not covered(0, P).
:- covered(K, _), K != 0, not goes_on.
#show. #show F : pick(F).
"""

Spot = tuple[Symbol, int]
"""The inputs of a head, and a case."""


class Family(NamedTuple):
    way: int
    spots: frozenset[Spot]
    members: list[Rule]


def families_of(rules: list[Rule], modes: Modes, trials: Trials, cases: list[Cases]) -> list[Family]:
    """Of rules that derive the same, only the first is kept. One that is no function is dropped."""
    by_kind: dict[bool, list[Rule]] = {False: [], True: []}
    for rule in rules:
        by_kind[any((atom.name, len(atom.arguments)) == modes.learned for atom in rule.body)].append(rule)
    base = trials.steps(by_kind[False], cases)
    families = _grouped(by_kind[False], base, modes)
    if by_kind[True]:
        assumed = _assumed([*base.terms, *trials.given(cases).terms], sum(each.size for each in cases))
        families += _grouped(by_kind[True], trials.steps(by_kind[True], cases, assumed), modes)
    return families


def teams_of(
    families: list[Family], modes: Modes, trials: Trials, cases: list[Cases], name: str
) -> list[tuple[int, ...]]:
    """The choices of families such that a rule from each makes a program."""
    given = trials.given(cases)
    if not modes.outputs:  # Its rules cannot contradict each other.
        sizes = range(1, modes.max_rules + 1)
        teams = (team for size in sizes for team in combinations_with_replacement(range(len(families)), size))
        ways = {
            team: {families[at].way for at in team} | ({_BASE} if given.terms else set()) for team in teams
        }
        return [team for team, its in ways.items() if _BASE in its and not {_UP, _DOWN} <= its]
    program = f"#const most = {modes.max_rules}.{_TEAMS}" + "".join(_facts(families, given, cases))
    found, is_all = trials.worker.call("picks", program, _MOST_TEAMS, doing="combining candidate rules")
    if not is_all:
        rules = sum(len(family.members) for family in families)
        raise BudgetError(
            f"{name}: the modes allow {rules:,} different rules, which share out the cases in over "
            f"{len(found):,} ways: too many to search. Lower max_rules or max_body, or allow fewer tests."
        )
    # Other rules may well make a result of a partial function.
    alone = [(at,) for at in range(len(families))] * all(family.way == _BASE for family in families)
    return sorted({*found, *alone})


def _assumed(derived: list[Symbol], count: int) -> list[str]:
    """For each case, outputs that the recursion might come back with."""
    choices, known = random.Random(0), sorted({term.arguments[1] for term in derived})

    def varied(term: Symbol) -> str:
        return f"{choices.choice(_ASSUMED_NUMBERS) if term.type == SymbolType.Number else term},"

    return [
        f"({''.join(map(varied, choices.choice(known).arguments))})" for _ in range(count if known else 0)
    ]


def _grouped(rules: Sequence[Rule], rows: Rows, modes: Modes) -> list[Family]:
    steps = [term.arguments for term in rows.terms]
    order = np.lexsort((rows.codes, rows.cases, rows.owners))
    pairs = np.stack([rows.cases, rows.codes], 1)[order]
    ends = np.searchsorted(rows.owners[order], np.arange(len(rules) + 1))
    ways = [(to > at) - (to < at) if to.arguments else _BASE for at, _, to in steps]
    is_stuck = [to == at and bool(to.arguments) for at, _, to in steps]
    seen, families = {b""}, dict[tuple[int, frozenset[Spot]], Family]()
    inputs = [*dict.fromkeys(at for at, _, _ in steps)]
    numbers = {at: number for number, at in enumerate(inputs)}
    heads = [(numbers[at], hash(outputs)) for at, outputs, _ in steps]
    for rule, start, end in zip(rules, ends, ends[1:], strict=False):
        if (key := pairs[start:end].tobytes()) in seen:
            continue
        seen.add(key)
        cases, codes = pairs[start:end].T.tolist()
        derived = {(case, *heads[code]) for case, code in zip(cases, codes, strict=True)}
        spots = frozenset((at, case) for case, at, _ in derived)
        way, *others = {ways[code] for code in codes}
        if len(spots) == len(derived) and not others and not any(is_stuck[code] for code in codes):
            kind = way, spots if modes.outputs else frozenset()
            if kind not in families:
                families[kind] = Family(way, frozenset((inputs[at], case) for at, case in spots), [])
            families[kind].members.append(rule)
    return list(families.values())


def _facts(families: list[Family], given: Rows, cases: list[Cases]) -> Iterator[str]:
    firsts = np.cumsum([0, *(each.size for each in cases)])
    parts = np.repeat(np.arange(len(cases)), np.diff(firsts)).tolist()
    inputs = [given.terms[code].arguments[0] for code in given.codes]
    covering = {"given": set(zip(inputs, given.cases.tolist(), strict=True))}
    places: dict[tuple[Symbol, int], int] = {}
    for number, family in enumerate(families):
        covering[str(number)] = set(family.spots)
        yield f"family({number}, {family.way})."
    for owner, spots in covering.items():
        for at, case in spots:
            yield f"covers({owner}, {places.setdefault((at, parts[case]), len(places))}, {case})."
    for (_, part), place in places.items():
        yield f"case({place}, {firsts[part]}..{firsts[part + 1] - 1})."
