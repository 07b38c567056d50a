"""Which combinations of its sums a program looks at. If all it sees is A - B, that is one sum."""

from collections import Counter
from itertools import pairwise

from clingo import SymbolType, ast
from clingo.ast import AST, ASTType
from clingo.ast import BinaryOperator as Op

from abl_logic.engines.diagram.program import Unsupported
from abl_logic.languages.asp.sums.split import TOTAL, Split, predicates
from abl_logic.languages.asp.syntax import children, is_minus, variables

Name = tuple[int, tuple[str, ...]]
"""Of a sum: the number of its aggregate, and the other arguments of its alias."""

Combination = Counter[Name]


def combinations(split: Split) -> list[Combination]:
    """The sums' factors in each term and comparison that reads any."""
    return [each for rule in split.readers for each in _Rule(split, rule).seen if each]


class _Rule:
    def __init__(self, split: Split, rule: AST) -> None:
        self.seen: list[Combination] = []
        self._sums: dict[str, Name] = {}  # by variable
        rest = [literal for literal in rule.body if not self._binds(split, literal)]
        if predicates(*rest) & split.aliases.keys():
            raise Unsupported("a sum is matched, not bound to a variable")
        for node in rest if predicates(rule.head) & split.aliases.keys() else [rule.head, *rest]:
            self._form(node)

    def _binds(self, split: Split, literal: AST) -> bool:
        """Whether the literal does no more than give a variable the value of one sum."""
        symbol = getattr(getattr(literal, "atom", None), "symbol", None)
        if symbol is None or literal.sign != ast.Sign.NoSign or symbol.ast_type != ASTType.Function:
            return False
        others = list(symbol.arguments)
        if symbol.name == TOTAL:
            aggregate, total, others = others[0].symbol.number, others[2], []
        elif alias := split.aliases.get((symbol.name, len(others))):
            aggregate, total = alias.aggregate, others.pop(alias.place)
        else:
            return False
        if total.ast_type != ASTType.Variable or variables(*others):
            return False
        name = aggregate, tuple(map(str, others))
        if total.name != "_" and (earlier := self._sums.setdefault(total.name, name)) != name:
            self.seen.append(Counter({earlier: 1, name: -1}))
        return True

    def _form(self, node: AST) -> Combination:
        """The sums that a term adds up. Those that it reads in any other way are seen."""
        kind = node.ast_type
        if kind == ASTType.Variable:
            return Counter([self._sums[node.name]] if node.name in self._sums else [])
        if is_minus(node):
            return _joined(Counter(), self._form(node.argument), -1)
        if kind == ASTType.BinaryOperation and node.operator_type in (Op.Plus, Op.Minus):
            return _joined(
                self._form(node.left), self._form(node.right), 1 if node.operator_type == Op.Plus else -1
            )
        if kind == ASTType.BinaryOperation and node.operator_type == Op.Multiplication:
            for factor, other in (node.left, node.right), (node.right, node.left):
                if factor.ast_type == ASTType.SymbolicTerm and factor.symbol.type == SymbolType.Number:
                    return _joined(Counter(), self._form(other), factor.symbol.number)
        if kind == ASTType.Comparison:
            sides = map(self._form, [node.term, *(guard.term for guard in node.guards)])
            self.seen += [_joined(left, right, -1) for left, right in pairwise(sides)]
        else:
            self.seen += list(map(self._form, children(node)))
        return Counter()


def _joined(left: Combination, right: Combination, factor: int) -> Combination:
    return Counter({name: left[name] + factor * right[name] for name in left.keys() | right.keys()})
