"""Whether undefined arithmetic, such as a division by zero, can ever happen.

The grounder also complains of instances that no labelling reaches. It does not know that an input has exactly
one label, so it takes `#max` over the labels to be `#inf` at times, and their count to be 0.
"""

import re
from collections.abc import Iterator, Sequence

from clingo import Infimum, ast
from clingo.ast import AST, ASTType
from clingo.ast import BinaryOperator as Op

from abl_logic.languages.asp.arithmetic import UNCHECKED_FILE
from abl_logic.languages.asp.evaluation import Scope, Walk
from abl_logic.languages.asp.statements import Statements, words_of
from abl_logic.languages.asp.syntax import (
    NOWHERE,
    apply,
    children,
    code,
    holds,
    number,
    operations,
    place,
    rule,
    variables,
)

WITNESS = "__undefined"


def with_witnesses(statements: Statements, suspects: Sequence[AST]) -> Iterator[AST]:
    """The program, and rules that derive `WITNESS(N)` where a term of suspect N is undefined.

    An undefined instance vanishes. A constraint that might notice is left out, or it would hide the fault.
    """
    affected = statements.affected((), suspects)

    def notices(statement: AST) -> bool:
        return statement in suspects or not affected.isdisjoint(words_of(statement))

    for statement in statements.written:
        if not (
            statement.ast_type == ASTType.Rule and str(statement.head) == "#false" and notices(statement)
        ):
            yield statement
    for at, suspect in enumerate(suspects):
        for alternative in suspect.unpool():
            yield from _Witnesses(alternative, at).run()


class _Witnesses(Walk):
    def __init__(self, statement: AST, suspect: int) -> None:
        super().__init__(statement)
        self._suspect = suspect

    def tested(self, terms: Sequence[AST], scope: Scope) -> None:
        for operation in (operation for term in terms for operation in operations(term)):
            if not variables(operation) <= scope.bound or re.search(r"\b_\b", code(operation)):
                self.tested(list(children(operation)), scope)  # A pattern, such as -f(X)
            else:
                self._witness(operation, scope)

    def concluded(self, terms: Sequence[AST], scope: Scope) -> None:
        self.tested(terms, scope)

    def weighed(self, weights: Sequence[AST], scope: Scope) -> None:
        for weight in weights or [ast.SymbolicTerm(NOWHERE, Infimum)]:
            self._witness(apply(Op.And, weight, 0), scope)

    def _witness(self, term: AST, scope: Scope) -> None:
        term, inner = self.without_intervals(term, scope)
        for interval in inner.goals[len(scope.goals) :]:
            self.weighed(list(children(interval.sides[1])), scope)
        # An aggregate drops an undefined tuple, where anything else would drop the whole rule.
        none = ast.Guard(ast.ComparisonOperator.Equal, number(0))
        values = [ast.BodyAggregateElement([term], [])]
        undefined = holds(ast.BodyAggregate(NOWHERE, none, ast.AggregateFunction.Count, values, None))
        body = [*(goal.literal for goal in inner.goals), undefined]
        where = place(UNCHECKED_FILE, self.statement.location.begin.line)
        self.rules.append(rule(where, WITNESS, self._suspect, body))
