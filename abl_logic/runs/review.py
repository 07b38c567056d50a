"""A second look at a finished run: which symbols it confuses, and where it and the rules disagree."""

import time
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from abl_logic.bridge import make_bridge
from abl_logic.data.batch import Batch
from abl_logic.data.cells import format_value, label_texts
from abl_logic.data.rows import Arrays
from abl_logic.errors import SetupError
from abl_logic.knowledge import KnowledgeBase, Status
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.runs.predict import Scored
from abl_logic.runs.run import Run

SHOWN = 12  # Examples of each kind.
SCAN_SECONDS = 30.0
MOST_SYMBOLS = 64  # Of a concept, in its confusion matrix and in the comparison of each pair.
INPUTS_A_SYMBOL = 10  # In that comparison, where a concept has more symbols.


@dataclass
class Confusion:
    """`counts[true, read]`. For attributes, a row an attribute and a column for each of the four outcomes."""

    group: str
    rows: list[str]
    columns: list[str]
    counts: np.ndarray
    values: list[int] = field(default_factory=list)  # The rows' indices, where some are left out.


@dataclass
class Case:
    """One example, with a text for each of its inputs."""

    split: str
    example: int
    read: list[str]
    revised: list[str] | None = None
    changes: int = 0
    cost: float = 0.0  # The log-probability that the revision gives up.


@dataclass
class Scan:
    examined: int = 0
    revised: int = 0
    impossible: int = 0
    over_budget: int = 0
    most_revised: list[Case] = field(default_factory=list)
    first_impossible: list[Case] = field(default_factory=list)


def confusions(run: Run, examples: Batch) -> list[Confusion]:
    kb = run.kb
    counts = {group: Counter[tuple[int, int]]() for group in kb.groups}
    for batch in run.batches(examples) if examples.labels else ():
        labels = batch.examples.shown(kb, batch.examples.labels or {})
        for group, read in batch.read().items():
            true = labels[group][:, : read.shape[1]]
            known = true >= 0
            if group == ATTRIBUTES:
                rows, columns = known.nonzero()[2], 2 * true[known] + read[known]
            else:
                rows, columns = true[known], read[known]
            counts[group].update(zip(rows.tolist(), columns.tolist(), strict=True))
    return [_confusion(kb, group, cells) for group, cells in counts.items() if cells]


def _confusion(kb: KnowledgeBase, group: str, cells: Counter[tuple[int, int]]) -> Confusion:
    if group == ATTRIBUTES:
        outcomes = ["no, read no", "no, read yes", "yes, read no", "yes, read yes"]
        counts = [[cells[row, column] for column in range(4)] for row in range(len(kb.attributes))]
        return Confusion(group, list(kb.attributes), outcomes, np.array(counts))
    values = kb.concepts[group]
    kept = list(range(len(values)))
    if is_cut := len(values) > MOST_SYMBOLS:
        worst_first = sorted(cells, key=lambda cell: (cell[0] == cell[1], -cells[cell]))
        kept = sorted(list(dict.fromkeys(value for cell in worst_first for value in cell))[:MOST_SYMBOLS])
    names = [format_value(values[at]) for at in kept]
    counts = [[cells[row, column] for column in kept] for row in kept]
    return Confusion(group, names, names, np.array(counts), kept if is_cut else [])


def separation(run: Run, examples: Batch, tables: list[Confusion]) -> dict[str, Any]:
    """Whether each symbol in `tables` is learned, merged with another or only misnamed; or why not told."""
    if not examples or not examples.labels:
        return {}
    try:
        from abl_logic.abx import ABXMetric
    except SetupError as error:
        return {"missing": str(error)}
    if cut := {table.group: table.values for table in tables if table.values}:
        labels = examples.labels | {
            group: np.where(np.isin(examples.labels[group], values), examples.labels[group], -1)
            for group, values in cut.items()
        }
        showing = [
            np.flatnonzero((labels[group] == value).any(1))[:INPUTS_A_SYMBOL]
            for group, values in cut.items()
            for value in values
        ]
        examples = replace(examples, labels=labels)[np.unique(np.concatenate(showing))]
    bridge = make_bridge("abl", run.model, run.kb, metric_list=[ABXMetric(run.kb)])
    return bridge.test(examples.as_list_data(run.kb))


def scan(run: Run) -> Scan:
    """Abduce for as long as `SCAN_SECONDS` allows; first for held-out examples, which are not memorised."""
    found, deadline = Scan(), time.monotonic() + SCAN_SECONDS
    for split in "test", "val", "train":
        for batch in run.batches(getattr(run.dataset, split), 2_048 if run.kb.is_compiled() else 64):
            _examine(run, batch, split, found)
            if time.monotonic() > deadline:
                return found
    return found


def _examine(run: Run, batch: Scored, split: str, found: Scan) -> None:
    kb, size = run.kb, len(batch.examples)
    best = batch.examples.query(kb, budget=run.options.budget).best(batch.scores)
    read, revised = batch.read(), {group: rows[:, 0] for group, rows in best.labels.items()}
    changes = sum(
        ((revised[group] != read[group]) & (revised[group] >= 0)).reshape(size, -1).sum(1) for group in read
    )
    changes *= best.status == Status.OPTIMAL
    costs = batch.log_prob(kb, read) - batch.log_prob(kb, revised)
    impossible = np.flatnonzero(best.status == Status.IMPOSSIBLE)
    found.examined += size
    found.revised += int(np.count_nonzero(changes))
    found.impossible += len(impossible)
    found.over_budget += int(np.count_nonzero(best.status == Status.BUDGET))
    for at in impossible[: SHOWN - len(found.first_impossible)]:
        found.first_impossible.append(Case(split, batch.start + at, _texts(kb, batch, read, at)))
    for at in np.lexsort((-costs, -changes))[: min(SHOWN, int(np.count_nonzero(changes)))]:
        before, after = _texts(kb, batch, read, at), _texts(kb, batch, revised, at)
        found.most_revised.append(Case(split, batch.start + at, before, after, changes[at], costs[at]))
    found.most_revised = sorted(found.most_revised, key=lambda case: (-case.changes, -case.cost))[:SHOWN]


def _texts(kb: KnowledgeBase, batch: Scored, labels: Arrays, at: int) -> list[str]:
    return label_texts(
        kb, {group: rows[[at]] for group, rows in labels.items()}, batch.examples[at : at + 1].structures(kb)
    )[0]
