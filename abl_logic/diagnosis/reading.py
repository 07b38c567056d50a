"""One example's probabilities or labels, from the text of an option or from a file."""

import json
import re
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from abl_logic.data.cells import LabelReader, groups_by_input, parse_value, split_items, split_terms
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase

_ANY = "?"


def read_probs(source: str) -> Any:
    """JSON; or a file: .npy, .npz by concept, JSON, or a line of numbers for each input."""
    if source.lstrip().startswith(("[", "{")):
        return _from_json(source, "--probs")
    path = Path(source)
    try:
        if path.suffix.lower() in (".npy", ".npz"):
            loaded = np.load(path)
            return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise InputError(
            f"--probs is neither a file nor a list such as [[0.9, 0.1], [0.4, 0.6]]: {source}"
        ) from None
    except (ValueError, EOFError, BadZipFile) as error:
        raise InputError(f"{path} holds neither an array of numbers nor UTF-8 text: {error}") from None
    if text.lstrip().startswith(("[", "{")):
        return _from_json(text, source)
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        # Where semicolons or tabs part the cells, a comma is the decimal mark.
        cells = (
            re.split(r"[;\s]+", line.replace(",", "."))
            if re.search("[;\t]", line)
            else re.split(r"[,\s]+", line)
        )
        try:
            rows += [row] if (row := [float(cell.strip('"')) for cell in cells if cell]) else []
        except ValueError as error:
            raise InputError(
                f"{path}:{number}: {error}; a line holds one input's probabilities, with no header"
            ) from None
    return rows


def read_labels(kb: KnowledgeBase, text: str, facts: list[str] | None = None) -> Any:
    """Labels as in a table's cells, with spaces between the inputs; `?` stands for any."""
    texts = split_terms(re.sub(r"\s*,\s*", ",", text), " \t\n")
    if len(texts) == 1 and 1 not in kb.lengths and len(kb.groups) == 1 and not kb.attributes:
        texts = split_items(texts[0].removeprefix("[").removesuffix("]"))
    (length,), reader = kb.structures([kb.layout(len(texts)).length], [facts]).tolist(), LabelReader(kb)
    labels: dict[str, list[Any]] = {group: [] for group in kb.groups}
    for at, (label, groups) in enumerate(zip(texts, groups_by_input(kb, length), strict=True)):
        indices = {} if label == _ANY else reader.require(label, groups, f"input {at}")
        for group in groups:
            labels[group].append(indices.get(group, np.full(kb.declarations.row_shapes[group][:-1], -1)))
    return kb.decode({group: np.array(rows, dtype=int) for group, rows in labels.items()})


def read_unknowns(pairs: tuple[str, ...]) -> dict[Any, Any]:
    for pair in pairs:
        if "=" not in pair:
            raise InputError(f"--unknown takes NAME=VALUE, not {pair!r}")
    return {parse_value(name): parse_value(value) for name, value in (pair.split("=", 1) for pair in pairs)}


def _from_json(text: str, where: str) -> Any:
    try:
        # People type .5 for 0.5.
        return json.loads(re.sub(r"(?<=[\[,\s-])\.(?=\d)", "0.", text))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{where} is not JSON: {error}") from None
