"""One attempt to compile a program, in one order of its variables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from operator import or_

from oxidd.bdd import BDDFunction

from abl_logic.engines.diagram.cuts import MOST_CASES, Attempt, exports
from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.encoding import Encoding
from abl_logic.engines.diagram.order import hub_variables
from abl_logic.engines.diagram.outline import Outline, Stratum
from abl_logic.engines.diagram.program import Rule

_FEW_BODIES, _FACTORED_LENGTHS = 32, range(2, 9)


class _Truth(dict[int, BDDFunction]):
    """For each literal, where it holds. An atom that no rule derives is false."""

    def __init__(self, false: BDDFunction) -> None:
        self.false = false

    def __missing__(self, literal: int) -> BDDFunction:
        self[literal] = ~self[-literal] if literal < 0 else self.false
        return self[literal]


class Builder:
    """Expresses every atom as a function of the free variables and the guesses."""

    def __init__(self, outline: Outline, attempt: Attempt, nodes: int) -> None:
        self.outline, self._attempt = outline, attempt
        self.encoding = encoding = Encoding(
            outline.sizes + [MOST_CASES] * len(attempt.cuts), attempt.order, nodes
        )
        self.truth = _Truth(encoding.false)
        self.required: list[BDDFunction] = []
        self.in_cycle = False  # where an attempt that failed had got to
        self._sums: dict[tuple[tuple[BDDFunction, ...], tuple[int, ...]], _Sum] = {}

    def derive(self) -> None:
        """Fill in `truth`, and what is `required` whatever the result."""
        outline, encoding, truth = self.outline, self.encoding, self.truth
        for variable, literals in enumerate(outline.program.free):
            truth.update(
                {literal: encoding.equals(variable, at) for at, literal in enumerate(literals) if literal > 0}
            )
        if self._attempt.cuts:
            self._derive_with_cuts()
        else:
            self._derive_strata(outline.strata)
        self.required += [~self._any_body(rules) for rules in outline.constraints.values()]

    def build(self) -> Diagram:
        outline, encoding, truth = self.outline, self.encoding, self.truth
        self.derive()
        for part, literals in zip(outline.parts, outline.program.observed, strict=True):
            self.required.append(encoding.select(part, [truth[literal] for literal in literals]))

        stable = encoding.true
        # From the bottom up, each adds a few nodes on top. That nearly all read the hubs says nothing.
        hubs = hub_variables(outline) | self._attempt.flags
        for function in sorted(self.required, key=partial(encoding.height_under, hubs)):
            stable &= function
            encoding.check_size()
        return encoding.layers(stable, len(outline.program.variables))

    def _derive_strata(self, strata: Iterable[Stratum]) -> None:
        for stratum in strata:
            if stratum.recursive:
                self._least_model(stratum)
            else:
                self.truth[stratum.atoms[0]] = self._derived(stratum.atoms[0])

    def _derive_with_cuts(self) -> None:
        """A vertex at a time, so that all its atoms are known before another reads any."""
        (_, cuts, flags), outline, strata = self._attempt, self.outline, defaultdict(list)
        for stratum in outline.strata:
            strata[outline.vertex.get(stratum.atoms[0], -1)].append(stratum)
        exported, cases_left = exports(outline, cuts), MOST_CASES
        for vertex in sorted(strata):
            self._derive_strata(strata[vertex])
            if cuts.get(vertex) in flags:
                cases_left //= self._guess(exported[vertex], cuts[vertex], cases_left)
            elif vertex in cuts:
                self._guess(exported[vertex], cuts[vertex], MOST_CASES)

    def _guess(self, atoms: list[int], guess: int, most_cases: int) -> int:
        """A value of `guess` for each set of the atoms that can hold, if few can. Returns how many."""
        truth, encoding = self.truth, self.encoding
        cases = {frozenset[int](): encoding.true}
        for atom in atoms:
            halves = (({atom}, truth[atom]), (set[int](), truth[-atom]))
            split = ((held | more, where & half) for held, where in cases.items() for more, half in halves)
            cases = {held: where for held, where in split if where != encoding.false}
            encoding.check_size()
            if len(cases) > most_cases:
                return 1
        self.required.append(encoding.select(guess, list(cases.values())))
        for atom in atoms:
            truth[atom] = encoding.select(
                guess, [encoding.true if atom in held else encoding.false for held in cases]
            )
            del truth[-atom]
        return len(cases)

    def _least_model(self, stratum: Stratum) -> None:
        """Fix the negated atoms by guesses, derive what then follows, and require that the two agree."""
        truth, false = self.truth, self.encoding.false
        readers, self.in_cycle = defaultdict(list), True
        for atom in stratum.atoms:
            truth[atom] = false
            for literal in {literal for rule in self.outline.rules[atom] for literal in rule.body}:
                readers[literal].append(atom)
        for atom, guess in stratum.guessed.items():
            truth[-atom] = self.encoding.equals(guess, 0)
        stale = dict.fromkeys(reversed(stratum.atoms))
        while stale:
            del stale[atom := next(iter(stale))]
            if (derived := self._derived(atom)) != truth[atom]:
                truth[atom] = derived
                stale.update(dict.fromkeys(readers[atom]))
        self.required += [truth[atom] ^ truth[-atom] for atom in stratum.guessed]
        self.in_cycle = False

    def _derived(self, atom: int) -> BDDFunction:
        rules = self.outline.rules[atom]
        if atom not in self.outline.chosen:
            return self._any_body(rules)
        offered = self._any_body(rule for rule in rules if rule.choice)
        forced = self._any_body(rule for rule in rules if not rule.choice)
        return forced | (offered & self.encoding.equals(self.outline.chosen[atom], 1))

    def _any_body(self, rules: Iterable[Rule]) -> BDDFunction:
        bodies, result = [], self.encoding.false
        for _, _, body, weights, bound in rules:
            if weights is None:
                bodies.append(body)
            else:
                result |= self._at_least(bound, body, weights)
        result |= self._any_conjunction(bodies)
        self.encoding.check_size()
        return result

    def _any_conjunction(self, bodies: list[Sequence[int]]) -> BDDFunction:
        """The instances of a rule share literals, each of which is then joined once for them all."""
        truth, true, result = self.truth, self.encoding.true, self.encoding.false
        if len(bodies) > _FEW_BODIES:
            factored = [body for body in bodies if len(body) in _FACTORED_LENGTHS]
            bodies = [body for body in bodies if len(body) not in _FACTORED_LENGTHS]
            end = min((0, -1), key=lambda end: len({body[end] for body in factored}))
            rests = defaultdict(list)
            for body in factored:
                rests[body[end]].append(body[:-1] if end else body[1:])
            terms = [truth[literal] & self._any_conjunction(rest) for literal, rest in rests.items()]
            if (
                self._attempt.cuts
            ):  # They may lie all along the order, and are then joined from the bottom up.
                terms.sort(key=self.encoding.height)
            result = reduce(or_, terms, result)
        for body in bodies:
            holds = truth[body[0]] if body else true
            for literal in body[1:]:
                holds &= truth[literal]
            result |= holds
        return result

    def _at_least(self, bound: int, body: Sequence[int], weights: Sequence[int]) -> BDDFunction:
        key = tuple(map(self.truth.__getitem__, body)), tuple(weights)
        if (known := self._sums.get(key)) is None:
            known = self._sums[key] = _Sum(self.encoding, zip(*key, strict=True))
        return known.at_least(bound)


class _Sum:
    """`S = #sum {...}` grounds to a rule for every S, so they share their partial sums."""

    def __init__(self, encoding: Encoding, terms: Iterable[tuple[BDDFunction, int]]) -> None:
        self._encoding, self._terms = encoding, sorted(terms, key=lambda term: -encoding.height(term[0]))
        self._reaches: list[dict[int, BDDFunction]] = [{} for _ in range(len(self._terms) + 1)]
        self._total = sum(weight for _, weight in self._terms)
        self._most = self._total  # The grounder lets a label have all its values at once.

    def at_least(self, bound: int) -> BDDFunction:
        true, false, reaches = self._encoding.true, self._encoding.false, self._reaches
        if not 0 < bound <= self._most:
            return false if bound > 0 else true
        lacking, wanted, left = [], {bound}, self._total
        for (_, weight), known in zip(self._terms, reaches, strict=False):
            if not (wanted := {rest for rest in wanted if 0 < rest <= left and rest not in known}):
                break
            lacking.append(wanted)
            wanted, left = wanted | {rest - weight for rest in wanted}, left - weight
        for at in reversed(range(len(lacking))):
            (holds, weight), later = self._terms[at], reaches[at + 1]
            for rest in lacking[at]:
                with_it = later.get(rest - weight, false) if rest > weight else true
                reaches[at][rest] = holds.ite(with_it, later.get(rest, false))
            self._encoding.check_size()
        if reaches[0][bound] == false:
            self._most = bound - 1
        return reaches[0][bound]
