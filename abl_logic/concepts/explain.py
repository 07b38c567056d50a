"""Explaining a prediction by the concepts read from the network and the axioms of a knowledge base."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from abl_logic.concepts.axioms import Axioms
from abl_logic.concepts.justifications import cheapest_justifications
from abl_logic.concepts.ontology import require_attributes
from abl_logic.diagnosis.minimal import minimal
from abl_logic.errors import BudgetError, InputError, KnowledgeError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.values import as_array, plain

# No reading is taken as certain: two certain ones that contradict each other would have no repair.
_LEAST_DOUBT = 1e-12


@dataclass(frozen=True)
class Justification:
    """Observations and axioms that entail the conclusion. None of them can be dropped."""

    observations: dict[str, bool]
    axioms: list[str]
    probability: float  # the product of the observations'


@dataclass(frozen=True)
class Explanation:
    """Why a conclusion holds for one example.

    justifications: minimal sets of observations that entail it, each with a minimal set of `axioms`, ranked
        by the product of their probabilities. A set that contradicts the knowledge base justifies nothing.
    probability: the exact probability that it follows, given that the knowledge base holds. This weighs every
        reading, those against too, so it may be below a justification's.
    undecided: the probability that the concepts allow both the result and its absence. It is no part of
        `probability`.
    repairs: the changes that lead to the most probable consistent labelling.
    """

    conclusion: str
    probability: float  # that the conclusion follows, over all the labellings that the axioms allow
    justifications: list[Justification]  # the most probable first
    repairs: dict[str, bool]  # new values for readings that contradict the others; empty if none does
    undecided: float = 0.0  # the probability of labellings that allow both the conclusion and its opposite

    def __str__(self) -> str:
        lines = [f"P({self.conclusion}) = {self.probability:.3f}"]
        if round(self.undecided, 3):
            lines[0] += f", and with {self.undecided:.3f} the axioms leave it open"
        for each in self.justifications:
            lines.append(f"  {each.probability:.3f}  {_listed(each.observations) or 'by the axioms alone'}")
            lines += [f"           {axiom}" for axiom in each.axioms]
        if not self.justifications:
            lines.append("  The concepts as read do not entail it.")
        if self.repairs:
            lines.append(
                f"  The concepts contradict each other. The likeliest repair: {_listed(self.repairs)}"
            )
        return "\n".join(lines)


class Explainer:
    """`probs` maps concepts to P(true). An attribute that it leaves out is as likely true as false.

    The knowledge base has one input and only attributes. Justifications refuse weak constraints.
    """

    def __init__(self, kb: KnowledgeBase) -> None:
        self.kb = require_attributes(kb, ())

    def explain(
        self,
        probs: Mapping[str, Any],
        result: Any = None,
        *,
        concept: str | None = None,
        value: bool = True,
        k: int = 5,
        budget: float = 10.0,
    ) -> Explanation:
        """Why one example has `result`, or why its `concept` has `value`, with the k best justifications.

        Each concept is observed at its likelier value. `budget` is in seconds.
        """
        if (result is None) == (concept is None):
            raise InputError("explain either a result or a concept")
        if k < 1:
            raise InputError(f"k must be at least 1, not {k}")
        require_attributes(self.kb, filter(None, [concept]))
        probs = {name: prob for name, prob in probs.items() if name != concept}  # It cannot justify itself.
        table = self._table(probs)
        if len(table) != 1:
            raise InputError(f"explain takes the probabilities of one example, not of {len(table)}")
        readings = {name: float(table[0, self.kb.attributes.index(name)]) for name in probs}
        repaired = {name: bool(values[0]) for name, values in self.repair(probs, budget=budget).items()}
        if concept is None:
            conclusion, goal = f"result {plain(result)!r}", self._axioms.result_literals(result)
            probability, undecided = self._chances(table, plain(result), budget)
        else:
            conclusion, goal = _listed({concept: value}), [self._axioms.concept_literal(concept, bool(value))]
            true = float(self.kb.marginals(table, budget=budget)[0, self.kb.attributes.index(concept)])
            probability, undecided = true if value else 1 - true, 0.0
        return Explanation(
            conclusion,
            probability,
            self._justify({name: prob for name, prob in readings.items() if prob != 0.5}, goal, k, budget),
            {
                name: new
                for name, new in repaired.items()
                if (readings[name] < 0.5 if new else readings[name] > 0.5)
            },
            undecided,
        )

    def repair(
        self, probs: Mapping[str, Any], results: Any = None, *, budget: float = 10.0
    ) -> dict[str, np.ndarray]:
        """For a batch, the most probable values of the concepts that the axioms, and any `results`, allow."""
        answers = self.kb.abduce(self._table(probs), results, budget=budget)
        for row, answer in enumerate(answers):
            if answer.status != "optimal":
                error = BudgetError if answer.status == "budget" else KnowledgeError
                raise error(
                    f"{self.kb.name}: the repair of example {row} ended with the status {answer.status}"
                )
        labels = np.array([answer.labels[0][0] for answer in answers], bool).reshape(
            -1, len(self.kb.attributes)
        )
        return {name: labels[:, self.kb.attributes.index(name)] for name in probs}

    @cached_property
    def _axioms(self) -> Axioms:
        return Axioms(self.kb)

    def _chances(self, table: np.ndarray, result: Any, budget: float) -> tuple[float, float]:
        """That every answer set of the labelling holds the result, and that only some do."""
        some, total = self.kb.log_prob(table.repeat(2, 0), [result, None], budget=budget).tolist()
        possible = math.exp(some - total)
        if not self._axioms.may_leave_open:
            return possible, 0.0
        opposite = self._axioms.without(result)
        priors = {name: list(prior.values()) for name, prior in self.kb.priors.items()}
        opposite_total = opposite.log_prob(table, budget=budget, priors=priors).item()
        certain = min(possible, max(0.0, -math.expm1(opposite_total - total)))
        return certain, possible - certain

    def _table(self, probs: Mapping[str, Any]) -> np.ndarray:
        """[examples, attributes]"""
        require_attributes(self.kb, probs)
        columns = {name: as_array(values).astype(float).ravel() for name, values in probs.items()}
        sizes = {len(values) for values in columns.values()}
        if len(sizes) != 1:
            raise InputError(
                f"probs needs one or more concepts, each for the same examples, not {sorted(sizes)}"
            )
        table = np.full((sizes.pop(), len(self.kb.attributes)), 0.5)
        for name, values in columns.items():
            if len(wrong := values[~((values >= 0) & (values <= 1))]):
                raise InputError(f"the probability of {name} cannot be {wrong[0]}")
            table[:, self.kb.attributes.index(name)] = values.clip(_LEAST_DOUBT, 1 - _LEAST_DOUBT)
        return table

    def _justify(
        self, readings: dict[str, float], goal: list[int], k: int, budget: float
    ) -> list[Justification]:
        axioms, deadline = self._axioms, time.monotonic() + budget
        observed = [(name, prob > 0.5) for name, prob in readings.items()]
        literals = [axioms.concept_literal(*each) for each in observed]
        beliefs = np.array([max(prob, 1 - prob) for prob in readings.values()])

        def entail(chosen: Sequence[int], switches: Sequence[int] = tuple(axioms.texts)) -> bool:
            given = [*switches, *(literals[at] for at in chosen)]
            return not any(axioms.allow([*given, -part], deadline) for part in goal)

        def consistent(chosen: Sequence[int]) -> bool:
            return axioms.allow([*axioms.texts, *(literals[at] for at in chosen)], deadline)

        def justification(chosen: list[int]) -> Justification:
            needed = minimal(list(axioms.texts), lambda switches: entail(chosen, switches))
            texts = [axioms.texts[switch] for switch in needed]
            return Justification(dict(observed[at] for at in chosen), texts, float(beliefs[chosen].prod()))

        found = cheapest_justifications(-np.log(beliefs), entail, consistent, k, deadline)
        return sorted(map(justification, found), key=lambda each: -each.probability)


def _listed(values: Mapping[str, bool]) -> str:
    return ", ".join(name if value else f"not {name}" for name, value in values.items())
