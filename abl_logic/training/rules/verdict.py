"""The last word on the hypotheses: their exact score on all the examples, and that of their rivals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from abl_logic.languages.asp.compiling import CompilingKB
from abl_logic.training.rules.evidence import Evidence
from abl_logic.training.rules.learned import Learned, Rival, Rule
from abl_logic.training.rules.reading import patterned_share
from abl_logic.training.rules.search import Candidate

_MOST_BEATEN = 20


def concluded(evidence: Evidence, choice: np.ndarray, others: Sequence[Candidate] = ()) -> Learned:
    """`evidence` is of certain labels. Besides the `others`, every change of one value is a rival."""
    kb, space, size = evidence.kb, evidence.space, evidence.size
    assert isinstance(kb, CompilingKB)
    gain, spread, right = evidence.changes(choice)
    support, is_tied = right[choice[0]] - right, -gain <= 2 * spread + 1
    is_other = space.prior > 0
    is_other[choice] = False
    seconds = space.best(np.where(is_other, gain, -np.inf))
    rules = [
        Rule(space.text(choice[[at]]), _behind(gain[second]), int(support[second]), space.text(seconds[[at]]))
        for at, second in enumerate(seconds.tolist())
        if is_other[second]
    ]
    # Of a table, only the closest other value of each entry.
    places = np.flatnonzero(is_other) if len(choice) <= 3 else seconds[is_other[seconds]]
    rivals = {
        (text := space.text(places[[at]])): Rival(
            text, right[place] / size, _behind(gain[place]), bool(is_tied[place])
        )
        for at, place in enumerate(places.tolist())
    }
    mine = evidence.sweep(space.certain(choice, 0.0)).likelihoods
    for other in others:
        if text := space.text(other.choice[other.choice != choice]):
            rival = _scored(evidence, other, mine, text + ", with the labels renamed" * bool(other.orders))
            if text not in rivals or rival.behind < rivals[text].behind:
                rivals[text] = rival
    ranked = sorted(rivals.values(), key=lambda rival: (not rival.tied, rival.behind))
    return Learned(
        kb,
        kb.settled(space.named(choice)),
        sorted(rules, key=lambda rule: -round(rule.evidence, 3)),
        [rival for at, rival in enumerate(ranked) if rival.tied or at < _MOST_BEATEN],
        float(right[choice[0]] / size),
        size,
        float(evidence.guesses.max()),
        contradicted=patterned_share(
            evidence.batch, evidence.batch.known or {}, evidence.are_right(mine), evidence.counts
        ),
    )


def _scored(evidence: Evidence, other: Candidate, winner: np.ndarray, text: str) -> Rival:
    known = dict(evidence.batch.known or {})
    for concept, order in other.orders.items():
        known[concept] = np.append(np.argsort(order), -1)[known[concept]]
    renamed = replace(evidence, batch=replace(evidence.batch, known=known))
    theirs = renamed.sweep(evidence.space.certain(other.choice, 0.0)).likelihoods
    losses, fit = winner - theirs, evidence.total(evidence.are_right(theirs)) / evidence.size
    return Rival(text, fit, _behind(-evidence.total(losses)), not evidence.is_clear(losses))


def _behind(gain: float) -> float:
    return round(-float(gain), 3) + 0.0
