"""The inputs of a table: sentences under text_0, ..., or image paths or vectors under input_0, ..."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from abl_logic.data.pools import Pool, TextPool, array_pool, image_pool
from abl_logic.data.reading import Reading
from abl_logic.data.rows import padded
from abl_logic.errors import InputError

if TYPE_CHECKING:
    from abl_logic.data.table import Table

Where = Callable[[int], str]  # The row and column of an input, by its place among all of them.
# A spreadsheet's error in place of the cell, or half of a character that JSON wrote as two.
_DAMAGED = re.compile(r"\A(#(N/A|NAME\?|(VALUE|REF|DIV/0|NUM|NULL|ERROR)!)|Err:5\d\d)\Z|[\ud800-\udfff]")


def read_inputs(table: "Table", reading: Reading) -> tuple[Callable[[], Pool], np.ndarray]:
    """A function that loads the pool, to call once the rest of the table is found sound, and the index."""
    prefix = _prefix(table)
    cells, lengths = _filled_cells(table, prefix)
    index = padded(np.arange(len(cells)), lengths, len(table.numbered(prefix)))

    def where(place: int) -> str:
        example, position = np.argwhere(index == place)[0]
        return f"{table.where(example)}: {prefix}{position}"

    if prefix == "text_":
        _check_sentences(cells, where)
        return lambda: TextPool(cells), index
    folder = table.path.parent.resolve()
    if cells and _is_vector(cells[0], folder):
        vectors = _stacked(cells, where)
        return lambda: array_pool(vectors, str(table.path), reading.shape), index
    files: dict[str, int] = {}
    places = [files.setdefault(file, len(files)) for file in _paths(cells, folder, files, where)]
    index[index >= 0] = places
    return lambda: image_pool(list(files), reading), index


def _prefix(table: "Table") -> str:
    """The header alone says what is text, so that a misspelt path is never taken for a sentence."""
    inputs, texts = set(table.numbered("input_")), set(table.numbered("text_"))
    if inputs and texts - inputs:  # Beside input_0, text_0 is a note on it.
        raise InputError(
            f"{table.path} has both input_{min(inputs)} and text_{min(texts - inputs)}: "
            "the inputs must be all sentences, all images or all vectors"
        )
    prefix, numbers = ("input_", inputs) if inputs else ("text_", texts)
    if missing := set(range(len(numbers))) - numbers:
        raise InputError(f"{table.path} has no column named {prefix}{min(missing)}")
    return prefix


def _filled_cells(table: "Table", prefix: str) -> tuple[list[Any], np.ndarray]:
    columns = [table.columns[f"{prefix}{at}"] for at in range(len(table.numbered(prefix)))]
    filled, lengths = list[Any](), []
    for example, cells in enumerate(zip(*columns, strict=True)):
        length = cells.index("") if "" in cells else len(cells)
        if cells.count("") < len(cells) - length:
            raise InputError(f"{table.where(example)}: {prefix}{length} is empty, but a later one is not")
        filled += cells[:length]
        lengths.append(length)
    return filled, np.array(lengths)


def _check_sentences(cells: Sequence[Any], where: Where) -> None:
    for place, cell in enumerate(cells):
        if not isinstance(cell, str) or _DAMAGED.search(cell):
            raise InputError(f"{where(place)} is {_brief(cell)}, not a sentence")


def _paths(cells: Sequence[Any], folder: Path, seen: dict[str, int], where: Where) -> Iterator[str]:
    for place, cell in enumerate(cells):
        if not isinstance(cell, str) or "\0" in cell:
            raise InputError(
                f"{where(place)} is {_brief(cell)}, neither a path nor a vector such as [0.5, 2]"
            )
        file = os.path.normpath(Path(folder, cell.replace("\\", "/")))
        if file not in seen and not os.access(file, os.F_OK):
            if place == 0 and not re.search(r"\.[a-zA-Z]\w*$", cell):
                raise InputError(
                    f"{where(place)} is {_brief(cell)}, but there is no such file. Sentences go under "
                    "text_0, text_1, ... (texts, in JSON), and a vector in brackets: [0.5, 2]"
                )
            raise InputError(f"{where(place)} is {cell!r}, but there is no {file}")
        yield file


def _is_vector(cell: Any, folder: Path) -> bool:
    if not isinstance(cell, str):
        return isinstance(cell, list)
    return cell.startswith("[") and cell.endswith("]") and not os.access(folder / cell, os.F_OK)


def _stacked(cells: Sequence[Any], where: Where) -> np.ndarray:
    vectors: list[np.ndarray] = []
    for place, cell in enumerate(cells):
        if (vector := _vector(cell)) is None:
            raise InputError(f"{where(place)} is {_brief(cell)}, not finite numbers as in [0.5, -2, 1e-3]")
        if vectors and vector.shape != vectors[0].shape:
            raise InputError(
                f"{where(place)} has the shape {vector.shape}, but the first input has {vectors[0].shape}"
            )
        vectors.append(vector)
    return np.stack(vectors)


def _vector(cell: Any) -> np.ndarray | None:
    with suppress(ValueError, RecursionError):
        if isinstance(cell, str) and "," not in cell and cell[0] + cell[-1] == "[]":
            cell = list(map(float, cell[1:-1].split()))  # As NumPy prints one, and so pandas saves it.
        elif isinstance(cell, str):
            cell = json.loads(cell)
        numbers = np.array(cell)
        if numbers.ndim and numbers.size and numbers.dtype.kind in "biuf":
            fits = (np.abs(numbers) <= np.finfo(np.float32).max).all()
            return numbers.astype(np.float32) if fits else None
    return None


def _brief(cell: Any) -> str:
    text = repr(cell)
    return text if len(text) <= 80 else f"{text[:77]}..."
