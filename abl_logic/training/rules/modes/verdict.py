"""The evidence for a learned program and against its rivals."""

import numpy as np

from abl_logic.data.batch import Batch
from abl_logic.data.rows import Arrays
from abl_logic.knowledge import KnowledgeBase
from abl_logic.languages import AspKB
from abl_logic.training.rules.learned import Learned, Rival, Rule
from abl_logic.training.rules.modes.judge import Judge, Review, result_shares
from abl_logic.training.rules.reading import likeliest_labels, patterned_share

JUDGED_INPUTS, FINALISTS = 8_000, 4


def learned_from_modes(kb: KnowledgeBase, batch: Batch, seed: int) -> Learned:
    """With no model: the examples have their true labels."""
    assert isinstance(kb, AspKB)
    judge = Judge(kb, batch, {})
    batch = batch[np.random.default_rng(seed).permutation(len(batch))[:JUDGED_INPUTS]]
    shapes, labels = kb.declarations.row_shapes, batch.labels or {}
    scores = {group: np.log(np.eye(shapes[group][-1])[rows].clip(1e-9)) for group, rows in labels.items()}
    return concluded(judge, judge.review(batch, scores, None, FINALISTS, renames=False), batch, scores)


def concluded(judge: Judge, review: Review, batch: Batch, scores: Arrays) -> Learned:
    winner = review.best
    texts, rules, rivals = judge.rules(winner.place), [], dict[int, Rival]()
    for text in texts:
        likelihoods, is_right = judge.scored(
            judge.kb_with([each for each in texts if each != text]), batch, scores
        )
        lost = float((winner.likelihoods - likelihoods).sum())
        rules.append(Rule(text, round(lost, 3), int(winner.is_right.sum() - is_right.sum())))
    for other in (entry for entry in review.entries if entry.place != winner.place):
        losses = winner.likelihoods - other.likelihoods
        errors = 1 if other.cost > winner.cost else 2  # A longer program must come closer to count as tied.
        is_tied = losses.sum() <= errors * np.sqrt(losses @ losses) + 1
        text = " ".join(judge.rules(other.place)).removesuffix(".") + ", with the labels renamed" * bool(
            other.names
        )
        rivals.setdefault(
            other.place, Rival(text, other.fit, round(float(losses.sum()), 3) + 0.0, bool(is_tied))
        )
    return Learned(
        judge.kb,
        judge.program(winner.place),
        rules,
        sorted(rivals.values(), key=lambda rival: (not rival.tied, rival.behind)),
        winner.fit,
        len(batch),
        float(result_shares(batch).max()),
        contradicted=patterned_share(
            batch, likeliest_labels(batch, scores), winner.is_right, np.ones(len(batch))
        ),
    )
