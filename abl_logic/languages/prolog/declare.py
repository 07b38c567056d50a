"""What a Prolog file declares, checked."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from abl_logic.errors import KnowledgeError
from abl_logic.knowledge.declarations import ATTRIBUTES, MOST_INPUTS, Declarations, Structure, Value
from abl_logic.knowledge.values import checked_values, frozen
from abl_logic.languages.prolog.service import Variable

Shows = dict[str, tuple[int, ...]]


@dataclass
class Program:
    """As declare.pl describes it."""

    concepts: dict[str, list[Any]]
    attributes: list[Any]
    lengths: list[Any]
    structure: list[Any]  # with no facts
    has_result: bool
    places: dict[str, str]  # of the declarations, as file:line
    other_files: list[Path]
    warnings: list[str]
    impure: str  # why it may keep state, if it may
    defined: list[str]
    by_facts: list[str]  # the declarations that facts may change

    def declarations(self) -> Declarations:
        concepts = {name: self._values("concept", name, values) for name, values in self.concepts.items()}
        if ATTRIBUTES in concepts and self.attributes:
            raise self._error("concept", f"{ATTRIBUTES} stands for the attributes; choose another name")
        for name in self.attributes:
            if not isinstance(name, str) or name in concepts:
                raise self._error("attribute", f"attribute({name}) must be a name that no concept has")
        for length in self.lengths:
            if type(length) is not int or not 0 < length <= MOST_INPUTS:
                raise self._error("inputs", f"inputs({length}) must be from 1 to {MOST_INPUTS:,}")
        if "hypothesis" in self.by_facts:
            raise self._error(
                "hypothesis", "a hypothesis is for all the examples, so it must not read their facts"
            )
        lengths, (pairs, unknowns, weights) = tuple(sorted(set(self.lengths))), self.structure
        own_shows = "shows" in self.by_facts and len(self._groups) > 1
        shows = {length: self._shows(pairs, length, complete=not own_shows) for length in lengths}
        priors = self._priors(unknowns, weights)
        if priors and not lengths:
            raise self._error(
                "inputs", "with unknowns, the number of inputs must be declared, as in: inputs(2)."
            )
        return Declarations(
            concepts,
            tuple(self.attributes),
            lengths,
            self.has_result,
            {length: shown for length, shown in shows.items() if shown},
            dict.fromkeys(lengths, tuple(priors)),
            priors,
            tuple(self.defined),
            own_shows=own_shows,
            own_unknowns=bool({"unknown", "prior"} & {*self.by_facts}),
            hypotheses={frozen(name): tuple(map(tuple, written)) for name, _, written in unknowns if written},
        )

    def structure_of(self, declared: Declarations, length: int, structure: Sequence[Any]) -> Structure:
        """What an example declares with its facts, where that is not what one without them does."""
        shows = self._shows(structure[0], length, complete=True)
        unknowns = tuple(
            (name, (), ())
            if [*prior.items()] == [*declared.priors.get(name, {}).items()]
            else (name, (*prior,), (*prior.values(),))
            for name, prior in self._priors(*structure[1:]).items()
        )
        return Structure(
            length,
            None if shows == declared.shows.get(length, {}) else tuple(sorted(shows.items())),
            None if unknowns == tuple((name, (), ()) for name in declared.priors) else unknowns,
        )

    def variables(self, declared: Declarations, structure: Structure) -> list[Variable]:
        """Prolog knows a value by its place among the solutions of concept/2, whatever the columns' order."""
        declared, found = declared.of(structure), list[Variable]()
        for name, columns in declared.concepts.items():
            places = [self.concepts[name].index(value) for value in columns]
            found += [(at, name, places) for at in declared.inputs_showing(name, structure.length)]
        for at in declared.inputs_showing(ATTRIBUTES, structure.length) if declared.attributes else ():
            found += [(at, ATTRIBUTES, self.attributes.index(name)) for name in declared.attributes]
        return found

    @property
    def _groups(self) -> list[str]:
        return [*self.concepts, *[ATTRIBUTES] * bool(self.attributes)]

    def _error(self, declaration: str, message: str) -> KnowledgeError:
        return KnowledgeError(f"{self.places[declaration]}: {message}")

    def _values(self, declaration: str, name: str, values: list[Any]) -> tuple[Any, ...]:
        if len(values) == 1 and isinstance(values[0], list):
            advice = f"{declaration}({name}, V) :- member(V, [...])."
            raise self._error(declaration, f"{name} has one value, a list; write {advice}")
        return checked_values(self.places[declaration], name, values)

    def _shows(self, given: list[Any], length: int, *, complete: bool) -> Shows:
        if len(groups := self._groups) < 2:
            return {}
        pairs = {(at, group) for at, group in given if at in range(length) and group in groups}
        if complete and sorted(at for at, _ in pairs) != list(range(length)):
            raise self._error(
                "shows",
                "Labels has one value an input, so with several concepts shows(Input, Concept) must name "
                f"exactly one for each input from 0 to {length - 1}",
            )
        shows = {group: tuple(sorted(at for at, its in pairs if its == group)) for group in groups}
        return dict.fromkeys(self.attributes, shows.pop(ATTRIBUTES)) | shows if self.attributes else shows

    def _priors(self, unknowns: list[Any], given: list[Any]) -> dict[Value, dict[Value, float]]:
        values: dict[Value, tuple[Value, ...]] = {}
        for name, own, written in unknowns:
            if frozen(name) in values:
                raise self._error("hypothesis", f"{name} is both an unknown and a hypothesis")
            values[frozen(name)] = frozen(self._values("hypothesis" if written else "unknown", name, own))
        weights: dict[Value, dict[Value, Any]] = defaultdict(dict)
        for name, value, weight in map(frozen, given):
            if value not in values.get(name, ()):
                raise self._error("prior", f"there is a prior for {name} = {value}, but no such unknown")
            if type(weight) not in (int, float, Fraction) or not 0 <= weight < math.inf:
                raise self._error("prior", f"a prior's weight must be a number, 0 or more, not {weight}")
            if weights[name].setdefault(value, weight) != weight:
                raise self._error("prior", f"{name} = {value} has more than one prior")
        return {name: self._prior(name, own, weights[name]) for name, own in values.items()}

    def _prior(self, name: Value, values: tuple[Value, ...], given: dict[Value, Any]) -> dict[Value, float]:
        """Fractions up to 1 read as probabilities. Scaled like weights, they would become other numbers."""
        shares = [float(given.get(value, 1)) for value in values]
        if not (total := sum(shares)):
            raise self._error("prior", f"every value of {name} has the prior 0")
        if (
            max(shares) <= 1
            and any(0 < share < 1 for share in shares)
            and not math.isclose(total, 1, rel_tol=1e-6)
        ):
            raise self._error(
                "prior",
                f"the priors of {name} are probabilities, so give every value one, adding up to 1; or give "
                "whole numbers as weights",
            )
        return {value: share / total for value, share in zip(values, shares, strict=True)}
