"""Cutting a program in two at the aggregates that add up labels.

`H :- L < #sum { T : C }, B.` becomes `H :- __total(N, G, S), L < S, B.` and `__term(N, G, (T,)) :- C.`.
N numbers the aggregate and G holds its global variables. An atom holds once, just as a tuple counts once.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from clingo import ast
from clingo.ast import AST, ASTType
from clingo.ast import AggregateFunction as Function
from clingo.ast import ComparisonOperator as Is

from abl_logic.engines.diagram.components import components
from abl_logic.engines.diagram.program import Unsupported
from abl_logic.languages.asp.declare import CHOSEN, INPUT, SHOWS
from abl_logic.languages.asp.statements import Signature, Statements, signatures
from abl_logic.languages.asp.syntax import NOWHERE, code, descendants, holds, number, operations, variables

SUM, TERM, TOTAL = "__sum", "__term", "__total"

_SUMS = Function.Sum, Function.SumPlus, Function.Count
_PLAIN = ASTType.SymbolicAtom, ASTType.Comparison, ASTType.BooleanConstant
_HEADS = ASTType.Literal, ASTType.Aggregate
_NOT_RULES = ASTType.Definition, ASTType.Defined, ASTType.Program, ASTType.External


class Alias(NamedTuple):
    """A predicate that only passes a sum on, such as `side(Key, S)`, in its argument at this `place`."""

    aggregate: int
    place: int


class Split:
    """Raises `Unsupported` unless the program has such aggregates, and no choice rule has a say in them."""

    def __init__(self, statements: Statements, labels: Iterable[Signature]) -> None:
        self._statements, self._labels = statements, set(labels)
        self.common: list[AST] = []  # all that reads no sum and no choice
        self.terms: list[AST] = []  # rules for each __sum(N, G, Key of its alias), and for its terms
        self.readers: list[AST] = []
        self.functions: list[int] = []  # by aggregate
        self.aliases: dict[Signature, Alias] = {}
        rules = self._rules()
        self._needs: dict[Signature, set[Signature]] = defaultdict(set)
        for rule in rules:
            for head in _heads(rule):
                self._needs[head] |= predicates(*rule.body, *[rule.head] if _is_choice(rule) else [])
        self.has_choices = any(map(_is_choice, rules))
        chosen = {head for rule in rules if _is_choice(rule) for head in _heads(rule)}
        self._labelled = self._readers_of(self._labels)
        self._varying = self._readers_of({*self._labels, CHOSEN, *statements.externals, *chosen})
        sums = [[at for at, each in enumerate(rule.body) if self._is_sum(each, rule)] for rule in rules]
        if not any(sums):
            raise Unsupported("it has no sum over labels")
        summing = [rule for rule, places in zip(rules, sums, strict=True) if places]
        self._later = self._readers_of(chosen.union(*map(_heads, summing)))
        self._refuse_recursion(rules)
        if self._later & (statements.externals | statements.defined):
            raise Unsupported("what an example may give also depends on a sum")
        for rule, places in zip(rules, sums, strict=True):
            if places:
                self.readers.append(self._cut(rule, places))
            else:
                is_later = _is_choice(rule) or predicates(*rule.body) & self._later
                (self.readers if is_later else self.common).append(rule)

    def _rules(self) -> list[AST]:
        """Those with a body. The other statements are common."""
        rules = []
        for statement in self._statements.written:
            kind = statement.ast_type
            if not (kind in _NOT_RULES or (kind == ASTType.Rule and statement.head.ast_type in _HEADS)):
                raise Unsupported("it has disjunctions or preferences")
            is_rule = kind in (ASTType.Rule, ASTType.External)
            if is_rule and (statement.body or "not " in str(statement) or _is_choice(statement)):
                rules += statement.unpool()
            else:
                self.common.append(statement)
        return rules

    def _readers_of(self, found: set[Signature]) -> set[Signature]:
        while more := {head for head, needed in self._needs.items() if needed & found} - found:
            found = found | more
        return found

    def _refuse_recursion(self, rules: list[AST]) -> None:
        """A state that is carried from input to input would show only after a long grounding."""
        numbers = {head: at for at, head in enumerate(self._varying - self._later)}
        needs: dict[int, set[int]] = {at: set() for at in numbers.values()}
        for rule in rules:
            for head in _heads(rule) & numbers.keys():
                read = predicates(*(each for each in rule.body if not str(each).startswith("not ")))
                needs[numbers[head]] |= {numbers[each] for each in read & numbers.keys()}
        if any(len(cycle) > 1 or cycle[0] in needs[cycle[0]] for cycle in components(needs)):
            raise Unsupported("it is recursive")

    def _is_sum(self, literal: AST, rule: AST) -> bool:
        """One that adds up a single input's labels is left to the grounder."""
        if _kind(literal) != ASTType.Aggregate and not (
            _kind(literal) == ASTType.BodyAggregate and literal.atom.function in _SUMS
        ):
            return False
        inputs = {
            str(node.symbol.arguments[0])
            for node in descendants(rule)
            if node.ast_type == ASTType.SymbolicAtom and node.symbol.ast_type == ASTType.Function
            if predicates(node) <= {INPUT, SHOWS, *self._labels}
        }
        return bool(predicates(literal) & self._labelled) and not inputs & _shared(literal.atom, rule)

    def _cut(self, rule: AST, places: list[int]) -> AST:
        if rule.ast_type != ASTType.Rule or any(predicates(rule.body[at]) & self._later for at in places):
            raise Unsupported("a sum reads a sum or a choice")
        body = [each for at, each in enumerate(rule.body) if at not in places]
        for literal in (rule.body[at] for at in places):
            aggregate, at, shared = literal.atom, number(len(self.functions)), _shared(literal.atom, rule)
            which = _tuple([ast.Variable(NOWHERE, name) for name in sorted(shared)])
            total, tests = _tests(literal, f"__Total{len(self.functions)}")
            key = self._alias(rule, total, shared) if len(places) == 1 and not tests else []
            domain = self._domain(
                rule, shared, variables(*(_guards(rule.body[each].atom) for each in places))
            )
            for location, terms, condition in _elements(aggregate):
                body_of_term = [_atom(SUM, at, which, ast.Variable(NOWHERE, "_")), *condition]
                self.terms.append(ast.Rule(location, _atom(TERM, at, which, _tuple(terms)), body_of_term))
            self.terms.append(ast.Rule(rule.location, _atom(SUM, at, which, _tuple(key)), domain))
            self.functions.append(getattr(aggregate, "function", Function.Count))
            body += [_atom(TOTAL, at, which, total), *tests]
        return rule.update(body=body)

    def _alias(self, rule: AST, total: AST, shared: frozenset[str]) -> list[AST]:
        """If the rule defines an alias, note it and return its other arguments."""
        for head in () if _is_choice(rule) else _heads(rule):
            arguments = list(getattr(rule.head.atom.symbol, "arguments", ()))
            others = [each for each in arguments if each != total]
            once = re.findall(r"[\w']+", code(rule)).count(total.name) == 2 and len(others) < len(arguments)
            alone = len(self._statements.heads[head]) == 1
            if head in self.aliases:
                raise Unsupported("a pool defines several sums")
            if once and alone and head[0] != "result" and variables(*others) <= shared:
                self.aliases[head] = Alias(len(self.functions), arguments.index(total))
                return others
        return []

    def _domain(self, rule: AST, shared: frozenset[str], bounds: frozenset[str]) -> list[AST]:
        """The literals that give the `shared` variables their values, whatever the labels are."""
        waiting = [
            each for each in rule.body if _kind(each) in _PLAIN and not predicates(each) & self._varying
        ]
        waiting = [each for each in waiting if variables(each) & shared or not variables(each) & bounds]
        related = shared
        while (more := variables(*(each for each in waiting if variables(each) & related))) - related:
            related |= more
        domain: list[AST] = []
        while ready := [
            each for each in waiting if variables(each) & related and _is_safe(each, variables(*domain))
        ]:
            domain, waiting = domain + ready, [each for each in waiting if each not in ready]
        if not shared <= variables(*domain):
            raise Unsupported("which sum is meant depends on the labels")
        return domain


