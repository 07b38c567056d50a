"""The best explanations of one example, ready to be shown."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from abl_logic.data.cells import as_json, format_value, label_texts
from abl_logic.diagnosis.example import Example
from abl_logic.knowledge import KnowledgeBase, Status
from abl_logic.knowledge.answers import Answers
from abl_logic.wording import counted, probability, table


@dataclass(frozen=True)
class Candidate:
    labels: Any
    label_texts: list[str]  # one an input
    unknowns: dict[Any, Any]
    log_prob: float
    given_result: float | None  # its share of all explanations, where that is known


@dataclass(frozen=True)
class Abduction:
    """The likeliest explanations of one example. It prints as `abl-logic abduce` does."""

    status: str
    candidates: list[Candidate]
    asked: int

    def as_json(self) -> dict[str, Any]:
        fields = "labels", "unknowns", "log_prob", "given_result"
        rows = [{name: as_json(getattr(each, name)) for name in fields} for each in self.candidates]
        return {"status": self.status, "explanations": rows}

    def __str__(self) -> str:
        if not self.candidates and self.status == "budget":
            return "The budget ran out before any consistent labelling was found; raise --budget."
        if not self.candidates:
            return (
                "Impossible: no labelling with any probability fits. `abl-logic explain` shows the conflict."
            )
        first = self.candidates[0]
        rows = [
            [
                "rank",
                "probability",
                "given the result",
                *(f"input {at}" for at in range(len(first.label_texts))),
            ]
        ]
        rows[0] += map(format_value, first.unknowns)
        for rank, each in enumerate(self.candidates, 1):
            share = "?" if each.given_result is None else f"{each.given_result:.4g}"
            values = map(format_value, each.unknowns.values())
            rows.append([str(rank), probability(each.log_prob), share, *each.label_texts, *values])
        lines = table(rows)
        if self.status == "budget":
            lines.append("The budget ran out: these are consistent, but not proved the best.")
        elif len(self.candidates) < self.asked:
            lines.append(f"Only {counted(len(self.candidates), 'explanation')} can fit.")
        return "\n".join(lines)


def abduce_example(
    kb: KnowledgeBase, probs: Any, result: Any = None, k: int = 5, **options: Any
) -> Abduction:
    """`kb.abduce` for one example, and each explanation's probability given the result, if cheap."""
    example = Example.of(kb, probs, result, **options)
    query = example.query(example.result)
    ranked = query.best(example.scores, query.at_most(k))
    (answer,), total = Answers(kb, ranked, query.lengths), None
    if ranked.status[0] == Status.OPTIMAL and ranked.found[0] < k:
        total = float(np.logaddexp.reduce(ranked.scores[0]))
    elif kb.space(example.length).is_compiled:
        total = float(query.posterior(example.scores).log_total[0])
    indices = {group: rows[0] for group, rows in ranked.labels.items()}
    texts = (
        label_texts(kb, indices, np.repeat(query.lengths, len(ranked.scores[0])))
        if indices
        else [[]] * len(answer.labels)
    )
    candidates = [
        Candidate(
            answer.labels[rank],
            texts[rank],
            answer.unknowns[rank],
            log_prob,
            None if total is None else math.exp(log_prob - total),
        )
        for rank, log_prob in enumerate(answer.log_probs)
    ]
    return Abduction(answer.status, candidates, k)
