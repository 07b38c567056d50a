"""Telling which dialect a file is written in, and loading it."""

import os
import re
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from abl_logic.engines.limits import Limits
from abl_logic.errors import InputError
from abl_logic.languages.prolog.source import read_prolog

if TYPE_CHECKING:
    from abl_logic.dialects.program import Networks, Program

# Each is in the module of its name.
_CLASSES = {"problog": "ProbLogProgram", "deepproblog": "DeepProbLogProgram", "neurasp": "NeurAspProgram"}

_NOT_CODE = re.compile(r"""%.*|/\*[\s\S]*?\*/|'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\"""")
_NEURAL = re.compile(r"(?:^|\.\s)\s*nn\s*\(", re.MULTILINE)
_WEIGHED_ATOM = re.compile(r"(?:^|\.\s)\s*@?[01]\.\d+\s+[a-z]\w*\s*[(;]", re.MULTILINE)


def load_program(
    path: str | os.PathLike[str],
    networks: "Networks | None" = None,
    *,
    dialect: str | None = None,
    limits: Limits | None = None,
) -> "Program":
    """Read a program that was written for ProbLog, DeepProbLog or NeurASP, with the meaning it has there.

    `networks` gives a module, which returns probabilities, for each name in the file's `nn` declarations.
    `dialect` is `"problog"`, `"deepproblog"` or `"neurasp"`; without it, the file's text decides.
    `limits` bounds the time and memory for grounding and compiling.
    """
    path, networks = Path(path), networks or {}
    dialect = dialect_of(path, bool(networks)) if dialect is None else dialect
    if dialect not in _CLASSES:
        raise InputError(f"dialect must be one of {', '.join(_CLASSES)}, not {dialect!r}")
    module = import_module(f"abl_logic.dialects.{dialect}")
    return getattr(module, _CLASSES[dialect])(path, networks, Limits.of(limits))


def dialect_of(path: Path, has_networks: bool = False) -> str:
    code = code_of(path)
    is_neural = bool(_NEURAL.search(code))
    if "::" not in code and (is_neural or path.suffix in (".lp", ".asp") or _WEIGHED_ATOM.search(code)):
        return "neurasp"
    return "deepproblog" if is_neural or has_networks else "problog"


def code_of(path: Path) -> str:
    """The file's text, without its comments and what is in quotes."""
    return _NOT_CODE.sub(" ", read_prolog(path))
