"""Examples that the knowledge base cannot explain, or not with their true labels."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from abl_logic.diagnosis.cases import AT_ONCE, seconds_left
from abl_logic.errors import BudgetError
from abl_logic.knowledge import KnowledgeBase, Status
from abl_logic.knowledge.space import numbering
from abl_logic.wording import counted, listed

if TYPE_CHECKING:
    from abl_logic.data.batch import Batch


def misfits(kb: KnowledgeBase, examples: "Batch", seconds: float, *, labelled: bool) -> tuple[list[int], int]:
    """Those that no labelling fits, or none that has their true labels; and how many there was time for."""
    lengths = examples.lengths
    step = AT_ONCE[kb.is_compiled(lengths)]
    deadline, found, checked = time.monotonic() + seconds, [], 0
    with suppress(BudgetError):
        while checked < len(lengths):
            rows = np.arange(checked, min(checked + step, len(lengths)))
            some, budget = examples[rows], seconds_left(deadline) / len(rows)
            known = some.labels if labelled else None
            with numbering(rows):  # Data is checked whole when it is read, so its kinds need no check.
                query = kb.query(
                    lengths[rows], some.results, some.facts, None, known, budget=budget, check_kinds=False
                )
            found += rows[query.consistency() == Status.IMPOSSIBLE].tolist()
            checked += len(rows)
    return found, checked


def label_warning(kb: KnowledgeBase, examples: "Batch", seconds: float = 1.0) -> str | None:
    """A line on the examples whose true labels contradict their results, if any do."""
    wrong, checked = misfits(kb, examples, seconds, labelled=True) if examples.labels else ([], 0)
    if not wrong:
        return None
    total, names = counted(checked, "training example"), listed(map(examples.name, wrong))
    return (
        f"the true labels contradict the knowledge base or the result in {len(wrong):,} of {total}: {names}"
    )
