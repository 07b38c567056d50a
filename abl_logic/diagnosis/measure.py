"""How many labellings fit a result, and how long a query takes, for one length."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from abl_logic.diagnosis.approximation import costly_rules, first_estimated
from abl_logic.diagnosis.cases import Cases, unobserved
from abl_logic.errors import BudgetError
from abl_logic.knowledge import KnowledgeBase, Status
from abl_logic.knowledge.structure import Length

_RESULTS_COUNTED = 200
_TIMED = {True: 64, False: 2}  # by whether it is compiled
_TIMING_SECONDS = 0.05
_TRAINING_BUDGET = 1.0  # seconds an example, as `abl-logic train` allows by default
_CONFIDENCE, _MISREAD = 4.0, 0.1  # A network that is right nine times in ten, and about as sure.


@dataclass
class Measures:
    """None stands for a figure that the budget did not allow."""

    length: int
    engine: str
    reason: str
    labellings: int
    accepted: int | None = None
    fitting: list[tuple[Any, int]] = field(default_factory=list)
    """Results, each with the number of labellings that fit it, fewest first."""
    all_results: bool = False  # `fitting` has every result of the examples, not a sample
    with_facts: bool = False  # a result stands in `fitting` once for each set of facts
    abduce_seconds: float | None = None
    marginals_seconds: float | None = None
    marginals: str = "exact"  # or "approximate": those that `abl-logic train` will learn from
    causes: list[str] = field(default_factory=list)  # the rules that are too much to compile


def measure(
    kb: KnowledgeBase, length: Length, cases: Cases | None, complete: bool, seconds: float
) -> Measures:
    """Each of the four measurements has a quarter of the time."""
    space = kb.space(length)
    found = Measures(space.layout.length, space.engine, space.reason, space.layout.labellings)

    def soon() -> float:
        return time.monotonic() + seconds / 4

    with suppress(BudgetError):
        anything = unobserved(kb, length)
        if cases and kb.declarations.defined:
            anything = replace(anything, facts=cases[:1].facts)
        (found.accepted,) = anything.query(soon()).count()
    if case := first_estimated(cases or unobserved(kb, length), _TRAINING_BUDGET):
        found.marginals = "approximate"
        found.causes = [f"{rule.place}: {' '.join(rule.text.split())}" for rule in costly_rules(case)]
    if cases is None:
        return found
    if kb.has_result:
        distinct, deadline = cases.unlabelled().distinct(), soon()
        with suppress(BudgetError):
            for at in np.sort(np.random.default_rng(0).permutation(len(distinct))[:_RESULTS_COUNTED]):
                (count,) = distinct[[at]].query(deadline).count()
                found.fitting.append((distinct.results[[at]].tolist()[0], count))
        found.fitting.sort(key=lambda pair: pair[1])
        found.with_facts = cases.facts is not None
        found.all_results = complete and len(found.fitting) == len(distinct)
    batch = cases[np.random.default_rng(0).integers(len(cases), size=_TIMED[space.is_compiled])]
    scores = _scores(batch)
    found.abduce_seconds = _timed(lambda: batch.unlabelled().query(soon()).best(scores).status)
    if space.is_compiled or (found.fitting if kb.has_result else found.accepted):
        found.marginals_seconds = _timed(lambda: batch.unlabelled().query(soon()).posterior(scores).status)
    return found


def _scores(cases: Cases) -> dict[str, np.ndarray]:
    random, scores = np.random.default_rng(0), {}
    for group, true in cases.by_group().items():
        values = cases.kb.layout(cases.length).shapes[group][-1]
        read = np.where(random.random(true.shape) < _MISREAD, random.integers(values, size=true.shape), true)
        scores[group] = random.normal(size=(*true.shape, values)) + _CONFIDENCE * (
            read[..., None] == range(values)
        )
    return scores


def _timed(ask: Callable[[], np.ndarray]) -> float | None:
    """Seconds an example. The quickest call counts, as the first may load or start things."""
    best, start = math.inf, time.perf_counter()
    for call in range(1000):
        before = time.perf_counter()
        if Status.BUDGET in (status := ask()):
            return None
        best = min(best, (time.perf_counter() - before) / len(status))
        if call and time.perf_counter() - start > _TIMING_SECONDS:
            break
    return best
