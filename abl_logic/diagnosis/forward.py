"""The likeliest results of one example, or the probabilities of some atoms, ready to be shown."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from abl_logic.data.cells import as_json, format_value
from abl_logic.diagnosis.example import Example, unnumbered
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase, Status
from abl_logic.knowledge.atoms import AtomProbs
from abl_logic.knowledge.inference import Inference
from abl_logic.wording import probability, table

_NOTHING = {
    "budget": "The budget ran out before any result was found; raise --budget.",
    "impossible": "Impossible: no labelling with any probability is accepted and has a result.",
}


@dataclass(frozen=True)
class Forecast:
    """It prints as `abl-logic query` does."""

    status: str
    results: list[tuple[Any, float]]  # with their log-probabilities
    log_accepted: float  # of all the labellings that the constraints accept; NaN if that is not known

    def as_json(self) -> dict[str, Any]:
        rows = [
            {"result": as_json(result), "log_prob": log_prob, "given_constraints": self._share(log_prob)}
            for result, log_prob in self.results
        ]
        return {"status": self.status, "results": rows}

    def __str__(self) -> str:
        if not self.results:
            return _NOTHING[self.status]
        rows, is_constrained = [["rank", "probability", "given the constraints", "result"]], False
        for rank, (result, log_prob) in enumerate(self.results, 1):
            plain, shared = probability(log_prob), probability(log_prob - self.log_accepted)
            rows.append([str(rank), plain, shared, "accepted" if result is None else format_value(result)])
            is_constrained |= shared != plain and not math.isnan(self.log_accepted)
        lines = table(rows if is_constrained else [[*row[:2], row[3]] for row in rows])
        if self.status == "budget":
            lines.append("The budget ran out: these are not proved the best, and may be likelier than shown.")
        return "\n".join(lines)

    def _share(self, log_prob: float) -> float | None:
        return None if math.isnan(self.log_accepted) else math.exp(log_prob - self.log_accepted)


def infer_example(kb: KnowledgeBase, probs: Any, k: int = 5, **options: Any) -> Forecast:
    """`kb.infer` for one example."""
    example = Example.of(kb, probs, None, **options)
    found = Inference.of_scores(example.query(None), example.scores, k)
    ((results, log_probs),), (accepted,) = found.ranked(), found.log_accepted().tolist()
    return Forecast(
        Status(found.status[0]).name.lower(), list(zip(results, log_probs, strict=True)), accepted
    )


def atoms_of_example(
    kb: KnowledgeBase,
    probs: Any,
    atoms: Sequence[str],
    result: Any = None,
    *,
    log: bool = False,
    **options: Any,
) -> dict[str, float]:
    """`kb.atom_probs` for one example, by atom. It refuses an impossible one."""
    example = Example.of(kb, probs, result, log=log, **options)
    given = {"facts": [example.facts], "unknowns": example.unknowns, "budget": example.budget}
    with unnumbered():
        found = AtomProbs(kb, [probs], tuple(atoms), [result], log, given)
    if not found.is_possible[0]:
        raise InputError("no labelling with any probability fits; `abl-logic explain` shows the conflict")
    return dict(zip(atoms, found.values[0].tolist(), strict=True))
