"""Reading mode declarations: the facts that say what a learned rule may look like."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

from clingo import Symbol, SymbolType
from clingo.ast import AST, ASTType

from abl_logic.errors import KnowledgeError
from abl_logic.knowledge.declarations import Value
from abl_logic.languages.asp.modes.rule import BUILT_IN, COMPARISONS
from abl_logic.languages.asp.statements import Signature, Statements, signatures
from abl_logic.languages.asp.syntax import descendants
from abl_logic.languages.asp.terms import value_of
from abl_logic.wording import listed

HEAD, BODY, RECALLED_BODY, CONSTANT = ("modeh", 1), ("modeb", 1), ("modeb", 2), ("constant", 2)
MAX_RULES, MAX_BODY = ("max_rules", 1), ("max_body", 1)
MODE_FACTS = (HEAD, BODY, RECALLED_BODY, CONSTANT, MAX_RULES, MAX_BODY)
IN, OUT, CONST, FIXED = "in", "out", "const", ""
RESULT = ("result", 1)

_DEFAULTS, _LARGEST = {MAX_RULES: 2, MAX_BODY: 4}, 20
_PLACEHOLDERS = "write in(Type) for a variable that is read, out(Type) for a new one, or const(Type)"


class Slot(NamedTuple):
    kind: str
    text: str  # the type, or a fixed term


class Mode(NamedTuple):
    name: str
    slots: tuple[Slot, ...]
    recall: int = _LARGEST  # how often one rule may use it
    is_built_in: bool = False

    @property
    def signature(self) -> Signature:
        return self.name, len(self.slots)

    def places(self, kind: str) -> list[int]:
        return [at for at, slot in enumerate(self.slots) if slot.kind == kind]

    def types(self, kind: str) -> list[str]:
        return [slot.text for slot in self.slots if slot.kind == kind]


@dataclass(frozen=True)
class Modes:
    heads: tuple[Mode, ...]
    bodies: tuple[Mode, ...]
    constants: dict[str, tuple[str, ...]]
    max_rules: int
    max_body: int
    terms: dict[str, dict[Value, str]]  # by concept, how each value is written

    @property
    def learned(self) -> Signature:
        return self.heads[0].signature

    @property
    def inputs(self) -> list[int]:
        """The arguments of the learned predicate of which the others are a function."""
        return self.heads[0].places(IN)

    @property
    def outputs(self) -> list[int]:
        return [at for at in range(self.learned[1]) if at not in self.inputs]


def dependents(statements: Statements, of: Collection[Signature]) -> set[Signature]:
    """Those predicates, and all whose rules read them, directly or not."""
    reads = {head: {*map(_predicates, rules)} for head, rules in statements.heads.items()}
    found = set(of)
    while more := {head for head, rules in reads.items() if any(each & found for each in rules)} - found:
        found |= more
    return found


def _predicates(statement: AST) -> frozenset[Signature]:
    nodes = descendants(statement) if ":" in str(statement) else ()
    atoms = (node.symbol for node in nodes if node.ast_type == ASTType.SymbolicAtom)
    return frozenset(signature for atom in atoms for signature in signatures(atom))


def read_modes(
    statements: Statements, supplied: set[Signature], facts: Callable[[Signature], list[list[Symbol]]]
) -> Modes | None:
    """`supplied` are the predicates that each example brings. None if no rule is left to be learned."""
    if HEAD in statements.heads:
        return _Reader(statements, supplied, facts).read()
    for signature in {BODY, RECALLED_BODY, ("modeh", 2)} & statements.heads.keys() - statements.read.keys():
        raise statements.error(signature, "modes need a modeh/1, such as modeh(result(out(num))).")
    return None


@dataclass
class _Reader:
    statements: Statements
    supplied: set[Signature]
    facts: Callable[[Signature], list[list[Symbol]]]

    def read(self) -> Modes:
        for signature in sorted(set(MODE_FACTS) & dependents(self.statements, self.supplied)):
            raise self.statements.error(signature, "modes must follow from the file's own facts alone")
        heads = [self._mode(HEAD, term) for (term,) in self.facts(HEAD)]
        bodies = [self._mode(BODY, term) for (term,) in self.facts(BODY)] + [
            self._mode(RECALLED_BODY, term)._replace(recall=self._count(RECALLED_BODY, recall))
            for recall, term in self.facts(RECALLED_BODY)
        ]
        if not (heads and bodies):
            raise self.statements.error(
                HEAD, "modes need a modeh for the head, and a modeb for each body atom"
            )
        known = {*self.statements.heads, *self.supplied, heads[0].signature}
        constants: dict[str, tuple[str, ...]] = {}
        for kind, term in self.facts(CONSTANT):
            constants[str(kind)] = (*constants.get(str(kind), ()), str(term))
        terms: dict[str, dict[Value, str]] = {}
        for concept, term in self.facts(("concept", 2)):
            terms.setdefault(str(concept), {})[value_of(term)] = str(term)
        modes = Modes(
            tuple(heads),
            tuple(mode if mode.signature in known else self._built_in(mode, known) for mode in bodies),
            constants,
            self._limit(MAX_RULES),
            self._limit(MAX_BODY),
            terms,
        )
        self._check_slips(modes)
        self._check_learned(modes)
        self._check_types(modes)
        self._check_determinism()
        return modes

    def _mode(self, signature: Signature, term: Symbol) -> Mode:
        if term.type != SymbolType.Function or not term.name or term.negative:
            message = f"{signature[0]} takes an atom, as in {signature[0]}(p(in(num), out(num))), not {term}"
            raise self.statements.error(signature, message, term)
        slots = []
        for argument in term.arguments:
            if any(argument.match(kind, 1) for kind in (IN, OUT, CONST)):
                slots.append(Slot(argument.name, str(argument.arguments[0])))
            elif re.search(r"\b(in|out|const|var)\(|^-[a-z]", str(argument)):
                raise self.statements.error(
                    signature, f"in {term}, {argument} is no mode: {_PLACEHOLDERS}", term
                )
            else:
                slots.append(Slot(FIXED, str(argument)))
        return Mode(term.name, tuple(slots))

    def _built_in(self, mode: Mode, known: set[Signature]) -> Mode:
        wanted = f"{mode.name}/{len(mode.slots)}"
        if mode.signature not in BUILT_IN:
            names = sorted(f"{name}/{arity}" for name, arity in BUILT_IN)
            close = get_close_matches(
                wanted, [*names, *sorted(f"{a}/{b}" for a, b in known)], n=1, cutoff=0.7
            )
            hint = f"did you mean {close[0]}?" if close else f"define it, or use one of {listed(names)}"
            raise self._error(mode, f"no rule derives {wanted}; {hint}")
        if mode.places(OUT) != ([] if mode.name in COMPARISONS else [2]):
            outcome = "has no out()" if mode.name in COMPARISONS else "has out() as its last argument only"
            raise self._error(mode, f"the built-in {wanted} reads two values, and {outcome}")
        return mode._replace(is_built_in=True)

    def _count(self, signature: Signature, term: Symbol) -> int:
        if term.type != SymbolType.Number or not 1 <= term.number <= _LARGEST:
            message = f"{signature[0]} needs a number from 1 to {_LARGEST}, not {term}"
            raise self.statements.error(signature, message, term)
        return term.number

    def _limit(self, signature: Signature) -> int:
        if len(given := self.facts(signature)) > 1:
            raise self.statements.error(signature, f"{signature[0]} is given more than once")
        return self._count(signature, given[0][0]) if given else _DEFAULTS[signature]

    def _check_slips(self, modes: Modes) -> None:
        used = {*MODE_FACTS, *self.statements.read, *(mode.signature for mode in modes.bodies)}
        for name, arity in sorted(self.statements.heads.keys() - used):
            if name.startswith(("mode", "max", "const")):
                ours = listed(f"{word}/{count}" for word, count in MODE_FACTS)
                raise self.statements.error((name, arity), f"nothing reads {name}/{arity}; modes are {ours}")

    def _check_learned(self, modes: Modes) -> None:
        head, name = modes.heads[0], "{}/{}".format(*modes.learned)
        for other in modes.heads:
            if other.signature != modes.learned:
                raise self._error(
                    other, f"every modeh must name one predicate, but {other.name} is not {name}"
                )
        if modes.learned in self.supplied:
            raise self._error(head, f"{name} is supplied by abl_logic, so no rule may derive it")
        resting = dependents(self.statements, [modes.learned])
        if RESULT not in resting:
            raise self._error(
                head, f"{name} is to be learned from results, but result/1 does not depend on it"
            )
        for mode in (*modes.heads, *modes.bodies):
            if mode.signature == modes.learned and mode.places(IN) != modes.inputs:
                raise self._error(mode, f"every mode of {name} needs its in() at the same arguments")
        for mode in modes.bodies:
            if mode.signature in resting - {modes.learned}:
                raise self._error(mode, f"{mode.name} depends on {name}, so it cannot be in its body")
            if mode.signature == modes.learned and not modes.inputs:
                raise self._error(mode, f"to be recursive, {name} needs an in() argument to count along")

    def _check_types(self, modes: Modes) -> None:
        every = (*modes.heads, *modes.bodies)
        made = {kind for mode in modes.bodies for kind in mode.types(OUT)}
        made |= {kind for mode in modes.heads for kind in mode.types(IN)}
        needs = [(mode, mode.types(OUT)) for mode in modes.heads] + [(m, m.types(IN)) for m in modes.bodies]
        for mode, kind in ((mode, kind) for mode, kinds in needs for kind in kinds if kind not in made):
            others = f"; the types are {listed(sorted(made))}" * bool(made)
            raise self._error(
                mode, f"{mode.name} needs a variable of type {kind}, but no modeb has out({kind}){others}"
            )
        wanted = {kind: mode for mode in every for kind in mode.types(CONST)}
        for kind in sorted(wanted.keys() - modes.constants.keys()):
            raise self._error(
                wanted[kind], f"const({kind}) has no values; add a fact such as constant({kind}, 0..9)."
            )
        for kind in sorted(modes.constants.keys() - wanted.keys()) * (CONSTANT not in self.statements.read):
            raise self.statements.error(
                CONSTANT, f"no mode has const({kind}), so its constants are unused", kind
            )

    def _check_determinism(self) -> None:
        statements = self.statements
        needs = "beside modes, the labels alone must settle everything"
        for signature in sorted({("unknown", 2), ("hypothesis", 2)} & statements.heads.keys()):
            raise statements.error(signature, f"{needs}, so there can be no {signature[0]}/2")
        for statement in statements.written:
            kind = statement.ast_type
            chooses = kind == ASTType.Rule and statement.head.ast_type != ASTType.Literal
            if chooses or kind in (ASTType.External, ASTType.Defined, ASTType.Minimize):
                fault = "choice, weak constraint, #external or #defined"
                raise KnowledgeError(f"{statements.where(statement)}: {needs}, so there can be no {fault}")

    def _error(self, mode: Mode, message: str) -> KnowledgeError:
        for signature in HEAD, BODY, RECALLED_BODY:
            for statement in self.statements.heads.get(signature, ()):
                words = re.findall(r"[\w']+", str(statement))
                if {mode.name, *(word for slot in mode.slots if slot.kind for word in slot)} <= {*words}:
                    return KnowledgeError(f"{self.statements.where(statement)}: {message}")
        return self.statements.error(HEAD, message)
