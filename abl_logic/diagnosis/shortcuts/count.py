"""Counting shortcuts by the cheapest way that is exact, and saying so where none is."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from abl_logic.diagnosis.cases import (
    cases_of,
    label_names,
    unobserved,
)
from abl_logic.diagnosis.shortcuts import one_input
from abl_logic.diagnosis.shortcuts.found import Shortcuts
from abl_logic.diagnosis.shortcuts.maps import MapCount
from abl_logic.diagnosis.shortcuts.readings import Readings
from abl_logic.diagnosis.shortcuts.whole import whole_of
from abl_logic.diagnosis.survey import survey_all, survey_given
from abl_logic.engines.diagram.diagram import FREE
from abl_logic.errors import BudgetError, InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.space import ExampleError, NoResult
from abl_logic.wording import listed

if TYPE_CHECKING:
    from abl_logic.data.batch import Batch

_QUICK_EXAMPLES = 2000


def find_shortcuts(
    kb: KnowledgeBase,
    examples: "Batch | Sequence[Any] | None" = None,
    *,
    lengths: Sequence[int] | None = None,
    budget: float = 10.0,
) -> Shortcuts:
    """The shortcuts of all examples that set no facts, or of some: labellings, or a dataset's split.

    Every unknown has its most probable value. `budget` is in seconds, for the whole search.
    Only examples whose labels are all given count. A value that none shows is listed in `unseen`.

    Where an input has several labels, a map takes all of them together to any other combination. Counts are
    then huge: read `log10_count`, and `exposed`, the share of distinct inputs in which each label can be
    misread. For a lone input, `interchangeable` lists the attributes that can be permuted.

    On a compiled knowledge base neither maps nor examples are listed. The solver lists maps one by one, and
    tries them on a sample if there are over 256 labellings; so does a compiled knowledge base with several
    inputs of several labels each, over 10,000. Dozens of values that only comparisons tie together, as in `A
    < B` over 0 to 99, outlast the default budget.
    """
    require_budget(budget)
    lengths = tuple(lengths or kb.lengths)
    kb.prepare(lengths if examples is None else ())
    if lengths and kb.is_compiled(lengths[:1]):
        # Numba loads or compiles a sweep on first use, which must not come out of the budget.
        with suppress(ExampleError):  # Its program may make no sense without facts.
            unobserved(kb, lengths[0]).query(time.monotonic() + kb.limits.seconds).holds()
    start = time.monotonic()
    lone, found = lengths == (1,) and kb.is_compiled(), None
    if lone and examples is None:
        with suppress(BudgetError):
            found = _by_classes(kb, start + budget / 2)
    if found is None:
        halfway = (time.monotonic() + start + budget) / 2
        survey = survey_all(kb, lengths, halfway) if examples is None else survey_given(kb, examples, halfway)
        found = MapCount(kb, survey, lengths if examples is None else None, start + budget).found
        if examples is not None:
            found.left_out = sum(len(each) for why, each in survey.left_out.items() if why != NoResult.BUDGET)
    if lone and found.log10_count and examples is None:
        names = [name for _, name in label_names(kb, 1)]
        switches = [variable for variable, name in enumerate(names) if name in kb.attributes]
        with suppress(BudgetError):
            groups = one_input.interchangeable(whole_of(kb, 1), switches, start + budget)
            found.interchangeable = [tuple(names[variable] for variable in group) for group in groups]
    return found


def require_budget(budget: float) -> None:
    if not 0 < budget < np.inf:
        raise InputError(f"budget must be a positive number of seconds, not {budget!r}")


def shortcut_warning(kb: KnowledgeBase, examples: "Batch", *, budget: float = 1.0) -> str | None:
    """A line on the shortcuts of some training data, if twice `budget` seconds are enough to be sure of any.

    True labels are used only if every example has them; otherwise all possible examples stand in.
    """
    lengths = np.unique(examples.lengths).tolist()
    first = examples[:_QUICK_EXAMPLES]
    labelled = all((cases.labels != FREE).all() for cases in cases_of(kb, first))
    if not labelled and first.facts is not None and any(first.facts):
        return None
    found = find_shortcuts(kb, first if labelled else None, lengths=lengths, budget=budget)
    if labelled and found.log10_count and len(examples) > len(first):
        found = find_shortcuts(kb, examples, lengths=lengths, budget=budget)
    if not found.log10_count or found.sample is not None:
        return None
    return (
        f"Training may settle on wrong values of {listed(found.confusions)}: {found.headline()}. "
        "`abl-logic check` shows these reasoning shortcuts; a few true labels can rule them out."
    )


def _by_classes(kb: KnowledgeBase, deadline: float) -> Shortcuts:
    found, tally, names = Shortcuts(), Readings(kb), label_names(kb, 1)
    for each in one_input.classes(whole_of(kb, 1), deadline):
        found.factors[each.images] += each.size
        for variable, (_, name) in enumerate(names):
            true, read_as = (
                {value for at, value in its if at == variable} for its in (each.labels, each.read_as)
            )
            tally.add(name, true, read_as, each.size)
    return tally.fill(found, plain=len(names) == 1)