def predicates(*nodes: AST) -> set[Signature]:
    atoms = (each for node in nodes for each in descendants(node) if each.ast_type == ASTType.SymbolicAtom)
    return {signature for atom in atoms for signature in signatures(atom.symbol)}


def _is_choice(rule: AST) -> bool:
    return rule.ast_type == ASTType.Rule and rule.head.ast_type == ASTType.Aggregate


def _heads(rule: AST) -> set[Signature]:
    if _is_choice(rule):
        return predicates(*(element.literal for element in rule.head.elements))
    if rule.ast_type == ASTType.External:
        return predicates(rule.atom)
    if rule.head.sign != ast.Sign.NoSign:
        raise Unsupported("a head is negated")
    return predicates(rule.head)


def _kind(literal: AST) -> ASTType:
    return (literal.atom if literal.ast_type == ASTType.Literal else literal).ast_type


def _guards(aggregate: AST) -> AST:
    return aggregate.update(elements=[])


def _shared(aggregate: AST, rule: AST) -> frozenset[str]:
    """The global variables among its elements."""
    outside = [rule.head if rule.ast_type == ASTType.Rule else rule.atom]
    for literal in rule.body:
        if literal.ast_type == ASTType.Literal:
            outside.append(literal if _kind(literal) in _PLAIN else _guards(literal.atom))
    return variables(*aggregate.elements) & variables(*outside)


