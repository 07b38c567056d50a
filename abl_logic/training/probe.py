"""How well a network's reading of some examples fits the knowledge base, judged with no true labels."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any, Protocol

import numpy as np

from abl_logic.data.batch import Batch
from abl_logic.data.rows import Arrays, flattened
from abl_logic.knowledge import KnowledgeBase, Status
from abl_logic.training.alignment import aligned
from abl_logic.training.columns import Columns
from abl_logic.training.problem import Problem

_DOUBT = 0.02  # mixed into every prediction, so that one overconfident mistake cannot decide a comparison
_SOLVER_CANDIDATES = 4
_SOLVER_SECONDS = 0.25
_SUMMED = Status.OPTIMAL.value, Status.APPROXIMATE.value
_EM_ROUNDS, _STANDARD_ERRORS = 8, 2


class Method(Protocol):
    """How a reasoner puts a model's outputs to its knowledge base."""

    kb: KnowledgeBase
    columns: Columns
    log_priors: Arrays
    limits: dict[str, Any]


@dataclass
class Reading:
    revised: float  # the share of predicted labels that the knowledge base would change
    confidence: float  # the mean probability of the predicted labels, from 0 (a guess) to 1
    starved: bool  # the knowledge base often calls for a value that the network hardly ever predicts
    collapsed: bool  # the network predicts one value only

    def __str__(self) -> str:
        return f"{self.revised:.0%} of the predicted labels at odds with the knowledge base"


class Probe:
    """A network's predictions on a batch, which can be put to the knowledge base again and again."""

    def __init__(self, method: Method, batch: Batch, log_probs: Arrays) -> None:
        self.method, self.batch, self.log_probs, kb = method, batch, log_probs, method.kb
        self.probs = {group: doubted(np.exp(rows)) for group, rows in log_probs.items()}
        self.counts = batch.rows(kb)
        self._problem = Problem(kb, batch, log_probs, method.limits | {"budget": _SOLVER_SECONDS})
        self._k = None if kb.is_compiled() or method.limits.get("approximate") else _SOLVER_CANDIDATES
        self.sweeps = 0
        self.ran_out = False  # of budget, on any example

    def sweep(self, probs: Arrays) -> tuple[np.ndarray, Arrays]:
        """Each example's log-likelihood (NaN if it has none) and the marginals, in the model's columns."""
        columns, logs = (
            self.method.columns,
            {group: np.log(rows.clip(1e-30)) for group, rows in probs.items()},
        )
        weights = columns.scores_to_kb(aligned(logs, self.counts, self.method.log_priors))
        found = self._problem.posterior(self._k, weights)
        self.sweeps += 1
        self.ran_out |= bool((found.status == Status.BUDGET).any())
        likelihoods = np.where(np.isin(found.status, _SUMMED), found.log_total, np.nan)
        return likelihoods, columns.shares_to_model(found.marginals)

    def read(self) -> Reading:
        """Judges the labels alone: on noisy results, likelihood would favour a network that hedges."""
        choices = {
            group: doubted(np.eye(rows.shape[-1])[rows.argmax(-1)]) for group, rows in self.probs.items()
        }
        likelihoods, marginals = self.sweep(choices)
        usable = ~np.isnan(likelihoods)
        if not usable.any():
            return Reading(1.0, 0.0, False, False)
        kept, sure, starved, collapsed = [], [], False, False
        for concept in self.method.kb.concepts:
            counts = self.counts[concept] * usable
            probs, posterior = flattened(self.probs[concept], counts), flattened(marginals[concept], counts)
            labels, (inputs, classes) = probs.argmax(1), probs.shape
            if not inputs or classes == 1:
                continue
            uses = np.bincount(labels, minlength=classes)
            kept += posterior[np.arange(inputs), labels].tolist()
            sure += ((probs.max(1) * classes - 1) / (classes - 1)).tolist()
            starved |= bool((posterior.sum(0) > 3 * uses + 0.15 * inputs / classes).any())
            collapsed |= bool(uses.max() > 0.99 * inputs)
        return Reading(1 - fmean(kept or [1]), fmean(sure or [0]), starved, collapsed)

    def misreads(self) -> bool:
        """Whether a class clearly stands mostly for another value, or a value lies mostly in another class.

        EM finds how often each predicted class has each true value.
        """
        read = {concept: self.probs[concept].argmax(-1) for concept in self.method.kb.concepts}
        cases = {concept: np.eye(self.probs[concept].shape[-1]) + 0.01 for concept in read}  # [class, value]
        for _ in range(_EM_ROUNDS):
            meant = {
                concept: (its / its.sum(1, keepdims=True))[read[concept]] for concept, its in cases.items()
            }
            marginals = self.sweep(self.probs | meant)[1]
            for concept, its in cases.items():
                its.fill(0.01)
                np.add.at(its, read[concept], marginals[concept])
        for its in cases.values():
            own, others = its.diagonal(), its - np.diag(its.diagonal())
            rival = np.maximum(others.max(0), others.max(1))
            if (rival - own > _STANDARD_ERRORS * np.sqrt(rival + own + 1)).any():
                return True
        return False


def doubted(probs: np.ndarray) -> np.ndarray:
    return (1 - _DOUBT) * probs.astype(float) + _DOUBT / probs.shape[-1]
