"""How well a network's reading of some examples fits the knowledge base, judged with no true labels."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from abl_logic.data.labels import pack_labels
from abl_logic.data.list_data import ListData
from abl_logic.data.packed import Groups, Rows
from abl_logic.knowledge import Status
from abl_logic.learning import ABLModel
from abl_logic.reasoning import Reasoner
from abl_logic.reasoning.alignment import aligned
from abl_logic.reasoning.problem import Problem, part_of

_DOUBT = 0.02  # mixed into every prediction, so that one overconfident mistake cannot decide a comparison
_SOLVER_CANDIDATES = 4
_SOLVER_SECONDS = 0.25


@dataclass
class Reading:
    revised: float  # the share of predicted labels that the knowledge base would change
    confidence: float  # the mean probability of the predicted labels, from 0 (a guess) to 1
    starved: bool  # the knowledge base often calls for a value that the network hardly ever predicts
    collapsed: bool  # the network predicts one value only

    def __str__(self) -> str:
        return f"{self.revised:.0%} of the predicted labels at odds with the knowledge base"


class Probe:
    """The network's predictions on `examples`, which can be put to the knowledge base again and again."""

    def __init__(self, model: ABLModel, reasoner: Reasoner, examples: ListData) -> None:
        self.reasoner, kb = reasoner, reasoner.kb
        model.predict(examples)
        self.probs = {
            g: _doubted(rows, np.exp(rows.values)) for g, rows in reasoner.log_probs(examples).items()
        }
        known = pack_labels(kb, examples, "known_label") if "known_label" in examples else None
        self._problem = Problem(
            kb, examples, self.probs, known, **reasoner.limits | {"budget": _SOLVER_SECONDS}
        )
        self._k = None if kb.engine == "compiled" else _SOLVER_CANDIDATES
        self.sweeps = 0
        self.ran_out = False  # of budget, on any example

    def sweep(self, probs: Groups) -> tuple[np.ndarray, Groups]:
        """Each example's log-likelihood (NaN if it has none) and the marginals, in the model's columns."""
        columns = self.reasoner.columns
        logs = {group: rows.holding(np.log(rows.values.clip(1e-30))) for group, rows in probs.items()}
        found = self._problem.posterior(
            columns.scores_to_kb(aligned(logs, self.reasoner.log_priors)), self._k
        )
        marginals = columns.weights_to_model(self._problem.labelled(part_of(found, "marginals")))
        self.sweeps += 1
        self.ran_out |= bool((found["status"] == Status.BUDGET).any())
        return np.where(found["status"] == Status.OPTIMAL, found["log_total"], np.nan), marginals

    def read(self) -> Reading:
        """Judges the labels alone: on noisy results, likelihood would favour a network that hedges."""
        choices = {
            group: _doubted(rows, np.eye(rows.values.shape[-1])[rows.values.argmax(-1)])
            for group, rows in self.probs.items()
        }
        likelihoods, marginals = self.sweep(choices)
        usable = ~np.isnan(likelihoods)
        if not usable.any():
            return Reading(1.0, 0.0, False, False)
        kept, sure, starved, collapsed = [], [], False, False
        for concept in self.reasoner.kb.concepts:
            probs, posterior = self.probs[concept].take(usable).flat(), marginals[concept].take(usable).flat()
            labels, (inputs, classes) = probs.argmax(1), probs.shape
            if not inputs or classes == 1:
                continue
            uses = np.bincount(labels, minlength=classes)
            kept += posterior[np.arange(inputs), labels].tolist()
            sure += ((probs.max(1) * classes - 1) / (classes - 1)).tolist()
            starved |= bool((posterior.sum(0) > 3 * uses + 0.15 * inputs / classes).any())
            collapsed |= bool(uses.max() > 0.99 * inputs)
        return Reading(1 - fmean(kept or [1]), fmean(sure or [0]), starved, collapsed)


def _doubted(rows: Rows, probs: np.ndarray) -> Rows:
    return rows.holding((1 - _DOUBT) * probs.astype(float) + _DOUBT / probs.shape[-1])
