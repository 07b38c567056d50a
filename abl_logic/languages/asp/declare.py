"""Reading the declarations of an ASP program: ordinary facts, which rules may derive."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from fractions import Fraction

from clingo import Symbol, SymbolType

from abl_logic.errors import InputError, KnowledgeError
from abl_logic.knowledge.declarations import ATTRIBUTES, MOST_INPUTS, Declarations, Structure, Value
from abl_logic.languages.asp.ground import Grounding
from abl_logic.languages.asp.modes.declare import HEAD, MODE_FACTS, read_modes
from abl_logic.languages.asp.statements import Signature, Statements
from abl_logic.languages.asp.syntax import code
from abl_logic.languages.asp.terms import by_value, value_of

CONCEPT, ATTRIBUTE, INPUTS, COLUMNS = ("concept", 2), ("attribute", 1), ("inputs", 1), ("columns", 2)
SHOWS, UNKNOWN, PRIOR = ("shows", 2), ("unknown", 2), ("prior", 3)
INPUT, LENGTH, CHOSEN = ("input", 1), ("length", 1), ("chosen", 2)
WHOLE, PARTS, HYPOTHESIS = ("result", 1), ("result", 2), ("hypothesis", 2)

MOST_VALUES = 10_000  # of all hypotheses: each example has a belief in every one

FIXED = (CONCEPT, ATTRIBUTE, INPUTS, COLUMNS, HYPOTHESIS)
_BY_LENGTH = (SHOWS, UNKNOWN, PRIOR)
DECLARED = (*FIXED, *_BY_LENGTH, WHOLE, PARTS)
RESERVED = {name for name, _ in (*DECLARED, INPUT, LENGTH, CHOSEN)} | {ATTRIBUTES}

Facts = dict[Signature, list[list[Symbol]]]


def length_facts(length: int, atoms: Sequence[str] = ()) -> str:
    return f"input(0..{length - 1}). length({length}).\n" + "".join(f"{atom}.\n" for atom in atoms)


def label_signatures(declarations: Declarations) -> list[Signature]:
    return [(name, 2) for name in declarations.concepts] + [(name, 1) for name in declarations.attributes]


class DeclarationReader:
    """The program is grounded with no labels, and then for each length if anything can depend on that."""

    def __init__(self, statements: Statements, most_rules: int) -> None:
        self.statements, self._most_rules, self._error = statements, most_rules, statements.error
        self._faults: list[KnowledgeError] = []  # of overflow, which drops the fact that it is in
        self.sound_lengths: set[int] = set()  # grounded with their labels, and found free of mistakes
        self._bare = self._ground("")
        for (term,) in self._bare.get(
            HEAD, ()
        ):  # What is to be learned counts as derived, though by no rule.
            if term.type == SymbolType.Function:
                statements.heads.setdefault((term.name, len(term.arguments)), [])
        self._by_length: dict[int, Facts] = {}

    def read(self) -> Declarations:
        try:
            return self._read()
        except KnowledgeError as error:
            raise [*self._faults, error][0] from None

    def _read(self) -> Declarations:
        statements, facts = self.statements, self._bare
        self._check_near_misses()
        if WHOLE in statements.heads and PARTS in statements.heads:
            raise self._error(PARTS, "use result/1 or result/2, not both")
        concepts = {
            self._name(CONCEPT, name): tuple(self._values(CONCEPT, name, values))
            for name, values in _grouped(facts[CONCEPT]).items()
        }
        attributes = tuple(self._name(ATTRIBUTE, name) for (name,) in facts[ATTRIBUTE])
        for name in concepts.keys() & attributes:
            raise self._error(ATTRIBUTE, f"{name} is both a concept and an attribute", name)
        if not (concepts or attributes or [str(term) for (term,) in facts[INPUTS]] == ["0"]):
            raise self._error(CONCEPT, "no concept is declared; add a fact such as concept(digit, 0..9).")
        declared = Declarations(
            concepts,
            attributes,
            self._lengths(),
            bool({WHOLE, PARTS} & statements.heads.keys()),
            defined=tuple(f"{name}/{arity}" for name, arity in sorted(statements.defined)),
            has_externals=bool(statements.externals),
            own_shows=self._by_facts([SHOWS]),
            own_unknowns=self._by_facts([UNKNOWN, PRIOR]),
            hypotheses={
                value_of(name): tuple((str(name), str(term)) for term in terms)
                for name, terms in _grouped(facts[HYPOTHESIS]).items()
            },
        )
        supplied = {INPUT, LENGTH, CHOSEN, *label_signatures(declared)}
        declared = replace(declared, modes=read_modes(statements, supplied, facts.__getitem__))
        statements.check_predicates(supplied)
        self._check_choices()
        declared = self._ordered(declared)
        for at, term in facts[SHOWS]:
            if at.type == SymbolType.Number and not 0 <= at.number < max(declared.lengths):
                inputs = f"they count from 0 to {max(declared.lengths) - 1}"
                raise self._error(SHOWS, f"shows({at}, {term}) names no input: {inputs}", term)
        for length in declared.lengths:
            declared = self._with_length(declared, length)
        return declared

    def structure(self, declared: Declarations, length: int, atoms: Sequence[str]) -> Structure:
        """What an example with these facts declares, where that is not what one without them does."""
        facts = self._facts_at(length, atoms)
        shows = self._shows(declared, facts, length)
        unknowns = tuple(
            (name, (), ()) if prior == declared.priors.get(name) else (name, (*prior,), (*prior.values(),))
            for name, prior in self._priors(facts).items()
        )
        return Structure(
            length,
            None if shows == declared.shows.get(length) else tuple(sorted((shows or {}).items())),
            None if unknowns == tuple((name, (), ()) for name in declared.unknowns[length]) else unknowns,
        )

    def check_unchanged(self, grounding: Grounding, length: int, atoms: Sequence[str] | None) -> None:
        """With the labels in place the declarations must still be the same facts."""
        if atoms is not None and not self._by_facts((*FIXED, *_BY_LENGTH)):
            return
        expected = self._facts_at(length, atoms) | {signature: self._bare[signature] for signature in FIXED}
        for signature, facts in self._facts(grounding).items():
            if facts != expected[signature]:
                allowed = "the file's own facts" + (
                    ", #defined facts, input/1 and length/1" if signature in _BY_LENGTH else ""
                )
                raise self._error(signature, f"{signature[0]}/{signature[1]} may depend on {allowed} only")

    def _check_choices(self) -> None:
        statements = self.statements
        if CHOSEN in statements.read and not {UNKNOWN, HYPOTHESIS} & {*statements.heads, *statements.defined}:
            where = statements.where(statements.read[CHOSEN])
            raise KnowledgeError(f"{where}: chosen/2 needs an unknown/2 or a hypothesis/2")
        if HYPOTHESIS in statements.heads and CHOSEN not in statements.read:
            raise self._error(HYPOTHESIS, "no rule reads a hypothesis; its value is given as chosen(Name, V)")
        if HYPOTHESIS in statements.heads and (self._by_facts([HYPOTHESIS]) or not self._bare[HYPOTHESIS]):
            raise self._error(
                HYPOTHESIS,
                "a hypothesis is for all the examples, so it must follow from the file's own facts",
            )

    def _check_near_misses(self) -> None:
        """A predicate that nothing reads, and that is all but one of ours, can only be a slip."""
        statements = self.statements
        unread = statements.heads.keys() - statements.read.keys() - statements.defined - set(DECLARED)
        for name, arity in sorted(unread):
            meant = [
                f"{word}/{count}"
                for word, count in DECLARED
                if word == name or (count == arity and get_close_matches(name, [word], cutoff=0.9))
            ]
            if meant:
                advice = " Several values need brackets, as in concept(c, (a; b))." * (name == "concept")
                message = f"nothing reads {name}/{arity}; did you mean {' or '.join(meant)}?{advice}"
                raise self._error((name, arity), message)

    def _by_facts(self, signatures: Sequence[Signature]) -> bool:
        return any(name in self.statements.by_facts for name, _ in signatures)

    def _facts_at(self, length: int, atoms: Sequence[str] | None = None) -> Facts:
        if atoms:
            return self._ground(length_facts(length, atoms))
        if not self.statements.heads.keys() & _BY_LENGTH:
            return self._bare
        if length not in self._by_length:
            self._by_length[length] = self._ground(length_facts(length))
        return self._by_length[length]

    def _ground(self, supplied: str) -> Facts:
        statements = self.statements
        grounding = Grounding(statements, supplied, self._most_rules, strict=False, rules=statements.pasting)
        self._faults += filter(None, [grounding.overflow])
        return self._facts(grounding)

    def _facts(self, grounding: Grounding) -> Facts:
        facts: Facts = {}
        for signature in (*FIXED, *_BY_LENGTH, *MODE_FACTS * (HEAD in self.statements.heads)):
            atoms = [
                atom for atom in grounding.control.symbolic_atoms.by_signature(*signature) if atom.literal
            ]
            if signature == HYPOTHESIS and len(atoms) > MOST_VALUES:
                raise self._error(
                    signature,
                    f"the hypotheses have {len(atoms):,} values in all, and the limit is {MOST_VALUES:,}: "
                    "narrow them, or split a choice into several that are made separately",
                )
            for atom in atoms:
                if not atom.is_fact:
                    raise self._error(
                        signature, f"declarations must ground to facts, and {atom.symbol} does not"
                    )
            facts[signature] = [symbol.arguments for symbol in sorted(atom.symbol for atom in atoms)]
        return facts

    def _name(self, signature: Signature, term: Symbol) -> str:
        if not re.fullmatch(r"_*[a-z][\w']*", str(term)):
            raise self._error(signature, f"{term} cannot name a predicate, so it cannot name a concept", term)
        if term.name in RESERVED:
            raise self._error(
                signature, f"{term} is one of abl_logic's own words; choose another name", f"({term}"
            )
        return term.name

    def _values(self, signature: Signature, owner: object, terms: list[Symbol]) -> list[Value]:
        if len(terms) == 1 and isinstance(owner, Symbol) and isinstance(value_of(terms[0]), tuple):
            message = f"{owner} has one value, the tuple {terms[0]}; separate several values with semicolons"
            raise self._error(signature, message, owner)
        try:
            return list(by_value(terms))
        except ValueError as clash:
            raise self._error(signature, f"the values of {owner} must differ, but {clash}", owner) from None

    def _lengths(self) -> tuple[int, ...]:
        lengths = [term for (term,) in self._bare[INPUTS]]
        if not lengths:
            raise self._error(INPUTS, "the number of inputs is not declared; add a fact such as inputs(2).")
        for term in lengths:
            if term.type != SymbolType.Number or not 0 <= term.number <= MOST_INPUTS:
                raise self._error(INPUTS, f"inputs({term}) must give a number from 0 to {MOST_INPUTS:,}")
        return tuple(term.number for term in lengths)

    def _ordered(self, declared: Declarations) -> Declarations:
        for name, orders in _grouped(self._bare[COLUMNS]).items():
            if len(orders) > 1:
                raise self._error(COLUMNS, f"the columns of {name} are given more than once", name)
            order = value_of(orders[0])
            try:
                declared = declared.with_columns({str(name): order if isinstance(order, tuple) else (order,)})
            except InputError as error:
                raise self._error(COLUMNS, str(error), name) from None
        return declared

    def _shows(self, declared: Declarations, facts: Facts, length: int) -> dict[str, tuple[int, ...]] | None:
        if SHOWS not in self.statements.heads and not facts[SHOWS]:
            return None
        shows: dict[str, set[int]] = defaultdict(set)
        for at, term in facts[SHOWS]:
            if at.type != SymbolType.Number or str(term) not in (*declared.groups, *declared.attributes):
                raise self._error(
                    SHOWS, f"shows({at}, {term}) must name an input and a declared concept", term
                )
            for name in declared.attributes if term.name == ATTRIBUTES else [term.name]:
                shows[name].update([at.number] if 0 <= at.number < length else [])
        if length and not any(shows.values()) and not declared.own_shows:
            raise self._error(SHOWS, f"with {length} inputs, none shows anything")
        return {name: tuple(sorted(inputs)) for name, inputs in shows.items()}

    def _with_length(self, declared: Declarations, length: int) -> Declarations:
        facts = self._facts_at(length)
        if (shown := self._shows(declared, facts, length)) is not None:
            declared = replace(declared, shows=declared.shows | {length: shown})
        priors = self._priors(facts)
        for unknown, prior in priors.items():
            if declared.priors.setdefault(unknown, prior) != prior:
                raise self._error(UNKNOWN, f"the values and prior of {unknown} must not vary with the length")
        return replace(declared, unknowns=declared.unknowns | {length: tuple(priors)})

    def _priors(self, facts: Facts) -> dict[Value, dict[Value, float]]:
        unknowns, hypotheses = _grouped(facts[UNKNOWN]), _grouped(facts[HYPOTHESIS])
        for name in sorted(unknowns.keys() & hypotheses.keys()):
            raise self._error(HYPOTHESIS, f"{name} is both an unknown and a hypothesis", name)
        unknowns = dict(sorted((unknowns | hypotheses).items()))
        weights: dict[Symbol, dict[Symbol, int | Fraction]] = defaultdict(dict)
        for name, value, term in facts[PRIOR]:
            weight = value_of(term)
            if value not in unknowns.get(name, []):
                raise self._error(PRIOR, f"there is a prior for {name} = {value}, but no such unknown", value)
            if isinstance(weight, bool) or not isinstance(weight, int | Fraction) or weight < 0:
                raise self._error(PRIOR, f"a prior's weight must be a number, 0 or more, not {term}", term)
            if not weight and (division := self._lossy_division()):
                message = f"{division} is 0, as / divides whole numbers; write a prior as frac(N, D)"
                raise self._error(PRIOR, message, "/")
            if value in weights[name]:
                raise self._error(PRIOR, f"{name} = {value} has more than one prior", value)
            weights[name][value] = weight
        priors = {}
        for key, (name, terms) in zip(
            self._values(UNKNOWN, "unknown", list(unknowns)), unknowns.items(), strict=True
        ):
            self._check_probabilities(name, weights[name], terms)
            shares = [float(weights[name].get(term, 1)) for term in terms]
            if not (total := sum(shares)):
                raise self._error(PRIOR, f"every value of {name} has the prior 0", name)
            values = self._values(HYPOTHESIS if name in hypotheses else UNKNOWN, name, terms)
            priors[key] = {value: share / total for value, share in zip(values, shares, strict=True)}
        return priors

    def _check_probabilities(
        self, name: Symbol, given: dict[Symbol, int | Fraction], terms: list[Symbol]
    ) -> None:
        """Fractions up to 1 read as probabilities. Scaled like weights, they would become other numbers."""
        fractions = [weight for weight in given.values() if isinstance(weight, Fraction)]
        if not fractions or max(fractions) > 1 or sum(given.values()) > sum(fractions):
            return
        missing = [term for term in terms if term not in given]
        if missing or sum(fractions) != 1:
            fault = f"{missing[0]} has none" if missing else f"they add up to {sum(fractions)}"
            raise self._error(
                PRIOR,
                f"the priors of {name} are probabilities, but {fault}; give every value one, adding up to 1, "
                "or give whole numbers as weights",
                name,
            )

    def _lossy_division(self) -> str | None:
        """A division in a prior's weight, or one such as 3/10 anywhere: what a weight of 0 may come from."""
        for statement in self.statements.written if "/" in self.statements.source.code else ():
            text = code(statement)
            if division := re.match(r"prior\(.*?,\(([\w']+/[\w']+)\)\)(\.| :-)", text):
                return division[1]
            for top, bottom in re.findall(r"\((\d+)/(\d+)\)", text):
                if 0 < int(top) < int(bottom):
                    return f"{top}/{bottom}"
        return None


def _grouped(pairs: list[list[Symbol]]) -> dict[Symbol, list[Symbol]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups
