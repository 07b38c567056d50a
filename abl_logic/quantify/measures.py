"""Errors of an estimate. Each takes (true, estimate), shaped [..., classes], and drops the last axis.

The measures that divide take `eps`, which is added to every share before renormalising. The custom is
1 / (2 * bag size). Without it, a class that is absent from one side alone can make the error infinite.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from abl_logic.checks import check_between
from abl_logic.errors import InputError
from abl_logic.quantify.checks import distributions


def ae(true: ArrayLike, estimate: ArrayLike) -> np.ndarray:
    """Absolute error, averaged over the classes."""
    p, q = _smoothed(true, estimate)
    return abs(p - q).mean(axis=-1)


def nae(true: ArrayLike, estimate: ArrayLike) -> np.ndarray:
    """Absolute error as a share of the worst possible: all the mass on the rarest class."""
    p, q = _smoothed(true, estimate)
    return ae(p, q) / ae(p, _worst(p))


def se(true: ArrayLike, estimate: ArrayLike) -> np.ndarray:
    """Squared error, averaged over the classes."""
    p, q = _smoothed(true, estimate)
    return ((p - q) ** 2).mean(axis=-1)


def rae(true: ArrayLike, estimate: ArrayLike, eps: float = 0.0) -> np.ndarray:
    """Absolute error relative to the true share, averaged over the classes.

    Here and in the divergences, `eps` is added to every share; the custom is 1 / (2 x bag size).
    """
    p, q = _smoothed(true, estimate, eps)
    with np.errstate(divide="ignore"):
        return np.divide(abs(p - q), p, out=np.zeros_like(p), where=p != q).mean(axis=-1)


def nrae(true: ArrayLike, estimate: ArrayLike, eps: float = 0.0) -> np.ndarray:
    """Relative absolute error as a share of the worst possible."""
    p, q = _smoothed(true, estimate, eps)
    if (p == 0).any():
        raise InputError("nrae is undefined where a true share is 0: pass eps, usually 1 / (2 * bag size)")
    return rae(p, q) / rae(p, _worst(p))


def kld(true: ArrayLike, estimate: ArrayLike, eps: float = 0.0) -> np.ndarray:
    """The Kullback-Leibler divergence of the estimate from the truth, in nats."""
    return rel_entr(*_smoothed(true, estimate, eps)).sum(axis=-1)


def nkld(true: ArrayLike, estimate: ArrayLike, eps: float = 0.0) -> np.ndarray:
    """The divergence squashed into [0, 1]: 2 sigmoid(kld) - 1."""
    return np.tanh(kld(true, estimate, eps) / 2)


def _worst(p: np.ndarray) -> np.ndarray:
    return np.eye(p.shape[-1])[p.argmin(axis=-1)]


def _smoothed(true: ArrayLike, estimate: ArrayLike, eps: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    check_between("eps", eps, 0, closed=True)
    p, q = distributions("the true prevalence", true), distributions("the estimate", estimate)
    if p.shape != q.shape:
        raise InputError(f"the true prevalence has shape {p.shape}, but the estimate has {q.shape}")
    total = 1 + eps * p.shape[-1]
    return (p + eps) / total, (q + eps) / total
