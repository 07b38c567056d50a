"""Every rule that some modes allow."""

import math
import random
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from abl_logic.errors import BudgetError
from abl_logic.languages.asp.modes.declare import CONST, IN, OUT, Mode, Modes
from abl_logic.languages.asp.modes.rule import SYMMETRIC, Atom, Rule, Term
from abl_logic.wording import magnitude

MOST_RULES = 100_000
_BODIES_A_RULE = 15  # Most bodies make no rule, since they leave a variable unused.
_SAMPLED_ATOMS, _FEWEST_SAMPLES = 60_000, 5


class _Offer(NamedTuple):
    """An atom that a body could take next. Its outputs have no variables yet."""

    mode: Mode
    arguments: tuple[Term | None, ...]
    is_negated: bool


class _Body(NamedTuple):
    """`offers` leaves out those that were passed over, so that each set of atoms is reached once."""

    atoms: tuple[Atom, ...]
    modes: tuple[Mode, ...]
    types: tuple[str, ...]  # of the variables
    unused: tuple[range, ...]  # the outputs of each atom that nothing reads yet
    offers: list[_Offer]


def candidate_rules(modes: Modes, name: str) -> list[Rule]:
    """The shortest first. Too many are refused, by an estimate, before any is made."""
    for mode in (*modes.heads, *modes.bodies):
        if (count := math.prod(len(modes.constants[kind]) for kind in mode.types(CONST))) > MOST_RULES:
            raise _too_many(name, f"{count:,} atoms of {mode.name} alone")
    trees = [_Tree(modes, head) for head in modes.heads]
    bodies, estimate = map(sum, zip(*(tree.estimate() for tree in trees), strict=True))
    if estimate > 2 * MOST_RULES:
        raise _too_many(name, f"about {magnitude(math.log10(estimate))} rules")
    if bodies > _BODIES_A_RULE * MOST_RULES:
        raise _too_many(name, f"about {magnitude(math.log10(bodies))} bodies")
    rules = [rule for tree in trees for body in tree.below(tree.root) for rule in tree.rules(body)]
    if len(rules) > MOST_RULES:
        raise _too_many(name, f"{len(rules):,} rules")
    return sorted(rules, key=lambda rule: (rule.size, sum(atom.is_negated for atom in rule.body)))


def _too_many(name: str, size: str) -> BudgetError:
    return BudgetError(
        f"{name}: the modes allow {size}, and at most {MOST_RULES:,} rules can be searched. Lower max_body, "
        "give fewer constants or narrower types, or let an atom stand only once, as in modeb(1, Atom)."
    )


class _Tree:
    """The bodies for one modeh, each below the one that lacks its last atom."""

    def __init__(self, modes: Modes, head: Mode) -> None:
        self._modes, self._head, types = modes, head, tuple(head.types(IN))
        self._inputs, self._outputs = len(types), len(head.places(OUT))
        self._most_read = max(len(mode.places(IN)) for mode in modes.bodies)
        self.root = _Body((), (), types, (), list(self._offers(types, None)))

    def below(self, body: _Body) -> Iterator[_Body]:
        yield body
        for at in self._next(body):
            yield from self.below(self._grown(body, at))

    def estimate(self) -> tuple[float, float]:
        """The numbers of bodies and of rules, as the mean over random ways down of what each stands for."""
        choices, bodies, rules, ways, work = random.Random(0), 0.0, 0.0, 0, 0
        while work < _SAMPLED_ATOMS or ways < _FEWEST_SAMPLES:
            body, weight, ways = self.root, 1.0, ways + 1
            while True:
                bodies, work = bodies + weight, work + 20 + len(body.offers)
                rules += weight * sum(1 for _ in self.rules(body))
                if not (options := self._next(body)):
                    break
                body, weight = self._grown(body, choices.choice(options)), weight * len(options)
        return bodies / ways, rules / ways

    def rules(self, body: _Body) -> Iterator[Rule]:
        if len(body.unused) > self._outputs:
            return
        # Only an ordinary atom gives the grounder values for an input of the head.
        binding = (a for a in body.atoms if not (a.is_built_in or a.is_negated or self._is_recursive(a)))
        if not {*range(self._inputs)} <= {term for atom in binding for term in atom.arguments}:
            return
        inputs = iter(range(self._inputs))
        fillings = [
            [next(inputs)] if slot.kind == IN else self._fillings(slot.kind, slot.text, body.types)
            for slot in self._head.slots
        ]
        for arguments in product(*fillings):
            if all(any(term in outputs for term in arguments) for outputs in body.unused):
                yield Rule(Atom(self._head.name, arguments), body.atoms)

    def _next(self, body: _Body) -> list[int]:
        """The offers after which the rest of the rule could still read every output."""
        if (left := self._modes.max_body - len(body.atoms) - 1) < 0:
            return []
        spare = self._outputs + left * self._most_read
        has_recurred = any(map(self._is_recursive, body.atoms))
        return [
            at
            for at, (mode, arguments, _) in enumerate(body.offers)
            if len(_still_unused(body, arguments)) + (None in arguments) <= spare
            and body.modes.count(mode) < mode.recall
            and not (has_recurred and mode.signature == self._modes.learned)
        ]

    def _grown(self, body: _Body, at: int) -> _Body:
        mode, given, is_negated = offer = body.offers[at]
        types = body.types + tuple(mode.types(OUT))
        fresh = iter(outputs := range(len(body.types), len(types)))
        arguments = tuple(next(fresh) if term is None else term for term in given)
        atoms = (*body.atoms, Atom(mode.name, arguments, mode.is_built_in, is_negated))
        unused = _still_unused(body, given) + (outputs,) * bool(outputs)
        offers = []
        if len(atoms) < self._modes.max_body:
            # An atom that is all outputs may hold several times, of different things.
            again = [offer] * (0 < len(outputs) == len(given))
            offers = again + body.offers[at + 1 :] + list(self._offers(types, outputs))
        return _Body(atoms, (*body.modes, mode), types, unused, offers)

    def _offers(self, types: tuple[str, ...], reading: range | None) -> Iterator[_Offer]:
        """All the atoms over these variables, or those that read one of the newest."""
        for mode in self._modes.bodies if reading is None or reading else ():
            fillings = [
                [None] if kind == OUT else self._fillings(kind, text, types) for kind, text in mode.slots
            ]
            is_symmetric = mode.is_built_in and mode.name in SYMMETRIC and mode.slots[0] == mode.slots[1]
            is_test = not mode.places(OUT) and mode.signature != self._modes.learned
            for arguments in product(*fillings):
                if reading is not None and not any(term in reading for term in arguments):
                    continue
                is_idle = (
                    mode.is_built_in and arguments[0] == arguments[1] and mode.name not in ("plus", "times")
                )
                if not (is_idle or (is_symmetric and str(arguments[0]) > str(arguments[1]))):
                    yield from (_Offer(mode, arguments, sign) for sign in (False, True)[: 1 + is_test])

    def _fillings(self, kind: str, text: str, types: tuple[str, ...]) -> list[Term]:
        if kind in (IN, OUT):
            return [variable for variable, its in enumerate(types) if its == text]
        return list(self._modes.constants[text]) if kind == CONST else [text]

    def _is_recursive(self, atom: Atom) -> bool:
        return (atom.name, len(atom.arguments)) == self._modes.learned


def _still_unused(body: _Body, arguments: tuple[Term | None, ...]) -> tuple[range, ...]:
    return tuple(outputs for outputs in body.unused if not any(each in arguments for each in outputs))
