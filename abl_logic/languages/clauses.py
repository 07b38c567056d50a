"""Knowledge bases of clauses: DIMACS files, and hierarchies of classes."""

import os
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from abl_logic.errors import InputError, KnowledgeError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.values import plain
from abl_logic.languages.asp.declare import RESERVED
from abl_logic.languages.asp.kb import AspKB
from abl_logic.languages.asp.source import read_program
from abl_logic.languages.formulas import MAX_VARIABLES
from abl_logic.languages.formulas_rules import TranslatedKB, declarations

_HEADER = re.compile(r"p\s+cnf\s+([0-9]{1,18})\s+([0-9]{1,18})")
_LITERAL = re.compile(r"[-+]?[0-9]{1,18}")
_NAME = re.compile(r"c\s+([0-9]{1,18})\$?\s+(\S+)")  # as feature models have them; $ marks a helper


class DimacsKB(TranslatedKB):
    """One input, whose attributes are the variables in order.

    Variable 3 is `x3`, or `car` if each variable has a comment such as `c 3 car`.
    """

    def __init__(self, path: str | os.PathLike[str], *, text: str | None = None, **options: Any) -> None:
        text = read_program(Path(path)) if text is None else text
        lines = [line.strip() for line in text.split("\n")]
        variables, clauses = _read_dimacs(lines, str(path))
        named = {int(match[1]): match[2] for match in map(_NAME.fullmatch, lines) if match}
        numbers = range(1, variables + 1)
        is_named = named.keys() >= set(numbers)  # A lone `c 3 clauses` is only a remark.
        names = _attributes({number: named[number] if is_named else None for number in numbers})
        program = [declarations(names), *[""] * len(lines)]
        self.axioms = {}
        for line, clause in clauses:
            program[line - 1] += _constraint(clause, names)
            words = " | ".join("~" * (each < 0) + names[abs(each) - 1] for each in clause) or "false"
            self.axioms[line] = f"{self.axioms[line]}; {words}" if line in self.axioms else words
        super().__init__(path, text="\n".join(program), **options)
        self.sources = {Path(path): text}


def hierarchy_kb(
    classes: int | Sequence[Hashable], links: Iterable[Sequence[Hashable]], **options: Any
) -> KnowledgeBase:
    """A knowledge base in which whatever belongs to a class also belongs to its parents.

    `classes` names the network's outputs in order, or is their number if they go by index. `links` holds
    pairs (child, parent); a class may have any number of parents. Each class becomes an attribute of one
    input. The `options` are those of `load_kb`.
    """
    given = plain(classes)
    listed = list(range(given) if isinstance(given, int) else given)
    if not 1 <= len(listed) <= MAX_VARIABLES:
        raise InputError(f"a hierarchy takes 1 to {MAX_VARIABLES:,} classes, not {len(listed):,}")
    numbers = {each: number for number, each in enumerate(listed, 1)}
    if len(numbers) < len(listed):
        twice = next(each for number, each in enumerate(listed, 1) if numbers[each] != number)
        raise InputError(f"the class {twice!r} is listed twice")
    names = _attributes(dict(enumerate(listed)))
    program = [declarations(names)]
    for link in map(plain, links):
        if not isinstance(link, list | tuple) or len(link) != 2:
            raise InputError(f"a link must be a pair (child, parent), not {link!r}")
        for each in link:
            if not isinstance(each, Hashable) or each not in numbers:
                raise InputError(f"the link {link!r} names {each!r}, which is not among the classes")
        program.append(_constraint([-numbers[link[0]], numbers[link[1]]], names))
    return AspKB.from_text("\n".join(program), "<hierarchy>", **options)


def _constraint(clause: Sequence[int], names: Sequence[str]) -> str:
    body = ", ".join(f"{'not ' * (literal > 0)}{names[abs(literal) - 1]}(0)" for literal in clause)
    return f":- {body or '#true'}. "


def _attributes(names: dict[int, object]) -> list[str]:
    """Each name as a predicate's, such as `go_01` for `GO:01`; or x and its number, if that will not do."""
    attributes, taken = [], {*RESERVED, "not"}
    for number, name in names.items():
        word = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_") if isinstance(name, str) else ""
        is_usable = re.match(r"(?!x\d+$)[a-z]", word) and word not in taken
        attributes.append(word if is_usable else f"x{number}")
        taken.add(word)
    return attributes


def _read_dimacs(lines: list[str], name: str) -> tuple[int, list[tuple[int, list[int]]]]:
    """The number of variables, and each clause with the line on which it starts."""

    def error(line: int, message: str) -> KnowledgeError:
        return KnowledgeError(f"{name}:{line}: {message}")

    content = _content(lines)
    top, header = next(content, (1, ""))
    if not (match := _HEADER.fullmatch(header)):
        found = f", not `{header[:60]}`" if header else ""
        raise error(top, f"expected `p cnf VARIABLES CLAUSES` before the clauses{found}")
    variables, promised = map(int, match.groups())
    if not 1 <= variables <= MAX_VARIABLES:
        raise error(top, f"`{header}` has {variables:,} variables; the range is 1 to {MAX_VARIABLES:,}")
    clauses, has_ended = list[tuple[int, list[int]]](), True
    for number, line in content:
        for word in line.split():
            if not _LITERAL.fullmatch(word):
                raise error(number, f"`{word[:60]}` is not a literal; a clause reads like `1 -2 0`")
            if abs(literal := int(word)) > variables:
                raise error(number, f"the literal {word} is out of range: `{header}` allows 1 to {variables}")
            if has_ended:
                clauses.append((number, []))
            if not (has_ended := literal == 0):
                clauses[-1][1].append(literal)
    if len(clauses) == promised + 1 and not clauses[-1][1]:  # Some writers end the file with one more 0.
        clauses.pop()
    if len(clauses) != promised:
        place = clauses[promised][0] if len(clauses) > promised else top
        raise error(
            place, f"`{header}` promises {promised} clauses, but there are {len(clauses)}; 0 ends each"
        )
    return variables, clauses


def _content(lines: list[str]) -> Iterator[tuple[int, str]]:
    """The numbered lines, without comments, and up to the % with which SATLIB's files end."""
    for number, line in enumerate(lines, 1):
        if line == "%":
            return
        if line := re.sub(r"(^|(?<=\b0)\s+)c.*", "", line):
            yield number, line.strip()
