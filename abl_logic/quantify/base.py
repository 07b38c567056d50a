"""What every quantifier shares: its classifier, held-out posteriors, protocols and the bootstrap."""

import copy
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import StratifiedKFold
from sklearn.utils import check_random_state

from abl_logic.checks import check_between, check_count
from abl_logic.errors import InputError
from abl_logic.knowledge.values import as_array
from abl_logic.quantify.checks import check_same_length, count_items, distributions, encode_labels, row_sums
from abl_logic.quantify.protocols import Protocol, Seed, shares, take

# Bags are estimated together, in groups of about this many numbers.
GROUP_SIZE = 2**22
# Calibrating costs more than estimating, so a bootstrap shares each calibration among several resamples.
BOOTSTRAP_CALIBRATIONS = 50


class UnfittedError(InputError, NotFittedError):
    """A quantifier or its classifier was used before `fit`."""


class Interval(NamedTuple):
    """An estimate and its bounds, each in the order of `classes_`."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Quantifier(BaseEstimator, ABC):
    """Estimates the share of each class in a bag of items, from a classifier's posteriors.

    estimator: anything with `fit` and `predict_proba`; a copy is fitted. With "precomputed", X holds the
        posteriors themselves, a column for each class in sorted order.
    estimator_fitted: use the estimator as it is. Give `fit` items that it was not trained on.
    cv: the folds that give each training item a posterior from a classifier that has not seen it. Each class
        needs two items.
    random_state: seeds the folds, the bags and any network. A random classifier needs its own seed.

    A method learns what it needs from held-out posteriors (`_calibrate`), turns each item into a row of
    evidence (`_evidence`), and turns the rows of a bag into an estimate (`_estimate`). So many bags over the
    same items cost one pass of the classifier.
    """

    classes_: np.ndarray
    _codes: np.ndarray  # each training label's position in classes_

    def __init__(
        self, estimator: Any, *, estimator_fitted: bool = False, cv: int = 5, random_state: Seed = 0
    ) -> None:
        self.estimator = estimator
        self.estimator_fitted = estimator_fitted
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from labelled items, of two or more classes."""
        self._check_options()
        fitted = copy.copy(self)  # a fit that fails leaves the last one whole
        X = self._items(X)
        fitted.classes_, fitted._codes = encode_labels(y)
        check_same_length(X, fitted._codes)
        fitted._fit(X, as_array(y), check_random_state(self.random_state))
        self.__dict__.update(fitted.__dict__)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The prevalence of each class among the items of X, in the order of `classes_`."""
        return self._estimate(self._evidence(self._read(self._items(X)))[None])[0]

    def evaluate(self, X: Any, y: Any, protocol: Protocol) -> tuple[np.ndarray, np.ndarray]:
        """The true and estimated prevalences [bags, classes] of the bags that `protocol` draws."""
        evidence = self._evidence(self._read(self._items(X)))
        classes, codes = encode_labels(y)
        check_same_length(X, codes)
        if unseen := set(classes.tolist()) - set(self.classes_.tolist()):
            raise InputError(f"y holds {sorted(unseen)}, but the classes are {self.classes_.tolist()}")
        bags = protocol.indices(y)
        true = shares(np.searchsorted(self.classes_, classes)[codes][bags], len(self.classes_))
        return true, self._estimate_bags(evidence, bags)

    def predict_interval(
        self, X: Any, confidence: float = 0.95, n_resamples: int = 500, random_state: Seed = 0
    ) -> Interval:
        """Percentile bootstrap bounds on the prevalence in the population that X was drawn from.

        Both the bag and the held-out posteriors are resampled. The classifier is not refitted.
        The bounds do not cover a method's bias, such as that of `CC` under shift.
        """
        check_between("confidence", confidence, 0, 1)
        check_count("n_resamples", n_resamples, least=2)
        rng, outputs = check_random_state(random_state), self._read(self._items(X))
        draws = []
        for group in np.array_split(np.arange(n_resamples), min(n_resamples, BOOTSTRAP_CALIBRATIONS)):
            twin = self._resampled(rng)
            bags = rng.randint(len(outputs), size=(len(group), len(outputs)))
            draws.append(twin._estimate_bags(twin._evidence(outputs), bags))
        low, high = np.quantile(np.concatenate(draws), [(1 - confidence) / 2, (1 + confidence) / 2], axis=0)
        return Interval(self._estimate(self._evidence(outputs)[None])[0], low, high)

    def __sklearn_clone__(self) -> Self:
        options = {name: clone(value, safe=False) for name, value in self.get_params(deep=False).items()}
        if self.estimator_fitted:
            options["estimator"] = self.estimator  # its clone would be unfitted
        return type(self)(**options)

    def _items(self, X: Any) -> Any:
        """scikit-learn's own models read no tensor that is on a device or has a gradient; others may."""
        is_scikits = type(self.estimator).__module__.startswith("sklearn.")
        return as_array(X) if hasattr(X, "detach") and is_scikits else X

    def _check_options(self) -> None:
        check_count("cv", self.cv, least=2)
        if isinstance(self.estimator, type):
            raise InputError(f"the estimator is a class: pass {self.estimator.__name__}(), with the brackets")
        if not self._precomputed and not hasattr(self.estimator, "predict_proba"):
            raise InputError(
                f"the estimator {self.estimator!r} has no predict_proba: wrap it in CalibratedClassifierCV"
            )

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.estimator, str) and self.estimator == "precomputed"

    @property
    def _trains_estimator(self) -> bool:
        return not (self.estimator_fitted or self._precomputed)

    @property
    def _needs_held_out(self) -> bool:
        return True

    def _fit(self, X: Any, y: np.ndarray, rng: np.random.RandomState) -> None:
        self.prevalence_ = shares(self._codes, len(self.classes_))
        self.estimator_ = self._trained(X, y) if self._trains_estimator else self.estimator
        if not self._trains_estimator:
            try:
                self._held_out = self._posteriors(self.estimator_, X)
            except NotFittedError as error:
                raise UnfittedError("estimator_fitted is True, but the estimator is not fitted") from error
        elif self._needs_held_out:
            self._held_out = self._out_of_fold(X, y, rng)
        if self._needs_held_out:
            self._calibrate(self._held_out, self._codes)

    def _trained(self, X: Any, y: np.ndarray) -> Any:
        estimator = clone(self.estimator, safe=False)
        estimator.fit(X, y)
        return estimator

    def _out_of_fold(self, X: Any, y: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        folds = StratifiedKFold(min(self.cv, self._rarest_count(least=2)), shuffle=True, random_state=rng)
        posteriors = np.empty((len(y), len(self.classes_)))
        for seen, unseen in folds.split(self._codes, self._codes):
            posteriors[unseen] = self._posteriors(self._trained(take(X, seen), y[seen]), take(X, unseen))
        return posteriors

    def _rarest_count(self, least: int) -> int:
        counts = np.bincount(self._codes)
        if counts.min() < least:
            raise InputError(
                f"{type(self).__name__} needs {least} items of each class, "
                f"but class {self.classes_.tolist()[counts.argmin()]!r} has {counts.min()}"
            )
        return int(counts.min())

    def _posteriors(self, estimator: Any, X: Any) -> np.ndarray:
        """[items, classes], in the order of `classes_` whatever the estimator's own."""
        posteriors = distributions("posteriors", X if self._precomputed else estimator.predict_proba(X))
        ours = self.classes_.tolist()
        theirs = as_array(getattr(estimator, "classes_", ours)).tolist()
        if set(theirs) != set(ours):
            raise InputError(f"the estimator's classes are {theirs}, but y holds {ours}")
        if posteriors.shape != (count_items(X), len(ours)):
            raise InputError(
                f"posteriors of {count_items(X)} items over the classes {ours} have shape {posteriors.shape}"
            )
        if theirs != ours:
            posteriors = posteriors[:, [theirs.index(c) for c in ours]]
        return posteriors / row_sums(posteriors)[:, None]

    def _read(self, X: Any) -> np.ndarray:
        """What the classifier says of each item."""
        if not hasattr(self, "classes_"):
            raise UnfittedError(f"this {type(self).__name__} is not fitted: call fit(X, y) first")
        if count_items(X) == 0:
            raise InputError("an empty bag has no prevalence")
        return self._posteriors(self.estimator_, X)

    def _resampled(self, rng: np.random.RandomState) -> Self:
        """A copy calibrated on a resample of each class's held-out posteriors."""
        twin = copy.copy(self)
        if self._needs_held_out:
            members = [np.flatnonzero(self._codes == code) for code in range(len(self.classes_))]
            items = np.concatenate([rng.choice(items, len(items)) for items in members])
            twin._calibrate(self._held_out[items], self._codes[items])
        return twin

    def _estimate_bags(self, evidence: np.ndarray, bags: np.ndarray) -> np.ndarray:
        return np.concatenate([self._estimate(evidence[group]) for group in in_groups(bags, evidence)])

    def _calibrate(self, posteriors: np.ndarray, codes: np.ndarray) -> None:
        """Learn from held-out posteriors, by binding new attributes: copies share the old ones."""
        raise NotImplementedError

    def _evidence(self, outputs: np.ndarray) -> np.ndarray:
        """[items, features], each row from one item alone."""
        return outputs

    @abstractmethod
    def _estimate(self, evidence: np.ndarray) -> np.ndarray:
        """[bags, classes] from [bags, items, features]."""


def in_groups(bags: np.ndarray, evidence: np.ndarray) -> list[np.ndarray]:
    """Split bags so that no group's evidence is large."""
    return np.array_split(bags, min(len(bags), 1 + bags.size * evidence.shape[1] // GROUP_SIZE))
