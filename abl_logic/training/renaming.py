"""Find the names under which a network's classes fit the knowledge base best.

A stuck network has usually learned to tell the classes apart, and has only given them the wrong names.
"""

import numpy as np

from abl_logic.data.rows import flattened
from abl_logic.training.probe import Probe

_EM_ROUNDS = 12
_STARTS = 8
_LEAST_GAIN = 0.02  # in log-likelihood for each label
_STANDARD_ERRORS = 4


def better_names(probe: Probe, concept: str, most_sweeps: int, seed: int) -> np.ndarray | None:
    """An order of the columns, `new[:, i] = old[:, order[i]]`, that is clearly better; None if none is."""
    from scipy.optimize import linear_sum_assignment

    rows = probe.probs[concept]
    classes, random = rows.shape[-1], np.random.default_rng(seed)
    most_sweeps += probe.sweeps

    def likelihoods(order: np.ndarray) -> np.ndarray:
        return probe.sweep(probe.probs | {concept: rows[..., order]})[0]

    best = np.arange(classes)
    at_first = at_best = likelihoods(best)
    tried_from = None
    for start in range(_STARTS):
        if probe.ran_out or probe.sweeps + _EM_ROUNDS > most_sweeps:
            break
        if start % 2:
            if tried_from is best:  # It would end where it did before.
                continue
            tried_from = best
        # Start from no opinion, then in turn from the best names so far and from random ones.
        opinion = np.eye(classes)[best].T if start % 2 else random.random((classes, classes)) * bool(start)
        meanings = _fit_meanings(probe, concept, 1 / classes + opinion)
        order = linear_sum_assignment(meanings.T, maximize=True)[1]
        if np.nansum((found := likelihoods(order)) - at_best) > 0:
            best, at_best = order, found
    gains = (at_best - at_first)[~np.isnan(at_best - at_first)]
    noise = _STANDARD_ERRORS * np.sqrt(len(gains)) * gains.std() if len(gains) else 0
    return best if gains.sum() > max(_LEAST_GAIN * probe.counts[concept].sum(), noise) else None


def _fit_meanings(probe: Probe, concept: str, meanings: np.ndarray) -> np.ndarray:
    """EM for meanings[c, v], the chance that an input which the network puts in class c has the value v."""
    rows, counts = probe.probs[concept], probe.counts[concept]
    for _ in range(_EM_ROUNDS):
        if probe.ran_out:
            break
        meanings = balanced(meanings)
        renamed = rows @ meanings
        marginals = probe.sweep(probe.probs | {concept: renamed})[1][concept]
        meanings = meanings * (flattened(rows, counts).T @ flattened(marginals / renamed, counts)) ** 2 + 1e-9
    return balanced(meanings)


def balanced(meanings: np.ndarray) -> np.ndarray:
    """Scale towards rows and columns that sum to one, as those of a permutation do."""
    for _ in range(4):
        meanings = meanings / meanings.sum(0)
        meanings /= meanings.sum(1, keepdims=True)
    return meanings
