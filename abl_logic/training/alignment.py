"""Alignment: reweight a batch's predictions towards a prior, so that no class swallows the others."""

from typing import Any

import numpy as np

from abl_logic.data.rows import Arrays, flattened
from abl_logic.errors import InputError
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.knowledge.values import as_array

_INPUTS_A_CLASS = 4


def read_prior(prior: Any, columns: dict[str, int]) -> dict[str, np.ndarray]:
    """Log-priors by group from "uniform", an array by column (P(true) for attributes), or a dict of those."""
    if prior is None:
        return {}
    if not isinstance(prior, dict):
        prior = dict.fromkeys(columns, prior)
    if not prior.keys() <= columns.keys():
        raise InputError(f"the prior is for {list(prior)}, but the concepts are {list(columns)}")
    return {group: _log_prior(group, shares, columns[group]) for group, shares in prior.items()}


def _log_prior(group: str, shares: Any, columns: int) -> np.ndarray:
    if isinstance(shares, str):
        if shares != "uniform":
            raise InputError(f'a prior is "uniform" or one share for each column, not {shares!r}')
        shares = np.full(columns, 0.5)
    shares = as_array(shares, float)
    most = 1 if group == ATTRIBUTES else np.finfo(float).max
    if shares.shape != (columns,) or not ((shares >= 0) & (shares <= most)).all() or not shares.any():
        raise InputError(
            f"the prior of {group} must be {columns} shares, none negative, not {shares.tolist()}"
        )
    with np.errstate(divide="ignore"):
        return np.log(np.stack([1 - shares, shares], -1) if group == ATTRIBUTES else shares / shares.sum())


def aligned(log_probs: Arrays, counts: Arrays, log_priors: Arrays) -> Arrays:
    """p * prior / (the batch's mean of p), renormalised."""
    result = dict(log_probs)
    for group, log_prior in log_priors.items():
        rows = log_probs[group]
        probs = np.exp(flattened(rows, counts[group]), dtype=float)
        # A few inputs are not expected to show every class, so the prior makes up their number.
        lacking = max(0, _INPUTS_A_CLASS * log_prior.shape[-1] - len(probs))
        mean = (probs.sum(0) + lacking * np.exp(log_prior)) / (len(probs) + lacking)
        weighted = rows + (log_prior - np.log(mean.clip(np.finfo(float).tiny)))
        result[group] = normalised(weighted)
    return result


def normalised(scores: np.ndarray) -> np.ndarray:
    """The log-softmax over the last axis; a row that is all -inf stays so."""
    shifted = scores - scores.max(-1, keepdims=True).clip(np.finfo(scores.dtype).min)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True).clip(1))
