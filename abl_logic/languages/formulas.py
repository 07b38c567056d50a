"""The .sympy constraint format: a shape, then one Boolean formula a line. Parsed, never evaluated.

```text
shape [8]    # a comment
Equivalent(X0, And(X3, X4))
```

Variables are `X3`, or `X1.2` (also `X.1.2`) under `shape [2,3]`, from zero, and at most 20,000. As attributes
they are `x3` and `x1_2`, and `probs` is `[batch, *shape]`. The operators are `&`, `|`, `^`, `~`, `>>` and
`<<`, with Python's precedence, and `true` and `false`. The functions are `And`, `Or`, `Not`, `Xor`, `Xnor`,
`Nand`, `Nor`, `Implies`, `ITE`, `Equivalent` and `Exclusive`.
"""

import ast
import itertools
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from abl_logic.errors import KnowledgeError
from abl_logic.languages.asp.source import read_program
from abl_logic.languages.formulas_rules import RuleWriter, TranslatedKB, declarations, negated

MAX_VARIABLES = 20_000

_SHAPE = re.compile(r"shape\s*\[\s*(\d{1,9}(?:\s*,\s*\d{1,9})*)\s*(?:,\s*)?\]")
_VARIABLE = re.compile(r"X_?\d{1,9}(_\d{1,9})*")
_OPERATORS = {ast.BitAnd: "And", ast.BitOr: "Or", ast.BitXor: "Xor"}
_ARGUMENTS = {"Not": 1, "Implies": 2, "ITE": 3}
_FUNCTIONS: dict[str, Callable[[RuleWriter, list[str]], str]] = {
    "And": RuleWriter.all_of,
    "Or": RuleWriter.any_of,
    "Xor": RuleWriter.odd,
    "Equivalent": RuleWriter.equal,
    "Not": lambda _, parts: negated(parts[0]),
    "Nand": lambda rules, parts: negated(rules.all_of(parts)),
    "Nor": lambda rules, parts: negated(rules.any_of(parts)),
    "Xnor": lambda rules, parts: negated(rules.odd(parts)),
    "Exclusive": RuleWriter.at_most_one,
    "Implies": lambda rules, parts: rules.implies(*parts),
    "ITE": lambda rules, parts: rules.choose(*parts),
}


class FormulaKB(TranslatedKB):
    """One input, whose attributes are the variables: X3 is `x3`, and X1.2 or X.1.2 is `x1_2`."""

    def __init__(self, path: str | os.PathLike[str], *, text: str | None = None, **options: Any) -> None:
        text = read_program(Path(path)) if text is None else text
        program, self.probs_shape, self.axioms = _translate(text, str(path))
        super().__init__(path, text=program, **options)
        self.sources = {Path(path): text}


def _translate(text: str, name: str) -> tuple[str, tuple[int, ...], dict[int, str]]:
    """The ASP program, line for line; the shape; and each formula's text by its line."""
    rules, program, formulas = RuleWriter(), [], {}
    shape: tuple[int, ...] = ()
    for number, line in enumerate(text.split("\n"), 1):
        line = line.partition("#")[0].strip()
        try:
            if not line:
                program.append("")
            elif not shape:
                shape = _read_shape(line)
                program.append(declarations([_attribute(at) for at in itertools.product(*map(range, shape))]))
            else:
                formulas[number] = line
                program.append(rules.require(_read_formula(line, shape, rules)))
        except KnowledgeError as error:
            raise KnowledgeError(f"{name}:{number}: {error}") from None
    if not shape:
        raise KnowledgeError(f"{name}:1: the file has no line such as `shape [8]`")
    return "\n".join(program), shape, formulas


def _attribute(position: tuple[int, ...]) -> str:
    return "x" + "_".join(map(str, position))


def _read_shape(line: str) -> tuple[int, ...]:
    if not (match := _SHAPE.fullmatch(line)):
        raise KnowledgeError(f"expected a line such as `shape [8]` or `shape [2,3]` first, not `{line}`")
    shape = tuple(map(int, match[1].split(",")))
    if not 1 <= math.prod(shape) <= MAX_VARIABLES:
        raise KnowledgeError(
            f"`{line}` has {math.prod(shape):,} variables; the range is 1 to {MAX_VARIABLES:,}"
        )
    return shape


def _read_formula(line: str, shape: tuple[int, ...], rules: RuleWriter) -> str:
    def literal(node: ast.expr) -> str:
        match node:
            case ast.Name(id=word) if _VARIABLE.fullmatch(word):
                position = tuple(map(int, word.lstrip("X_").split("_")))
                if len(position) != len(shape) or any(map(int.__ge__, position, shape)):
                    written = word.replace("_", ".")
                    raise KnowledgeError(f"{written} is outside the shape {list(shape)}, which counts from 0")
                return f"{_attribute(position)}(0)"
            case ast.Name(id="true") | ast.Constant(value=True):
                return rules.all_of([])
            case ast.Name(id="false") | ast.Constant(value=False):
                return rules.any_of([])
            case ast.UnaryOp(op=ast.Invert(), operand=operand):
                return negated(literal(operand))
            case (
                ast.BinOp(left=premise, op=ast.RShift(), right=conclusion)
                | ast.BinOp(left=conclusion, op=ast.LShift(), right=premise)
            ):
                return rules.implies(literal(premise), literal(conclusion))
            case ast.BinOp(op=operator) if type(operator) in _OPERATORS:
                return _FUNCTIONS[_OPERATORS[type(operator)]](rules, [literal(part) for part in _chain(node)])
            case ast.Call(func=ast.Name(id=word), args=parts, keywords=[]) if word in _FUNCTIONS:
                if not parts or len(parts) != _ARGUMENTS.get(word, len(parts)):
                    raise KnowledgeError(
                        f"{word} takes {_ARGUMENTS.get(word, '1 or more')}, not {len(parts)} arguments"
                    )
                return _FUNCTIONS[word](rules, [literal(part) for part in parts])
        raise KnowledgeError(
            f"`{ast.unparse(node)}` is not a formula: use variables such as X3 or X1.2, "
            f"& | ^ ~ >> <<, and {', '.join(_FUNCTIONS)}"
        )

    try:
        # X1.2 and X.1.2 are no Python tokens; X1_2 and X_1_2 are.
        return literal(ast.parse(re.sub(r"(?<=[\dX])\.(?=\d)", "_", line), mode="eval").body)
    except (SyntaxError, ValueError) as error:
        raise KnowledgeError(f"cannot read `{line}`: {error.args[0]}") from None
    except (RecursionError, MemoryError):
        raise KnowledgeError(
            "the formula is nested too deeply: write long chains as And(...) or Or(...)"
        ) from None


def _chain(node: ast.BinOp) -> list[ast.expr]:
    """The operands of a | b | c ..., found without recursion."""
    operands = [node.right]
    while isinstance(node.left, ast.BinOp) and type(node.left.op) is type(node.op):
        node = node.left
        operands.append(node.right)
    return [node.left, *reversed(operands)]
