"""An OWL ontology's axioms, read from its RDF graph and written in Manchester style."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rdflib import OWL, RDF, RDFS, XSD, BNode, Graph, Literal, URIRef
from rdflib.term import Node

from abl_logic.errors import KnowledgeError

_CLASS_AXIOMS = {
    RDFS.subClassOf: "SubClassOf",
    OWL.equivalentClass: "EquivalentTo",
    OWL.disjointWith: "DisjointWith",
}
_VOCABULARIES = (str(OWL), str(RDF), str(RDFS))
_JOINS = {OWL.intersectionOf: "and", OWL.unionOf: "or"}
_QUANTIFIERS = {
    OWL.someValuesFrom: "some",
    OWL.allValuesFrom: "only",
    OWL.hasValue: "value",
    OWL.hasSelf: "Self",
    OWL.minCardinality: "min",
    OWL.maxCardinality: "max",
    OWL.cardinality: "exactly",
    OWL.minQualifiedCardinality: "min",
    OWL.maxQualifiedCardinality: "max",
    OWL.qualifiedCardinality: "exactly",
}
_DECLARATIONS = {
    *(OWL.Class, RDFS.Class, RDFS.Datatype, OWL.Ontology, OWL.NamedIndividual, OWL.Axiom, OWL.Annotation),
    *(OWL.ObjectProperty, OWL.DatatypeProperty, OWL.AnnotationProperty, RDF.Property),
}
_LOGICAL = {
    *(RDFS.domain, RDFS.range, RDFS.subPropertyOf, OWL.equivalentProperty, OWL.inverseOf, OWL.hasKey),
    *(OWL.propertyDisjointWith, OWL.propertyChainAxiom, OWL.sameAs, OWL.differentFrom, OWL.imports),
}


@dataclass(frozen=True, order=True)
class Expression:
    """A class: `and`, `or` or `not` of its parts, or an atom, which is a named class or a restriction."""

    text: str
    connective: str = ""
    parts: tuple["Expression", ...] = ()

    @property
    def nested(self) -> str:
        return f"({self.text})" if " " in self.text else self.text

    def atoms(self) -> set[str]:
        return {atom for part in self.parts for atom in part.atoms()} if self.connective else {self.text}


@dataclass(frozen=True, order=True)
class Axiom:
    text: str
    kind: str  # SubClassOf, EquivalentTo or DisjointWith
    classes: tuple[Expression, ...]


class Ontology:
    """Its named `classes`, the `axioms` on classes, and the text of all others in `left_out`; sorted."""

    def __init__(self, path: Path, text: str) -> None:
        self._graph = graph = Graph()
        syntax, rdflib_format = ("Turtle", "turtle") if path.suffix.lower() == ".ttl" else ("RDF/XML", "xml")
        advice = f"{path.suffix} files are read as {syntax}; Protégé converts other syntaxes with Save As"
        try:
            graph.parse(data=text, format=rdflib_format)
        except Exception as error:  # Each of rdflib's parsers has errors of its own.
            place = re.sub(r"^(<unknown>:)?", lambda match: f"{path}:{'' if match[1] else ' '}", str(error))
            raise KnowledgeError(f"{place} ({advice})") from None
        self._anonymous: dict[Node, int] = {}
        iris = {node for triple in graph for node in triple if isinstance(node, URIRef)}
        self._bearers = Counter(_local_name(iri) for iri in iris if not str(iri).startswith(_VOCABULARIES))
        try:
            named = {node for kind in (OWL.Class, RDFS.Class) for node in graph.subjects(RDF.type, kind)}
            declared = [self._class(node) for node in named if isinstance(node, URIRef)]
            self.classes = sorted(each.text for each in declared if not each.connective)
            self.axioms = sorted(set(self._class_axioms()))
            self.left_out = sorted(set(self._other_axioms()))
        except (RecursionError, ValueError):
            raise KnowledgeError(f"{path}: a class expression or a list contains itself") from None
        if not self.classes and not self.axioms:
            raise KnowledgeError(f"{path}: found no classes ({advice})")

    def _class_axioms(self) -> Iterator[Axiom]:
        graph = self._graph
        for predicate, kind in _CLASS_AXIOMS.items():
            for left, right in graph.subject_objects(predicate):
                if (left, RDF.type, RDFS.Datatype) not in graph:
                    yield _axiom(kind, self._class(left), self._class(right))
        for node in graph.subjects(RDF.type, OWL.AllDisjointClasses):
            yield _axiom("DisjointWith", *self._classes(graph.value(node, OWL.members)))
        for node, members in graph.subject_objects(OWL.disjointUnionOf):
            yield _axiom("DisjointWith", *self._classes(members))
            yield _axiom("EquivalentTo", self._class(node), _joined("or", self._classes(members)))
        # OWL 1 lets a named class carry its own definition.
        for predicate in (*_JOINS, OWL.complementOf, OWL.oneOf, OWL.onProperty):
            for node in graph.subjects(predicate):
                if isinstance(node, URIRef):
                    yield _axiom("EquivalentTo", self._class(node), self._definition(node))

    def _other_axioms(self) -> Iterator[str]:
        graph = self._graph
        kinds = (OWL.ObjectProperty, OWL.DatatypeProperty)
        logical = _LOGICAL | {node for kind in kinds for node in graph.subjects(RDF.type, kind)}
        for subject, predicate, value in graph:
            if isinstance(subject, BNode) and (None, None, subject) in graph:
                continue  # part of an expression
            is_type = predicate == RDF.type and value not in {
                *_DECLARATIONS,
                OWL.Restriction,
                OWL.AllDisjointClasses,
            }
            is_datatype = predicate == OWL.equivalentClass and (subject, RDF.type, RDFS.Datatype) in graph
            if is_type and isinstance(subject, BNode):
                yield self._text(subject)
            elif predicate == OWL.imports:
                yield f"imports {value}"
            elif is_type or is_datatype or predicate in logical:
                yield " ".join(map(self._text, (subject, predicate, value)))

    def _class(self, node: Node) -> Expression:
        if node in (OWL.Thing, OWL.Nothing):
            return Expression(self._unique_name(node), "and" if node == OWL.Thing else "or")
        return self._definition(node) if isinstance(node, BNode) else Expression(self._unique_name(node))

    def _classes(self, members: Node | None) -> list[Expression]:
        return [self._class(member) for member in self._graph.items(members or RDF.nil)]

    def _definition(self, node: Node) -> Expression:
        fields = dict(self._graph.predicate_objects(node))
        for predicate, connective in _JOINS.items():
            if predicate in fields:
                return _joined(connective, self._classes(fields[predicate]))
        if OWL.complementOf in fields:
            part = self._class(fields[OWL.complementOf])
            return Expression(f"not {part.nested}", "not", (part,))
        if OWL.oneOf in fields:
            return Expression(
                "{" + ", ".join(sorted(each.text for each in self._classes(fields[OWL.oneOf]))) + "}"
            )
        for predicate, quantifier in _QUANTIFIERS.items():
            if predicate in fields and OWL.onProperty in fields:
                after = [fields[key] for key in (predicate, OWL.onClass, OWL.onDataRange) if key in fields]
                words = [self._class(each).nested for each in (fields[OWL.onProperty], *after)]
                return Expression(" ".join([words[0], quantifier, *words[1:]]))
        if RDF.first in fields:
            return Expression("[" + ", ".join(map(self._text, self._graph.items(node))) + "]")
        if not fields:  # An individual with no name is still not any other.
            return Expression(f"_:{self._anonymous.setdefault(node, len(self._anonymous))}")
        described = (
            f"{self._unique_name(key)} {self._text(value)}"
            for key, value in self._graph.predicate_objects(node)
        )
        return Expression("; ".join(sorted(described)))

    def _text(self, node: Node) -> str:
        return self._class(node).nested if isinstance(node, BNode) else self._unique_name(node)

    def _unique_name(self, node: Node) -> str:
        """Things of one name from different namespaces go by their whole IRIs."""
        name = _local_name(node)
        bearers = self._bearers[name] + str(node).startswith(_VOCABULARIES)
        return f"<{node}>" if isinstance(node, URIRef) and bearers > 1 else name


def _local_name(node: Node) -> str:
    if isinstance(node, Literal):
        text = str(node) if isinstance(node.value, int | float) else Literal(str(node), node.language).n3()
        is_standard = not node.datatype or str(node.datatype).startswith(str(XSD))
        return text if is_standard else f"{text}^^<{node.datatype}>"
    return re.split("[#/:]", str(node).rstrip("#/"))[-1]


def _joined(connective: str, parts: list[Expression]) -> Expression:
    return Expression(f" {connective} ".join(part.nested for part in sorted(parts)), connective, tuple(parts))


def _axiom(kind: str, *classes: Expression) -> Axiom:
    return Axiom(f" {kind} ".join(each.nested for each in classes), kind, classes)
