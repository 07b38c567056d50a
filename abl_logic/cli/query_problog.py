"""`abl-logic query` on a ProbLog file, which names its own queries and evidence."""

import json
import re
from pathlib import Path

import click

from abl_logic.errors import InputError, KnowledgeError
from abl_logic.wording import table


def is_problog(name: str) -> bool:
    """A knowledge base in Prolog has the same suffix, but declares a concept and has no `::`."""
    from abl_logic.dialects.load import code_of

    path = Path(name)
    if not path.is_file() or path.suffix.lower() not in (".pl", ".plp", ".pbl", ".problog", ".pro", ".txt"):
        return False
    code = code_of(path)
    return "::" in code or not re.search(r"\b(?:concept|logic_forward)\(", code)


def query_problog(name: str, as_json: bool) -> None:
    import numpy as np

    from abl_logic.dialects.clauses import read_listing
    from abl_logic.dialects.load import dialect_of
    from abl_logic.dialects.model import Model
    from abl_logic.engines.limits import Limits

    if dialect_of(path := Path(name)) != "problog":
        raise InputError(f"{path} is a DeepProbLog or NeurASP program: open it in Python, with load_program")
    model = Model(path, read_listing(path), Limits())
    for each in model.learnables:
        if not each.is_given:
            place = model.listing.clauses[each.clause].place
            raise KnowledgeError(f"{place}: t(_) has no value yet; learn it with load_program(...).fit")
    found = model.probabilities(np.array([weight for each in model.learnables for weight in each.weights]))
    if not found:
        raise KnowledgeError(f"{path} asks for nothing; add a line such as query(alarm).")
    lines = table([[f"{atom}:", f"{probability:.8g}"] for atom, probability in found.items()])
    click.echo(json.dumps(found, ensure_ascii=False) if as_json else "\n".join(lines))
