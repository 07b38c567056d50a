"""Costs of one example's candidate labellings, for a `dist_func` of your own. Lower is better."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from abl_logic.knowledge.values import as_array

Candidates = Sequence[Sequence[Any]]


def hamming_dist(pred_pseudo_label: Sequence[Any], candidates: Candidates) -> np.ndarray:
    """The number of labels that each candidate changes."""
    changes = [
        sum(not np.array_equal(old, new) for old, new in zip(pred_pseudo_label, candidate, strict=True))
        for candidate in candidates
    ]
    return np.array(changes, dtype=np.int64)


def confidence_dist(pred_prob: ArrayLike, candidates_idxs: Candidates) -> np.ndarray:
    """One less the product of the labels' probabilities, of which none counts as below 1e-9."""
    return 1 - _chosen(pred_prob, candidates_idxs).clip(1e-9, 1).prod(axis=1)


def avg_confidence_dist(pred_prob: ArrayLike, candidates_idxs: Candidates) -> np.ndarray:
    """One less the mean of the labels' probabilities."""
    return 1 - _chosen(pred_prob, candidates_idxs).mean(axis=1)


def rejection_dist(pred_prob: ArrayLike, candidates_idxs: Candidates, alpha: float = 0.5) -> np.ndarray:
    """`confidence_dist` mixed with a candidate's relative length, which is 1: all have a label an input."""
    return (1 - alpha) * confidence_dist(pred_prob, candidates_idxs) + alpha


def similarity_dist(pred_embeddings: ArrayLike, candidates_idxs: Candidates) -> np.ndarray:
    """The mean cosine of the pairs of inputs with different labels, less that of those with the same."""
    vectors = as_array(pred_embeddings, dtype=np.float64)
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    first, second = np.triu_indices(len(units), 1)
    cosines, labels = (units @ units.T)[first, second], _columns(candidates_idxs, len(units))
    same = labels[:, first] == labels[:, second]
    apart, together = (pairs @ cosines / pairs.sum(axis=1).clip(min=1) for pairs in (~same, same))
    return apart - together


def _chosen(probs: ArrayLike, candidates: Candidates) -> np.ndarray:
    table = as_array(probs, dtype=np.float64)  # In single precision, 1 less a small product is 1.
    return table[np.arange(len(table)), _columns(candidates, len(table))]


def _columns(candidates: Candidates, length: int) -> np.ndarray:
    return as_array(candidates, dtype=np.int64).reshape(len(candidates), length)
