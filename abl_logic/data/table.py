"""A CSV table of examples: input_0 or text_0, ..., result, and optionally label_0, ..., facts and split."""

import csv
import io
import re
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np

from abl_logic.data.batch import Batch, check_lengths, column
from abl_logic.data.cells import parse_facts, parse_value, revived
from abl_logic.data.dataset import check_observations, read_labels
from abl_logic.data.reading import Reading
from abl_logic.data.splits import read_splits
from abl_logic.data.table_inputs import read_inputs
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase

_KNOWN = re.compile(r"(input|text|label)_?(\d+)|(result|fact|split)s?")
_TERM = re.compile(r'(?!(nan|inf)$)[a-z]\w*(\(.*\))?|".*"')


class Table:
    """The cells of the columns that we know, by name, and the spreadsheet's number for each row."""

    unit, field = "row", "column"

    def __init__(self, path: Path) -> None:
        self.path = path
        (_, header), *rows = self._from_header_on()
        self.rows = np.array([number for number, _ in rows])
        width = max(at for at, name in enumerate(header) if name) + 1
        # A comma in a sentence moves the later cells, perhaps into columns that were empty.
        most = max(len(header), min((len(cells) for _, cells in rows), default=0))
        has_sentences = "input_0" not in map(column_name, header)
        for number, cells in rows:
            if any(cells[width:]) or (has_sentences and len(cells) > most):
                raise InputError(
                    f"{path}, row {number}: more cells than the header has; put a cell with commas in quotes"
                )
        self.columns: dict[str, list[Any]] = {}
        for at, name in enumerate(map(column_name, header)):
            if name in self.columns:
                raise InputError(f"{path} has two columns named {name}")
            if name:
                self.columns[name] = [revived(cells[at]) if at < len(cells) else "" for _, cells in rows]
        if not rows:
            raise InputError(f"{path} has no rows under its header")

    def where(self, example: int) -> str:
        return f"{self.path}, {self.unit} {self.rows[example]}"

    def numbered(self, prefix: str) -> list[int]:
        return [int(name.removeprefix(prefix)) for name in self.columns if name.startswith(prefix)]

    def results(self, keep_gaps: bool) -> np.ndarray:
        return _read_results(self, self.columns["result"], keep_gaps)

    @staticmethod
    def is_no_constant(text: str) -> bool:
        """Beside numbers, text can be a constant such as `undefined`. Anything else is a slip."""
        return not _TERM.fullmatch(text)

    def _text(self) -> str:
        try:
            return self.path.read_text("utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(f"{self.path} is not UTF-8 text: save it as UTF-8, or 'CSV UTF-8'") from error

    def _from_header_on(self) -> list[tuple[int, list[str]]]:
        """The rows that are not empty. The header, which may stand under a title, shows the separator."""
        lines = io.StringIO(self._text()).readlines()
        for first in "input_0", "text_0":
            for skipped, line in enumerate(lines[:100]):
                for separator in ",;\t|":
                    if first in map(column_name, line.split(separator)):
                        # A stray quote in a sentence would swallow the rows up to the next one.
                        return self._rows(lines[skipped:], separator, skipped, strict=first == "text_0")
        raise InputError(f"{self.path} has no header with the column input_0, or text_0 for sentences")

    def _rows(
        self, lines: list[str], separator: str, skipped: int, strict: bool
    ) -> list[tuple[int, list[str]]]:
        rows, number = [], skipped
        try:
            for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
                number += 1
                if any(cells := [cell.strip() for cell in cells]):
                    rows.append((number, cells))
        except csv.Error as error:
            advice = '; put a cell that has quotes in quotes, and double those: "say ""no"""' * strict
            raise InputError(f"{self.path}, row {number + 1}: {error}{advice}") from error
        return rows


def column_name(cell: str) -> str | None:
    match = _KNOWN.fullmatch(re.sub(r"[\s-]+", "_", cell.strip().strip('"').strip().lower()))
    return match and (f"{match[1]}_{int(match[2])}" if match[1] else match[3].replace("fact", "facts"))


def read_table(
    table: Table, kb: KnowledgeBase, reading: Reading, *, needs_results: bool = True
) -> tuple[Batch, np.ndarray | None]:
    """The examples, and the split of each if the table gives it."""
    load_pool, index = read_inputs(table, reading)
    lengths, blank = (index >= 0).sum(1), [""] * len(index)
    check_lengths(kb, lengths, table.where)
    if needs_results and kb.has_result and "result" not in table.columns:
        raise InputError(f"{table.path} has no {table.field} named result")
    has_results = needs_results and "result" in table.columns
    results = table.results(reading.keeps_gaps) if has_results else column([None] * len(index))
    labels = facts = splits = None
    if any(table.columns.get("facts", ())):
        facts = np.fromiter(map(parse_facts, table.columns["facts"]), object)
    if numbers := table.numbered("label_"):
        width = max(index.shape[1], max(numbers) + 1)
        texts = np.array([table.columns.get(f"label_{at}", blank) for at in range(width)]).T
        if len(stray := np.argwhere((texts != "") & (np.arange(width) >= lengths[:, None]))):
            raise InputError(f"{table.where(stray[0, 0])}: there is a label_{stray[0, 1]} but no such input")
        labels = read_labels(kb, texts, lengths, facts, table.where, reading.keeps_gaps)
    if any(table.columns.get("split", ())):
        splits = read_splits(table.columns["split"], table.where)
    examples = Batch.of(load_pool(), index, results, table.rows, table.unit, labels, facts)
    check_observations(kb, examples, table.where)
    return examples, splits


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
        if numbers and isinstance(value, str) and table.is_no_constant(text):
            problem = "is no number: write it as in 1234, -0.5 or 1/3, or leave the cell empty if unknown"
        elif whole_numbers and text in grouped:
            problem = f"could have a thousands point: write {text.replace('.', '')} or {text}0"
        elif type(value) is int and exponent and sum(map(str.isdigit, mantissa)) < len(str(abs(value))):
            problem = "is rounded: write it in full"
        else:
            continue
        raise InputError(f"{table.where(cells.index(text))}: the result {text!r} {problem}")
    return column([parsed[text] for text in cells])
