"""Finding a knowledge base's file and its language."""

import os
import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from abl_logic.engines.worker import start_early
from abl_logic.errors import KnowledgeError

if TYPE_CHECKING:
    from abl_logic.knowledge.base import KnowledgeBase

_LANGUAGES = {
    ".lp": "abl_logic.languages.asp.kb:AspKB",
    ".pl": "abl_logic.languages.prolog.kb:PrologKB.from_file",
    **dict.fromkeys([".cnf", ".dimacs"], "abl_logic.languages.clauses:DimacsKB"),
    ".sympy": "abl_logic.languages.formulas:FormulaKB",
    **dict.fromkeys([".owl", ".rdf", ".ttl"], "abl_logic.languages.owl:OwlKB"),
}

_PACKAGE = Path(__file__).parents[1]


def warm_up() -> None:
    """Start the ASP compiler's process now. Call it before a slow import, such as torch's."""
    start_early(
        "abl_logic.languages.asp.service",
        "abl_logic.engines.diagram.compiler",
        "abl_logic.engines.diagram.answer_sets",
    )


def shipped() -> dict[str, Path]:
    """The package's own knowledge bases, by file name: inside it in a wheel, beside it in a clone."""
    folder = _PACKAGE / "kb" if (_PACKAGE / "kb").is_dir() else _PACKAGE.parent / "kb"
    return {path.name: path for path in sorted(folder.iterdir()) if path.suffix in _LANGUAGES}


def find_kb(path: str | os.PathLike[str]) -> Path:
    """The file at `path`, or else the shipped one of that name, such as `addition` or `addition.pl`."""
    found = Path(path).expanduser()
    if found.is_file():
        return found
    known = shipped()
    if match := known.get(str(path)) or known.get(f"{path}.lp"):
        return match
    if found.is_dir():
        raise KnowledgeError(f"{path} is a folder, not a knowledge base")
    raise KnowledgeError(f"{path}: no such file. These come with abl_logic: {', '.join(known)}")


def load_kb(path: str | os.PathLike[str], **options: Any) -> "KnowledgeBase":
    """Load a knowledge base, in the language that its suffix names.

    constants: values for the file's constants, by name.
    columns: the order of a network's outputs, by concept.
    engine: "compiled", "solver", or "auto", which compiles what it can and logs its choice.
    max_err: how far a float may lie from a result that it matches.
    limits: a `Limits`.
    """
    found = find_kb(path)
    if found.suffix.lower() not in _LANGUAGES:
        raise KnowledgeError(f"{path}: a knowledge base's name must end in {', '.join(_LANGUAGES)}")
    return pkgutil.resolve_name(_LANGUAGES[found.suffix.lower()])(found, **options)