def _is_safe(literal: AST, bound: frozenset[str]) -> bool:
    """Whether it can be evaluated once these variables are bound, and then binds the rest of its own."""
    atom, needed = literal.atom, [literal]
    if literal.sign == ast.Sign.NoSign and atom.ast_type == ASTType.SymbolicAtom:
        needed = operations(atom)
    elif literal.sign == ast.Sign.NoSign and len(atom.guards) == 1 and atom.guards[0].comparison == Is.Equal:
        sides = atom.term, atom.guards[0].term
        return any(
            variables(b) <= bound and variables(*operations(a)) <= bound for a, b in (sides, sides[::-1])
        )
    return variables(*needed) <= bound


def _tests(literal: AST, name: str) -> tuple[AST, list[AST]]:
    """A variable for the aggregate's value, and a comparison that stands for its guards."""
    left, right = literal.atom.left_guard, literal.atom.right_guard
    assigns = left and not right and left.comparison == Is.Equal and literal.sign == ast.Sign.NoSign
    if assigns and left.term.ast_type == ASTType.Variable and left.term.name != "_":
        return left.term, []
    if not left:  # The parser moves a lone guard there.
        raise Unsupported("an aggregate has no bound")
    total = ast.Variable(NOWHERE, name)
    guards = [ast.Guard(left.comparison, total), *([right] if right else [])]
    return total, [literal.update(atom=ast.Comparison(left.term, guards))]


def _elements(aggregate: AST) -> Iterator[tuple[ast.Location, list[AST], list[AST]]]:
    for element in aggregate.elements:
        if aggregate.ast_type == ASTType.BodyAggregate:
            terms, condition = list(element.terms), list(element.condition)
        elif re.match(r"not |.*(\b_\b|\.\.)", code(element.literal)) or not predicates(element.literal):
            raise Unsupported("it counts something other than plain atoms")
        else:
            terms, condition = [element.literal.atom.symbol], [element.literal, *element.condition]
        parts = [*terms, *condition] or [aggregate]
        yield ast.Location(parts[0].location.begin, parts[-1].location.end), terms, condition


def _tuple(terms: Sequence[AST]) -> AST:
    return ast.Function(NOWHERE, "", list(terms), False)


def _atom(name: str, *arguments: AST) -> AST:
    return holds(ast.SymbolicAtom(ast.Function(NOWHERE, name, list(arguments), False)))
