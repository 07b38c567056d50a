"""The shares of the symbols that `--prior` aligns each batch's predictions to. No true label is read."""

import logging
from collections import Counter

import numpy as np

from abl_logic.data.batch import Batch
from abl_logic.knowledge import KnowledgeBase, Status
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.knowledge.space import listed_facts

_MOST_PROGRAMS = 1000

log = logging.getLogger("abl_logic")


def default_prior(kb: KnowledgeBase, method: str) -> str:
    """Without results, nothing but alignment stops a network from giving every example the same labels."""
    return "kb" if method == "verification" or not kb.has_result else "none"


def prior_shares(name: str, kb: KnowledgeBase, train: Batch, budget: float) -> dict[str, list[float]]:
    """By group: each value's share, or each attribute's chance to be true."""
    if name == "none":
        return {}
    if name == "results":
        from abl_logic.quantify import estimate_prevalence

        data = train.as_list_data(kb)
        shares = estimate_prevalence(
            kb, data.Y, train.lengths.tolist(), facts=data.facts, budget=budget
        ).prior
    elif name == "kb" and (accepted := _shares_among_accepted(kb, train, budget)):
        shares = accepted
    else:
        shares = {group: np.full(len(values), 1 / len(values)) for group, values in kb.concepts.items()}
        shares |= {ATTRIBUTES: np.full(len(kb.attributes), 0.5)} if kb.attributes else {}
    return {group: values.tolist() for group, values in shares.items()}


def _shares_among_accepted(kb: KnowledgeBase, train: Batch, budget: float) -> dict[str, np.ndarray]:
    """What the shares would be if every accepted labelling of a length were as likely as any other."""
    totals: dict[str, np.ndarray] = {}
    programs = Counter[tuple[int, tuple[str, ...]]](
        (length, ()) for length in np.sort(train.lengths).tolist()
    )
    if kb.declarations.defined and train.facts is not None:
        some = train[:: len(train) // _MOST_PROGRAMS + 1]
        programs = Counter(zip(some.lengths.tolist(), map(tuple, listed_facts(some.facts)), strict=True))
    for (length, facts), examples in programs.items():
        query = kb.query(length, [None], [facts], budget=budget, approximate=True)
        found = query.posterior(query.layout.even_scores())
        if found.status[0] not in (Status.OPTIMAL, Status.APPROXIMATE):
            log.info("The accepted labellings cannot be counted within the budget, so the prior is uniform.")
            return {}
        for group, marginals in found.marginals.items():
            totals[group] = totals.get(group, 0) + examples * marginals[0].sum(0)
    shares = {group: total / total.sum(-1, keepdims=True) for group, total in totals.items() if total.any()}
    return {group: share[:, 1] if group == ATTRIBUTES else share for group, share in shares.items()}
