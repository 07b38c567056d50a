"""A CSV table of examples: input_0, input_1, ..., result, and optionally label_0, ..., facts and split."""

import csv
import io
import os
import re
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np

from abl_logic.data.batch import Batch, check_lengths, column
from abl_logic.data.cells import parse_facts, parse_value, revived
from abl_logic.data.dataset import check_observations, read_labels
from abl_logic.data.pools import image_pool
from abl_logic.data.reading import Reading
from abl_logic.data.splits import read_splits
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase

_KNOWN = re.compile(r"(input|label)_?(\d+)|(result|fact|split)s?")
_TERM = re.compile(r'(?!(nan|inf)$)[a-z]\w*(\(.*\))?|".*"')


class Table:
    """The cells of the columns that we know, by name, and the spreadsheet's number for each row."""

    def __init__(self, path: Path) -> None:
        self.path = path
        (_, header), *rows = self._from_header_on()
        self.rows = np.array([number for number, _ in rows])
        width = max(at for at, name in enumerate(header) if name) + 1
        for number, cells in rows:
            if any(cells[width:]):
                raise InputError(
                    f"{path}, row {number}: more cells than the header has; put a cell with commas in quotes"
                )
        self.columns: dict[str, list[str]] = {}
        for at, name in enumerate(map(_column_name, header)):
            if name in self.columns:
                raise InputError(f"{path} has two columns named {name}")
            if name:
                self.columns[name] = [revived(cells[at]) if at < len(cells) else "" for _, cells in rows]
        if not rows:
            raise InputError(f"{path} has no rows under its header")

    def where(self, example: int) -> str:
        return f"{self.path}, row {self.rows[example]}"

    def numbered(self, prefix: str) -> list[int]:
        return [int(name.removeprefix(prefix)) for name in self.columns if name.startswith(prefix)]

    def _from_header_on(self) -> list[tuple[int, list[str]]]:
        """The rows that are not empty. The header, which may stand under a title, shows the separator."""
        try:
            text = self.path.read_text("utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(f"{self.path} is not UTF-8 text: save it as 'CSV UTF-8'") from error
        lines = io.StringIO(text).readlines()
        for skipped, line in enumerate(lines[:100]):
            for separator in ",;\t|":
                if "input_0" in map(_column_name, line.split(separator)):
                    return self._rows(lines[skipped:], separator, skipped)
        raise InputError(f"{self.path} has no header with the column input_0")

    def _rows(self, lines: list[str], separator: str, skipped: int) -> list[tuple[int, list[str]]]:
        rows, number = [], skipped
        try:
            for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True):
                number += 1
                if any(cells := [cell.strip() for cell in cells]):
                    rows.append((number, cells))
        except csv.Error as error:
            raise InputError(f"{self.path}, row {number + 1}: {error}") from error
        return rows


def _column_name(cell: str) -> str | None:
    match = _KNOWN.fullmatch(re.sub(r"[\s-]+", "_", cell.strip().strip('"').strip().lower()))
    return match and (f"{match[1]}_{int(match[2])}" if match[1] else match[3].replace("fact", "facts"))


def read_table(
    path: Path, kb: KnowledgeBase, reading: Reading, *, needs_results: bool = True
) -> tuple[Batch, np.ndarray | None]:
    """The examples, and the split of each if the table gives it."""
    table = Table(path)
    files, index = _read_inputs(table)
    lengths, blank = (index >= 0).sum(1), [""] * len(index)
    check_lengths(kb, lengths, table.where)
    if needs_results and kb.has_result and "result" not in table.columns:
        raise InputError(f"{path} has no column named result")
    cells = table.columns.get("result", blank) if needs_results else blank
    results = _read_results(table, cells, reading.keeps_gaps)
    labels = facts = splits = None
    if numbers := table.numbered("label_"):
        width = max(index.shape[1], max(numbers) + 1)
        texts = np.array([table.columns.get(f"label_{at}", blank) for at in range(width)]).T
        if len(stray := np.argwhere((texts != "") & (np.arange(width) >= lengths[:, None]))):
            raise InputError(f"{table.where(stray[0, 0])}: there is a label_{stray[0, 1]} but no such input")
        labels = read_labels(kb, texts, lengths, table.where, reading.keeps_gaps)
    if any(table.columns.get("facts", ())):
        facts = np.fromiter(map(parse_facts, table.columns["facts"]), object)
    if any(table.columns.get("split", ())):
        splits = read_splits(table.columns["split"], table.where)
    examples = Batch.of(image_pool(files, reading), index, results, table.rows, "row", labels, facts)
    check_observations(kb, examples, table.where)
    return examples, splits


def _read_inputs(table: Table) -> tuple[list[str], np.ndarray]:
    width = len(table.numbered("input_"))
    if missing := set(range(width)) - set(table.numbered("input_")):
        raise InputError(f"{table.path} has no column named input_{min(missing)}")
    files: dict[str, int] = {}
    folder, index = str(table.path.parent.resolve()), np.full((len(table.rows), width), -1)
    for example, cells in enumerate(zip(*(table.columns[f"input_{at}"] for at in range(width)), strict=True)):
        for position, cell in enumerate(cells):
            if not cell:
                if any(cells[position:]):
                    raise InputError(
                        f"{table.where(example)}: input_{position} is empty, but a later one is not"
                    )
                break
            file = os.path.normpath(Path(folder, cell.replace("\\", "/")))
            if file not in files and not os.access(file, os.F_OK):
                raise InputError(
                    f"{table.where(example)}: input_{position} is {cell!r}, but there is no {file}"
                )
            index[example, position] = files.setdefault(file, len(files))
    return list(files), index


def _read_results(table: Table, cells: list[str], keep_gaps: bool) -> np.ndarray:
    parsed: dict[str, Any] = {}
    for text in dict.fromkeys(cells):
        try:
            parsed[text] = parse_value(text, keep_gaps)
        except InputError as error:
            raise InputError(f"{table.where(cells.index(text))}: the result {error}") from error
    numbers = {text for text, value in parsed.items() if isinstance(value, Number | list)}
    grouped = {text for text in numbers if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text)}
    whole_numbers = {type(parsed[text]) for text in numbers - grouped} == {int}
    for text, value in parsed.items():
        mantissa, _, exponent = text.lower().partition("e")
        # Beside numbers, text can be a constant such as `undefined`. Anything else is a spreadsheet's doing.
        if numbers and isinstance(value, str) and not _TERM.fullmatch(text):
            problem = "is no number: write it as in 1234, -0.5 or 1/3, or leave the cell empty if unknown"
        elif whole_numbers and text in grouped:
            problem = f"could have a thousands point: write {text.replace('.', '')} or {text}0"
        elif type(value) is int and exponent and sum(map(str.isdigit, mantissa)) < len(str(abs(value))):
            problem = "is rounded: write it in full"
        else:
            continue
        raise InputError(f"{table.where(cells.index(text))}: the result {text!r} {problem}")
    return column([parsed[text] for text in cells])
