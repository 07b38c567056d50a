"""An OWL ontology as a knowledge base: the Boolean structure of its classes, for one individual.

It is read from RDF/XML (`.owl`, `.rdf`) or Turtle (`.ttl`), in UTF-8. Each named class and each restriction
is an attribute: `HexStar` is `hex_star`, and `has some Star` is `has_some_star`. `kb.classes` lists them.
Those of one name in different namespaces go by their whole IRIs.

`columns=` names the classes that a network reads, and leaves the rest to the reasoner. `constants={"target":
"C1"}` makes a class the result, 1 or 0. Where the axioms leave it open, a labelling is consistent with both.

`kb.axioms` keeps subclass, equivalence, disjointness and disjoint union, over `and`, `or`, `not`, `Thing` and
`Nothing`. Axioms on properties, individuals and datatypes, keys, rules and imports are left out with a
warning, and listed in `kb.left_out`. A restriction is an atom: `has min 2 Wagon` does not imply `has some
Wagon`. So whatever is concluded follows from the ontology, but not all that follows is concluded.
"""

import difflib
import logging
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from abl_logic.errors import InputError, SetupError
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.languages.asp.declare import RESERVED
from abl_logic.languages.asp.source import read_program
from abl_logic.languages.formulas_rules import RuleWriter, TranslatedKB, declarations, negated

try:
    from abl_logic.languages.owl_axioms import Axiom, Expression, Ontology
except ImportError:
    raise SetupError('OWL files need rdflib: pip install "abl_logic[owl]"') from None

logger = logging.getLogger("abl_logic")


class OwlKB(TranslatedKB):
    """Each named class and each restriction is an attribute: `has some Star` is `has_some_star`.

    `columns` lists the classes that a network reads, by either name; the others are left to the reasoner.
    With `constants={"target": name}`, the result is 1 for members of that class and otherwise 0.
    """

    classes: dict[str, str]
    """What each name stands for in the ontology."""
    left_out: list[str]
    """The axioms that are not about classes, and so play no part."""
    keeps_lines = False

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        constants: Mapping[str, object] | None = None,
        columns: Mapping[str, Sequence[str]] | Sequence[str] | None = None,
        text: str | None = None,
        **options: Any,
    ) -> None:
        path, constants = Path(path), constants or {}
        if constants.keys() - {"target"}:
            raise InputError(f"an ontology's only constant is target, not {', '.join(constants)}")
        if isinstance(columns, Mapping) and columns.keys() != {ATTRIBUTES}:
            raise InputError(f"an ontology's columns go under {ATTRIBUTES!r}, not {', '.join(columns)}")
        text = read_program(path) if text is None else text
        ontology = Ontology(path, text)
        used = {atom for axiom in ontology.axioms for each in axiom.classes for atom in each.atoms()}
        names = _identifiers(sorted({*ontology.classes, *used}))
        self.classes, self.left_out = {name: term for term, name in names.items()}, ontology.left_out

        targets = [_find(str(target), names) for target in constants.values()]
        chosen = columns[ATTRIBUTES] if isinstance(columns, Mapping) else columns
        read = (
            sorted(self.classes.keys() - targets)
            if chosen is None
            else [_find(each, names) for each in chosen]
        )
        if not read or len(set(read)) < len(read):
            raise InputError(f"{path}: the columns must be one or more different classes, not {read}")
        rules = RuleWriter()
        lines = [rules.require(_axiom(axiom, names, rules)) for axiom in ontology.axioms]
        self.axioms = {line: axiom.text for line, axiom in enumerate(ontology.axioms, 1)}
        lines += [declarations(read), *(f"{{ {name}(0) }}." for name in sorted(self.classes.keys() - read))]
        lines += [f"result(1) :- {name}(0). result(0) :- not {name}(0)." for name in targets]
        super().__init__(path, text="\n".join(lines), **options)
        self.sources = {path: text}
        if self.left_out:
            message = (
                "%s: kept %d axioms on classes and left out %d others, such as `%s`; kb.left_out lists them"
            )
            logger.warning(message, path, len(self.axioms), len(self.left_out), self.left_out[0])

    def _name_of(self, word: str) -> str:
        return _find(word, {term: name for name, term in self.classes.items()})


def _identifiers(terms: Iterable[str]) -> dict[str, str]:
    """For each class, a different name that ASP accepts."""
    names, taken = {}, {*RESERVED, "not", "true", "false"}
    for term in terms:
        plain = unicodedata.normalize("NFKD", term).encode("ascii", "ignore").decode()
        name = "_".join(re.findall(r"[A-Z]?[a-z][a-z\d]*|(?:[A-Z](?![a-z])|\d)+", plain)).lower()
        name = name if name[:1].isalpha() else f"class_{name}"
        while name in taken:
            name += "_"
        names[term] = name
        taken.add(name)
    return names


def _find(wanted: str, names: dict[str, str]) -> str:
    if wanted not in names and wanted not in names.values():
        closest = difflib.get_close_matches(str(wanted), names, cutoff=0)
        raise InputError(f"the ontology has no class {wanted!r}; the closest are {closest}")
    return names.get(wanted, wanted)


def _axiom(axiom: Axiom, names: dict[str, str], rules: RuleWriter) -> str:
    def literal(expression: Expression) -> str:
        parts = [literal(part) for part in expression.parts]
        match expression.connective:
            case "and":
                return rules.all_of(parts)
            case "or":
                return rules.any_of(parts)
            case "not":
                return negated(parts[0])
        return f"{names[expression.text]}(0)"

    literals = [literal(each) for each in axiom.classes]
    if axiom.kind == "SubClassOf":
        return rules.implies(*literals)
    return rules.equal(literals) if axiom.kind == "EquivalentTo" else rules.at_most_one(literals)
