"""Writing a Prolog program out with its hypotheses decided."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from abl_logic.knowledge.declarations import Value
from abl_logic.languages.prolog.service import constant_of
from abl_logic.languages.prolog.source import CLAUSE
from abl_logic.languages.prolog.terms import term

if TYPE_CHECKING:
    from abl_logic.languages.prolog.kb import PrologKB

_COMMENTS = r"(?:\s|%[^\n]*|/\*.*?\*/)*+"
_LOADS = re.compile(
    r"(:-\s*(?:include|ensure_loaded|use_module|consult)\(\s*)('[^'\n]*'|\"[^\"\n]*\"|[\w/]+)(?=\s*[,)])"
)


def settled(kb: "PrologKB", values: Mapping[Value, Value]) -> str:
    """The file with its constants written in and a `learned/2` fact for each hypothesis.

    It will be kept elsewhere, so it names the files that it loads in full.
    """
    folder, text = kb.service.path.parent, kb.service.text

    def in_full(load: re.Match[str]) -> str:
        return load[1] + term(Path(folder, load[2].strip("'\"")).as_posix())

    for name, value in kb.constants.items():
        text = _with_constant(text, name, term(constant_of(value)))
    facts = [
        written[kb.hypotheses[name].index(values[name])]
        for name, written in kb.declarations.hypotheses.items()
    ]
    learned = "".join(f"learned({name}, {value}).\n" for name, value in facts)
    return f"{_LOADS.sub(in_full, text).rstrip()}\n\n% These hypotheses are no longer open.\n{learned}"


def _with_constant(text: str, name: str, value: str) -> str:
    fact, left = (
        re.compile(rf"({_COMMENTS}){re.escape(name)}\((?:(?!:-|-->).)*\)\s*\.", re.DOTALL),
        [f"{name}({value})."],
    )

    def replaced(clause: re.Match[str]) -> str:
        found = fact.fullmatch(clause[0])
        return found[1] + (left.pop() if left else "") if found else clause[0]

    text = CLAUSE.sub(replaced, text)
    return "\n".join([text, *left])
