"""One attempt to compile a program, in one order of its variables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from operator import and_

from oxidd.bdd import BDDFunction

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

    def __init__(self, outline: Outline, encoding: Encoding) -> None:
        self.outline, self.encoding = outline, encoding
        self.truth = _Truth(encoding.false)
        self.required: list[BDDFunction] = []
        self._sums: dict[tuple[tuple[BDDFunction, int], ...], list[dict[int, BDDFunction]]] = {}

    def build(self) -> Diagram:
        outline, encoding, truth = self.outline, self.encoding, self.truth
        for variable, literals in enumerate(outline.program.free):
            truth.update(
                {literal: encoding.equals(variable, at) for at, literal in enumerate(literals) if literal > 0}
            )
        for stratum in outline.strata:
            if stratum.recursive:
                self._least_model(stratum)
            else:
                truth[stratum.atoms[0]] = self._derived(stratum.atoms[0])
        self.required += [~self._any_body(rules) for rules in outline.constraints.values()]
        for part, literals in zip(outline.parts, outline.program.observed, strict=True):
            self.required.append(encoding.select(part, [truth[literal] for literal in literals]))

        stable = encoding.true
        # From the bottom up, each adds a few nodes on top. That nearly all read the hubs says nothing.
        for function in sorted(self.required, key=partial(encoding.height_under, hub_variables(outline))):
            stable &= function
            encoding.check_size()
        variables = len(outline.program.variables)
        guesses = [encoding.equals(guess, 1) for guess in range(variables, len(outline.sizes))]
        if guesses:  # A labelling counts once, however many answer sets it has.
            stable = stable.exists(reduce(and_, sorted(guesses, key=encoding.height)))
        return encoding.layers(stable, variables)

    def _least_model(self, stratum: Stratum) -> None:
        """Fix the negated atoms by guesses, derive what then follows, and require that the two agree."""
        truth, false = self.truth, self.encoding.false
        readers = defaultdict(list)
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
            for literal, rest in rests.items():
                result |= truth[literal] & self._any_conjunction(rest)
        for body in bodies:
            holds = truth[body[0]] if body else true
            for literal in body[1:]:
                holds &= truth[literal]
            result |= holds
        return result

    def _at_least(self, bound: int, body: Sequence[int], weights: Sequence[int]) -> BDDFunction:
        """`S = #sum {...}` grounds to one such rule for every S, so they share their partial sums."""
        true, false = self.encoding.true, self.encoding.false
        terms = [(self.truth[literal], weight) for literal, weight in zip(body, weights, strict=True)]
        terms.sort(key=lambda term: -self.encoding.height(term[0]))
        reaches = self._sums.setdefault(tuple(terms), [{} for _ in range(len(terms) + 1)])
        lacking, wanted, left = [], {bound}, sum(weights)
        for (_, weight), known in zip(terms, reaches, strict=False):
            wanted = {rest for rest in wanted if 0 < rest <= left and rest not in known}
            lacking.append(wanted)
            wanted, left = wanted | {rest - weight for rest in wanted}, left - weight
        for at in reversed(range(len(terms))):
            (holds, weight), later = terms[at], reaches[at + 1]
            for rest in lacking[at]:
                with_it = later.get(rest - weight, false) if rest > weight else true
                reaches[at][rest] = holds.ite(with_it, later.get(rest, false))
            self.encoding.check_size()
        return reaches[0].get(bound, false) if bound > 0 else true
