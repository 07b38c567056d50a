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
        self.fields = self.slots, log, bits.start, bits.stop, self.most  # for Numba

    def scores(self, numbers: np.ndarray) -> np.ndarray:
        """[examples, slots]"""
        if not self.bits:
            return scores_of(numbers, self.log)
        start, stop = self._edges
        pairs = scores_of(numbers[:, start:stop], self.log, bits=True).reshape(
            len(numbers), 2 * len(self.bits)
        )
        if len(self.bits) == len(self.slots):
            return pairs
        before, after = scores_of(numbers[:, :start], self.log), scores_of(numbers[:, stop:], self.log)
        return np.concatenate([before, pairs, after], axis=1)

    def by_column(self, by_slot: np.ndarray) -> np.ndarray:
        return by_slot[:, self.slots] if self.bits else by_slot

    def by_slot(self, by_column: np.ndarray) -> np.ndarray:
        """With 0 for the first value of a bit."""
        spread = np.zeros((len(by_column), len(self.slots) + len(self.bits)))
        spread[:, self.slots if self.bits else slice(None)] = by_column
        return spread

    def derivatives(self, numbers: np.ndarray, marginals: np.ndarray) -> np.ndarray:
        """By `numbers` and in their type, from those by the scores. A value of probability 0 adds nothing."""
        dtype, numbers = numbers.dtype, numbers.astype(np.float64, copy=False)
        shares = self.by_column(marginals)
        slopes = shares if self.log else ratio(shares, numbers)
        if self.bits:
            start, stop = self._edges
            false, true = marginals[:, start : 2 * stop - start : 2], numbers[:, start:stop]
            slopes[:, start:stop] -= (
                ratio(false * np.exp(true), -np.expm1(true)) if self.log else ratio(false, 1 - true)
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


def ratio(share: np.ndarray, probability: np.ndarray) -> np.ndarray:
    # Where the probability is 0 so is the share, and the floor makes that 0 instead of NaN.
    return share / np.maximum(probability, np.finfo(np.float64).tiny)
