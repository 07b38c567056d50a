"""Compiled programs, kept on disk as plain arrays under a hash of everything that went into them."""

import hashlib
import io
import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import clingo
import numpy as np

from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.joins.graph import Joins
from abl_logic.engines.sums.table import SumTable
from abl_logic.files import cache_folder
from abl_logic.languages.asp import notes
from abl_logic.languages.asp.instance import Evidence
from abl_logic.sealed import read_sealed, write_sealed


class Compiled(NamedTuple):
    evidence: Evidence
    diagram: Diagram | SumTable | Joins | None  # That a program does not compile is worth remembering too.
    reason: str

    @property
    def is_exact(self) -> bool:
        return self.diagram.is_tree if isinstance(self.diagram, Joins) else self.diagram is not None


def cache_path(*key: object) -> Path:
    digest = hashlib.sha256(repr((compiler_fingerprint(), *key)).encode()).hexdigest()
    return cache_folder() / "diagrams" / f"{digest[:32]}.npz"


def load(path: Path) -> Compiled | None:
    """None if it is absent or damaged."""
    if not (content := read_sealed(path)):
        return None
    with np.load(io.BytesIO(content), allow_pickle=False) as stored:
        about = json.loads(stored["about"].tobytes())
        form = SumTable if "shifts" in stored else Joins if "looped" in stored else Diagram
        diagram = form(*(stored[name] for name in form._fields)) if about["compiled"] else None
    return Compiled(notes.read_evidence(about["evidence"]), diagram, about["reason"])


def save(path: Path, compiled: Compiled) -> None:
    text = notes.written(
        {"evidence": compiled.evidence, "reason": compiled.reason, "compiled": bool(compiled.diagram)}
    )
    arrays = compiled.diagram._asdict() if compiled.diagram else {}
    content = io.BytesIO()
    np.savez(content, about=np.frombuffer(text.encode(), np.uint8), **arrays)
    write_sealed(path, content.getvalue())


@cache
def compiler_fingerprint() -> str:
    """A change to the compiler, released or not, must not meet a diagram made before it."""
    package = Path(__file__).parents[2]
    parts = "engines", "languages/asp", "languages/prolog", "dialects"
    files = sorted(file for part in parts for file in (package / part).rglob("*.p[yl]"))
    return clingo.__version__ + hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
