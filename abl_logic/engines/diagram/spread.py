"""The probability of every value of a result in one sweep, by weighing its variable like a label."""

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.engine import Engine, Request, status_of
from abl_logic.engines.form import Form

_SURE = 1e-20  # A share above this is exact, whatever has underflowed on the way.
_LEAST_SHARE = -600  # in logarithms


class Spread:
    """`opened` scores every variable of an engine, the last of which has the result's `codes`."""

    def __init__(self, opened: Engine, form: Form, codes: range) -> None:
        self._opened, self._form, self._codes = opened, form, codes
        self._whole = Form(opened.sizes, form.bits, form.log)
        self._columns, self._first = len(form.slots), len(self._whole.slots) - len(codes)
        rest = np.ones(len(self._whole.slots) - self._columns)
        rest[len(rest) - codes.stop : len(rest) - len(codes)] = 0
        self._rest = np.where(rest, 0, -np.inf) if form.log else rest

    def forward(self, engine: Engine, request: Request) -> tuple[np.ndarray, np.ndarray]:
        status, totals, shares = self._opened.shares(self._widened(request), self._whole, None)
        shares = shares[:, self._first :]
        if shares.min(initial=1) > _SURE:
            return status, np.log(shares) + totals[:, None]
        with np.errstate(divide="ignore"):
            log_probs = np.log(shares) + totals[:, None]
        scores = self._form.scores(request.weights)
        starts = engine.offsets[: engine.scored]
        lightest = np.minimum.reduceat(np.where(scores > -np.inf, scores, 0), starts, axis=1).sum(axis=1)
        rows, at = np.nonzero((shares <= _SURE) & (lightest - totals < _LEAST_SHARE)[:, None])
        log_probs[rows, at] = engine.at_codes(request, self._form, rows, at + self._codes.start)[1]
        return status_of(log_probs.max(axis=1) > -np.inf), log_probs

    def backward(self, request: Request, log_probs: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """With each value weighed by its direction over its probability, that is the total's derivative.

        Weights cannot be negative, so each sign takes a sweep.
        """
        found, form, opened = np.zeros(request.weights.shape), self._form, self._opened
        with np.errstate(divide="ignore", invalid="ignore"):
            sizes = np.log(abs(direction)) - log_probs
        wide = self._widened(request)
        if not form.log and log_probs.min(where=log_probs > -np.inf, initial=0) < _LEAST_SHARE:
            wide, form = wide.as_scores(self._whole), Form(opened.sizes, range(0), log=True)
        whole = self._whole if form is self._form else form
        for mine in direction > 0, direction < 0:
            if mine.any():
                weights = np.where(mine, sizes, -np.inf)
                top = weights.max(axis=1, keepdims=True)
                is_idle = top == -np.inf  # Any weights will do, and these keep the example in lockstep.
                weights = np.where(is_idle, 0, weights) - np.where(is_idle, 0, top)
                wide.weights[:, -len(self._codes) :] = weights if form.log else np.exp(weights)
                slopes = opened.gradient(wide, whole, None)[2]
                if form is not self._form:
                    slopes = self._whole.derivatives(self._widened(request).weights, slopes)
                found += slopes[:, : self._columns] * (direction * mine).sum(axis=1, keepdims=True)
        return found

    def _widened(self, request: Request) -> Request:
        numbers, given = np.empty((len(request.weights), len(self._whole.slots))), request.given.copy()
        numbers[:, : self._columns], numbers[:, self._columns :] = request.weights, self._rest
        given[:, -1] = FREE
        return Request(given, numbers, request.budget)
