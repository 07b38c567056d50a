"""Probabilities as a network gives them, the scores that they stand for, and derivatives by them."""

import numpy as np

SLACK = 1e-2  # Half precision can round a probability a little past 1.


class OutOfRange(Exception):
    """A number is no probability. Whoever knows where it came from says so."""


class Form:
    """How a row of numbers weighs variables of these `sizes`: by probabilities or, with `log`, their logs.

    A variable has a column for each value, but one among the `bits` only for its second: P(true).
    """

    def __init__(self, sizes: np.ndarray, bits: range, log: bool) -> None:
        self.log, self.bits, self.most = log, bits, SLACK + (not log)
        start = int(sizes[: bits.start].sum())
        self._edges = start, start + len(bits)
        self.slots = np.delete(np.arange(sizes.sum()), start + 2 * np.arange(len(bits)))  # by column

    def scores(self, numbers: np.ndarray) -> np.ndarray:
        """[examples, slots]"""
        if not self.bits:
            return scores_of(numbers, self.log)
        before, bits, after = np.split(numbers, self._edges, axis=1)
        pairs = scores_of(bits, self.log, bits=True).reshape(len(numbers), 2 * len(self.bits))
        return np.concatenate([scores_of(before, self.log), pairs, scores_of(after, self.log)], axis=1)

    def derivatives(self, numbers: np.ndarray, marginals: np.ndarray) -> np.ndarray:
        """Of the log of the total weight, in the type of `numbers`. A value of probability 0 adds nothing."""
        dtype, numbers = numbers.dtype, numbers.astype(np.float64, copy=False)
        shares = marginals[:, self.slots] if self.bits else marginals
        slopes = shares if self.log else _ratio(shares, numbers)
        if self.bits:
            start, stop = self._edges
            false, true = marginals[:, start : 2 * stop - start : 2], numbers[:, start:stop]
            slopes[:, start:stop] -= (
                _ratio(false * np.exp(true), -np.expm1(true)) if self.log else _ratio(false, 1 - true)
            )
        return slopes if dtype == np.float64 else narrowed(slopes)


def in_range(numbers: np.ndarray, log: bool) -> np.ndarray:
    return numbers <= SLACK if log else (numbers >= 0) & (numbers <= 1 + SLACK)


def scores_of(numbers: np.ndarray, log: bool, *, bits: bool = False) -> np.ndarray:
    """With `bits`, each number becomes a last axis of two scores: false, true."""
    if numbers.size and not (numbers.max() <= SLACK + (not log) and (log or numbers.min() >= 0)):
        raise OutOfRange
    numbers = np.ascontiguousarray(numbers, np.float64)
    if log and not bits:
        return numbers
    with np.errstate(divide="ignore"):
        true = numbers if log else np.log(numbers)
        if not bits:
            return true
        false = np.log(-np.expm1(np.minimum(numbers, 0))) if log else np.log1p(-np.minimum(numbers, 1))
    return np.stack([false, true], axis=-1)


def narrowed(derivatives: np.ndarray, largest: float = 3e38) -> np.ndarray:
    """One over a tiny probability may not fit a narrow type, and infinity would later turn into NaN."""
    return derivatives.clip(-largest, largest).astype(np.float32)


def _ratio(share: np.ndarray, probability: np.ndarray) -> np.ndarray:
    # Where the probability is 0 so is the share, and the floor makes that 0 instead of NaN.
    return share / np.maximum(probability, np.finfo(np.float64).tiny)
