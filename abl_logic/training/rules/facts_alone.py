"""Learning hypotheses where there is nothing to perceive."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from abl_logic.data.batch import Batch
from abl_logic.data.fields import batch_of
from abl_logic.data.structures import ListData
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.base import require_kb
from abl_logic.training.rules.evidence import Evidence
from abl_logic.training.rules.learned import Learned
from abl_logic.training.rules.modes.verdict import learned_from_modes
from abl_logic.training.rules.reading import with_results
from abl_logic.training.rules.search import Candidate, Search
from abl_logic.training.rules.verdict import concluded
from abl_logic.training.rules.weights import Hypotheses

_MOST_STARTS, _AGREEING = 12, 3


def learn_rules(
    kb: KnowledgeBase,
    results: Sequence[Any],
    *,
    facts: Sequence[Iterable[str]] | None = None,
    labels: Sequence[Any] | None = None,
    seed: int = 0,
) -> Learned:
    """Find the values of the hypotheses of `kb` with no network, and leave `kb` certain of them.

    If `kb` has modes instead, find the best program that they allow.
    Each example has a result, its `facts` if the knowledge base takes any, and its true `labels` if it has
    inputs. A few results may be wrong. `seed` decides where the search starts.
    """
    require_kb(kb)
    if not (kb.hypotheses or kb.declarations.modes):
        raise InputError(f"{kb.name} declares no hypothesis and no modes, so there is nothing to learn")
    if labels is None and 0 not in kb.lengths:
        raise InputError(f"{kb.name} has inputs: give their labels, or train a model with a bridge")
    data = ListData(Y=results, facts=facts, gt_pseudo_label=labels)
    encoded = [{}] * len(results) if labels is None else map(kb.encode, labels)
    data.length = [
        kb.length_of({group: len(rows) for group, rows in each.items()}) if each else 0 for each in encoded
    ]
    return learned_from_labels(kb, batch_of(data, kb), seed)


def learned_from_labels(kb: KnowledgeBase, batch: Batch, seed: int) -> Learned:
    batch = batch[with_results(kb, batch, np.arange(len(batch)))]
    if kb.declarations.modes:
        return learned_from_modes(kb, batch, seed)
    space = Hypotheses(kb)
    labels = batch.labels or {
        group: np.zeros((len(batch), 0, *shape[:-1]), int)
        for group, shape in kb.declarations.row_shapes.items()
    }
    evidence = Evidence.of_labels(kb, space, batch, labels, {})
    found = list[Candidate]()
    for candidate in Search(evidence, [], [seed]).others(space.best(space.prior), _MOST_STARTS):
        found.append(candidate)
        best = max(found, key=attrgetter("score"))
        if sum(each.score > best.score - 1 for each in found) >= _AGREEING:
            break
    space.publish(kb, space.certain(best.choice, 0.0))
    return concluded(evidence, best.choice, found)
