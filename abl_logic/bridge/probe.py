"""How well a network's reading of some examples fits the knowledge base, judged with no true labels."""

from dataclasses import dataclass

import numpy as np

from ..data.labels import pack_labels
from ..data.list_data import ListData
from ..data.packed import Groups
from ..knowledge import Status
from ..learning import ABLModel
from ..reasoning import Reasoner
from ..reasoning.alignment import aligned
from ..reasoning.problem import Problem, part_of

_DOUBT = 0.02  # mixed into every prediction, so that one overconfident mistake cannot decide a comparison
_SOLVER_CANDIDATES = 4


@dataclass
class Reading:
    score: float  # the mean log-likelihood of the results, for each label
    revised: float  # the share of predicted labels that the knowledge base would change
    confidence: float  # the mean probability of the predicted labels, from 0 (a guess) to 1

    def __str__(self) -> str:
        return f"{self.revised:.0%} of the predicted labels at odds with the knowledge base"


class Probe:
    """The network's predictions on `examples`, which can be put to the knowledge base again and again."""

    def __init__(self, model: ABLModel, reasoner: Reasoner, examples: ListData) -> None:
        self.reasoner, kb = reasoner, reasoner.kb
        model.predict(examples)
        self.probs = {}
        for group, rows in reasoner.log_probs(examples).items():
            probs = np.exp(rows.values, dtype=float)
            self.probs[group] = rows.holding((1 - _DOUBT) * probs + _DOUBT / probs.shape[-1])
        known = pack_labels(kb, examples, "known_label") if "known_label" in examples else None
        self._problem = Problem(kb, examples, self.probs, known, **reasoner.limits)
        self._k = None if kb.engine == "compiled" else _SOLVER_CANDIDATES
        self.sweeps = 0

    def sweep(self, probs: Groups) -> tuple[np.ndarray, Groups]:
        """Each example's log-likelihood (NaN if it has none) and the marginals, in the model's columns."""
        self.sweeps += 1
        columns, logs = (
            self.reasoner.columns,
            {g: rows.holding(np.log(rows.values.clip(1e-30))) for g, rows in probs.items()},
        )
        found = self._problem.posterior(
            columns.scores_to_kb(aligned(logs, self.reasoner.log_priors)), self._k
        )
        marginals = columns.weights_to_model(self._problem.labelled(part_of(found, "marginals")))
        return np.where(found["status"] == Status.OPTIMAL, found["log_total"], np.nan), marginals

    def read(self) -> Reading | None:
        """None if no example has an explanation."""
        likelihoods, marginals = self.sweep(self.probs)
        usable = ~np.isnan(likelihoods)
        if not usable.any():
            return None
        kept, sure = [], []
        for group in self.reasoner.kb.concepts:
            probs, posterior = self.probs[group].take(usable).flat(), marginals[group].take(usable).flat()
            kept.append(posterior[np.arange(len(probs)), probs.argmax(1)])
            sure.append((probs.max(1) * probs.shape[1] - 1) / max(probs.shape[1] - 1, 1))
        labels = sum(map(len, kept))
        score, revised = likelihoods[usable].sum() / labels, 1 - sum(map(np.sum, kept)) / labels
        return Reading(float(score), float(revised), float(sum(map(np.sum, sure)) / labels))
