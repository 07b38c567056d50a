"""Making a rule that joins two paths join a path and one step.

`c :- a, b.` need not read a `b` that comes from `b :- e, f.` if some `d :- a, e.` and `c :- d, f.` say as
much. Every derivation can be turned that way until it leans to one side, so the answer sets stay as they are.
What is then left of a transitive closure is a search from each source that is asked about.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import chain, count

from abl_logic.engines.diagram.outline import Outline
from abl_logic.engines.diagram.program import GroundProgram, Rule

_FIRST_CHECKS_A_RULE, _MOST_CHECKS = 3, 1 << 21

Pair = tuple[int, int]


def linearised(outline: Outline) -> GroundProgram | None:
    """Without what no constraint or result needs. None if there is no such rule, or too much to check."""
    cycle, rules = outline.cycle, chain.from_iterable(outline.rules.values())
    if not any(_is_join(rule) and cycle.get(rule.body[0], -1) == cycle.get(rule.body[1]) for rule in rules):
        return None
    outline = _with_twins_merged(outline)
    # Leaning the wrong way needs a search for each atom that is asked about, where one would do for all.
    for checks in _FIRST_CHECKS_A_RULE * len(outline.program.rules), _MOST_CHECKS:
        for side in 1, -1:
            if leaning := _Leaning(outline, side).rules(checks):
                return replace(outline.program, rules=leaning)
    return None


def _is_join(rule: Rule) -> bool:
    return not rule.choice and rule.weights is None and len(rule.body) == 2 and min(rule.body) > 0


def _with_twins_merged(outline: Outline) -> Outline:
    """A symmetric relation has two atoms for each pair, each of which derives the other."""
    program = outline.program
    implied = {
        (rule.body[0], atom)
        for atom, rules in outline.rules.items()
        for rule in rules
        if len(rule.body) == 1 and not rule.choice and rule.weights is None
    }
    if not (twins := {a: b for a, b in implied if a > b and (b, a) in implied}):
        return outline
    twins = {a: b for a, b in twins.items() if b not in twins}
    twins |= {-a: -b for a, b in twins.items()}

    def merged(literals: list[int]) -> list[int]:
        return [twins.get(literal, literal) for literal in literals]

    rules = [rule._replace(head=merged([*rule.head]), body=merged([*rule.body])) for rule in program.rules]
    return Outline(replace(program, rules=rules, observed=list(map(merged, program.observed))))


class _Leaning:
    """The first or the last literal of a join, as `side` says, is the path."""

    def __init__(self, outline: Outline, side: int) -> None:
        self._outline, self._fresh = outline, count(outline.program.unused_atom())
        self._joins: dict[int, dict[Pair, None]] = defaultdict(dict)
        self._others: dict[int, list[Rule]] = defaultdict(list)
        self._heads: dict[Pair, set[int]] = defaultdict(set)
        for atom, rules in outline.rules.items():
            for rule in rules:
                if rule.weights is None and atom in rule.body:
                    continue
                if _is_join(rule) and atom not in outline.chosen:
                    a, b = rule.body[::side]
                    self._joins[atom][a, b] = None
                    self._heads[a, b].add(atom)
                else:
                    self._others[atom].append(rule)
        self._steps: dict[tuple[int, tuple[Pair, ...]], int] = {}
        self._asked: set[int] = set()

    def rules(self, checks: int) -> list[Rule] | None:
        outline = self._outline
        rules = list(chain.from_iterable(outline.constraints.values()))
        wanted: list[int] = []

        def want(literals: list[int]) -> None:
            wanted.extend(atom for atom in dict.fromkeys(map(abs, literals)) if atom not in self._asked)
            self._asked.update(map(abs, literals))

        want([*chain(*outline.program.observed, *(rule.body for rule in rules))])
        want([atom for stratum in outline.strata for atom in stratum.guessed])
        for c in wanted:
            mine, pairs = [rule._replace(head=[c]) for rule in self._others[c]], self._one_way_round(c)
            for a, b in pairs:
                if (checks := checks - len(self._joins[b])) < 0:
                    return None
                kept = tuple(pair for pair in self._joins[b] if not self._turns(c, pairs, a, pair))
                if kept or self._others[b] or not self._joins[b]:
                    mine.append(Rule(False, [c], [a, self._step(b, kept)]))
            rules += mine
            want([literal for rule in mine for literal in rule.body])
        return rules

    def _one_way_round(self, c: int) -> dict[Pair, None]:
        """Where a join is there both ways round, the path is that which starts where the others do."""
        pairs, near = dict[Pair, None](), set[int]()
        for a, b in self._joins[c]:
            if (b, a) in self._joins[c]:
                if (b, a) in pairs or (b in self._asked, b in near) > (a in self._asked, a in near):
                    continue
                near = near or {a, *chain.from_iterable(self._joins[a])}
            pairs[a, b] = None
        return pairs

    def _turns(self, c: int, pairs: dict[Pair, None], a: int, pair: Pair) -> bool:
        for e, f in pair, pair[::-1]:
            if c == f or any(d == c or (d, f) in pairs for d in self._heads.get((a, e), ())):
                return True
        return False

    def _step(self, b: int, kept: tuple[Pair, ...]) -> int:
        """An atom that has only these of b's joins."""
        if len(kept) == len(self._joins[b]):
            return b
        if (b, kept) not in self._steps:
            step = self._steps[b, kept] = next(self._fresh)
            self._others[step] = self._others[b] + [Rule(False, [step], pair) for pair in kept]
        return self._steps[b, kept]
